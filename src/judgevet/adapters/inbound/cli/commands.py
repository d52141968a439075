"""The table of commands, and running one. Each is loaded only when it is the one that runs."""

import inspect
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from judgevet.adapters.inbound.cli.exits import USAGE, emit, run_to_exit
from judgevet.adapters.inbound.cli.options import Command, call_with, parameters_of
from judgevet.adapters.inbound.cli.parsing import Parser
from judgevet.errors import UsageError
from judgevet.providers import ProviderFactory

if TYPE_CHECKING:
    import typer

GATE = "gate"
COMMANDS = {
    "label": "Label rows on a page, until a model that learns from them is certified",
    "batch": "Judge many rows or files, and resume after any interruption",
    "replay": "Apply a policy to saved answers, with no service call",
    "tune": "Choose thresholds with a certified error bound",
    "train": "Train a local model on your labels",
    "monitor": "Say whether a certificate still holds",
    "serve": "Serve any provider over HTTP",
    "mcp": "Serve the gate to agents over MCP",
}
COMPLETION_OPTIONS = ("--show-completion", "--install-completion")


def command_named(name: str) -> Command:
    command: Command = getattr(import_module(f"{__package__}.{name}"), name)
    return command


def completer() -> typer.Typer:
    from judgevet.adapters.inbound.cli.completion import completion_app

    return completion_app(command_named(GATE), {name: command_named(name) for name in COMMANDS})


def run(words: Sequence[str], program: str = "judgevet", application: ProviderFactory | None = None) -> int:
    """Returns the exit status. `application` is a provider that stands in for all the options that choose one."""
    options = words[: words.index("--")] if "--" in words else words
    return run_to_exit(lambda: _run(words, program, application), as_json="--json" in options)


def _run(words: Sequence[str], program: str, application: ProviderFactory | None) -> int | None:
    name = words[0] if words and words[0] in COMMANDS else GATE
    command = command_named(name)
    description = inspect.cleandoc(command.__doc__ or "")
    if name == GATE:
        description = f"{_command_list(program)}\n\n{description}"
    else:
        program, words = f"{program} {name}", words[1:]
    parser = Parser(program, description, list(parameters_of(command)))
    values = parser.values(words)
    # A state may spell an option. With questions beside it, something was meant to be judged, and this is no pass.
    judging = name == GATE and any(word.startswith(("--questions-file", "--gate", "{")) for word in words)
    if values["help"]:
        emit(parser.format_help().rstrip())
        return USAGE if judging else 0
    if values.get("show_completion") or values.get("install_completion"):
        if words[0] not in COMPLETION_OPTIONS or len(words) > 1:
            raise UsageError("the completion options judge nothing, so they take no inputs")
        completer()(list(words), prog_name=program, standalone_mode=False)
        return 0
    status: int | None = call_with(command, {**values, "application": application})
    return status


def _command_list(program: str) -> str:
    commands = {"": "Judge one state, as below", **COMMANDS}
    lines = [f"  {program} {name:<8}{purpose}" for name, purpose in commands.items()]
    return "\n".join(["Commands, each with its own --help:", *lines])
