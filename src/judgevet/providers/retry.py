"""The one decision on whether, and when, to try again."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from msgspec import Struct

from judgevet.errors import ConfigurationError, ErrorKind, JudgevetError

_TRANSPORT_KINDS = (ErrorKind.CONNECTION, ErrorKind.UNREACHABLE, ErrorKind.TIMEOUT)

# A context variable reaches a client through any wrapper, an application's own included.
caller_retries = ContextVar("caller_retries", default=False)


@contextmanager
def retried_by_caller(retried: bool = True) -> Iterator[None]:
    """Clients make one attempt in here. A batch does its own retrying, since it has to see each rate limit."""
    token = caller_retries.set(retried)
    try:
        yield
    finally:
        caller_retries.reset(token)


class RetryPolicy(Struct, frozen=True):
    """Up to `max_attempts`, with waits that double from `retry_base_delay` to `retry_max_delay` seconds.

    `retry_transport` covers failed and dropped connections.
    """

    max_attempts: int = 3
    retry_base_delay: float = 0.5
    retry_max_delay: float = 5.0
    retry_transport: bool = True

    def __post_init__(self) -> None:
        if type(self.max_attempts) is not int or self.max_attempts < 1:
            raise ConfigurationError("max_attempts must be a whole number from 1 up")
        if not (0 <= self.retry_base_delay < math.inf and 0 <= self.retry_max_delay < math.inf):
            raise ConfigurationError("retry delays must be finite, and not negative")

    def delay(self, error: JudgevetError, attempts: int) -> float | None:
        """Seconds to wait after `attempts` attempts have failed, or None to give up."""
        if not error.retryable or attempts >= self.max_attempts:
            return None
        if error.kind in _TRANSPORT_KINDS and not self.retry_transport:
            return None
        from random import uniform

        if error.retry_after:
            return error.retry_after * uniform(1.0, 1.1)
        return min(self.retry_max_delay, self.retry_base_delay * 2.0 ** min(attempts - 1, 30)) * uniform(0.5, 1.0)
