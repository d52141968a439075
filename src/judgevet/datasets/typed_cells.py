"""The values of Parquet files and data frames as a table's cells: text, or JSON where they are nested."""

from typing import Any

from judgevet.datasets.cell_text import plain_text
from judgevet.datasets.cells import NOT_TEXT


def as_cell(value: Any) -> Any:
    """A value that has no text spoils only a row that uses it."""
    if type(value) is str:
        return value
    try:
        plain = _as_json(value)
    except ValueError, RecursionError:
        return NOT_TEXT
    return plain if isinstance(plain, dict | list) else plain_text(plain)


def arrow_cells(column: Any) -> list[Any]:
    import pyarrow

    if (readable := _without_nanoseconds(column.type)) != column.type:
        column = column.cast(readable, safe=False)
    try:
        return [as_cell(value) for value in column.to_pylist()]
    except ValueError, OverflowError, pyarrow.ArrowException:
        if len(column) == 1:
            return [NOT_TEXT]
        return [cell for at in range(len(column)) for cell in arrow_cells(column.slice(at, 1))]


def _without_nanoseconds(kind: Any) -> Any:
    """Python's times stop at microseconds, and Arrow refuses to round."""
    import pyarrow

    if pyarrow.types.is_struct(kind):
        return pyarrow.struct([field.with_type(_without_nanoseconds(field.type)) for field in kind])
    if pyarrow.types.is_list(kind):
        return pyarrow.list_(kind.value_field.with_type(_without_nanoseconds(kind.value_type)))
    if getattr(kind, "unit", None) != "ns":
        return kind
    if pyarrow.types.is_timestamp(kind):
        return pyarrow.timestamp("us", kind.tz)
    return pyarrow.duration("us") if pyarrow.types.is_duration(kind) else pyarrow.time64("us")


def _as_json(value: Any) -> Any:
    if hasattr(value, "tolist"):  # a NumPy scalar or array
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _as_json(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(member) for member in value]
    if _is_missing(value):
        return None
    return value if isinstance(value, int | float) else plain_text(value)


def _is_missing(value: object) -> bool:
    """NaN and NaT differ from themselves. pandas' NA refuses to be compared, so it is known by name."""
    return value is None or type(value).__name__ == "NAType" or value != value
