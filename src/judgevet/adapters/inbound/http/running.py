"""Running the app until a signal, and then ending soon, whatever is in flight."""

import asyncio
import os
import signal
import socket
import threading
from collections.abc import Callable
from functools import partial
from types import FrameType

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from judgevet.adapters.inbound.http.app import failure_response
from judgevet.adapters.inbound.http.refusal import Refusal
from judgevet.errors import ConfigurationError, ErrorKind

# Both end before the 10 seconds after which Docker kills a container.
_GRACE_SECONDS = 5
_EXIT_SECONDS = 8


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own would raise the signal again once it has stopped, and kill us before the provider is closed."""
        self.should_exit = True
        # Python waits for its threads as it exits, and a provider's call on one cannot be interrupted.
        last_resort = threading.Timer(_EXIT_SECONDS, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()


def run_server(app: ASGIApp, host: str, port: int, announce: Callable[[str], None]) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ConfigurationError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Accepted sockets inherit this. Without it, a reply's body waits some 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        partial(_refusing_when_stopped, app),
        interface="asgi3",
        access_log=False,
        log_level="error",
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = _Server(config)
    for stop in (signal.SIGINT, signal.SIGTERM):  # a signal may come before Uvicorn has set these itself
        signal.signal(stop, server.handle_exit)
    with listener:
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.run([listener])


async def _refusing_when_stopped(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Uvicorn cancels the requests that outlast the grace period, and would answer them with a bare 500."""
    try:
        await app(scope, receive, send)
    except asyncio.CancelledError:
        if scope["type"] != "http":
            raise
        refusal = Refusal("the server is stopping; send the request again", 503, kind=ErrorKind.UNAVAILABLE)
        await failure_response(refusal)(scope, receive, send)
