"""Any provider as an async one that many callers use at once, which is what a server needs.

Calls share batches, since that is several times faster. But a batch is as slow as all its states together, so a call
queues only with calls like itself: the same questions, and a state of about the same size. Each queue has one batch
running, and queues run side by side as far as the provider's `concurrency` allows.

A call that is cancelled leaves its queue. If it has started, the provider is told: see `cancellation`.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from judgevet.answers import SystemOneResponse
from judgevet.documents import encode
from judgevet.errors import JudgevetError, declared
from judgevet.items import Item
from judgevet.providers.asking import ask_many, async_ask_many
from judgevet.providers.cancellation import Caller, working_for
from judgevet.providers.contract import Call, Provider, Reply
from judgevet.questions import Questions
from judgevet.state import State

_THREADS = 16
_SHORT_STATE_BYTES = 256
_BATCH_BYTES = 64 * 1024

_Queue = dict[Caller, asyncio.Future[SystemOneResponse]]
_Key = tuple[bytes, int]  # the model with the questions, and the size class of the states


def shared(provider: Provider) -> Provider:
    return replace(provider, ask=_Sharing(provider).ask, ask_batch=None, batch_size=1, is_async=True)


class _Sharing:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._threads = ThreadPoolExecutor(provider.concurrency or (1 if provider.ask_batch else _THREADS))
        self._queues: dict[_Key, _Queue] = {}
        self._workers: dict[_Key, asyncio.Task[None]] = {}  # the event loop alone would not keep a task alive

    async def ask(self, call: Call) -> Any:
        caller = Caller(call.item.state)
        try:
            if self._provider.ask_batch is not None and not call.item.has_images:
                return await self._ask_in_a_batch(caller, call)
            if self._provider.is_async:
                return await self._provider.ask(call)
            return await asyncio.wrap_future(self._threads.submit(self._ask_alone, caller, call))
        finally:
            caller.has_left = True

    def _ask_alone(self, caller: Caller, call: Call) -> Any:
        try:
            with working_for([caller]):
                return self._provider.ask(call)
        except SystemExit as error:
            raise declared(error) from None

    async def _ask_in_a_batch(self, caller: Caller, call: Call) -> SystemOneResponse:
        key = (encode((call.model, call.questions)), _size_class(caller.state))
        if key not in self._queues:
            self._queues[key] = {}
            self._workers[key] = asyncio.create_task(self._work(key, call.questions, call.model))
        queue = self._queues[key]
        queue[caller] = asyncio.get_running_loop().create_future()
        try:
            return await queue[caller]
        finally:
            queue.pop(caller, None)

    async def _work(self, key: _Key, questions: Questions, model: str) -> None:
        queue, (_, size_class) = self._queues[key], key
        most = min(self._provider.batch_size, max(1, _BATCH_BYTES // size_class))
        try:
            while queue:
                batch = {caller: queue.pop(caller) for caller in list(queue)[:most]}
                for caller, reply in (await self._ask_batch(list(batch), questions, model)).items():
                    _deliver(reply, batch[caller])
        finally:
            del self._queues[key], self._workers[key]

    async def _ask_batch(self, batch: list[Caller], questions: Questions, model: str) -> dict[Caller, Reply]:
        if not self._provider.is_async:
            return await asyncio.wrap_future(self._threads.submit(self._ask_on_a_thread, batch, questions, model))
        replies = await async_ask_many(self._provider, [Item(caller.state) for caller in batch], questions, model)
        return dict(zip(batch, replies, strict=True))

    def _ask_on_a_thread(self, batch: list[Caller], questions: Questions, model: str) -> dict[Caller, Reply]:
        callers = [caller for caller in batch if not caller.has_left]  # the batch may have waited for a thread
        if not callers:
            return {}
        with working_for(callers):
            replies = ask_many(self._provider, [Item(caller.state) for caller in callers], questions, model)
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
