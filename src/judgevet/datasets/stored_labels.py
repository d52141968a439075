"""The rows and labels in the store that `label` keeps. Reading them is here, so that any command takes it as input."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from judgevet.datasets.rows import Row
from judgevet.documents import load_json
from judgevet.errors import InputError
from judgevet.files import PathLike
from judgevet.items import Item

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"jvlb")


@contextmanager
def store_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise InputError(f"cannot use the label store: {error}") from None


def require_own_format(db: sqlite3.Connection) -> None:
    if db.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
        raise InputError("this database is not a label store")
    if db.execute("PRAGMA user_version").fetchone() != (FORMAT,):
        raise InputError("the label store was written by a later release; upgrade judgevet")


def stored_row(row_id: str | int, state: str, images: str) -> Row:
    """Its pictures are not read yet."""
    paths = [Path(path) for path in msgspec.json.decode(images)]
    return Row(row_id, Item(load_json(state)), place=f"the stored row {row_id!r:.60}", images=paths or None)


def stored_rows(path: PathLike) -> Iterator[Row]:
    """Each labelled row, with the labels that apply to the questions as they last were. A taught one is no sample."""
    with store_errors(), closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=rw", uri=True)) as db:
        require_own_format(db)
        query = """SELECT id, state, images, reserved, json_group_object(question, json(label)) FROM rows
            JOIN labels USING (key) GROUP BY key ORDER BY lot"""
        for row_id, state, images, is_reserved, labels in db.execute(query):
            row = stored_row(row_id, state, images)
            expected: Mapping[str, Any] = load_json(labels)
            row.expected, row.selection = expected, None if is_reserved else "teach"
            yield row
