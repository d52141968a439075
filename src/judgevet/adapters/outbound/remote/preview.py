"""What would be sent to a service, for dry runs. It needs no key and opens no connection."""

from typing import Any

import msgspec

from judgevet.adapters.outbound.remote.services import service_named
from judgevet.adapters.outbound.remote.settings import Endpoint
from judgevet.errors import ProviderUnavailableError
from judgevet.providers.steps import Call


class Preview:
    def __init__(self, provider: str, base_url: str | None) -> None:
        self._service = service_named(provider)
        self.url = Endpoint(self._service, base_url).url
        self.default_model = self._service.model
        self.dollars_per_million_tokens = self._service.dollars_per_million_tokens

    def request(self, call: Call) -> msgspec.Raw:
        return msgspec.Raw(self._service.encode(call)[0])

    def system_one(self, *arguments: Any) -> Any:
        raise ProviderUnavailableError("a dry run asks nothing")
