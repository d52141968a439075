"""Parquet files, and folders of their parts."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from judgevet import limits
from judgevet.datasets.columns import Columns, RowMaker
from judgevet.datasets.rows import Row
from judgevet.datasets.tables import no_header
from judgevet.datasets.typed_cells import arrow_cells
from judgevet.documents import printable
from judgevet.errors import InputError, located, needs_extra
from judgevet.files import PathLike, list_folder, reading, reading_as

PARQUET_SUFFIXES = (".parquet", ".pq")
_BATCH_ROWS = 1024
_BATCH_BYTES = 8 * limits.MIB
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def parquet_rows(
    path: PathLike, columns: Columns, name: str, partition: Mapping[str, str] | None = None
) -> Iterator[Row]:
    """`partition` gives further columns, each with one value for the whole file."""
    with needs_extra("tables"):
        import pyarrow.parquet

    with reading_as(path, "a Parquet file") as file:
        table = pyarrow.parquet.ParquetFile(file, buffer_size=limits.MIB, pre_buffer=False)
        stored = table.schema_arrow.names
        fixed = {column: value for column, value in (partition or {}).items() if column not in stored}
        header = [*stored, *fixed]
        if columns.missing_from(header):
            raise no_header([header], columns)
        maker = RowMaker(columns, header)
        batches = table.iter_batches(_batch_rows(table.metadata), use_threads=False)
        records = (record for batch in batches for record in zip(*map(arrow_cells, batch.columns), strict=True))
        for number, record in enumerate(records, 1):
            if any(record):
                cells = dict(zip(maker.keys, (*record, *fixed.values()), strict=True))
                yield maker.make(cells, f"{name}, row {number}")
    pyarrow.default_memory_pool().release_unused()  # or Arrow would keep it for the rest of the run


def holds_parquet(folder: PathLike) -> bool:
    return any(map(_is_part, _data_files(Path(folder))))


def parquet_folder_rows(folder: Path, columns: Columns, name: str) -> Iterator[Row]:
    """The parts in the order of their paths. A folder called `column=value` gives its parts that column."""
    if (folder / "_delta_log").exists():
        raise InputError("a Delta table's folder also holds deleted rows; export the table as Parquet")
    parts = [path.relative_to(folder) for path in _data_files(folder)]
    for part in parts:
        if not _is_part(folder / part):
            raise InputError(
                f"{printable(str(part))} is a link, or no Parquet part; move it out of the folder, name the parts "
                "one by one, or give `read_files` to judge each file as text"
            )
    for part in parts:
        pairs = [level.split("=", 1) for level in part.parent.parts if "=" in level]
        partition = {unquote(column): "" if value == _NULL_PARTITION else unquote(value) for column, value in pairs}
        with located(printable(str(part))):
            yield from parquet_rows(folder / part, columns, os.path.join(name, printable(str(part))), partition)


def _data_files(folder: Path) -> Iterator[Path]:
    """Writers keep their own files, such as _SUCCESS and checksums, under names that start with _ or a dot."""
    for entry in list_folder(folder):
        is_folder = entry.is_dir() and not entry.is_symlink()
        if entry.name.startswith((".", "_")) and not (is_folder and "=" in entry.name):
            continue
        yield from _data_files(entry) if is_folder else [entry]


def _is_part(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    if path.suffix or not os.access(path, os.R_OK):
        return path.suffix.lower() in PARQUET_SUFFIXES
    with reading(path) as file:  # Hive and Athena give their parts no suffix
        return file.read(4) == b"PAR1"


def _batch_rows(metadata: Any) -> int:
    """Fewer rows at a time where they are large, as with a column of images."""
    size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    fitting: int = _BATCH_BYTES * metadata.num_rows // max(size, 1)
    return max(1, min(fitting, _BATCH_ROWS))
