"""Connections, and the one behind sumac.sql."""

import os
import re
import threading
from collections.abc import Iterable, Mapping, Sequence

from . import _errors
from ._child import Reply, numbers
from ._cursor import Cursor
from ._errors import ProgrammingError
from ._frames import ArrowStream, Frame
from ._link import Link
from ._parameters import Block, Parameters, blocks, single
from ._result import Result

# The statements that cannot run in a transaction, after any comments.
_OUTSIDE = re.compile(r"(?:\s|--[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)*(?:BEGIN|START|VACUUM)\b", re.IGNORECASE)


class Connection:
    """A database, as connect returns it. Threads may share it, and their statements then take turns.

    As a context manager it commits, or after an exception rolls back, and closes.
    """

    Warning = _errors.Warning
    Error = _errors.Error
    InterfaceError = _errors.InterfaceError
    DatabaseError = _errors.DatabaseError
    DataError = _errors.DataError
    OperationalError = _errors.OperationalError
    IntegrityError = _errors.IntegrityError
    InternalError = _errors.InternalError
    ProgrammingError = _errors.ProgrammingError
    NotSupportedError = _errors.NotSupportedError

    def __init__(self, link: Link, autocommit: bool) -> None:
        self._link = link
        self._registered: dict[str, Frame] = {}
        self.autocommit = autocommit
        """Whether statements start no transaction. A change does not end one that is open."""

    def sql(self, query: str, /, params: Parameters | None = None, **frames: ArrowStream) -> Result:
        """Runs statements, and returns the rows of the last. Each keyword names a frame for this call.

        params is a sequence for ? and $1, or a mapping for $name.
        """
        own = [self._frame(name, data) for name, data in frames.items()]
        if len({frame.name.lower() for frame in own}) < len(own):
            raise ProgrammingError("the names of two frames differ only in letter case")
        readable = {**self._registered, **{frame.name.lower(): frame for frame in own}}
        number = next(numbers)
        reply = self._run("query", query, single(params), own, number)
        result = Result(self._link, number, reply, list(readable.values()))
        reply.check()
        return result

    def register(self, name: str, data: ArrowStream) -> None:
        """Lets later statements read a frame under a name."""
        frame = self._frame(name, data)
        self._link.call({"op": "register", "frames": [frame.description]}).check()
        self._registered[name.lower()] = frame

    def unregister(self, name: str) -> None:
        """Forgets a registered name, if there is one."""
        self._link.call({"op": "register", "frames": [{"name": _text(name, "a name")}]}).check()
        self._registered.pop(name.lower(), None)

    def cursor(self) -> Cursor:
        self._link.check()
        return Cursor(self)

    def execute(self, operation: str, parameters: Parameters | None = None) -> Cursor:
        """Is Cursor.execute on a new cursor."""
        return self.cursor().execute(operation, parameters)

    def executemany(self, operation: str, seq_of_parameters: Iterable[Parameters]) -> Cursor:
        """Is Cursor.executemany on a new cursor."""
        return self.cursor().executemany(operation, seq_of_parameters)

    def commit(self) -> None:
        """Commits the open transaction, if there is one."""
        self._link.call({"op": "finish", "sql": "COMMIT"}).check()

    def rollback(self) -> None:
        """Undoes the open transaction, if there is one."""
        self._link.call({"op": "finish", "sql": "ROLLBACK"}).check()

    def close(self) -> None:
        """Stops the connection's statements, from any thread, and rolls back what is not committed."""
        self._link.close()
        self._registered.clear()

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        try:
            if failure is None and not self._link.closed:
                self.commit()
        finally:
            self.close()

    def _frame(self, name: str, data: ArrowStream) -> Frame:
        frame = Frame(_text(name, "a name"), data)
        self._link.child.sources[frame.number] = frame
        return frame

    def _run(self, op: str, query: str, block: Block, frames: Sequence[Frame] = (), number: int = 0) -> Reply:
        header: Mapping[str, object] = {
            "op": op,
            "sql": _text(query, "the SQL"),
            "begin": not self.autocommit and not _OUTSIDE.match(query),
            "named": block.named,
            "frames": [frame.description for frame in frames],
        }
        self._link.child.follow()
        return self._link.call(header, block.body, number=number)

    def _run_many(self, query: str, runs: Iterable[Parameters]) -> int:
        affected = 0
        for block in blocks(runs):
            reply = self._run("many", query, block)
            reply.check()
            affected += reply.header.get("affected", 0)
        return affected


def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise ProgrammingError(f"{what} must be a str, not a {type(value).__name__}")
    return value


def _path(path: str | os.PathLike[str]) -> str:
    """Fixes a folder against a later change of the working one."""
    if "://" in (text := os.fsdecode(path)):
        raise ProgrammingError("a folder must be local, not a URL")
    return os.path.abspath(text)


def connect(
    folder: str | os.PathLike[str] | None = None,
    *,
    autocommit: bool = False,
    read_only: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
    temp_dir: str | os.PathLike[str] | None = None,
    anonymous: bool = False,
    instance_credentials: bool = False,
) -> Connection:
    """Opens the database in a folder, which is made if need be, or with none a new one in memory.

    Unless autocommit is set, the first statement starts a transaction, which lasts until commit or rollback.
    The other options are the command's flags of those names; memory is in bytes, or such as "512MB".
    """
    flags = {
        "db": None if folder in (None, "", ":memory:") else _path(folder or ""),
        "temp-dir": None if temp_dir is None else _path(temp_dir),
        "read-only": bool(read_only),
        "threads": threads,
        "memory": memory,
        "anonymous": bool(anonymous),
        "instance-credentials": bool(instance_credentials),
    }
    given = [f"{name}={value}" for name, value in flags.items() if value is not None]
    if any("\0" in flag for flag in given):
        raise ProgrammingError("a path or an option cannot hold a NUL character")
    return Connection(Link(given), autocommit)


# By process, so that a fork gets its own, and never waits for a lock that another thread held.
_defaults: dict[int, Connection] = {}
_locks: dict[int, threading.Lock] = {}


def sql(query: str, /, params: Parameters | None = None, **frames: ArrowStream) -> Result:
    """Is Connection.sql on a database in memory that the whole process shares, with autocommit."""
    process = os.getpid()
    with _locks.setdefault(process, threading.Lock()):
        if process not in _defaults or _defaults[process]._link.child.ended:
            _defaults[process] = connect(autocommit=True)
        connection = _defaults[process]
    return connection.sql(query, params, **frames)
