"""xlsx workbooks. A cell is read as the text that a person sees in it."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from typing import Any

from judgevet import limits
from judgevet.datasets.cell_text import shown_text
from judgevet.datasets.cells import NO_VALUE, NOT_CALCULATED, Spanned
from judgevet.datasets.columns import Columns
from judgevet.datasets.data_lines import Line
from judgevet.datasets.rows import Row
from judgevet.datasets.tables import HEADER_SEARCH_ROWS, find_header, table_rows
from judgevet.errors import ErrorKind, InputError, needs_extra
from judgevet.files import PathLike, reading_as

_Range = tuple[int, int, int, int]  # the first column and row, then the last column and row, all from 1

_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
_CALCULATE_ON_LOAD = re.compile(rb"""\sfullCalcOnLoad=["'](?:1|true)""")
_PLACEHOLDER_RESULTS = (None, 0, datetime.time(), datetime.timedelta())  # nothing, or 0 under any format


def workbook_rows(path: PathLike, columns: Columns, name: str, sheet: str | None) -> Iterator[Row]:
    with needs_extra("tables"):
        import openpyxl

    def load(values: bool) -> Any:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            return books.enter_context(closing(openpyxl.load_workbook(file, read_only=True, data_only=values)))

    def lines(page: Any) -> Iterator[Line]:
        merges, has_formulas = layouts[page.title]
        formulas = (lambda: load(values=False)[page.title]) if has_formulas else None
        return _with_merges(_sheet_lines(page, formulas, uncalculated), merges)

    with reading_as(path, "an xlsx workbook") as file, ExitStack() as books:
        archive = zipfile.ZipFile(file)
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            limit = limits.size_text(limits.WORKBOOK_BYTES)
            raise InputError(
                f"unpacked, the workbook is over the limit of {limit}; save it as CSV", kind=ErrorKind.TOO_LONG
            )
        uncalculated = _calculates_on_load(archive)
        book = load(values=True)
        sheets = [page for page in book.worksheets if sheet is None or page.title.casefold() == sheet.casefold()]
        if not sheets:
            raise InputError(f"`sheet`: there is no such sheet; the sheets are {book.sheetnames}")
        layouts = {page.title: _merges_and_formulas(page) for page in sheets}
        heads = [[cells for _, cells in islice(lines(page), HEADER_SEARCH_ROWS)] for page in sheets]
        fitting = [page for page, head in zip(sheets, heads, strict=True) if find_header(head, columns)]
        if len(fitting) > 1:
            raise InputError(f"the sheets {[page.title for page in fitting]} all fit; choose one with `sheet`")
        yield from table_rows(lines((fitting or sheets)[0]), columns, f"{name}, row", pad=True)


def _calculates_on_load(archive: zipfile.ZipFile) -> bool:
    """Libraries that cannot calculate set this flag. openpyxl reports it as set even where it is absent."""
    parts = [name for name in archive.namelist() if name.endswith("workbook.xml")]
    return any(_CALCULATE_ON_LOAD.search(archive.read(part)) for part in parts)


def _merges_and_formulas(sheet: Any) -> tuple[list[_Range], bool]:
    """A sheet's merged ranges, and whether it has a formula.

    openpyxl gives no ranges when it streams. They follow the rows in the XML, so parsing for them would take as long
    again as reading the sheet.
    """
    from openpyxl.utils.cell import range_boundaries

    merges: list[Any] = []
    has_formulas, unfinished = False, b""
    with sheet._get_source() as source:
        for chunk in iter(partial(source.read, limits.MIB), b""):
            xml, _, unfinished = (unfinished + chunk).rpartition(b">")
            unfinished = unfinished[-1024:]  # room for a tag; anything longer is a cell's text
            xml += b">"
            has_formulas = has_formulas or _FORMULA.search(xml) is not None
            if b"mergeCell" in xml:
                merges.extend(range_boundaries(cells.decode()) for cells in _MERGE.findall(xml))
    return merges, has_formulas


def _sheet_lines(sheet: Any, with_formulas: Callable[[], Any] | None, uncalculated: bool) -> Iterator[Line]:
    """A formula that was never calculated reads as blank or as 0, so such a cell is looked up among the formulas."""
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.utils.escape import unescape

    def is_suspect(cell: Any) -> bool:
        if cell is EMPTY_CELL:
            return False
        if uncalculated:
            return cell.value in _PLACEHOLDER_RESULTS and cell.data_type != "b"
        return cell.value is None and cell.data_type == "n"

    formulas = None
    for number, cells in _numbered(sheet):
        texts = [(cell.value or "") if cell.data_type == "s" else _shown(cell) for cell in cells]
        if "_x" in "".join(texts):  # as in _x000D_; unescaping every cell is slow
            texts = list(map(unescape, texts))
        if with_formulas and (suspects := [at for at, cell in enumerate(cells) if is_suspect(cell)]):
            formulas = formulas or _numbered(with_formulas())
            twins = next(twins for twin_number, twins in formulas if twin_number == number)
            for at in suspects:
                if twins[at].data_type == "f":
                    texts[at] = NOT_CALCULATED
        yield number, texts


def _numbered(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some writers state too small a size, which would cut rows off
    return enumerate(sheet.iter_rows(), 1)


def _shown(cell: Any) -> str:
    return NO_VALUE if cell.data_type == "e" else shown_text(cell.value, cell.number_format)


def _with_merges(lines: Iterator[Line], merges: list[_Range]) -> Iterator[Line]:
    """Only the first cell of a merged range holds its text. This gives that text to the others."""
    waiting = sorted(merges, key=lambda merge: merge[1], reverse=True)
    current: list[tuple[_Range, str]] = []
    for number, cells in lines:
        while waiting and waiting[-1][1] == number:
            merge = waiting.pop()
            if merge[0] <= len(cells) and cells[merge[0] - 1]:
                current.append((merge, cells[merge[0] - 1]))
        if current:
            only_continues = not any(cells)
            for (left, _, right, _), text in current:
                cells += [""] * (right - len(cells))
                cells[left - 1 : right] = [text, *[Spanned(text)] * (right - left)]
            current = [(merge, text) for merge, text in current if merge[3] > number]
            if only_continues:  # the lower half of a row that is two rows high
                continue
        yield number, cells
