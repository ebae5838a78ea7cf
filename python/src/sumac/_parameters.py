"""The values of parameters as Arrow streams: a column for each parameter, and a row for each run."""

import datetime
import decimal
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from ._arrow import REFUSALS, array_of
from ._errors import DataError, ProgrammingError

Parameters = Sequence[object] | Mapping[str, object]

_BLOCK_ROWS = 1024
# The classes whose values all get one SQL type, provided that an int fits BIGINT.
_UNIFORM = (bool, int, float, str, bytes, datetime.date, datetime.time, datetime.timedelta)


@dataclass(frozen=True)
class Block:
    named: bool = False
    body: bytes = b""


@dataclass(frozen=True)
class _Row:
    names: tuple[str, ...] | None
    values: list[object]


def single(parameters: Parameters | None) -> Block:
    return _block([_row(parameters)])


def blocks(runs: Iterable[Parameters]) -> Iterator[Block]:
    """Yields the runs in order. They share a block only where each value keeps the type that it has alone."""
    rest = iter(runs)
    while rows := [_row(parameters) for parameters in itertools.islice(rest, _BLOCK_ROWS)]:
        start = 0
        known: list[object] = []
        for i, row in enumerate(rows):
            sorts: list[object] = [(row.names, len(row.values)), *map(_sort, row.values)]
            if i > 0 and (not row.values or any(a and b and a != b for a, b in zip(known, sorts, strict=False))):
                yield _block(rows[start:i])
                start = i
            known = sorts if start == i else [a or b for a, b in zip(known, sorts, strict=True)]
        yield _block(rows[start:])


def _sort(value: object) -> object:
    """Returns what is equal for values of one SQL type, or None for NULL."""
    if value is None:
        return None
    if type(value) is decimal.Decimal:
        return decimal.Decimal, value.as_tuple().exponent
    if type(value) is datetime.datetime:
        return datetime.datetime, value.tzinfo is None
    if type(value) in _UNIFORM and not (type(value) is int and value.bit_length() > 63):
        return type(value)
    return object()


def _row(parameters: Parameters | None) -> _Row:
    if isinstance(parameters, Mapping):
        return _Row(tuple(map(str, parameters)), list(map(_plain, parameters.values())))
    if parameters is None:
        return _Row(None, [])
    if isinstance(parameters, str | bytes | bytearray) or not hasattr(parameters, "__getitem__"):
        raise ProgrammingError(f"parameters are a sequence or a mapping, not a {type(parameters).__name__}")
    return _Row(None, list(map(_plain, parameters)))


def _plain(value: object) -> object:
    """Returns a path as its text, and a day of NumPy's as a date."""
    if type(value) in _UNIFORM:
        return value
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.datetime64) and value.dtype == "datetime64[D]":
        return value.item()
    return os.fsdecode(value) if isinstance(value, os.PathLike) else value


def _block(rows: Sequence[_Row]) -> Block:
    named, count = rows[0].names, len(rows[0].values)
    if count == 0:
        return Block()
    names = named or [str(i + 1) for i in range(count)]
    columns = []
    for i, name in enumerate(names):
        try:
            columns.append(array_of([row.values[i] for row in rows]))
        except REFUSALS as error:
            raise DataError(f"parameter ${name}: {error}") from error
    batch, sink = pa.record_batch(columns, names), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return Block(named is not None, sink.getvalue().to_pybytes())
