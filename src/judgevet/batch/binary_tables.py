"""Workbooks and Parquet. Their typed cells are read as the text that a person would see."""

import datetime
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import Any

from judgevet import limits
from judgevet.batch.columns import NO_VALUE, Columns, RowMaker
from judgevet.batch.rows import Row
from judgevet.batch.tables import HEADER_SEARCH_ROWS, Line, find_header, no_header, table_rows
from judgevet.errors import InputError, JudgevetError, needs_extra
from judgevet.files import PathLike, reading


def workbook_rows(path: PathLike, columns: Columns, name: str, sheet: str | None) -> Iterator[Row]:
    with needs_extra("tables"):
        import openpyxl

    def load(values: bool) -> Any:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            return books.enter_context(closing(openpyxl.load_workbook(file, read_only=True, data_only=values)))

    def lines(page: Any) -> Iterator[Line]:
        return _sheet_lines(page, lambda: load(values=False)[page.title])

    with reading(path) as file, _readable("an xlsx workbook"), ExitStack() as books:
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > limits.WORKBOOK_BYTES:
            limit = limits.size_text(limits.WORKBOOK_BYTES)
            raise InputError(f"unpacked, the workbook is over the limit of {limit}; save it as CSV", kind="too_long")
        book = load(values=True)
        sheets = [page for page in book.worksheets if sheet is None or page.title.casefold() == sheet.casefold()]
        if not sheets:
            raise InputError(f"--sheet: there is no such sheet; the sheets are {book.sheetnames}")
        heads = [[cells for _, cells in islice(lines(page), HEADER_SEARCH_ROWS)] for page in sheets]
        fitting = [page for page, head in zip(sheets, heads, strict=True) if find_header(head, columns)]
        if len(fitting) > 1:
            raise InputError(f"the sheets {[page.title for page in fitting]} all fit; choose one with --sheet")
        yield from table_rows(lines((fitting or sheets)[0]), columns, f"{name}, row", pad=True)


def parquet_rows(path: PathLike, columns: Columns, name: str) -> Iterator[Row]:
    with needs_extra("tables"):
        import pyarrow.parquet

    with reading(path) as file, _readable("a Parquet file"):
        table = pyarrow.parquet.ParquetFile(file, buffer_size=limits.MIB, pre_buffer=False)
        header = table.schema_arrow.names
        if columns.missing_from(header):
            raise no_header([header], columns)
        maker = RowMaker(columns, header)
        records = (record for batch in table.iter_batches(1024, use_threads=False) for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            cells = {
                key: _nested(cell) if isinstance(cell, dict | list) else _text(cell) for key, cell in record.items()
            }
            if any(cells.values()):
                yield maker.make(cells, f"{name}, row {number}")
    pyarrow.default_memory_pool().release_unused()  # or Arrow would keep it for the rest of the run


def _sheet_lines(sheet: Any, with_formulas: Callable[[], Any]) -> Iterator[Line]:
    """A formula that was never calculated reads as a blank cell, so such a cell is looked up among the formulas."""
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.utils.escape import unescape

    formulas = None
    for number, cells in _numbered(sheet):
        texts = [unescape(_shown(cell)) for cell in cells]
        blanks = [at for at, c in enumerate(cells) if c.value is None and c is not EMPTY_CELL and c.data_type == "n"]
        if blanks:
            formulas = formulas or _numbered(with_formulas())
            twins = next(twins for twin_number, twins in formulas if twin_number == number)
            for at in blanks:
                texts[at] = NO_VALUE if twins[at].data_type == "f" else ""
        yield number, texts


def _numbered(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some writers state too small a size, which would cut rows off
    return enumerate(sheet.iter_rows(), 1)


def _shown(cell: Any) -> str:
    """A number under a format such as 000 is shown, and meant, with its leading zeros."""
    text = NO_VALUE if cell.data_type == "e" else _text(cell.value)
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
