"""The engine's process, and the messages to and from it. Its Go package, pyhost, describes the protocol.

Only two threads of our own touch the pipes. KeyboardInterrupt can strike the main thread between any two
steps, and so would cut a message in half there.
"""

import atexit
import contextlib
import io
import itertools
import json
import mmap
import os
import queue
import struct
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol, TypedDict

from ._errors import Failure, InterfaceError, OperationalError, exception, warn

Bytes = bytes | bytearray | memoryview

_PREFIX = struct.Struct("<IQ")
_SHARED_BYTES = 64 << 20
_EXIT_SECONDS = 3
# A wait that has no timeout cannot be interrupted on Windows.
_WAIT_SECONDS = 0.1

# Numbers requests and frames.
numbers = itertools.count(1)


def binary() -> str:
    """Returns the path of the sumac program: the one in this package, unless SUMAC_BINARY names another."""
    own = Path(__file__).with_name("bin") / ("sumac.exe" if sys.platform == "win32" else "sumac")
    path = os.path.abspath(os.environ.get("SUMAC_BINARY") or own)
    if not os.path.isfile(path):
        raise InterfaceError(f"there is no sumac program at {path}; install the package, or set SUMAC_BINARY")
    return path


class Header(TypedDict, total=False):
    op: str
    id: int
    types: list[str]
    more: bool
    affected: int
    notices: list[str]
    error: Failure
    frame: int
    columns: list[int]
    offset: int
    room: int


@dataclass(frozen=True)
class Reply:
    header: Header
    body: Bytes

    def check(self) -> None:
        """Issues the notices, and raises the error if there is one."""
        warn(self.header.get("notices", []))
        if "error" in self.header:
            raise exception(self.header["error"])


Box = queue.SimpleQueue[Reply]
"""Where a reply comes."""


class Source(Protocol):
    def pieces(self, columns: Sequence[int]) -> Iterator[Sequence[Bytes]]: ...


class Child:
    """A running engine. Any thread may use it."""

    def __init__(self) -> None:
        # What the engine may scan, by number, for as long as a connection or a result holds it.
        self.sources: weakref.WeakValueDictionary[int, Source] = weakref.WeakValueDictionary()
        self._scans: dict[int, Iterator[Sequence[Bytes]]] = {}
        self._waiting: dict[int, Box] = {}
        self._outbox: queue.SimpleQueue[Sequence[Bytes] | None] = queue.SimpleQueue()
        self._writing = threading.Lock()
        self._place: tuple[str, dict[str, str]] | None = None
        self.ended: str | None = None
        """Why the engine can no longer be used."""
        try:
            with _shared_file() as shared:
                shared.truncate(_SHARED_BYTES)
                self._shared = memoryview(mmap.mmap(shared.fileno(), _SHARED_BYTES))
                self._process = _spawn(shared.fileno())
        except OSError as error:
            raise OperationalError(f"cannot start the sumac program: {error}") from error
        assert isinstance(self._process.stdin, io.FileIO) and isinstance(self._process.stdout, io.FileIO)
        self._to, self._from = self._process.stdin, self._process.stdout
        self._reader = threading.Thread(target=self._read_all, name="sumac reader", daemon=True)
        self._reader.start()
        threading.Thread(target=self._write_all, name="sumac writer", daemon=True).start()

    def post(self, header: Mapping[str, object], body: Bytes = b"") -> None:
        """Sends a message whose answer nobody wants. A finalizer may call it."""
        if not self.ended:
            self._outbox.put(_message(header, [body]))

    def ask(self, number: int, header: Mapping[str, object], body: Bytes = b"") -> Box:
        """Sends a request, and returns where its reply will come, for wait."""
        box: Box = queue.SimpleQueue()
        self._waiting[number] = box
        self.post({**header, "id": number}, body)
        return box

    def wait(self, box: Box) -> Reply:
        while not self.ended or not box.empty():
            with contextlib.suppress(queue.Empty):
                return box.get(timeout=_WAIT_SECONDS)
        raise OperationalError(self.ended)

    def follow(self) -> None:
        """Has the engine take this process's folder and environment, if they have changed."""
        try:
            folder = os.getcwd()
        except FileNotFoundError:
            folder = ""
        place = folder, os.environ.copy()
        if place != self._place:
            self.post({"op": "place"}, joined([folder, *(f"{name}={value}" for name, value in place[1].items())]))
            self._place = place

    def _write(self, parts: Sequence[Bytes]) -> None:
        # A write fails only once the engine has gone, which the reader reports.
        with self._writing, contextlib.suppress(OSError, ValueError):
            for part in parts:
                rest = memoryview(part)
                while rest:
                    rest = rest[self._to.write(rest) :]

    def _write_all(self) -> None:
        while (parts := self._outbox.get()) is not None:
            self._write(parts)
        with self._writing:
            self._to.close()

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (count := self._from.readinto(rest)):
                raise EOFError
            rest = rest[count:]
        return data

    def _read_all(self) -> None:
        cause = ""
        try:
            while True:
                self._receive()
        except EOFError:
            pass
        except BaseException as error:
            cause = f", as its reply could not be read: {error!r}"
            self._process.kill()
        self._outbox.put(None)
        self._from.close()
        self._scans.clear()
        status = self._process.wait()
        how = f"by signal {-status}" if status < 0 else f"with status {status}"
        self.ended = f"the sumac process ended {how}{cause}; what was not committed to a folder is lost"

    def _receive(self) -> None:
        header_size, body_size = _PREFIX.unpack(self._read(_PREFIX.size))
        header: Header = json.loads(self._read(header_size))
        body = self._read(body_size)
        match header.get("op"):
            case "read":
                self._write(self._piece(header))
            case "stop":
                self._scans.pop(header["id"], None)
            case _:
                if (box := self._waiting.pop(header["id"], None)) is not None:
                    box.put(Reply(header, body))

    def _piece(self, read: Header) -> Sequence[Bytes]:
        """Answers a scan's request for its next piece."""
        answer = {"op": "piece", "id": read["id"]}
        try:
            if read["id"] not in self._scans:
                if (source := self.sources.get(read["frame"])) is None:
                    raise InterfaceError("the frame is no longer registered")
                self._scans[read["id"]] = source.pieces(read["columns"])
            parts = next(self._scans[read["id"]], None)
        except Exception as error:
            return _message({**answer, "error": str(error).encode(errors="replace").decode() or repr(error)}, [])
        if parts is None:
            return _message({**answer, "last": True}, [])
        size = sum(map(len, parts))
        if size > read.get("room", 0):
            return _message(answer, parts)
        at = read.get("offset", 0)
        for part in parts:
            self._shared[at : at + len(part)] = part
            at += len(part)
        return _message({**answer, "size": size}, [])

    def stop(self) -> None:
        """Ends the engine, which takes the end of its input to mean that."""
        self._outbox.put(None)
        self._reader.join(_EXIT_SECONDS)
        if self._reader.is_alive():
            self._process.kill()
            self._reader.join(_EXIT_SECONDS)

    def disown(self) -> None:
        """Lets go, in a forked process, of the parent's engine, whose input must end when the parent does."""
        self.ended = "this connection belongs to the parent process; connect again after a fork"
        self._to.close()
        self._from.close()
        self._process.returncode = 0


def joined(texts: Sequence[str]) -> bytes:
    """Returns the body of a message that lists paths and the like, which need not be Unicode."""
    return b"\0".join(map(os.fsencode, texts))


def _message(header: Mapping[str, object], body: Sequence[Bytes]) -> Sequence[Bytes]:
    text = json.dumps(header, ensure_ascii=False).encode()
    return [_PREFIX.pack(len(text), sum(map(len, body))) + text, *body]


def _shared_file() -> IO[bytes]:
    """Returns a file that has no name, or on Windows loses it when closed."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):  # this kind is never written to a disk
        return open(os.memfd_create("sumac"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


def _spawn(shared: int) -> "subprocess.Popen[bytes]":
    """Starts the engine outside our process group, so that Ctrl-C reaches it only as a request to cancel."""
    command, pipe = [binary(), "python-host", "--shared"], subprocess.PIPE
    if sys.platform == "win32":
        import msvcrt

        handle = msvcrt.get_osfhandle(shared)
        os.set_handle_inheritable(handle, True)
        start = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        return subprocess.Popen([*command, str(handle)], 0, None, pipe, pipe, startupinfo=start, creationflags=flags)
    else:
        import fcntl

        # If this process has a standard stream closed, the file may have taken its number.
        high = fcntl.fcntl(shared, fcntl.F_DUPFD_CLOEXEC, 3)
        try:
            return subprocess.Popen([*command, str(high)], 0, None, pipe, pipe, pass_fds=[high], start_new_session=True)
        finally:
            os.close(high)


_current: Child | None = None
_starting = threading.Lock()


def child() -> Child:
    """Returns this process's engine, which it starts if there is none or the last has ended."""
    global _current
    with _starting:
        if _current is None or _current.ended:
            _current = Child()
        return _current


@atexit.register
def _stop() -> None:
    if _current and not _current.ended:
        _current.stop()


def _after_fork() -> None:
    global _starting
    _starting = threading.Lock()
    if _current:
        _current.disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
