"""How a table's columns map onto rows, and how a table that judgevet exported is read back."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from judgevet.batch.rows import Row
from judgevet.errors import InputError
from judgevet.state import StateFormat, parse_state

LABEL_PREFIX = "expected."
RESULT_COLUMN = "judgevet_result"
NO_VALUE = "#NO VALUE!"  # a spreadsheet's error, or a formula that was never calculated
SELECTION_COLUMN = "judgevet_selection"

_DEFAULT_STATE_COLUMNS = ("state", "text")
_FORMULA = re.compile(r"'*(\s*[=+@\uff1d\uff0b\uff0d\uff20]|\s*-(?![\d.]+$)|[\t\r\n])")


def as_text_cell(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_text_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


class Columns(Struct, frozen=True):
    """The columns that the user named. `labels` maps a question to its column."""

    id: str | None = None
    state: Sequence[str] = ()
    labels: Mapping[str, str] = {}
    state_format: StateFormat | None = None

    @property
    def named(self) -> list[str]:
        return [*([self.id] if self.id else []), *self.state, *self.labels.values()]

    def missing_from(self, header: Sequence[str]) -> str | None:
        """The first column that `header` lacks."""
        present = set(map(_fold, header))
        if not self.state and present.isdisjoint(_DEFAULT_STATE_COLUMNS):
            return "state"
        return next((name for name in self.named if _fold(name) not in present), None)


class RowMaker:
    """Turns the cells under one header into rows."""

    def __init__(self, columns: Columns, header: Sequence[str], *, parse_cells: bool = True) -> None:
        self._header = header
        self._state_format = columns.state_format if parse_cells else "text"
        self._exported = self._find(RESULT_COLUMN) is not None
        self._selection = self._find(SELECTION_COLUMN)
        self._expected = self._find("expected")
        self._id = self._find(columns.id or "id")
        self._state = {name: self._find(name) for name in columns.state or self._default_state()}
        labelled = [name for name in header if _fold(name).startswith(LABEL_PREFIX)]
        self._labels = {name.strip()[len(LABEL_PREFIX) :]: self._find(name) for name in labelled}
        self._labels |= {question: self._find(name) for question, name in columns.labels.items()}

    def make(self, cells: dict[Any, Any], place: str) -> Row:
        if self._exported:
            cells = {name: from_text_cell(cell) if isinstance(cell, str) else cell for name, cell in cells.items()}
        identity = cells.get(self._id)
        given = cells.get(self._expected)
        expected = dict(given) if isinstance(given, Mapping) else {}
        expected |= {question: cells.get(column) for question, column in self._labels.items()}
        row = Row(identity.strip() if isinstance(identity, str) else identity, "", expected, place, cells, True)
        row.selection = cells.get(self._selection) or None
        parts = {name: cells.get(column, NO_VALUE) for name, column in self._state.items()}
        if absent := [name for name, part in parts.items() if part == NO_VALUE]:
            return row.fail(InputError(f"the cell {absent[0]!r} is missing, or is a formula with no saved value"))
        if all(part is None or not str(part).strip() for part in parts.values()):
            return row
        if len(parts) > 1:
            row.state = parts
            return row
        (state,) = parts.values()
        try:
            row.state = state if isinstance(state, dict | list) else parse_state(str(state), self._state_format)
        except InputError as error:
            row.fail(error)
        return row

    def _default_state(self) -> list[str]:
        present = [name for name in _DEFAULT_STATE_COLUMNS if self._find(name) is not None]
        if len(present) > 1:
            raise InputError("both 'state' and 'text' are columns; say which to judge with --state-column")
        return present

    def _find(self, name: str) -> str | None:
        matches = [column for column in self._header if column == name]
        matches = matches or [column for column in self._header if _fold(column) == _fold(name)]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are called {name!r}; rename all but one")
        return matches[0] if matches else None


def _fold(name: str) -> str:
    return " ".join(name.removeprefix("\ufeff").casefold().split())
