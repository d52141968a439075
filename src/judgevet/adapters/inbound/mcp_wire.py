"""Stdin and stdout for the MCP SDK. Its own streams pass each message between threads three times."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TextIO

_LINES_AHEAD = 64


class Wire:
    def __init__(self, incoming: TextIO, outgoing: TextIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    async def __aiter__(self) -> AsyncIterator[str]:
        loop, lines, room = asyncio.get_running_loop(), asyncio.Queue[str](), threading.Semaphore(_LINES_AHEAD)

        def read() -> None:
            with suppress(RuntimeError):  # the loop has ended
                try:
                    for line in self._incoming:
                        room.acquire()
                        loop.call_soon_threadsafe(lines.put_nowait, line)
                finally:
                    loop.call_soon_threadsafe(lines.put_nowait, "")

        # Nothing can interrupt its wait for a line, so the process must not wait for it to end.
        threading.Thread(target=read, daemon=True).start()
        while line := await lines.get():
            room.release()
            yield line

    async def write(self, message: str) -> None:
        """It waits for the client to read, which holds up no one else: there is only that client."""
        self._outgoing.write(message)

    async def flush(self) -> None:
        self._outgoing.flush()


@contextmanager
def taken_stdio() -> Iterator[Wire]:
    """Meanwhile, what a provider or its subprocess prints goes to stderr, and it can read nothing of the protocol."""
    sys.stdout.flush()
    incoming, outgoing = os.dup(0), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    try:
        with open(outgoing, "w", encoding="utf-8", newline="\n", closefd=False) as output, redirect_stdout(sys.stderr):
            yield Wire(open(incoming, encoding="utf-8", errors="replace", closefd=False), output)  # noqa: SIM115
    finally:
        os.dup2(incoming, 0)
        os.dup2(outgoing, 1)
        os.close(outgoing)
