"""Turn a model's typed answers into decisions that a team can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judgevet.answers import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer, SystemOneResponse, Usage, cannot_tell
from judgevet.errors import (
    InputError,
    JevAuthError,
    JevBudgetExceededError,
    JevError,
    JevMaxTokensExceededError,
    JevRateLimitError,
    JevRequestError,
    JevResponseError,
    JevServiceError,
    JudgevetError,
)
from judgevet.questions import Choice, Noul, Question, Score, parse_questions

if TYPE_CHECKING:
    from judgevet.gates.opened import open_gate
    from judgevet.providers import AsyncSystemOnePort, SystemOnePort
    from judgevet.providers.audit import AuditSink, JsonlAuditSink, JudgmentRecord
    from judgevet.providers.cache import AnswerCache
    from judgevet.providers.retry import RetryPolicy
    from judgevet.providers.spend import SpendCap
    from judgevet.providers.wrapping import StateRedactor, async_wrap, wrap
    from judgevet.remote import (
        AsyncHTTPSystemOneAdapter,
        GatewayConfig,
        HTTPSystemOneAdapter,
        NetworkConfig,
    )

__version__ = "1.3.0"

__all__ = [
    "Answer",
    "AnswerCache",
    "AsyncHTTPSystemOneAdapter",
    "AsyncSystemOnePort",
    "AuditSink",
    "Choice",
    "ChoiceAnswer",
    "GatewayConfig",
    "HTTPSystemOneAdapter",
    "InputError",
    "JevAuthError",
    "JevBudgetExceededError",
    "JevError",
    "JevMaxTokensExceededError",
    "JevRateLimitError",
    "JevRequestError",
    "JevResponseError",
    "JevServiceError",
    "JsonlAuditSink",
    "JudgevetError",
    "JudgmentRecord",
    "NetworkConfig",
    "Noul",
    "NoulAnswer",
    "Question",
    "RetryPolicy",
    "Score",
    "ScoreAnswer",
    "SpendCap",
    "StateRedactor",
    "SystemOnePort",
    "SystemOneResponse",
    "Usage",
    "__version__",
    "async_wrap",
    "cannot_tell",
    "open_gate",
    "parse_questions",
    "wrap",
]

# Loaded on first use, so that a program that only applies policies never pays for HTTP or SQLite.
_DEFERRED = {
    "remote": ("AsyncHTTPSystemOneAdapter", "GatewayConfig", "HTTPSystemOneAdapter", "NetworkConfig"),
    "gates.opened": ("open_gate",),
    "providers": ("AsyncSystemOnePort", "SystemOnePort"),
    "providers.audit": ("AuditSink", "JsonlAuditSink", "JudgmentRecord"),
    "providers.cache": ("AnswerCache",),
    "providers.retry": ("RetryPolicy",),
    "providers.spend": ("SpendCap",),
    "providers.wrapping": ("StateRedactor", "async_wrap", "wrap"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _DEFERRED.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
