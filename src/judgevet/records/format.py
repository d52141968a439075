"""The records format: one JSON line a row, and a file beside it that says what was asked."""

import json
import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from judgevet import limits
from judgevet.documents import encode, fingerprint, load_json
from judgevet.errors import ErrorKind, InputError, located
from judgevet.files import META_SUFFIX, STDIN, PathLike, read_lines, read_text, reading, whole_document
from judgevet.identity import Source
from judgevet.outputs import FileKind, replacing, starts_with
from judgevet.questions import AnyQuestions, Question, as_questions
from judgevet.records.edits import Edit, as_edits, checksum

FORMAT = 1
ABSENT = Raw()
_AROUND_A_RECORD = b"[], \t\r\n" + BOM_UTF8  # in a JSON export, or a file that an editor saved


class Record(Struct, omit_defaults=True, gc=False):
    """Answers stay undecoded until a rule needs them. One whose policy gave no verdict has answers and an error.

    `family_fingerprint` is what a labelled row shares with the near copies of its state, if the input had any.
    `labels_fingerprint` shows whether a person has changed `expected` since the line was written.
    `provider_fingerprint` says who answered, in case the file is copied without the one beside it.
    `tier` is the one that decided in a gate folder, and `cost` that of all that were asked.
    """

    id: str | int | None = None
    model: str | None = None
    usage: Raw = ABSENT
    answers: dict[str, Raw] | None = None
    policy: Raw = ABSENT
    expected: dict[str, Any] | None = None
    error: str | None = None
    kind: str | None = None
    state_fingerprint: str | None = None
    questions_fingerprint: str | None = None
    family_fingerprint: str | None = None
    labels_fingerprint: str | None = None
    provider_fingerprint: str | None = None
    tier: str | None = None
    cost: float | None = None
    seen_in_training: bool = False
    selection: str | None = None
    unfinished: bool = False  # so that a run's lines say so without the file beside them


class _RecordAsWritten(Record, forbid_unknown_fields=True, gc=False):
    pass


decode_record = msgspec.json.Decoder(Record).decode
_decode_as_written = msgspec.json.Decoder(_RecordAsWritten).decode


def edits_in_records(path: Path) -> list[Edit]:
    """The labels and the notes that were typed into a file with a record on each line."""
    edits = []
    with reading(path) as file:
        for line in file:
            content = line.strip(_AROUND_A_RECORD)
            try:
                record = _decode_as_written(content)
            except ValueError, RecursionError:
                is_torn = not line.endswith(b"\n") and not content.endswith(b"}")  # by a crash
                if content and not is_torn:
                    edits.append(("", "", repr(content)))
            else:
                if record.labels_fingerprint not in (None, checksum(record.expected)):
                    edits += as_edits(record.id, record.expected or {})
    return edits


_META = FileKind("the .meta.json file of judgevet's records", starts_with(rb'(?s).*"judgevet_records"'))


class Meta(Struct, kw_only=True):
    """`rows` is None until the run has finished. `model` is the name that was asked for.

    `opened_with` has the settings that reach the same model again, such as a trained model's folder. A file without it
    may have them in `gate_options`, as command-line words; one with no `endpoint` may have its host as `server`.
    """

    judgevet_records: int = FORMAT
    rows: int | None = None
    provider: str | None = None
    model: str | None = None
    endpoint: str | None = None
    settings: str | None = None
    server: str | None = None
    replayed: bool = False
    opened_with: dict[str, Any] = {}
    gate_options: list[str] = []
    questions: dict[str, Any]
    policy: dict[str, Any] | None = None

    @property
    def source(self) -> Source:
        return Source(self.provider, self.endpoint, self.settings)


def meta_path(records: PathLike) -> Path:
    return Path(os.path.realpath(records) + META_SUFFIX)


def read_meta(records: PathLike) -> Meta | None:
    path = meta_path(records)
    if records == STDIN or not path.exists():
        return None
    with located(path.name):
        document = load_json(read_text(path, 4 * limits.DEFINITION_BYTES))
        if isinstance(document, dict) and document.get("judgevet_records", FORMAT) != FORMAT:
            raise InputError("these records were written by a later release; upgrade judgevet")
        try:
            return msgspec.convert(document, Meta)
        except msgspec.ValidationError, UnicodeError:
            raise InputError("this file is not judgevet's, or is damaged; move it away") from None


def write_meta(records: PathLike, meta: Meta) -> None:
    with replacing(meta_path(records), _META) as file:
        file.write(msgspec.json.format(encode(meta), indent=2) + b"\n")


class Records:
    """Saved answers and their questions. `records` is a file of them, one saved judgment, or dicts of the same shape.

    `questions` are needed unless a .meta.json file lies beside the records.
    """

    def __init__(self, records: PathLike | Iterable[Mapping[str, Any]], questions: AnyQuestions | None = None) -> None:
        self._records = records
        self.path = records if isinstance(records, str | os.PathLike) else None
        if self.path is not None and self.path != STDIN and not os.path.exists(self.path):
            raise InputError("`records`: there is no such file")
        self.meta = None if self.path is None else read_meta(self.path)
        self.source = Source() if self.meta is None else self.meta.source
        given = None if questions is None else as_questions(questions)
        if self.meta is not None:
            if self.meta.rows is None:
                raise _unfinished()
            self.questions: dict[str, Question] = as_questions(self.meta.questions)
            _require_same_wording(given or {}, self.questions)
        elif given is None:
            raise InputError(
                "`records`: no .meta.json file lies beside it. For saved answers, give their questions with "
                "`questions`; for rows that are not judged yet, run a batch first"
            )
        else:
            self.questions = given

    def __iter__(self) -> Iterator[Record]:
        """A line that cannot be read comes as an error record, so that every row is accounted for."""
        wording = (fingerprint(self.questions), None)
        count = 0
        with located("`records`"):
            for line in self._lines():
                try:
                    record = decode_record(line)
                except (msgspec.DecodeError, RecursionError) as error:
                    if line.isspace():
                        continue
                    record = Record(error=f"record {count + 1} cannot be read: {error}", kind=ErrorKind.INPUT)
                count += 1
                if record.unfinished:
                    raise _unfinished()
                if record.questions_fingerprint not in wording:
                    raise InputError(f"record {count} answers questions of another wording; use those, or batch again")
                if record.id is None:
                    record.id = count
                yield record
            if not count:
                raise InputError("there are no rows")
        if self.meta is not None and count < (self.meta.rows or 0):
            raise _unfinished()

    def _lines(self) -> Iterator[str] | Iterator[bytes]:
        if isinstance(self._records, str | os.PathLike):
            lines = read_lines(self._records)
            first = next((line for line in lines if not line.isspace()), " ")
            if first.strip() == "{" or first.lstrip().startswith("["):  # the gate's indented output, or an export
                document = load_json(whole_document(chain([first], lines)))
                return map(json.dumps, document if isinstance(document, list) else [document])
            return chain([first], lines)
        return map(encode, self._records)


def _require_same_wording(given: Mapping[str, Question], saved: Mapping[str, Question]) -> None:
    for name, question in given.items():
        if fingerprint(question) != fingerprint(saved.get(name)):
            raise InputError(
                f"`questions`: the records do not answer {name!r} in this wording; "
                "leave that out, or run the batch again with a new `output`"
            )


def _unfinished() -> InputError:
    return InputError(
        "the records file is unfinished; run the same batch again, or if it is a copy, copy its .meta.json file too",
        kind=ErrorKind.UNFINISHED,
    )
