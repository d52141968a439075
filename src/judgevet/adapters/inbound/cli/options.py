"""A command is a plain function. Its keyword parameters, annotated with `Option` or `Argument`, are its command line.

A parameter that is a dataclass stands for its fields, so that commands can share groups of options.
"""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

Command = Callable[..., int | None]


class Option(NamedTuple):
    """`flag` is needed only where it is not the parameter's name. `least` and `most` bound a number."""

    help: str
    metavar: str | None = None
    group: str = "Options"
    flag: str | None = None
    least: int | None = None
    most: int | None = None


class Argument(NamedTuple):
    help: str
    metavar: str


class Parameter(NamedTuple):
    """`type` is without any `| None`, and `default` is `inspect.Parameter.empty` for one that is required."""

    name: str
    declared: Option | Argument
    type: Any
    default: Any

    @property
    def is_required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def is_list(self) -> bool:
        return get_origin(self.type) is list

    @property
    def spelling(self) -> str:
        if isinstance(self.declared, Argument):
            return self.declared.metavar
        return self.declared.flag or f"--{self.name.replace('_', '-')}"


def parameters_of(command: Command) -> Iterator[Parameter]:
    for name, parameter in inspect.signature(command).parameters.items():
        if _is_group(parameter.annotation):
            yield from parameters_of(parameter.annotation)
        elif get_origin(parameter.annotation) is Annotated:
            kind, declared = get_args(parameter.annotation)
            if get_origin(kind) in (Union, UnionType):
                (kind,) = set(get_args(kind)) - {NoneType}
            yield Parameter(name, declared, kind, parameter.default)


def call_with(command: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    arguments = {
        name: call_with(parameter.annotation, values) if _is_group(parameter.annotation) else values[name]
        for name, parameter in inspect.signature(command).parameters.items()
    }
    return command(**arguments)


def _is_group(annotation: object) -> bool:
    return isinstance(annotation, type) and dataclasses.is_dataclass(annotation)
