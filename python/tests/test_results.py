import html.parser
import pickle

import pytest

import sumac

ENDLESS = "FROM range(1000000000000000) t(i)"


def test_batches_stream():
    result = sumac.sql(ENDLESS)
    assert "the first 20 of at least" in repr(result)
    seen = 0
    for batch in result.batches():
        assert batch["i"][0].as_py() == seen
        if (seen := seen + len(batch)) > 1_000_000:
            break
    with pytest.raises(sumac.InterfaceError, match="read as batches"):
        result.df()


def test_a_result_can_be_read_again():
    result = sumac.sql("FROM range(300000) t(i)")
    assert result.df()["i"].tolist() == list(range(300000))
    assert result.batches().read_all().equals(result.arrow())
    result.close()
    with pytest.raises(sumac.InterfaceError, match="closed"):
        result.arrow()


def test_a_late_error_is_never_taken_for_the_end(con):
    query = "SELECT 1 // (i - 900000) FROM range(1000000) t(i)"
    result = sumac.sql(query)
    for read in (result.arrow, result.df, result.batches):
        with pytest.raises(sumac.DataError, match="zero"):
            read()
    with pytest.raises(sumac.DataError, match="zero"):
        list(sumac.sql(query).batches())
    cursor = con.execute(query)
    for _ in range(2):
        with pytest.raises(sumac.DataError, match="zero"):
            cursor.fetchall()


def test_dropping_a_result_leaves_its_transaction_sound(con):
    con.sql("CREATE TABLE t AS SELECT 1 AS x")
    con.sql(ENDLESS)
    con.commit()
    assert con.sql("FROM t").fetchall() == [(1,)]


def test_html_is_escaped():
    class Page(html.parser.HTMLParser):
        tags, texts = set(), []

        def handle_starttag(self, tag, attrs):
            self.tags.add(tag)

        def handle_data(self, data):
            self.texts.append(data)

    evil = "</td><script>alert('&amp;')</script>"
    page = Page()
    page.feed(sumac.sql("""SELECT ? AS "<b>", {'<img>': 1} AS s""", [evil])._repr_html_())
    assert page.tags == {"div", "table", "thead", "tbody", "tr", "th", "td", "p"}
    assert page.texts == ["<b>", "s", "VARCHAR", 'STRUCT("<img>" INTEGER)', evil, "{'<img>': 1}", "1 row"]


def test_text_cannot_steer_a_terminal():
    result = sumac.sql("FROM (VALUES (?, 1.50), ('日本', NULL)) t(name, price)", ["\x1b[2J\n"])
    assert repr(result).splitlines() == [
        "name              price",
        "VARCHAR    DECIMAL(3,2)",
        "---------  ------------",
        r"\x1b[2J\n          1.50",
        "日本               NULL",
        "2 rows",
    ]


@pytest.mark.parametrize(
    ("query", "kind", "cls"),
    [
        ("SELEC 1", "syntax", sumac.ProgrammingError),
        ("SELECT sum('a' || 'b')", "type", sumac.ProgrammingError),
        ("SELECT 'a'::INTEGER", "value", sumac.DataError),
        ("FROM 'no such file.csv'", "io", sumac.OperationalError),
        ("CREATE TABLE t (k INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (1)", "constraint", sumac.IntegrityError),
        ("BEGIN; BEGIN", "transaction", sumac.InternalError),
    ],
)
def test_errors_are_typed(con, query, kind, cls):
    with pytest.raises(cls) as caught:
        con.execute(query)
    assert caught.value.kind == kind


def test_errors_have_their_place(tmp_path):
    with pytest.raises(sumac.ProgrammingError, match="nope") as caught:
        sumac.sql("SELECT 1,\n  nope")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.line, copy.column, copy.file, str(copy)) == (2, 3, None, str(caught.value))
    (path := tmp_path / "a.csv").write_text("x\n1\nb\n")
    with pytest.raises(sumac.DataError) as caught:
        sumac.sql("FROM read_csv(?, columns = {'x': 'INTEGER'}, header = true)", [str(path)])
    assert (caught.value.file, caught.value.file_line, caught.value.file_column) == (str(path), 3, "x")


def test_notices_are_warnings(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b"name,n\ncaf\xe9,1\n")
    with pytest.warns(sumac.Warning, match="1252") as caught:
        assert sumac.sql(f"FROM '{path}'").fetchall() == [("café", 1)]
    assert [warning.filename for warning in caught] == [__file__]
