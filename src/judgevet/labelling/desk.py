"""Showing rows and taking answers. Nothing here runs a model, so it is quick whatever the planner is doing."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from judgevet.datasets.labels import ExpectedReader, Label
from judgevet.documents import suggestion
from judgevet.errors import ErrorKind, InputError
from judgevet.labelling.state import Progress, Round, Stage
from judgevet.labelling.store import Store, Stored
from judgevet.state import State


class Task(Struct, frozen=True):
    """A row to label, with any `labels` that it has. In a check there are no `suggestions`, which would lead."""

    id: str | int
    key: str
    state: State
    images: list[Path]
    labels: Mapping[str, Label]
    suggestions: Mapping[str, Label]


class Earlier(Struct, frozen=True):
    """A row that was answered. `doubt` is what the model would say instead, if its label is likely wrong."""

    task: Task
    skipped: bool
    reworded: bool
    doubt: Mapping[str, Label]


class Desk:
    def __init__(self, store: Store) -> None:
        self.store = store

    def tasks(self, count: int, taken: Collection[str] = ()) -> list[Task]:
        """The next rows, less those that someone else has `taken`."""
        if self.stage == "done":
            return []
        waiting = [entry for entry in self.store.queue(count + len(taken)) if entry[0] not in taken]
        return [self.task(key, suggestions) for key, suggestions in waiting[:count]]

    def task(self, key: str, suggestions: Mapping[str, Label] | None = None) -> Task:
        row = self._stored(key).row
        assert row.id is not None
        return Task(row.id, key, row.state, row.images or [], self.store.labels(key).get(key, {}), suggestions or {})

    def key_of(self, row_id: object) -> str:
        text = str(row_id)
        found = self.store.rows("id IN (?, ?)", text, int(text) if text.isdecimal() and len(text) < 19 else text)
        if not found:
            raise InputError(f"no row that was asked about has the id {row_id!r:.60}")
        return found[0].key

    def answer(self, key: str, labels: Mapping[str, Any] | None) -> int:
        """None skips the row. It is on the disk when this returns the answer's number."""
        questions = self.store.questions
        read = None if labels is None else ExpectedReader(questions).read(labels) or {}
        if read is not None and (not read or read.keys() - questions.keys()):
            hint = suggestion(min(read.keys() - questions.keys(), default=""), questions)
            raise InputError(f"give labels by the questions' ids{hint}", kind=ErrorKind.LABEL)
        with self.store.changing():
            if read != self.store.labels(key).get(key):
                self._require_unlocked(key)
            return self.store.add_answer(key, read)

    def undo(self, number: int) -> Task:
        with self.store.changing():
            if (key := self.store.key_of_answer(number)) is None:
                raise InputError("there is nothing to undo")
            self._require_unlocked(key)
            self.store.undo(number, key)
        return self.task(key)

    def wish(self, stage: Stage) -> None:
        """The planner carries it out."""
        self.store.put("wish", stage)

    def earlier(self, search: str = "", limit: int = 50) -> list[Earlier]:
        """Likely mistakes first, then those whose question has changed, then the latest."""
        labels, settled = self.store.labels(), self.store.settled()
        doubts = self.store.get("doubts", dict[str, tuple[dict[str, Label], dict[str, Label]]]) or {}
        doubted = {key: said for key, (given, said) in doubts.items() if labels.get(key) == given}
        reworded = {key for (key,) in self.store.db.execute("SELECT key FROM labels WHERE reworded")}
        keys = list(dict.fromkeys([*doubted, *(key for key in settled if key in reworded), *settled]))
        if wanted := search.strip().casefold():
            texts = dict(self.store.db.execute("SELECT key, id || ' ' || state FROM rows JOIN settled USING (key)"))
            keys = [key for key in keys if wanted in f"{texts.get(key)} {labels.get(key, 'skipped')}".casefold()]
        return [
            Earlier(self.task(key), settled.get(key, False), key in reworded, doubted.get(key, {}))
            for key in keys[:limit]
        ]

    @property
    def stage(self) -> Stage:
        return (self.store.get("progress", Progress) or Progress()).stage

    @property
    def progress(self) -> Progress:
        """The planner's last estimate, with the counts as they are now."""
        planned = self.store.get("progress", Progress) or Progress()
        labelled, skipped = (
            self.store.count("SELECT count(*) FROM settled WHERE skipped = ?", each) for each in (0, 1)
        )
        needed = planned.labels_needed and max(1, planned.labels_needed - max(0, labelled - planned.labelled))
        notes = [*(self.store.get("notes", list[str]) or ()), *planned.notes]
        return replace(planned, labelled=labelled, skipped=skipped, labels_needed=needed, notes=notes)

    def _stored(self, key: str) -> Stored:
        if not (found := self.store.rows("key = ?", key)):
            raise InputError("that row is not in the label store")
        return found[0]

    def _require_unlocked(self, key: str) -> None:
        """Correcting just the labels that a report shows the model to disagree with would flatter it."""
        checking = self.store.get("round", Round)
        is_settled = self.store.count("SELECT count(*) FROM settled WHERE key = ?", key)
        if self._stored(key).reserved and is_settled and checking and checking.locked:
            raise InputError("this label is behind the certificate; go back to teach to correct it")
