"""Uses the server whose URL is given through psycopg, SQLAlchemy and pandas."""

import datetime as dt
import sys
import threading
import uuid
import warnings
from decimal import Decimal

import pandas as pd
import psycopg
import sqlalchemy as sa
from psycopg.types.json import Jsonb

warnings.simplefilter("error")
url = sys.argv[1]

VALUES = [
    None, True, 7, -(2**40), 10**30, 0.1, Decimal("-1.2300"), "it's é", b"\x00\xff", uuid.UUID(int=2**127 + 5),
    dt.date(1999, 12, 31), dt.time(1, 2, 3, 4), dt.datetime(2024, 1, 2, 3, 4, 5, 6),
    dt.datetime(2024, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=2))), dt.timedelta(days=-1, microseconds=5),
    [1, None], [Decimal("1.5"), Decimal("22.25")], [dt.date(2024, 2, 29)],
]  # fmt: skip

with psycopg.connect(url) as conn:
    for binary in False, True:
        for mark in "%t", "%b":
            for value in VALUES:
                got = conn.execute(f"SELECT {mark}", [value], binary=binary).fetchone()
                assert got == (value,), (got, value, mark, binary)
    assert conn.execute("SELECT %s, {'a': [1]}", [Jsonb({"k": 1})]).fetchone() == ({"k": 1}, {"a": [1]})
    found = conn.execute("SELECT id FROM sales WHERE shop = ANY(%s) AND day > %s", [["north"], "2024-01-02"])
    assert found.fetchall() == [(2,)]
    column = conn.execute("SELECT amount FROM sales").description[0]
    assert (column.precision, column.scale) == (9, 2)

    cur = conn.cursor()
    cur.executemany("INSERT INTO sales (id, shop, amount) VALUES (%s, %s, %s)", [(i, "east", Decimal(i)) for i in range(10, 30)])
    assert cur.rowcount == 20
    try:
        with conn.transaction():
            cur.execute("DELETE FROM sales WHERE id > 10")
            cur.execute("INSERT INTO sales (id, shop) VALUES (1, 'again')")
    except psycopg.errors.UniqueViolation:
        pass
    with cur.copy("COPY sales (id, shop, tags) FROM STDIN") as copy:
        copy.write_row((30, "tab\t", ["a b", None]))
    with cur.copy("COPY (SELECT shop, tags FROM sales WHERE id = 30) TO STDOUT") as copy:
        copy.set_types(["text", "text[]"])
        assert list(copy.rows()) == [("tab\t", ["a b", None])]
    assert len(list(cur.stream("FROM sales"))) == 24
    conn.rollback()

    timer = threading.Timer(0.3, conn.cancel_safe)
    timer.start()
    try:
        conn.execute("SELECT count(*) FROM range(1000000000000000) WHERE hash(range) = 1")
        raise AssertionError("the query was not cancelled")
    except psycopg.errors.QueryCanceled:
        conn.rollback()
    timer.join()

engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
totals = pd.read_sql("FROM totals ORDER BY shop", engine, coerce_float=False)
assert totals.values.tolist() == [["north", Decimal("0.30")], ["south", Decimal("5.00")]], totals
assert pd.read_sql(sa.text("SELECT id FROM sales WHERE shop = :shop"), engine, params={"shop": "south"}).id.tolist() == [3]
assert pd.read_sql("sales", engine).shape == (3, 5)

frame = pd.DataFrame({"n": [1, 2], "x": [0.1, None], "s": ["a", "b"], "at": pd.to_datetime(["2024-01-02", "2024-01-03"])})
frame.to_sql("frame", engine, index=False)
assert pd.read_sql("frame", engine).equals(frame.astype({"at": "datetime64[us]"}))

inspector = sa.inspect(engine)
assert sorted(inspector.get_table_names()) == ["frame", "sales"]
assert inspector.get_view_names() == ["totals"]
assert [str(c["type"]) for c in inspector.get_columns("sales")] == ["BIGINT", "TEXT", "NUMERIC(9, 2)", "DATE", "ARRAY"]
assert inspector.get_pk_constraint("sales")["constrained_columns"] == ["id"]
assert [x["column_names"] for x in inspector.get_indexes("sales")] == [["day", "shop"]]
engine.dispose()
print("passed")
