"""Receiving bodies, and holding no more requests than fit in memory.

A client that sends slowly, or not at all, must cost the others nothing. So a request takes a place in the queue only
once its body is here, and only the bytes that have arrived count. When they run out, the oldest unfinished uploads
are dropped to make room. Small bodies do not count at all, so large ones cannot crowd them out.
"""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from compression import zstd
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.requests import ClientDisconnect, Request

from judgevet import limits
from judgevet.adapters.inbound.gate_request import SMALL_REQUEST_BYTES, run_by_size
from judgevet.adapters.inbound.http.refusal import Refusal
from judgevet.errors import ErrorKind

_BODY_SECONDS = 30
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": partial(zlib.decompressobj, 16 + zlib.MAX_WBITS),
    "zstd": zstd.ZstdDecompressor,
}
# Compressed streams may be joined end to end, and a million empty ones would take long to unpack.
_JOINED_STREAMS = 16


@dataclass(eq=False)
class _Body:
    counted_bytes: int = 0
    dropped: bool = False


class Intake:
    def __init__(self, max_queue: int) -> None:
        self._free_places = max_queue
        self._free_bytes = limits.HELD_BODY_BYTES
        self._uploads: dict[_Body, asyncio.Timeout] = {}  # the unfinished ones, oldest first

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[bytes]:
        """The unpacked body. The request keeps its place in the queue until it is answered."""
        _require_within_limit(int(request.headers.get("content-length", 0)))
        self._require_place()
        body = _Body()
        try:
            content = await self._receive(request, body)
            with self._place():
                content = await _unpacked(content, request.headers.get("content-encoding", "identity").lower())
                self._count(body, len(content))
                yield content
        finally:
            self._free_bytes += body.counted_bytes

    async def _receive(self, request: Request, body: _Body) -> bytes:
        content = bytearray()
        try:
            async with asyncio.timeout(_BODY_SECONDS) as self._uploads[body]:
                async for chunk in request.stream():
                    content += chunk
                    self._count(body, len(content))
        except TimeoutError, ClientDisconnect:
            if body.dropped:
                raise _busy() from None
            raise Refusal(
                f"the body did not arrive within {_BODY_SECONDS} seconds", 408, kind=ErrorKind.TIMEOUT
            ) from None
        finally:
            del self._uploads[body]
        return bytes(content)

    def _count(self, body: _Body, size: int) -> None:
        _require_within_limit(size)
        needed = max(0, size - SMALL_REQUEST_BYTES - body.counted_bytes)
        if needed > self._free_bytes:
            self._make_room(needed, body)
        if body.dropped or needed > self._free_bytes:
            raise _busy()
        self._free_bytes -= needed
        body.counted_bytes += needed

    def _make_room(self, needed: int, body: _Body) -> None:
        for older, deadline in self._uploads.items():
            if older is body or needed <= self._free_bytes:
                return
            if older.counted_bytes and not deadline.expired():
                deadline.reschedule(0)
                self._free_bytes += older.counted_bytes
                older.counted_bytes, older.dropped = 0, True

    @contextmanager
    def _place(self) -> Iterator[None]:
        self._require_place()
        self._free_places -= 1
        try:
            yield
        finally:
            self._free_places += 1

    def _require_place(self) -> None:
        if self._free_places <= 0:
            raise _busy()


async def _unpacked(content: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return content
    if encoding not in _DECOMPRESSORS:
        raise Refusal("Content-Encoding must be gzip or zstd", 415, kind=ErrorKind.INPUT)
    # Only unpacking tells whether a small body stays small.
    if len(content) <= SMALL_REQUEST_BYTES:
        start = _unpack(content, encoding, SMALL_REQUEST_BYTES)
        if len(start) <= SMALL_REQUEST_BYTES:
            return start
    return await run_by_size(limits.BODY_BYTES, partial(_unpack, content, encoding, limits.BODY_BYTES))


def _unpack(packed: bytes, encoding: str, most: int) -> bytes:
    """It stops one byte past `most`."""
    unpacked = b""
    with suppress(zlib.error, zstd.ZstdError):
        for _ in range(_JOINED_STREAMS):
            stream = _DECOMPRESSORS[encoding]()
            unpacked += stream.decompress(packed, most + 1 - len(unpacked))
            packed = stream.unused_data
            if len(unpacked) > most or (stream.eof and not packed):
                return bytes(unpacked)
    raise Refusal(
        "the body is not compressed as its Content-Encoding says; send it as one stream", kind=ErrorKind.INPUT
    )


def _require_within_limit(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise Refusal(
            f"the body is over the limit of {limits.size_text(limits.BODY_BYTES)}", 413, kind=ErrorKind.TOO_LONG
        )


def _busy() -> Refusal:
    return Refusal("the server is busy; try again shortly", 429, kind=ErrorKind.RATE_LIMIT)
