"""Data coming out: Arrow columns as those of pandas and Polars, and as Python's values. None loses a digit."""

import contextlib
import datetime
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from ._arrow import leaf_types, retyped
from ._errors import DataError, NotSupportedError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_MICROS_PER_DAY = 86_400_000_000


def _natural(column: pa.ChunkedArray, sql_type: str) -> pa.ChunkedArray:
    """Returns HUGEINT as int64 and INTERVAL as a duration, if those hold every value."""
    with contextlib.suppress(pa.ArrowInvalid):
        if sql_type == "HUGEINT":
            return column.cast(pa.int64())
        if sql_type == "INTERVAL":
            return pa.chunked_array(map(_durations, column.chunks), pa.duration("us"))
    return column


def _durations(intervals: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    def part(kind: pa.DataType, index: int) -> pa.Array:
        """Reads each interval as a short list of integers, and takes one of them."""
        count, (valid, data) = 128 // kind.bit_width, intervals.buffers()
        slots = pa.Array.from_buffers(kind, count * (intervals.offset + len(intervals)), [None, data])
        lists = pa.Array.from_buffers(pa.list_(kind, count), len(intervals), [valid], -1, intervals.offset, [slots])
        return pc.list_element(lists, index)

    if pc.any(pc.not_equal(part(pa.int32(), 0), 0)).as_py():
        raise pa.ArrowInvalid("months have no one length")
    days = pc.multiply_checked(part(pa.int32(), 1), _MICROS_PER_DAY)
    return pc.add_checked(days, pc.divide(part(pa.int64(), 1), 1000)).cast(pa.duration("us"))


def to_pandas(table: pa.Table, sql_types: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    def series(column: pa.ChunkedArray, sql_type: str) -> "pd.Series":
        column = _natural(column, sql_type)
        kind = column.type
        if pa.types.is_nested(kind):  # as NumPy's arrays, integers beside a NULL would become floats
            return column.to_pandas(types_mapper=pd.ArrowDtype)
        if sql_type == "UUID" or sql_type == "HUGEINT" and kind != pa.int64():
            return pd.Series(to_values(column, sql_type), dtype=object)
        if column.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
            masked = pd.api.types.pandas_dtype("boolean" if kind == pa.bool_() else f"Int{kind.bit_width}")
            return column.to_pandas(types_mapper=lambda _: masked)
        return column.to_pandas()

    columns = {}
    for i, name in enumerate(table.column_names):
        try:
            columns[i] = series(table.column(i), sql_types[i])
        except (ValueError, OverflowError) as error:
            raise DataError(f"pandas cannot hold the column {name!r}: {error}") from error
    # The copy can be written to, which Arrow's memory cannot.
    frame = pd.DataFrame(columns, copy=True)
    frame.columns = table.column_names
    return frame


def to_polars(table: pa.Table, sql_types: Sequence[str]) -> "pl.DataFrame":
    import polars as pl

    columns: dict[str, pl.Series] = {}
    for name, column, sql_type in zip(table.column_names, table.columns, sql_types, strict=True):
        column = _natural(column, sql_type)
        if pa.month_day_nano_interval() in leaf_types(column.type):
            raise NotSupportedError(f"Polars has no type for the intervals of the column {name!r}; cast it to VARCHAR")
        if _has_end_of_day(column):
            raise DataError(f"Polars cannot hold the column {name!r}: a time is 24:00:00")
        column = column.cast(retyped(column.type, _for_polars))
        unique, repeats = name, 0
        while unique in columns:
            unique = f"{name}_{(repeats := repeats + 1)}"
        columns[unique] = pl.Series(unique, column)
    return pl.DataFrame(columns)


def _for_polars(kind: pa.DataType) -> pa.DataType:
    """Polars has no UUID, and of the zones that are bare offsets, only whole hours."""
    if pa.types.is_timestamp(kind) and re.fullmatch(r"[+-]\d\d:(?!00)\d\d", kind.tz or ""):
        return pa.timestamp(kind.unit, "UTC")
    return pa.binary(16) if kind == pa.uuid() else kind


def _has_end_of_day(column: "pa.Array | pa.ChunkedArray") -> bool:
    """Reports whether some TIME is 24:00:00, which Arrow's readers would change without a word."""
    try:
        column.validate(full=any(map(pa.types.is_time, leaf_types(column.type))))
    except pa.ArrowInvalid:
        return True
    return False


def to_values(column: "pa.Array | pa.ChunkedArray", sql_type: str) -> list[object]:
    if _has_end_of_day(column):
        raise ValueError("a time is 24:00:00")
    try:
        values = column.to_pylist(maps_as_pydicts="strict" if "MAP(" in sql_type else None)
    except TypeError:  # a key is a list or a struct, which a dict cannot have
        values = column.to_pylist()
    if sql_type == "HUGEINT":
        return [None if x is None else int(x) for x in values]
    if sql_type == "INTERVAL":
        return [x if x is None or x.months else datetime.timedelta(x.days, 0, x.nanoseconds // 1000) for x in values]
    return list(values)


def to_shown(table: pa.Table, sql_types: Sequence[str]) -> list[tuple[object, ...]]:
    """Is to_rows, but what Python cannot hold, such as the year 10000, is Arrow's text for it."""

    def shown(value: pa.ChunkedArray, sql_type: str) -> object:
        try:
            return to_values(value, sql_type)[0]
        except (ValueError, OverflowError):
            return value.combine_chunks().to_string(skip_new_lines=True)[1:-1]

    rows = (table.slice(i, 1).columns for i in range(len(table)))
    return [tuple(map(shown, row, sql_types)) for row in rows]


def to_rows(batch: "pa.RecordBatch | pa.Table", sql_types: Sequence[str]) -> list[tuple[object, ...]]:
    columns = []
    for name, column, sql_type in zip(batch.schema.names, batch.columns, sql_types, strict=True):
        try:
            columns.append(to_values(column, sql_type))
        except (ValueError, OverflowError) as error:
            raise DataError(f"Python cannot hold a value of the column {name!r}: {error}") from error
    return list(zip(*columns, strict=True))
