"""Saved answers, so that an unchanged document gets the same verdict at no cost."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import msgspec
from msgspec.structs import replace

from judgevet.answers import SystemOneResponse, check_response
from judgevet.documents import encode, fingerprint
from judgevet.errors import ConfigurationError, OutputError, ProviderResponseError, writing
from judgevet.files import PathLike
from judgevet.outputs import FileKind, open_private, require_own_kind
from judgevet.providers.contract import Call
from judgevet.providers.steps import Proceed, Steps

FORMAT = 1
DEFAULT_DAYS = 30.0
_APPLICATION_ID = int.from_bytes(b"jvet")
_SCHEMA = (
    "CREATE TABLE answers (key TEXT PRIMARY KEY, alias TEXT, model TEXT, saved REAL, expires REAL, response BLOB)",
    "CREATE INDEX by_alias ON answers (alias, model)",
    "CREATE INDEX by_expiry ON answers (expires)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
# SQLite takes a file of a byte for an empty database. What is larger it judges itself, and reading the file here would
# drop the locks of this process's other connections.
ANSWER_CACHE = FileKind("an answer cache", lambda path: path.stat().st_size >= 512)
_decode = msgspec.json.Decoder(SystemOneResponse).decode


class AnswerCache:
    """A SQLite file of checked answers at `path`, each of which lasts `days`.

    Threads and processes may share it. It holds no state, only its hash.
    """

    def __init__(self, path: PathLike, *, days: float = DEFAULT_DAYS) -> None:
        if not days > 0:
            raise ConfigurationError("the cache's expiry must be above 0 days")
        self._seconds = days * 86400
        self._lock = threading.Lock()
        require_own_kind(path, ANSWER_CACHE)
        with writing("the answer cache"), suppress(FileExistsError):
            os.close(open_private(path, os.O_CREAT | os.O_EXCL))
        with _sqlite_errors():
            self._db = sqlite3.connect(os.path.abspath(path), timeout=60, isolation_level=None, check_same_thread=False)
        with self._transaction() as db:
            _adopt(db)
            # By each entry's own expiry, so that one user's short expiry does not empty a shared cache.
            db.execute("DELETE FROM answers WHERE expires < ?", (time.time(),))
        with writing("the answer cache"):
            os.chmod(path, 0o600)
        # WAL is only faster. SQLite does not wait for the lock that the switch needs, so a later open may make it.
        with suppress(sqlite3.OperationalError):
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = NORMAL")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def layer(self, provider: str, proceed: Proceed, call: Call) -> Steps:
        alias = fingerprint((provider, call.model))
        key = fingerprint((alias, call.item.state, call.questions, call.item.image_digests))
        with self._lock, _sqlite_errors():
            saved = self._saved(key, call)
        if saved is not None:
            return replace(saved, cached=True)
        response = yield from proceed(call)
        with self._transaction() as db:
            for other_models in ("model < ?", "model > ?"):  # two ranges use the index; != would scan the alias
                db.execute(f"DELETE FROM answers WHERE alias = ? AND {other_models}", (alias, response.model))
            # Where another process answered first, its answer stands, so that both give the same verdict.
            if (saved := self._saved(key, call)) is not None:
                return saved
            now = time.time()
            row = (key, alias, response.model, now, now + self._seconds, encode(replace(response, request_id=None)))
            db.execute("REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?)", row)
        return response

    def _saved(self, key: str, call: Call) -> SystemOneResponse | None:
        query = "SELECT response FROM answers WHERE key = ? AND saved >= ?"
        for (response,) in self._db.execute(query, (key, time.time() - self._seconds)).fetchall():
            with suppress(msgspec.DecodeError, ProviderResponseError):  # a damaged entry is asked for again
                return check_response(_decode(response), call.questions)
        return None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, _sqlite_errors(), self._db as db:
            db.execute("BEGIN IMMEDIATE")
            yield db


@contextmanager
def _sqlite_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise OutputError(f"cannot use the answer cache: {error}; give another path") from None


def _adopt(db: sqlite3.Connection) -> None:
    if db.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
        for statement in _SCHEMA:
            db.execute(statement)
    elif db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
        raise OutputError("the answer cache's path holds some other database; give another path")
    elif db.execute("PRAGMA user_version").fetchone() != (FORMAT,):
        raise OutputError("the answer cache was written by a later release; upgrade judgevet")
