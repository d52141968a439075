"""Which lines below a table's header are rows. A line is left out only if it cannot be one."""

import re
from collections.abc import Iterator
from itertools import islice

from judgevet.datasets.cells import Spanned, filled
from judgevet.datasets.columns import RowMaker, fold
from judgevet.errors import InputError

Line = tuple[int, list[str]]

_MOST_FOOTER_LINES = 50
_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""")
_TOTAL = re.compile(r"[^\d:]{1,40}:[\d.,%\s]+")
_BARE_ID = re.compile(r"[^\s\d]*\d\S*")


def data_lines(lines: Iterator[Line], header: list[str], maker: RowMaker, unit: str) -> Iterator[Line]:
    """Leaves out blank lines, footers, a survey's further header rows, and the headers of joined exports."""
    names = _names(header)
    starts = {_start(cell) for cell in header} - {""}
    first = next(at for at, name in enumerate(names) if name)
    is_wide = filled(header) > 1  # in a table of one column, any line could be a row
    state_keys = set(maker.state_keys)
    footer: list[Line] = []  # held back, since these are rows after all if more rows follow
    after_blank = False
    ahead = _after_subheadings(lines, names)
    while line := (ahead.pop(0) if ahead else next(lines, None)):
        number, cells = line
        may_be_header = is_wide and len(cells) > first and _start(cells[first]) in starts
        if not any(map(str.strip, cells)):
            after_blank = True
        elif may_be_header and _is_header(cells, names, f"{unit} {number}"):
            footer.clear()
            after_blank = False
            ahead = ahead or _after_subheadings(lines, names)
        elif after_blank and is_wide and len(footer) < _MOST_FOOTER_LINES and _is_remark(cells, maker, state_keys):
            footer.append(line)
        else:
            if after_blank:
                yield from footer
                footer.clear()
                after_blank = False
            yield line


def _start(cell: str) -> str:
    """Enough of a cell to rule out, cheaply, that it is a column's name."""
    return cell.strip(" \ufeff\"'")[:16].casefold()


def _names(cells: list[str]) -> list[str]:
    names = [fold(cell.strip().strip("\"'")) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _is_header(cells: list[str], names: list[str], place: str) -> bool:
    again = _names(cells)
    if again == names:
        return True
    ours, theirs = set(names) - {""}, set(again) - {""}
    if len(theirs) > 1 and (theirs <= ours or ours <= theirs):
        raise InputError(f"{place}: a second header has other columns, or another order; give each table a file")
    return False


def _is_remark(cells: list[str], maker: RowMaker, state_keys: set[str]) -> bool:
    """Whether the line has one cell, which is neither a state nor an id, or is a total such as "Tickets: | 700"."""
    if filled(cells) > 1:
        return bool(_TOTAL.fullmatch(" ".join(cell.strip() for cell in cells).strip())) and not any(
            cell.strip() for key, cell in zip(maker.keys, cells, strict=False) if key in state_keys
        )
    for key, cell in zip(maker.keys, cells, strict=False):
        if cell.strip() and not isinstance(cell, Spanned):
            return key not in state_keys and not (key == maker.id_key and _BARE_ID.fullmatch(cell.strip()))
    return False


def _after_subheadings(lines: Iterator[Line], names: list[str]) -> list[Line]:
    """The two lines below a header, but for those that are part of it."""
    below = list(islice(lines, 2))
    for at, (_, cells) in enumerate(below):
        texts = [cell.strip() for cell in cells if cell.strip()]
        if texts and all(map(_IMPORT_ID.match, texts)):  # Qualtrics puts these below the questions' texts
            return below[at + 1 :]
    return below[1:] if below and _is_subheading(_names(below[0][1]), names) else below


def _is_subheading(cells: list[str], names: list[str]) -> bool:
    if not cells:
        return False
    if not cells[0] and (names[0] == "respondent id" or "open-ended response" in cells):  # SurveyMonkey
        return True
    if (names[0], cells[0]) == ("v1", "responseid"):  # Qualtrics' older format
        return True
    # Qualtrics spells StartDate out as "Start Date", and a name that is merged over two rows is in both.
    pairs = [(cell, name) for cell, name in zip(cells, names, strict=False) if name]
    repeats = [cell for cell, name in pairs if cell.replace(" ", "") == name.replace(" ", "")]
    return len(repeats) > 1 or "response id" in repeats
