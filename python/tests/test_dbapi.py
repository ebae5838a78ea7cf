"""What PEP 249 asks for, and transactions."""

import datetime as dt
import math
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sumac


def test_module():
    assert (sumac.apilevel, sumac.threadsafety, sumac.paramstyle) == ("2.0", 2, "qmark")
    for name in ("Data", "Operational", "Integrity", "Internal", "Programming", "NotSupported"):
        assert getattr(sumac.Connection, name + "Error").__bases__ == (sumac.DatabaseError,)
    assert sumac.DatabaseError.__bases__ == sumac.InterfaceError.__bases__ == (sumac.Error,)
    assert issubclass(sumac.Warning, Exception) and not issubclass(sumac.Warning, sumac.Error)
    ticks = dt.datetime(2002, 12, 25, 13, 45, 30).timestamp()
    assert sumac.DateFromTicks(ticks) == sumac.Date(2002, 12, 25)
    assert sumac.TimeFromTicks(ticks) == sumac.Time(13, 45, 30)
    assert sumac.TimestampFromTicks(ticks) == sumac.Timestamp(2002, 12, 25, 13, 45, 30)


def test_description(con):
    cursor = con.cursor()
    assert (cursor.description, cursor.rowcount, cursor.arraysize, cursor.connection) == (None, -1, 1, con)
    cursor.execute("SELECT 1.5::DECIMAL(9, 2) AS d, 'a', 'a'::BLOB, now(), [1.5]")
    assert cursor.description[0] == ("d", "DECIMAL(9,2)", None, None, 9, 2, None)
    groups = [sumac.NUMBER, sumac.STRING, sumac.BINARY, sumac.DATETIME, sumac.ROWID]
    matches = [[i for i, group in enumerate(groups) if column[1] == group] for column in cursor.description]
    assert matches == [[0], [1], [2], [3], []]
    assert cursor.execute("CREATE TABLE t (x INTEGER)").description is None


def test_fetching(con):
    cursor = con.execute("FROM range(7)")
    assert (cursor.rowcount, cursor.fetchone(), cursor.fetchmany(), cursor.fetchmany(0)) == (7, (0,), [(1,)], [])
    cursor.arraysize = 2
    assert (cursor.fetchmany(), next(cursor), cursor.fetchmany(9)) == ([(2,), (3,)], (4,), [(5,), (6,)])
    assert (cursor.fetchone(), cursor.fetchmany(), cursor.fetchall()) == (None, [], [])
    assert cursor.execute("FROM range(0)").fetchall() == []

    rows = 150_000
    other = con.execute("FROM range(?)", [rows])
    assert cursor.execute("FROM range(?)", [rows]).rowcount == -1
    assert list(zip(cursor, other, strict=True)) == [((i,), (i,)) for i in range(rows)]
    assert cursor.rowcount == rows


def test_misuse(con):
    cursor = con.cursor()
    for _ in range(2):
        for fetch in (cursor.fetchone, cursor.fetchmany, cursor.fetchall):
            with pytest.raises(sumac.ProgrammingError, match="no rows to fetch"):
                fetch()
        cursor.execute("CREATE OR REPLACE TABLE t (x INTEGER)")
    with con.execute("SELECT 1") as closed:
        pass
    with pytest.raises(sumac.InterfaceError, match="cursor is closed"):
        closed.fetchone()
    con.close()
    for use in (con.cursor, con.commit, con.rollback, cursor.fetchall, lambda: cursor.execute("SELECT 1")):
        with pytest.raises(sumac.InterfaceError, match="connection is closed"):
            use()


@pytest.mark.parametrize(
    "value",
    [
        None,
        True,
        -(2**63),
        10**37,
        math.nextafter(0.1, 1),
        Decimal("-12345678901234567890.120"),
        "it's ?; \0 😀",
        sumac.Binary(b"\0\xff"),
        dt.date(1, 1, 1),
        dt.time(23, 59, 59, 999999),
        dt.datetime(1969, 1, 2, 3, 4, 5, 6),
        dt.datetime(2025, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=5, minutes=30))),
        pd.Timestamp(1_000_000_001),
        dt.timedelta(days=-3, microseconds=1),
        pa.MonthDayNano([1, 2, 3000]),
        uuid.UUID(int=2**127 + 5),
        [1, None],
        [],
        {"a": [Decimal("1.5")], "b": None},
        {1: "a", 2: None},
        np.int32(7),
        np.float32(0.5),
        np.True_,
    ],
    ids=repr,
)
def test_parameters_come_back(con, value):
    assert con.execute("SELECT ?", [value]).fetchall() == [(value,)]
    assert con.execute("SELECT $v", {"v": value}).fetchall() == [(value,)]


def test_parameters_have_their_types(con):
    values = (dt.date(2025, 1, 31), uuid.UUID(int=1), Decimal("0.10"), math.nan, pd.NA)
    result = con.sql("SELECT $1, $2, $3 * 3, isnan($4), $5 IS NULL", values)
    assert result.types[:2] == ["DATE", "UUID"]
    assert result.fetchall()[0][2:] == (Decimal("0.30"), True, True)
    assert con.sql("SELECT ?, ?", [np.datetime64("2025-01-31"), Path("a.csv")]).fetchall() == [(values[0], "a.csv")]


@pytest.mark.parametrize(
    ("parameters", "cls"),
    [
        ([], sumac.ProgrammingError),
        ([1, 2], sumac.ProgrammingError),
        ("a", sumac.ProgrammingError),
        ({1}, sumac.ProgrammingError),
        ([object()], sumac.DataError),
        ([10**38], sumac.DataError),
        ([Decimal("NaN")], sumac.DataError),
        (["\ud800"], sumac.DataError),
        ([[1, "a"]], sumac.DataError),
        ([dt.time(1, tzinfo=dt.timezone.utc)], sumac.DataError),
        ([pd.Timedelta(1)], sumac.DataError),
    ],
)
def test_bad_parameters(con, parameters, cls):
    with pytest.raises(cls):
        con.execute("SELECT ?", parameters)


def test_executemany(con):
    con.execute("CREATE TABLE t (i INTEGER, s VARCHAR)")
    values = [None, 1, 2.5, Decimal("1.0"), Decimal("1.00"), "a", None, 2**70, *range(1100)]
    cursor = con.executemany("INSERT INTO t VALUES (?, ?::VARCHAR)", enumerate(values))
    assert cursor.rowcount == len(values)
    assert [s for (s,) in con.execute("SELECT s FROM t ORDER BY i")] == [x if x is None else str(x) for x in values]
    assert cursor.executemany("DELETE FROM t WHERE i < $n", [{"n": 3}, {"n": 5}]).rowcount == 5
    assert cursor.executemany("INSERT INTO t VALUES (0, '')", [(), ()]).rowcount == 2
    assert cursor.executemany("DELETE FROM t", []).rowcount == 0


def test_transactions(tmp_path):
    def seen():
        with sumac.connect(tmp_path) as reader:
            return [x for (x,) in reader.execute("FROM t")]

    with sumac.connect(tmp_path) as con:
        con.execute("CREATE TABLE t AS SELECT 1 AS x")
    con = sumac.connect(tmp_path)
    con.execute("INSERT INTO t VALUES (2)")
    assert seen() == [1]
    con.rollback()
    con.execute("INSERT INTO t VALUES (3)")
    con.commit()
    con.commit()
    con.execute("/* first */ VACUUM")
    con.execute("INSERT INTO t VALUES (4)")
    con.close()
    with pytest.raises(KeyError), sumac.connect(tmp_path) as con:
        con.execute("INSERT INTO t VALUES (5)")
        raise KeyError
    con = sumac.connect(tmp_path, autocommit=True)
    con.execute("INSERT INTO t VALUES (6)")
    con.close()
    assert seen() == [1, 3, 6]


def test_a_failed_transaction_commits_nothing(con):
    with pytest.raises(sumac.ProgrammingError):
        con.execute("a slip that starts a transaction leaves none")
    con.execute("CREATE TABLE t (x INTEGER)")
    con.commit()
    con.execute("INSERT INTO t VALUES (1)")
    with pytest.raises(sumac.DataError):
        con.execute("INSERT INTO t VALUES (1 // 0)")
    with pytest.raises(sumac.InternalError, match="rolled back"):
        con.commit()
    assert con.execute("FROM t").fetchall() == []


def test_conflict(tmp_path):
    with sumac.connect(tmp_path) as first, sumac.connect(tmp_path) as second:
        first.execute("CREATE TABLE t AS SELECT 1 AS x")
        first.commit()
        first.execute("UPDATE t SET x = x + 10")
        second.execute("UPDATE t SET x = x + 100")
        first.commit()
        with pytest.raises(sumac.ConflictError):
            second.commit()
        assert second.execute("UPDATE t SET x = x + 100 RETURNING x").fetchall() == [(111,)]


def test_options(tmp_path):
    with pytest.raises(sumac.OperationalError) as caught, sumac.connect(memory="20MB", threads=1) as con:
        con.execute("CREATE TABLE t AS SELECT random() FROM range(10000000)")
    assert caught.value.kind == "memory"
    for options in ({"threads": 0}, {"memory": "lots"}, {"temp_dir": tmp_path / "none"}, {"folder": "a\0db=b"}):
        with pytest.raises(sumac.ProgrammingError):
            sumac.connect(**options)
    with pytest.raises(sumac.ProgrammingError, match="URL"):
        sumac.connect("http://127.0.0.1/db")
    sumac.connect(tmp_path / "db").close()
    with pytest.raises(sumac.OperationalError) as caught, sumac.connect(tmp_path / "db", read_only=True) as con:
        con.execute("CREATE TABLE t (x INTEGER)")
    assert caught.value.kind == "access"
    with pytest.raises(sumac.OperationalError, match="timeout"), sumac.connect() as con:
        con.execute("SET statement_timeout = 20; SELECT sum(i % 7) FROM range(1000000000000000) t(i)")
    (tmp_path / "file").touch()
    with pytest.raises(sumac.OperationalError):
        sumac.connect(tmp_path / "file")


@pytest.mark.filterwarnings("ignore:pandas only supports")
def test_pandas_reads_through_it(con):
    assert pd.read_sql("SELECT ? AS a", con, params=[5]).to_dict("list") == {"a": [5]}
