"""Any provider behind the System One API, and the gate over HTTP."""

from judgevet.errors import needs_extra

with needs_extra("serve"):
    from judgevet.adapters.inbound.http.app import create_gate_app, create_http_app
    from judgevet.adapters.inbound.http.running import run_server
    from judgevet.adapters.inbound.http.serving import Serving

__all__ = ["Serving", "create_gate_app", "create_http_app", "run_server"]
