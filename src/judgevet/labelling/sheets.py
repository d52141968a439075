"""Labelling in a spreadsheet: rows go out as CSV, and come back filled in."""

from collections.abc import Iterable, Sequence
from contextlib import closing

from judgevet.datasets.columns import IMAGES_COLUMN, LABEL_PREFIX, RESULT_COLUMN, SELECTION_COLUMN, fold
from judgevet.datasets.sources import read_rows
from judgevet.errors import located
from judgevet.files import PathLike
from judgevet.labelling.desk import Desk, Task
from judgevet.questions import Questions
from judgevet.records.flat import ANSWER_PREFIX
from judgevet.records.spreadsheet import Line, cell_text, label_cell, write_lines

SKIP = "?"
# Ids may be row numbers, which move when the input changes. The letter keeps a spreadsheet from making it a number.
_KEY_COLUMN, _KEY_MARK = "judgevet_row", "k"


def write_tasks(path: PathLike, tasks: Sequence[Task], desk: Desk, stage: str) -> None:
    """It may replace a sheet whose labels are all in the store."""
    questions, settled = desk.store.questions, desk.store.settled()
    answered = [
        _line(desk.task(key), questions, "", settled.get(key, False)) for key in {*settled, *desk.store.labels()}
    ]
    suggested = [ANSWER_PREFIX + name for name in questions if any(name in task.suggestions for task in tasks)]
    columns = [*suggested, *(LABEL_PREFIX + name for name in questions), RESULT_COLUMN, SELECTION_COLUMN, _KEY_COLUMN]
    with closing(write_lines(path, columns, answered)) as table:
        next(table)
        for task in tasks:
            table.send(_line(task, questions, stage))
        next(table, None)


def read_answers(path: PathLike, desk: Desk, encoding: str | None = None) -> int:
    """All of the file's labels are stored, or none. Returns how many rows had any."""
    count = 0
    with desk.store.changing():
        for row in read_rows(path, state_columns=["id"], encoding=encoding):
            typed = {name: label for name, label in (row.expected or {}).items() if str(label or "").strip()}
            if typed:
                cells = {fold(name): cell for name, cell in (row.columns or {}).items()}
                with located(row.place):
                    key = str(cells.get(_KEY_COLUMN) or "").removeprefix(_KEY_MARK) or desk.key_of(row.id)
                    desk.answer(key, None if _is_skip(typed.values(), desk.store.questions) else typed)
                count += 1
    return count


def _is_skip(labels: Iterable[object], questions: Questions) -> bool:
    is_a_label = any(SKIP in (question.criteria or ()) for question in questions.values())
    return not is_a_label and any(str(label).strip() == SKIP for label in labels)


def _line(task: Task, questions: Questions, stage: str, is_skipped: bool = False) -> Line:
    state = task.state
    as_columns = isinstance(state, dict) and not any(
        fold(name).startswith(("id", "expected", "judgevet", "answer.")) for name in state
    )
    given = {"id": task.id, **(state if isinstance(state, dict) and as_columns else {"state": state})}
    if task.images:
        given[IMAGES_COLUMN] = list(map(str, task.images))
    ours = {ANSWER_PREFIX + name: label_cell(label, questions[name]) for name, label in task.suggestions.items()}
    for name, question in questions.items():
        ours[LABEL_PREFIX + name] = SKIP if is_skipped else label_cell(task.labels.get(name), question)
    ours |= {
        RESULT_COLUMN: stage,
        SELECTION_COLUMN: "" if stage == "check" else "teach",
        _KEY_COLUMN: _KEY_MARK + task.key,
    }
    return Line({name: cell_text(cell) for name, cell in given.items()}, ours, task.labels)
