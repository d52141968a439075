"""Rows of cells as people save them: finding the header below any titles, and making a row of each line below it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from judgevet.datasets.cells import Spanned, filled
from judgevet.datasets.columns import Columns, RowMaker
from judgevet.datasets.data_lines import Line, data_lines
from judgevet.datasets.rows import Row
from judgevet.documents import suggestion
from judgevet.errors import InputError

HEADER_SEARCH_ROWS = 50
_COLUMN_NAME = re.compile(r"(?!.*\d{3})\S{0,30}( \S{1,15}){0,2}")


def table_rows(lines: Iterator[Line], columns: Columns, unit: str, *, pad: bool = False) -> Iterator[Row]:
    """With `pad`, a short row ends in empty cells. Otherwise those cells are missing."""
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    header = find_header([cells for _, cells in head], columns)
    if header is None:
        raise no_header([cells for _, cells in head[:10]], columns)
    names = [_column_name(cell, position) for position, cell in enumerate(header, 1)]
    maker = RowMaker(columns, names)
    width = len(names)
    start = [cells for _, cells in head].index(header) + 1
    for number, cells in data_lines(chain(head[start:], lines), header, maker, unit):
        if pad:
            cells += [""] * (width - len(cells))
        row = maker.make(dict(zip(maker.keys, cells, strict=False)), f"{unit} {number}")
        if len(cells) > width and filled(cells[width:]):
            row.expected = None
            row.fail(InputError("the row has more cells than the header; quote any text that holds the delimiter"))
        yield row


def find_header(rows: Iterable[list[str]], columns: Columns) -> list[str] | None:
    """The first row with every needed column. A row above it that is as wide is no title, so it is no header."""
    widest_above = 0
    for cells in rows:
        width = filled(cells)
        if not columns.missing_from(cells):
            return cells if widest_above < max(width, 2) else None
        widest_above = max(widest_above, width)
    return None


def no_header(candidates: Sequence[list[str]], columns: Columns) -> InputError:
    header = [cell.strip() for cell in max(candidates, key=filled, default=[])]
    missing = columns.missing_from(header) or "state"
    # A first row of data or prose is not for an error message to print.
    is_header = len(header) > 1 and all(map(_COLUMN_NAME.fullmatch, header))
    found = suggestion(missing, header, 0.75) or (f"; its columns are {header[:30]}" if is_header else "")
    fix = (
        ""
        if missing in columns.named
        else ". Name its columns with `state_columns` or `image_columns`, or give `read_files`"
    )
    if any(not columns.missing_from(cells) for cells in candidates):
        fix += ". If the header is further down, remove the rows above it"
    return InputError(f"the table has no column {missing!r}{found}{fix}")


def _column_name(cell: str, position: int) -> str:
    if isinstance(cell, Spanned):  # which is no second column of that name
        return Spanned(cell.strip())
    return cell.strip() or f"column {position}"
