"""Who closes a provider: one that is lent stays open, and one from a factory is closed afterwards."""

import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, contextmanager

from judgevet.errors import ProviderUnavailableError
from judgevet.providers.contract import AsyncSystemOnePort, SystemOnePort

ProviderFactory = Callable[[], AbstractContextManager[SystemOnePort]]
AsyncProviderFactory = Callable[[], AbstractAsyncContextManager[AsyncSystemOnePort]]


@contextmanager
def provider_scope(
    *, port: SystemOnePort | None = None, factory: ProviderFactory | None = None
) -> Iterator[SystemOnePort]:
    """Lend `port` and leave it open, or open `factory`'s provider and close it afterwards."""
    _require_one(port, factory)
    if factory is None:
        yield _usable(port)
        return
    manager = factory()
    if not isinstance(manager, AbstractContextManager):
        raise ProviderUnavailableError("the factory must return a context manager that yields the provider")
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
    """`provider_scope`, for an async `port` or `factory`."""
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


def _usable[Port](port: Port | None) -> Port:
    if port is None or not callable(getattr(port, "system_one", None)):
        raise ProviderUnavailableError("the provider has no system_one method")
    return port
