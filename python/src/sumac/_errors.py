"""The exceptions of PEP 249, and the engine's errors and notices as those."""

import sys
import warnings
from types import FrameType
from typing import TypedDict


class Warning(UserWarning):
    """A notice from the engine: something worth knowing that is no error."""


class Error(Exception):
    """The base of this package's errors. The attributes are None where they do not apply."""

    kind: str | None = None
    """The engine's class of the error, such as "syntax" or "memory"."""
    line: int | None = None
    column: int | None = None
    """With line, the place in the SQL, counted from 1."""
    file: str | None = None
    file_line: int | None = None
    file_column: str | None = None
    """With file and file_line, the place in the input."""


class InterfaceError(Error):
    """A connection, cursor or result can no longer be used."""


class DatabaseError(Error):
    """The base of the errors of a statement."""


class DataError(DatabaseError):
    """A value overflows or does not convert, or a file or frame is malformed."""


class OperationalError(DatabaseError):
    """The system refused, a limit was reached, or the engine's process ended."""


class ConflictError(OperationalError):
    """Another transaction changed the same rows first. This one was rolled back, and can be tried again."""


class IntegrityError(DatabaseError):
    """A row breaks a key or another rule of its table."""


class InternalError(DatabaseError):
    """The state of the transaction does not allow the statement, or the engine has a bug."""


class ProgrammingError(DatabaseError):
    """The SQL, its names, its types or its parameters are wrong."""


class NotSupportedError(DatabaseError):
    """The SQL, file format or type is valid, but refused."""


class Failure(TypedDict, total=False):
    kind: str
    text: str
    line: int
    column: int
    file: str
    file_line: int
    file_column: str


_CLASSES: dict[str, type[Error]] = {
    "syntax": ProgrammingError,
    "name": ProgrammingError,
    "type": ProgrammingError,
    "usage": ProgrammingError,
    "unsupported": NotSupportedError,
    "value": DataError,
    "input": DataError,
    "constraint": IntegrityError,
    "conflict": ConflictError,
    "transaction": InternalError,
    "internal": InternalError,
    "closed": InterfaceError,
}


def exception(failure: Failure) -> Error:
    error = _CLASSES.get(failure["kind"], OperationalError)(failure["text"])
    vars(error).update((name, value) for name, value in failure.items() if name != "text")
    return error


def warn(notices: list[str]) -> None:
    """Issues each notice from the line that called this package."""
    if not notices:
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for notice in notices:
        warnings.warn(printable(notice), Warning, stacklevel=level)


def printable(text: str) -> str:
    """Spells out the characters that could steer a terminal or reorder a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
