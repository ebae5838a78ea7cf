"""Runs the sumac binary on Arrow batches. Knows nothing of Spark."""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pyarrow as pa


class SumacError(Exception):
    """The engine refused a query or failed. The text is the engine's own."""


def packaged_binary() -> str | None:
    """Returns the binary that the package sumac carries, if that is installed."""
    try:
        from sumac import InterfaceError, binary
    except ImportError:
        return None
    try:
        return binary()
    except InterfaceError:  # it is a checkout, which has not been built
        return None


@dataclass(frozen=True)
class Engine:
    """The binary, and the flags that every run of it gets."""

    binary: str
    flags: Sequence[str] = ()

    @contextlib.contextmanager
    def _run(self, args: Sequence[str], cwd: Path, stdin: IO[bytes] | int = subprocess.DEVNULL) -> Iterator[IO[bytes]]:
        """Gives the engine's output, and afterwards raises its error, if any."""
        # Errors go to a file, since a pipe that nobody is reading could fill and block.
        with tempfile.TemporaryFile(dir=cwd) as errors:
            command = [self.binary, *self.flags, "--temp-dir", str(cwd), *args]
            process = subprocess.Popen(command, cwd=cwd, stdin=stdin, stdout=subprocess.PIPE, stderr=errors)
            assert process.stdout
            broken: Exception | None = None
            try:
                yield process.stdout
            except (OSError, pa.ArrowInvalid) as error:
                # If the engine closed its end, what it has to say is the real cause.
                broken = error
            except BaseException:
                process.kill()
                raise
            finally:
                process.stdout.close()
                status = process.wait()
            errors.seek(0)
            message = errors.read().decode(errors="replace").strip()
            if status != 0 and (message or not broken):
                raise SumacError(message or f"sumac ended with status {status}") from broken
            if broken:
                raise broken

    def partial(
        self, sql: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch], shards: int, work: Path
    ) -> dict[int, Path]:
        """Aggregates batches, and returns the file of each shard that has groups. Shard 0 always has one."""
        # The engine reads a file where it lies. A pipe it would first copy to one.
        with tempfile.TemporaryFile(dir=work) as rows:
            with pa.ipc.new_stream(rows, schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
            rows.seek(0)
            with self._run(["partial", "--shards", str(shards), "-o", "shards", "--", sql], work, rows) as output:
                output.read()  # so that an interruption of the wait stops the engine
        return {int(path.stem): path for path in (work / "shards").iterdir()}

    def merge(self, folder: Path) -> Iterator[pa.RecordBatch]:
        """Yields the answer from the files in folder, taken in the order of their names: at least one batch."""
        with self._run(["merge", "--format", "arrows", "*.part"], folder) as answer:
            reader = pa.ipc.open_stream(answer)
            yield pa.RecordBatch.from_pylist([], reader.schema)
            yield from reader


def used_columns(part: Path) -> list[str]:
    """Returns the names of the input's columns that a file's query reads."""
    with pa.ipc.open_stream(part.read_bytes()) as reader:
        columns = json.loads(reader.schema.metadata[b"sumac.columns"])
    return [column["name"] for column in columns if column.get("used")]
