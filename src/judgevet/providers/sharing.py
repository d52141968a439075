"""Any provider as an async one that many callers use at once, which is what a server needs."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from judgevet.answers import SystemOneResponse
from judgevet.documents import encode
from judgevet.errors import JudgevetError, declared
from judgevet.media import ImageEvidence, MediaCapabilities, call_port, capabilities_of
from judgevet.providers import (
    AsyncSystemOnePort,
    SystemOnePort,
    ask_many,
    batch_size_of,
    is_async,
    model_for,
)
from judgevet.questions import Questions
from judgevet.state import State

_THREADS = 16

_Waiting = list[tuple[State, asyncio.Future[SystemOneResponse]]]


class SharedPort:
    """Calls that arrive while a batch provider is busy, and ask the same questions, go into its next batch together."""

    def __init__(self, port: SystemOnePort | AsyncSystemOnePort, model: str | None = None) -> None:
        self.default_model = model_for(port, model)
        self._port: Any = port
        self._is_async = is_async(port)
        self._batch_size: int = batch_size_of(port)
        self._threads = ThreadPoolExecutor(1 if self._batch_size else getattr(port, "concurrency", _THREADS))
        self._queues: dict[bytes, tuple[Questions, str, _Waiting]] = {}
        self._worker: asyncio.Task[None] | None = None

    def capabilities(self, model: str) -> MediaCapabilities:
        return capabilities_of(self._port, model)

    async def system_one(self, state: State, questions: Questions, model: str) -> SystemOneResponse:
        if not self._batch_size:
            return await self.system_one_media(state, questions, model, evidence=None)
        answer: asyncio.Future[SystemOneResponse] = asyncio.get_running_loop().create_future()
        self._queues.setdefault(encode((model, questions)), (questions, model, []))[2].append((state, answer))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await answer

    async def system_one_media(
        self, state: State, questions: Questions, model: str, *, evidence: ImageEvidence | None
    ) -> SystemOneResponse:
        def call() -> Any:
            try:
                return call_port(self._port, state, questions, model, evidence)
            except SystemExit as error:
                raise declared(error) from None

        response: SystemOneResponse = await (
            call() if self._is_async else asyncio.wrap_future(self._threads.submit(call))
        )
        return response

    async def _work(self) -> None:
        while self._queues:
            key = next(iter(self._queues))
            questions, model, waiting = self._queues.pop(key)
            batch, rest = waiting[: self._batch_size], waiting[self._batch_size :]
            if rest:
                self._queues[key] = (questions, model, rest)  # at the back, so that other questions get their turn
            asked = self._threads.submit(ask_many, self._port, [state for state, _ in batch], questions, model)
            for (_, answer), reply in zip(batch, await asyncio.wrap_future(asked), strict=True):
                if answer.cancelled():
                    continue
                if isinstance(reply, JudgevetError):
                    answer.set_exception(reply)
                else:
                    answer.set_result(reply)
