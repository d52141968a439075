"""What a provider is.

People write a *port*: any object with `system_one`, and whichever optional members it has. `adapt` reads those once,
and gives a `Provider`, which says what it can do. Nothing else in judgevet looks at a port, and a wrapper is a function
from one `Provider` to another.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, runtime_checkable

from msgspec import Struct
from msgspec.structs import replace

from judgevet.answers import SystemOneResponse
from judgevet.errors import JudgevetError
from judgevet.identity import DEFAULT_MODEL, ProviderIdentity
from judgevet.items import Item
from judgevet.media import MediaCapabilities, call_port, capabilities_of
from judgevet.questions import Questions
from judgevet.state import State

Reply = SystemOneResponse | JudgevetError
_DEFAULT_BATCH_SIZE = 64


@runtime_checkable
class SystemOnePort(Protocol):
    def system_one(self, state: State, questions: Questions, model: str) -> SystemOneResponse: ...


@runtime_checkable
class AsyncSystemOnePort(Protocol):
    async def system_one(self, state: State, questions: Questions, model: str) -> SystemOneResponse: ...


@runtime_checkable
class BatchPort(Protocol):
    def system_one_batch(self, states: Sequence[State], questions: Questions, model: str) -> Sequence[Reply]:
        """One reply for each state, in order. A state that cannot be judged gets its error in its place."""


class Call(Struct, frozen=True):
    item: Item
    questions: Questions
    model: str


RequestsPerState = Callable[[Questions, str], int]


def one_request(questions: Questions, model: str) -> int:
    return 1


class Provider(Struct, frozen=True, kw_only=True):
    """`ask` and `ask_batch` give what the port returned, unchecked, and still to be awaited if `is_async`.

    `concurrency` is how many calls it takes at once, where it says. `blocks_signals` means that Python sees Ctrl-C only
    once a call returns. `requests_per_state` is how many requests to a service one state takes. `load` gets
    ready what these questions need, which the first call would do otherwise.
    """

    identity: ProviderIdentity
    ask: Callable[[Call], Any]
    capabilities: Callable[[str], MediaCapabilities]
    ask_batch: Callable[[Sequence[State], Questions, str], Any] | None = None
    batch_size: int = 1
    concurrency: int | None = None
    is_async: bool = False
    blocks_signals: bool = False
    requests_per_state: RequestsPerState = one_request
    load: Callable[[Questions], object] = lambda questions: None

    def with_model(self, model: str | None) -> Provider:
        """The same provider, asked for `model` if that is given."""
        return replace(self, identity=replace(self.identity, model=model)) if model else self


class AdaptedPort:
    """A port in front of a `Provider`, as `wrap` gives its callers. It needs no adapting."""

    provider: Provider


AnyPort = SystemOnePort | AsyncSystemOnePort | Provider


def adapt(port: AnyPort) -> Provider:
    if isinstance(port, Provider):
        return port
    if isinstance(port, AdaptedPort):
        return port.provider
    from inspect import iscoroutinefunction

    is_async = iscoroutinefunction(port.system_one)
    ask_batch = getattr(port, "system_one_batch", None)
    if ask_batch is not None and iscoroutinefunction(ask_batch) != is_async:
        from asyncio import to_thread

        # A blocking batch can be awaited on a thread. A blocking provider's callers have no loop to await one on.
        ask_batch = partial(to_thread, ask_batch) if is_async else None
    return Provider(
        identity=_identity_of(port),
        ask=partial(_ask, port),
        capabilities=partial(capabilities_of, port),
        ask_batch=ask_batch,
        batch_size=1 if ask_batch is None else getattr(port, "batch_size", _DEFAULT_BATCH_SIZE),
        concurrency=getattr(port, "concurrency", None),
        is_async=is_async,
        blocks_signals=getattr(port, "blocks_signals", False),
        requests_per_state=getattr(port, "requests_per_state", one_request),
        load=getattr(port, "load_for", lambda questions: None),
    )


def _identity_of(port: object) -> ProviderIdentity:
    model = getattr(port, "default_model", DEFAULT_MODEL)
    if isinstance(stated := getattr(port, "identity", None), ProviderIdentity):
        return stated if stated.model == model else replace(stated, model=model)
    class_name = f"{type(port).__module__}.{type(port).__qualname__}"
    return ProviderIdentity(model=model, settings=getattr(port, "cache_identity", None), class_name=class_name)


def _ask(port: object, call: Call) -> Any:
    return call_port(port, call.item.state, call.questions, call.model, call.item.evidence)
