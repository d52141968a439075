"""The HTTP clients. They only send and wait; every decision is the exchange's."""

import atexit
import time
from datetime import timedelta
from functools import cache
from typing import Any, Self

from pyreqwest.client import ClientBuilder, SyncClientBuilder
from pyreqwest.http import Url
from pyreqwest.proxy import ProxyBuilder

from judgevet import __version__, limits
from judgevet.answers import SystemOneResponse
from judgevet.errors import ConfigurationError, located
from judgevet.files import read_bytes
from judgevet.identity import ProviderIdentity
from judgevet.media import MediaCapabilities
from judgevet.providers.audit import AuditSink
from judgevet.providers.contract import Call
from judgevet.providers.environment import PREFIX, count_setting, seconds_setting
from judgevet.providers.ports import AsyncPort, SyncPort
from judgevet.providers.retry import RetryPolicy
from judgevet.providers.spend import SpendCap
from judgevet.providers.steps import async_drive, chain, drive
from judgevet.providers.wrapping import StateRedactor, layers
from judgevet.remote.exchange import Exchange, Post, Received
from judgevet.remote.service import CONCURRENCY
from judgevet.remote.services import service_named
from judgevet.remote.settings import Endpoint, GatewayConfig, NetworkConfig, network_from_environment

_READ_BYTES = limits.REPLY_BYTES + 1


class _Adapter:
    _builder: Any

    def __init__(
        self,
        api_key: str | None = None,
        base_url: str | None = None,
        default_model: str | None = None,
        *,
        provider: str = "typesafe",
        timeout_seconds: float | None = None,
        retry: RetryPolicy | None = None,
        network: NetworkConfig | None = None,
        gateway: GatewayConfig | None = None,
        redactor: StateRedactor | None = None,
        spend_cap: SpendCap | None = None,
        audit: AuditSink | None = None,
    ) -> None:
        """A client for the service `provider`, at `base_url`, which asks for `default_model` with `api_key`.

        `timeout_seconds` is one deadline for all the attempts that `retry` allows. `network` has the proxy and the TLS
        settings, and `gateway` the headers. `redactor`, `spend_cap` and `audit` are as in `wrap`. What is left out
        comes from the environment, and then from the provider's defaults.
        """
        self._service = service = service_named(provider, base_url)
        endpoint = Endpoint(service, base_url)
        headers, secrets = endpoint.credentials(api_key, gateway)
        if timeout_seconds is None:
            timeout_seconds = seconds_setting(f"{PREFIX}TIMEOUT_SECONDS") or service.timeout_seconds
        retry = retry or RetryPolicy(count_setting(f"{PREFIX}MAX_ATTEMPTS") or RetryPolicy().max_attempts)
        exchange = Exchange(service, endpoint.host, secrets, timeout_seconds, retry, spend_cap)
        self.concurrency = service.loopback_concurrency if endpoint.loopback else CONCURRENCY
        self.default_model = service.model_id(default_model)
        self.requests_per_state = service.dialect.requests_per_state
        wording = service.dialect.version and f"{provider} {endpoint.url} {service.dialect.version}"
        self.identity = ProviderIdentity(provider, endpoint.url, self.default_model, wording)
        self.cache_identity = self.identity.cache_key
        self._steps = chain(*layers(redactor, audit), last=exchange.steps)
        self._client = _connect(self._builder(), endpoint, headers, network or network_from_environment())
        self._url = Url(endpoint.url)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.cache_identity}>"

    def capabilities(self, model: str | None = None) -> MediaCapabilities:
        return self._service.media

    def _request(self, post: Post) -> Any:
        url = self._url if post.path is None else str(self._url).removesuffix(self._service.dialect.path) + post.path
        request = self._client.post(url).body_bytes(post.body).timeout(timedelta(seconds=post.seconds))
        return (request.headers(post.headers) if post.headers else request).build_streamed()


class HTTPSystemOneAdapter(_Adapter, SyncPort):
    """A client for TypeSafe's Jev or, with `provider`, another service. Threads may share it."""

    _builder = SyncClientBuilder
    blocks_signals = True  # Python sees Ctrl-C only once the HTTP library returns

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._client.close()

    def _ask(self, call: Call) -> SystemOneResponse:
        return drive(self._steps(call), self._perform)

    def _perform(self, effect: Post | float) -> Received | None:
        if not isinstance(effect, Post):
            time.sleep(effect)
            return None
        with self._request(effect) as reply:
            return Received(reply.status, reply.get_header, bytes(reply.body_reader.read(_READ_BYTES) or b""))


class AsyncHTTPSystemOneAdapter(_Adapter, AsyncPort):
    """The same client for asyncio."""

    @staticmethod
    def _builder() -> ClientBuilder:
        _pause_at_exit()
        return ClientBuilder()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._client.close()

    async def _ask(self, call: Call) -> SystemOneResponse:
        return await async_drive(self._steps(call), self._perform)

    async def _perform(self, effect: Post | float) -> Received | None:
        if not isinstance(effect, Post):
            from asyncio import sleep

            await sleep(effect)
            return None
        async with self._request(effect) as reply:
            return Received(reply.status, reply.get_header, bytes(await reply.body_reader.read(_READ_BYTES) or b""))


@cache
def _pause_at_exit() -> None:
    """The library's thread takes the GIL once more after an await ends, and aborts a Python that is shutting down."""
    atexit.register(time.sleep, 0.03)


def _connect(builder: Any, endpoint: Endpoint, headers: dict[str, str], network: NetworkConfig) -> Any:
    builder = builder.follow_redirects(False).user_agent(f"judgevet/{__version__}")
    builder = builder.default_headers({"Content-Type": "application/json", "Accept": "application/json", **headers})
    # Plain loopback speaks no TLS at all, and saying so spares the time to load the system's certificates.
    if network.verify is False or (endpoint.plain and not network.proxy):
        builder = builder.danger_accept_invalid_certs(True)
    try:
        if network.proxy:
            builder = builder.proxy(ProxyBuilder.all(network.proxy))
        elif endpoint.loopback:
            builder = builder.no_proxy()
    except ValueError:
        raise ConfigurationError("the proxy must be a URL such as http://proxy.example:3128") from None
    with located("the CA bundle"):
        roots = read_bytes(network.ca_bundle, limits.DEFINITION_BYTES) if network.ca_bundle else None
    try:
        return (builder if roots is None else builder.add_root_certificate_pem(roots)).build()
    except ValueError:
        raise ConfigurationError("cannot load the trusted certificates; a CA bundle must be in PEM format") from None
