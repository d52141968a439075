"""`judgevet train`: learn the questions from labelled rows."""

from dataclasses import replace
from typing import Annotated

from msgspec.structs import asdict

from judgevet.adapters.inbound.cli.display import status_line
from judgevet.adapters.inbound.cli.exits import emit, emit_json
from judgevet.adapters.inbound.cli.inputs import (
    FOLDER,
    JsonFlag,
    QuestionsFile,
    TableOptions,
    check_paths,
    read_questions,
)
from judgevet.adapters.inbound.cli.options import Argument, Option
from judgevet.adapters.inbound.cli.training_report import describe
from judgevet.documents import printable
from judgevet.errors import UsageError
from judgevet.local.training.run import train as train_model


def train(
    *,
    inputs: Annotated[
        list[str],
        Argument("Labelled rows: a file as for batch, or a folder with a sub-folder for each label.", "INPUT..."),
    ],
    questions_file: QuestionsFile,
    output: Annotated[str, Option("The model's folder. A model in it moves to DIR/earlier.", "DIR")],
    holdout: Annotated[float, Option("Rows kept out of training, for tune. 0 trains on every row.", "SHARE")] = 0.2,
    seed: Annotated[int, Option("Decides which rows are kept out.", "N")] = 0,
    fast: Annotated[bool, Option("Learn from embeddings and words only, even where a slower way is better.")] = False,
    encoder: Annotated[
        str | None,
        Option("base, large, multilingual, multilingual-large, a hub name or a folder. Default: by language.", "NAME"),
    ] = None,
    check_labels: Annotated[
        str | None, Option("Write the rows again, with the labels most likely wrong first.", "FILE.csv")
    ] = None,
    json_output: JsonFlag = False,
    table_options: TableOptions,
) -> None:
    """Train a local model on your own labels. Use it with --provider local --model DIR."""
    check_paths([*inputs, questions_file], [output, check_labels])
    questions = read_questions(questions_file)
    if table_options.wants_files(inputs) and not table_options.label:
        if len(questions) > 1:
            raise UsageError(f"say which question the sub-folders' names answer, with --label QUESTION={FOLDER}")
        table_options = replace(table_options, label=[f"{name}={FOLDER}" for name in questions])
    rows = table_options.rows(inputs, questions)
    with status_line() as progress:
        report = train_model(
            rows,
            questions,
            output,
            holdout=holdout,
            seed=seed,
            fast=fast,
            encoder=encoder,
            check_labels=check_labels,
            progress=progress,
            questions_file=questions_file,
        )
    if json_output:
        emit_json({**asdict(report), "state_columns": rows.state_columns}, indent=0)
    else:
        emit("\n".join(map(printable, [*rows.column_lines(), *describe(report, check_labels)])))
