"""The checks that a whole input must pass before money is spent on it."""

import os
from collections.abc import Iterator, Mapping
from numbers import Integral

from judgevet.datasets.columns import Columns
from judgevet.datasets.labels import ExpectedReader
from judgevet.datasets.python_rows import python_rows
from judgevet.datasets.rows import AnyRow, AnyRows, Row, as_row
from judgevet.documents import check_json
from judgevet.errors import InputError
from judgevet.items import Item
from judgevet.questions import Questions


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
        if row.with_photos(os.curdir).error is None:
            try:
                row.item.require_content()
            except InputError as error:
                row.fail(error)
        if row.error is not None:
            row.item = Item("")
        return row


def checked_rows(rows: AnyRows, questions: Questions) -> Iterator[Row]:
    """Stream `rows` with their ids settled, and their labels read as answers to `questions`.

    `rows` is a data frame, or an iterable of texts, of `{"id", "state", "expected"}` or of a table's records.
    """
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
