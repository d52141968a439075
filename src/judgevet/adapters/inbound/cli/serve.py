"""`judgevet serve`: any provider over HTTP."""

from typing import Annotated

from judgevet import limits
from judgevet.adapters.inbound.cli.exits import emit
from judgevet.adapters.inbound.cli.options import Option
from judgevet.adapters.inbound.cli.providers import ProviderOptions
from judgevet.errors import UsageError
from judgevet.providers.environment import is_loopback, read_key, setting

KEY_VARIABLE = "JUDGEVET_SERVER_KEY"


def serve(
    *,
    host: Annotated[str, Option("Any but loopback needs a key.", "ADDRESS")] = "127.0.0.1",
    port: Annotated[int, Option("0 takes a free one.", "N", least=0, most=65535)] = 8000,
    server_key_file: Annotated[
        str | None, Option(f"The key that clients must send. Or set {KEY_VARIABLE}.", "FILE")
    ] = None,
    allow_host: Annotated[list[str] | None, Option("A Host header to accept, as from a reverse proxy.", "NAME")] = None,
    max_queue: Annotated[int, Option("Requests held at once; more get a 429.", "N", least=1)] = limits.QUEUE,
    provider: ProviderOptions,
) -> None:
    """Serve POST /v1/systemone, POST /v1/gate, GET /v1/models and GET /health."""
    key = setting(KEY_VARIABLE) if server_key_file is None else read_key(server_key_file, "--server-key-file")
    if key is None and not is_loopback(host):
        raise UsageError(f"--host: any address but loopback needs a key; set {KEY_VARIABLE}, or give --server-key-file")
    from judgevet.adapters.inbound.http import create_http_app, run_server

    with provider.acquire(asynchronous=True) as answering:
        hosts = allow_host or (() if is_loopback(host) else None)
        app = create_http_app(answering, key=key, hosts=hosts, max_queue=max_queue)
        run_server(app, host, port, lambda url: emit(f"Serving {answering.identity.model} at {url}", err=True))
