"""What a failed reply or connection means, in words that give away neither the key nor the state."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pyreqwest.exceptions import ClientClosedError, ConnectError, DetailedPyreqwestError, RequestTimeoutError

from judgevet.errors import (
    JevAuthError,
    JevError,
    JevMaxTokensExceededError,
    JevRateLimitError,
    JevRequestError,
    JevResponseError,
    JevServiceError,
)
from judgevet.state import State, state_text

_REASON_LENGTH = 300
_ECHO_LENGTH = 12
_TOO_LONG_CODES = ("max_tokens_exceeded", "context_length_exceeded")
_NO_CREDIT_CODES = ("billing_error", "insufficient_quota")


def status_error(status: int, body: bytes, hide: Callable[[str], str]) -> JevError:
    try:
        words = list(_words(json.loads(body[:1_000_000])))
        reason, is_page = hide("; ".join(dict.fromkeys(words))), False
    except (ValueError, RecursionError):
        words, reason, is_page = [], "", body.lstrip().startswith(b"<")

    def says(codes: Sequence[str]) -> bool:
        """As a field of its own, or inside a gateway's copy of the body; not just anywhere in an echoed state."""
        return any(code == word or f'"{code}"' in word for word in words for code in codes)

    def because(meaning: str) -> str:
        return f"{meaning}: {reason}" if reason else meaning

    if status < 400:
        meaning = "a redirect, which is not followed" if status >= 300 else "no answer"
        return JevResponseError(f"the service sent {meaning}; check the base URL", status, kind="endpoint")
    if status == 403 and is_page:
        return JevRequestError(
            "blocked before the API, by a firewall that may object to the state", 403, kind="blocked"
        )
    if status in (401, 403):
        return JevAuthError(because("the key is missing or wrong"), status)
    if status == 402 or says(_NO_CREDIT_CODES):
        return JevRequestError(because("the account has no credit"), status, kind="billing")
    if status == 413 or (status < 500 and status != 429 and says(_TOO_LONG_CODES)):
        return JevMaxTokensExceededError("the request is over the model's size limit; split the state", status)
    if status == 429:
        return JevRateLimitError(because("the rate limit is reached"), status)
    if status in (404, 405):
        return JevRequestError(because("no such endpoint or model; check the base URL"), status, kind="endpoint")
    if status == 501:
        return _permanent(JevServiceError(because("the server cannot do this"), status, kind="capability"))
    if status == 408 or status >= 500:
        return JevServiceError(because("the service failed"), status)
    return JevRequestError(because("the service refused the request"), status)


def transport_error(error: DetailedPyreqwestError, host: str) -> JevError:
    if isinstance(error, RequestTimeoutError):
        return JevServiceError(f"no full reply from {host} in time; JEV_API__TIMEOUT_SECONDS sets it", kind="timeout")
    if isinstance(error, ClientClosedError):
        return JevRequestError("the client is closed; make a new one", kind="unavailable")
    cause = (error.details["causes"] or [{"message": "no cause given"}])[-1]["message"]
    if "certificate" in cause:
        message = f"cannot verify {host}: {cause}; for a private CA, set JEV_API__CA_BUNDLE"
        return _permanent(JevServiceError(message, kind="tls"))
    if isinstance(error, ConnectError) and "Connect" in str(error.details["causes"]):
        return JevServiceError(f"cannot connect to {host}: {cause}", kind="unreachable")
    return JevServiceError(f"the connection to {host} broke: {cause}", kind="connection")


def retry_after(header: Callable[[str], str | None]) -> float | None:
    """The wait that a reply asks for: in milliseconds, in seconds, or until a date."""
    from email.utils import mktime_tz, parsedate_tz

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        text = header(name) or ""
        try:
            date = parsedate_tz(text)
            seconds = mktime_tz(date) - time.time() if date else float(text) * unit
        except (ValueError, OverflowError):
            continue
        if seconds >= 0:
            return seconds
    return None


def scrub(text: str, secrets: Sequence[str], state: State) -> str:
    """A service's words on one line, without the credentials or any stretch of the state that it echoed."""
    for secret in filter(None, secrets):
        text = text.replace(secret, "...")
    text = text[:_REASON_LENGTH]
    private = " ".join([state_text(state), *_leaves(state), *secrets])
    hidden = [False] * len(text)
    for start in range(len(text) - _ECHO_LENGTH + 1):
        if text[start : start + _ECHO_LENGTH] in private:
            hidden[start : start + _ECHO_LENGTH] = [True] * _ECHO_LENGTH
    text = "".join("\0" if hide else character for character, hide in zip(text, hidden, strict=True))
    for leaf in {leaf.strip() for leaf in _leaves(state) if 4 <= len(leaf.strip()) < _ECHO_LENGTH}:
        text = text.replace(leaf, "\0")
    shown = "...".join(filter(None, f" {text} ".split("\0")))
    return "".join(character if character.isprintable() else " " for character in shown).strip()


def _permanent(error: JevError) -> JevError:
    error.retryable = False
    return error


def _words(detail: Any) -> Iterator[str]:
    """The explanation in any service's error body. Other fields are left alone: `input` echoes the state."""
    if isinstance(detail, str):
        yield detail
    elif isinstance(detail, list):
        for entry in detail[:5]:
            yield from _words(entry)
    elif isinstance(detail, dict):
        if isinstance(detail.get("loc"), list):
            yield f"{'.'.join(map(str, detail['loc']))}: {detail.get('msg')}"
        else:
            for key in ("detail", "error", "message", "msg", "error_type", "code"):
                yield from _words(detail.get(key))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _leaves(member)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
