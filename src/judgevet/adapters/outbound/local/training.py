"""Train a local model from labelled rows, and keep some rows aside to certify it on."""

import os
import random
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from judgevet.batch import Row, checked_rows, run_batch
from judgevet.batch.records import meta_path
from judgevet.batch.rows import AnyRow
from judgevet.errors import InputError, JudgevetError, needs_extra, writing
from judgevet.files import PathLike
from judgevet.questions import AnyQuestions, Questions, as_questions
from judgevet.state import state_fingerprint

from .manifest import MANIFEST_FILE, read_manifest
from .provider import LocalProvider
from .reports import TrainingReport

TRAINING_ROWS = 100_000
HOLDOUT_FILE = "holdout.jsonl"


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
    _require_replaceable(folder)
    with needs_extra("train"):
        from .learning import learn, require_readable
    labelled, total = _labelled_rows(rows, typed)
    require_readable(labelled, typed)
    kept, held_out = _split(labelled, holdout, seed)
    with writing("--output"):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            draft = Path(scratch, "model")
            draft.mkdir()
            manifest, reports = learn(kept, typed, draft, fast=fast, progress=progress)
            if held_out:
                progress("Judging the held-out rows")
                options = [*gate_options, "--provider", "local", "--model", os.fspath(output)]
                records = draft / HOLDOUT_FILE
                run_batch(held_out, typed, LocalProvider(draft), output=records, provider="local", gate_options=options)
            _publish(draft, folder, manifest.arrays_file)
    saved = os.path.join(output, HOLDOUT_FILE) if held_out else None
    return TrainingReport(
        manifest.id, os.fspath(output), total, len(kept), len(held_out), total - len(labelled), saved, reports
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


def _split(rows: list[Row], holdout: float, seed: int) -> tuple[list[Row], list[Row]]:
    """Rows to train on, shuffled, and rows to keep aside, in order. Copies of a state fall on the same side."""
    fingerprints = [state_fingerprint(row.state) for row in rows]
    states = sorted(set(fingerprints))
    random.Random(seed).shuffle(states)
    rank = {state: position for position, state in enumerate(states)}
    aside = min(round(holdout * len(states)), len(states) - 1)
    ranked = [(rank[fingerprint], row) for fingerprint, row in zip(fingerprints, rows, strict=True)]
    kept = sorted((each for each in ranked if each[0] >= aside), key=lambda each: each[0])
    return [row for _, row in kept], [row for position, row in ranked if position < aside]


def _require_replaceable(folder: Path) -> None:
    with writing("--output"):
        taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
    if taken:
        try:
            read_manifest(folder)
        except JudgevetError:
            raise InputError(
                "--output holds something that is not a trained model; give a new or empty folder"
            ) from None


def _publish(draft: Path, folder: Path, arrays_file: str) -> None:
    """A new folder appears whole. In one that exists, replacing model.json is the switch, and other files stay."""
    records = [HOLDOUT_FILE, meta_path(draft / HOLDOUT_FILE).name]
    ours = [name for name in (arrays_file, MANIFEST_FILE, *records) if (draft / name).exists()]
    if not folder.exists():
        for path in draft.glob(".*"):
            path.unlink()
        draft.rename(folder)
        return
    stale = {*records, *(path.name for path in folder.glob("arrays-*.safetensors"))}.difference(ours)
    for name in ours:
        (draft / name).replace(folder / name)
    for name in stale:
        (folder / name).unlink(missing_ok=True)
