"""pandas, Polars and Arrow frames, read as the same table in CSV would be."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from judgevet.datasets.columns import Columns, RowMaker
from judgevet.datasets.rows import Row
from judgevet.datasets.tables import no_header
from judgevet.datasets.typed_cells import arrow_cells, as_cell
from judgevet.errors import InputError

_LIBRARIES = ("pandas", "polars", "pyarrow", "narwhals")
_SLICE_ROWS = 4096  # so that a frame is never copied whole into Python objects


def is_frame(value: Any) -> bool:
    """A table, or one column of states. The class is asked for its columns, since a lazy frame would work them out."""
    if _is_series(value):
        return not isinstance(next(iter(value), None), Mapping | Row)
    return hasattr(type(value), "columns") or _is_a(value, "RecordBatchReader")


def frame_rows(frame: Any, columns: Columns) -> Iterator[Row]:
    """Blank rows are left out of a table, as in a file. In a series they are error rows, as in a list."""
    import narwhals

    frame = narwhals.to_native(frame, pass_through=True)
    is_series = _is_series(frame)
    if is_series:
        frame = _series_as_table(frame, columns.state[0] if columns.state else "text")
    names, table = _names_and_table(frame)
    maker = row_maker(names, columns)
    for number, cells in enumerate(_cells_by_row(table), 1):
        if is_series or not is_blank(cells):
            yield maker.make(dict(zip(maker.keys, cells, strict=True)), f"row {number}")


def row_maker(names: Sequence[object], columns: Columns) -> RowMaker:
    header = [column_name(name) or f"column {position}" for position, name in enumerate(names, 1)]
    if columns.missing_from(header):
        raise no_header([header], columns)
    return RowMaker(columns, header)


def column_name(name: object) -> str:
    """pandas takes any value as a name, and gives a tuple for a header of several levels."""
    levels = name if isinstance(name, tuple) else (name,)
    return ".".join(str(level).strip() for level in levels if level != "")


def is_blank(cells: Sequence[object]) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in cells)


def _is_series(value: object) -> bool:
    return _is_a(value, "Series", "Array", "ChunkedArray")


def _is_a(value: object, *class_names: str) -> bool:
    """By name, so that no library is imported to find that a value is not its own."""
    return any(
        base.__name__ in class_names and base.__module__.partition(".")[0] in _LIBRARIES for base in type(value).__mro__
    )


def _series_as_table(series: Any, name: str) -> Any:
    if _is_a(series, "Series"):
        return series.to_frame(name)
    import pyarrow

    return pyarrow.table({name: series})


def _names_and_table(frame: Any) -> tuple[list[object], Any]:
    """The columns' names are taken off first, since Narwhals refuses a name that is repeated."""
    import narwhals

    if _is_a(frame, "RecordBatch", "RecordBatchReader"):
        import pyarrow

        frame = pyarrow.table(frame)
    names = None
    if narwhals.dependencies.is_pandas_dataframe(frame):
        levels = [at for at, name in enumerate(frame.index.names) if name is not None and name not in frame.columns]
        frame = frame.reset_index(levels, allow_duplicates=True) if levels else frame
        names = list(frame.columns)
        frame = frame.set_axis(_positions(names), axis="columns")
    elif narwhals.dependencies.is_pyarrow_table(frame):
        names = frame.column_names
        frame = frame.rename_columns(_positions(names))
    try:
        table = narwhals.from_native(frame)
    except TypeError:
        raise InputError(f"a {type(frame).__name__} is not read; convert it to pandas, Polars or Arrow") from None
    if isinstance(table, narwhals.LazyFrame):
        table = table.collect()
    return names or table.columns, table


def _positions(names: Sequence[object]) -> list[str]:
    return [str(position) for position in range(len(names))]


def _cells_by_row(table: Any) -> Iterator[tuple[Any, ...]]:
    columns = list(table.iter_columns())
    for start in range(0, len(table), _SLICE_ROWS):
        yield from zip(*(_cells(column[start : start + _SLICE_ROWS]) for column in columns), strict=True)


def _cells(column: Any) -> list[Any]:
    import narwhals

    if column.dtype == narwhals.Float32:  # widened directly, 0.1 would become 0.10000000149011612
        texts = map(as_cell, column.cast(narwhals.String).to_list())
        return [as_cell(float(text)) if text else "" for text in texts]
    if column.implementation.is_pyarrow():
        return arrow_cells(column.to_native())
    return [as_cell(value) for value in column.to_list()]
