"""The command line. `judgevet` itself is the gate; a first argument that names another command runs that one."""

import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

from judgevet.adapters.inbound.cli.commands import completer, run
from judgevet.providers import ProviderFactory, SystemOnePort, provider_scope

if TYPE_CHECKING:
    import typer

    app: typer.Typer

__all__ = ["app", "create_cli_app"]


def create_cli_app(
    *, port: SystemOnePort | None = None, provider_factory: ProviderFactory | None = None
) -> "typer.Typer":
    """The CLI over an application's own provider: `port` is borrowed; `provider_factory` is opened for each command."""
    from judgevet.adapters.inbound.cli.application import application_app

    if port is not None and provider_factory is not None:
        raise ValueError("give port or provider_factory, not both")
    if _shell_wants_completions():
        return completer()
    if port is None and provider_factory is None:
        return application_app(None)
    return application_app(partial(provider_scope, port=port, factory=provider_factory))


def main() -> None:
    if _shell_wants_completions():
        completer()(prog_name="judgevet")
    sys.exit(run(sys.argv[1:]))


def mcp_main() -> None:
    sys.exit(run(["mcp", *sys.argv[1:]]))


def _shell_wants_completions() -> bool:
    """A completion script sets a variable that is named after the program, such as _JUDGEVET_COMPLETE."""
    program = os.path.basename(sys.argv[0]).replace("-", "_").upper()
    return bool(os.environ.get(f"_{program}_COMPLETE"))


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name != "app":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault("app", create_cli_app())
