"""Options that name inputs, and reading them so that an error says which one is at fault."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from judgevet import limits
from judgevet.adapters.inbound.cli.options import Option
from judgevet.documents import load_json
from judgevet.errors import UsageError, located
from judgevet.files import META_SUFFIX, SPARE_SUFFIX, STDIN, read_text
from judgevet.judge import Gate
from judgevet.policy import Policy, ValidatedPolicy
from judgevet.policy_json import parse_policy, policy_from_json
from judgevet.questions import Question, Questions, parse_questions

if TYPE_CHECKING:
    from judgevet.batch import Row


_QUESTIONS = Option("The questions, as JSON.", "FILE")
_POLICY = Option("The rules that the answers must meet, as JSON.", "FILE")
QuestionsFile = Annotated[str, _QUESTIONS]
OptionalQuestionsFile = Annotated[str | None, _QUESTIONS]
OptionalPolicyFile = Annotated[str | None, _POLICY]
GateFolder = Annotated[str | None, Option("A gate folder, which gives the questions, policy and model.", "DIR")]
JsonFlag = Annotated[bool, Option("Print JSON; an error is one JSON line on stderr.", flag="--json")]

FOLDER = "folder"
_BESIDE_RECORDS = (META_SUFFIX, SPARE_SUFFIX)
_TABLE = "Reading the input"
Encoding = Annotated[str | None, Option("For input that is not UTF-8 and has no byte order mark.", "NAME", _TABLE)]
StateFormatOption = Annotated[
    Literal["text", "json"] | None,
    Option("By default an object or array is JSON, and anything else is text.", group=_TABLE),
]


class InputRows(Iterator["Row"]):
    """Rows that note, as they are read, which columns their states come from."""

    def __init__(self, rows: Iterator[Row]) -> None:
        self._rows = rows
        self._seen: dict[tuple[str, ...], None] = {}

    def __next__(self) -> Row:
        row = next(self._rows)
        self._seen[row.state_columns] = None
        return row

    @property
    def state_columns(self) -> list[str]:
        return list(dict.fromkeys(name for names in self._seen for name in names))

    def column_lines(self) -> list[str]:
        """A sentence that names the columns, or none where each file is a state."""
        names = self.state_columns
        noun = "column" if len(names) == 1 else "columns"
        return [f"The state is read from the {noun} {', '.join(map(repr, names))}."] if names else []


@dataclass(frozen=True)
class TableOptions:
    id_column: Annotated[str | None, Option("Default: id, or the row's number.", "COLUMN", _TABLE)] = None
    state_column: Annotated[
        list[str] | None, Option("Default: state or text. Several make an object.", "COLUMN", _TABLE)
    ] = None
    label: Annotated[
        list[str] | None,
        Option(
            "The column of a question's labels. QUESTION=folder takes sub-folders' names.", "QUESTION=COLUMN", _TABLE
        ),
    ] = None
    image_column: Annotated[list[str] | None, Option("A column of pictures' paths.", "COLUMN", _TABLE)] = None
    image_folder: Annotated[
        str | None, Option("Where those paths start. Default: beside the input.", "DIR", _TABLE)
    ] = None
    sheet: Annotated[str | None, Option("A workbook's sheet.", "NAME", _TABLE)] = None
    files: Annotated[bool, Option("Each input file is one state. Implied by a folder.", group=_TABLE)] = False
    encoding: Encoding = None
    state_format: StateFormatOption = None

    def wants_files(self, inputs: Sequence[str]) -> bool:
        from judgevet.datasets.parquet import holds_parquet

        return self.files or any(os.path.isdir(path) and not holds_parquet(path) for path in inputs)

    def rows(self, inputs: Sequence[str], questions: Questions | None, outputs: Sequence[str] = ()) -> InputRows:
        """`outputs` are left out of a folder's files, along with what judgevet keeps beside them."""
        return InputRows(self._read(inputs, questions, outputs))

    def _read(self, inputs: Sequence[str], questions: Questions | None, outputs: Sequence[str]) -> Iterator[Row]:
        from judgevet.batch import read_files, read_rows

        labels = self._labels(questions)
        if not self.wants_files(inputs):
            return read_rows(
                *inputs,
                id_column=self.id_column,
                state_columns=self.state_column or (),
                labels=labels,
                image_columns=self.image_column or (),
                image_folder=self.image_folder,
                encoding=self.encoding,
                sheet=self.sheet,
                state_format=self.state_format,
            )
        for_tables = self.id_column or self.state_column or self.image_column or self.image_folder or self.sheet
        if for_tables or list(labels.values()) not in ([], [FOLDER]):
            raise UsageError("column options are for tables; with --files or a folder, each file is one state")
        own = {os.path.realpath(output) + suffix for output in outputs for suffix in ("", *_BESIDE_RECORDS)}
        return read_files(
            *dict.fromkeys(inputs),
            encoding=self.encoding,
            state_format=self.state_format,
            skip=lambda path: os.path.realpath(path) in own,
            label=next(iter(labels), None),
        )

    def _labels(self, questions: Questions | None) -> dict[str, str]:
        labels = {}
        for pair in self.label or ():
            question, _, column = pair.partition("=")
            if questions is None:
                raise UsageError("--label needs --questions-file")
            if question not in questions or question in labels or not column:
                raise UsageError(f"--label takes QUESTION=COLUMN, once for any of: {', '.join(questions)}")
            labels[question] = column
        return labels


def read_questions(path: str) -> dict[str, Question]:
    with located("--questions-file"):
        return parse_questions(read_text(path, limits.DEFINITION_BYTES))


def read_policy(path: str, questions: Questions, option: str = "--policy") -> ValidatedPolicy:
    with located(option):
        return parse_policy(read_text(path, limits.DEFINITION_BYTES), questions)


def read_intent(path: str) -> Policy:
    """Any certificate is dropped unread: tuning again is the cure for a stale one."""
    with located("--policy"):
        document = load_json(read_text(path, limits.DEFINITION_BYTES))
        if isinstance(document, dict):
            document.pop("certificate", None)
        return policy_from_json(document)


def read_gate(questions_file: str, policy_file: str | None) -> Gate:
    questions = read_questions(questions_file)
    return Gate(questions, None if policy_file is None else read_policy(policy_file, questions))


def check_paths(reads: Sequence[str | None], writes: Sequence[str | None] = ()) -> None:
    if list(reads).count(STDIN) > 1:
        raise UsageError("only one input can be read from stdin")
    if STDIN in writes:
        raise UsageError("an output must be a file; use --json for stdout")
    written = [os.path.realpath(path) for path in writes if path is not None]
    kept = [os.path.realpath(path) for path in reads if path]
    kept += [path + suffix for path in (*kept, *written) for suffix in _BESIDE_RECORDS]
    if len(set(written)) < len(written) or not set(kept).isdisjoint(written):
        raise UsageError("an output would overwrite an input or another output; give it another name")
