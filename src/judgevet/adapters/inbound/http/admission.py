"""Which requests get in: none that a web page could forge, none without the key, and no more than fit in memory."""

import asyncio
import gzip
import hmac
import sys
import zlib
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from io import BytesIO
from typing import Any

from starlette.requests import ClientDisconnect, Request

from judgevet import limits
from judgevet.errors import JudgevetError
from judgevet.providers.environment import is_loopback

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_BODY_SECONDS = 30
_UNPACKERS: dict[str, Callable[[BytesIO], Any]] = {"gzip": gzip.open, "zstd": zstd.open}


class Refusal(JudgevetError):
    def __init__(self, message: str, status: int = 400, *, kind: str | None = None) -> None:
        super().__init__(message, kind=kind)
        self.status = status


class Admission:
    """Without a key, only loopback names and `hosts` may be the Host: a page that rebinds its own name is refused."""

    def __init__(self, key: str | None, hosts: Collection[str] | None, max_queue: int) -> None:
        self._authorization = None if key is None else f"bearer {key}".encode()
        self._hosts = None if hosts is None else {host.lower() for host in hosts}
        self._free_places = max_queue
        self._free_bytes = limits.HELD_BODY_BYTES

    def check_sender(self, request: Request) -> None:
        if "origin" in request.headers or request.headers.get("sec-fetch-site", "none") != "none":
            raise Refusal("requests from web pages are refused", 403, kind="forbidden")
        host = request.headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._hosts is not None and not is_loopback(name) and name not in self._hosts:
            raise Refusal("the Host header does not name this server; see --allow-host", 403, kind="forbidden")

    def check_key(self, request: Request) -> None:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        sent = f"{scheme.lower()} {key.strip()}".encode()
        if self._authorization is not None and not hmac.compare_digest(sent, self._authorization):
            raise Refusal("the key is missing or wrong", 401, kind="auth")

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[bytes]:
        """The unpacked body. The request keeps its place in the queue until it is answered."""
        if self._free_places <= 0:
            raise _busy()
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            if size > limits.BODY_BYTES:
                raise Refusal(
                    f"the body is over the limit of {limits.size_text(limits.BODY_BYTES)}", 413, kind="too_long"
                )
            if size - held > self._free_bytes:
                raise _busy()
            self._free_bytes -= max(0, size - held)
            held = max(held, size)

        self._free_places -= 1
        try:
            hold(int(request.headers.get("content-length", 0)))
            body = _unpacked(await _received(request, hold), request.headers.get("content-encoding", "identity"))
            hold(len(body))
            yield body
        finally:
            self._free_places += 1
            self._free_bytes += held


async def _received(request: Request, hold: Callable[[int], None]) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                hold(len(body))
    except (TimeoutError, ClientDisconnect):
        raise Refusal(f"the body did not arrive within {_BODY_SECONDS} seconds", 408, kind="timeout") from None
    return bytes(body)


def _unpacked(body: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return body
    if encoding.lower() not in _UNPACKERS:
        raise Refusal("Content-Encoding must be gzip or zstd", 415, kind="input")
    try:
        with _UNPACKERS[encoding.lower()](BytesIO(body)) as packed:
            return bytes(packed.read(limits.BODY_BYTES + 1))
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise Refusal("the body is not compressed as its Content-Encoding says", kind="input") from None


def _busy() -> Refusal:
    return Refusal("the server is busy; try again shortly", 429, kind="rate_limit")
