"""The cursor of PEP 249."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from ._convert import to_rows
from ._errors import InterfaceError, ProgrammingError
from ._parameters import Parameters
from ._result import Result

if TYPE_CHECKING:
    from ._connection import Connection

Row = tuple[object, ...]


class Column(NamedTuple):
    name: str
    type_code: str
    """The SQL type, which equals one of STRING, BINARY, NUMBER and DATETIME unless it is nested."""
    display_size: None = None
    internal_size: None = None
    precision: int | None = None
    scale: int | None = None
    null_ok: None = None


class Cursor:
    """Runs statements on a connection and fetches their rows, which need not fit in memory."""

    def __init__(self, connection: "Connection") -> None:
        self.connection = connection
        self.arraysize = 1
        """How many rows fetchmany returns by default."""
        self._closed = False
        self._result: Result | None = None
        self._reset()

    def _reset(self) -> None:
        if self._result:
            self._result.close()
        self._result = None
        self._description: tuple[Column, ...] | None = None
        self._batches: Iterator[pa.RecordBatch] = iter(())
        self._rows: collections.deque[Row] = collections.deque()
        self._received, self._rowcount = 0, -1

    @property
    def description(self) -> tuple[Column, ...] | None:
        """The columns of the last statement, or None if it has no result."""
        return self._description

    @property
    def rowcount(self) -> int:
        """How many rows the last statement changed or gave; -1 while that is not known."""
        return self._rowcount

    @property
    def lastrowid(self) -> None:
        """Is None, as rows have no ids; use RETURNING."""

    def execute(self, operation: str, parameters: Parameters | None = None) -> "Cursor":
        """Runs statements, with a sequence of parameters for ? and $1, or a mapping for $name."""
        self._check()
        self._reset()
        result = self.connection.sql(operation, parameters)
        if not result.types:
            self._rowcount = result.affected
            return self
        self._description = tuple(map(_describe, result._schema, result.types))
        self._rowcount = (result.affected or -1) if result._more else result.arrow().num_rows
        self._result, self._batches = result, result._stream()
        return self

    def executemany(self, operation: str, seq_of_parameters: Iterable[Parameters]) -> "Cursor":
        """Runs statements once for each set of parameters, and discards any rows."""
        self._check()
        self._reset()
        self._rowcount = self.connection._run_many(operation, seq_of_parameters)
        return self

    def fetchone(self) -> Row | None:
        self._fill(1)
        return self._rows.popleft() if self._rows else None

    def fetchmany(self, size: int | None = None) -> list[Row]:
        if (size := self.arraysize if size is None else size) < 0:
            raise ProgrammingError(f"cannot fetch {size} rows")
        self._fill(size)
        return [self._rows.popleft() for _ in range(min(size, len(self._rows)))]

    def fetchall(self) -> list[Row]:
        self._fill(float("inf"))
        rows = list(self._rows)
        self._rows.clear()
        return rows

    def setinputsizes(self, sizes: Sequence[object]) -> None:
        """Does nothing."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Does nothing."""

    def close(self) -> None:
        self._closed = True
        if self._result:
            self._result.close()
        self._batches, self._rows = iter(()), collections.deque()

    def __iter__(self) -> "Cursor":
        return self

    def __next__(self) -> Row:
        if (row := self.fetchone()) is None:
            raise StopIteration
        return row

    def __enter__(self) -> "Cursor":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check(self) -> None:
        self.connection._link.check()
        if self._closed:
            raise InterfaceError("the cursor is closed")

    def _fill(self, wanted: float) -> None:
        """Fetches until so many rows are at hand, or there are no more."""
        self._check()
        if not (result := self._result):
            raise ProgrammingError("there are no rows to fetch: no statement has run, or the last has no result")
        if result._failure:
            raise result._failure
        try:
            while len(self._rows) < wanted:
                if (batch := next(self._batches, None)) is None:
                    self._rowcount = self._received
                    return
                self._rows.extend(to_rows(batch, result.types))
                self._received += len(batch)
        except BaseException as error:
            result._abandon(error)
            raise


def _describe(field: pa.Field, sql_type: str) -> Column:
    if pa.types.is_decimal(field.type):
        return Column(field.name, sql_type, precision=field.type.precision, scale=field.type.scale)
    return Column(field.name, sql_type)
