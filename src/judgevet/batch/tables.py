"""Tables as people save them: any usual delimiter, titles above the header, blank rows. Cells are read as text."""

import csv
import datetime
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from typing import Any

from judgevet import limits
from judgevet.batch.columns import Columns, RowMaker
from judgevet.batch.rows import Row
from judgevet.documents import suggestion
from judgevet.errors import InputError, JudgevetError, needs_extra
from judgevet.files import PathLike, reading

Line = tuple[int, list[str]]

_HEADER_SEARCH_ROWS = 50


def delimited_rows(lines: Iterator[str], columns: Columns, name: str) -> Iterator[Row]:
    """The delimiter is the one under which the header has the most columns."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.STATE_BYTES))
    head = list(islice(lines, _HEADER_SEARCH_ROWS))
    trials = {delimiter: _trial(head, delimiter) for delimiter in ("\t,;|" if name.endswith(".tsv") else ",;\t|")}
    headers = {delimiter: _header(rows, columns) or [] for delimiter, rows in trials.items()}
    delimiter = max(headers, key=lambda candidate: len(headers[candidate]))
    if not headers[delimiter]:
        raise _no_header([cells for rows in trials.values() for cells in rows[:10]], columns)
    spaced = len(headers[delimiter]) > 1 and all(cell.startswith(" ") for cell in headers[delimiter][1:])
    return _rows(_split(chain(head, lines), delimiter, spaced), columns, f"{name}, line")


def workbook_rows(path: PathLike, columns: Columns, name: str, sheet: str | None) -> Iterator[Row]:
    with needs_extra("tables"):
        import openpyxl
    import warnings
    import zipfile

    with reading(path) as file, _readable("an xlsx workbook"):
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > limits.WORKBOOK_BYTES:
            limit = limits.size_text(limits.WORKBOOK_BYTES)
            raise InputError(f"unpacked, the workbook is over the limit of {limit}; save it as CSV", kind="too_long")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            sheets = [page for page in book.worksheets if sheet is None or page.title.casefold() == sheet.casefold()]
            if not sheets:
                raise InputError(f"--sheet: there is no such sheet; the sheets are {book.sheetnames}")
            heads = [[cells for _, cells in islice(_sheet_lines(page), _HEADER_SEARCH_ROWS)] for page in sheets]
            fitting = [page for page, head in zip(sheets, heads, strict=True) if _header(head, columns)]
            if len(fitting) > 1:
                raise InputError(f"the sheets {[page.title for page in fitting]} all fit; choose one with --sheet")
            yield from _rows(_sheet_lines((fitting or sheets)[0]), columns, f"{name}, row")


def parquet_rows(path: PathLike, columns: Columns, name: str) -> Iterator[Row]:
    with needs_extra("tables"):
        import pyarrow.parquet

    with reading(path) as file, _readable("a Parquet file"):
        table = pyarrow.parquet.ParquetFile(file, buffer_size=limits.MIB, pre_buffer=False)
        header = table.schema_arrow.names
        if columns.missing_from(header):
            raise _no_header([header], columns)
        maker = RowMaker(columns, header)
        records = (record for batch in table.iter_batches(1024, use_threads=False) for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            cells = {
                key: _nested(value) if isinstance(value, dict | list) else _text(value) for key, value in record.items()
            }
            if any(cells.values()):
                yield maker.make(cells, f"{name}, row {number}")


def _rows(lines: Iterator[Line], columns: Columns, unit: str) -> Iterator[Row]:
    head = list(islice(lines, _HEADER_SEARCH_ROWS))
    header = _header([cells for _, cells in head], columns)
    if header is None:
        raise _no_header([cells for _, cells in head[:10]], columns)
    names = [cell.strip() or f"column {position}" for position, cell in enumerate(header, 1)]
    maker = RowMaker(columns, names)
    # Columns that share a name are told apart, so that an export keeps them all.
    names = [name if name not in names[:index] else f"{name} ({index + 1})" for index, name in enumerate(names)]
    start = [cells for _, cells in head].index(header) + 1
    for number, cells in chain(head[start:], lines):
        if cells == header or not _filled(cells):  # joined exports repeat their header
            continue
        row = maker.make(dict(zip(names, cells + [""] * (len(names) - len(cells)), strict=False)), f"{unit} {number}")
        if _filled(cells[len(names) :]):
            row.expected = None
            row.fail(InputError("the row has more cells than the header; quote any text that holds the delimiter"))
        yield row


def _header(rows: Iterable[list[str]], columns: Columns) -> list[str] | None:
    """The first row with every needed column. A row above it that is as wide is no title, so it is no header."""
    widest_above = 0
    for cells in rows:
        width = _filled(cells)
        if not columns.missing_from(cells):
            return cells if widest_above < max(width, 2) or columns.state else None
        widest_above = max(widest_above, width)
    return None


def _no_header(candidates: Sequence[list[str]], columns: Columns) -> InputError:
    header = [cell.strip() for cell in max(candidates, key=_filled, default=[])]
    missing = columns.missing_from(header) or "state"
    # A first line of prose is no header, and is not for an error message to print.
    is_header = len(header) > 1 and all(len(cell) <= 40 for cell in header)
    found = suggestion(missing, header, 0.75) or (f"; its columns are {header[:30]}" if is_header else "")
    fix = "" if missing in columns.named else ". Name the text's column with --state-column, or give --files"
    return InputError(f"the table has no column {missing!r}{found}{fix}")


def _filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _trial(head: list[str], delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # the real reading reports it
        rows.extend(csv.reader(head, delimiter=delimiter))
    return rows


def _split(lines: Iterable[str], delimiter: str, spaced: bool) -> Iterator[Line]:
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=spaced)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        too_long = f"a cell is over the limit of {limits.size_text(limits.STATE_BYTES)}"
        cause = too_long if "field limit" in str(error) else error
        raise InputError(f'line {number}: {cause}; close each quoted cell, and double any " inside one') from None


def _sheet_lines(sheet: Any) -> Iterator[Line]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some writers state too small a size, which would cut rows off
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [unescape(_shown(cell)) for cell in cells]


def _shown(cell: Any) -> str:
    """A number under a format such as 000 is shown, and meant, with its leading zeros."""
    text = _text(cell.value)
    return text.zfill(len(cell.number_format)) if text.isdecimal() and set(cell.number_format) == {"0"} else text


def _text(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return value.decode() if isinstance(value, bytes) else str(value)


def _nested(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _nested(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_nested(member) for member in value]
    return value if value is None or isinstance(value, int | float) else _text(value)


@contextmanager
def _readable(what: str) -> Iterator[None]:
    """The libraries raise many kinds of error for a damaged file."""
    try:
        yield
    except JudgevetError:
        raise
    except Exception as error:
        raise InputError(f"the file cannot be read as {what} ({type(error).__name__}); save it again") from None
