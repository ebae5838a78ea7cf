"""SQL over data frames and files, with exact aggregates.

    sumac.sql("SELECT shop, sum(amount) FROM sales GROUP BY shop", sales=frame).df()

The module also follows DB-API 2.0 (PEP 249): see connect. The engine runs in one child process.
"""

from ._child import binary
from ._connection import Connection, connect, sql
from ._cursor import Cursor
from ._errors import (
    ConflictError,
    DatabaseError,
    DataError,
    Error,
    IntegrityError,
    InterfaceError,
    InternalError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
    Warning,
)
from ._result import Result
from ._types import (
    BINARY,
    DATETIME,
    NUMBER,
    ROWID,
    STRING,
    Binary,
    Date,
    DateFromTicks,
    Time,
    TimeFromTicks,
    Timestamp,
    TimestampFromTicks,
)

apilevel = "2.0"
threadsafety = 2
paramstyle = "qmark"

__all__ = [
    "BINARY",
    "DATETIME",
    "NUMBER",
    "ROWID",
    "STRING",
    "Binary",
    "ConflictError",
    "Connection",
    "Cursor",
    "DataError",
    "DatabaseError",
    "Date",
    "DateFromTicks",
    "Error",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "NotSupportedError",
    "OperationalError",
    "ProgrammingError",
    "Result",
    "Time",
    "TimeFromTicks",
    "Timestamp",
    "TimestampFromTicks",
    "Warning",
    "apilevel",
    "binary",
    "connect",
    "paramstyle",
    "sql",
    "threadsafety",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    if getattr(globals()[_name], "__module__", "").startswith("sumac.") and isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
