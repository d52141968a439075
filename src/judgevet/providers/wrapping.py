"""Redaction, audit, cache and spend cap, around any provider."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from judgevet.answers import SystemOneResponse, check_response
from judgevet.errors import ConfigurationError, JudgevetError
from judgevet.media import ImageEvidence, MediaCapabilities, call_port, capabilities_of
from judgevet.providers import AsyncSystemOnePort, BatchPort, Reply, SystemOnePort, ask_many, identity_of, model_for
from judgevet.providers.audit import AuditSink, audit_layer
from judgevet.providers.spend import SpendCap
from judgevet.providers.steps import Call, Layer, Proceed, Steps, async_drive, chain, drive
from judgevet.questions import AnyQuestions, as_questions
from judgevet.state import State, check_state

if TYPE_CHECKING:
    from judgevet.providers.cache import AnswerCache


class StateRedactor(Protocol):
    def redact(self, state: State) -> State: ...


class Wrappers(Struct, frozen=True):
    redactor: StateRedactor | None = None
    audit: AuditSink | None = None
    cache: "AnswerCache | None" = None
    cache_identity: str | None = None
    spend_cap: SpendCap | None = None


def outer_layers(redactor: StateRedactor | None, audit: AuditSink | None) -> tuple[Layer | None, ...]:
    return None if audit is None else partial(audit_layer, audit), None if redactor is None else partial(
        _redact, redactor
    )


class Layered:
    """A provider whose calls go through `_steps`. Its subclasses say how the effects are performed."""

    default_model: str
    _steps: Proceed

    def _begin(self, state: State, questions: AnyQuestions, model: str | None, evidence: ImageEvidence | None) -> Steps:
        check_state(state)
        return self._steps(Call(state, as_questions(questions), model or self.default_model, evidence))


class SyncLayered(Layered):
    def system_one(self, state: State, questions: AnyQuestions, model: str | None = None) -> SystemOneResponse:
        return drive(self._begin(state, questions, model, None), self._perform)

    def system_one_media(
        self, state: State, questions: AnyQuestions, model: str | None = None, *, evidence: ImageEvidence
    ) -> SystemOneResponse:
        return drive(self._begin(state, questions, model, evidence), self._perform)

    def _perform(self, effect: Any) -> Any:
        raise NotImplementedError


class AsyncLayered(Layered):
    async def system_one(self, state: State, questions: AnyQuestions, model: str | None = None) -> SystemOneResponse:
        return await async_drive(self._begin(state, questions, model, None), self._perform)

    async def system_one_media(
        self, state: State, questions: AnyQuestions, model: str | None = None, *, evidence: ImageEvidence
    ) -> SystemOneResponse:
        return await async_drive(self._begin(state, questions, model, evidence), self._perform)

    async def _perform(self, effect: Any) -> Any:
        raise NotImplementedError


class _Wrapper(Layered):
    def __init__(self, port: Any, wrappers: Wrappers) -> None:
        self._port = port
        cache, spend_cap = wrappers.cache, wrappers.spend_cap
        identity = " ".join(filter(None, [wrappers.cache_identity, getattr(port, "cache_identity", None)]))
        if cache and not identity:
            raise ConfigurationError("a cache must tell providers apart; pass cache_identity, a name for this one")
        self._steps = chain(
            *outer_layers(wrappers.redactor, wrappers.audit),
            partial(cache.layer, identity) if cache else None,
            spend_cap.layer if spend_cap else None,
            last=_ask,
        )
        self.default_model = model_for(port, None)
        self.identity = identity_of(port)

    def __getattr__(self, name: str) -> Any:
        if name in ("concurrency", "batch_size", "cache_identity"):
            return getattr(self._port, name)
        raise AttributeError(name)

    def capabilities(self, model: str) -> MediaCapabilities:
        return capabilities_of(self._port, model)

    def _call(self, call: Call) -> Any:
        return call_port(self._port, call.state, call.questions, call.model, call.evidence)


class WrappedPort(_Wrapper, SyncLayered):
    def _perform(self, effect: Call) -> Any:
        return self._call(effect)


class AsyncWrappedPort(_Wrapper, AsyncLayered):
    async def _perform(self, effect: Call) -> Any:
        return await self._call(effect)


class _WrappedBatchPort(WrappedPort):
    def system_one_batch(self, states: Sequence[State], questions: AnyQuestions, model: str) -> list[Reply]:
        """Run each state's layers up to the provider, ask once for those that got there, and run them to the end."""
        questions = as_questions(questions)
        journeys = [self._begin(state, questions, model, None) for state in states]
        stops = [_advance(steps, None) for steps in journeys]
        calls = {index: stop for index, stop in enumerate(stops) if isinstance(stop, Call)}
        if calls:
            replies = ask_many(self._port, [call.state for call in calls.values()], questions, model)
            for index, reply in zip(calls, replies, strict=True):
                stops[index] = _advance(journeys[index], reply)
        return stops


def wrap(
    port: SystemOnePort,
    *,
    redactor: StateRedactor | None = None,
    audit: AuditSink | None = None,
    cache: "AnswerCache | None" = None,
    cache_identity: str | None = None,
    spend_cap: SpendCap | None = None,
) -> WrappedPort:
    """`port` behind an audit log, a redactor, a cache and a spend cap, in that order. Closing it stays your job."""
    wrappers = Wrappers(redactor, audit, cache, cache_identity, spend_cap)
    return (_WrappedBatchPort if isinstance(port, BatchPort) else WrappedPort)(port, wrappers)


def async_wrap(
    port: AsyncSystemOnePort,
    *,
    redactor: StateRedactor | None = None,
    audit: AuditSink | None = None,
    cache: "AnswerCache | None" = None,
    cache_identity: str | None = None,
    spend_cap: SpendCap | None = None,
) -> AsyncWrappedPort:
    return AsyncWrappedPort(port, Wrappers(redactor, audit, cache, cache_identity, spend_cap))


def _ask(call: Call) -> Steps:
    return check_response((yield call), call.questions)


def _redact(redactor: StateRedactor, proceed: Proceed, call: Call) -> Steps:
    state = redactor.redact(deepcopy(call.state))  # a redactor that edits in place must not change the caller's copy
    check_state(state)
    return (yield from proceed(replace(call, state=state)))


def _advance(steps: Steps, outcome: object) -> Any:
    try:
        return steps.throw(outcome) if isinstance(outcome, JudgevetError) else steps.send(outcome)
    except StopIteration as done:
        return done.value
    except JudgevetError as error:
        return error
