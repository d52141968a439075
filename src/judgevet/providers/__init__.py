"""What a provider is, and who closes it.

One method makes a provider. It may also offer `default_model`, `concurrency` (how many calls it takes at once),
 `cache_identity` (text that changes when its answers would), batches (BatchPort) and images
(judgevet.media.MediaSystemOnePort).
"""

import sys
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, contextmanager
from typing import Protocol, TypeVar, runtime_checkable

from judgevet.answers import SystemOneResponse, check_response
from judgevet.documents import fingerprint
from judgevet.errors import (
    JudgevetError,
    ProviderCapabilityError,
    ProviderError,
    ProviderRequestError,
    ProviderResponseError,
    ProviderTransportError,
    ProviderUnavailableError,
    declared,
)
from judgevet.identity import ProviderIdentity
from judgevet.questions import Questions
from judgevet.state import State

__all__ = [
    "AsyncProviderFactory",
    "AsyncSystemOnePort",
    "BatchPort",
    "ProviderCapabilityError",
    "ProviderError",
    "ProviderFactory",
    "ProviderRequestError",
    "ProviderResponseError",
    "ProviderTransportError",
    "ProviderUnavailableError",
    "SystemOnePort",
    "async_provider_scope",
    "provider_scope",
]

DEFAULT_MODEL = "jev-latest"

Reply = SystemOneResponse | JudgevetError
_Port = TypeVar("_Port")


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


ProviderFactory = Callable[[], AbstractContextManager[SystemOnePort]]
AsyncProviderFactory = Callable[[], AbstractAsyncContextManager[AsyncSystemOnePort]]


def model_for(port: object, model: str | None) -> str:
    return model or getattr(port, "default_model", DEFAULT_MODEL)


def identity_of(port: object) -> ProviderIdentity:
    """Our own providers and wrappers state theirs. An application's is known by its `cache_identity`, or its class."""
    if isinstance(stated := getattr(port, "identity", None), ProviderIdentity):
        return stated
    declared_identity = getattr(port, "cache_identity", None)
    return ProviderIdentity(settings=fingerprint(declared_identity) if declared_identity else type(port).__qualname__)


def batch_size_of(port: object) -> int:
    """0 for a provider that takes no batches."""
    return getattr(port, "batch_size", 64) if isinstance(port, BatchPort) else 0


def is_async(port: SystemOnePort | AsyncSystemOnePort) -> bool:
    from inspect import iscoroutinefunction

    return iscoroutinefunction(port.system_one)


def ask_many(port: SystemOnePort, states: Sequence[State], questions: Questions, model: str) -> list[Reply]:
    """A checked response or an error for each state: in one batch if the provider takes batches."""
    if len(states) > 1 and not hasattr(port, "system_one_batch"):
        return [reply for state in states for reply in ask_many(port, [state], questions, model)]
    try:
        if hasattr(port, "system_one_batch"):
            replies = port.system_one_batch(states, questions, model)
        else:
            replies = [port.system_one(states[0], questions, model)]
        if len(replies) != len(states):
            raise ProviderResponseError("the provider did not return one reply for each state")
    except (Exception, SystemExit) as error:
        return [declared(error)] * len(states)
    return [_checked(reply, questions) for reply in replies]


def _checked(reply: object, questions: Questions) -> Reply:
    try:
        return reply if isinstance(reply, JudgevetError) else check_response(reply, questions)
    except ProviderResponseError as error:
        return error


@contextmanager
def provider_scope(
    *, port: SystemOnePort | None = None, factory: ProviderFactory | None = None
) -> Iterator[SystemOnePort]:
    """Lend `port` and leave it open, or open the factory's provider and close it afterwards."""
    _require_one(port, factory)
    if factory is None:
        yield _usable(port)
        return
    manager = factory()
    owned = manager.__enter__()
    try:
        yield _usable(owned)
    except BaseException:
        # What the exit returns is ignored: a provider that swallowed an error would turn it into a pass.
        manager.__exit__(*sys.exc_info())
        raise
    manager.__exit__(None, None, None)


@asynccontextmanager
async def async_provider_scope(
    *, port: AsyncSystemOnePort | None = None, factory: AsyncProviderFactory | None = None
) -> AsyncIterator[AsyncSystemOnePort]:
    _require_one(port, factory)
    if factory is None:
        yield _usable(port)
        return
    manager = factory()
    owned = await manager.__aenter__()
    try:
        yield _usable(owned)
    except BaseException:
        await manager.__aexit__(*sys.exc_info())
        raise
    await manager.__aexit__(None, None, None)


def _require_one(port: object, factory: object) -> None:
    if (port is None) == (factory is None):
        raise ValueError("give exactly one of port and factory")


def _usable(port: _Port | None) -> _Port:
    if port is None or not callable(getattr(port, "system_one", None)):
        raise ProviderUnavailableError("the provider has no system_one method")
    return port
