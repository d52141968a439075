"""Services that answer over HTTP."""

from judgevet.adapters.outbound.remote.client import AsyncHTTPSystemOneAdapter, HTTPSystemOneAdapter
from judgevet.adapters.outbound.remote.settings import GatewayConfig, NetworkConfig

__all__ = ["AsyncHTTPSystemOneAdapter", "GatewayConfig", "HTTPSystemOneAdapter", "NetworkConfig"]
