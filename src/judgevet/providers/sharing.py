"""Any provider as an async one that many callers use at once, which is what a server needs.

Calls share batches, since that is several times faster. But a batch is as slow as all its states together, so a call
queues only with calls like itself: the same questions, and a state of about the same size. Each queue has one batch
running, and queues run side by side as far as the provider's `concurrency` allows.

A call that is cancelled leaves its queue. If it has started, the provider is told: see `cancellation`.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from judgevet.answers import SystemOneResponse
from judgevet.documents import encode
from judgevet.errors import JudgevetError, declared
from judgevet.media import ImageEvidence, MediaCapabilities, call_port, capabilities_of
from judgevet.providers import (
    AsyncSystemOnePort,
    Reply,
    SystemOnePort,
    ask_many,
    batch_size_of,
    identity_of,
    is_async,
    model_for,
)
from judgevet.providers.cancellation import Caller, working_for
from judgevet.questions import Questions
from judgevet.state import State

_THREADS = 16
_SHORT_STATE_BYTES = 256
_BATCH_BYTES = 64 * 1024

_Queue = dict[Caller, asyncio.Future[SystemOneResponse]]
_Key = tuple[bytes, int]  # the model with the questions, and the size class of the states


class SharedPort:
    def __init__(self, port: SystemOnePort | AsyncSystemOnePort, model: str | None = None) -> None:
        self.default_model = model_for(port, model)
        self.identity = identity_of(port)
        self._port: Any = port
        self._is_async = is_async(port)
        self._batch_size: int = batch_size_of(port)
        self._threads = ThreadPoolExecutor(getattr(port, "concurrency", 1 if self._batch_size else _THREADS))
        self._queues: dict[_Key, _Queue] = {}
        self._workers: dict[_Key, asyncio.Task[None]] = {}  # the event loop alone would not keep a task alive

    def capabilities(self, model: str) -> MediaCapabilities:
        return capabilities_of(self._port, model)

    async def system_one(self, state: State, questions: Questions, model: str) -> SystemOneResponse:
        if not self._batch_size:
            return await self.system_one_media(state, questions, model, evidence=None)
        key = (encode((model, questions)), _size_class(state))
        if key not in self._queues:
            self._queues[key] = {}
            self._workers[key] = asyncio.create_task(self._work(key, questions, model))
        queue, caller = self._queues[key], Caller(state)
        queue[caller] = asyncio.get_running_loop().create_future()
        try:
            return await queue[caller]
        finally:
            caller.has_left = True
            queue.pop(caller, None)

    async def system_one_media(
        self, state: State, questions: Questions, model: str, *, evidence: ImageEvidence | None
    ) -> SystemOneResponse:
        caller = Caller(state)

        def call() -> Any:
            try:
                with working_for([caller]):
                    return call_port(self._port, state, questions, model, evidence)
            except SystemExit as error:
                raise declared(error) from None

        try:
            response: SystemOneResponse = await (
                call() if self._is_async else asyncio.wrap_future(self._threads.submit(call))
            )
        finally:
            caller.has_left = True
        return response

    async def _work(self, key: _Key, questions: Questions, model: str) -> None:
        queue, (_, size_class) = self._queues[key], key
        most = min(self._batch_size, max(1, _BATCH_BYTES // size_class))
        try:
            while queue:
                batch = {caller: queue.pop(caller) for caller in list(queue)[:most]}
                asked = self._threads.submit(self._ask, list(batch), questions, model)
                for caller, reply in (await asyncio.wrap_future(asked)).items():
                    _deliver(reply, batch[caller])
        finally:
            del self._queues[key], self._workers[key]

    def _ask(self, batch: list[Caller], questions: Questions, model: str) -> dict[Caller, Reply]:
        callers = [caller for caller in batch if not caller.has_left]  # the batch may have waited for a thread
        if not callers:
            return {}
        with working_for(callers):
            replies = ask_many(self._port, [caller.state for caller in callers], questions, model)
        return dict(zip(callers, replies, strict=True))


def _size_class(state: State) -> int:
    """The state's size in bytes, rounded up to 256, 1,024, 4,096 and so on."""
    size, size_class = len(encode(state)), _SHORT_STATE_BYTES
    while size_class < size:
        size_class *= 4
    return size_class


def _deliver(reply: Reply, answer: asyncio.Future[SystemOneResponse]) -> None:
    if answer.cancelled():
        return
    if isinstance(reply, JudgevetError):
        answer.set_exception(reply)
    else:
        answer.set_result(reply)
