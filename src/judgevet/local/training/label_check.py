"""The input again as a CSV file, with the labels that are most likely wrong first. It can be corrected and trained on.

Held-out rows get no answer. Correcting just those that the model disagrees with would flatter it in the certificate.
"""

from collections.abc import Container, Mapping, Sequence
from contextlib import closing

from judgevet.datasets.columns import LABEL_PREFIX, RESULT_COLUMN, fold
from judgevet.datasets.rows import Row
from judgevet.files import PathLike
from judgevet.local.training.doubts import Doubt
from judgevet.questions import Questions
from judgevet.records.flat import ANSWER_PREFIX, DETAIL_COLUMN, PROBABILITY_PREFIX
from judgevet.records.spreadsheet import Line, input_cells, label_cell, write_lines


def write_label_check(
    path: PathLike,
    rows: Sequence[Row],
    questions: Questions,
    doubts: Mapping[str, Mapping[object, Doubt]],
    held_out: Container[object],
) -> None:
    def doubts_of(row: Row) -> dict[str, Doubt]:
        return {name: by_id[row.id] for name, by_id in doubts.items() if row.id in by_id}

    def belief(row: Row) -> float:
        return min((doubt.of_label for doubt in doubts_of(row).values()), default=2)

    answers = [prefix + name for name in questions for prefix in (ANSWER_PREFIX, PROBABILITY_PREFIX)]
    with closing(write_lines(path, [*answers, RESULT_COLUMN, DETAIL_COLUMN])) as table:
        next(table)
        for row in sorted(rows, key=belief):
            table.send(_line(row, questions, doubts_of(row), row.id in held_out))
        next(table, None)


def _line(row: Row, questions: Questions, doubts: Mapping[str, Doubt], is_held_out: bool) -> Line:
    given = {name: cell for name, cell in input_cells(row, row.id).items() if fold(name) != "expected"}
    labels = row.expected or {}
    for name in {**questions, **labels}:
        # A label that came from a column is corrected there, so that the same options read the file back.
        if name not in row.label_columns:
            given[LABEL_PREFIX + name] = label_cell(labels.get(name), questions.get(name))
    ours = {DETAIL_COLUMN: row.error or ""}
    for name, doubt in doubts.items():
        ours[ANSWER_PREFIX + name] = label_cell(doubt.answer, questions[name])
        ours[PROBABILITY_PREFIX + name] = f"{doubt.probability:.4f}"
    if differing := [name for name, doubt in doubts.items() if doubt.answer != doubt.label]:
        likely = any(doubts[name].is_likely_wrong for name in differing)
        ours[RESULT_COLUMN] = "likely wrong" if likely else "doubtful"
        ours[DETAIL_COLUMN] = f"the model would answer {', '.join(differing)} otherwise"
    else:
        ours[RESULT_COLUMN] = "agrees" if doubts else "held out" if is_held_out else "not checked"
    return Line(given, ours, labels)
