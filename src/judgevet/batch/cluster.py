"""A provider whose calls run on a Dask cluster. Retries, records and resuming stay with the caller."""

import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache, partial
from typing import Any, NamedTuple, Self

from msgspec.structs import replace

from judgevet.answers import SystemOneResponse
from judgevet.documents import fingerprint
from judgevet.errors import (
    ConfigurationError,
    ErrorKind,
    JevServiceError,
    JudgevetError,
    ProviderUnavailableError,
    needs_extra,
)
from judgevet.identity import ProviderIdentity
from judgevet.items import Item
from judgevet.media import MediaCapabilities
from judgevet.providers.asking import ask_many
from judgevet.providers.assembly import OpenGuards, ProviderPlan
from judgevet.providers.contract import AnyPort, Call, Provider, Reply, adapt
from judgevet.providers.ports import ProviderPort
from judgevet.providers.retry import caller_retries, retried_by_caller
from judgevet.providers.scope import provider_scope
from judgevet.questions import Questions
from judgevet.state import State

_REQUESTS_A_TASK = 8
_WAIT_SECONDS = 30

_Factory = Callable[[], AbstractContextManager[AnyPort]]


class _OnWorker(NamedTuple):
    """`turns` bounds the calls, since a worker runs several tasks at once, which its provider may not bear."""

    provider: Provider
    turns: threading.Semaphore
    scope: ExitStack


# On a worker: the providers that are open, by the run that they serve.
_open: dict[str, _OnWorker] = {}
_opening = threading.Lock()


class ClusterPort(ProviderPort):
    """A provider on the Dask cluster at `address`, each of whose workers opens `factory`'s provider once.

    `concurrency` is the number of states in flight over all of them.
    """

    def __init__(self, address: str, factory: _Factory, *, concurrency: int | None = None) -> None:
        with needs_extra("cluster"):
            from distributed import Client

        self._run = (uuid.uuid4().hex, factory)
        try:
            self._client: Any = Client(address, timeout=_WAIT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except OSError, ValueError:
            raise ProviderUnavailableError("`address`: cannot reach a Dask scheduler there") from None
        try:
            self._client.wait_for_workers(1, timeout=_WAIT_SECONDS)
            identity, batch_size, each = self._on_a_worker(_describe)
        except TimeoutError:
            self.close()
            raise ProviderUnavailableError("`address`: the cluster has no workers") from None
        except BaseException:
            self.close()
            raise
        workers = len(self._client.nthreads())  # type: ignore[no-untyped-call]
        concurrency = concurrency or workers * (2 * batch_size if batch_size else each)
        provider = Provider(
            identity=identity,
            ask=self._ask_one,
            capabilities=cache(partial(self._on_a_worker, _capabilities)),
            ask_batch=self._ask_batch,
            batch_size=batch_size or max(1, min(_REQUESTS_A_TASK, each, concurrency // workers)),
            concurrency=concurrency,
            requests_per_state=self._requests_per_state,
        )
        self._counts: dict[str, int] = {}
        super().__init__(provider)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(Exception):  # a cluster that is gone has nothing left to close
                self._client.run(_release, self._run[0], on_error="ignore")
        self._client.close()

    def _ask_one(self, call: Call) -> SystemOneResponse:
        """Images go with the call, so workers need no access to their files."""
        (reply,) = self._ask_workers([call.item], call.questions, call.model)
        if isinstance(reply, JudgevetError):
            raise reply
        return reply

    def _ask_batch(self, states: Sequence[State], questions: Questions, model: str) -> list[Reply]:
        return self._ask_workers(list(map(Item, states)), questions, model)

    def _ask_workers(self, items: list[Item], questions: Questions, model: str) -> list[Reply]:
        replies: list[Reply] = self._on_a_worker(_ask, items, questions, model, caller_retries.get())
        return replies

    def _requests_per_state(self, questions: Questions, model: str) -> int:
        if (key := fingerprint((questions, model))) not in self._counts:
            self._counts[key] = self._on_a_worker(_requests_per_state, questions, model)
        return self._counts[key]

    def _on_a_worker(self, function: Any, *arguments: object) -> Any:
        from distributed import KilledWorker

        try:
            # Bound up in a partial, so that Dask does not search the states for tasks or keys of its own.
            return self._client.submit(partial(function, *self._run, *arguments), pure=False).result()
        except KilledWorker:
            raise JevServiceError("workers kept dying on these rows", kind=ErrorKind.CONNECTION) from None
        except CancelledError, ConnectionError:
            raise ProviderUnavailableError("`address`: lost the cluster; run the same batch to resume") from None


@contextmanager
def open_on_cluster(plan: ProviderPlan, address: str, concurrency: int | None) -> Iterator[Provider]:
    """The plan's provider on the workers, with its cache, audit log and spend cap on this machine."""
    with ExitStack() as stack:
        guards = OpenGuards(plan.guards, stack)
        if plan.application:
            lent = partial(provider_scope, port=stack.enter_context(plan.application()))
            on_workers = ProviderPlan(plan.settings, application=lent)
        else:
            # Where the states go, and to which model, is decided here and not by each worker's environment.
            preview, settings = plan.preview(), plan.settings
            on_workers = ProviderPlan(
                replace(settings, base_url=preview.url, model=preview.model) if preview.url else settings
            )
        yield guards.around(
            stack.enter_context(ClusterPort(address, on_workers.open, concurrency=concurrency)).provider
        )


def _opened(run: str, factory: _Factory) -> _OnWorker:
    with _opening:
        if run not in _open:
            scope = ExitStack()
            provider = adapt(scope.enter_context(factory()))
            if provider.is_async:
                scope.close()
                raise ConfigurationError("a cluster needs a provider whose system_one is not async")
            _open[run] = _OnWorker(provider, threading.Semaphore(provider.concurrency or 1), scope)
        return _open[run]


def _release(run: str) -> None:
    if run in _open:
        _open.pop(run).scope.close()


def _describe(run: str, factory: _Factory) -> tuple[ProviderIdentity, int | None, int]:
    provider = _opened(run, factory).provider
    return provider.identity, provider.batch_size if provider.ask_batch else None, provider.concurrency or 1


def _requests_per_state(run: str, factory: _Factory, questions: Questions, model: str) -> int:
    return _opened(run, factory).provider.requests_per_state(questions, model)


def _capabilities(run: str, factory: _Factory, model: str) -> MediaCapabilities:
    return _opened(run, factory).provider.capabilities(model)


def _ask(
    run: str, factory: _Factory, items: list[Item], questions: Questions, model: str, retried: bool
) -> list[Reply]:
    provider, turns, _ = _opened(run, factory)

    def ask(some: list[Item]) -> list[Reply]:
        with turns, retried_by_caller(retried):
            return ask_many(provider, some, questions, model)

    if provider.ask_batch is not None:
        return ask(items)
    with ThreadPoolExecutor(len(items)) as threads:
        return [reply for (reply,) in threads.map(ask, ([item] for item in items))]
