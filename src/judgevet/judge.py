"""The one path to a verdict: check the input, ask a provider, check its answers, apply the policy.

`batch` and `replay` take the same steps, with saved records between the last two.
"""

from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import asdict

from judgevet.answers import Answer, SystemOneResponse, answer_to_json, check_response
from judgevet.errors import ConfigurationError, declared
from judgevet.identity import Source
from judgevet.items import Item
from judgevet.media import ImageEvidence, check_evidence
from judgevet.policy import Policy, PolicyReport, Result, ValidatedPolicy, evaluate_policy, validate_policy
from judgevet.providers.contract import AsyncSystemOnePort, Call, Provider, SystemOnePort, adapt
from judgevet.questions import AnyQuestions, Question, as_questions
from judgevet.state import State

__all__ = ["Gate", "Judgment", "async_judge", "judge"]


class Judgment(Struct, frozen=True):
    """Checked answers and, where there was a policy, its report.

    From a gate folder, it also names the `tier` that decided, with the `cost` of that and the earlier ones.
    """

    response: SystemOneResponse
    report: PolicyReport | None = None
    tier: str | None = None
    cost: float | None = None

    @property
    def result(self) -> Result | None:
        return None if self.report is None else self.report.result

    def __bool__(self) -> bool:
        return self.result == "pass"

    def to_json(self) -> dict[str, Any]:
        """The answers and the verdict as plain JSON values, as every interface gives them."""
        output: dict[str, Any] = {
            "model": self.response.model,
            "usage": asdict(self.response.usage),
            "answers": named_answers(self.response.answers),
        }
        if self.report is not None:
            output["policy"] = to_builtins(self.report.to_json())
        return output if self.tier is None else {**output, "tier": self.tier, "cost": self.cost}


class Gate:
    """`questions` and a `policy` that were checked once, to judge any number of states."""

    def __init__(self, questions: AnyQuestions, policy: Policy | ValidatedPolicy | None = None) -> None:
        self.questions: dict[str, Question] = as_questions(questions)
        self.policy = None if policy is None else validate_policy(policy, self.questions)

    def judge(
        self,
        port: SystemOnePort | Provider,
        state: State,
        *,
        model: str | None = None,
        evidence: ImageEvidence | None = None,
    ) -> Judgment:
        """Ask `port` about `state` and any images in `evidence`. `model` is the provider's default if left out."""
        provider = adapt(port)
        if provider.is_async:
            raise ConfigurationError("this provider's system_one is async; use async_judge")
        call = self._checked_call(provider, Item(state, evidence), model)
        try:
            reply = provider.ask(call)
        except Exception as error:
            raise declared(error)  # noqa: B904 (which keeps the cause)
        return self._conclude(reply)

    async def async_judge(
        self,
        port: AsyncSystemOnePort | Provider,
        state: State,
        *,
        model: str | None = None,
        evidence: ImageEvidence | None = None,
    ) -> Judgment:
        """`judge`, with an async `port`."""
        provider = adapt(port)
        call = self._checked_call(provider, Item(state, evidence), model)
        try:
            reply = provider.ask(call)
            if isinstance(reply, SystemOneResponse):
                raise ConfigurationError("this provider's system_one is not async; use judge")
            reply = await reply
        except Exception as error:
            raise declared(error)  # noqa: B904 (which keeps the cause)
        return self._conclude(reply)

    def check_certificate(self, source: Source | None = None, model: str | None = None) -> None:
        """Refuse answers from a `source`, or a resolved `model`, that the policy was not certified on."""
        if self.policy is not None:
            self.policy.check_certificate(source, model)

    def _checked_call(self, provider: Provider, item: Item, model: str | None) -> Call:
        item.require_content()
        if item.evidence is not None:
            check_evidence(item.evidence, self.questions)
        if self.policy is not None and self.policy.is_certified:  # before a wrong provider sees the state
            self.check_certificate(provider.identity.source)
        return Call(item, dict(self.questions), model or provider.identity.model)

    def _conclude(self, reply: object) -> Judgment:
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
    """Ask `port` the `questions` about `state` and any images in `evidence`, and apply `policy` to the answers.

    `model` is the provider's default if left out. The result is true only when a policy passed, and a failure of any
    kind raises a `JudgevetError`.
    """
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
    """`judge`, with an async `port`."""
    return await Gate(questions, policy).async_judge(port, state, model=model, evidence=evidence)


def named_answers(answers: dict[str, Answer]) -> dict[str, dict[str, Any]]:
    return {name: {"name": name, **answer_to_json(answer)} for name, answer in answers.items()}
