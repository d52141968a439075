"""Rows from users' files."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from judgevet.datasets.columns import Columns
from judgevet.datasets.default_column import unless_doubtful
from judgevet.datasets.delimited import delimited_rows
from judgevet.datasets.json_rows import json_document_rows, json_lines_rows
from judgevet.datasets.parquet import PARQUET_SUFFIXES, parquet_folder_rows, parquet_rows
from judgevet.datasets.python_rows import python_rows
from judgevet.datasets.rows import AnyRows, Row, as_row
from judgevet.datasets.workbooks import workbook_rows
from judgevet.documents import printable
from judgevet.errors import InputError, located
from judgevet.files import STDIN, PathLike, list_folder, read_lines, read_state
from judgevet.items import Item
from judgevet.state import StateFormat

# Those that are not read are here too, so that the error says to convert them.
_PICTURE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".heic",
    ".heif",
    ".avif",
    ".gif",
    ".bmp",
    ".tif",
    ".tiff",
)
_HIDDEN_ON_WINDOWS = ("thumbs.db", "desktop.ini")


def read_rows(
    *sources: PathLike | AnyRows,
    id_column: str | None = None,
    state_columns: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    image_columns: Sequence[str] = (),
    image_folder: PathLike | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    state_format: StateFormat | None = None,
) -> Iterator[Row]:
    """Stream rows from `sources`: files of rows, folders of Parquet parts, "-" for stdin, frames or their records.

    A file is JSON Lines, CSV, TSV, Parquet or xlsx. `id_column` holds the ids and `state_columns` the state; several
    make an object. `labels` maps a question's id to the column that holds its label. `encoding` is that of a text file,
    and `sheet` names a workbook's sheet. `state_format` reads a cell as "text" or as "json", whatever it looks like.
    `image_columns` hold the paths of pictures, which lie below `image_folder`: by default the input file's folder.
    """
    state, images = ([names] if isinstance(names, str) else names for names in (state_columns, image_columns))
    columns = Columns(id_column, state, labels or {}, state_format, images)
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            yield from (as_row(row).with_photos(image_folder or os.curdir) for row in python_rows(source, columns))
            continue
        name = "stdin" if source == STDIN else printable(os.fspath(source))
        folder = image_folder or Path(source).parent
        with located(name):
            for row in unless_doubtful(_file_rows(source, columns, name, encoding, sheet), columns):
                yield row.with_photos(folder)


def read_files(
    *paths: PathLike,
    encoding: str | None = None,
    state_format: StateFormat | None = None,
    skip: Callable[[Path], bool] = lambda path: False,
    label: str | None = None,
) -> Iterator[Row]:
    """One row for each file in `paths`, with its path as the id. A folder gives every file below it but hidden ones.

    `encoding` is that of the files. `state_format` reads them as "text" or as "json", whatever they look like. `skip`
    is asked about each path inside a folder, and leaves it out by returning true. A picture is a row with no text.
    `label` is the question whose labels are the names of a folder's sub-folders.
    """
    for path in paths:
        found = _walk(Path(path), skip) if os.path.isdir(path) else [os.fspath(path)]
        for file in found:
            row = Row(printable(os.fspath(file)))
            if label and isinstance(file, Path) and len(below := file.relative_to(path).parts) > 1:
                row.expected = {label: below[0]}
            try:
                # A link or a device inside a folder could lead to anything on this machine.
                if isinstance(file, Path) and (file.is_symlink() or not file.is_file()):
                    raise InputError("is a link or no ordinary file; to judge it, name it as an input")
                if Path(file).suffix.lower() in _PICTURE_SUFFIXES:
                    row.images = [file]
                else:
                    row.item = Item(read_state(file, state_format, encoding))
            except InputError as error:
                row.fail(error)
            row.with_photos(None).place = str(row.id) if row.expected else ""
            yield row


def _walk(folder: Path, skip: Callable[[Path], bool]) -> Iterator[Path]:
    for entry in list_folder(folder):
        if not entry.name.startswith(".") and entry.name.lower() not in _HIDDEN_ON_WINDOWS and not skip(entry):
            yield from _walk(entry, skip) if entry.is_dir() and not entry.is_symlink() else [entry]


def _file_rows(path: PathLike, columns: Columns, name: str, encoding: str | None, sheet: str | None) -> Iterator[Row]:
    if os.path.isdir(path):
        return parquet_folder_rows(Path(path), columns, name)
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return workbook_rows(path, columns, name, sheet)
    if suffix == ".sqlite":
        from judgevet.datasets.stored_labels import stored_rows

        return stored_rows(path)
    if suffix in PARQUET_SUFFIXES:
        return parquet_rows(path, columns, name)
    if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
        raise InputError("this kind of file is not read; save it as CSV or xlsx")
    return _text_rows(read_lines(path, encoding), suffix, columns, name)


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
    if first in ("{", "[") or first.startswith("[{") or (first.startswith("[") and suffix in (".json", ".jsonl")):
        return json_document_rows(lines, columns, name)
    if suffix in (".jsonl", ".ndjson") or (first.startswith("{") and suffix not in (".csv", ".tsv")):
        return json_lines_rows(lines, columns, name)
    return delimited_rows(lines, columns, name)
