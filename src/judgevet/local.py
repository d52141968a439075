"""Models that run on this machine."""

from judgevet.adapters.outbound.local import LocalProvider

__all__ = ["LocalProvider"]
