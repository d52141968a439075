"""Providers for testing your own code offline. `judgevet.testing.conformance` tests a provider of your own."""

from judgevet.testing.fakes import AsyncFakeSystemOnePort, FakeMediaSystemOnePort, FakeSystemOnePort

__all__ = ["AsyncFakeSystemOnePort", "FakeMediaSystemOnePort", "FakeSystemOnePort"]
