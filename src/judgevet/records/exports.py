"""Results in the formats that people work in. A format is one function, listed in FORMATS.

Each is a generator that is sent every result and then None, and whose file appears only if it gets to its end.
"""

import heapq
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from judgevet.documents import lot, printable
from judgevet.errors import UsageError
from judgevet.files import PathLike
from judgevet.outputs import Edits, FileKind, replacing, require_own_kind, starts_with
from judgevet.records.edits import as_edits
from judgevet.records.format import Meta, edits_in_records, read_meta, write_meta
from judgevet.records.scoring import RowResult, Sink
from judgevet.records.spreadsheet import CSV_EXPORT, write_csv


def _was_replayed(path: Path) -> bool:
    meta = read_meta(path)
    return meta is not None and meta.replayed


_RECORDS_EXPORT = FileKind("an earlier export", _was_replayed, edits_in_records)
_JSON_EXPORT = FileKind("an earlier export", starts_with(rb'\[(\]|\n\{"id":.*"(answers|kind)":)'), edits_in_records)
_JUNIT_EXPORT = FileKind("an earlier export", starts_with(rb'.*\n<testsuites .*\n<testsuite name="judgevet"'))


class Export(Struct, frozen=True):
    """Where results go. The format follows the suffix: .csv, .json, .jsonl or .xml (JUnit).

    `only` keeps some outcomes, such as ("review",); `sample` then draws that many rows at random, by `seed`.
    A seed puts the rows in one random order, so a later sample that `skip`s the first has none of its rows.
    """

    path: PathLike
    only: Sequence[str] = ()
    sample: int | None = None
    seed: int = 0
    format: str | None = None
    skip: int = 0

    def __post_init__(self) -> None:
        if self.writer_name not in FORMATS:
            raise UsageError(f"cannot tell the format of {self.path}; end its name in .csv, .json, .jsonl or .xml")
        if self.skip and self.sample is None:
            raise UsageError("`skip` leaves out the start of a random order, so it needs `sample`")
        if not set(self.only) <= {"pass", "review", "fail", "error"}:
            raise UsageError("`only` takes any of pass, review, fail and error, each as an item of its own")
        if (kind := FORMATS[self.writer_name].kind) is not None:
            require_own_kind(self.path, kind)

    @property
    def writer_name(self) -> str:
        return self.format or Path(self.path).suffix.lower().removeprefix(".")


def require_exports(exports: Sequence[object]) -> None:
    """They are written last, so a slip would otherwise show only once every row has been paid for."""
    if not all(isinstance(export, Export) for export in exports):
        raise TypeError('exports must be a list such as [Export("results.csv")]')


def exporting(results: Iterator[RowResult], exports: Sequence[Export], meta: Meta) -> Iterator[RowResult]:
    """Pass the results through, writing them on the way."""
    return _through(results, exports, meta) if exports else results


def _through(results: Iterator[RowResult], exports: Sequence[Export], meta: Meta) -> Iterator[RowResult]:
    with ExitStack() as stack:
        sinks = [stack.enter_context(closing(_selecting(export, meta))) for export in exports]
        for sink in sinks:
            next(sink)
        for result in results:
            for sink in sinks:
                sink.send(result)
            yield result
        for sink in sinks:
            next(sink, None)


def _selecting(export: Export, meta: Meta) -> Sink:
    drawn: list[tuple[float, int, RowResult]] = []  # a heap of the rows with the highest lots
    seen = 0
    with closing(FORMATS[export.writer_name].write(export.path, meta)) as sink:
        next(sink)
        while (result := (yield)) is not None:
            if export.only:
                if result.outcome not in export.only:
                    continue
                result = replace(result, record=replace(result.record, selection=",".join(export.only)))
            seen += 1
            if export.sample is None:
                sink.send(result)
            else:
                heapq.heappush(drawn, (lot(export.seed, str(result.id)), seen, result))
                if len(drawn) > export.skip + export.sample:
                    heapq.heappop(drawn)
        after_the_skipped = sorted(drawn, reverse=True)[export.skip :]
        for _, _, result in sorted(after_the_skipped, key=lambda entry: entry[1]):
            sink.send(result)
        next(sink, None)


def _records(path: PathLike, meta: Meta) -> Sink:
    rows = 0
    edits = Edits(path, _RECORDS_EXPORT)
    with replacing(path, _RECORDS_EXPORT, edits) as file:
        while (result := (yield)) is not None:
            file.write(_line(result, edits))
            rows += 1
        edits.require_all_kept()
        write_meta(path, replace(meta, rows=rows, replayed=True))


def _json(path: PathLike, meta: Meta) -> Sink:
    edits = Edits(path, _JSON_EXPORT)
    with replacing(path, _JSON_EXPORT, edits) as file:
        opening = b"[\n"
        while (result := (yield)) is not None:
            file.write(opening + _line(result, edits).rstrip())
            opening = b",\n"
        file.write(b"[]\n" if opening == b"[\n" else b"\n]\n")


def _line(result: RowResult, edits: Edits) -> bytes:
    if edits:
        edits.keep(as_edits(result.id, result.record.expected or {}))
    return result.to_line()


def _junit(path: PathLike, meta: Meta) -> Sink:
    from xml.sax.saxutils import quoteattr

    counts: Counter[str] = Counter()
    with replacing(path, _JUNIT_EXPORT) as file, tempfile.TemporaryFile() as body:
        while (result := (yield)) is not None:
            # A review is a failure, not a skip: CI shows a skip as green.
            tag = {"error": "error", "fail": "failure", "review": "failure"}.get(result.outcome)
            inner = f"<{tag} type={quoteattr(result.outcome)} message={quoteattr(printable(result.detail))}/>"
            name = quoteattr(printable(str(result.id)))
            body.write(f'<testcase classname="judgevet" name={name}>{inner if tag else ""}</testcase>\n'.encode())
            counts[tag or "passed"] += 1
        totals = f'tests="{counts.total()}" failures="{counts["failure"]}" errors="{counts["error"]}"'
        file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n'.encode())
        file.write(f'<testsuite name="judgevet" {totals}>\n'.encode())
        body.seek(0)
        shutil.copyfileobj(body, file)
        file.write(b"</testsuite>\n</testsuites>\n")


def _github(path: PathLike, meta: Meta) -> Sink:
    """Workflow commands, which GitHub reads from stdout."""
    titles = {"fail": "Policy not met", "review": "Needs review", "error": "No verdict (judgevet could not judge this)"}
    while (result := (yield)) is not None:
        if title := titles.get(result.outcome):
            name = str(result.id)
            place = f"file={_percent(os.path.normpath(name), '%:,')}," if os.path.lexists(name) else ""
            level = "warning" if result.outcome == "review" else "error"
            _print_utf8(f"::{level} {place}title={title}::{_percent(f'{name}: {result.detail}', '%')}\n")


def _print_utf8(text: str) -> None:
    """GitHub reads UTF-8, whatever the encoding of the runner's locale."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())


def _percent(text: str, special: str) -> str:
    return printable(re.sub(f"[{special}\r\n]", lambda found: f"%{ord(found[0]):02X}", text))


class Format(Struct, frozen=True):
    """`kind` is None for a format that writes no file."""

    write: Callable[[PathLike, Meta], Sink]
    kind: FileKind | None


FORMATS = {
    "csv": Format(write_csv, CSV_EXPORT),
    "json": Format(_json, _JSON_EXPORT),
    "jsonl": Format(_records, _RECORDS_EXPORT),
    "xml": Format(_junit, _JUNIT_EXPORT),
    "github": Format(_github, None),
}
