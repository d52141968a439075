"""Plain functions made into Typer commands, each loaded only when it is the one that runs."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, get_type_hints

import typer
from typer.core import TyperCommand

from judgevet.adapters.inbound.cli.exits import USAGE, report_error, run_to_exit
from judgevet.errors import UsageError
from judgevet.providers import ProviderFactory

COMMANDS = {
    "batch": "judge many rows or files, and resume after any interruption",
    "replay": "apply a policy to saved answers, with no service call",
    "tune": "choose thresholds with a certified error bound",
    "train": "train a local model on your labels",
    "serve": "serve any provider over HTTP",
    "mcp": "serve the gate to agents over MCP",
}
_EPILOG = "Other commands, each with its own --help:\n\n" + "\n\n".join(
    f"judgevet {name}: {purpose}" for name, purpose in COMMANDS.items()
)


def build_app(application: ProviderFactory | None, name: str = "gate") -> typer.Typer:
    class Command(TyperCommand):
        def make_context(self, info_name: str | None, args: list[str], parent: Any = None, **extra: Any) -> Any:
            if is_gate and args and args[0] in COMMANDS:
                other = typer.main.get_command(build_app(application, args[0]))
                return other.make_context(f"{info_name} {args[0]}", args[1:], parent, **extra)
            judging = is_gate and any(arg.startswith(("--questions-file", "{")) for arg in args)
            if (mistake := _mistake_in(self.params, args, judging)) and not extra.get("resilient_parsing"):
                raise typer.Exit(report_error(UsageError(mistake), as_json="--json" in args))
            try:
                return super().make_context(info_name, args, parent, **extra)
            except typer.Exit as done:  # after help, which is no judgment if "--help" was meant as the state
                raise typer.Exit(USAGE if judging else done.exit_code) from None

        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            _spare_needless_conversions(self.get_params(ctx), callback)
            return super().parse_args(ctx, args)

        def invoke(self, ctx: Any) -> Any:
            return super().invoke(ctx) if ctx.command is self else ctx.command.invoke(ctx)

    is_gate = name == "gate"
    callback = _as_callback(getattr(import_module(f"{__package__}.{name}"), name), application)
    app = typer.Typer(add_completion=is_gate, pretty_exceptions_enable=False)
    # Extra arguments are refused by us, since the framework would echo them, and they may be the state.
    settings = {"allow_extra_args": True}
    register = app.command("judgevet", cls=Command, context_settings=settings, epilog=_EPILOG if is_gate else None)
    register(callback)
    return app


def _as_callback(command: Callable[..., int | None], application: ProviderFactory | None) -> Callable[..., None]:
    """A parameter that is a dataclass stands for its fields, so that commands can share groups of options.

    A group's field `application` is no option: it is given the application's provider.
    """
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in parameters.items() if dataclasses.is_dataclass(p.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def callback(context: typer.Context, **values: Any) -> None:
        def run() -> int | None:
            if context.args:
                raise UsageError("too many arguments; put text in quotes, or pass it by file")
            given = {**values, "application": application}
            grouped = {name: groups[name](**{key: given[key] for key in keys}) for name, keys in members.items()}
            return command(**{name: grouped[name] if name in groups else given[name] for name in parameters})

        raise typer.Exit(run_to_exit(run, as_json=values.get("json_output", False)))

    options = [p for name in parameters for p in members.get(name, {name: parameters[name]}).values()]
    own = [inspect.signature(callback).parameters["context"], *(p for p in options if p.name != "application")]
    callback.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in own])  # type: ignore[attr-defined]
    callback.__annotations__ = {p.name: p.annotation for p in own}
    callback.__doc__ = command.__doc__
    return callback


def _spare_needless_conversions(options: list[Any], callback: Callable[..., None]) -> None:
    """Typer loads Pydantic to convert any value, even text to text, and that would be half of a gate's start-up."""
    texts = {name for name, hint in get_type_hints(callback).items() if hint in (str, str | None)}

    def process(option: Any, context: Any, value: Any) -> Any:
        if (option.name in texts and isinstance(value, str)) or (value is option.default and not option.required):
            return value
        return type(option).process_value(option, context, value)

    for option in options:
        option.process_value = partial(process, option)


def _mistake_in(options: list[Any], args: list[str], judging: bool) -> str | None:
    """The framework would print a state that starts with a dash, and keep only the last of two policies."""
    words = [arg.partition("=")[0] for arg in (args[: args.index("--")] if "--" in args else args)]
    if any(word.startswith("-") and len(word.split()) > 1 for word in words):
        return "text that starts with a dash reads as an option; pass it by file, or after --"
    if judging and {"--show-completion", "--install-completion"} & set(words):
        return "the completion options judge nothing, so they take no inputs"
    for option in options:
        if getattr(option, "metavar", "") == "FILE" and not option.multiple and sum(map(words.count, option.opts)) > 1:
            return f"{option.opts[0]} is given twice; keep one"
    return None
