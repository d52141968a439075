"""An input row, and the checks that a whole input must pass before money is spent on it."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from numbers import Integral
from typing import Any, Protocol

from msgspec import Struct, field
from msgspec.structs import replace

from judgevet.datasets.labels import ExpectedReader
from judgevet.documents import RepeatedKeys, check_json, suggestion
from judgevet.errors import ErrorKind, InputError, JudgevetError
from judgevet.items import Item
from judgevet.questions import Questions
from judgevet.state import State, require_content

FIELDS = ("id", "state", "expected")


class Row(Struct):
    """A row that cannot be judged has an `error` and its `kind`, and becomes an error record.

    `place` says where it came from. `columns` holds its input's cells, the state's too if `from_columns`. `selection`
    names the outcome that it was exported for, which makes it no random sample. `state_columns` names the columns or
    fields that the state was read from.
    """

    id: str | int | None = None
    item: Item = field(default_factory=lambda: Item(""))
    expected: Mapping[str, Any] | None = None
    place: str = ""
    columns: Mapping[str, Any] | None = None
    from_columns: bool = False
    selection: str | None = None
    error: str | None = None
    kind: ErrorKind | None = None
    state_columns: tuple[str, ...] = ()

    @property
    def state(self) -> State:
        return self.item.state

    def __repr__(self) -> str:
        return f"Row(id={self.id!r}, expected={self.expected!r}, error={self.error!r})"

    def fail(self, error: JudgevetError) -> "Row":
        self.error, self.kind = f"{self.place}: {error}" if self.place else str(error), error.kind
        return self


class Frame(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


AnyRow = Row | Mapping[str, Any] | str
AnyRows = Iterable[AnyRow] | Frame


def as_row(value: object, place: str = "") -> Row:
    """A row from `{"id", "state", "expected"}`, or from bare text."""
    if isinstance(value, Row):
        return replace(value, place=value.place or place)
    if isinstance(value, str):
        return Row(None, Item(value), None, place)
    if not isinstance(value, Mapping):
        return Row(place=place).fail(InputError('a row must be an object such as {"state": "..."}'))
    row = Row(value.get("id"), Item(value.get("state", "")), value.get("expected"), place)
    row.state_columns = ("state",) if "state" in value else ()
    if others := [key for key in value if key not in FIELDS]:
        row.columns = {str(key): value[key] for key in others}
        if isinstance(evidence := value.get("evidence"), Mapping) and "images" in evidence:
            raise InputError(f"{place}: a batch takes no images; judge such rows one by one, with `evidence`")
        for name in FIELDS:
            if name not in value and (slips := [key for key in others if _is_slip(key, name)]):
                raise InputError(f"{place}: the field {slips[0]!r:.40} looks like a slip for {name!r}; rename it")
    if "state" not in value:
        row.fail(InputError('the row has no "state"; add one, or name its field with `state_columns`'))
    elif isinstance(value, RepeatedKeys) or isinstance(row.expected, RepeatedKeys):
        row.fail(InputError("the row repeats a key; keep one of the two"))
    return row


class RowChecker:
    """Numbers rows, reads their labels and refuses a repeated id. A bad state spoils only its own row."""

    def __init__(self, questions: Questions) -> None:
        self._labels = ExpectedReader(questions)
        self._numbers: dict[int, int] = {}  # by the id's hash, since a million long ids would fill the memory

    def check(self, value: AnyRow) -> Row:
        number = len(self._numbers) + 1
        row = as_row(value, f"row {number}")
        try:
            row.id = number if row.id is None or row.id == "" else _as_id(row.id)
            if (first := self._numbers.setdefault(hash(str(row.id)), number)) != number:
                raise InputError(f"the id {row.id!r:.60} is also the id of row {first}; make the ids unique")
            if row.expected is not None:
                if not isinstance(row.expected, Mapping):
                    raise InputError('"expected" must be an object that gives each question\'s label')
                row.expected = self._labels.read(row.expected)
                check_json(row.expected, "expected")
        except InputError as error:
            raise InputError(f"{row.place}: {error}", kind=error.kind) from None
        if row.error is None:
            try:
                require_content(row.state)
            except InputError as error:
                row.fail(error)
        if row.error is not None:
            row.item = Item("")
        return row


def checked_rows(rows: AnyRows, questions: Questions) -> Iterator[Row]:
    """Stream `rows` with their ids settled, and their labels read as answers to `questions`.

    `rows` is a data frame, or an iterable of texts, of `{"id", "state", "expected"}` or of a table's records.
    """
    from judgevet.datasets.columns import Columns  # these two import Row from here
    from judgevet.datasets.python_rows import python_rows

    given = python_rows(rows, Columns())

    def checking() -> Iterator[Row]:  # as a generator, it lets go of the ids at its end
        yield from map(RowChecker(questions).check, given)

    return checking()


def _as_id(value: object) -> str | int:
    if isinstance(value, str):
        check_json(value, "the id")
        return value
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    raise InputError("an id must be text or a whole number")


@lru_cache(maxsize=1024)
def _is_slip(key: object, name: str) -> bool:
    return str(key).strip().casefold() == name or (name == "expected" and bool(suggestion(key, [name], 0.8)))
