"""The command line. `judgevet` itself is the gate; a first argument that names another command runs that one."""

import sys

import typer

from judgevet.adapters.inbound.cli.commands import build_app
from judgevet.providers import ProviderFactory, SystemOnePort, provider_scope

__all__ = ["app", "create_cli_app"]


def create_cli_app(
    *, port: SystemOnePort | None = None, provider_factory: ProviderFactory | None = None
) -> typer.Typer:
    """The CLI over an application's own provider: `port` is borrowed, a factory's is opened for each command."""
    if port is not None and provider_factory is not None:
        raise ValueError("give port or provider_factory, not both")
    if port is None and provider_factory is None:
        return build_app(None)
    return build_app(lambda: provider_scope(port=port, factory=provider_factory))


app = create_cli_app()


def main() -> None:
    app(prog_name="judgevet")


def mcp_main() -> None:
    app(["mcp", *sys.argv[1:]], prog_name="judgevet")
