"""Models that run on this machine: an entailment model that needs no training, and models trained from labels."""

from .provider import LocalProvider

__all__ = ["LocalProvider"]
