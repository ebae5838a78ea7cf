"""The rows of a statement, fetched from the engine a page at a time."""

import collections
import weakref
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from ._arrow import leaf_types, retyped
from ._child import Reply
from ._convert import to_pandas, to_polars, to_rows, to_shown
from ._display import SHOWN_ROWS, Preview
from ._errors import Error, InterfaceError
from ._frames import Frame
from ._link import Link

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


class Result:
    """The rows of a statement, for one thread at a time.

    A large result is made as it is read, so an error can come from any method that reads it. All of them
    but batches keep the rows, and so can be called again.
    """

    def __init__(self, link: Link, number: int, first: Reply, frames: Sequence[Frame]) -> None:
        self._link, self._number, self._frames = link, number, frames
        self._release = weakref.finalize(self, link.releaser(number))
        self._release.atexit = False  # type: ignore[misc]
        self._types = first.header.get("types", [])
        self._kept: collections.deque[pa.RecordBatch] = collections.deque()
        self._failure: Error | None = None
        self._streamed = False
        self._more = True
        self.affected = first.header.get("affected", 0)
        """How many rows the statement stored, changed, deleted or copied."""
        self._schema = _with_zones(pa.ipc.open_stream(first.body).schema, frames) if first.body else pa.schema([])
        self._take(first)

    @property
    def columns(self) -> list[str]:
        """The names of the columns. There are none if the statement has no result."""
        return list(self._schema.names)

    @property
    def types(self) -> list[str]:
        """The SQL types of the columns."""
        return list(self._types)

    def arrow(self) -> pa.Table:
        """Returns the rows as a pyarrow Table."""
        self._check()
        self._fetch(everything=True)
        return pa.Table.from_batches(self._kept, self._schema)

    def df(self) -> "pd.DataFrame":
        """Returns the rows as a pandas DataFrame."""
        return to_pandas(self.arrow(), self._types)

    def pl(self) -> "pl.DataFrame":
        """Returns the rows as a Polars DataFrame."""
        return to_polars(self.arrow(), self._types)

    def fetchall(self) -> list[tuple[object, ...]]:
        """Returns the rows as tuples of Python's values."""
        return to_rows(self.arrow(), self._types)

    def batches(self) -> pa.RecordBatchReader:
        """Returns an iterator of record batches that does not keep them, so the result need not fit in memory.

        Unless the rows have all been fetched already, nothing else can read them afterwards.
        """
        return pa.RecordBatchReader.from_batches(self._schema, self._stream())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.arrow().__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        """Stops the statement and frees the rows. Dropping the result does the same."""
        self._end(InterfaceError("the result is closed"))

    def __enter__(self) -> "Result":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        preview = self._preview()
        return preview if isinstance(preview, str) else preview.text()

    def _repr_html_(self) -> str | None:
        preview = self._preview()
        return None if isinstance(preview, str) else preview.html()

    def _preview(self) -> Preview | str:
        if self._failure or self._streamed:
            return "<sumac.Result, which has been read or closed>"
        if not self._types:
            return f"<sumac.Result: {_count(self.affected)} affected>"
        while self._more and sum(map(len, self._kept)) <= SHOWN_ROWS:
            self._fetch()
        table = pa.Table.from_batches(self._kept, self._schema)
        footer = _count(len(table))
        if len(table) > SHOWN_ROWS:
            footer = f"the first {SHOWN_ROWS} of {'at least ' if self._more else ''}{footer}"
        return Preview(self.columns, self._types, to_shown(table.slice(0, SHOWN_ROWS), self._types), footer)

    def _check(self) -> None:
        if self._failure:
            raise self._failure
        if self._streamed:
            raise InterfaceError("the rows were read as batches, which are not kept; run the query again")

    def _stream(self) -> Iterator[pa.RecordBatch]:
        self._check()
        if not self._more:
            return iter(list(self._kept))
        self._streamed = True
        return self._drain()

    def _drain(self) -> Iterator[pa.RecordBatch]:
        while self._kept or self._more:
            if self._kept:
                yield self._kept.popleft()
            else:
                self._fetch()
        if self._failure:
            raise self._failure

    def _fetch(self, everything: bool = False) -> None:
        """Takes the next page, or all that are left. Then each is made while the one before is sent."""
        if not self._more:
            return
        try:
            asked = [self._link.fetch(self._number)]
            while self._more and asked:
                if everything:
                    asked.append(self._link.fetch(self._number))
                reply = self._link.child.wait(asked.pop(0))
                reply.check()
                self._take(reply)
        except BaseException as error:
            self._link.cancel(self._number)
            self._abandon(error)
            raise

    def _abandon(self, error: BaseException) -> None:
        """Ends a result that may have lost some rows, so that the rest cannot pass for the whole."""
        self._end(error if isinstance(error, Error) else InterfaceError("reading the result was interrupted"))

    def _take(self, page: Reply) -> None:
        if page.body:
            for batch in pa.ipc.open_stream(page.body).read_all().combine_chunks().to_batches():
                self._kept.append(batch if batch.schema == self._schema else _relabelled(batch, self._schema))
        if not page.header.get("more"):
            self._more, self._frames = False, ()
            self._release.detach()

    def _end(self, failure: Error) -> None:
        self._failure, self._more, self._frames = failure, False, ()
        self._kept.clear()
        self._release()


def _count(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows:,} rows"


def _with_zones(schema: pa.Schema, frames: Sequence[Frame]) -> pa.Schema:
    """Gives instants in UTC the zone of the frames' columns of the same name, if those have just one."""
    if not any(map(_is_utc, (leaf for field in schema for leaf in leaf_types(field.type)))):
        return schema
    zones = collections.defaultdict(set)
    for frame in frames:
        for name, zone in frame.zones():
            zones[name.lower()].add(zone)

    def zoned(field: pa.Field) -> pa.Field:
        if len(known := zones[field.name.lower()]) != 1:
            return field
        return field.with_type(retyped(field.type, lambda t: pa.timestamp(t.unit, *known) if _is_utc(t) else t))

    return pa.schema(map(zoned, schema))


def _is_utc(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) and kind.tz == "UTC")


def _relabelled(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch(
        [column.view(kind) for column, kind in zip(batch.columns, schema.types, strict=True)], schema
    )
