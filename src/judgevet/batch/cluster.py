"""A provider whose calls run on a Dask cluster. Retries, records and resuming stay with the caller."""

import threading
import uuid
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self

from judgevet.answers import SystemOneResponse
from judgevet.errors import JevServiceError, JudgevetError, ProviderUnavailableError, needs_extra
from judgevet.identity import ProviderIdentity
from judgevet.providers import (
    BatchPort,
    ProviderFactory,
    Reply,
    ask_many,
    batch_size_of,
    identity_of,
    model_for,
    provider_scope,
)
from judgevet.questions import Questions
from judgevet.state import State

_REQUESTS_A_TASK = 8
_WAIT_SECONDS = 30

# On a worker: the providers that are open, by the run that they serve.
_open: dict[str, tuple[Any, threading.Semaphore, ExitStack]] = {}
_opening = threading.Lock()


class ClusterPort:
    """Each worker opens `factory`'s provider once. `concurrency` is the number of states in flight over all of them."""

    def __init__(self, address: str, factory: ProviderFactory, *, concurrency: int | None = None) -> None:
        with needs_extra("cluster"):
            from distributed import Client

        self._run = (uuid.uuid4().hex, factory)
        try:
            self._client: Any = Client(address, timeout=_WAIT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError):
            raise ProviderUnavailableError("--scheduler: cannot reach a Dask scheduler at that address") from None
        try:
            self._client.wait_for_workers(1, timeout=_WAIT_SECONDS)
            self.default_model, self.identity, self.cache_identity, batch_size, each = self._call(_describe)
        except TimeoutError:
            self.close()
            raise ProviderUnavailableError("--scheduler: the cluster has no workers") from None
        except BaseException:
            self.close()
            raise
        workers = len(self._client.nthreads())  # type: ignore[no-untyped-call]
        self.concurrency = concurrency or workers * (2 * batch_size if batch_size else each)
        self.batch_size = batch_size or max(1, min(_REQUESTS_A_TASK, each, self.concurrency // workers))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(Exception):  # a cluster that is gone has nothing left to close
                self._client.run(_release, self._run[0], on_error="ignore")
        self._client.close()

    def system_one(self, state: State, questions: Questions, model: str) -> SystemOneResponse:
        (reply,) = self.system_one_batch([state], questions, model)
        if isinstance(reply, JudgevetError):
            raise reply
        return reply

    def system_one_batch(self, states: Sequence[State], questions: Questions, model: str) -> Sequence[Reply]:
        replies: list[Reply] = self._call(_ask, states, questions, model)
        return replies

    def _call(self, function: Any, *arguments: object) -> Any:
        from distributed import KilledWorker

        try:
            # Bound up in a partial, so that Dask does not search the states for tasks or keys of its own.
            return self._client.submit(partial(function, *self._run, *arguments), pure=False).result()
        except KilledWorker:
            raise JevServiceError("workers kept dying on these rows", kind="connection") from None
        except (CancelledError, ConnectionError):
            raise ProviderUnavailableError("--scheduler: lost the cluster; run the same command to resume") from None


def _provider(run: str, factory: ProviderFactory) -> tuple[Any, threading.Semaphore]:
    with _opening:
        if run not in _open:
            scope = ExitStack()
            port = scope.enter_context(provider_scope(factory=factory))
            _open[run] = port, threading.Semaphore(getattr(port, "concurrency", 1)), scope
        return _open[run][:2]


def _release(run: str) -> None:
    if run in _open:
        _open.pop(run)[2].close()


def _describe(run: str, factory: ProviderFactory) -> tuple[str, ProviderIdentity, str, int, int]:
    port, _ = _provider(run, factory)
    return (
        model_for(port, None),
        identity_of(port),
        getattr(port, "cache_identity", ""),
        batch_size_of(port),
        getattr(port, "concurrency", 1),
    )


def _ask(run: str, factory: ProviderFactory, states: Sequence[State], questions: Questions, model: str) -> list[Reply]:
    port, turns = _provider(run, factory)

    def ask(some: Sequence[State]) -> list[Reply]:
        with turns:  # a worker runs several tasks at once, which its provider may not bear
            return ask_many(port, some, questions, model)

    if isinstance(port, BatchPort):
        return ask(states)
    with ThreadPoolExecutor(len(states)) as threads:
        return [reply for (reply,) in threads.map(ask, ([state] for state in states))]
