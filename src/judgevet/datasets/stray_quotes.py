"""Quotes in delimited text that was typed, or was written with no quoting: there a quote is just a character."""

import re

_DIGIT = re.compile(r"\d")
# In prose a comma is followed by a space or a line break, or is inside a number such as 1,000.
_PROSE_COMMA = re.compile(r",(?=\s|$)|(?<=\d),(?=\d{3}\b)")


def cells_as_typed(line: str, delimiter: str, width: int) -> list[str]:
    """The cells of a line such as `1,"Express" delivery`, or none if its delimiters might belong to the text."""
    edge = re.escape(delimiter)
    pattern = re.compile(rf'(?:"((?:[^"]|"")*+)"|([^{edge}]*)){edge}')
    matches = pattern.findall(line.rstrip("\r\n") + delimiter)
    cells = [typed or quoted.replace('""', '"') for quoted, typed in matches]
    if delimiter == "\t":
        return cells
    is_open = any(typed.startswith('"') and typed.count('"') % 2 for _, typed in matches)
    return [] if is_open or len(cells) > width else cells


def swallows_rows(written: list[str], cells: list[str], delimiter: str, width: int, *, spaced: bool) -> bool:
    """Whether the `cells` read from several `written` lines are really several rows, between two stray quotes.

    They are if the lines are delimited as rows are, and have the same kind of cell at the end that is not quoted.
    """
    if "\n" in cells[0] or "\r" in cells[0]:
        edge, others, farthest = -1, written[:-1], written[0]
    else:
        edge, others, farthest = 0, written[1:], written[-1]
    if width == 1 or delimiter not in farthest:
        return False
    has_id = edge == 0 and _DIGIT.search(cells[0])
    if has_id and not _DIGIT.search(farthest.partition(delimiter)[0]):
        return False
    position = next(at for at, cell in enumerate(cells) if "\n" in cell or "\r" in cell)
    least = position if has_id else width - 1  # an id is evidence enough, so its row may lack its last cells

    def is_delimited(line: str) -> bool:
        return line.count(delimiter) >= least and (spaced or _separates_cells(line, delimiter))

    # A swallowed row has its first cells inside the quotes. The cells after them are those of any multi-line row.
    last_inside = cells[position].splitlines(keepends=True)[-1]
    if not is_delimited(farthest) or last_inside.count(delimiter) < position:
        return False
    if position and not (spaced or _separates_cells(last_inside + "x", delimiter)):
        return False
    all_quoted = "".join(written).rstrip("\r\n") == delimiter.join(f'"{cell}"' for cell in cells)
    if all_quoted or '"' in cells[position]:  # only a program that quotes properly writes these
        return False
    kind = _kind(cells[edge])
    lines = [line for line in others if line.strip()]
    rows = [line for line in lines if is_delimited(line) and _kind(line.split(delimiter)[edge]) == kind]
    return len(rows) >= len(lines) / 2


def _separates_cells(line: str, delimiter: str) -> bool:
    """Whether some delimiter in the line is not the punctuation of a sentence."""
    if delimiter == ",":
        return "," in _PROSE_COMMA.sub("", line)
    return delimiter == "\t" or line.count(delimiter) > line.count(f"{delimiter} ")


def _kind(cell: str) -> str:
    text = cell.strip()
    if not text:
        return "blank"
    if text.isdecimal():
        return "number"
    return "code" if _DIGIT.search(text) else "words"
