"""Results as a CSV file that is safe to open, can be labelled, and reads back in as an input."""

import csv
import io
import os
import tempfile
from contextlib import suppress
from typing import Any

import msgspec

from judgevet.answers import ChoiceAnswer, NoulAnswer
from judgevet.batch.columns import LABEL_PREFIX, RESULT_COLUMN, SELECTION_COLUMN, as_text_cell
from judgevet.batch.records import Meta
from judgevet.batch.scoring import RowResult, Sink, decode_answer
from judgevet.batch.sources import read_rows
from judgevet.documents import encode
from judgevet.errors import InputError, OutputError
from judgevet.files import PathLike, replacing
from judgevet.questions import Score
from judgevet.state import state_text


def write_csv(path: PathLike, meta: Meta) -> Sink:
    labels_before = _labels_in(path)
    labels = 0
    header: dict[str, None] = {}
    # The header is known only at the end, since JSON rows can differ in their fields.
    with replacing(path) as file, tempfile.TemporaryFile() as body:
        while (result := (yield)) is not None:
            given, ours = _cells(result, meta)
            header.update(dict.fromkeys(given))
            labels += sum(bool(cell) for name, cell in ours.items() if name.startswith(LABEL_PREFIX))
            body.write(encode(given | ours) + b"\n")
        if labels < labels_before:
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
    answers = [f"answer.{name}" for name in meta.questions]
    labels = [f"{LABEL_PREFIX}{name}" for name in meta.questions]
    return [RESULT_COLUMN, "judgevet_detail", *answers, *labels, SELECTION_COLUMN]


def _cells(result: RowResult, meta: Meta) -> tuple[dict[str, str], dict[str, str]]:
    row, record = result.row, result.record
    given: dict[str, Any] = dict(row.columns or {}) if row else {}
    if row and row.state and not row.from_columns:
        given = {"state": row.state, **given}
    if not any(str(name).strip().casefold() == "id" for name in given):
        given = {"id": result.id, **given}
    answers = [_answer_cell((record.answers or {}).get(name)) for name in meta.questions]
    labels = [_label_cell((record.expected or {}).get(name), asked) for name, asked in meta.questions.items()]
    ours = [result.outcome, result.detail, *answers, *labels, record.selection or ""]
    texts = {str(name): "" if cell is None else _cell_text(cell) for name, cell in given.items()}
    return texts, dict(zip(_own_columns(meta), ours, strict=True))


def _cell_text(cell: object) -> str:
    text = state_text(cell) if isinstance(cell, dict | list) else str(cell)
    return text.encode(errors="backslashreplace").decode()


def _answer_cell(sent: msgspec.Raw | None) -> str:
    with suppress(msgspec.DecodeError):
        answer = decode_answer(sent or b"")
        if isinstance(answer, ChoiceAnswer):
            return answer.choice
        return str(answer.noul if isinstance(answer, NoulAnswer) else answer.score)
    return ""


def _label_cell(label: object, question: object) -> str:
    if isinstance(label, bool):
        return "yes" if label else "no"
    if isinstance(question, Score) and isinstance(label, int) and 0 <= label < len(question.criteria):
        return state_text(question.criteria[label])
    return "" if label is None else str(label)


def _labels_in(path: PathLike) -> int:
    """How many labels a file holds that is about to be replaced. Only an earlier export may be."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return 0
    try:
        rows = read_rows(path, state_columns=[RESULT_COLUMN])
        return sum(bool(label.strip()) for row in rows for label in (row.expected or {}).values())
    except InputError:
        raise OutputError(f"{path} exists and is not an earlier export; give another name") from None
