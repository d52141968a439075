"""Which requests get in: none that a web page could forge, and none without the key."""

import hmac
from collections.abc import Collection

from starlette.requests import Request

from judgevet.adapters.inbound.http.refusal import Refusal
from judgevet.errors import ConfigurationError, ErrorKind
from judgevet.providers.environment import is_loopback


class Admission:
    """Without a key, only loopback names and `hosts` may be the Host: a page that rebinds its own name is refused."""

    def __init__(self, key: str | None, hosts: Collection[str] | None) -> None:
        if key == "" or (hosts is None and key is None):
            raise ConfigurationError("a server that answers to any host name needs a key")
        self._authorization = None if key is None else f"bearer {key}".encode()
        self._hosts = None if hosts is None else {host.lower() for host in hosts}

    def check_sender(self, request: Request) -> None:
        if "origin" in request.headers or request.headers.get("sec-fetch-site", "none") != "none":
            raise Refusal("requests from web pages are refused", 403, kind=ErrorKind.FORBIDDEN)
        self.check_host(request)

    def check_host(self, request: Request) -> None:
        host = request.headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._hosts is not None and not is_loopback(name) and name not in self._hosts:
            raise Refusal("the Host header does not name this server; see --allow-host", 403, kind=ErrorKind.FORBIDDEN)

    def check_key(self, request: Request) -> None:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        sent = f"{scheme.lower()} {key.strip()}".encode()
        if self._authorization is not None and not hmac.compare_digest(sent, self._authorization):
            raise Refusal("the key is missing or wrong", 401, kind=ErrorKind.AUTH)
