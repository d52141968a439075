"""Shell completion, which Typer does on an outline of our commands.

Typer takes longer to load than a gate takes to run, so it is loaded for nothing else.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated

import typer

from judgevet.adapters.inbound.cli.options import Command, Option, parameters_of


def completion_app(gate: Command, commands: Mapping[str, Command]) -> typer.Typer:
    app = typer.Typer()
    app.callback(invoke_without_command=True)(_outline(gate))
    for name, command in commands.items():
        app.command(name)(_outline(command))
    return app


def _outline(command: Command) -> Callable[..., None]:
    def outline() -> None:
        pass

    options = [
        inspect.Parameter(
            each.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                bool if each.type is bool else str, typer.Option(each.spelling, help=each.declared.help)
            ],
        )
        for each in parameters_of(command)
        if isinstance(each.declared, Option) and not each.spelling.endswith("-completion")
    ]
    outline.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    outline.__annotations__ = {option.name: option.annotation for option in options}
    return outline
