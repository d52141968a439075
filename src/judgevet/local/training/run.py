"""Train a local model from labelled rows, and keep some rows aside to certify it on."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from judgevet.batch.loop import run_coroutine
from judgevet.batch.run import BatchRun, Pace
from judgevet.datasets.checking import checked_rows
from judgevet.datasets.rows import AnyRows, Row
from judgevet.errors import InputError, needs_extra, writing
from judgevet.files import PathLike
from judgevet.judge import Gate
from judgevet.local.provider import LocalProvider
from judgevet.local.training.folder import HOLDOUT_FILE, publish, require_replaceable
from judgevet.local.training.reports import TrainingReport
from judgevet.local.training.split import Split
from judgevet.providers.contract import adapt
from judgevet.questions import AnyQuestions, Questions, as_questions

TRAINING_ROWS = 100_000


def train(
    rows: AnyRows,
    questions: AnyQuestions,
    output: PathLike,
    *,
    holdout: float = 0.2,
    seed: int = 0,
    fast: bool = False,
    progress: Callable[[str], None] = lambda step: None,
    questions_file: str | None = None,
) -> TrainingReport:
    """Learn the `questions` from the labels of `rows`, into the folder `output`.

    A `holdout` share of the rows, drawn by `seed`, is never fitted on; their records are written for `tune`, with a
    note of `questions_file`. With `fast`, a question that can be learnt never uses the slow entailment model.
    `progress` is told each step in words.
    """
    typed = as_questions(questions)
    if not 0 <= holdout < 1:
        raise InputError("`holdout` must be a share of the rows, from 0 to below 1")
    folder = Path(os.path.realpath(output))
    require_replaceable(folder)
    with needs_extra("train"):
        from judgevet.local.training.learning import learn, require_readable
    labelled, total = _labelled_rows(rows, typed)
    require_readable(labelled, typed)
    split = Split(labelled, holdout, seed)
    held_out = split.held_out
    with writing("`output`"):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            draft = Path(scratch, "model")
            draft.mkdir()
            manifest, reports = learn(split, typed, draft, fast=fast, progress=progress)
            if held_out:
                progress("Judging the held-out rows")
                _write_holdout(held_out, typed, draft, {"questions": questions_file, "model": os.fspath(output)})
            earlier = publish(draft, folder)
    return TrainingReport(
        model=manifest.id,
        output=os.fspath(output),
        rows=total,
        trained=len(split.trained),
        held_out=len(held_out),
        unlabelled=total - len(labelled),
        near_copies=split.near_copies,
        holdout_records=os.path.join(output, HOLDOUT_FILE) if held_out else None,
        earlier_model=None if earlier is None else os.path.join(output, earlier),
        questions=reports,
    )


def _write_holdout(rows: list[Row], questions: Questions, folder: Path, opened_with: dict[str, str | None]) -> None:
    with BatchRun.of(Gate(questions), folder / HOLDOUT_FILE, opened_with) as run:
        run.spool.fill(rows)
        run_coroutine(run.ask(adapt(LocalProvider(folder)), Pace(), None, may_block=True))
        run.finish(())


def _labelled_rows(rows: AnyRows, questions: Questions) -> tuple[list[Row], int]:
    labelled, total = [], 0
    for row in checked_rows(rows, questions):
        total += 1
        if row.error is not None:
            raise InputError(row.error, kind=row.kind)
        if row.expected and not questions.keys().isdisjoint(row.expected):
            labelled.append(row)
        if len(labelled) > TRAINING_ROWS:
            raise InputError(f"the input is over the limit of {TRAINING_ROWS:,} labelled rows; train on a sample")
    if not labelled:
        raise InputError('no row has a label to learn from; add "expected", or name the columns with `labels`')
    return labelled, total
