package server

import (
	"encoding/hex"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// forms has values as SQL that both engines read, with PostgreSQL's type, text and bytes for each.
var forms = []struct {
	sql          string
	oid          uint32
	text, binary string
}{
	{"true", 16, "t", "01"},
	{"false", 16, "f", "00"},
	{"(-32768)::SMALLINT", 21, "-32768", "8000"},
	{"2147483647", 23, "2147483647", "7fffffff"},
	{"(-9223372036854775808)::BIGINT", 20, "-9223372036854775808", "8000000000000000"},
	{"0.1::REAL", 700, "0.1", "3dcccccd"},
	{"'-0'::FLOAT8", 701, "-0", "8000000000000000"},
	{"'5e-324'::FLOAT8", 701, "5e-324", "0000000000000001"},
	{"'NaN'::FLOAT8", 701, "NaN", "7ff8000000000000"},
	{"'-Infinity'::FLOAT8", 701, "-Infinity", "fff0000000000000"},
	{"0.00::DECIMAL(9,2)", 1700, "0.00", "0000000000000002"},
	{"(-1234567.80)::DECIMAL(9,2)", 1700, "-1234567.80", "0003000140000002007b11d71f40"},
	{"10000::DECIMAL(9,0)", 1700, "10000", "00010001000000000001"},
	{"0.00001::DECIMAL(9,5)", 1700, "0.00001", "0001fffe0000000503e8"},
	{"'9999999999999999999999999999999999.9999'::DECIMAL(38,4)", 1700, "9999999999999999999999999999999999.9999", "000a0008000000040063270f270f270f270f270f270f270f270f270f"},
	{"'-0.00000000000000000000000000000000000001'::DECIMAL(38,38)", 1700, "-0.00000000000000000000000000000000000001", "0001fff6400000260064"},
	{"''::TEXT", 25, "", ""},
	{`'é "q" \'::TEXT`, 25, `é "q" \`, "c3a920227122205c"},
	{`'\x00'::BYTEA`, 17, `\x00`, "00"},
	{"'ffeeddcc-bbaa-9988-7766-554433221100'::UUID", 2950, "ffeeddcc-bbaa-9988-7766-554433221100", "ffeeddccbbaa99887766554433221100"},
	{"DATE '1999-12-31'", 1082, "1999-12-31", "ffffffff"},
	{"DATE '0001-01-01' - 1", 1082, "0001-12-31 BC", "fff4dbf8"},
	{"TIME '24:00:00'", 1083, "24:00:00", "000000141dd76000"},
	{"TIME '01:02:03.000004'", 1083, "01:02:03.000004", "00000000dde878c4"},
	{"TIMESTAMP '1969-12-31 23:59:59.5'", 1114, "1969-12-31 23:59:59.5", "fffca2fec4c07ee0"},
	{"TIMESTAMP '0001-01-01' - INTERVAL '1 hour'", 1114, "0001-12-31 23:00:00 BC", "ff1fe2feef08bc00"},
	{"TIMESTAMPTZ '2024-01-02 03:04:05+02'", 1184, "2024-01-02 01:04:05+00", "0002b0ead7eeab40"},
	{"TIMESTAMPTZ '0001-01-01 00:00:00+01'", 1184, "0001-12-31 23:00:00+00 BC", "ff1fe2feef08bc00"},
	{"INTERVAL '0 seconds'", 1186, "00:00:00", "00000000000000000000000000000000"},
	{"INTERVAL '14 months 1 day 100 hours 0.5 seconds'", 1186, "1 year 2 mons 1 day 100:00:00.5", "00000053d1b3b120000000010000000e"},
	{"INTERVAL '-1 month 2 days -3 seconds'", 1186, "-1 mons +2 days -00:00:03", "ffffffffffd2394000000002ffffffff"},
	{"INTERVAL '-1 day 3 seconds'", 1186, "-1 days +00:00:03", "00000000002dc6c0ffffffff00000000"},
	{`'{"a": [1, null]}'::JSON`, 114, `{"a": [1, null]}`, "7b2261223a205b312c206e756c6c5d7d"},
	{"ARRAY[1, NULL, 3]", 1007, "{1,NULL,3}", "00000001000000010000001700000003000000010000000400000001ffffffff0000000400000003"},
	{"ARRAY[]::BIGINT[]", 1016, "{}", "000000000000000000000014"},
	{`ARRAY['', 'a b', 'NULL', NULL, '"\', '{,}', 'é']`, 1009, `{"","a b","NULL",NULL,"\"\\","{,}",é}`, "00000001000000010000001900000007000000010000000000000003612062000000044e554c4cffffffff00000002225c000000037b2c7d00000002c3a9"},
	{"ARRAY[1.50, -2.25]", 1231, "{1.50,-2.25}", "0000000100000000000006a400000002000000010000000c0002000000000002000113880000000c0002000040000002000209c4"},
	{"ARRAY[true, false]", 1000, "{t,f}", "000000010000000000000010000000020000000100000001010000000100"},
	{`ARRAY['\x00'::BYTEA]`, 1001, `{"\\x00"}`, "00000001000000000000001100000001000000010000000100"},
	{"ARRAY[TIMESTAMPTZ '2024-01-02 03:04:05+00']", 1185, `{"2024-01-02 03:04:05+00"}`, "0000000100000000000004a00000000100000001000000080002b0ec8515f340"},
	{"ARRAY[DATE '2024-02-29']", 1182, "{2024-02-29}", "00000001000000000000043a00000001000000010000000400002279"},
	{"ARRAY[INTERVAL '1 day']", 1187, `{"1 day"}`, "0000000100000000000004a200000001000000010000001000000000000000000000000100000000"},
}

// Each value is read in both forms, as a literal, as a parameter in both forms, and after a COPY in each format.
func TestEveryForm(t *testing.T) {
	c, ctx := either(t).pgx().PgConn(), t.Context()
	check(t, c.Exec(ctx, "SET TimeZone = 'UTC'").Close())
	for _, f := range forms {
		binary, err := hex.DecodeString(f.binary)
		check(t, err)
		both := [][]byte{[]byte(f.text), binary}
		read := func(sql string, params [][]byte, oids []uint32, given []int16) {
			for format, want := range both {
				r := c.ExecParams(ctx, sql, params, oids, given, []int16{int16(format)}).Read()
				if r.Err != nil || len(r.Rows) != 1 {
					t.Fatalf("%s, for %s in %v: %d rows, %v", sql, f.sql, given, len(r.Rows), r.Err)
				}
				if got := r.Rows[0][0]; got == nil || string(got) != string(want) || r.FieldDescriptions[0].DataTypeOID != f.oid {
					t.Errorf("%s, for %s in %v: got %q of type %d, want %q", sql, f.sql, given, got, r.FieldDescriptions[0].DataTypeOID, want)
				}
			}
		}
		read("SELECT "+f.sql, nil, nil, nil)
		for format, value := range both {
			read("SELECT $1", [][]byte{value}, []uint32{f.oid}, []int16{int16(format)})
		}
		check(t, c.Exec(ctx, "DROP TABLE IF EXISTS one; CREATE TEMP TABLE one AS SELECT "+f.sql+" AS x").Close())
		for _, format := range []string{"text", "csv", "binary"} {
			var copied strings.Builder
			_, err := c.CopyTo(ctx, &copied, "COPY one TO STDOUT (FORMAT "+format+")")
			check(t, err)
			check(t, c.Exec(ctx, "DELETE FROM one").Close())
			if _, err = c.CopyFrom(ctx, strings.NewReader(copied.String()), "COPY one FROM STDIN (FORMAT "+format+")"); err != nil {
				t.Fatalf("%s as %s: %v", f.sql, format, err)
			}
			read("SELECT x FROM one", nil, nil, nil)
		}
	}
}

func TestOtherSpellings(t *testing.T) {
	c := either(t).client()
	for _, row := range []struct {
		oid         uint32
		given, want string
	}{
		{16, " ON ", "t"}, {16, "no", "f"}, {23, " +7 ", "7"}, {1700, "1.50e2", "150"}, {1700, "NaN", "NaN"},
		{17, `a\\\001`, `\x615c01`}, {17, `\xAB cd`, `\xabcd`},
		{1082, "2024-01-02 -08", "2024-01-02"}, {1083, "03:04:05+05:30", "03:04:05"}, {1114, "2024-01-02 03:04:05-08", "2024-01-02 03:04:05"},
		{1186, "1 years 2 mons 3 days 4 hours 5 mins 6.0 secs", "1 year 2 mons 3 days 04:05:06"},
		{1009, ` { a b , "" , null , \"\ } `, `{"a b","",NULL,"\" "}`}, {1043, "text", "text"},
	} {
		c.expect("ParseComplete; BindComplete; row "+row.want+"; SELECT 1; ready I", parse("", "SELECT $1", row.oid), bind("", "", row.given), execute("", 0), syncUp)
	}
	for _, bad := range []string{"", "1", "{1", "{1,}", "{,}", "{1}}", `{"1}`, "{1,{2}}", "{a}"} {
		c.expect("ParseComplete; ERROR 22P02; ready I", parse("", "SELECT $1", 1007), bind("", "", bad), syncUp)
	}
}

func TestTypesThatPostgresLacks(t *testing.T) {
	c := start(t, Config{}).client()
	c.expect(`columns a:21 b:1700 c:114 d:114 e:114 f:25 g:25; row 1|-170141183460469231731687303715884105727|{"z":1,"a":"x"}|[[1],[2,3]]|{"k":1.5}|∅|b; SELECT 1; ready I`,
		query(`SELECT 1::TINYINT a, -170141183460469231731687303715884105727 b, {'z': 1, 'a': 'x'} c, [[1], [2, 3]] d, MAP {'k': 1.5} e, NULL f, 'b'::ENUM('a', 'b') g`))
	c.run("CREATE TABLE t (s STRUCT(z INTEGER, a TEXT), l INTEGER[][], h HUGEINT, n TIMESTAMP_NS)")
	c.expect("ParseComplete; params [114 114 1700 1114]; NoData; BindComplete; INSERT 0 1; ready I", parse("", "INSERT INTO t VALUES ($1, $2, $3, $4)"), describe('S', ""),
		bind("", "", `{"a": "x", "z": 1}`, "[[1],[]]", "170141183460469231731687303715884105727", "2024-01-02 03:04:05.123456789"), execute("", 0), syncUp)
	const line = `{"z":1,"a":"x"}` + "\t[[1],[]]\t170141183460469231731687303715884105727\t2024-01-02 03:04:05.123456789\n"
	c.expect("CopyInResponse; COPY 1; ready I", query("COPY t FROM STDIN"), data(line), copyDone)
	c.has("SELECT s.z, l, h, n::VARCHAR, count(*) FROM t GROUP BY ALL", "1|[[1],[]]|170141183460469231731687303715884105727|2024-01-02 03:04:05.123456789|2")
	c.expect("ParseComplete; BindComplete; columns x:114; row [[1.0,2.5],[3.0,null]]; SELECT 1; ready I",
		parse("", "SELECT $1 AS x", 1231), bind("", "", "{{1,2.5},{3,NULL}}"), describe('P', ""), execute("", 0), syncUp)
}

// pgx has its own code for both forms.
func TestNumbersKeepEveryDigit(t *testing.T) {
	c, random := start(t, Config{}).pgx(), rand.New(rand.NewPCG(1, 2))
	for i := range 400 {
		x := math.Float64frombits(random.Uint64())
		digits := make([]byte, 1+random.IntN(38))
		for k := range digits {
			digits[k] = "0000123456789"[random.IntN(13)]
		}
		n := pgtype.Numeric{Int: new(big.Int), Exp: -random.Int32N(39), Valid: true}
		if n.Int.SetString(string(digits), 10); i%4 < 2 {
			n.Int.Neg(n.Int)
		}
		var y float64
		var m pgtype.Numeric
		check(t, c.QueryRow(t.Context(), "SELECT $1::DOUBLE, coalesce($2, 0::DECIMAL(1,0))", pgx.QueryResultFormats{int16(i % 2), int16(i % 2)}, x, n).Scan(&y, &m))
		if math.Float64bits(x) != math.Float64bits(y) && !math.IsNaN(x) || ratOf(n).Cmp(ratOf(m)) != 0 {
			t.Errorf("sent %v and %v, got %v and %v", x, n, y, m)
		}
	}
}

func ratOf(n pgtype.Numeric) *big.Rat {
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(n.Exp, -n.Exp))), nil)
	if n.Exp < 0 {
		return new(big.Rat).SetFrac(n.Int, power)
	}
	return new(big.Rat).SetInt(power.Mul(power, n.Int))
}
