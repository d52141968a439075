"""`judgevet train`: learn the questions from labelled rows."""

import shlex
import sys
from collections.abc import Iterator
from typing import Annotated

from msgspec.structs import asdict

from judgevet.adapters.inbound.cli.display import table
from judgevet.adapters.inbound.cli.exits import emit, emit_json
from judgevet.adapters.inbound.cli.inputs import JsonFlag, QuestionsFile, TableOptions, check_paths, read_questions
from judgevet.adapters.inbound.cli.options import Argument, Option
from judgevet.documents import printable
from judgevet.local.training.reports import RARE, QuestionReport, TrainingReport
from judgevet.local.training.run import train as train_model

_LABELS_SHOWN = 8

_ROWS_TIMES_BOUND = 30


def train(
    *,
    inputs: Annotated[
        list[str], Argument("Labelled rows: JSON Lines, CSV, TSV, Parquet, xlsx, or - for stdin.", "INPUT...")
    ],
    questions_file: QuestionsFile,
    output: Annotated[str, Option("The model's folder. A model in it moves to DIR/earlier.", "DIR")],
    holdout: Annotated[float, Option("Rows kept out of training, for tune. 0 trains on every row.", "SHARE")] = 0.2,
    seed: Annotated[int, Option("Decides which rows are kept out.", "N")] = 0,
    fast: Annotated[bool, Option("Learn from embeddings and words only, even where a slower way is better.")] = False,
    json_output: JsonFlag = False,
    table_options: TableOptions,
) -> None:
    """Train a local model on your own labels. Use it with --provider local --model DIR."""
    check_paths([*inputs, questions_file], [output])
    questions = read_questions(questions_file)

    def progress(step: str) -> None:
        if sys.stderr.isatty() and not json_output:
            emit(f"{printable(step)}...", err=True)

    rows = table_options.rows(inputs, questions)
    report = train_model(
        rows,
        questions,
        output,
        holdout=holdout,
        seed=seed,
        fast=fast,
        progress=progress,
        questions_file=questions_file,
    )
    if json_output:
        emit_json({**asdict(report), "state_columns": rows.state_columns}, indent=0)
    else:
        emit("\n".join(map(printable, [*rows.column_lines(), *_describe(report)])))


def _describe(report: TrainingReport) -> Iterator[str]:
    skipped = f", skipped {report.unlabelled:,} with no label" if report.unlabelled else ""
    yield f"Trained {report.model} on {report.trained:,} rows; held out {report.held_out:,}{skipped}."
    if report.near_copies:
        yield f"{report.near_copies:,} states are near copies of another, and stay on its side of the holdout."
    if report.earlier_model:
        yield f"The model that was in this folder is now in {report.earlier_model}."
    yield ""
    yield "Accuracy:"
    header = ("question", "examples", "method", "cross-validated", "zero-shot")
    yield from table([header, *(_row(name, question) for name, question in report.questions.items())])
    yield ""
    for name, question in report.questions.items():
        yield from (f"{name}: {note}" for note in _notes(question))
    yield f"Use it with: --provider local --model {shlex.quote(report.output)}"
    if report.holdout_records is None:
        yield "No rows were held out. To certify a policy, run batch on other labelled rows, then tune."
    else:
        bound = next((bound for bound in (0.05, 0.1, 0.2) if bound * report.held_out >= _ROWS_TIMES_BOUND), 0.3)
        if bound > 0.05:
            yield f"A bound of 0.05 usually takes about {_ROWS_TIMES_BOUND * 20} held-out rows."
        yield "Certify a policy on the held-out rows:"
        records = shlex.quote(report.holdout_records)
        yield f"  judgevet tune {records} --policy policy.json --max-error {bound} --holdout 0 --output certified.json"


def _row(name: str, question: QuestionReport) -> tuple[str, ...]:
    figures = ("-", "-")
    if question.examples:
        figures = (f"{question.accuracy:.3f}", f"{question.zero_shot_accuracy:.3f} on {question.zero_shot_rows:,} rows")
    return (printable(name), f"{question.examples:,}", question.method, *figures)


def _notes(question: QuestionReport) -> Iterator[str]:
    if question.method == "zero-shot":
        yield "keeps the zero-shot answer, since these labels teach nothing better"
    if question.unlabelled:
        yield f"{question.unlabelled:,} training rows have no label for it"
    for labels, note in ((question.unseen_labels, "no example"), (question.rare_labels, f"under {RARE} examples")):
        if labels:
            more = f" and {len(labels) - _LABELS_SHOWN} more" if len(labels) > _LABELS_SHOWN else ""
            yield f"{note} of {', '.join(map(repr, labels[:_LABELS_SHOWN]))}{more}"
