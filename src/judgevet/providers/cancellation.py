"""How work on a thread learns that nobody waits for it any more.

A thread cannot be interrupted, so a provider that works for long calls `stop_if_cancelled` between its steps. The
callers are kept in a context variable, which reaches the provider through any wrapper. Outside a server there are
none, and nothing is ever cancelled.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from judgevet.errors import ErrorKind, JudgevetError
from judgevet.state import State


@dataclass(eq=False)
class Caller:
    state: State
    has_left: bool = False


_callers: ContextVar[Sequence[Caller]] = ContextVar("callers", default=())


@contextmanager
def working_for(callers: Sequence[Caller]) -> Iterator[None]:
    token = _callers.set(callers)
    try:
        yield
    finally:
        _callers.reset(token)


def working_on(states: Sequence[State]) -> AbstractContextManager[None]:
    """Work on a part of a batch, which stops once the callers of that part have left."""
    wanted = {id(state) for state in states}
    callers = [caller for caller in _callers.get() if id(caller.state) in wanted]
    # A redactor replaces states, and then any of the batch's callers may be waiting for this part.
    all_found = wanted == {id(caller.state) for caller in callers}
    return working_for(callers if all_found else _callers.get())


def stop_if_cancelled() -> None:
    callers = _callers.get()
    if callers and all(caller.has_left for caller in callers):
        raise JudgevetError("the request was cancelled before it was answered", kind=ErrorKind.CANCELLED)
