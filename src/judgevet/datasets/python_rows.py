"""Rows from Python values: a data frame, its records as dicts, or rows in their own form."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from judgevet.datasets.columns import LABEL_PREFIX, Columns, RowMaker, fold
from judgevet.datasets.default_column import unless_doubtful
from judgevet.datasets.frames import column_name, frame_rows, is_blank, is_frame, row_maker
from judgevet.datasets.rows import FIELDS, AnyRow, Row, as_row
from judgevet.datasets.typed_cells import as_cell
from judgevet.errors import InputError

_OWN_FIELDS = frozenset(FIELDS)


def python_rows(source: Any, columns: Columns) -> Iterator[AnyRow]:
    """Nothing is read until the first row is asked for."""
    if is_frame(source):
        return unless_doubtful(frame_rows(source, columns), columns)
    if isinstance(source, str | bytes | Mapping) or not isinstance(source, Iterable):
        raise InputError("rows must be an iterable of rows, such as read_rows(path), or a data frame")
    return _iterable_rows(iter(source), columns)


def _iterable_rows(values: Iterator[Any], columns: Columns) -> Iterator[AnyRow]:
    """Rows in their own form pass untouched, up to the first dict that has other columns."""
    has_named_columns = bool(columns.named)
    for number, value in enumerate(values, 1):
        if isinstance(value, dict) and (has_named_columns or not _OWN_FIELDS.issuperset(value)):
            yield from unless_doubtful(_record_rows(chain([value], values), columns, number), columns)
            return
        yield value


def _record_rows(values: Iterable[Any], columns: Columns, start: int) -> Iterator[Row]:
    names: list[object] = []
    maker: RowMaker | None = None
    for number, value in enumerate(values, start):
        if isinstance(value, dict) and list(value) != names:
            names = list(value)
            maker = row_maker(names, columns) if columns.named or _is_table_header(names) else None
        if maker is None or not isinstance(value, dict):
            yield as_row(value, f"row {number}")
            continue
        cells = [as_cell(cell) for cell in value.values()]
        if not is_blank(cells):
            yield maker.make(dict(zip(maker.keys, cells, strict=True)), f"row {number}")


def _is_table_header(names: list[object]) -> bool:
    header = [fold(column_name(name)) for name in names]
    return ("text" in header and "state" not in names) or any(name.startswith(LABEL_PREFIX) for name in header)
