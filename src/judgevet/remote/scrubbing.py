"""A service's explanation of an error, less the credentials and whatever it echoes of the state.

An echo may be partial, escaped or reformatted, so it is found in several ways. Hiding a word of the service's own
by mistake costs little.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from judgevet.state import State

_SHOWN_LENGTH = 300
# A shorter stretch of a long text, such as " is not ", could be in the service's own sentence by chance.
_ECHO_LENGTH = 12
_WORD = re.compile(r"[^\W_]+")
_QUOTED = re.compile(r"""(?<!\w)(["'`])(.+?)\1""")
_ESCAPED_WORD = re.compile(r"\S*\\\S+")
_OBJECT_OR_ARRAY = re.compile(r"(?<!\w)[{\[](.*[}\]](?![,\"'])|.*)", re.DOTALL)

Span = tuple[int, int]


def scrub(text: str, secrets: Sequence[str], state: State) -> str:
    """`text` on one line, with "..." in place of each private part."""
    for secret in filter(None, secrets):
        text = text.replace(secret, "...")
    text = text[: _SHOWN_LENGTH + _ECHO_LENGTH]  # a little more than is shown, to know an echo that the cut splits
    values = set(_keys_and_values(state))
    spans = [*_long_echoes(text, [*values, *secrets]), *_short_echoes(text, values)]
    if not isinstance(state, str):
        spans += [found.span() for found in _OBJECT_OR_ARRAY.finditer(text)]
    hidden = {position for start, end in spans for position in range(start, end)}
    shown = ""
    for is_hidden, positions in groupby(range(min(len(text), _SHOWN_LENGTH)), hidden.__contains__):
        shown += "..." if is_hidden else "".join(text[position] for position in positions)
    return "".join(character if character.isprintable() else " " for character in shown).strip()


def _long_echoes(text: str, values: Sequence[str]) -> Iterator[Span]:
    """Stretches of the values, as they are or as JSON escapes them, and shorter ones that are quoted or escaped."""
    private = " ".join(values)
    private += json.dumps(private)
    for start in range(len(text) - _ECHO_LENGTH + 1):
        if text[start : start + _ECHO_LENGTH] in private:
            yield start, start + _ECHO_LENGTH
    yield from (found.span(2) for found in _QUOTED.finditer(text) if found[2].strip(".") in private)
    yield from (found.span() for found in _ESCAPED_WORD.finditer(text))


def _short_echoes(text: str, values: set[str]) -> Iterator[Span]:
    """A value as short as "CA" or 7 counts only as a whole word, unless its script has no spaces to tell by."""
    short = {value.strip() for value in values if len(value.strip()) < _ECHO_LENGTH}
    words = {word.casefold() for value in short for word in _WORD.findall(value)}
    yield from (found.span() for found in _WORD.finditer(text) if found[0].casefold() in words)
    for value in short:
        if (len(value) >= 4 or not value.isascii()) and value in text:
            yield from (found.span() for found in re.finditer(re.escape(value), text))


def _keys_and_values(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from _keys_and_values([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _keys_and_values(member)
    elif value is not None:
        yield str(value)
