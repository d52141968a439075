"""What a failed reply or connection means, in words that give away neither the key nor the state."""

import re
import time
from collections.abc import Callable

from pyreqwest.exceptions import ClientClosedError, ConnectError, DetailedPyreqwestError, RequestTimeoutError

from judgevet.errors import (
    ErrorKind,
    JevAuthError,
    JevError,
    JevMaxTokensExceededError,
    JevRateLimitError,
    JevRequestError,
    JevResponseError,
    JevServiceError,
)
from judgevet.remote.error_bodies import ErrorBody

_TOO_LONG_CODES = {
    "max_tokens_exceeded",
    "context_length_exceeded",
    "exceed_context_size_error",
    "string_too_long",
    "weight_exceeds_budget",  # OpenRouter's 402 for one request that is too large for the balance
}
# Ollama, vLLM, LM Studio, Anthropic and Gemini give no code, and llama.cpp none for a prompt over its batch size.
_TOO_LONG_WORDS = re.compile(
    "input is never truncated|context tokens for scoring|too large to process|prompt is too long"
    "|(?:maximum|exceeds the|greater than the) context length|context (?:the )?overflows"
    "|exceeds the maximum number of tokens"
)
_NO_VISION_WORDS = re.compile("image input is not supported|support image input|not a multimodal model")
_NO_CREDIT_CODES = {"billing_error", "insufficient_quota"}
_SPENT_BUDGET_CODES = {"openrouter_key_limit", "openrouter_guardrail_budget", "openrouter_workspace_budget"}
_FILTER_CODES = {"content_policy_violation", "content_filter", "refusal", "flagged_input", "reasons", "patterns"}
_FILTER_WORDS = re.compile("moderation|input was flagged|request blocked", re.IGNORECASE)


def status_error(status: int, body: ErrorBody, hide: Callable[[str], str], if_no_endpoint: str = "") -> JevError:
    """The body counts before the status: a 402 or a 403 may be about this one request, and not the account."""
    reason = hide(body.explanation)

    def because(meaning: str) -> str:
        return f"{meaning}: {reason}" if reason else meaning

    if status < 400:
        meaning = "a redirect, which is not followed" if status >= 300 else "no answer"
        return JevResponseError(f"the service sent {meaning}; check the base URL", status, kind=ErrorKind.ENDPOINT)
    if status == 403 and body.is_page:
        return JevRequestError(
            "blocked before the API, by a firewall that may object to the state", 403, kind=ErrorKind.BLOCKED
        )
    if _is_filtered(status, body):
        return JevRequestError(
            because("the service's content filter blocked this state"), status, kind=ErrorKind.BLOCKED
        )
    if _is_too_long(status, body):
        return JevMaxTokensExceededError(
            "the request is over the model's size limit; split the state, or on your own server raise the context",
            status,
        )
    if _NO_VISION_WORDS.search(body.explanation):  # a 500 from llama.cpp, which no retry mends
        return JevRequestError(because("the model takes no images"), status, kind=ErrorKind.CAPABILITY)
    if "openrouter_in_flight_budget" in body.codes:
        return JevRateLimitError(because("the credit does not cover this many requests at once"), status)
    if body.codes & _SPENT_BUDGET_CODES:
        return JevRequestError(because("the key has no credit left in its budget"), status, kind=ErrorKind.BILLING)
    if status == 402 or body.codes & _NO_CREDIT_CODES or "credit balance is too low" in body.explanation:
        return JevRequestError(because("the account has no credit"), status, kind=ErrorKind.BILLING)
    if status in (401, 403):
        return JevAuthError(because("the key is missing or wrong"), status)
    if status == 429:
        return JevRateLimitError(because("the rate limit is reached"), status)
    if status in (404, 405):
        return JevRequestError(
            because(f"no such endpoint or model; check the base URL{if_no_endpoint}"), status, kind=ErrorKind.ENDPOINT
        )
    if status == 501:
        return JevServiceError(because(f"the server cannot do this{if_no_endpoint}"), status, kind=ErrorKind.CAPABILITY)
    if status == 408 or status >= 500:
        return JevServiceError(because("the service failed"), status)
    return JevRequestError(because("the service refused the request"), status)


def transport_error(error: DetailedPyreqwestError, host: str) -> JevError:
    if isinstance(error, RequestTimeoutError):
        return JevServiceError(
            f"no full reply from {host} in time; JEV_API__TIMEOUT_SECONDS sets it", kind=ErrorKind.TIMEOUT
        )
    if isinstance(error, ClientClosedError):
        return JevRequestError("the client is closed; make a new one", kind=ErrorKind.UNAVAILABLE)
    cause = (error.details["causes"] or [{"message": "no cause given"}])[-1]["message"]
    if "certificate" in cause:
        message = f"cannot verify {host}: {cause}; for a private CA, set JEV_API__CA_BUNDLE"
        return JevServiceError(message, kind=ErrorKind.TLS)
    if isinstance(error, ConnectError) and "Connect" in str(error.details["causes"]):
        return JevServiceError(f"cannot connect to {host}: {cause}", kind=ErrorKind.UNREACHABLE)
    return JevServiceError(f"the connection to {host} broke: {cause}", kind=ErrorKind.CONNECTION)


def retry_after(header: Callable[[str], str | None]) -> float | None:
    """The wait that a reply asks for: in milliseconds, in seconds, or until a date."""
    from email.utils import mktime_tz, parsedate_tz

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        text = header(name) or ""
        try:
            date = parsedate_tz(text)
            seconds = mktime_tz(date) - time.time() if date else float(text) * unit
        except ValueError, OverflowError:
            continue
        if seconds >= 0:
            return seconds
    return None


def _is_filtered(status: int, body: ErrorBody) -> bool:
    if status == 403:
        return bool(body.codes & _FILTER_CODES or _FILTER_WORDS.search(body.explanation))
    return status == 400 and bool(body.codes & {"content_policy_violation", "content_filter"})


def _is_too_long(status: int, body: ErrorBody) -> bool:
    if status == 429:  # a limit on tokens a minute, which passes
        return False
    return status == 413 or bool(body.codes & _TOO_LONG_CODES or _TOO_LONG_WORDS.search(body.explanation))
