"""Needs a sumac on PATH. The single-machine answer comes from running it on the same rows."""

import ast
import datetime
import importlib
import math
import os
import shutil
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from pyspark import TaskContext

import sumac_spark
from sumac_spark import SumacError, aggregate
from sumac_spark._engine import Engine
from sumac_spark._types import arrow_schema
from sumac_spark._worker import _forget_importers

ROWS = 20_000
QUERY = """SELECT k, count(*) n, sum(x) s, avg(x) a, stddev(x) sd, sum(i) si, sum(d) money, median(x) m, max(x, 2) top,
    first(i) f, last(x) l, string_agg(i) FILTER (WHERE i % 997 = 0) few, max(ts) t, count(DISTINCT d) nd
    FROM t GROUP BY k HAVING count(*) > 1; """


def table(spark, partitions):
    """The same rows in the same order, however many partitions hold them. Sums of x depend on their order."""
    return spark.range(ROWS, numPartitions=partitions).selectExpr(
        "id AS i",
        "CASE WHEN id % 41 > 0 THEN concat('k', id * 7 % 23) END AS k",
        "(id % 9 - 4) * 1.1e0 * shiftleft(1L, int(id * 31 % 60)) AS x",
        "CAST(id % 1000 / 100 AS DECIMAL(9, 2)) AS d",
        "timestamp_seconds(id) AS ts",
        "array(id) AS unused",
    )


def bits(rows):
    def exact(value):
        if isinstance(value, list):
            return [exact(x) for x in value]
        if isinstance(value, datetime.datetime):  # Spark gives an instant in the machine's zone, and Arrow in UTC
            return value.timestamp()
        return struct.pack("d", value) if isinstance(value, float) else value

    return sorted(repr([exact(value) for value in row]) for row in rows)


@pytest.fixture(scope="module")
def rows(spark):
    return table(spark, 1).drop("unused").toArrow()


def on_one_machine(rows, query):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    command = ["sumac", "--format", "arrows", f"CREATE TABLE t AS FROM stdin; {query}"]
    out = subprocess.run(command, input=sink.getvalue().to_pybytes(), capture_output=True, check=True).stdout
    return [tuple(row.values()) for row in pa.ipc.open_stream(out).read_all().to_pylist()]


@pytest.mark.parametrize("partitions", [1, 7, 64])
def test_any_number_of_partitions(spark, rows, partitions):
    got = aggregate(table(spark, partitions), QUERY, shards=3).collect()
    assert bits(got) == bits(on_one_machine(rows, QUERY))
    values = [(row["k"], row["x"]) for row in rows.select(["k", "x"]).to_pylist()]
    assert {row.k: row.s for row in got} == {k: math.fsum(x for j, x in values if j == k) for k in dict(values)}


def test_a_task_that_fails_once(spark, rows, tmp_path):
    marker = tmp_path / "failed"

    def flaky(batches):
        task = TaskContext.get()
        for batch in batches:
            yield batch
            if task.partitionId() == 2 and task.attemptNumber() == 0:
                marker.touch()
                raise RuntimeError("the first attempt fails")

    df = table(spark, 4)
    got = aggregate(df.mapInArrow(flaky, df.schema), QUERY).collect()
    assert marker.exists()
    assert bits(got) == bits(on_one_machine(rows, QUERY))


def test_queries_that_need_every_group_together(spark, rows):
    query = "SELECT k, sum(x) s FROM t GROUP BY ROLLUP (k) ORDER BY s DESC LIMIT 5 -- the largest"
    assert [tuple(row) for row in aggregate(table(spark, 3), query).collect()] == on_one_machine(rows, query)


def test_states_longer_than_a_piece(spark):
    df = spark.range(300_000, numPartitions=2).selectExpr("id * 1000003 AS i")
    query = "SELECT count(*), sum(i) FROM (SELECT DISTINCT i FROM t)"
    assert tuple(aggregate(df, query).first()) == (300_000, 1000003 * sum(range(300_000)))


def test_pieces_in_any_order(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(sumac_spark, "_PIECE_BYTES", 100)
    engine, query = Engine(shutil.which("sumac")), "SELECT k, list(i) l FROM stdin GROUP BY k"
    pieces = []
    for partition in (2, 10):
        (work := tmp_path / str(partition)).mkdir()
        batch = pa.record_batch({"k": range(20), "i": [partition] * 20})
        for shard, path in engine.partial(query, batch.schema, [batch], 2, work).items():
            data = path.read_bytes()
            for piece, at in enumerate(range(0, len(data), 100)):
                pieces.append({"shard": shard, "partition": partition, "piece": piece, "data": data[at : at + 100]})
    answer = sumac_spark._Job(engine, query, 2, []).merge([pa.RecordBatch.from_pylist(pieces[::-1])])
    assert pa.Table.from_batches(answer).sort_by("k").to_pylist() == [{"k": k, "l": [2, 10]} for k in range(20)]


def test_archives_stay_importable(tmp_path, monkeypatch):
    archives = {folder: tmp_path / folder / "code.zip" for folder in ("added", "installed")}
    for folder, path in archives.items():
        path.parent.mkdir()
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(f"{folder}_early.py", "")
            archive.writestr(f"{folder}_late.py", "answer = 42")
        monkeypatch.syspath_prepend(path)
        importlib.import_module(f"{folder}_early")
    _forget_importers(tmp_path / "added")
    assert [folder for folder, path in archives.items() if str(path) in sys.path_importer_cache] == ["added"]
    assert importlib.import_module("installed_late").answer == 42


def test_a_dot_in_a_name(spark):
    df = spark.range(4, numPartitions=1).toDF("a.b")
    assert tuple(aggregate(df, 'SELECT sum("a.b") AS s FROM t', shards=1).first()) == (6,)


def test_no_rows(spark):
    assert [tuple(row) for row in aggregate(table(spark, 2).limit(0), "SELECT count(*), sum(x) FROM t").collect()] == [
        (0, None)
    ]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT k FROM t", "cannot be split"),
        ("SELECT sum(x) FROM t WHERE x > (SELECT avg(x) FROM t)", "cannot be split"),
        ("SELECT max(ts) - min(ts) FROM t", "Spark cannot take"),
        ("SELECT max(ts::TIME) FROM t", "Spark cannot take"),
        ("SELECT max(ts::TIMESTAMP_NS) FROM t", "Spark cannot take"),
        ("SELECT sum(y) FROM t", 'unknown column "y"'),
    ],
)
def test_refused_before_any_job(spark, query, message):
    jobs = spark.sparkContext.statusTracker().getJobIdsForGroup
    before = jobs()
    with pytest.raises(SumacError, match=message):
        aggregate(table(spark, 2), query)
    assert jobs() == before


def test_the_engines_error_reaches_spark(spark):
    with pytest.raises(Exception, match="division by zero"):
        aggregate(table(spark, 1), "SELECT sum(1 // (i - 5)) FROM t").collect()


def test_missing_binary(spark):
    with pytest.raises(SumacError, match="cannot find"):
        aggregate(table(spark, 1), QUERY, binary=os.devnull)


def test_binary_of_the_package(spark, monkeypatch):
    want = aggregate(table(spark, 1), QUERY).schema
    monkeypatch.syspath_prepend(os.path.join(os.path.dirname(__file__), "../../python/src"))
    monkeypatch.setenv("SUMAC_BINARY", shutil.which("sumac"))
    monkeypatch.setenv("PATH", "")
    assert aggregate(table(spark, 1), QUERY).schema == want


def test_types_are_those_that_spark_sends(spark):
    df = spark.sql("""SELECT NULL a, true b, 1Y c, 1S d, 1 e, 1L f, 1F g, 1D h, 1.5 i, 'x' j, X'00' k, current_date() l,
        now() m, localtimestamp() n, INTERVAL '1' DAY o, array(1, NULL) p, map('k', NULL) q,
        named_struct('a', NULL) r, collate('x', 'UTF8_LCASE') s""")
    for ours, theirs in zip(arrow_schema(df.schema), df.toArrow().schema, strict=True):
        assert str(ours.type) == str(theirs.type).replace("element", "item")


def test_only_public_names_are_imported():
    """A name is public if PySpark's module lists it."""
    for source in Path(sumac_spark.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(source.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pyspark"):
                assert node.module in ("pyspark", "pyspark.sql")
                listed = [*importlib.import_module(node.module).__all__, "functions", "types"]
                assert all(alias.name in listed for alias in node.names)


def test_spark_reads_our_partitions(spark, tmp_path):
    keys = ["a/b", "..", "50% =:#?*", "é 日本", "line\nbreak", "x+y", None]
    values = ", ".join("(NULL, 0)" if k is None else f"('{k}', {len(k)})" for k in keys)
    copy = f"COPY (FROM (VALUES {values}) v(k, n)) TO '{tmp_path}/t' (FORMAT parquet, PARTITION_BY k)"
    subprocess.run(["sumac", copy], check=True)
    want = {k: len(k or "") for k in keys}
    assert {row.k: row.n for row in spark.read.parquet(f"{tmp_path}/t").collect()} == want
    assert {
        row["k"]: row["n"] for row in ds.dataset(tmp_path / "t", partitioning="hive").to_table().to_pylist()
    } == want


def test_we_read_sparks_legacy_calendar(spark, tmp_path):
    days = ["0001-01-01", "0899-12-31", "1000-03-01", "1582-10-04", "1582-10-15", "1899-12-31"]
    for mode in ("datetime", "int96"):
        spark.conf.set(f"spark.sql.parquet.{mode}RebaseModeInWrite", "LEGACY")
    rows = ", ".join(f"(DATE '{day}', TIMESTAMP '{day} 12:00:00')" for day in days)
    spark.sql(f"SELECT * FROM VALUES {rows} v(d, t)").coalesce(1).write.parquet(f"{tmp_path}/t")
    out = subprocess.run(["sumac", f"FROM '{tmp_path}/t'"], capture_output=True, text=True, check=True)
    assert (out.stdout.splitlines()[1:], out.stderr) == ([f"{day},{day} 12:00:00" for day in days], "")
