"""`judgevet serve`: any provider over HTTP."""

from typing import Annotated

from judgevet import limits
from judgevet.adapters.inbound.cli.exits import emit
from judgevet.adapters.inbound.cli.options import Option
from judgevet.adapters.inbound.cli.providers import KeepOptions, ProviderOptions
from judgevet.adapters.inbound.cli.wording import in_cli_terms
from judgevet.documents import printable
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
    keeping: KeepOptions,
) -> None:
    """Serve POST /v1/systemone, POST /v1/gate, GET /v1/models and GET /health.

    With --gate, serve only POST /v1/gate, which then takes just a state, GET /metrics and GET /health. A new version of
    the folder goes into service by itself.
    """
    key = setting(KEY_VARIABLE) if server_key_file is None else read_key(server_key_file, "--server-key-file")
    if key is None and not is_loopback(host):
        raise UsageError(f"--host: any address but loopback needs a key; set {KEY_VARIABLE}, or give --server-key-file")
    if keeping.keep is not None and provider.gate is None:
        raise UsageError("--keep needs --gate")
    from judgevet.adapters.inbound.http import Serving, create_gate_app, create_http_app, run_server
    from judgevet.gates.folder import read_cascade
    from judgevet.gates.opened import OpenGate, open_cascade

    def tell(line: str) -> None:
        emit(printable(in_cli_terms(line)), err=True)

    hosts, folder = allow_host or (() if is_loopback(host) else None), provider.gate
    if folder is None:
        with provider.acquire(asynchronous=True) as answering:
            app = create_http_app(answering, key=key, hosts=hosts, max_queue=max_queue)
            run_server(app, host, port, lambda url: tell(f"Serving {answering.identity.model} at {url}"))
        return

    def reopen() -> OpenGate:
        cascade = read_cascade(folder)
        return open_cascade(cascade, provider.plans_for(cascade), keeping.keeper, asynchronous=True)

    serving = Serving(folder, reopen, tell)
    try:
        app = create_gate_app(serving, key=key, hosts=hosts, max_queue=max_queue)
        run_server(app, host, port, lambda url: tell(f"Serving the gate {folder} at {url}"))
    finally:
        serving.gate.close()
