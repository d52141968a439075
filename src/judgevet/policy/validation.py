"""Checking a policy against questions, once, before any request."""

from collections.abc import Sequence
from copy import copy

from msgspec import Struct
from msgspec.structs import replace

from judgevet.documents import fingerprint, suggestion
from judgevet.errors import ErrorKind, PolicyDefinitionError
from judgevet.identity import Source
from judgevet.policy.certificate import STALE, Certificate
from judgevet.policy.clauses import Clause, clauses_of, requirements
from judgevet.policy.rules import ChoiceRule, NoulRule, Policy, Rule, ScoreRule
from judgevet.questions import Choice, Noul, Question, Questions, Score, type_name


class ValidatedRule(Struct, frozen=True):
    """A rule, ready to apply, with its own copy of the question's labels or levels."""

    name: str
    rule: Rule
    question: Question
    clauses: tuple[Clause, ...]
    review_clauses: tuple[Clause, ...] | None


class ValidatedPolicy:
    """A policy that fits its questions. Later changes to their labels or levels do not reach it."""

    __slots__ = ("_policy", "_validated")

    def __init__(self, policy: Policy, questions: Questions) -> None:
        if not isinstance(policy, Policy):
            raise PolicyDefinitionError("expected a Policy; for JSON text, use judgevet.policy_json.parse_policy")
        self._policy = policy
        self._validated = tuple(
            _validated_rule(rule, f"rules[{index}]", questions) for index, rule in enumerate(policy.rules)
        )
        if policy.certificate is not None:
            _check_certificate(policy.certificate, policy.rules, questions)

    @property
    def policy(self) -> Policy:
        return self._policy

    @property
    def rules(self) -> Sequence[Rule]:
        return self._policy.rules

    @property
    def validated_rules(self) -> tuple[ValidatedRule, ...]:
        return self._validated

    @property
    def is_certified(self) -> bool:
        return self._policy.certificate is not None

    def check_certificate(self, source: Source | None, model: str | None) -> None:
        """The one check that answers come from where the certificate's did. Pass None for what is not known yet."""
        if self._policy.certificate is not None:
            self._policy.certificate.check_answerer(source, model)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ValidatedPolicy) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self.rules)

    def __repr__(self) -> str:
        return f"ValidatedPolicy({self._policy!r})"

    def _identity(self) -> object:
        return self._policy, [checked.question for checked in self._validated]


def validate_policy(policy: Policy | ValidatedPolicy, questions: Questions) -> ValidatedPolicy:
    """Check `policy` against `questions`. A policy that was validated before is checked afresh."""
    return ValidatedPolicy(policy.policy if isinstance(policy, ValidatedPolicy) else policy, questions)


def rules_fingerprint(rules: Sequence[Rule]) -> str:
    """Covers what the rules require, but not their order or how the file is laid out.

    Stored certificates depend on the text of `requirements`, so that must never change.
    """
    return fingerprint(sorted((rule.name, requirements(rule), requirements(rule.review)) for rule in rules))


def wording_fingerprint(rules: Sequence[Rule], questions: Questions) -> str:
    return fingerprint({name: questions[name] for name in sorted(rule.name for rule in rules)})


def _check_certificate(certificate: Certificate, rules: Sequence[Rule], questions: Questions) -> None:
    if certificate.fingerprints.rules != rules_fingerprint(rules):
        raise PolicyDefinitionError(f"certificate: the rules have changed, so {STALE}", kind=ErrorKind.CERTIFICATE)
    if certificate.fingerprints.questions != wording_fingerprint(rules, questions):
        raise PolicyDefinitionError(
            f"certificate: the questions' wording has changed, so {STALE}", kind=ErrorKind.CERTIFICATE
        )
    certificate.check_claims(can_fail=not all(_accepts_anything(rule.review) for rule in rules))


def _accepts_anything(rule: Rule | None) -> bool:
    return requirements(rule) in ("noul >= 0.0", "noul <= 1.0", "choice not in []", "score >= 0.0")


def _validated_rule(rule: Rule, place: str, questions: Questions) -> ValidatedRule:
    question = questions.get(rule.name)
    if question is None:
        hint = suggestion(rule.name, questions) or "; use the id of one of the questions"
        raise PolicyDefinitionError(f"{place}.question: there is no such question{hint}")
    if not isinstance(question, Question):
        raise PolicyDefinitionError(f"{place}.question: the question must be a Noul, Choice or Score")
    _check_fit(rule, f"{place}.pass", question)
    if rule.review:
        _check_fit(rule.review, f"{place}.review", question)
    snapshot = replace(question, criteria=copy(question.criteria))
    return ValidatedRule(rule.name, rule, snapshot, clauses_of(rule), clauses_of(rule.review) if rule.review else None)


def _check_fit(rule: Rule, place: str, question: Question) -> None:
    match rule, question:
        case NoulRule(), Noul():
            pass
        case ChoiceRule() as choice_rule, Choice(criteria=labels):
            _check_labels(choice_rule, f"{place}.choice", list(labels))
        case ScoreRule() as score_rule, Score(criteria=levels):
            _check_levels(score_rule, place, len(levels))
        case _:
            kind = type_name(question)
            raise PolicyDefinitionError(f"{place}: the question is a {kind}, so it needs a {kind} predicate")


def _check_labels(rule: ChoiceRule, place: str, labels: list[str]) -> None:
    for label in [rule.choice] if isinstance(rule.choice, str) else rule.choice.labels:
        if label not in labels:
            hint = suggestion(label, labels) or "; use a label from its criteria, spelt exactly"
            raise PolicyDefinitionError(f"{place}: the question has no such label{hint}")
    if not any(map(rule.accepts, labels)):
        raise PolicyDefinitionError(f"{place}: accepts none of the question's labels, so nothing could pass")


def _check_levels(rule: ScoreRule, place: str, count: int) -> None:
    for field, threshold in (("min", rule.minimum), ("max", rule.maximum), ("level", rule.level)):
        if threshold is not None and threshold > count - 1:
            raise PolicyDefinitionError(
                f"{place}.score.{field}: is off the scale; thresholds are the levels' positions, 0 to {count - 1}, "
                "whatever the levels are called"
            )
    if rule.min_probability is not None and not any(map(rule.accepts, range(count))):
        raise PolicyDefinitionError(f"{place}.probability: the score range holds no whole level; widen it")
