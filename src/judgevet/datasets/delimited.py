"""CSV and its relatives, with any usual delimiter."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from judgevet import limits
from judgevet.datasets.columns import Columns, fold
from judgevet.datasets.data_lines import Line
from judgevet.datasets.rows import Row
from judgevet.datasets.stray_quotes import cells_as_typed, swallows_rows
from judgevet.datasets.tables import HEADER_SEARCH_ROWS, find_header, no_header, table_rows
from judgevet.errors import InputError

_BOM = "\ufeff"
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
    written: list[str] = []  # the lines of the row being read

    def recorded() -> Iterator[str]:
        for line in lines:
            written.append(line)
            yield line.removeprefix(_BOM) if len(written) == 1 else line

    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    reader = csv.reader(recorded(), delimiter=delimiter, strict=True, skipinitialspace=spaced)
    number = 1
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                limit = limits.size_text(limits.STATE_BYTES)
                raise InputError(f"line {number}: a cell is over the limit of {limit}; {_QUOTING}") from None
            cells = cells_as_typed(written[0], delimiter, len(header)) if len(written) == 1 else []
            if not cells:
                raise InputError(f"line {number}: a quote is left open, or is out of place; {_QUOTING}") from None
        if len(written) > 1 and swallows_rows(written, cells, delimiter, len(header), spaced=spaced):
            raise InputError(
                f"line {number}: a quoted cell runs on to line {reader.line_num}, over what look like further rows; "
                f"{_QUOTING}. If it is one cell, save the table as xlsx, or quote every cell of its row"
            )
        # Only a byte order mark tells the header of a second one-column file from a row.
        if not (written[0].startswith(_BOM) and len(cells) == 1 and [fold(cells[0])] == list(map(fold, header))):
            yield number, cells
        number += len(written)
        written.clear()
