"""Train a local model from labelled rows, and keep some rows aside to certify it on."""

import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from judgevet.batch.loop import run_coroutine
from judgevet.batch.run import BatchRun, Pace
from judgevet.datasets.checking import checked_rows
from judgevet.datasets.rows import AnyRows, Row
from judgevet.errors import InputError, located, needs_extra, writing
from judgevet.files import PathLike
from judgevet.judge import Gate
from judgevet.local.engine.naming import pretrained
from judgevet.local.provider import LocalProvider
from judgevet.local.training.folder import HOLDOUT_FILE, publish, require_replaceable
from judgevet.local.training.reports import TrainingReport
from judgevet.outputs import require_own_kind
from judgevet.providers.contract import adapt
from judgevet.questions import AnyQuestions, Questions, as_questions
from judgevet.records.spreadsheet import CSV_EXPORT

TRAINING_ROWS = 100_000


def train(
    rows: AnyRows,
    questions: AnyQuestions,
    output: PathLike,
    *,
    holdout: float = 0.2,
    seed: int = 0,
    fast: bool = False,
    encoder: PathLike | None = None,
    check_labels: PathLike | None = None,
    progress: Callable[[str], None] = lambda step: None,
    questions_file: str | None = None,
) -> TrainingReport:
    """Learn the `questions` from the labels of `rows`, into the folder `output`.

    A `holdout` share of the rows, drawn by `seed`, is never fitted on; their records are written for `tune`, with a
    note of `questions_file`. With `fast`, the slow entailment model is not tried. `encoder` is the short name, hub name
    or folder of an embedding model; by default the rows' languages decide. `check_labels` names a CSV file for the
    rows, with the labels most likely wrong first. `progress` is told each step in words.
    """
    typed = as_questions(questions)
    if not 0 <= holdout < 1:
        raise InputError("`holdout` must be a share of the rows, from 0 to below 1")
    folder = Path(os.path.realpath(output))
    require_replaceable(folder)
    if check_labels is not None:
        _require_place_for_table(check_labels)
    with needs_extra("train"):
        from judgevet.local.training.label_check import write_label_check
        from judgevet.local.training.learning import Learning, require_askable
    require_askable(typed)
    every_row = _read(rows, typed, keep_unlabelled=check_labels is not None)
    labelled = [row for row in every_row if row is not None and _is_labelled(row, typed)]
    with located("`encoder`"):
        chosen = None if encoder is None else pretrained(os.fspath(encoder), "embedding")
    learning = Learning(labelled, chosen, progress)
    split = learning.split(holdout, seed)
    held_out = split.held_out
    with writing("`output`"):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            draft = Path(scratch, "model")
            draft.mkdir()
            manifest, reports, doubts = learning.learn(split, typed, draft, fast=fast)
            if held_out:
                progress("Judging the held-out rows")
                opened_with = {"questions": questions_file, "model": os.fspath(output)}
                write_answers(held_out, split.copies, typed, draft, draft / HOLDOUT_FILE, opened_with)
            if check_labels is not None:
                kept = [row for row in every_row if row is not None]
                write_label_check(check_labels, kept, typed, doubts, {row.id for row in held_out})
            earlier = publish(draft, folder)
    return TrainingReport(
        model=manifest.id,
        output=os.fspath(output),
        rows=len(every_row),
        trained=len(split.trained),
        held_out=len(held_out),
        unlabelled=len(every_row) - len(labelled),
        left_out=[str(row.error) for row in learning.left_out],
        near_copies=split.near_copies,
        encoder=manifest.features.encoder.source if manifest.features.fields else None,
        image_encoder=pictures.encoder.source if (pictures := manifest.features.pictures) else None,
        unread_languages=learning.other_languages and manifest.features.encoder.languages == ("en",),
        fields=list(manifest.features.fields),
        holdout_records=os.path.join(output, HOLDOUT_FILE) if held_out else None,
        earlier_model=None if earlier is None else os.path.join(output, earlier),
        questions=reports,
    )


def write_answers(
    rows: list[Row],
    families: Mapping[str, str],
    questions: Questions,
    model: Path,
    output: Path,
    opened_with: Mapping[str, object] | None = None,
) -> None:
    with BatchRun.of(Gate(questions), output, opened_with) as run:
        run.spool.fill(rows)
        run.families = families
        run_coroutine(run.ask(adapt(LocalProvider(model)), Pace(), None, may_block=True))
        run.finish(())


def _require_place_for_table(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".csv" or not Path(path).parent.is_dir():
        raise InputError("`check_labels` must name a .csv file, in a folder that exists")
    require_own_kind(path, CSV_EXPORT)


def _is_labelled(row: Row, questions: Questions) -> bool:
    return not questions.keys().isdisjoint(row.expected or ())


def _read(rows: AnyRows, questions: Questions, *, keep_unlabelled: bool) -> list[Row | None]:
    """An unlabelled row that is not kept is None."""
    found: list[Row | None] = []
    labelled = 0
    for row in checked_rows(rows, questions):
        if row.error is not None and not row.images:
            raise InputError(row.error, kind=row.kind)
        labelled += _is_labelled(row, questions)
        found.append(row if keep_unlabelled or _is_labelled(row, questions) else None)
        if labelled > TRAINING_ROWS:
            raise InputError(f"the input is over the limit of {TRAINING_ROWS:,} labelled rows; train on a sample")
    if not labelled:
        raise InputError('no row has a label to learn from; add "expected", or name the columns with `labels`')
    return found
