"""The records file while a run owns it.

Each answer is appended as it arrives, so the file is its own journal, and only an index of it is kept in memory. At the
end the file is rewritten in the input's order and swapped in. Answers that this input does not need move to a spare
file beside it, and come back when an input needs them again: nothing that was paid for is thrown away.
"""

import glob
import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

import msgspec

from judgevet import limits
from judgevet.documents import encode, fingerprint
from judgevet.errors import InputError, OutputError, writing
from judgevet.files import SPARE_SUFFIX, PathLike
from judgevet.identity import names_its_weights
from judgevet.outputs import Edits, FileKind, open_private, replacing, starts_with
from judgevet.records.edits import checksum
from judgevet.records.format import Meta, Record, decode_record, edits_in_records, meta_path, read_meta, write_meta

_ELSEWHERE = "give another `output`"
# The journal goes on to check every line.
RECORDS = FileKind("a file of judgevet's records", starts_with(rb"(\xef\xbb\xbf)?\s*([{\0]|$)"), edits_in_records)


@contextmanager
def sole_writer(path: PathLike) -> Iterator[None]:
    """The lock is a file of its own, because the records file is swapped at the end."""
    from filelock import FileLock, Timeout

    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise OutputError(f"{path} is not an ordinary file; {_ELSEWHERE}")
    with ExitStack() as stack:
        with writing(os.fspath(path)):
            try:
                stack.enter_context(FileLock(target.with_name(f".{target.name}.lock"), timeout=0, mode=0o600))
            except Timeout:
                raise OutputError(f"another run is writing {path}; wait for it, or {_ELSEWHERE}") from None
        for draft in target.parent.glob(f".{glob.escape(target.name)}.*.draft"):  # left by a killed run
            draft.unlink()
        yield


class Journal:
    def __init__(self, path: PathLike, meta: Meta) -> None:
        """Read what is saved, and refuse a file that is not ours or holds another run's answers. Nothing is written."""
        self.path = Path(os.path.realpath(path))
        self.model: str | None = None
        self.set_aside = 0
        self.failed_before: set[int] = set()
        self._name = os.fspath(path)
        self._meta = meta
        self._spare_path = Path(f"{self.path}{SPARE_SUFFIX}")
        self.wording = fingerprint(meta.questions)
        self.provider = checksum((meta.endpoint, meta.settings))
        self._providers_before: set[str | None] = set()
        # Where each state's line starts, counting the spare file and the records as one. Ints halve the memory.
        self._offsets: dict[int, int] = {}
        self._start = self._load(self._spare_path, 0)
        self._last_line = b""
        self._end = self._load(self.path, self._start)
        self._check_model(read_meta(self.path))

    def claim(self, state: str) -> bool:
        """True the first time for a state that has no answer, so that identical states are asked about once."""
        key = int(state, 16)
        if key in self._offsets:
            return False
        self._offsets[key] = self._end
        return True

    @contextmanager
    def appending(self) -> Iterator[None]:
        write_meta(self.path, self._meta)
        with ExitStack() as stack:
            with writing(self._name):
                self._file = stack.enter_context(open(self.path, "ab", 0, opener=open_private))
                self._file.truncate(self._end - self._start)
                self.path.chmod(0o600)
                if self._last_line and not self._last_line.endswith(b"\n"):
                    self._end += self._file.write(b"\n")
            yield

    def append(self, record: Record) -> None:
        """Unbuffered, so that a killed process has lost nothing that it was told."""
        assert record.state_fingerprint is not None
        line = encode(record) + b"\n"
        written = 0
        try:
            while written < len(line):
                written += self._file.write(line[written:])
        except OSError as error:
            message = f"cannot write {self._name}: {error.strerror}; make room, and run the same batch to resume"
            raise OutputError(message) from None
        self._offsets[int(record.state_fingerprint, 16)] = self._end
        self._end += written

    @contextmanager
    def rewriting(self, rows: int, edits: Edits) -> Iterator[BinaryIO]:
        """Yields the finished file to write, while `take` reads from the old one."""
        with replacing(self.path, RECORDS, edits) as finished, ExitStack() as stack:
            self._reader = stack.enter_context(open(self.path, "rb"))
            self._spare = stack.enter_context(open(self._spare_path, "rb")) if self._start else self._reader
            yield finished
            self._set_aside_untaken()
        write_meta(self.path, msgspec.structs.replace(self._meta, rows=rows))

    def take(self, state: str) -> Record:
        key = int(state, 16)
        offset = self._offsets[key]
        # A taken offset is stored as its complement, which is negative. A set of them would double the memory.
        if offset < 0:
            offset = ~offset
        else:
            self._offsets[key] = ~offset
        return decode_record(self._line_at(offset))

    def _line_at(self, offset: int) -> bytes:
        file, start = (self._spare, 0) if offset < self._start else (self._reader, self._start)
        file.seek(offset - start)
        return file.readline()

    def _set_aside_untaken(self) -> None:
        """The spare file only grows, and is synced before the records are swapped, so no crash can lose an answer."""
        untaken = [offset for offset in self._offsets.values() if offset >= self._start]
        self.set_aside = len(untaken)
        if untaken:
            with open(self._spare_path, "ab", opener=open_private) as spare:
                spare.truncate(self._start)
                if self._start:
                    spare.write(b"\n")  # in case the last line lacks its ending; a blank one is skipped
                spare.writelines(map(self._line_at, untaken))
                spare.flush()
                os.fsync(spare.fileno())

    def _load(self, path: Path, offset: int) -> int:
        """Index a file's whole lines, and return where they end."""
        if not path.is_file():
            return offset
        with writing(self._name), open(path, "rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(limits.STATE_BYTES), b""), 1):
                if not line.endswith(b"\n") and self._is_torn(line):
                    break
                if not line.isspace():
                    content = line.removeprefix(BOM_UTF8)
                    self._index(content, number, offset + len(line) - len(content))
                offset += len(line)
                self._last_line = line
        return offset

    def _is_torn(self, line: bytes) -> bool:
        """A crash leaves part of a line. It is ours only after a record of ours, or beside our own file."""
        with suppress(ValueError, RecursionError):
            decode_record(line)
            return False  # whole, but for its line ending
        begun = line.startswith((b"{", b"\0")) and meta_path(self.path).exists()
        return len(line) < limits.STATE_BYTES and (bool(self._offsets) or begun)

    def _index(self, line: bytes, number: int, offset: int) -> None:
        try:
            record = decode_record(line)
            key = int(record.state_fingerprint or "0", 16)
        except ValueError, RecursionError:
            record = Record()
        if record.questions_fingerprint is None:
            raise OutputError(f"{self._name} exists, and its line {number} is not a record of judgevet's; {_ELSEWHERE}")
        if record.answers is None:
            self.failed_before.add(key)
            return
        if record.questions_fingerprint != self.wording:
            raise InputError(f"{self._name} holds answers to other questions, or another wording; {_ELSEWHERE}")
        self.model = self.model or record.model
        self._providers_before.add(record.provider_fingerprint)
        if record.model != self.model:
            raise InputError(f"{self._name} holds answers from more than one model; {_ELSEWHERE}")
        self._offsets[key] = offset

    def _check_model(self, before: Meta | None) -> None:
        now = self._meta
        if self.model is None or now.model is None:
            return
        if names_its_weights(now.model):
            fits = self.model == now.model
        else:
            if before is not None and now.model == self.model:
                now.model = before.model  # pinned to what the alias meant; the alias stays valid for a later run
            fits = (before is None or before.model in (None, now.model)) and self._is_same_provider(before)
        if not fits:
            raise InputError(
                f"{self._name} holds answers from {self.model!r} of {before.source if before else 'another provider'}, "
                f"and one file cannot mix models or providers; ask that one, or {_ELSEWHERE}"
            )

    def _is_same_provider(self, before: Meta | None) -> bool:
        if not self._providers_before <= {None, self.provider}:
            return False
        if before is None:
            return True
        host = urlsplit(self._meta.endpoint or "").hostname
        return before.source.matches(self._meta.source) and (before.server is None or before.server.strip("[]") == host)
