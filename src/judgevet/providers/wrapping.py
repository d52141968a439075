"""Redaction, audit, cache and spend cap, around any provider."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from operator import call as perform
from typing import TYPE_CHECKING, Any, Protocol

from msgspec.structs import replace

from judgevet.answers import check_response
from judgevet.errors import ConfigurationError, JudgevetError, declared
from judgevet.items import Item
from judgevet.providers.asking import Asking, asking
from judgevet.providers.audit import AuditSink, audit_layer
from judgevet.providers.contract import (
    AsyncSystemOnePort,
    Call,
    Provider,
    RequestsPerState,
    SystemOnePort,
    adapt,
    one_request,
)
from judgevet.providers.ports import AsyncProviderPort, ProviderPort
from judgevet.providers.spend import SpendCap
from judgevet.providers.steps import Layer, Proceed, Steps, async_drive, chain, drive
from judgevet.questions import Questions
from judgevet.state import State, check_state

if TYPE_CHECKING:
    from judgevet.providers.cache import AnswerCache


class StateRedactor(Protocol):
    def redact(self, state: State) -> State: ...


def wrap(
    port: SystemOnePort,
    *,
    redactor: StateRedactor | None = None,
    audit: AuditSink | None = None,
    cache: "AnswerCache | None" = None,
    cache_identity: str | None = None,
    spend_cap: SpendCap | None = None,
) -> ProviderPort:
    """`port` behind an `audit` sink, a `redactor`, a `cache` and a `spend_cap`, in that order.

    `cache_identity` names the provider in the cache, in records and in certificates; a cache needs it if `port` has
    none. Closing `port` stays your job.
    """
    return ProviderPort(_wrapped(adapt(port), redactor, audit, cache, cache_identity, spend_cap))


def async_wrap(
    port: AsyncSystemOnePort,
    *,
    redactor: StateRedactor | None = None,
    audit: AuditSink | None = None,
    cache: "AnswerCache | None" = None,
    cache_identity: str | None = None,
    spend_cap: SpendCap | None = None,
) -> AsyncProviderPort:
    """`wrap`, for an async `port`."""
    return AsyncProviderPort(_wrapped(adapt(port), redactor, audit, cache, cache_identity, spend_cap))


def layers(
    redactor: StateRedactor | None = None,
    audit: AuditSink | None = None,
    cache: Layer | None = None,
    spend_cap: SpendCap | None = None,
    requests_per_state: RequestsPerState = one_request,
) -> list[Layer]:
    """Those that are given, outermost first."""
    chosen = [
        None if audit is None else partial(audit_layer, audit),
        None if redactor is None else partial(_redact, redactor),
        cache,
        None if spend_cap is None else partial(spend_cap.layer, requests_per_state=requests_per_state),
    ]
    return [layer for layer in chosen if layer is not None]


def layered(provider: Provider, chosen: Sequence[Layer]) -> Provider:
    steps = chain(*chosen, last=_ask)
    run = async_drive if provider.is_async else drive

    def ask(call: Call) -> Any:
        return run(steps(call), provider.ask)

    def ask_batch(states: Sequence[State], questions: Questions, model: str) -> Any:
        return run(_batch_steps(provider, steps, states, questions, model), perform)

    return replace(provider, ask=ask, ask_batch=ask_batch if provider.ask_batch else None)


def _wrapped(
    provider: Provider,
    redactor: StateRedactor | None,
    audit: AuditSink | None,
    cache: "AnswerCache | None",
    given_name: str | None,
    spend_cap: SpendCap | None,
) -> Provider:
    own_name = provider.identity.cache_key if provider.identity.provider or provider.identity.settings else None
    if given_name:
        settings = f"{given_name} {own_name}" if own_name else given_name
        provider = replace(provider, identity=replace(provider.identity, settings=settings))
    elif cache is not None and not own_name:
        raise ConfigurationError("a cache must tell providers apart; pass cache_identity, a name for this one")
    cached = None if cache is None else partial(cache.layer, provider.identity.cache_key)
    return layered(provider, layers(redactor, audit, cached, spend_cap, provider.requests_per_state))


def _ask(call: Call) -> Steps:
    return check_response((yield call), call.questions)


def _redact(redactor: StateRedactor, proceed: Proceed, call: Call) -> Steps:
    state = redactor.redact(deepcopy(call.item.state))  # one that edits in place must not change the caller's copy
    check_state(state)
    return (yield from proceed(replace(call, item=Item(state, call.item.evidence))))


def _batch_steps(
    provider: Provider, steps: Proceed, states: Sequence[State], questions: Questions, model: str
) -> Asking:
    """Run each state's layers up to the provider, ask once for those that got there, and run them to the end."""
    running = [steps(Call(Item(state), questions, model)) for state in states]
    outcomes = [_advance(each, None) for each in running]
    waiting = {index: outcome.item for index, outcome in enumerate(outcomes) if isinstance(outcome, Call)}
    if waiting:
        replies = yield from asking(provider, list(waiting.values()), questions, model)
        for index, reply in zip(waiting, replies, strict=True):
            outcomes[index] = _advance(running[index], reply)
    return outcomes


def _advance(steps: Steps, reply: object) -> Any:
    """The call that the layers wait on, or how they ended: with a response or an error."""
    try:
        return steps.throw(reply) if isinstance(reply, JudgevetError) else steps.send(reply)
    except StopIteration as done:
        return done.value
    except Exception as error:
        return declared(error)
