"""Asking a provider about many states: as many at once as it bears, with retries, until a failure is fatal."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from judgevet import limits
from judgevet.batch.loop import outside_the_loop
from judgevet.errors import ErrorKind, JudgevetError, Reach, UsageError
from judgevet.items import Item
from judgevet.providers.asking import ask_many, async_ask_many
from judgevet.providers.contract import Provider, Reply
from judgevet.providers.retry import RetryPolicy, retried_by_caller
from judgevet.questions import Questions

BATCH_RETRY = RetryPolicy(max_attempts=6)

_FAILURES_IN_A_ROW = 50
_EXCUSED_RATE_LIMITS = 50
_FIRST_BATCH = 8
_IMAGES_IN_FLIGHT = 12
_BATCH_SECONDS = 1.0
_LONGEST_WAIT = 300


class Job(Struct, gc=False):
    """`failed_before` keeps rows that always fail from stopping every later run."""

    id: str | int | None
    item: Item
    failed_before: bool


def for_images(provider: Provider) -> Provider:
    """A batch holds no images, so they are asked about singly. Few are in flight, since a photo can be large."""
    if provider.ask_batch is None:
        return provider
    return replace(provider, batch_size=1, concurrency=min(provider.concurrency or 1, _IMAGES_IN_FLIGHT))


class Throttle:
    """Bounds the calls in flight: halved by a rate limit, then regrown by one for each full round of successes."""

    def __init__(self, most: int, rate: float | None) -> None:
        self._most = most
        self._limit = float(most)
        self._rate = rate
        self._active = 0
        self._next_start = self._cut_at = 0.0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self, requests: int) -> float:
        """Wait for a turn, and return the time at which it began."""
        if self._waiting or self._active + 1 > self._limit:
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn
        else:
            self._active += 1
        if self._rate:
            start = max(self._next_start, time.monotonic())
            self._next_start = start + requests / self._rate
            await asyncio.sleep(start - time.monotonic())
        return time.monotonic()

    def leave(self) -> None:
        self._active -= 1
        while self._waiting and self._active + 1 <= self._limit:
            if not (turn := self._waiting.popleft()).done():
                self._active += 1
                turn.set_result(None)

    def grow(self) -> None:
        self._limit = min(self._most, self._limit + 1 / self._limit)

    def cut(self, began: float) -> None:
        if began > self._cut_at:  # calls that were already under way tell nothing new
            self._limit = max(1.0, self._limit / 2)
            self._cut_at = time.monotonic()


class Dispatcher:
    def __init__(
        self,
        provider: Provider,
        questions: Questions,
        concurrency: int | None,
        rate: float | None,
        retry: RetryPolicy,
    ) -> None:
        if concurrency is not None and not 1 <= concurrency <= limits.CONCURRENCY:
            raise UsageError(f"`concurrency` must be from 1 to {limits.CONCURRENCY}")
        if rate is not None and not rate > 0:
            raise UsageError("`rate` must be above 0")
        self.asked = 0
        self._provider, self._questions, self._retry = provider, questions, retry
        self._batch_size = provider.batch_size
        self._lanes = max(1, (concurrency or provider.concurrency or 1) // self._batch_size)
        self._throttle = Throttle(
            self._lanes, rate and rate / provider.requests_per_state(questions, provider.identity.model)
        )
        self._successes = self._failures_in_a_row = 0
        self._failure: JudgevetError | None = None

    async def run(self, jobs: Iterator[Job], deliver: Callable[[Job, Reply], None], *, may_block: bool) -> None:
        """After a fatal failure, no new call starts; those in flight are delivered, and then it is raised."""
        self._stopped = asyncio.Event()
        threads = ThreadPoolExecutor(self._lanes)
        ask = self._asker(None if may_block and self._lanes == 1 else threads)

        async def lane() -> None:
            size = min(_FIRST_BATCH, self._batch_size)
            while self._failure is None and (batch := list(islice(jobs, size))):
                began = time.monotonic()
                await self._settle(batch, ask, deliver)
                # Batches that take about a second keep the progress moving, and Ctrl-C quick and cheap.
                quick = time.monotonic() - began < _BATCH_SECONDS
                size = min(self._batch_size, 2 * size if quick else max(_FIRST_BATCH, size // 2))

        with retried_by_caller():
            lanes = [asyncio.create_task(lane()) for _ in range(self._lanes)]
        try:
            await asyncio.gather(*lanes)
        finally:
            for task in lanes:
                task.cancel()
            threads.shutdown(wait=False, cancel_futures=True)
        if self._failure is not None:
            raise self._failure

    def _asker(self, threads: ThreadPoolExecutor | None) -> Callable[[list[Item]], Awaitable[Sequence[Reply]]]:
        provider, questions, model = self._provider, self._questions, self._provider.identity.model

        async def ask(items: list[Item]) -> Sequence[Reply]:
            if provider.is_async:
                return await async_ask_many(provider, items, questions, model)
            if threads is not None:
                asked = threads.submit(copy_context().run, ask_many, provider, items, questions, model)
                return await asyncio.wrap_future(asked)
            return await outside_the_loop(partial(ask_many, provider, items, questions, model))

        return ask

    async def _settle(
        self,
        batch: list[Job],
        ask: Callable[[list[Item]], Awaitable[Sequence[Reply]]],
        deliver: Callable[[Job, Reply], None],
    ) -> None:
        attempts = excused = 0
        while batch:
            successes = self._successes
            began = await self._throttle.enter(len(batch))
            try:
                if self._failure is not None:
                    return
                replies = await ask([job.item for job in batch])
                attempts += 1
                if any(isinstance(reply, JudgevetError) and reply.kind == ErrorKind.RATE_LIMIT for reply in replies):
                    self._throttle.cut(began)
                    # While other rows get through, a rate limit is a queue, not a failure of this row.
                    if self._successes > successes and attempts > 2 and excused < _EXCUSED_RATE_LIMITS:
                        attempts, excused = attempts - 1, excused + 1
                else:
                    self._throttle.grow()
                waits = [
                    self._receive(job, reply, attempts, deliver) for job, reply in zip(batch, replies, strict=True)
                ]
                batch = [job for job, wait in zip(batch, waits, strict=True) if wait is not None]
                if batch:  # it keeps its turn while it waits, so that a struggling service sees less traffic
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._stopped.wait(), max(wait or 0 for wait in waits))
            finally:
                self._throttle.leave()

    def _receive(self, job: Job, reply: Reply, attempts: int, deliver: Callable[[Job, Reply], None]) -> float | None:
        """Deliver the reply, or return the seconds to wait before asking again."""
        try:
            if not isinstance(reply, JudgevetError):
                self._successes += 1
                self._failures_in_a_row = 0
            elif (wait := self._retry.delay(reply, attempts)) is not None:
                if wait > _LONGEST_WAIT:
                    raise _stopping(reply, f"the service asks for a wait of {wait / 60:.0f} minutes")
                return wait
            elif reply.kind == ErrorKind.UNREACHABLE and self._successes:
                raise _stopping(reply, "the service has gone")
            elif reply.kind.ends is Reach.RUN:
                raise reply
            elif reply.kind.ends is Reach.ROW_OR_RUN and not job.failed_before:
                self._failures_in_a_row += 1
            self.asked += 1
            deliver(job, reply)
            if isinstance(reply, JudgevetError) and self._failures_in_a_row >= _FAILURES_IN_A_ROW:
                raise _stopping(reply, f"{_FAILURES_IN_A_ROW} rows in a row have failed")
        except JudgevetError as error:
            self._failure = self._failure or error
            self._stopped.set()
        return None


def _stopping(last: JudgevetError, reason: str) -> JudgevetError:
    return JudgevetError(f"stopped, since {reason}: {last}; run the same batch again to resume", kind=last.kind)
