import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import judgevet
from judgevet import Choice, ChoiceAnswer, Noul, NoulAnswer, Score, ScoreAnswer, SystemOneResponse, Usage, errors
from judgevet.answers import choice_answer, score_answer
from judgevet.questions import parse_questions


def test_every_public_name_loads():
    assert all(getattr(judgevet, name) is not None for name in judgevet.__all__)


def test_applying_a_policy_loads_nothing_heavy():
    code = "import sys, judgevet.policy_json; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"typer", "pyreqwest", "sqlite3", "asyncio", "numpy", "rich"} & set(loaded)


def test_questions_are_values():
    first, second = (Choice(criteria={"a": None, "b": {"means": ["x"]}}, instructions="Which?") for _ in range(2))
    assert first == second == copy.deepcopy(first) == pickle.loads(pickle.dumps(first))
    assert len({first, second, Noul(instructions="Which?")}) == 2
    with pytest.raises(AttributeError):
        first.instructions = "Other"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"q": {"type": "noul", "instruction": "x"}}', "did you mean 'instructions'"),
        ('{"q": {"type": "nuol", "instructions": "x"}}', "did you mean 'noul'"),
        ('{"q": {"type": "box", "instructions": "The dog"}}', "box type .* policies do not cover"),
        ('{"q": {"type": "noul", "instructions": " "}}', "needs instructions or criteria"),
        ('{"q": {"type": "noul"}}', "needs instructions or criteria"),
        ('{"q": {"type": "noul", "criteria": {"yes": "x"}}}', "unknown field 'yes'"),
        ('{"q": {"type": "score", "criteria": "good"}}', "list of levels"),
        ('{"q": {"type": "score", "criteria": ["one"]}}', "2 to 10 levels, not 1"),
        ('{"q": {"type": "score", "criteria": ["a","b","c","d","e","f","g","h","i","j","k"]}}', "not 11"),
        ('{"q": {"type": "score", "criteria": ["low", null, "high"]}}', r"criteria\[1\] is null"),
        ('{"q": {"type": "choice", "criteria": ["a", "b"]}}', "map each label"),
        ('{"q": {"type": "choice", "criteria": {"a": null, "b": null, "a": "x"}}}', "repeats a key"),
        ('{"q": {"type": "noul", "instructions": "x"}, "q": {"type": "noul", "instructions": "y"}}', "repeats a key"),
        ('{"q": {"type": "noul", "instructions": 5}}', "text, an object or an array"),
        ('{"q": {"type": "noul", "instructions": "\\ud800"}}', "not valid Unicode"),
        ('{"q": {"type": "noul", "instructions": [NaN]}}', "NaN"),
        ("{}", "between 1 and"),
        ("[]", "must be a JSON object"),
        ('{\n"q": x}', "line 2, column 6"),
        pytest.param("[" * 100_000, "nested", id="deep"),
    ],
)
def test_bad_questions_are_refused_with_the_cause(text, says):
    with pytest.raises(judgevet.InputError, match=says):
        parse_questions(text)


def test_a_string_is_not_a_rubric():
    with pytest.raises(ValueError, match="list of levels"):
        Score(criteria="good")


@pytest.mark.parametrize(
    ("value", "error"),
    [(True, TypeError), ("0.5", TypeError), (None, TypeError), *((v, ValueError) for v in (-0.1, 1.7, np.nan, np.inf))],
)
def test_answers_check_themselves(value, error):
    makers = [
        lambda: NoulAnswer(value),
        lambda: ChoiceAnswer("a", 0.5, {"a": 0.5, "b": value}),
        lambda: ScoreAnswer(value, 0.5, {0: "x", 1: "y"}, {0: 0.5, 1: 0.5}),
        *([] if value is None else [lambda: ChoiceAnswer("a", value, {"a": 1.0})]),
    ]
    for make in makers:
        with pytest.raises(error):
            make()


def test_rounded_probabilities_are_kept_as_sent_but_wrong_sums_are_refused():
    rounded = dict(zip("abcdefghijk", [0.54, 0.39, 0.05, 0.01] + [0.0] * 7, strict=True))
    assert ChoiceAnswer("a", 0.5, rounded).probabilities == rounded
    with pytest.raises(ValueError, match="sum to 1"):
        ChoiceAnswer("a", 0.5, {"a": 0.7, "b": 0.5, **dict.fromkeys(map(str, range(75)), 0.0)})


def test_numpy_numbers_become_plain_ones():
    assert repr(NoulAnswer(np.float32(0.5))) == "NoulAnswer(noul=0.5)"


def test_confidence_follows_the_vendors_formulas():
    assert choice_answer({"post": 0.9, "other": 0.1}).confidence == pytest.approx(0.8)
    answer = score_answer(["Later", "Soon", "Now"], [0.1, 0.7, 0.2])
    assert (answer.score, answer.confidence) == pytest.approx((1.1, 0.55))


def test_a_response_sorts_its_answers_by_type():
    response = SystemOneResponse("m", Usage(), {"a": NoulAnswer(1), "b": choice_answer({"x": 1.0, "y": 0.0})})
    assert (list(response.nouls), list(response.choices), response.scores) == (["a"], ["b"], {})


@pytest.mark.parametrize("kind", [v for v in vars(errors).values() if isinstance(v, type) and issubclass(v, Exception)])
def test_every_error_survives_pickling(kind):
    error = kind("message", 503) if issubclass(kind, errors.JevError) else kind("message", kind="timeout")
    error.request_id = "req-1"
    again = pickle.loads(pickle.dumps(error))
    assert (type(again), str(again), again.kind, again.request_id) == (kind, str(error), error.kind, "req-1")
