"""Services that answer over HTTP."""

from judgevet.remote.client import AsyncHTTPSystemOneAdapter, HTTPSystemOneAdapter
from judgevet.remote.settings import GatewayConfig, NetworkConfig

__all__ = ["AsyncHTTPSystemOneAdapter", "GatewayConfig", "HTTPSystemOneAdapter", "NetworkConfig"]
