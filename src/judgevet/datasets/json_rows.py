"""Rows from JSON Lines, or from one JSON array."""

from collections.abc import Iterable, Iterator
from typing import Any

from judgevet.datasets.columns import Columns, RowMaker
from judgevet.datasets.rows import Row, as_row
from judgevet.documents import load_json
from judgevet.errors import InputError, located
from judgevet.files import whole_document
from judgevet.state import load_with_state


def json_lines_rows(lines: Iterable[str], columns: Columns, name: str) -> Iterator[Row]:
    return _object_rows(_line_objects(lines, name), columns)


def json_document_rows(lines: Iterable[str], columns: Columns, name: str) -> Iterator[Row]:
    return _object_rows(_document_objects(lines, name), columns)


def _line_objects(lines: Iterable[str], name: str) -> Iterator[tuple[Any, str]]:
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        place = f"{name}, line {number}"
        try:
            value = load_with_state(_with_nuls_escaped(line))
        except InputError as error:
            value = Row(place=place).fail(error)
        yield value, place


def _document_objects(lines: Iterable[str], name: str) -> Iterator[tuple[Any, str]]:
    text = whole_document(lines)
    with located("write one row a line, or one array of rows"):
        document = load_json(_with_nuls_escaped(text))
    for number, value in enumerate(document if isinstance(document, list) else [document], 1):
        yield value, f"{name}, row {number}"


def _object_rows(objects: Iterator[tuple[Any, str]], columns: Columns) -> Iterator[Row]:
    named = columns.named
    unseen = set(named)
    header: list[str] | None = None
    for value, place in objects:
        # An object with no "state" but a "text" is a table's row, as data frames write them.
        if type(value) is not dict or not (named or ("text" in value and "state" not in value)):
            yield as_row(value, place)
            continue
        if list(value) != header:
            header = list(value)
            maker = RowMaker(columns, header, parse_cells=False)
            unseen = {name for name in unseen if Columns(state=[name]).missing_from(header)}
        yield maker.make(value, place)
    if unseen and header is not None:
        raise InputError(f"no row has the field {min(unseen)!r}")


def _with_nuls_escaped(text: str) -> str:
    """A log pasted into a string can bring a NUL, which JSON allows only as an escape."""
    return text.replace("\0", r"\u0000")
