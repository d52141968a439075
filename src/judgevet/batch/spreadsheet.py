"""Results as a CSV file that is safe to open, can be labelled, and reads back in as an input."""

import csv
import io
import os
import tempfile
from collections.abc import Mapping
from typing import Any

import msgspec

from judgevet.answers import ChoiceAnswer, NoulAnswer
from judgevet.batch.columns import LABEL_PREFIX, RESULT_COLUMN, SELECTION_COLUMN, as_text_cell
from judgevet.batch.records import Meta
from judgevet.batch.rows import checked_rows
from judgevet.batch.scoring import RowResult, Sink, decode_answer
from judgevet.batch.sources import read_rows
from judgevet.documents import encode, fingerprint
from judgevet.errors import InputError, OutputError
from judgevet.files import PathLike, replacing
from judgevet.questions import Score
from judgevet.state import state_text

_CHECK_COLUMN = "judgevet_check"


def write_csv(path: PathLike, meta: Meta) -> Sink:
    typed_in = _labels_typed_into(path, meta)
    header: dict[str, None] = {}
    # The header is known only at the end, since JSON rows can differ in their fields.
    with replacing(path) as file, tempfile.TemporaryFile() as body:
        while (result := (yield)) is not None:
            given, ours = _cells(result, meta)
            header.update(dict.fromkeys(given))
            typed_in.discard((str(result.id), ours[_CHECK_COLUMN]))
            body.write(encode(given | ours) + b"\n")
        if typed_in:
            raise OutputError(f"{path} holds labels that this export would erase; give another name")
        own = _own_columns(meta)
        names = [name for name in header or ["id"] if name not in own] + own
        # The byte order mark tells Excel that this is UTF-8. Quotes keep a cell whole where ";" is the delimiter.
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        writer.writerow(map(as_text_cell, names))
        body.seek(0)
        for cells in map(msgspec.json.decode, body):
            writer.writerow([as_text_cell(cells.get(name, "")) for name in names])
        text.detach()


def _own_columns(meta: Meta) -> list[str]:
    answers = [f"{part}.{name}" for name in meta.questions for part in ("answer", "probability")]
    labels = [f"{LABEL_PREFIX}{name}" for name in meta.questions]
    return [RESULT_COLUMN, "judgevet_detail", *answers, *labels, SELECTION_COLUMN, _CHECK_COLUMN]


def _cells(result: RowResult, meta: Meta) -> tuple[dict[str, str], dict[str, str]]:
    row, record = result.row, result.record
    given: dict[str, Any] = dict(row.columns or {}) if row else {}
    if row and row.error is None and not row.from_columns:
        given = {"state": row.state, **given}
    if not any(str(name).strip().casefold() == "id" for name in given):
        given = {"id": result.id, **given}
    answers = [cell for name in meta.questions for cell in _answer_cells((record.answers or {}).get(name))]
    labels = _label_cells(record.expected, meta)
    ours = [result.outcome, result.detail, *answers, *labels, record.selection or "", _check(labels)]
    texts = {str(name): "" if cell is None else _cell_text(cell) for name, cell in given.items()}
    return texts, dict(zip(_own_columns(meta), ours, strict=True))


def _cell_text(cell: object) -> str:
    text = state_text(cell) if isinstance(cell, dict | list) else str(cell)
    return text.encode(errors="backslashreplace").decode()


def _answer_cells(sent: msgspec.Raw | None) -> tuple[str, str]:
    """The answer, and a probability to sort by: of yes, of the selected label, or of the likeliest level."""
    try:
        answer = decode_answer(sent or b"")
    except msgspec.DecodeError:
        return "", ""
    if isinstance(answer, NoulAnswer):
        return "yes" if answer.noul > 0.5 else "no", f"{answer.noul:.4f}"
    said = answer.choice if isinstance(answer, ChoiceAnswer) else f"{answer.score:.4f}"
    return said, f"{max(answer.probabilities.values()):.4f}" if answer.probabilities else ""


def _label_cell(label: object, question: object) -> str:
    if isinstance(label, bool):
        return "yes" if label else "no"
    if isinstance(question, Score) and isinstance(label, int) and 0 <= label < len(question.criteria):
        return state_text(question.criteria[label])
    return "" if label is None else str(label)


def _label_cells(expected: Mapping[str, Any] | None, meta: Meta) -> list[str]:
    return [_label_cell((expected or {}).get(name), question) for name, question in meta.questions.items()]


def _check(labels: list[str]) -> str:
    """Tells the labels that were exported from ones that a person has changed since. The letter keeps it text."""
    return f"c{fingerprint(labels)[:7]}"


def _labels_typed_into(path: PathLike, meta: Meta) -> set[tuple[str, str]]:
    """The rows of an earlier export whose labels exist nowhere else, unless the new export has them too."""
    if not os.path.isfile(path):
        return set()
    try:
        return {
            (str(row.id), check)
            for row in checked_rows(read_rows(path, state_columns=[RESULT_COLUMN]), meta.questions)
            if row.expected
            and (check := _check(_label_cells(row.expected, meta))) != (row.columns or {}).get(_CHECK_COLUMN)
        }
    except InputError:
        raise OutputError(f"{path} has been edited, and this export would erase that; give another name") from None
