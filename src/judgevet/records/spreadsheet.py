"""Results as a CSV file that is safe to open, can be labelled, and reads back in as an input."""

import csv
import io
import re
import shutil
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from functools import lru_cache
from itertools import chain, repeat, zip_longest
from pathlib import Path
from typing import IO, Any, NamedTuple

from judgevet import limits
from judgevet.answers import Answer
from judgevet.datasets.columns import (
    IMAGES_COLUMN,
    LABEL_PREFIX,
    RESULT_COLUMN,
    SELECTION_COLUMN,
    as_text_cell,
    from_text_cell,
)
from judgevet.datasets.rows import Row
from judgevet.errors import InputError
from judgevet.files import PathLike, read_lines
from judgevet.outputs import Edits, FileKind, replacing, starts_with
from judgevet.questions import Score
from judgevet.records.edits import Edit, as_edits, checksum
from judgevet.records.flat import ANSWER_PREFIX, DETAIL_COLUMN, PROBABILITY_PREFIX, flat_answer, saved_answer
from judgevet.records.format import Meta
from judgevet.records.scoring import RowResult, Sink
from judgevet.state import state_text

_CHECK_COLUMN = "judgevet_check"
_VERDICT_COLUMNS = (RESULT_COLUMN, DETAIL_COLUMN, SELECTION_COLUMN)


class Line(NamedTuple):
    """A row's cells: those `given` in its input, and `ours`. `labels` are its labels as they were read."""

    given: dict[str, str]
    ours: dict[str, str]
    labels: Mapping[str, Any]


def write_csv(path: PathLike, meta: Meta) -> Sink:
    own_columns = _own_columns(meta)
    with closing(write_lines(path, own_columns)) as table:
        next(table)
        while (result := (yield)) is not None:
            ours = dict(zip(own_columns, _own_cells(result, meta), strict=True))
            table.send(Line(input_cells(result.row, result.id), ours, result.record.expected or {}))
        next(table, None)


def write_lines(path: PathLike, own_columns: list[str], saved: Iterable[Line] = ()) -> Generator[None, Line | None]:
    """It is sent each line, and then None. `own_columns` come last, and must have the result's.

    What was typed into an earlier file has to be in the new one, or among the lines that are `saved` elsewhere.
    """
    edits = Edits(path, CSV_EXPORT)
    for each in saved if edits else ():
        edits.keep(_as_edits(each))
    own, header = dict.fromkeys([*own_columns, _CHECK_COLUMN], ""), dict[str, None]()
    # The header is known only at the end, since JSON rows can differ in their fields.
    with replacing(path, CSV_EXPORT, edits) as file, tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as body:
        writer, names, widths = _writer(body), ["id", *own], set()
        while (line := (yield)) is not None:
            if not line.given.keys() <= header.keys():
                header.update(dict.fromkeys(line.given))
                names = [*(name for name in header if name not in own), *own]
                widths.add(len(names))
            cells = {**line.given, **own, **line.ours}
            cells[_CHECK_COLUMN] = "-".join(_checks(cells))
            if edits:
                edits.keep(_as_edits(line))
            writer.writerow(map(as_text_cell, map(cells.get, names, repeat(""))))
        body.seek(0)
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # the byte order mark tells Excel that this is UTF-8
        _writer(text).writerow(map(as_text_cell, names))
        if len(widths) > 1:
            _writer(text).writerows(_widened(row, len(names), len(own)) for row in _reader(body))
        else:
            shutil.copyfileobj(body, text)
        text.detach()


def _writer(file: IO[str]) -> Any:
    """Quotes keep a cell whole where ";" is the delimiter."""
    return csv.writer(file, quoting=csv.QUOTE_ALL)


def _reader(lines: Iterable[str], delimiter: str = ",") -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.STATE_BYTES))
    return csv.reader(lines, delimiter=delimiter)


def _widened(row: list[str], width: int, own: int) -> list[str]:
    """With empty cells for the input's columns that only later rows brought."""
    return [*row[:-own], *[""] * (width - len(row)), *row[-own:]]


def _as_edits(line: Line) -> list[Edit]:
    """A Score's label may have been typed as a position, where the export shows the level's text."""
    cells, labels = line.given | line.ours, {LABEL_PREFIX + name: label for name, label in line.labels.items()}
    return as_edits(_id_of(cells), [*cells.items(), *labels.items()])


def _own_columns(meta: Meta) -> list[str]:
    answers = [prefix + name for name in meta.questions for prefix in (ANSWER_PREFIX, PROBABILITY_PREFIX)]
    labels = [f"{LABEL_PREFIX}{name}" for name in meta.questions]
    return [RESULT_COLUMN, DETAIL_COLUMN, *answers, *labels, SELECTION_COLUMN]


def _own_cells(result: RowResult, meta: Meta) -> list[str]:
    record, expected = result.record, result.record.expected or {}
    decoded = {each.rule.name: each.answer for each in result.rule_results}
    cells = [result.outcome, result.detail]
    for name in meta.questions:
        cells += _answer_cells(decoded.get(name) or saved_answer(record, name))
    cells += map(label_cell, map(expected.get, meta.questions), meta.questions.values(), strict=True)
    return [*cells, record.selection or ""]


def input_cells(row: Row | None, row_id: object) -> dict[str, str]:
    given: dict[str, Any] = dict(row.columns or {}) if row else {}
    if row and row.state != "" and not row.from_columns:
        given = {"state": row.state, **given}
    if row and isinstance(row.images, list | tuple) and not row.from_columns:
        given = {IMAGES_COLUMN: list(map(str, row.images)), **given}
    if not any(str(name).strip().casefold() == "id" for name in given):
        given = {"id": row_id, **given}
    return {str(name): "" if cell is None else cell_text(cell) for name, cell in given.items()}


def cell_text(cell: object) -> str:
    text = state_text(cell) if isinstance(cell, dict | list) else str(cell)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _answer_cells(answer: Answer | None) -> tuple[str, str]:
    if answer is None or answer.cannot_tell:
        return "" if answer is None else "cannot tell", ""
    said, probability = flat_answer(answer)
    shown = "" if probability is None else f"{probability:.4f}"
    if isinstance(said, bool):
        return "yes" if said else "no", shown
    return said if isinstance(said, str) else f"{said:.4f}", shown


def label_cell(label: object, question: object) -> str:
    if label is None:
        return ""
    if isinstance(label, bool):
        return "yes" if label else "no"
    if isinstance(question, Score) and isinstance(label, int) and 0 <= label < len(question.criteria):
        return state_text(question.criteria[label])
    return str(label)


def _parts(cells: Mapping[str, str]) -> list[list[tuple[str, str]]]:
    """A row's filled cells: the input with its labels, and the verdict, which a person may have corrected in place.

    They are checked apart, so that typing a label does not make the old verdict count as typed too.
    """
    return [[(name, cell) for name in names if (cell := cells[name])] for names in _columns_by_part(tuple(cells))]


@lru_cache(16)
def _columns_by_part(columns: tuple[str, ...]) -> tuple[list[str], list[str]]:
    checked = sorted(name for name in columns if name != _CHECK_COLUMN and not name.startswith(PROBABILITY_PREFIX))
    verdict = [name for name in checked if name in _VERDICT_COLUMNS or name.startswith(ANSWER_PREFIX)]
    return [name for name in checked if name not in verdict], verdict


def _checks(cells: Mapping[str, str]) -> list[str]:
    """The letter keeps a spreadsheet from taking one for a number."""
    return [f"c{checksum(part)}" for part in _parts(cells)]


def _id_of(cells: Mapping[str, str]) -> str:
    return next((cell for name, cell in cells.items() if name.strip().casefold() == "id"), "")


def _edits_in(path: Path) -> list[Edit]:
    """A spreadsheet may have saved the file with another delimiter, which the header shows."""
    lines = read_lines(path)
    first = next(lines)
    delimiter = re.search(f'{RESULT_COLUMN}"?(.)', first)
    reader = _reader(chain([first], lines), delimiter[1] if delimiter else ",")
    edits = []
    try:
        names = list(map(from_text_cell, next(reader)))
        for row in reader:
            cells: dict[str, str] = {}
            for name, cell in zip_longest(names, map(from_text_cell, row), fillvalue=""):
                cells[name] = cells.get(name, "") + cell  # columns that were added may have no name, or the same one
            written = cells.get(_CHECK_COLUMN, "").split("-")
            for part, check in zip(_parts(cells), _checks(cells), strict=True):
                if check not in written:
                    edits += as_edits(_id_of(cells), part)
    except csv.Error as error:
        raise InputError(str(error)) from None
    return edits


CSV_EXPORT = FileKind("an earlier export", starts_with(f'[^\r\n]*{RESULT_COLUMN}"?[,;\t|]'.encode()), _edits_in)
