"""One judgment over HTTP, with no I/O of its own: it yields a Post to send, or a number of seconds to wait."""

import math
import time
from collections.abc import Callable
from functools import partial

from msgspec import Struct
from pyreqwest.exceptions import DetailedPyreqwestError

from judgevet import limits
from judgevet.answers import SystemOneResponse
from judgevet.errors import ConfigurationError, JevError, JevResponseError
from judgevet.providers.contract import Call
from judgevet.providers.retry import RetryPolicy, caller_retries
from judgevet.providers.spend import SpendCap
from judgevet.providers.steps import Steps
from judgevet.remote import failures
from judgevet.remote.error_bodies import read_error
from judgevet.remote.scrubbing import scrub
from judgevet.remote.services import Service


class Post(Struct, frozen=True):
    body: bytes
    headers: dict[str, str]
    seconds: float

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

    def steps(self, call: Call) -> Steps:
        """The timeout is one deadline for all attempts and the waits between them."""
        body, headers = self._service.encode(call)
        seconds = self._timeout_seconds
        deadline = time.monotonic() + seconds
        attempts = 0
        while True:
            attempts += 1
            attempt = partial(self._attempt, Post(body, headers, seconds))
            try:
                return (yield from attempt(call) if self._spend_cap is None else self._spend_cap.layer(attempt, call))
            except JevError as error:
                delay = None if caller_retries.get() else self._retry.delay(error, attempts)
                if delay is None or (seconds := deadline - time.monotonic() - delay) <= 0:
                    raise
            yield delay

    def _attempt(self, post: Post, call: Call) -> Steps:
        try:
            received: Received = yield post
        except DetailedPyreqwestError as error:
            raise failures.transport_error(error, self._host) from None
        request_id = received.header("x-typesafe-request-id") or received.header("x-request-id")
        try:
            return self._read(received, call, request_id)
        except JevError as error:
            error.request_id = request_id and scrub(request_id, self._secrets, "")
            if error.retryable:
                error.retry_after = failures.retry_after(received.header)
            raise

    def _read(self, received: Received, call: Call, request_id: str | None) -> SystemOneResponse:
        hide = partial(scrub, secrets=self._secrets, state=call.item.state)
        if received.status != 200:
            raise failures.status_error(received.status, read_error(received.body, call.item.state), hide)
        if len(received.body) > limits.REPLY_BYTES:
            raise JevResponseError(f"the reply is over the limit of {limits.size_text(limits.REPLY_BYTES)}")
        try:
            return self._service.dialect.response(received.body, call.questions, request_id)
        except JevResponseError:
            # A gateway that has already sent its 200 can report a failure only in the body.
            body = read_error(received.body, call.item.state)
            if body.status is None:
                raise
        raise failures.status_error(body.status, body, hide)
