"""How a table's columns map onto rows, and how a table that judgevet exported is read back."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from judgevet.datasets.cells import ERROR_VALUES, FAULTS, NO_VALUE, NOT_CALCULATED, Spanned
from judgevet.datasets.rows import Row
from judgevet.errors import InputError
from judgevet.items import SELECTION_FIELD, Item
from judgevet.state import State, StateFormat, parse_state, state_text

LABEL_PREFIX = "expected."
RESULT_COLUMN = "judgevet_result"
IMAGES_COLUMN = "judgevet_images"
SELECTION_COLUMN = SELECTION_FIELD

DEFAULT_STATE_COLUMNS = ("state", "text")
_POSITION = re.compile(r" \(\d+\)$")
_FORMULA = re.compile(r"'*(\s*[=+@\uff1d\uff0b\uff0d\uff20]|\s*-(?![\d.]+$)|[\t\r\n])")


def as_text_cell(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the text as a formula."""
    return f"'{text}" if text and not text[0].isalnum() and _FORMULA.match(text) else text


def from_text_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


class Columns(Struct, frozen=True):
    """The columns that the user named. `labels` maps a question to its column."""

    id: str | None = None
    state: Sequence[str] = ()
    labels: Mapping[str, str] = {}
    state_format: StateFormat | None = None
    images: Sequence[str] = ()

    @property
    def named(self) -> list[str]:
        return [*([self.id] if self.id else []), *self.state, *self.images, *self.labels.values()]

    def missing_from(self, header: Sequence[str]) -> str | None:
        """The first column that `header` lacks."""
        present = set(map(fold, header))
        if not (self.state or self.images) and present.isdisjoint((*DEFAULT_STATE_COLUMNS, IMAGES_COLUMN)):
            return "state"
        return next((name for name in self.named if fold(name) not in present), None)


class RowMaker:
    """Turns the cells under one header into rows. `keys` are the header's names, made unique."""

    def __init__(self, columns: Columns, header: Sequence[str], *, parse_cells: bool = True) -> None:
        self.keys = _unique(header)
        self._state_format = columns.state_format if parse_cells else "text"
        self._exported = RESULT_COLUMN in map(fold, header)
        self._names: dict[str, str] = {}
        self._keys_by_name: dict[str, list[str]] = {}
        for key, name in zip(self.keys, header, strict=True):
            self._names[key] = name
            # An export has the keys for its header, so there "Comment (3)" is one more "Comment".
            original = _POSITION.sub("", name) if self._exported else name
            for folded in {fold(name), fold(original)}:
                self._keys_by_name.setdefault(folded, []).append(key)
        self._selection = self._find(SELECTION_COLUMN)
        self._expected = self._find("expected")
        self.id_key = self._find(columns.id or "id")
        self._state = {name: self._find_all(name) for name in columns.state or self._default_state()}
        usual_images = [IMAGES_COLUMN] if parse_cells else ["images"]
        self._images = [key for name in columns.images or usual_images for key in self._find_all(name)]
        self.state_keys = [*(key for keys in self._state.values() for key in keys), *self._images]
        self._state_columns = tuple(keys[0] for keys in self._state.values() if keys)
        labelled = [name for name in header if fold(name).startswith(LABEL_PREFIX)]
        self._labels = {name.strip()[len(LABEL_PREFIX) :]: self._find(name) for name in labelled}
        self._labels |= {question: self._find(name) for question, name in columns.labels.items()}
        self._label_columns = tuple(self._labels)

    def make(self, cells: dict[Any, Any], place: str) -> Row:
        if self._exported:
            cells = {name: from_text_cell(cell) if isinstance(cell, str) else cell for name, cell in cells.items()}
        identity = cells.get(self.id_key)
        given = cells.get(self._expected)
        expected = dict(given) if isinstance(given, dict) else {}
        for question, key in self._labels.items():
            expected[question] = cells.get(key)
        if identity == NOT_CALCULATED or NOT_CALCULATED in expected.values():
            raise InputError(f"{place}: an id or a label {FAULTS[NOT_CALCULATED]}")
        row = Row(identity.strip() if isinstance(identity, str) else identity, Item(""), expected, place, cells, True)
        row.selection = cells.get(self._selection) or None
        row.state_columns, row.label_columns = self._state_columns, self._label_columns
        if self._images:
            row.images = [path for key in self._images for path in _paths(cells.get(key))] or None
        try:
            row.item = Item(self._read_state(cells))
        except InputError as error:
            row.fail(error)
        return row

    def _read_state(self, cells: dict[Any, Any]) -> State:
        parts = {}
        has_content = has_error = False
        for name, keys in self._state.items():
            part = parts[name] = cells.get(keys[0], NO_VALUE) if len(keys) == 1 else _joined(cells, keys)
            text = "" if part is None else str(part).strip()
            if text in FAULTS:
                raise InputError(f"the cell {name!r} {FAULTS[text]}")
            if text in ERROR_VALUES:
                has_error = True
            elif text:
                has_content = True
        if not has_content:
            if has_error:
                raise InputError("the state is only a spreadsheet's error value; correct the formula behind it")
            return ""
        if len(parts) > 1:
            return {name: str(part) if isinstance(part, Spanned) else part for name, part in parts.items()}
        return part if isinstance(part, dict | list) else parse_state(str(part), self._state_format)

    def _default_state(self) -> list[str]:
        present = [name for name in DEFAULT_STATE_COLUMNS if self._find(name) is not None]
        if len(present) > 1:
            raise InputError("both 'state' and 'text' are columns; say which to judge with `state_columns`")
        return present

    def _find_all(self, name: str) -> list[str]:
        """The keys of the columns with this name. Case decides only between names that differ in nothing else."""
        keys = self._keys_by_name.get(fold(name), [])
        if len(keys) < 2:
            return keys
        return [key for key in keys if name in (self._names[key], _POSITION.sub("", self._names[key]))] or keys

    def _find(self, name: str) -> str | None:
        keys = [key for key in self._find_all(name) if not isinstance(self._names[key], Spanned)]
        if len(keys) > 1:
            fix = ", or judge them all with `state_columns`" if name in DEFAULT_STATE_COLUMNS else ""
            raise InputError(f"{len(keys)} columns are called {name!r}; rename all but one{fix}")
        return keys[0] if keys else None


def fold(name: str) -> str:
    return " ".join(name.removeprefix("\ufeff").casefold().split())


def _unique(names: Sequence[str]) -> list[str]:
    """Columns that share a name are told apart by their position, so that an export keeps them all."""
    keys: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        key = str(name)
        while key in keys:
            key += f" ({position})"
        keys[key] = None
    return list(keys)


def _paths(cell: object) -> list[Any]:
    """A cell holds one path, one on each line, or a JSON list of them."""
    if isinstance(cell, str) and isinstance(cell := parse_state(cell), str):
        return [line.strip() for line in cell.splitlines() if line.strip()]
    return [] if cell is None else cell if isinstance(cell, list) else [cell]


def _joined(cells: dict[Any, Any], keys: list[str]) -> str:
    """The cells of the columns that share a name, as paragraphs of one text."""
    if not keys or keys[0] not in cells:
        return NO_VALUE
    first, *others = [cells.get(key, "") for key in keys]
    texts = [state_text(cell) for cell in (first, *(cell for cell in others if not isinstance(cell, Spanned)))]
    for text in texts:
        if text in FAULTS:
            return text
    return "\n\n".join(text for text in texts if text.strip())
