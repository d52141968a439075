"""The one rule for every file that judgevet writes.

A file is written only where there is nothing, or a file of the same kind. What a person typed into that file is never
erased: the new file has to hold it too, or nothing is written. And a file appears only once it is whole.
"""

import os
import re
import stat
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from judgevet import limits
from judgevet.errors import InputError, OutputError, writing
from judgevet.files import PathLike

ELSEWHERE = "give another name, or move that file away"


class FileKind(Struct, frozen=True):
    """`recognises` says whether an existing file is of this kind. `edits_in` lists what a person changed in one.

    A `private` file is for its owner alone to read.
    """

    name: str
    recognises: Callable[[Path], bool]
    edits_in: Callable[[Path], Collection[Hashable]] | None = None
    private: bool = True


def starts_with(pattern: bytes) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern, file.read(limits.MIB)) is not None

    return recognises


def require_own_kind(path: PathLike, kind: FileKind) -> None:
    """Call this before long work too, so that a wrong name costs nothing."""
    with writing(os.fspath(path)):
        if _has_content(path) and not kind.recognises(Path(path)):
            raise OutputError(f"{path} exists and is not {kind.name}; {ELSEWHERE}")


class Edits:
    """What a person typed into the file at `path`. Whoever replaces it ticks off each edit that the new file keeps."""

    def __init__(self, path: PathLike, kind: FileKind) -> None:
        require_own_kind(path, kind)
        self._path = path
        self._unkept: set[Hashable] = set()
        if kind.edits_in is not None and _has_content(path):
            try:
                self._unkept = set(kind.edits_in(Path(path)))
            except InputError:
                raise self._refusal() from None

    def __bool__(self) -> bool:
        return bool(self._unkept)

    def keep(self, edits: Collection[Hashable]) -> None:
        self._unkept.difference_update(edits)

    def require_all_kept(self) -> None:
        if self._unkept:
            raise self._refusal()

    def _refusal(self) -> OutputError:
        return OutputError(f"{self._path} has been edited, and writing it again would erase that; {ELSEWHERE}")


@contextmanager
def replacing(path: PathLike, kind: FileKind, edits: Edits | None = None) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` once it is whole. Pass `edits` to tick off those that it keeps."""
    edits = Edits(path, kind) if edits is None else edits
    target = Path(os.path.realpath(path))
    with writing(os.fspath(path)):
        if target.exists() and not target.is_file():  # a device or a pipe must not be renamed over
            with open(path, "wb") as file:
                yield file
            return
        draft = target.with_name(f".{target.name}.{os.getpid()}.draft")
        try:
            with open(draft, "wb", limits.MIB, opener=open_private if kind.private else None) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            edits.require_all_kept()
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def append_line(path: PathLike, line: bytes, what: str, *, fsync: bool = False) -> None:
    """To a file that only its owner can read. It is one write, which cannot be interleaved with another process's."""
    with writing(what), open(path, "ab", 0, opener=open_private) as file:
        mode = os.fstat(file.fileno()).st_mode
        if stat.S_ISREG(mode) and mode & 0o077:
            os.chmod(path, 0o600)
        if file.write(line) != len(line):
            raise OutputError(f"cannot write {what}: the disk is full")
        if fsync:
            os.fsync(file.fileno())


def open_private(path: PathLike, flags: int) -> int:
    """An opener for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def _has_content(path: PathLike) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0
