"""The command line as a Typer app, for an application to run as its own."""

from typing import Any

import typer
from typer.core import TyperCommand

from judgevet.adapters.inbound.cli.commands import run
from judgevet.providers import ProviderFactory


class _Unparsed(TyperCommand):
    """Hands its words on as they are, so that one parser serves every app."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.args = list(args)
        return []


def application_app(application: ProviderFactory | None) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

    @app.command("judgevet", cls=_Unparsed)
    def judgevet(context: typer.Context) -> None:
        raise typer.Exit(run(context.args, context.command_path, application))

    return app
