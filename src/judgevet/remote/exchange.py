"""One judgment over HTTP, with no I/O of its own: it yields a Post to send, or a number of seconds to wait."""

import math
import re
import time
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

from msgspec import Struct
from pyreqwest.exceptions import DetailedPyreqwestError

from judgevet import limits
from judgevet.errors import ConfigurationError, JevError, JevResponseError
from judgevet.providers.contract import Call
from judgevet.providers.retry import RetryPolicy, caller_retries
from judgevet.providers.spend import SpendCap
from judgevet.providers.steps import Steps
from judgevet.remote import failures
from judgevet.remote.dialect import Read, Request
from judgevet.remote.error_bodies import ErrorBody, read_error
from judgevet.remote.scrubbing import scrub
from judgevet.remote.service import Service


class Post(Struct, frozen=True):
    body: bytes
    headers: dict[str, str]
    seconds: float
    path: str | None

    def __repr__(self) -> str:
        return "Post(...)"


class Received(Struct, frozen=True):
    """`body` holds at most one byte more than the limit on replies."""

    status: int
    header: Callable[[str], str | None]
    body: bytes


class Exchange:
    def __init__(
        self,
        service: Service,
        host: str,
        secrets: list[str],
        timeout_seconds: float,
        retry: RetryPolicy,
        spend_cap: SpendCap | None,
    ) -> None:
        if not 0 < timeout_seconds < math.inf:
            raise ConfigurationError("timeout_seconds must be a finite number above 0")
        self._service = service
        self._host = host
        self._secrets = secrets
        self._timeout_seconds = min(timeout_seconds, 86400)
        self._retry = retry
        self._spend_cap = spend_cap
        self._ask = service.dialect.asker(self._send)

    def steps(self, call: Call) -> Steps:
        self._service.check(call)
        return self._ask(call)

    def _send(self, call: Call, request: Request, read: Read) -> Generator[Any, Any, Any]:
        """The timeout is one deadline for all attempts and the waits between them."""
        body = self._service.encode(request.body)
        seconds = self._timeout_seconds
        deadline = time.monotonic() + seconds
        attempts = 0
        while True:
            attempts += 1
            attempt = partial(self._attempt, Post(body, request.headers, seconds, request.path), request, read)
            try:
                return (yield from attempt(call) if self._spend_cap is None else self._spend_cap.layer(attempt, call))
            except JevError as error:
                delay = None if caller_retries.get() else self._retry.delay(error, attempts)
                if delay is None or (seconds := deadline - time.monotonic() - delay) <= 0:
                    raise
            yield delay

    def _attempt(self, post: Post, request: Request, read: Read, call: Call) -> Generator[Any, Any, Any]:
        try:
            received: Received = yield post
        except DetailedPyreqwestError as error:
            raise failures.transport_error(error, self._host) from None
        header = received.header
        request_id = header("x-typesafe-request-id") or header("x-request-id") or header("request-id")
        try:
            return self._read(received, request, read, call, request_id)
        except JevError as error:
            error.request_id = request_id and scrub(request_id, self._secrets, "")
            if error.retryable:
                error.retry_after = failures.retry_after(header)
            raise

    def _read(self, received: Received, request: Request, read: Read, call: Call, request_id: str | None) -> Any:
        if received.status != 200:
            raise self._refusal(received.status, read_error(received.body, call.item.state), request, call)
        if len(received.body) > limits.REPLY_BYTES:
            raise JevResponseError(f"the reply is over the limit of {limits.size_text(limits.REPLY_BYTES)}")
        try:
            return read(received.body, request_id)
        except JevResponseError:
            # A gateway that has already sent its 200 can report a failure only in the body.
            body = read_error(received.body, call.item.state)
            if body.status is None:
                raise
        raise self._refusal(body.status, body, request, call)

    def _refusal(self, status: int, body: ErrorBody, request: Request, call: Call) -> JevError:
        hide = partial(scrub, secrets=self._secrets, state=call.item.state)
        error = failures.status_error(status, body, hide, self._service.if_no_endpoint)
        error.parameters = frozenset(request.body.keys() & {*re.findall(r"\w+", body.explanation.lower()), *body.codes})
        return error
