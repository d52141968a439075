"""Telling what a person typed into a file of results from what judgevet wrote there.

Each row is written with a checksum. Where that no longer matches, every value that it covers counts as an edit: a
triple of the row's id, the column and the value. A later file keeps the edit if it has the same triple.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from zlib import crc32

from judgevet.documents import encode

Edit = tuple[str, str, str]

_TRUTH_VALUES = {**dict.fromkeys(("yes", "y", "true", "t"), "1"), **dict.fromkeys(("no", "n", "false", "f"), "0")}


def checksum(values: object) -> str:
    return f"{crc32(encode(values)):08x}"


def as_edits(row_id: object, values: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> list[Edit]:
    pairs = values.items() if isinstance(values, Mapping) else values
    return [(_comparable(row_id), _comparable(name), _comparable(value)) for name, value in pairs if value != ""]


def _comparable(value: object) -> str:
    """The same for all the ways in which people and spreadsheets write one value: "Yes" and true, 2 and "2.0"."""
    text = " ".join(str(value).replace("_", " ").casefold().split())
    text = _TRUTH_VALUES.get(text, text)
    with suppress(ValueError):
        return repr(float(text.replace(",", ".")))
    return text
