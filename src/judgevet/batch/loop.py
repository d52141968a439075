"""Running a batch's event loop from blocking code.

A provider that takes one call at a time may be tied to its caller's thread, and may run an event loop of its own. So
our loop stops for each such call, which is then made on the same thread with no loop running. Ctrl-C reaches it too.
"""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

_Calls = list[tuple[Callable[[], Any], asyncio.Future[Any]]]

_waiting_calls: ContextVar[_Calls] = ContextVar("waiting_calls")


async def outside_the_loop[Result](call: Callable[[], Result]) -> Result:
    """For work under `run_coroutine`."""
    loop = asyncio.get_running_loop()
    result: asyncio.Future[Result] = loop.create_future()
    _waiting_calls.get().append((partial(copy_context().run, call), result))
    loop.stop()
    return await result


def run_coroutine(work: Coroutine[Any, Any, None]) -> None:
    """Run to the end, also where a loop is already running, as in a notebook."""
    calls: _Calls = []
    context = copy_context()
    context.run(_waiting_calls.set, calls)
    if not _is_in_a_loop():
        with asyncio.Runner() as runner:
            return _run(runner.get_loop().create_task(work, context=context), calls)
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
        task = loop.create_task(work, context=context)
        try:
            return thread.submit(_run, task, calls).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)


def _run(task: asyncio.Task[None], calls: _Calls) -> None:
    loop = task.get_loop()

    def stop(_: object) -> None:
        loop.stop()

    task.add_done_callback(stop)
    try:
        while not task.done():
            loop.run_forever()
            while calls:
                call, result = calls.pop()
                if not result.cancelled():
                    result.set_result(call())
    finally:
        task.remove_done_callback(stop)
    return task.result()


def _is_in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
