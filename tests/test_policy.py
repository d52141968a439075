import json
import math
import pickle
from fractions import Fraction

import msgspec
import pytest
from hypothesis import given

from judgevet import Answer, Choice, ChoiceAnswer, Noul, NoulAnswer, Score, ScoreAnswer, parse_questions
from judgevet.policy import (
    ChoiceRule,
    In,
    NotIn,
    NoulRule,
    Policy,
    PolicyAnswerError,
    PolicyDefinitionError,
    PolicyReport,
    ScoreRule,
    evaluate_policy,
    validate_policy,
)
from judgevet.policy.clauses import clauses_of, describe
from judgevet.policy_json import dump_policy, parse_policy
from tests import strategies
from tests.support import ANSWERS, QUESTIONS

TYPED = parse_questions(json.dumps(QUESTIONS))
LEGEND = dict(enumerate(TYPED["quality"].criteria))


def typed(answers):
    return msgspec.convert(answers, dict[str, Answer], str_keys=True)


def report(rule, answer):
    return evaluate_policy(validate_policy(Policy([rule]), TYPED), {rule.name: answer})


def score(value, shares, confidence=0.6):
    return ScoreAnswer(value, confidence, LEGEND, dict(enumerate(shares)))


LOW, HIGH = ChoiceAnswer("low", 0.7, {"low": 0.85, "high": 0.15}), ChoiceAnswer("high", 0.2, {"low": 0.4, "high": 0.6})
TIED = score(1.5, [0, 0.5, 0.5, 0])


@pytest.mark.parametrize(
    ("rule", "answer", "detail"),
    [
        (NoulRule("clear", 0.8), NoulAnswer(0.8), "noul 0.8 >= 0.8 -> pass"),
        (NoulRule("clear", 0.8), NoulAnswer(0.7996), "noul 0.7996 >= 0.8 -> fail"),
        (NoulRule("clear", maximum=0.2), NoulAnswer(0.2), "noul 0.2 <= 0.2 -> pass"),
        (NoulRule("clear", maximum=0), NoulAnswer(0.01), "noul 0.01 <= 0.0 -> fail"),
        (NoulRule("clear", 0.9, 1), NoulAnswer(0.85), "noul 0.85 >= 0.9 and noul 0.85 <= 1.0 -> fail"),
        (ChoiceRule("risk", "low"), HIGH, "choice 'high' == 'low' -> fail"),
        (ChoiceRule("risk", "low", 0.7), LOW, "choice 'low' == 'low' and confidence 0.7 >= 0.7 -> pass"),
        (ChoiceRule("risk", In(["low"])), HIGH, "choice 'high' in ['low'] -> fail"),
        (ChoiceRule("risk", NotIn([]), None, 0.7), HIGH, "choice 'high' not in [] and probability 0.6 >= 0.7 -> fail"),
        (
            ScoreRule("quality", 2, 3, 0.6),
            TIED,
            "score 1.5 >= 2.0 and score 1.5 <= 3.0 and confidence 0.6 >= 0.6 -> fail",
        ),
        (
            ScoreRule("quality", level=2, min_confidence=0.6),
            TIED,
            "score level 1 == 2 and confidence 0.6 >= 0.6 -> fail",
        ),
        (
            ScoreRule("quality", 2, min_probability=0.8),
            score(2.5, [0, 0.2, 0.1, 0.7]),
            "score 2.5 >= 2.0 and probability 0.8 >= 0.8 -> pass",
        ),
        (
            NoulRule("clear", 0.9, review=NoulRule("clear", 0.8)),
            NoulAnswer(0.85),
            "noul 0.85 >= 0.9 -> fail; review: noul 0.85 >= 0.8 -> review",
        ),
        (
            NoulRule("clear", 0.9, review=NoulRule("clear", 0.8)),
            NoulAnswer(0.5),
            "noul 0.5 >= 0.9 -> fail; review: noul 0.5 >= 0.8 -> fail",
        ),
    ],
)
def test_comparisons_and_their_details(rule, answer, detail):
    outcome = report(rule, answer)
    (only,) = outcome.rules
    assert (only.question, only.detail, outcome.result) == (rule.name, detail, detail.split()[-1])
    assert bool(outcome) is outcome.passed is only.passed is bool(only) is detail.endswith("pass")


def test_a_label_is_quoted_as_it_is():
    policy = validate_policy(Policy([ChoiceRule("q", "it's")]), {"q": Choice(criteria={"it's": None, "b": None})})
    assert evaluate_policy(policy, {"q": ChoiceAnswer("it's")}).rules[0].detail == "choice 'it's' == 'it's' -> pass"


def test_a_tie_goes_to_the_lowest_level_in_any_key_order():
    assert report(ScoreRule("quality", level=1), ScoreAnswer(1.5, 0.5, LEGEND, {2: 0.5, 1: 0.5})).passed


def meets(predicate, answer):
    """The grammar again, in exact fractions."""
    exact = {key: Fraction(str(share)) for key, share in answer.get("probabilities", {}).items()}

    def within(value, bounds):
        return bounds.get("min", -math.inf) <= value <= bounds.get("max", math.inf)

    if "noul" in predicate:
        return within(answer["noul"], predicate["noul"])
    if "choice" in predicate:
        wanted, label = predicate["choice"], answer["choice"]
        wanted = {"in": [wanted]} if isinstance(wanted, str) else wanted
        met, mass = label in wanted.get("in", [label]) and label not in wanted.get("not_in", []), exact[label]
    elif (level := predicate["score"].get("level")) is not None:
        met, mass = min(key for key in exact if exact[key] == max(exact.values())) == str(level), exact[str(level)]
    else:
        met = within(answer["score"], predicate["score"])
        mass = sum(share for key, share in exact.items() if within(int(key), predicate["score"]))
    least = Fraction(str(predicate.get("probability", {"min": 0})["min"]))
    return met and mass >= least and within(answer["confidence"], predicate.get("confidence", {}))


@given(strategies.policies, strategies.answer_sets())
def test_the_evaluator_agrees_with_an_independent_reading_of_the_grammar(policy, answers):
    outcomes = [
        next(
            (name for name in ("pass", "review") if name in rule and meets(rule[name], answers[rule["question"]])),
            "fail",
        )
        for rule in policy["rules"]
    ]
    outcome = evaluate_policy(parse_policy(json.dumps(policy), TYPED), typed(answers))
    assert [rule.outcome for rule in outcome.rules] == outcomes
    assert [(rule.question, rule.passed) for rule in outcome.rules] == [
        (rule["question"], each == "pass") for rule, each in zip(policy["rules"], outcomes, strict=True)
    ]
    assert [rule.detail.split()[-1] for rule in outcome.rules] == outcomes
    assert outcome.passed == (set(outcomes) == {"pass"})
    assert outcome.to_json() == {"result": outcome.result, "rules": outcome.rules}
    assert [rule.result is not None for rule in outcome.rules] == ["review" in rule for rule in policy["rules"]]
    assert outcome.result == min(outcomes, key=["fail", "review", "pass"].index)


@given(strategies.policies)
def test_a_policy_survives_writing_and_pickling(document):
    policy = parse_policy(json.dumps({**document, "version": "v7", "description": "Why"}), TYPED)
    assert json.loads(dump_policy(policy)) == {"format": 1, "version": "v7", "description": "Why", **document}
    assert pickle.loads(pickle.dumps(policy)) == policy == parse_policy(dump_policy(policy), TYPED)
    assert hash(policy) == hash(validate_policy(policy, TYPED))


@pytest.mark.parametrize(
    ("rule", "answer", "says"),
    [
        (NoulRule("clear", maximum=0.2), None, "is missing"),
        (NoulRule("clear", 0.1), LOW, "not a noul"),
        (NoulRule("clear", 0.1), {"type": "noul", "noul": 1}, "not a noul"),
        (ChoiceRule("risk", "low"), NoulAnswer(1), "not a choice"),
        (ScoreRule("quality", 1), LOW, "not a score"),
        (ChoiceRule("risk", NotIn(["high"])), ChoiceAnswer("other"), "does not offer"),
        (ChoiceRule("risk", "low"), ChoiceAnswer("low", 1, {"low": 0.9, "other": 0.1}), "does not offer"),
        (ChoiceRule("risk", "low"), ChoiceAnswer("low", 1, {"low": 0.49, "high": 0.51}), "most probable"),
        (ScoreRule("quality", 2), ScoreAnswer(3.01), "0 to 3"),
        (ScoreRule("quality", 0), ScoreAnswer(1, 1, {0: "a", 1: "b"}, {1: 1.0}), "0 to 3"),
        (ScoreRule("quality", 0), ScoreAnswer(3, 1, None, {2: 0.5, 4: 0.5}), "0 to 3"),
        (
            ChoiceRule("risk", "high", min_confidence=0.5),
            ChoiceAnswer("low"),
            "confidence, which the provider left out",
        ),
        (ChoiceRule("risk", "low", min_probability=0.5), ChoiceAnswer("low", 1), "probability, which"),
        (ScoreRule("quality", level=2), ScoreAnswer(2.0, 1), "score level, which"),
    ],
)
def test_an_unfit_answer_is_an_error_and_never_a_verdict(rule, answer, says):
    with pytest.raises(PolicyAnswerError, match=f"'{rule.name}'.*{says}"):
        report(rule, answer)


def test_a_failed_rule_does_not_hide_a_later_missing_answer():
    policy = validate_policy(Policy([NoulRule("clear", 1), ChoiceRule("risk", "low")]), TYPED)
    with pytest.raises(PolicyAnswerError):
        evaluate_policy(policy, {"clear": NoulAnswer(0)})


def one(predicate, question="clear", **more):
    return json.dumps({"rules": [{"question": question, "pass": predicate, **more}]})


@pytest.mark.parametrize(
    ("text", "says"),
    [
        *(
            (one({"noul": {"min": v}}), "rules[0].pass.noul.min: ")
            for v in ("0.8", True, math.nan, math.inf, -0.1, 1.1, None)
        ),
        (one({"noul": {"max": 2}}), "rules[0].pass.noul.max: must be a finite number between 0 and 1"),
        (one({"noul": {}}), "noul: needs a threshold"),
        (one({"noul": {"min": 0.9, "max": 0.1}}), "min is above max"),
        (one({"noul": {"level": 1}}), "unknown field"),
        (one({"noul": {"min": 0.5}, "confidence": {"min": 0.5}}), "a noul has no confidence"),
        (one({"noul": {"min": 0.5}, "choice": "low"}), "exactly one of"),
        (one({}), "exactly one of"),
        (one({"choice": "low"}), "rules[0].pass: the question is a noul"),
        (one({"noul": {"min": 0.5}}, "PRIVATE"), "rules[0].question: there is no such question; use the id"),
        (one({"noul": {"min": 0.5}}, "claer"), "did you mean 'clear'"),
        (one({"noul": {"min": 0.5}}, ""), "rules[0].question: must be"),
        (one({"noul": {"min": 0.5}}, PRIVATE=1), "rules[0] has an unknown field (number 3)"),
        (one({"noul": {"minn": 0.5}}), "did you mean 'min'"),
        (one({"noul": {"min": 0.5}}, review={"choice": "low"}), "rules[0].review: must be of the same type"),
        (one({"choice": "PRIVATE"}, "risk"), "rules[0].pass.choice: the question has no such label"),
        (
            one({"choice": "low"}, "risk", review={"choice": {"in": ["Low"]}}),
            "review.choice: the question has no such label; did",
        ),
        (one({"choice": {"in": []}}, "risk"), "accepts none"),
        (one({"choice": {"not_in": ["low", "high"]}}, "risk"), "accepts none"),
        (one({"choice": {"in": ["low", "low"]}}, "risk"), "listed twice"),
        (one({"choice": {"in": "low"}}, "risk"), "list of strings"),
        (one({"choice": {"in": ["low"], "not_in": []}}, "risk"), "exactly one of in and not_in"),
        (one({"choice": ["low"]}, "risk"), "pass.choice: must be a label"),
        (one({"choice": "low", "confidence": {"max": 0.5}}, "risk"), "pass.confidence has an unknown field"),
        (one({"choice": "low", "confidence": {"min": 2}}, "risk"), "pass.confidence.min: must be"),
        (one({"choice": "low", "probability": {"min": 2}}, "risk"), "pass.probability.min: must be"),
        (
            one({"score": {"min": 22}}, "quality"),
            "score.min: is off the scale; thresholds are the levels' positions, 0 to 3",
        ),
        (one({"score": {"max": 3.5}}, "quality"), "rules[0].pass.score.max: is off the scale"),
        (one({"score": {}}, "quality"), "rules[0].pass.score: needs a threshold"),
        (one({"score": {"min": 10**400}}, "quality"), "finite number from 0 up"),
        (one({"score": {"level": 4}}, "quality"), "score.level: is off the scale"),
        *((one({"score": {"level": v}}, "quality"), "score.level: must be") for v in (1.0, True, -1, "1")),
        *((one({"score": {"level": 1, side: 1}}, "quality"), "level excludes min and max") for side in ("min", "max")),
        (one({"score": {"min": 1.2, "max": 1.8}, "probability": {"min": 0.5}}, "quality"), "no whole level"),
        (one({"noul": {"min": 0.5}}).replace('"min"', '"min": 0, "min"'), "rules[0].pass.noul repeats a key"),
        (
            json.dumps({"rules": json.loads(one({"noul": {"min": 0.5}}))["rules"] * 2}),
            "rules[1].question: rules[0] has",
        ),
        ('{"rules": []}', "at least one rule"),
        ('{"rules": {}}', "at least one rule"),
        ("{}", "needs the field 'rules'"),
        ('{"format": 2, "rules": []}', "upgrade judgevet"),
        (one({"noul": {"min": 0.5}})[:-1] + ', "certificate": {"model": "PRIVATE"}}', "not as tune wrote it"),
        (one({"noul": {"min": 0.5}})[:-1] + ', "version": 1.5}', "version: must be"),
        (one({"noul": {"min": 0.5}})[:-1] + ', "description": 1}', "description: must be"),
        ("PRIVATE", "not valid JSON at column 1"),
    ],
)
def test_a_bad_policy_is_refused_by_place_without_its_contents(text, says):
    with pytest.raises(PolicyDefinitionError) as raised:
        parse_policy(text, TYPED)
    assert says in str(raised.value)
    assert "PRIVATE" not in str(raised.value)


@pytest.mark.parametrize(
    "make",
    [
        lambda: NoulRule("", 0.5),
        lambda: NoulRule(7, 0.5),
        lambda: NoulRule("clear", 0.5, review=NoulRule("other", 0.4)),
        lambda: NoulRule("clear", 0.5, review=ChoiceRule("clear", "low")),
        lambda: NoulRule("clear", 0.5, review=NoulRule("clear", 0.4, review=NoulRule("clear", 0.3))),
        lambda: Policy(["rule"]),
        lambda: Policy(iter([NoulRule("clear", 0.5)])),
        lambda: validate_policy({"rules": []}, TYPED),
        lambda: validate_policy(Policy([NoulRule("clear", 0.5)]), QUESTIONS),
        lambda: evaluate_policy(Policy([NoulRule("clear", 0.5)]), typed(ANSWERS)),
    ],
)
def test_typed_misuse_is_refused(make):
    with pytest.raises(PolicyDefinitionError, match=r"must be|expected a Policy|not validated"):
        make()


def test_validation_snapshots_labels_and_rubric_length():
    questions = {"c": Choice(criteria={"a": None, "b": None}), "s": Score(criteria=["x", "y"]), "n": Noul()}
    policy = validate_policy(Policy([ChoiceRule("c", NotIn([])), ScoreRule("s", 0)]), questions)
    questions["c"].criteria["new"] = None
    questions["s"].criteria.append("z")
    for answers in ({"c": ChoiceAnswer("new"), "s": ScoreAnswer(1)}, {"c": ChoiceAnswer("a"), "s": ScoreAnswer(2)}):
        with pytest.raises(PolicyAnswerError):
            evaluate_policy(policy, answers)
        assert evaluate_policy(validate_policy(policy, questions), answers).passed
    assert policy != validate_policy(policy, questions)


def test_rules_and_values_are_worded_for_people():
    rule = ChoiceRule("risk", NotIn([]), min_probability=0.8)
    label, floor = clauses_of(rule)
    assert (describe(rule), describe(None)) == ("any label and probability >= 0.8", "never")
    assert [label.shown("low"), *map(floor.shown, (0.123456, 0.79996, 0.800004, 0.8))] == [
        "'low'",
        0.123,
        0.79996,
        0.800004,
        0.8,
    ]
    assert clauses_of(NoulRule("clear", maximum=0.2))[0].shown(0.20001) == 0.20001


def test_an_empty_report_is_no_pass():
    assert PolicyReport(()).result == "fail"
