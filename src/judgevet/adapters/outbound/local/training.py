"""Train a local model from labelled rows, and keep some rows aside to certify it on."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from judgevet.batch import Row, checked_rows, run_batch
from judgevet.batch.rows import AnyRow
from judgevet.errors import InputError, needs_extra, writing
from judgevet.files import PathLike
from judgevet.questions import AnyQuestions, Questions, as_questions

from .folder import HOLDOUT_FILE, publish, require_replaceable
from .provider import LocalProvider
from .reports import TrainingReport
from .split import Split

TRAINING_ROWS = 100_000


def train(
    rows: Iterable[AnyRow],
    questions: AnyQuestions,
    output: PathLike,
    *,
    holdout: float = 0.2,
    seed: int = 0,
    fast: bool = False,
    progress: Callable[[str], None] = lambda step: None,
    gate_options: Sequence[str] = (),
) -> TrainingReport:
    """Learn the questions from the rows' `expected` labels, into the folder `output`.

    A random `holdout` share of the rows is never fitted on; their records are written for `tune`. With `fast`, a
    question that can be learnt never uses the slow entailment model. `gate_options` go into the gate command that
    `tune` prints.
    """
    typed = as_questions(questions)
    if not 0 <= holdout < 1:
        raise InputError("--holdout must be a share of the rows, from 0 to below 1")
    folder = Path(os.path.realpath(output))
    require_replaceable(folder)
    with needs_extra("train"):
        from .learning import learn, require_readable
    labelled, total = _labelled_rows(rows, typed)
    require_readable(labelled, typed)
    split = Split(labelled, holdout, seed)
    held_out = split.held_out
    with writing("--output"):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            draft = Path(scratch, "model")
            draft.mkdir()
            manifest, reports = learn(split, typed, draft, fast=fast, progress=progress)
            if held_out:
                progress("Judging the held-out rows")
                options = [*gate_options, "--provider", "local", "--model", os.fspath(output)]
                records = draft / HOLDOUT_FILE
                run_batch(held_out, typed, LocalProvider(draft), output=records, provider="local", gate_options=options)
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


def _labelled_rows(rows: Iterable[AnyRow], questions: Questions) -> tuple[list[Row], int]:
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
        raise InputError('no row has a label to learn from; add "expected", or give --label QUESTION=COLUMN')
    return labelled, total
