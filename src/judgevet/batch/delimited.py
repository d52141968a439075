"""CSV and its relatives, with any usual delimiter."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from judgevet import limits
from judgevet.batch.columns import Columns
from judgevet.batch.rows import Row
from judgevet.batch.tables import HEADER_SEARCH_ROWS, Line, find_header, no_header, table_rows
from judgevet.errors import InputError

_QUOTING = 'close each quoted cell, and double any " inside one'


def delimited_rows(lines: Iterator[str], columns: Columns, name: str) -> Iterator[Row]:
    """The delimiter is the one under which the header has the most columns."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.STATE_BYTES))
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    trials = {delimiter: _trial(head, delimiter) for delimiter in ("\t,;|" if name.endswith(".tsv") else ",;\t|")}
    headers = {delimiter: find_header(rows, columns) or [] for delimiter, rows in trials.items()}
    delimiter = max(headers, key=lambda candidate: len(headers[candidate]))
    if not headers[delimiter]:
        raise no_header([cells for rows in trials.values() for cells in rows[:10]], columns)
    return table_rows(_split(chain(head, lines), delimiter, headers[delimiter]), columns, f"{name}, line")


def _trial(head: list[str], delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # the real reading reports it
        rows.extend(csv.reader(head, delimiter=delimiter))
    return rows


def _split(lines: Iterable[str], delimiter: str, header: list[str]) -> Iterator[Line]:
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=spaced)
    number = 1
    try:
        for cells in reader:
            # Much TSV is written with no quoting, and two stray quotes would join the rows between them.
            if delimiter == "\t" and reader.line_num > number and _holds_rows(cells, len(header)):
                raise InputError(f"line {number}: a quoted cell runs on over what look like further rows; {_QUOTING}")
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        too_long = f"a cell is over the limit of {limits.size_text(limits.STATE_BYTES)}"
        raise InputError(f"line {number}: {too_long if 'field limit' in str(error) else error}; {_QUOTING}") from None


def _holds_rows(cells: list[str], width: int) -> bool:
    tabs = [line.count("\t") for line in "\t".join(cells).splitlines() if line]
    return width > 1 and len(tabs) > 1 and set(tabs) == {width - 1}
