"""Sharing the CPU's cores among requests, so that a short one never waits for a long one.

A run of a model cannot be paused, and the longest takes a good part of a second. So requests are put in lanes by their
size. Each lane may start a run on every core, and the operating system divides the time among the lanes that are busy.
Within a lane, requests take turns, one run at a time. A short request thus keeps a third of the machine or more,
however many long ones there are, and the runs in memory are at most three for each core.
"""

import threading
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

import loky

from judgevet.providers.cancellation import stop_if_cancelled

# One thread for each run, and a run on each core, beats splitting a run across cores. The cap bounds memory.
CORES: int = min(loky.cpu_count(), 8)
_LANE_BOUNDS = (2_048, 32_768)  # in tokens

_request_tokens = ContextVar("request_tokens", default=0)


class _FairSemaphore:
    """First come, first served. With threading.Semaphore, a thread that leaves can enter again before any waiter."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._waiting: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            admitted = threading.Event()
            self._waiting.append(admitted)
        admitted.wait()

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1


_lanes = [_FairSemaphore(CORES) for _ in range(len(_LANE_BOUNDS) + 1)]


@contextmanager
def request_of(tokens: int) -> Iterator[None]:
    """Say how many tokens the request's runs will read in all, which decides their lane."""
    previous = _request_tokens.set(tokens)
    try:
        yield
    finally:
        _request_tokens.reset(previous)


def map_on_cores[Each, Result](run: Callable[[Each], Result], items: Sequence[Each]) -> list[Result]:
    """Cancellation and Ctrl-C wait only for the runs that have begun."""
    lane = _lanes[bisect_left(_LANE_BOUNDS, _request_tokens.get())]
    context = copy_context()

    def in_turn(item: Each) -> Result:
        with lane:
            context.copy().run(stop_if_cancelled)
            return run(item)

    pool = ThreadPoolExecutor(CORES)
    try:
        return list(pool.map(in_turn, items))
    finally:
        pool.shutdown(cancel_futures=True)
