"""Models that run on this machine: zero-shot at once, or trained from your labels."""

from judgevet.adapters.outbound.local import LocalProvider
from judgevet.adapters.outbound.local.reports import QuestionReport, TrainingReport
from judgevet.adapters.outbound.local.training import train

__all__ = ["LocalProvider", "QuestionReport", "TrainingReport", "train"]
