"""A state or a wording as the prose that the models read."""

import re
from collections.abc import Mapping

from judgevet.documents import encode

_WORD_BREAK = re.compile(r"[_\s]+|(?<=[a-z])(?=[A-Z][a-z])")


def prose(value: object) -> str:
    """Text as it is. JSON loses only its punctuation, which the models were not trained on."""
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping) and value:
        return " ".join(f"{spaced(str(key))}: {_closed(prose(member))}" for key, member in value.items())
    if isinstance(value, list | tuple) and value:
        return " ".join(_closed(prose(member)) for member in value)
    return encode(value).decode()


def spaced(name: str) -> str:
    return _WORD_BREAK.sub(" ", name).strip()


def _closed(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
