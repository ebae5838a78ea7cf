"""Exact GROUP BY on Apache Spark: the same bits at any number of partitions.

Each partition goes through the sumac binary into partial states, dealt by key into shards. Spark shuffles
those, and each shard is merged and finished on an executor. Scheduling and retries are Spark's.
"""

import hashlib
import itertools
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

import pyarrow as pa
from pyspark import SparkFiles, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ._engine import Engine, SumacError, packaged_binary, used_columns
from ._types import arrow_schema, spark_schema
from ._worker import prepare_for_reuse

__all__ = ["SumacError", "aggregate"]

# A shard's file travels as rows of this many bytes at most.
_PIECE_BYTES = 1 << 20
_PIECES = "shard int, partition int, piece int, data binary"
_MAX_SHARDS = 1000
_CODE = "sumac-spark-code.zip"


def aggregate(
    df: DataFrame, sql: str, *, binary: str | None = None, shards: int | None = None, memory: str = "512MB"
) -> DataFrame:
    """Returns the answer to a Sumac query that reads df as the table t.

    binary is the path of a sumac that runs on the driver and on the executors; by default it is the one in the
    package sumac if that is installed, and otherwise the one on PATH.
    shards is the number of merging tasks; by default, Spark's default parallelism.
    memory is the limit of each task's sumac process, which lives outside the JVM's heap.

    Raises SumacError, before any job starts, if the query is wrong or cannot be split.
    """
    spark = df.sparkSession
    path = shutil.which(binary or packaged_binary() or "sumac")
    if path is None:
        raise SumacError(
            f"cannot find the program {binary or 'sumac'!r}; pip install it, put it on PATH or pass binary="
        )
    threads = spark.conf.get("spark.task.cpus", None) or "1"
    engine = Engine(os.path.abspath(path), ["--threads", threads, "--memory", memory])
    # The query keeps lines of its own, so that a comment ends and an error's place is easy to find.
    sql = f"WITH t AS (FROM stdin) FROM (\n{sql.strip().rstrip(';')}\n)"
    shards = min(spark.sparkContext.defaultParallelism, _MAX_SHARDS) if shards is None else shards

    df, trial = _prune(df, engine, sql, shards)
    answer = spark_schema(trial.answer)
    _ship_code(spark)
    job = _Job(replace(engine, binary=_ship_binary(spark, engine.binary)), sql, shards, df.columns)
    # mapInArrow looks columns up by name, which fails if one has a dot or is repeated.
    df = df.toDF(*(f"c{i}" for i in range(len(df.columns))))
    # With the states of no rows among them, there is a grand total even if df has no partitions.
    nothing = spark.range(1, numPartitions=1).select(F.lit(0), F.lit(0), F.lit(0), F.lit(trial.states))
    pieces = df.mapInArrow(job.partial, _PIECES).union(nothing)
    return pieces.repartitionById(shards, "shard").mapInArrow(job.merge, answer)


@dataclass(frozen=True)
class _Trial:
    """What running a query on no rows shows."""

    states: bytes
    used: list[str]
    answer: pa.Schema


def _try(df: DataFrame, engine: Engine, sql: str, shards: int) -> _Trial:
    with tempfile.TemporaryDirectory() as work:
        part = engine.partial(sql, arrow_schema(df.schema), [], shards, Path(work))[0]
        return _Trial(part.read_bytes(), used_columns(part), list(engine.merge(part.parent))[0].schema)


def _prune(df: DataFrame, engine: Engine, sql: str, shards: int) -> tuple[DataFrame, _Trial]:
    """Leaves out the columns that the query does not read, unless it would notice."""
    whole = _try(df, engine, sql, shards)
    names = [c for c in df.columns if any(u == c or u.startswith(c + ".") for u in whole.used)] or df.columns[:1]
    if len(names) == len(df.columns) or len({c.lower() for c in df.columns}) < len(df.columns):
        return df, whole
    narrow = df.select(*("`" + name.replace("`", "``") + "`" for name in names))
    try:
        trial = _try(narrow, engine, sql, shards)
    except SumacError:
        return df, whole
    return (narrow, trial) if (trial.used, trial.answer) == (whole.used, whole.answer) else (df, whole)


def _stage(name: str, make: Callable[[Path], object]) -> Path:
    """Returns a file, made once, in a folder that lasts as long as Spark: it serves a file from where it was added."""
    # Spark puts its root on sys.path, so the folder must not have a name that could be imported.
    staged = Path(SparkFiles.getRootDirectory()) / "sumac-staged" / name
    if not staged.exists():
        staged.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=staged.parent) as work:
            make(Path(work, name))
            os.replace(Path(work, name), staged)
    return staged


def _is_added(spark: SparkSession, name: str) -> bool:
    return any(added.endswith(name) for added in spark.sparkContext.listFiles)


def _ship_binary(spark: SparkSession, binary: str) -> str:
    """Has Spark distribute the binary, and returns its name there, which differs between builds."""
    name = "sumac-" + hashlib.sha256(Path(binary).read_bytes()).hexdigest()[:16] + Path(binary).suffix
    if not _is_added(spark, name):
        spark.sparkContext.addFile(str(_stage(name, lambda path: shutil.copy(binary, path))))
    return name


def _ship_code(spark: SparkSession) -> None:
    """Has Spark distribute this package, so that executors need not have it installed."""

    def pack(path: Path) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            for source in resources.files(__name__).iterdir():
                if source.name.endswith(".py"):
                    archive.writestr(f"{__name__}/{source.name}", source.read_bytes())

    if not _is_added(spark, _CODE):
        spark.sparkContext.addPyFile(str(_stage(_CODE, pack)))


@dataclass(frozen=True)
class _Job:
    """The two steps that run on executors."""

    engine: Engine
    sql: str
    shards: int
    columns: list[str]

    def _local_engine(self) -> Engine:
        return replace(self.engine, binary=os.path.abspath(SparkFiles.get(self.engine.binary)))

    def partial(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        batches = (batch.rename_columns(self.columns) for batch in batches)
        first, task = next(batches, None), TaskContext.get()
        assert task
        if first is None:
            prepare_for_reuse()
            return
        schema = pa.schema({"shard": pa.int32(), "partition": pa.int32(), "piece": pa.int32(), "data": pa.binary()})
        with _workspace() as work:
            rows = itertools.chain([first], batches)
            files = self._local_engine().partial(self.sql, first.schema, rows, self.shards, Path(work))
            for shard, path in files.items():
                with path.open("rb") as states:
                    for piece in itertools.count():
                        if not (data := states.read(_PIECE_BYTES)):
                            break
                        # Partition 0 is kept for the states of no rows.
                        yield pa.record_batch([[shard], [task.partitionId() + 1], [piece], [data]], schema)
        prepare_for_reuse()

    def merge(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with _workspace() as work:
            # Pieces come in any order, and each is written at its place in its file.
            for row in (row for batch in batches for i in range(len(batch)) for row in batch.slice(i, 1).to_pylist()):
                path = Path(work, str(row["shard"]), f"{row['partition']:010}.part")
                path.parent.mkdir(exist_ok=True)
                path.touch()
                with path.open("r+b") as states:
                    states.seek(row["piece"] * _PIECE_BYTES)
                    states.write(row["data"])
            for shard in sorted(Path(work).iterdir()):
                yield from (batch for batch in self._local_engine().merge(shard) if len(batch))
        prepare_for_reuse()


def _workspace() -> "tempfile.TemporaryDirectory[str]":
    """Returns a folder on the disk that Spark has set aside for the executor."""
    local = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0]
    return tempfile.TemporaryDirectory(prefix="sumac-", dir=local or None)
