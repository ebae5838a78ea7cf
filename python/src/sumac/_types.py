"""The type objects and constructors of PEP 249."""

import datetime

Date = datetime.date
Time = datetime.time
Timestamp = datetime.datetime


def Binary(data: bytes | bytearray | memoryview) -> bytes:
    return bytes(data)


def DateFromTicks(ticks: float) -> datetime.date:
    return Date.fromtimestamp(ticks)


def TimeFromTicks(ticks: float) -> datetime.time:
    return Timestamp.fromtimestamp(ticks).time()


def TimestampFromTicks(ticks: float) -> datetime.datetime:
    return Timestamp.fromtimestamp(ticks)


class TypeGroup:
    """Equals the type code, in a cursor's description, of each of some SQL types."""

    def __init__(self, *names: str) -> None:
        self._names = frozenset(names)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, str):
            return other is self
        return not other.endswith("]") and other.replace("(", " ").partition(" ")[0] in self._names

    def __hash__(self) -> int:
        return hash(self._names)


STRING = TypeGroup("VARCHAR", "JSON", "UUID", "ENUM")
BINARY = TypeGroup("BLOB")
NUMBER = TypeGroup("BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "FLOAT", "DOUBLE", "DECIMAL")
DATETIME = TypeGroup("DATE", "TIME", "TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMPTZ", "TIMESTAMPTZ_NS", "INTERVAL")
ROWID = TypeGroup()
