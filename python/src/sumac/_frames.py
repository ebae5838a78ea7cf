"""Data going in: each kind of frame as a schema, whose columns are converted only when a scan reads them."""

import base64
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from ._arrow import REFUSALS, array_of, leaf_types, retyped
from ._child import Bytes, numbers
from ._errors import DataError, ProgrammingError
from ._text import text_slicer

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

# A piece should stay in the cache until the engine has read it, and leaves room in its slot for rows that grow.
_PIECE_BYTES = 3 << 20
# Pieces start small, for a LIMIT, and as the size of a row is not yet known.
_FIRST_ROWS = 2048
_GROWTH = 8


class ArrowStream(Protocol):
    """Anything with Arrow's stream interface, such as a table of pandas, Polars or pyarrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


@dataclass(frozen=True)
class _Column:
    field: pa.Field
    slice: Callable[[int, int], "pa.Array | pa.ChunkedArray"]
    """Returns so many rows from a given one."""


class Frame:
    """A table that stays in this process."""

    def __init__(self, name: str, data: ArrowStream) -> None:
        self.name, self.number = name, next(numbers)
        self._rows, self._columns = _columns_of(name, data)
        schema = pa.schema([column.field for column in self._columns])
        self.description = {
            "name": name,
            "id": self.number,
            "rows": self._rows,
            "schema": base64.b64encode(schema.serialize()).decode(),
        }

    def zones(self) -> Iterator[tuple[str, str]]:
        """Yields the name of each column that has a time zone, with the zone."""
        for column in self._columns:
            for kind in leaf_types(column.field.type):
                if pa.types.is_timestamp(kind) and kind.tz:
                    yield column.field.name, kind.tz

    def pieces(self, columns: Sequence[int]) -> Iterator[Sequence[Bytes]]:
        """Yields an Arrow stream of some columns, a piece at a time, as views of the frame's own buffers."""
        chosen = [self._columns[i] for i in columns]
        sink, writer = _Sink(), None
        start, count = 0, _FIRST_ROWS
        while start < self._rows:
            count = min(count, self._rows - start)
            table = pa.table([self._slice(column, start, count) for column in chosen], [""] * len(chosen))
            batches = table.to_batches()
            if len(batches) > 1 + count // _FIRST_ROWS:
                batches = table.combine_chunks().to_batches()
            writer = writer or pa.ipc.new_stream(pa.PythonFile(sink, "w"), table.schema)
            size = 1
            for batch in batches:
                writer.write_batch(batch)
                if sink.size >= _PIECE_BYTES or batch is batches[-1]:
                    size += sink.size
                    yield sink.take()
            start += count
            fitting = min(count * _GROWTH, count * _PIECE_BYTES // size)
            count = max(_FIRST_ROWS, fitting - fitting % _FIRST_ROWS)

    def _slice(self, column: _Column, start: int, count: int) -> "pa.Array | pa.ChunkedArray":
        try:
            return column.slice(start, count)
        except Exception as error:
            raise DataError(f"{self.name}, column {column.field.name!r}: {error}") from error


class _Sink:
    """A file that keeps what is written to it, uncopied."""

    closed = False

    def __init__(self) -> None:
        self._parts: list[Bytes] = []
        self.size = 0

    def write(self, data: Bytes) -> None:
        self._parts.append(memoryview(data).cast("B"))
        self.size += len(self._parts[-1])

    def take(self) -> list[Bytes]:
        parts, self._parts, self.size = self._parts, [], 0
        return parts


def _columns_of(name: str, data: ArrowStream) -> tuple[int, list[_Column]]:
    # A library that has not been imported cannot have made the data.
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(data, pandas.DataFrame):
        return len(data), _pandas_columns(data)
    if polars and isinstance(data, polars.DataFrame):
        return data.height, [_polars_column(series.clone()) for series in data]
    if not hasattr(data, "__arrow_c_stream__"):
        raise ProgrammingError(f"{name} is a {type(data).__name__}, which lacks Arrow's stream interface")
    try:
        table = data if isinstance(data, pa.Table) else pa.RecordBatchReader.from_stream(data).read_all()
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{name} cannot be read as a table: {error}") from error
    return table.num_rows, [_arrow_column(field, table.column(i)) for i, field in enumerate(table.schema)]


def _unreadable(name: str, why: str, like: object = "") -> _Column:
    """Returns a column that fails only the statements that read it.

    It takes the type of like if it can, so that a query gets as far as reading it.
    """

    def refuse(start: int, count: int) -> pa.Array:
        raise ValueError(f"{why}; convert the column, or leave it out of the query")

    try:
        return _Column(pa.field(name, array_of([like]).type), refuse)
    except REFUSALS:
        return _Column(pa.field(name, pa.string()), refuse)


def _arrow_column(field: pa.Field, values: "pa.Array | pa.ChunkedArray") -> _Column:
    return _Column(field, _slicer(lambda: values))


def _slicer(load: Callable[[], "pa.Array | pa.ChunkedArray"]) -> Callable[[int, int], "pa.Array | pa.ChunkedArray"]:
    @functools.cache
    def loaded() -> tuple["pa.Array | pa.ChunkedArray", "pa.DataType | None"]:
        values = load()
        plain = retyped(values.type, _without_views)
        if plain == values.type or _is_inline(values):
            return values, None
        return values, plain

    def cut(start: int, count: int) -> "pa.Array | pa.ChunkedArray":
        values, plain = loaded()
        # A slice of views would take with it the text of all the other rows.
        return values.slice(start, count) if plain is None else values.slice(start, count).cast(plain)

    return cut


def _without_views(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind


def _is_inline(values: "pa.Array | pa.ChunkedArray") -> bool:
    """Reports whether values are views of text so short that it lies in them."""
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    return values.type.num_fields == 0 and not any(text.size for chunk in chunks for text in chunk.buffers()[2:])


def _polars_column(series: "pl.Series") -> _Column:
    import polars as pl

    if series.dtype == pl.Object:
        return _unreadable(series.name, "it holds Python objects")
    if series.dtype == pl.Int128:  # Arrow has no such integer
        whole = pl.Decimal(38, 0)
        return _Column(pa.field(series.name, pa.decimal128(38)), lambda i, n: series.slice(i, n).cast(whole).to_arrow())
    try:
        kind = pa.chunked_array(series.clear()).type
    except pa.ArrowException:
        return _unreadable(series.name, f"Arrow has no type for {series.dtype}")
    return _Column(pa.field(series.name, kind), _slicer(lambda: pa.chunked_array(series)))


def _pandas_columns(frame: "pd.DataFrame") -> list[_Column]:
    # Where pandas copies on write, this keeps later changes from a result that is still being read.
    frame = frame.copy(deep=False)
    levels = [(name, frame.index.get_level_values(i)) for i, name in enumerate(frame.index.names) if name is not None]
    columns = [*((name, level.to_series()) for name, level in levels if name not in frame.columns), *frame.items()]
    return [_pandas_column(str(name), series) for name, series in columns]


def _pandas_column(name: str, series: "pd.Series") -> _Column:
    import numpy as np
    import pandas as pd

    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        if series.dtype == object:
            return _object_column(name, series)
        if isinstance(series.dtype, np.dtype):
            return _Column(pa.field(name, pa.from_numpy_dtype(series.dtype)), functools.partial(_numpy_slice, series))
        values = series.array
        # Arrow would give a period as a bare number, and no SQL type is a dictionary of intervals.
        if isinstance(series.dtype, pd.PeriodDtype):
            values = series.astype("category").array
        if isinstance(values, pd.Categorical) and isinstance(values.categories, pd.PeriodIndex | pd.IntervalIndex):
            values = values.rename_categories(values.categories.astype(str))
        field = pa.field(name, pa.array(values[:0]).type)
    except REFUSALS as error:
        return _unreadable(name, str(error))
    if isinstance(values, pd.Categorical):
        # Slices then share one dictionary, which is sent once.
        entries = functools.cache(lambda: pa.array(values[:0]).dictionary)
        return _Column(field, lambda i, n: _coded_slice(values[i : i + n], entries()))
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        return _Column(field, _slicer(lambda: pa.array(values)))
    return _Column(field, lambda i, n: pa.array(values[i : i + n], field.type))


def _numpy_slice(series: "pd.Series", start: int, count: int) -> pa.Array:
    values = series.values[start : start + count]
    # NaN is how pandas writes NULL. Looking for one is much quicker than having Arrow mark them.
    missing = values.dtype.kind not in "biu" and (least := values.min()) != least
    return pa.array(values, from_pandas=bool(missing))


def _coded_slice(values: "pd.Categorical", entries: pa.Array) -> pa.Array:
    codes = values.codes
    indices = pa.array(codes, mask=codes < 0 if codes.min() < 0 else None)
    return pa.DictionaryArray.from_arrays(indices, entries, ordered=values.ordered, safe=False)


def _object_column(name: str, series: "pd.Series") -> _Column:
    """Text is known by its first value. Any other type can depend on every value, so those are converted now."""
    import pandas as pd

    values = series.to_numpy()
    first = next((value for value in values if pd.isna(value) is not True), None)
    if isinstance(first, str):
        return _Column(pa.field(name, pa.large_string()), text_slicer(values))
    try:
        array = array_of(series.where(series.notna(), None).tolist())
    except REFUSALS as error:
        return _unreadable(name, str(error), first)
    return _arrow_column(pa.field(name, array.type), array)
