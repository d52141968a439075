"""An input row."""

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Protocol

from msgspec import Struct, field
from msgspec.structs import replace

from judgevet.documents import RepeatedKeys, suggestion
from judgevet.errors import ErrorKind, InputError, JudgevetError
from judgevet.files import PathLike
from judgevet.items import SELECTION_FIELD, Item
from judgevet.state import State

FIELDS = ("id", "state", "images", "expected")


class Row(Struct):
    """A row that cannot be judged has an `error` and its `kind`, and becomes an error record.

    `place` says where it came from. `columns` holds its input's cells, the state's too if `from_columns`. `selection`
    names the outcome that it was exported for, which makes it no random sample. `state_columns` names the columns or
    fields that the state was read from, and `label_columns` the questions whose labels have a column. `images`
    are the paths of its pictures, until `with_photos` reads them.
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
    label_columns: tuple[str, ...] = ()
    images: Any = None

    @property
    def state(self) -> State:
        return self.item.state

    def __repr__(self) -> str:
        return f"Row(id={self.id!r}, expected={self.expected!r}, error={self.error!r})"

    def with_photos(self, folder: PathLike | None) -> Row:
        """Paths are relative to `folder`. A picture that cannot be used is this row's error."""
        if self.images is None or self.item.photos or self.error:
            return self
        from judgevet.photos import read_photos

        names = self.images
        try:
            if not isinstance(names, list | tuple) or not all(isinstance(name, str | os.PathLike) for name in names):
                raise InputError('"images" must be a list of paths')
            self.item = Item(self.state, photos=read_photos(names, folder))
        except InputError as error:
            self.fail(error)
        return self

    def fail(self, error: JudgevetError) -> Row:
        self.error, self.kind = f"{self.place}: {error}" if self.place else str(error), error.kind
        return self


class Frame(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


AnyRow = Row | Mapping[str, Any] | str
AnyRows = Iterable[AnyRow] | Frame


def as_row(value: object, place: str = "") -> Row:
    """A row from `{"id", "state", "images", "expected"}`, or from bare text."""
    if isinstance(value, Row):
        return replace(value, place=value.place or place)
    if isinstance(value, str):
        return Row(None, Item(value), None, place)
    if not isinstance(value, Mapping):
        return Row(place=place).fail(InputError('a row must be an object such as {"state": "..."}'))
    images, state = value.get("images") or None, value.get("state", "")
    row = Row(value.get("id"), Item("" if images and state is None else state), value.get("expected"), place)
    row.images = [images] if isinstance(images, str | os.PathLike) else images
    row.state_columns = ("state",) if "state" in value else ()
    if others := [key for key in value if key not in FIELDS]:
        row.columns = {str(key): value[key] for key in others}
        row.selection = str(value[SELECTION_FIELD]) if value.get(SELECTION_FIELD) else None
        if isinstance(evidence := value.get("evidence"), Mapping) and "images" in evidence:
            raise InputError(f'{place}: a row takes no manifest; list its pictures\' paths in "images"')
        for name in FIELDS:
            if name not in value and (slips := [key for key in others if _is_slip(key, name)]):
                raise InputError(f"{place}: the field {slips[0]!r:.40} looks like a slip for {name!r}; rename it")
    if "state" not in value and not images:
        row.fail(InputError('the row has no "state"; add one or "images", or name its field with `state_columns`'))
    elif isinstance(value, RepeatedKeys) or isinstance(row.expected, RepeatedKeys):
        row.fail(InputError("the row repeats a key; keep one of the two"))
    return row


@lru_cache(maxsize=1024)
def _is_slip(key: object, name: str) -> bool:
    return str(key).strip().casefold() == name or (name == "expected" and bool(suggestion(key, [name], 0.8)))
