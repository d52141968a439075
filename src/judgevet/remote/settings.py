"""Where a request goes, and which credentials go with it.

A key or header from the environment belongs to one service. It travels only to that vendor's own host, or to the base
URL in that vendor's own variable.
"""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct

from judgevet.documents import load_json
from judgevet.errors import ConfigurationError, ErrorKind, InputError
from judgevet.files import PathLike
from judgevet.providers.environment import PREFIX, is_loopback, read_key, setting
from judgevet.remote.service import Service
from judgevet.remote.services import SERVICES

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_FRAMING_HEADERS = {"host", "content-length", "content-type", "content-encoding", "transfer-encoding", "connection"}


class NetworkConfig(Struct, frozen=True):
    """Without `proxy`, the standard proxy variables apply, except to loopback. `ca_bundle` adds trusted roots."""

    proxy: str | None = None
    ca_bundle: PathLike | None = None
    verify: bool = True

    def __repr__(self) -> str:
        return f"NetworkConfig(proxy={self.proxy and '...'}, ca_bundle={self.ca_bundle!r}, verify={self.verify})"


class GatewayConfig(Struct, frozen=True):
    """How a gateway wants the key, and the further headers that it needs."""

    auth_header: str = "Authorization"
    auth_scheme: str | None = "Bearer"
    headers: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.headers or {}, Mapping):
            raise ConfigurationError("gateway headers must be an object of names and values")
        for name, value in [(self.auth_header, self.auth_scheme or ""), *(self.headers or {}).items()]:
            if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name) or name.lower() in _FRAMING_HEADERS:
                raise ConfigurationError("a gateway header's name is not valid, or is one that judgevet must set")
            if not (isinstance(value, str) and value.isascii() and value.isprintable()):
                raise ConfigurationError(f"the gateway header {name} must be one line of ASCII text")

    def __repr__(self) -> str:
        return f"GatewayConfig(auth_header={self.auth_header!r}, headers named {list(self.headers or ())})"


class Endpoint:
    def __init__(self, service: Service, base_url: str | None) -> None:
        own_url = setting(*service.url_variables) or service.base_url
        if not (own_url or base_url):
            raise ConfigurationError("give the chat server's address with `base_url`, such as http://127.0.0.1:8080/v1")
        self._service = service
        self.url = _endpoint_url(own_url if base_url is None else base_url, service.dialect.path)
        parts = urlsplit(self.url)
        self.host = parts.netloc
        self.loopback = is_loopback(parts.hostname or "")
        self.plain = parts.scheme == "http"
        if self.plain and not self.loopback:
            raise ConfigurationError("the base URL must start with https://, except on loopback")
        self._is_own = _origin(self.url) == _origin(service.base_url) or (
            bool(own_url) and (base_url is None or self.url == _endpoint_url(own_url, service.dialect.path))
        )

    def credentials(self, api_key: str | None, gateway: GatewayConfig | None) -> tuple[dict[str, str], list[str]]:
        """The headers for every request, and the values among them that no message may show."""
        typesafe_settings_apply = self._is_own and self._service is SERVICES["typesafe"]
        if gateway is None:
            gateway = _gateway_from_environment() if typesafe_settings_apply else GatewayConfig()
        key = (api_key or "").strip()
        key_file = setting(f"{PREFIX}KEY_FILE")
        if not key and key_file and typesafe_settings_apply and not setting(f"{PREFIX}KEY"):
            key = read_key(key_file, f"{PREFIX}KEY_FILE")
        if not key and self._is_own:
            key = setting(*self._service.key_variables) or ""
        headers = dict(gateway.headers or {})
        if not key:
            if not self.loopback:
                raise ConfigurationError(self._missing_key(), kind=ErrorKind.AUTH)
            return headers, list(headers.values())
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise ConfigurationError(
                "the key holds a space or a character that no key has; copy it again", kind=ErrorKind.AUTH
            )
        if gateway.auth_header.lower() in map(str.lower, headers):
            raise ConfigurationError(f"the gateway headers set {gateway.auth_header}, which carries the key")
        authorization = f"{gateway.auth_scheme or ''} {key}".strip()
        return {**headers, gateway.auth_header: authorization}, [key, *headers.values()]

    def _missing_key(self) -> str:
        if self._is_own and self._service.key_variables:
            return f"no API key: set {self._service.key_variables[-1]}, or use `provider` local, which needs none"
        return (
            f"no API key for {self.host}: give one with `api_key`; "
            "a key in a vendor's variable goes only to that vendor's own base URL"
        )


def network_from_environment() -> NetworkConfig:
    return NetworkConfig(setting(f"{PREFIX}PROXY"), setting(f"{PREFIX}CA_BUNDLE"))


def _gateway_from_environment() -> GatewayConfig:
    try:
        headers = load_json(setting(f"{PREFIX}HEADERS") or "{}")
    except InputError:
        headers = None
    if not isinstance(headers, dict):
        raise ConfigurationError(f"{PREFIX}HEADERS must be a JSON object of header names and values")
    header, scheme = setting(f"{PREFIX}AUTH_HEADER"), setting(f"{PREFIX}AUTH_SCHEME")
    return GatewayConfig(header or "Authorization", "" if scheme == "none" else scheme or "Bearer", headers)


def _endpoint_url(base_url: str, path: str) -> str:
    try:
        parts = urlsplit(base_url.strip())
        # With other characters, Python and the HTTP library could disagree on which host is meant.
        sound = parts.port != 0 and re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?", parts.netloc, re.ASCII)
    except ValueError:
        sound = None
    if not sound or parts.scheme not in ("http", "https") or parts.query or parts.fragment:
        raise ConfigurationError("the base URL must look like https://host/path, with no user name, password or query")
    given, route = parts.path.rstrip("/"), path.removeprefix("/v1")
    if route == "/chat/completions" and re.search(rf"/v\d|{route}$", given):  # not every service's version is /v1
        whole = given.removesuffix(route) + route
    else:
        given = given.removesuffix("/chat/completions")  # on the way to a vendor's own route
        whole = (given.removesuffix(path) if given.endswith(path) else given.removesuffix("/v1")) + path
    return f"{parts.scheme}://{parts.netloc.lower()}{whole}"


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.removesuffix(":443")
