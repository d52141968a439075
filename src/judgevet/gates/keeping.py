"""Keeping live rows to label later: those sent to review, which teach most, and a random share, which can certify."""

import os
from datetime import UTC, datetime
from pathlib import Path

from judgevet.documents import encode, lot
from judgevet.errors import UsageError, writing
from judgevet.files import PathLike
from judgevet.items import SELECTION_FIELD, Item
from judgevet.outputs import FileKind, append_line, open_private, require_own_kind, starts_with

KEEP_SHARE = 0.05
_KEPT_ROWS = FileKind("a file of kept rows", starts_with(rb'\{"judgevet_kept":1,'))


class Keeper:
    """It adds to a file of input rows that only its owner can read. Processes may share the file."""

    def __init__(self, path: PathLike, share: float = KEEP_SHARE) -> None:
        if not 0 <= share <= 1:
            raise UsageError("`keep_share` must be a share from 0 to 1; write 5% as 0.05")
        require_own_kind(path, _KEPT_ROWS)
        self._path, self._share = Path(path).absolute(), share
        append_line(self._path, b"", "`keep`")  # a file that cannot be written should fail before any verdict

    def consider(self, item: Item, outcome: str | None) -> None:
        """The lot goes by the content and never by the outcome, so the random rows are a fair sample."""
        is_drawn = lot(0, f"keep {item.fingerprint}") < self._share
        if is_drawn or outcome == "review":
            row = {"judgevet_kept": 1, "time": datetime.now(UTC), "state": item.state}
            if item.has_images:
                row["images"] = list(map(self._saved, _pictures_of(item)))
            append_line(self._path, encode(row if is_drawn else {**row, SELECTION_FIELD: "review"}) + b"\n", "`keep`")

    def _saved(self, picture: bytes) -> str:
        from hashlib import sha256

        name = f"{self._path.name}.images/{sha256(picture).hexdigest()[:32]}"
        with writing("`keep`"):
            os.makedirs(f"{self._path}.images", 0o700, exist_ok=True)
            with open(self._path.parent / name, "wb", opener=open_private) as file:
                file.write(picture)
        return name


def _pictures_of(item: Item) -> list[bytes]:
    return [image.data for image in item.evidence.images] if item.evidence else [photo.read() for photo in item.photos]
