"""Every error that judgevet raises on purpose, split by who is at fault.

An error is never a verdict. Its `kind` is stable and meant for programs. Its message is for people: it gives the
place, the cause and the fix, and never a key, the state, or a policy's path or contents.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class JudgevetError(Exception):
    kind = "internal"
    retryable = False
    retry_after: float | None = None
    request_id: str | None = None

    def __init__(self, message: str = "", *, kind: str | None = None) -> None:
        super().__init__(message)
        if kind is not None:
            self.kind = kind


class InputError(JudgevetError, ValueError):
    kind = "input"


class ConfigurationError(InputError):
    kind = "configuration"


class UsageError(InputError):
    kind = "usage"


class OutputError(JudgevetError):
    kind = "output"


class MissingExtraError(JudgevetError, ImportError):
    kind = "missing_extra"


class PolicyError(JudgevetError, ValueError):
    kind = "policy"


class PolicyDefinitionError(PolicyError):
    """The policy is malformed, or does not fit the questions."""


class PolicyAnswerError(PolicyError):
    """The answers do not allow a verdict."""

    kind = "response"


class ProviderError(JudgevetError):
    kind = "provider"


class ProviderUnavailableError(ProviderError):
    kind = "unavailable"


class ProviderRequestError(ProviderError):
    kind = "request"


class MissingEvidenceError(ProviderRequestError):
    kind = "missing_evidence"


class ProviderCapabilityError(ProviderError):
    kind = "capability"


class ProviderTransportError(ProviderError):
    kind = "connection"


class ProviderResponseError(ProviderError):
    kind = "response"


class JevError(ProviderError):
    """A remote service failed, or refused the request."""

    def __init__(self, message: str, status_code: int | None = None, *, kind: str | None = None) -> None:
        super().__init__(message, kind=kind)
        self.status_code = status_code

    def __str__(self) -> str:
        facts = (("status", self.status_code), ("request id", self.request_id))
        known = ", ".join(f"{name} {value}" for name, value in facts if value is not None)
        return f"{self.args[0]} ({known})" if known else str(self.args[0])


class JevAuthError(JevError):
    kind = "auth"


class JevRateLimitError(JevError):
    kind = "rate_limit"
    retryable = True


class JevRequestError(JevError):
    kind = "request"


class JevMaxTokensExceededError(JevRequestError):
    kind = "too_long"


class JevServiceError(JevError):
    kind = "service"
    retryable = True


class JevResponseError(JevError):
    kind = "response"


class JevBudgetExceededError(JevError):
    kind = "spend_cap"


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
        raise MissingExtraError(message) from error
