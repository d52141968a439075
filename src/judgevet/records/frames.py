"""Records as a pandas, Polars or Arrow frame."""

import re
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any, Literal, get_args

from judgevet.answers import misfit
from judgevet.datasets.columns import LABEL_PREFIX, RESULT_COLUMN
from judgevet.datasets.labels import Label, LabelReader
from judgevet.errors import InputError, MissingExtraError
from judgevet.judge import Gate
from judgevet.policy_json import policy_from_json
from judgevet.questions import AnyQuestions, Choice, Noul, Question
from judgevet.records.flat import ANSWER_PREFIX, DETAIL_COLUMN, PROBABILITY_PREFIX, flat_answer, saved_answer
from judgevet.records.format import Record
from judgevet.records.replaying import AnyPolicy, AnyRecords, as_records
from judgevet.records.scoring import Scorer

Backend = Literal["pandas", "polars", "pyarrow"]

_ERROR_COLUMN = "judgevet_error"
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # one that fits in 64 bits, and loses no leading zero


def to_frame(
    records: AnyRecords,
    policy: AnyPolicy | None = None,
    *,
    questions: AnyQuestions | None = None,
    backend: Backend = "pandas",
) -> Any:
    """A frame with one row for each of the `records`, which are a records file or dicts of the same shape.

    `policy` gives the outcomes. It defaults to the one saved with the records; with neither, a row is "answered".
    `questions` are needed only for records that do not come with theirs. `backend` is the library whose frame is made.

    The columns are id, judgevet_result, judgevet_detail and judgevet_error; and for each question answer.QUESTION,
    probability.QUESTION, probability.QUESTION.LABEL for each label or level's position, and expected.QUESTION.
    """
    if backend not in get_args(Backend):
        raise InputError(f"the backend must be one of {', '.join(get_args(Backend))}")
    if find_spec(backend) is None:
        raise MissingExtraError(f"this needs {backend}: run pip install {backend}, or choose another backend")
    saved = as_records(records, questions)
    if policy is None and saved.meta is not None and saved.meta.policy is not None:
        policy = policy_from_json(saved.meta.policy)
    scorer = Scorer(Gate(saved.questions, policy), saved.source)
    by_question = [_QuestionColumns(name, question) for name, question in saved.questions.items()]
    types: dict[str, type] = dict.fromkeys(("id", RESULT_COLUMN, DETAIL_COLUMN, _ERROR_COLUMN), str)
    for each in by_question:
        if clashes := types.keys() & each.types.keys():
            raise InputError(f"two questions would share the column {min(clashes)!r}; rename one of them")
        types |= each.types

    columns: dict[str, list[Any]] = {name: [] for name in types}
    for result in map(scorer.score, saved):
        values: list[object] = [str(result.id), result.outcome, result.detail or None, result.error]
        for each in by_question:
            values += each.values(result.record)
        for column, value in zip(columns.values(), values, strict=True):
            column.append(value)
    # A table's ids are read as text. As numbers again, they can be joined with the frame that they came from.
    if all(map(_WHOLE_NUMBER.fullmatch, columns["id"])):
        columns["id"], types["id"] = list(map(int, columns["id"])), int
    return _native_frame(columns, types, backend)


class _QuestionColumns:
    def __init__(self, name: str, question: Question) -> None:
        self._name = name
        self._question = question
        self._labels = LabelReader(name, question)
        self._options: Iterable[str | int]
        answer_type: type
        label_type: type
        if isinstance(question, Noul):
            self._options, answer_type, label_type = (), bool, bool
        elif isinstance(question, Choice):
            self._options, answer_type, label_type = question.criteria, str, str
        else:
            self._options, answer_type, label_type = range(len(question.criteria)), float, int
        self.types: dict[str, type] = {
            ANSWER_PREFIX + name: answer_type,
            PROBABILITY_PREFIX + name: float,
            **{f"{PROBABILITY_PREFIX}{name}.{option}": float for option in self._options},
            LABEL_PREFIX + name: label_type,
        }

    def values(self, record: Record) -> list[object]:
        """In the order of `types`. "Cannot tell" is left blank, as is what does not fit the question."""
        answer = saved_answer(record, self._name)
        if answer is None or answer.cannot_tell or misfit(self._question, answer):
            answer = None
        shares = getattr(answer, "probabilities", None) or {}
        return [*flat_answer(answer), *map(shares.get, self._options), self._label(record)]

    def _label(self, record: Record) -> Label | None:
        try:
            return self._labels.read((record.expected or {}).get(self._name))
        except InputError:
            return None


def _native_frame(columns: dict[str, list[Any]], types: dict[str, type], backend: Backend) -> Any:
    if backend == "pandas":  # Narwhals would choose NumPy's types, in which a missing bool is False
        import pandas

        nullable = {str: "string", bool: "boolean", int: "Int64", float: "float64"}
        return pandas.DataFrame({name: pandas.Series(columns[name], dtype=nullable[types[name]]) for name in columns})
    import narwhals

    dtypes = {str: narwhals.String(), bool: narwhals.Boolean(), int: narwhals.Int64(), float: narwhals.Float64()}
    schema = {name: dtypes[kind] for name, kind in types.items()}
    return narwhals.from_dict(columns, schema, backend=backend).to_native()
