"""The one path to a verdict: check the input, ask a provider, check its answers, apply the policy."""

from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import asdict

from judgevet.answers import Answer, SystemOneResponse, check_response
from judgevet.media import ImageEvidence, call_port, check_evidence
from judgevet.policy import Policy, PolicyReport, Result, ValidatedPolicy, evaluate_policy, validate_policy
from judgevet.providers import AsyncSystemOnePort, SystemOnePort, identity_of, model_for
from judgevet.questions import AnyQuestions, Question, as_questions, type_name
from judgevet.state import State, require_content

__all__ = ["Gate", "Judgment", "async_judge", "judge"]


class Judgment(Struct, frozen=True):
    """Checked answers and, where there was a policy, its report."""

    response: SystemOneResponse
    report: PolicyReport | None = None

    @property
    def result(self) -> Result | None:
        return None if self.report is None else self.report.result

    def __bool__(self) -> bool:
        return self.result == "pass"

    def to_json(self) -> dict[str, Any]:
        """What `judgevet --json` prints."""
        output = {
            "model": self.response.model,
            "usage": asdict(self.response.usage),
            "answers": named_answers(self.response.answers),
        }
        if self.report is not None:
            output["policy"] = to_builtins(self.report.to_json())
        return output


class Gate:
    """Questions and a policy that were checked once, to judge any number of states."""

    def __init__(self, questions: AnyQuestions, policy: Policy | ValidatedPolicy | None = None) -> None:
        self.questions: dict[str, Question] = as_questions(questions)
        self.policy = None if policy is None else validate_policy(policy, self.questions)

    def check(self, state: State, evidence: ImageEvidence | None = None) -> None:
        """Refuse what can be refused without a provider."""
        require_content(state)
        if evidence is not None:
            check_evidence(evidence, self.questions)

    def check_provider(self, port: object) -> None:
        """Refuse a provider that the policy was not certified on, before it sees a state."""
        if self.policy is not None and self.policy.policy.certificate is not None:
            self.policy.policy.certificate.check_provider(identity_of(port))

    def judge(
        self, port: SystemOnePort, state: State, *, model: str | None = None, evidence: ImageEvidence | None = None
    ) -> Judgment:
        self.check(state, evidence)
        self.check_provider(port)
        return self.conclude(call_port(port, state, dict(self.questions), model_for(port, model), evidence))

    async def async_judge(
        self, port: AsyncSystemOnePort, state: State, *, model: str | None = None, evidence: ImageEvidence | None = None
    ) -> Judgment:
        self.check(state, evidence)
        self.check_provider(port)
        return self.conclude(await call_port(port, state, dict(self.questions), model_for(port, model), evidence))

    def conclude(self, reply: object) -> Judgment:
        """Check a provider's reply, and apply the policy to it."""
        response = check_response(reply, self.questions)
        if self.policy is None:
            return Judgment(response)
        return Judgment(response, evaluate_policy(self.policy, response.answers, model=response.model))


def judge(
    port: SystemOnePort,
    state: State,
    questions: AnyQuestions,
    *,
    policy: Policy | ValidatedPolicy | None = None,
    model: str | None = None,
    evidence: ImageEvidence | None = None,
) -> Judgment:
    """Judge one state. The result is true only when a policy passed; a failure of any kind raises."""
    return Gate(questions, policy).judge(port, state, model=model, evidence=evidence)


async def async_judge(
    port: AsyncSystemOnePort,
    state: State,
    questions: AnyQuestions,
    *,
    policy: Policy | ValidatedPolicy | None = None,
    model: str | None = None,
    evidence: ImageEvidence | None = None,
) -> Judgment:
    return await Gate(questions, policy).async_judge(port, state, model=model, evidence=evidence)


def named_answers(answers: dict[str, Answer]) -> dict[str, dict[str, Any]]:
    return {name: {"name": name, "type": type_name(answer), **asdict(answer)} for name, answer in answers.items()}
