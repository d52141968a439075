"""Any provider behind the System One API, and the gate over HTTP."""

from judgevet.errors import needs_extra

with needs_extra("serve"):
    from judgevet.adapters.inbound.http.app import create_http_app
    from judgevet.adapters.inbound.http.running import run_server

__all__ = ["create_http_app", "run_server"]
