"""A ceiling on what may be asked of providers."""

import threading

from judgevet.errors import ConfigurationError, JevBudgetExceededError
from judgevet.providers.contract import Call, RequestsPerState, one_request
from judgevet.providers.steps import Proceed, Steps
from judgevet.state import estimate_tokens


class SpendCap:
    """Refuses further requests after `max_attempts`, or `max_input_tokens`. Threads and providers may share one.

    Tokens are known only from a reply, so requests already in flight can overshoot that limit.
    """

    def __init__(self, max_attempts: int | None = None, max_input_tokens: int | None = None) -> None:
        if any(
            limit is not None and (type(limit) is not int or limit < 0) for limit in (max_attempts, max_input_tokens)
        ):
            raise ConfigurationError("a spend limit must be a whole number, and not negative")
        self.max_attempts = max_attempts
        self.max_input_tokens = max_input_tokens
        self.attempts = 0
        self.input_tokens = 0
        self._lock = threading.Lock()

    def layer(self, proceed: Proceed, call: Call, requests_per_state: RequestsPerState = one_request) -> Steps:
        requests = requests_per_state(call.questions, call.model)
        with self._lock:
            _require_room(self.attempts + requests - 1, self.max_attempts, "requests")
            _require_room(self.input_tokens, self.max_input_tokens, "input tokens")
            self.attempts += requests
        response = yield from proceed(call)
        tokens = response.usage.input_tokens
        if tokens is None:  # a provider that reports no usage must not be free
            tokens = estimate_tokens((call.item.state, call.questions))
        with self._lock:
            self.input_tokens += tokens
        return response


def _require_room(spent: int, limit: int | None, unit: str) -> None:
    if limit is not None and spent >= limit:
        raise JevBudgetExceededError(f"the spend cap of {limit:,} {unit} is reached; raise it to go on")
