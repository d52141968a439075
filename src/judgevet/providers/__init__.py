"""What an application needs to write a provider of its own. `contract` says what a provider is."""

from judgevet.errors import (
    ProviderCapabilityError,
    ProviderError,
    ProviderRequestError,
    ProviderResponseError,
    ProviderTransportError,
    ProviderUnavailableError,
)
from judgevet.providers.contract import AsyncSystemOnePort, BatchPort, SystemOnePort
from judgevet.providers.scope import AsyncProviderFactory, ProviderFactory, async_provider_scope, provider_scope

__all__ = [
    "AsyncProviderFactory",
    "AsyncSystemOnePort",
    "BatchPort",
    "ProviderCapabilityError",
    "ProviderError",
    "ProviderFactory",
    "ProviderRequestError",
    "ProviderResponseError",
    "ProviderTransportError",
    "ProviderUnavailableError",
    "SystemOnePort",
    "async_provider_scope",
    "provider_scope",
]
