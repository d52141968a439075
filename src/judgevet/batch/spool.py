"""Rows on disk, so that any input, of any size, is read and checked once and can then be walked twice."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from judgevet.datasets.rows import Row
from judgevet.errors import InputError, writing
from judgevet.items import Item
from judgevet.near_copies import boilerplate_of, families_of, picture_copies, sketches_of

_PARCEL_ROWS = 16


class Spool:
    """The file has no name, so it is gone however the process ends."""

    def __init__(self, folder: Path | None) -> None:
        self.rows = self._labelled_rows = 0
        self.has_images = self.has_text = False
        self._parcel: list[Row] = []
        with writing("a scratch copy of the input"):
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by close)
        self._parcels = 0

    def close(self) -> None:
        with suppress(OSError):  # a full disk was reported when it was met
            self._file.close()

    def add(self, row: Row) -> None:
        row.item.fingerprint  # noqa: B018 (worked out once, and stored with the row)
        self._parcel.append(row)
        self.rows += 1
        self.has_text |= bool(row.state)
        self.has_images |= row.item.has_images
        if row.expected:
            self._labelled_rows += 1
        if len(self._parcel) == _PARCEL_ROWS:
            with writing("a scratch copy of the input"):
                pickle.dump(self._parcel, self._file)
                self._file.flush()
            self._parcel = []
            self._parcels += 1

    def fill(self, rows: Iterable[Row] = ()) -> None:
        """Add the rest of the input, which must have had some row."""
        for row in rows:
            self.add(row)
        if not self.rows:
            raise InputError("the input has no rows")

    def families(self) -> dict[str, str]:
        """What each labelled state shares with its near copies, if it has any. Only labelled rows can be tuned on."""
        if not self._labelled_rows:
            return {}
        boilerplate = boilerplate_of(self._labelled_items(), self._labelled_rows)
        sketches = sketches_of(self._labelled_items(), boilerplate)
        return families_of(sketches, picture_copies(self._labelled_items(), sketches) if self.has_images else ())

    def _labelled_items(self) -> Iterator[Item]:
        return (row.item for row in self if row.expected and row.error is None)

    def __iter__(self) -> Iterator[Row]:
        self._file.seek(0)
        for _ in range(self._parcels):
            yield from pickle.load(self._file)
        yield from self._parcel
