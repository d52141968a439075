"""Models that run on this machine: zero-shot at once, or trained from your labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judgevet.local.provider import LocalProvider

if TYPE_CHECKING:
    from judgevet.local.training.reports import QuestionReport, TrainingReport
    from judgevet.local.training.run import train

__all__ = ["LocalProvider", "QuestionReport", "TrainingReport", "train"]

# Loaded on first use, so that a gate never pays for the readers and the batch that training needs.
_DEFERRED = {"QuestionReport": "reports", "TrainingReport": "reports", "train": "run"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _DEFERRED:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.training.{_DEFERRED[name]}"), name)
