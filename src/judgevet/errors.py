"""Every error that judgevet raises on purpose, split by who is at fault.

An error is never a verdict. Its `kind` is stable and meant for programs. Its message is for people: it gives the
place, the cause and the fix, and never a key, the state, or a policy's path or contents. A message names a parameter in
backticks, as in `max_error`; the command line shows its own option in that place.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, StrEnum
from functools import cached_property


class Reach(Enum):
    """How much of a run over many rows an error ends, once any retries are spent."""

    ROW = "the row, whose own fault it is"
    ROW_OR_RUN = "the row, or the run if many rows in a row fail"
    RUN = "the run, since it would hit every row"


class ErrorKind(StrEnum):
    """Each kind equals its name as text, and says whether to try again and what it ends."""

    retryable: bool
    ends: Reach

    def __new__(cls, name: str, ends: Reach = Reach.RUN, retryable: bool = False) -> ErrorKind:
        kind = str.__new__(cls, name)
        kind._value_, kind.ends, kind.retryable = name, ends, retryable
        return kind

    INPUT = "input", Reach.ROW
    LABEL = "label", Reach.ROW
    TOO_LONG = "too_long", Reach.ROW
    TOO_DEEP = "too_deep", Reach.ROW
    REPEATED_KEY = "repeated_key", Reach.ROW
    BLOCKED = "blocked", Reach.ROW
    WINDOWS_DISAGREE = "windows_disagree", Reach.ROW
    MISSING_EVIDENCE = "missing_evidence", Reach.ROW
    CANCELLED = "cancelled", Reach.ROW

    REQUEST = "request", Reach.ROW_OR_RUN
    RESPONSE = "response", Reach.ROW_OR_RUN
    PROVIDER = "provider", Reach.ROW_OR_RUN
    INTERNAL = "internal", Reach.ROW_OR_RUN

    RATE_LIMIT = "rate_limit", Reach.ROW_OR_RUN, True
    SERVICE = "service", Reach.ROW_OR_RUN, True
    TIMEOUT = "timeout", Reach.ROW_OR_RUN, True
    CONNECTION = "connection", Reach.ROW_OR_RUN, True
    UNREACHABLE = "unreachable", Reach.RUN, True

    USAGE = "usage", Reach.RUN
    CONFIGURATION = "configuration", Reach.RUN
    MISSING_EXTRA = "missing_extra", Reach.RUN
    POLICY = "policy", Reach.RUN
    CERTIFICATE = "certificate", Reach.RUN
    AUTH = "auth", Reach.RUN
    FORBIDDEN = "forbidden", Reach.RUN
    BILLING = "billing", Reach.RUN
    SPEND_CAP = "spend_cap", Reach.RUN
    ENDPOINT = "endpoint", Reach.RUN
    TLS = "tls", Reach.RUN
    CAPABILITY = "capability", Reach.RUN
    UNAVAILABLE = "unavailable", Reach.RUN
    QUESTION_CHANGED = "question_changed", Reach.RUN
    MODEL_CHANGED = "model_changed", Reach.RUN
    UNFINISHED = "unfinished", Reach.RUN
    NOT_RANDOM = "not_random", Reach.RUN
    OUTPUT = "output", Reach.RUN
    INTERRUPTED = "interrupted", Reach.RUN


class JudgevetError(Exception):
    kind = ErrorKind.INTERNAL
    retry_after: float | None = None
    request_id: str | None = None

    def __init__(self, message: str = "", *, kind: ErrorKind | None = None) -> None:
        super().__init__(message)
        self.kind = ErrorKind(kind or self.kind)  # which takes a kind's name too

    @cached_property
    def retryable(self) -> bool:
        return self.kind.retryable


class InputError(JudgevetError, ValueError):
    kind = ErrorKind.INPUT


class ConfigurationError(InputError):
    kind = ErrorKind.CONFIGURATION


class UsageError(InputError):
    kind = ErrorKind.USAGE


class OutputError(JudgevetError):
    kind = ErrorKind.OUTPUT


class MissingExtraError(JudgevetError, ImportError):
    kind = ErrorKind.MISSING_EXTRA


class PolicyError(JudgevetError, ValueError):
    kind = ErrorKind.POLICY


class PolicyDefinitionError(PolicyError):
    """The policy is malformed, or does not fit the questions."""


class PolicyAnswerError(PolicyError):
    """The answers do not allow a verdict."""

    kind = ErrorKind.RESPONSE


class ProviderError(JudgevetError):
    kind = ErrorKind.PROVIDER


class ProviderUnavailableError(ProviderError):
    kind = ErrorKind.UNAVAILABLE


class ProviderRequestError(ProviderError):
    kind = ErrorKind.REQUEST


class MissingEvidenceError(ProviderRequestError):
    kind = ErrorKind.MISSING_EVIDENCE


class ProviderCapabilityError(ProviderError):
    kind = ErrorKind.CAPABILITY


class ProviderTransportError(ProviderError):
    kind = ErrorKind.CONNECTION


class ProviderResponseError(ProviderError):
    kind = ErrorKind.RESPONSE


class JevError(ProviderError):
    """A remote service failed, or refused the request. `parameters` are those of the request that its reason names."""

    parameters: frozenset[str] = frozenset()

    def __init__(self, message: str, status_code: int | None = None, *, kind: ErrorKind | None = None) -> None:
        super().__init__(message, kind=kind)
        self.status_code = status_code

    def __str__(self) -> str:
        facts = (("status", self.status_code), ("request id", self.request_id))
        known = ", ".join(f"{name} {value}" for name, value in facts if value is not None)
        return f"{self.args[0]} ({known})" if known else str(self.args[0])


class JevAuthError(JevError):
    kind = ErrorKind.AUTH


class JevRateLimitError(JevError):
    kind = ErrorKind.RATE_LIMIT


class JevRequestError(JevError):
    kind = ErrorKind.REQUEST


class JevMaxTokensExceededError(JevRequestError):
    kind = ErrorKind.TOO_LONG


class JevServiceError(JevError):
    kind = ErrorKind.SERVICE


class JevResponseError(JevError):
    kind = ErrorKind.RESPONSE


class JevBudgetExceededError(JevError):
    kind = ErrorKind.SPEND_CAP


def declared(error: BaseException) -> JudgevetError:
    """Our own error as it is; any other by its type alone, since its text may hold a key or the state."""
    if isinstance(error, JudgevetError):
        return error
    wrapped = JudgevetError(f"unexpected {type(error).__name__}; set JUDGEVET_DEBUG=1 to see the traceback")
    wrapped.__cause__ = error
    if os.environ.get("JUDGEVET_DEBUG") == "1":
        import traceback

        traceback.print_exception(error)
    return wrapped


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of the message of any error of ours raised inside."""
    try:
        yield
    except JudgevetError as error:
        if not str(error.args[0]).startswith(f"{place}, "):  # as "rows.csv, line 3" does
            error.args = (f"{place}: {error.args[0]}",)
        raise


@contextmanager
def writing(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {what}: {error.strerror or type(error).__name__}") from None


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"this needs the '{extra}' extra: run pip install \".[{extra}]\" in judgevet's source folder"
        if extra in ("local", "train", "label") and sys.version_info >= (3, 15):
            message += ", in a new environment made with Python 3.14; ONNX Runtime has no build for later ones yet"
        raise MissingExtraError(message) from error
