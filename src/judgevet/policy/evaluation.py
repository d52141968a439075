"""The one evaluator. An answer that does not fit its question is an error, never a pass or a fail."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from msgspec import Struct

from judgevet.answers import Answer, misfit, no_verdict
from judgevet.errors import ErrorKind, PolicyAnswerError, PolicyDefinitionError
from judgevet.policy.clauses import Clause
from judgevet.policy.validation import ValidatedPolicy, ValidatedRule
from judgevet.reasons import explained

Result = Literal["pass", "review", "fail"]


class RuleReport(Struct, frozen=True, gc=False, omit_defaults=True, rename={"passed": "pass"}):
    """`result` is set only for a rule that has a review predicate."""

    question: str
    passed: bool
    detail: str
    result: Result | None = None

    @property
    def outcome(self) -> Result:
        return "pass" if self.passed else self.result or "fail"

    def __bool__(self) -> bool:
        return self.passed


class PolicyReport(Struct, frozen=True, gc=False):
    rules: tuple[RuleReport, ...]

    @property
    def result(self) -> Result:
        return "pass" if self.passed else overall([rule.outcome for rule in self.rules])

    @property
    def passed(self) -> bool:
        for rule in self.rules:
            if not rule.passed:
                return False
        return bool(self.rules)

    def __bool__(self) -> bool:
        return self.passed

    def to_json(self) -> dict[str, Any]:
        return {"result": self.result, "rules": self.rules}


def overall(outcomes: Collection[Result]) -> Result:
    """The gravest of the rules' outcomes. No rules is no pass."""
    if "fail" in outcomes or not outcomes:
        return "fail"
    return "review" if "review" in outcomes else "pass"


def evaluate_policy(
    policy: ValidatedPolicy, answers: Mapping[str, Answer], *, model: str | None = None
) -> PolicyReport:
    """Apply every rule to `answers`, by question id. A certified `policy` needs `model`, the one that gave them."""
    if not isinstance(policy, ValidatedPolicy):
        raise PolicyDefinitionError("the policy is not validated; call validate_policy(policy, questions) first")
    if policy._policy.certificate is not None:
        if model is None:
            message = "the policy is certified for one model; pass model=response.model to evaluate_policy"
            raise PolicyAnswerError(message, kind=ErrorKind.CERTIFICATE)
        policy.check_certificate(None, model)
    return PolicyReport(tuple([evaluate_rule(checked, answers.get(checked.name)) for checked in policy._validated]))


def evaluate_rule(checked: ValidatedRule, answer: Answer | None, explain: bool = True) -> RuleReport:
    """Putting numbers into words takes longer than comparing them, so a caller that only counts may go without."""
    name = checked.name
    if fault := misfit(checked.question, answer):
        raise PolicyAnswerError(no_verdict(name, fault))
    if answer is not None and answer.cannot_tell:
        result: Result | None = None if checked.review_clauses is None else "review"
        return RuleReport(name, False, f"{explained(answer.cannot_tell)} -> {result or 'fail'}", result)
    passed, detail = _compare(checked.clauses, answer, name, explain, "pass")
    if checked.review_clauses is None:
        return RuleReport(name, passed, detail)
    reviewable, review_detail = _compare(checked.review_clauses, answer, name, explain, "review")
    if passed:
        return RuleReport(name, True, detail, "pass")
    return RuleReport(name, False, f"{detail}; review: {review_detail}", "review" if reviewable else "fail")


def _compare(clauses: tuple[Clause, ...], answer: object, name: str, explain: bool, success: str) -> tuple[bool, str]:
    met = True
    detail = joint = ""
    for clause in clauses:
        value = clause.read(answer)
        if value is None:
            raise PolicyAnswerError(
                f"the rule on {name!r} needs the answer's {clause.measure}, which the provider left out; "
                "drop that condition, or use a provider that reports it"
            )
        if not clause.holds(value):
            met = False
        if explain:
            detail = f"{detail}{joint}{clause.measure} {clause.quote}{value}{clause.quote} {clause.requirement}"
            joint = " and "
    if not explain:
        return met, ""
    return met, f"{detail} -> {success if met else 'fail'}"
