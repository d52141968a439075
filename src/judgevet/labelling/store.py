"""The label store: the rows that may be asked about, every answer that a person gave, and where the work stands.

Answers are only ever added, or marked as undone. `labels` is worked out from them: each row's latest label for each
question, if it still applies. The page and the planner are two processes, and this file is all that they share.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from judgevet.datasets.labels import Label
from judgevet.datasets.rows import Row
from judgevet.datasets.stored_labels import APPLICATION_ID, FORMAT, require_own_format, store_errors, stored_row
from judgevet.documents import encode, fingerprint
from judgevet.errors import writing
from judgevet.labelling.wording import still_applies
from judgevet.outputs import open_private
from judgevet.questions import Questions, as_questions

Labels = Mapping[str, Label]

_SCHEMA = f"""
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE rows (key TEXT PRIMARY KEY, id, state TEXT, images TEXT, copies INT, reserved INT, lot REAL);
CREATE INDEX rows_by_id ON rows (id);
CREATE TABLE wordings (wording TEXT PRIMARY KEY, questions TEXT);
CREATE TABLE answers (number INTEGER PRIMARY KEY, key TEXT, labels TEXT, wording TEXT, from_input INT, undone INT);
CREATE INDEX answers_by_key ON answers (key);
CREATE TABLE labels (key TEXT, question TEXT, label TEXT, reworded INT, PRIMARY KEY (key, question));
CREATE TABLE settled (key TEXT PRIMARY KEY, number INT, skipped INT);
CREATE TABLE queue (position INTEGER PRIMARY KEY, key TEXT, suggestions TEXT);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
"""


class Stored(NamedTuple):
    """A distinct state, of which the input has so many `copies`. A `reserved` one is kept for checking."""

    key: str
    row: Row
    copies: int
    reserved: bool


class Store:
    """`settled` has the rows that need nothing more: those with a label for every question, and those skipped."""

    def __init__(self, path: Path) -> None:
        with writing("the label store"), suppress(FileExistsError):
            os.close(open_private(path, os.O_CREAT | os.O_EXCL))
        with store_errors():
            self.db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            if self.db.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
                self.db.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
            require_own_format(self.db)
            self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        self._wordings: dict[str, Questions] = {}

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """All of it is on the disk when the outermost block ends, or none is."""
        if self.db.in_transaction:
            yield
            return
        with store_errors(), self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield

    def get[Value](self, name: str, shape: type[Value]) -> Value | None:
        found = self.db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return None if found is None or found[0] == "null" else msgspec.json.decode(found[0], type=shape)

    def put(self, name: str, value: object) -> None:
        with self.changing():
            self.db.execute("REPLACE INTO settings VALUES (?, ?)", (name, _text(value)))

    @property
    def questions(self) -> Questions:
        wording = self.get("wording", str)
        return {} if wording is None else self._questions_of(wording)

    def set_questions(self, questions: Questions) -> None:
        wording = fingerprint(questions)
        if wording != self.get("wording", str):
            with self.changing():
                self.db.execute("REPLACE INTO wordings VALUES (?, ?)", (wording, _text(questions)))
                self.put("wording", wording)
                self._refresh(key for (key,) in self.db.execute("SELECT DISTINCT key FROM answers").fetchall())

    def rows(self, where: str = "1", *values: object, limit: int = -1) -> list[Stored]:
        """In their random order."""
        query = f"SELECT key, id, state, images, copies, reserved FROM rows WHERE {where} ORDER BY lot LIMIT ?"
        found = self.db.execute(query, (*values, limit))
        return [Stored(key, stored_row(*row), copies, bool(reserved)) for key, *row, copies, reserved in found]

    def add_answer(self, key: str, labels: Labels | None, *, from_input: bool = False) -> int:
        """None is a skip. Returns the answer's number."""
        values = (key, None if labels is None else _text(labels), self.get("wording", str), from_input)
        with self.changing():
            number = self.db.execute("INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, 0)", values).lastrowid
            self._refresh([key])
        return int(number or 0)

    def key_of_answer(self, number: int) -> str | None:
        found = self.db.execute("SELECT key FROM answers WHERE number = ?", (number,)).fetchone()
        return None if found is None else str(found[0])

    def undo(self, number: int, key: str) -> None:
        with self.changing():
            self.db.execute("UPDATE answers SET undone = 1 WHERE number = ?", (number,))
            self._refresh([key])

    def labels(self, key: str | None = None) -> dict[str, dict[str, Label]]:
        """By row."""
        query = f"SELECT key, question, label FROM labels {'' if key is None else 'WHERE key = ?'}"
        found: dict[str, dict[str, Label]] = {}
        for row_key, question, label in self.db.execute(query, () if key is None else (key,)):
            found.setdefault(row_key, {})[question] = msgspec.json.decode(label)
        return found

    def settled(self) -> dict[str, bool]:
        """Whether each was skipped, the latest first."""
        found = self.db.execute("SELECT key, skipped FROM settled ORDER BY number DESC")
        return {key: bool(skipped) for key, skipped in found}

    def count(self, query: str, *values: object) -> int:
        return int(self.db.execute(query, values).fetchone()[0] or 0)

    @property
    def changes(self) -> int:
        """It grows with every answer and every undo."""
        return self.count("SELECT count(*) + sum(undone) FROM answers")

    def set_queue(self, entries: Sequence[tuple[str, Labels]]) -> None:
        """The rows to ask about, each with the model's suggestions."""
        with self.changing():
            self.db.execute("DELETE FROM queue")
            self.db.executemany("INSERT INTO queue VALUES (NULL, ?, ?)", ((key, _text(each)) for key, each in entries))

    def queue(self, limit: int = -1, *, waiting: bool = True) -> list[tuple[str, dict[str, Label]]]:
        where = "WHERE key NOT IN (SELECT key FROM settled)" if waiting else ""
        found = self.db.execute(f"SELECT key, suggestions FROM queue {where} ORDER BY position LIMIT ?", (limit,))
        return [(key, msgspec.json.decode(suggestions)) for key, suggestions in found]

    def _refresh(self, keys: Iterable[str]) -> None:
        questions = self.questions
        for key in keys:
            latest: dict[str, tuple[Label, bool]] = {}
            last, skipped = 0, False
            query = "SELECT number, labels, wording FROM answers WHERE key = ? AND NOT undone ORDER BY number"
            for last, labels, wording in self.db.execute(query, (key,)).fetchall():  # noqa: B007
                skipped, asked = labels is None, self._questions_of(wording)
                given: dict[str, Any] = {} if skipped else msgspec.json.decode(labels)
                latest = {} if skipped else {name: each for name, each in latest.items() if name not in given}
                for name, label in given.items():
                    if name in questions and still_applies(label, asked[name], questions[name]):
                        latest[name] = label, asked[name] != questions[name]
            for table in ("labels", "settled"):
                self.db.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
            entries = ((key, name, _text(label), reworded) for name, (label, reworded) in latest.items())
            self.db.executemany("INSERT INTO labels VALUES (?, ?, ?, ?)", entries)
            if skipped or latest.keys() == questions.keys():
                self.db.execute("INSERT INTO settled VALUES (?, ?, ?)", (key, last, skipped))

    def _questions_of(self, wording: str) -> Questions:
        if wording not in self._wordings:
            [text] = self.db.execute("SELECT questions FROM wordings WHERE wording = ?", (wording,)).fetchone()
            self._wordings[wording] = as_questions(msgspec.json.decode(text))
        return self._wordings[wording]


def _text(value: object) -> str:
    return encode(value).decode()
