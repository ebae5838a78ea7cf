"""Data goes in and comes back unchanged. What is expected is the input, or Python's own arithmetic on it."""

import collections
import datetime as dt
import math
import random
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import sumac

PARIS = ZoneInfo("Europe/Paris")
MOMENT = dt.datetime(2025, 3, 30, 3, 30, 0, 123456, PARIS)
ZONED = pa.timestamp("us", "Europe/Paris")
COLUMNS = {
    "flag": pa.array([True, None, False]),
    "small": pa.array([-128, None, 127], pa.int8()),
    "big": pa.array([2**63 - 1, None, -(2**63)]),
    "single": pa.array([1.5, None, -0.0], pa.float32()),
    "double": pa.array([0.1, None, math.inf]),
    "money": pa.array([Decimal("9" * 36 + ".99"), None, Decimal("-0.01")], pa.decimal128(38, 2)),
    "text": pa.array(["naïve 😀, and longer than a view", None, ""]),
    "bytes": pa.array([b"\0\xff", None, b""]),
    "day": pa.array([dt.date.min, None, dt.date.max]),
    "clock": pa.array([dt.time.max, None, dt.time.min]),
    "wall": pa.array([dt.datetime(1969, 12, 31, 23, 59, 59, 1), None, dt.datetime(2500, 1, 1)]),
    "fine": pa.array([1, None, 2**62], pa.timestamp("ns")),
    "instant": pa.array([MOMENT, None, MOMENT], ZONED),
    "list": pa.array([[2**62 + 1, None], None, []]),
    "struct": pa.array([{"a": 1, "b": {"at": [MOMENT]}}, None, {"a": None, "b": None}]),
    "map": pa.array([[("k", Decimal("1.50"))], None, []], pa.map_(pa.string(), pa.decimal128(5, 2))),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_every_type_survives(name):
    table = pa.table({name: COLUMNS[name]})
    result = sumac.sql("FROM t", t=table)
    assert result.arrow().equals(table)
    assert sumac.sql("FROM t", t=result.df()).arrow().cast(table.schema).equals(table)
    if name != "map":  # Polars has none
        frame = pl.DataFrame(table)
        assert_frame_equal(sumac.sql("FROM t", t=frame).pl(), frame, check_exact=True)


def test_pandas_types_survive():
    frame = pd.DataFrame(
        {
            "n": [1, 2, 3],
            "x": [0.5, math.nan, 2.0],
            "big": pd.array([2**62 + 1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "text": ["a", None, "c"],
            "money": [Decimal("1.10"), None, Decimal("-3.00")],
            "at": pd.to_datetime([MOMENT, None, MOMENT]).tz_convert("Europe/Paris").as_unit("ns"),
            "wall": pd.to_datetime(["2025-01-01", None, "1960-01-01"]).as_unit("us"),
            "wait": pd.to_timedelta(["3 days 1us", None, "-5s"]).as_unit("us"),
            "id": [uuid.UUID(int=1), None, uuid.UUID(int=2**128 - 1)],
        }
    )
    got = sumac.sql("FROM t", t=frame).df()
    pd.testing.assert_frame_equal(got, frame, check_exact=True)
    got.loc[0, "n"] = 7
    assert sumac.sql("SELECT count(x), count(text), count(wall) FROM t", t=frame).fetchall() == [(2, 2, 2)]


def test_pandas_objects_and_indexes():
    frame = pd.DataFrame(
        {
            "text": pd.Series([math.nan, "b", None], dtype=object),
            "kind": pd.Categorical(["y", None, "x"]),
            "items": [[1], None, [2, 3]],
            "huge": [2**70, 1, pd.NA],
            7: np.arange(6)[::2],
        }
    ).set_index(pd.Index([10, 20, 30], name="key"))
    result = sumac.sql("FROM t", t=frame)
    assert result.columns == ["key", "text", "kind", "items", "huge", "7"]
    assert result.fetchall() == [
        (10, None, "y", [1], 2**70, 0),
        (20, "b", None, None, 1, 2),
        (30, None, "x", [2, 3], None, 4),
    ]


@pytest.mark.parametrize(
    "values",
    [
        ["a", 1],
        [1, "a"],
        [dt.date(2025, 1, 1), dt.datetime(2025, 1, 1, 12)],
        [dt.datetime(2025, 1, 1), MOMENT],
        [Decimal("0.1"), 0.1],
        [2**60 + 1, 0.5],
        [object(), object()],
        [1j, 2j],
    ],
)
def test_a_bad_column_fails_only_the_queries_that_read_it(values):
    frame = pd.DataFrame({"good": [1, 2], "bad": pd.Series(values, dtype=object)})
    assert sumac.sql("SELECT sum(good), count(*) FROM t", t=frame).fetchall() == [(3, 2)]
    with pytest.raises(sumac.DataError, match="t, column 'bad'"):
        sumac.sql("SELECT bad FROM t", t=frame)
    if isinstance(values[0], int | Decimal):
        with pytest.raises(sumac.DataError, match="t, column 'bad'"):
            sumac.sql("SELECT sum(bad) FROM t", t=frame)


def test_periods_and_bins_are_text():
    frame = pd.DataFrame({"month": pd.PeriodIndex(["2025-03", None], freq="M"), "bin": pd.cut([1, 7], [0, 5, 10])})
    assert sumac.sql("FROM t", t=frame).fetchall() == [("2025-03", "(0, 5]"), (None, "(5, 10]")]


@pytest.mark.parametrize("shared", [True, False])
def test_long_columns_of_text_objects(shared):
    rng = random.Random(2)
    words = [f"word {i % 50}" for i in range(100 if shared else 50_000)] + [None, math.nan]
    values = ["first", *rng.choices(words, k=50_000)] if shared else words
    frame = pd.DataFrame({"s": pd.Series(values, dtype=object)})
    want = [value if isinstance(value, str) else None for value in values]
    assert sumac.sql("FROM t", t=frame).arrow()["s"].to_pylist() == want
    assert sumac.sql("FROM t", t=frame[::2]).arrow()["s"].to_pylist() == want[::2]
    frame.loc[40_000, "s"] = 5
    with pytest.raises(sumac.DataError, match="column 's'"):
        sumac.sql("SELECT max(s) FROM t", t=frame)


@pytest.mark.parametrize("odd", ["", "a\0b", "\0", None, "é" * 7, "😀" * 3, "x" * 70_000])
def test_text_objects_of_every_length(odd):
    for most in 13, 40:
        words = [str(i).ljust(i % most, "é" if most > 13 else "-")[: i % most] for i in range(9000)]
        for at in 1, 2047, 2048, 8999:
            values = [*words[:at], odd, *words[at + 1 :]]
            frame = pd.DataFrame({"s": pd.Series(values, dtype=object)})
            assert sumac.sql("FROM t", t=frame).arrow()["s"].to_pylist() == values
            want = [(len(set(values) - {None}), values.count("5----"))]
            assert (
                sumac.sql("SELECT count(DISTINCT s), count(*) FILTER (s = '5----') FROM t", t=frame).fetchall() == want
            )


def test_polars_types():
    frame = pl.DataFrame(
        [
            pl.Series("kind", ["b", None, "a"], pl.Categorical),
            pl.Series("size", ["s", "l", None], pl.Enum(["s", "l"])),
            pl.Series("short", ["a", None, "twelve bytes"]),
            pl.Series("huge", [2**100, None, 1], pl.Int128),
            pl.Series("words", [["some text of over twelve bytes"], None, []]),
            pl.Series("wait", [dt.timedelta(2, 1), None, dt.timedelta(0)]),
        ]
    )
    assert sumac.sql("FROM t", t=frame).pl().rows() == frame.rows()


@pytest.mark.parametrize("library", [pa.table, pl.DataFrame, lambda table: table.to_pandas()])
def test_many_pieces(library):
    rng = random.Random(1)
    rows = 150_000
    keys = [rng.choice([None, "a", "b" * 40, "é"]) for _ in range(rows)]
    values = [rng.uniform(-1, 1) * 10 ** rng.randrange(20) for _ in range(rows)]
    groups = collections.defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    want = {key: math.fsum(group) for key, group in groups.items()}
    whole = pa.table({"i": range(rows), "k": keys, "x": values})
    # Chunks of many sizes, each with a dictionary of its own.
    cuts = sorted([0, rows, *rng.sample(range(rows), 3), *range(5000, 6000, 10)])
    chunks = [whole.slice(lo, hi - lo) for lo, hi in zip(cuts, cuts[1:], strict=False)]
    data = library(pa.concat_tables(chunk.append_column("c", chunk["k"].dictionary_encode()) for chunk in chunks))
    for key in "kc":
        assert dict(sumac.sql(f"SELECT {key}, sum(x) FROM t GROUP BY 1", t=data).fetchall()) == want
    assert sumac.sql("SELECT i, k, x FROM t", t=data).arrow().equals(whole)
    assert sumac.sql("SELECT count(*) FROM t a JOIN t b ON a.i = b.i + 1", t=data).fetchall() == [(rows - 1,)]


def test_only_what_is_used_is_sent(monkeypatch):
    sent = collections.Counter()
    original = sumac._frames.Frame._slice

    def counting(self, column, start, count):
        sent[column.field.name] += count
        return original(self, column, start, count)

    monkeypatch.setattr(sumac._frames.Frame, "_slice", counting)
    rows = 3_000_000
    table = pa.table(dict.fromkeys("abc", pa.array(np.arange(rows))))
    assert sumac.sql("SELECT count(*) FROM t", t=table, unused=table).fetchall() == [(rows,)]
    assert not sent
    assert sumac.sql("SELECT max(c) FROM (FROM t) WHERE a < 5", t=table).fetchall() == [(4,)]
    assert sent == {"a": rows, "c": rows}
    assert sumac.sql("SELECT b FROM t LIMIT 1", t=table).fetchall() == [(0,)]
    assert sent["b"] < rows


def test_pieces_that_get_no_slot():
    wide = pa.table({"s": ["x" * 5_000_000, "y"]})
    assert sumac.sql("FROM t", t=wide).arrow().equals(wide)
    # Results that are not being read hold every slot between them.
    rows = 1_000_000
    table = pa.table({"i": np.arange(rows)})
    paused = [sumac.sql("FROM t", t=table) for _ in range(12)]
    assert sumac.sql("SELECT sum(i) FROM t", t=table).fetchall() == [(rows * (rows - 1) // 2,)]
    assert paused[0].arrow().equals(table) and paused[-1].arrow().equals(table)


def test_any_stream_goes_in_and_out():
    table = pa.table({"x": [1, 2, 3]})
    doubled = sumac.sql("SELECT a.x + b.x AS x FROM t a JOIN t b USING (x)", t=table.to_reader(1))
    assert pa.table(sumac.sql("SELECT x + 1 AS x FROM t", t=doubled)).to_pydict() == {"x": [3, 5, 7]}
    assert sumac.sql("FROM t", t=table.slice(0, 0)).arrow().equals(table.slice(0, 0))
    with pytest.raises(sumac.ProgrammingError, match="t is a list"):
        sumac.sql("FROM t", t=[1])
    with pytest.raises(sumac.DataError, match="t cannot be read as a table"):
        sumac.sql("FROM t", t=table["x"])
    with pytest.raises(sumac.DataError, match="0 columns"):
        sumac.sql("FROM t", t=pd.DataFrame())


def test_names_of_frames(con):
    frame = pd.DataFrame({"x": [1]})
    con.register("My Table", frame)
    con.register("t", frame)
    if pd.__version__.startswith("2."):  # it does not copy on write
        frame = frame.copy()
    frame.loc[0, "x"] = 5
    assert con.sql("FROM t", T=frame).fetchall() == [(5,)]
    assert con.sql('FROM t, "my table"').fetchall() == [(1, 1)]
    con.unregister("T")
    con.sql("CREATE TABLE kept AS FROM once", once=frame)
    con.commit()
    for name in ("t", "once"):
        with pytest.raises(sumac.ProgrammingError, match=f'"{name}"'):
            con.sql(f"FROM {name}")
    assert con.sql("FROM kept").fetchall() == [(5,)]


def test_zones():
    table = pa.table({"at": COLUMNS["instant"][:1]})
    assert sumac.sql('SELECT max("at") AS last FROM t', t=table).arrow().schema.types == [pa.timestamp("us", "UTC")]
    with sumac.connect() as con:
        got = con.sql("SET TimeZone = 'Asia/Tokyo'; FROM t", t=table).df()["at"][0]
    assert (got, got.hour) == (MOMENT, 10)
    for offset in "+05:30", "-08:00":
        result = sumac.sql("FROM t", t=pa.table({"at": pa.array([MOMENT], pa.timestamp("us", offset))}))
        assert result.arrow().schema.types[0].tz == offset and result.pl()["at"][0] == MOMENT


def test_sums_of_integers_are_integers():
    result = sumac.sql("SELECT sum(x) AS s, sum(y) AS s FROM t", t=pa.table({"x": [1, 2], "y": [2**63 - 1] * 2}))
    assert result.fetchall() == [(3, 2**64 - 2)] and type(result.fetchall()[0][1]) is int
    assert [str(kind) for kind in result.df().dtypes] == ["int64", "object"]
    assert result.df().values.tolist() == [[3, 2**64 - 2]]
    assert result.pl().to_dicts() == [{"s": 3, "s_1": 2**64 - 2}]


def test_what_python_cannot_hold_is_refused_but_shown():
    for value in ("'10000-01-01'::DATE", "['24:00:00'::TIME]"):
        with pytest.raises(sumac.DataError, match="column 'x'"):
            sumac.sql(f"SELECT {value} AS x").fetchall()
    assert "\n10000-01-01\n" in repr(sumac.sql("SELECT '10000-01-01'::DATE"))


def test_months_are_not_taken_for_days():
    result = sumac.sql("SELECT INTERVAL 14 MONTH AS m")
    assert result.fetchall() == [(pa.MonthDayNano([14, 0, 0]),)]
    assert pd.Timestamp("2025-01-01") + result.df()["m"][0] == pd.Timestamp("2026-03-01")
    with pytest.raises(sumac.NotSupportedError, match="'m'"):
        result.pl()
