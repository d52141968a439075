"""From the words of a command line to a command's values. No message repeats a word that could be the state."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, Literal, NoReturn, get_args, get_origin

from judgevet.adapters.inbound.cli.options import Argument, Option, Parameter
from judgevet.documents import suggestion
from judgevet.errors import UsageError

HELP = Parameter("help", Option("Show this help."), bool, False)


class Parser(argparse.ArgumentParser):
    """argparse reads the options. The arguments are what is left, so that they may stand anywhere among them."""

    def __init__(self, program: str, description: str, parameters: Sequence[Parameter]) -> None:
        self._arguments = [each for each in parameters if isinstance(each.declared, Argument)]
        self._options = [each for each in (*parameters, HELP) if isinstance(each.declared, Option)]
        words = [each.spelling if each.is_required else f"[{each.spelling}]" for each in self._arguments]
        words += [f"{each.spelling} {each.declared.metavar}" for each in self._options if each.is_required]
        explained = "\n".join(f"  {each.spelling:<10}  {each.declared.help}" for each in self._arguments)
        super().__init__(
            usage=" ".join([program.replace("%", "%%"), *words, "[OPTIONS]"]),
            description=f"{description}\n\nArguments:\n{explained}" if explained else description,
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=32),
            add_help=False,
            allow_abbrev=False,
        )
        groups: dict[str, Any] = {}
        for option in self._options:
            assert isinstance(option.declared, Option)
            title = option.declared.group
            if title not in groups:
                groups[title] = self.add_argument_group(title)
            groups[title].add_argument(option.spelling, dest=option.name, **_argparse_settings(option))

    def error(self, message: str) -> NoReturn:
        raise UsageError(message.removeprefix("argument "))

    def values(self, words: Sequence[str]) -> dict[str, Any]:
        """Each parameter's value by its name. With `help` set, the others are not checked."""
        end = words.index("--") if "--" in words else len(words)
        self._refuse_ambiguity([word.partition("=")[0] for word in words[:end]])
        found, left_over = self.parse_known_args(words[:end])
        values = vars(found)
        if values["help"]:
            return values
        for word in left_over:
            if word.startswith("-") and word != "-":
                self._refuse_unknown(word.partition("=")[0])
        values |= self._bind([*left_over, *words[end + 1 :]])
        for parameter in (*self._arguments, *self._options):
            _check(parameter, values[parameter.name])
        return values

    def _refuse_ambiguity(self, flags: list[str]) -> None:
        if any(flag.startswith("-") and len(flag.split()) > 1 for flag in flags):
            raise _reads_as_an_option()
        for option in self._options:
            if option.declared.metavar == "FILE" and not option.is_list and flags.count(option.spelling) > 1:
                raise UsageError(f"{option.spelling} is given twice; keep one")

    def _refuse_unknown(self, flag: str) -> NoReturn:
        if not re.fullmatch(r"--[a-z][a-z_-]{0,30}|-[a-zA-Z]", flag):
            raise _reads_as_an_option()
        known = [option.spelling for option in self._options]
        hint = suggestion(flag, known, 0.7) or "; a command's name goes first, and --help lists its options"
        raise UsageError(f"there is no option {flag}{hint}")

    def _bind(self, words: list[str]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for argument in self._arguments:
            if argument.is_list:
                values[argument.name], words = words or None, []
            else:
                values[argument.name] = words.pop(0) if words else None
        if words:
            raise UsageError("too many arguments; put text in quotes, or pass it by file")
        return values


def _argparse_settings(option: Parameter) -> dict[str, Any]:
    default = None if option.is_required else option.default
    explained = option.declared.help.replace("%", "%%")
    if option.type is bool:
        return {"action": "store_true", "help": explained}
    settings = {"default": default, "help": explained if default is None else f"{explained} Default: {default}."}
    if get_origin(option.type) is Literal:
        return {**settings, "choices": get_args(option.type)}
    if option.is_list:
        return {**settings, "action": "append", "metavar": option.declared.metavar}
    return {**settings, "type": option.type, "metavar": option.declared.metavar}


def _check(parameter: Parameter, value: Any) -> None:
    if value is None:
        if parameter.is_required:
            raise UsageError(f"give {parameter.spelling}; see --help")
    elif isinstance(parameter.declared, Option):
        least, most = parameter.declared.least, parameter.declared.most
        if (least is not None and value < least) or (most is not None and value > most):
            raise UsageError(f"{parameter.spelling} must be from {least} {'up' if most is None else f'to {most}'}")


def _reads_as_an_option() -> UsageError:
    return UsageError("text that starts with a dash reads as an option; pass it by file, or after --")
