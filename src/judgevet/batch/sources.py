"""Rows from users' files."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from judgevet.batch.binary_tables import parquet_rows, workbook_rows
from judgevet.batch.columns import Columns, RowMaker
from judgevet.batch.delimited import delimited_rows
from judgevet.batch.rows import Row, as_row
from judgevet.documents import RepeatedKeys, load_json, printable
from judgevet.errors import InputError, located
from judgevet.files import STDIN, PathLike, read_lines, read_state, whole_document
from judgevet.state import StateFormat, load_with_state


def read_rows(
    *paths: PathLike,
    id_column: str | None = None,
    state_columns: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    state_format: StateFormat | None = None,
) -> Iterator[Row]:
    """Stream rows from JSON Lines, CSV, TSV, Parquet or xlsx files, or from stdin for "-".

    Several state columns make an object. `labels` maps a question's id to the column that holds its label.
    """
    state = [state_columns] if isinstance(state_columns, str) else state_columns
    columns = Columns(id_column, state, labels or {}, state_format)
    for path in paths:
        name = "stdin" if path == STDIN else printable(os.fspath(path))
        with located(name):
            match Path(path).suffix.lower():
                case ".xlsx" | ".xlsm":
                    yield from workbook_rows(path, columns, name, sheet)
                case ".parquet" | ".pq":
                    yield from parquet_rows(path, columns, name)
                case ".xls" | ".ods" | ".numbers" | ".gz" | ".zip":
                    raise InputError("this kind of file is not read; save it as CSV or xlsx")
                case suffix:
                    yield from _text_rows(read_lines(path, encoding), suffix, columns, name)


def read_files(
    *paths: PathLike,
    encoding: str | None = None,
    state_format: StateFormat | None = None,
    skip: Callable[[Path], bool] = lambda path: False,
) -> Iterator[Row]:
    """One row a file, with its path as the id. A folder gives every file below it, except hidden ones."""
    for path in paths:
        found = _walk(Path(path), skip) if os.path.isdir(path) else [os.fspath(path)]
        for file in found:
            row = Row(printable(os.fspath(file)))
            try:
                # A link or a device inside a folder could lead to anything on this machine.
                if isinstance(file, Path) and (file.is_symlink() or not file.is_file()):
                    raise InputError("is a link or no ordinary file; to judge it, name it on the command line")
                row.state = read_state(file, state_format, encoding)
            except InputError as error:
                row.fail(error)
            yield row


def _walk(folder: Path, skip: Callable[[Path], bool]) -> Iterator[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}") from None
    for entry in entries:
        if not entry.name.startswith(".") and not skip(entry):
            yield from _walk(entry, skip) if entry.is_dir() and not entry.is_symlink() else [entry]


def _text_rows(lines: Iterator[str], suffix: str, columns: Columns, name: str) -> Iterator[Row]:
    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    first = head[-1].strip() if head else ""
    lines = chain(head, lines)
    if not first:
        return iter(())
    if first == "{" or (first.startswith("[") and suffix in (".json", ".jsonl")):
        return _object_rows(_document_objects(lines, name), columns)
    if suffix in (".jsonl", ".ndjson") or (first.startswith("{") and suffix not in (".csv", ".tsv")):
        return _object_rows(_line_objects(lines, name), columns)
    return delimited_rows(lines, columns, name)


def _line_objects(lines: Iterable[str], name: str) -> Iterator[tuple[Any, str]]:
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        place = f"{name}, line {number}"
        try:
            value = load_with_state(line)
        except InputError as error:
            value = Row(place=place).fail(error)
        yield value, place


def _document_objects(lines: Iterable[str], name: str) -> Iterator[tuple[Any, str]]:
    text = whole_document(lines)
    with located("write one row a line, or one array of rows"):
        document = load_json(text)
    for number, value in enumerate(document if isinstance(document, list) else [document], 1):
        yield value, f"{name}, row {number}"


def _object_rows(objects: Iterator[tuple[Any, str]], columns: Columns) -> Iterator[Row]:
    unseen = set(columns.named)
    header: list[str] | None = None
    for value, place in objects:
        if not columns.named or not isinstance(value, dict) or isinstance(value, RepeatedKeys):
            yield as_row(value, place)
            continue
        if list(value) != header:
            header = list(value)
            maker = RowMaker(columns, header, parse_cells=False)
            unseen = {name for name in unseen if Columns(state=[name]).missing_from(header)}
        yield maker.make(value, place)
    if unseen and header is not None:
        raise InputError(f"no row has the field {min(unseen)!r}")
