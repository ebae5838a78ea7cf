package text_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
)

func (e example) tells(notice string) example {
	e.notice = notice
	return e
}

func (e example) used(use format.Use) example {
	e.use = use
	return e
}

// commas is an example of values in a file that is separated by commas.
func commas(in, typ, out string) example {
	e := values(in, typ, out)
	e.in, e.options = "k,x\nk,\""+strings.ReplaceAll(in, ";", "\"\nk,\"")+"\"\n", nil
	e.in = strings.ReplaceAll(e.in, `""`, "")
	return e
}

func TestShortYears(t *testing.T) {
	const told = "1969 to 2068...dateformat"
	check(t, false, map[string]example{
		"month first":    values("10/22/12;9/9/12;1/15/13", "DATE", "2012-10-22;2012-09-09;2013-01-15").tells(`line 2..."10/22/12"...month first...` + told),
		"day first":      values("22/10/12;01/02/13", "DATE", "2012-10-22;2013-02-01").tells("day first..." + told),
		"centuries":      values("12/31/68;1/1/69;1/1/00", "DATE", "2068-12-31;1969-01-01;2000-01-01").tells(told),
		"dots":           values("14.03.25;01.04.25", "DATE", "2025-03-14;2025-04-01").tells(told),
		"named":          values("04-MAR-25;9 Jan 99", "DATE", "2025-03-04;1999-01-09").tells(told),
		"timed":          values("12/31/99 11:59 PM", "TIMESTAMP", "1999-12-31 23:59:00").tells(told),
		"either order":   asText("03/04/25;03/05/25"),
		"or year first":  asText("24/03/15;24/03/31;25/01/02"),
		"only year 1st":  asText("99-03-04;98-12-31"),
		"versions":       asText("1.2.10;13.1.11"),
		"format":         values("03/04/25;03/05/25 10:00", "TIMESTAMP", "2025-04-03 00:00:00;2025-05-03 10:00:00").given("dateformat", "%d/%m/%y"),
		"format, year":   values("24/03/15", "DATE", "2024-03-15").given("dateformat", "%y/%m/%d"),
		"declared":       values("03/04/25", "", "").declared(types.Of(types.Date)).fails("dateformat"),
		"settled late":   example{in: "x\n" + pastSample("03/04/25\n") + "03/25/25\n", rows: "2025-03-04 / 2025-03-25"}.tells(told),
		"by a neighbour": example{in: "x,y\n3/4/25,12/31/2025\n", rows: "2025-03-04|2025-12-31"}.tells(told),

		"two spaces":      values("6/21/2001  9:00:00 AM;6/21/2001 10:00:00  PM", "TIMESTAMP", "2001-06-21 09:00:00;2001-06-21 22:00:00"),
		"narrow space":    values("6/21/2001, 9:00\u202fAM", "TIMESTAMP", "2001-06-21 09:00:00"),
		"padded by space": values("Mar  4 2025", "DATE", "2025-03-04"),

		"used as text":      asText("10/22/12;9/9/12").used(format.AsText).tells(told),
		"only as text":      asText("10/22/12;9/9/12").used(format.OnlyAsText),
		"spaces, as text":   asText("6/21/2001  9:00").used(format.AsText),
		"always was a date": values("10/22/2012", "DATE", "2012-10-22").used(format.AsText),
		"compared":          asText("03/04/25;03/05/25").used(format.AsDate).fails(`line 2, column "x"..."03/04/25"...compared as text...dateformat`),
		"ordered":           asText("unknown;10/22/2012").used(format.InOrder).tells(`line 3...ordered as text...dateformat`),
		"months ordered":    asText("Mar-25;Apr-25").used(format.InOrder).tells("dateformat"),
		"sorts as text":     asText("2025-03-04;unknown").used(format.InOrder | format.AsDate),
		"not dates":         asText("Market 5;A-12").used(format.InOrder),
		"said to be text":   asText("03/04/25").declared(types.Of(types.Varchar)).used(format.AsDate),
	})
}

func TestNumbersThatReadTwoWays(t *testing.T) {
	check(t, false, map[string]example{
		"dollars":           commas("$41,250;$58,900", "BIGINT", "41250;58900"),
		"pounds":            commas("£1,250;-£2,000", "BIGINT", "1250;-2000"),
		"pesos or fuel":     commas("$3.459", "", "").fails("decimal_separator"),
		"euros":             commas("€1,250", "", "").fails("decimal_separator"),
		"plain":             commas("1.250;2.375", "DECIMAL(38,3)", "1.250;2.375"),
		"shortest":          commas("1.125;2", "DECIMAL(38,3)", "1.125;2.000"),
		"padded and not":    commas("980;1.250", "DECIMAL(38,3)", "980.000;1.250").tells(`"1.250"...decimal_separator`),
		"semicolons":        {in: "Tag;Stueck\n14.03.2025;1.250\n15.03.2025;980\n", err: `line 2, column "Stueck"...decimal_separator`},
		"dotted dates":      {in: "Tag\tStueck\n14.03.2025\t1.250\n", columns: []string{"Stueck"}, err: "decimal_separator"},
		"semicolons, sure":  values("1.250;0.125", "DECIMAL(38,3)", "1.250;0.125"),
		"thousands":         values("1.250;980", "BIGINT", "1250;980").given("thousands", "."),
		"18 places":         values("1.000000000000000001;2.5", "DECIMAL(38,18)", "1.000000000000000001;2.500000000000000000"),
		"long, then fine":   values("1234567.123456789012;1E-13", "DECIMAL(38,13)", "1234567.1234567890120;0.0000000000001"),
		"17 digits":         values("0.30000000000000004;0.012345678901234567", "DOUBLE", "0.30000000000000004;0.012345678901234567"),
		"19 places":         values("1.0000000000000000001", "DOUBLE", "1"),
		"long, an exponent": values("1.000000000000000000e+00", "DOUBLE", "1"),
		"long, late":        {in: "x\n" + pastSample("0.1234567890123\n") + "1.00000000000000001\n", rows: "0.12345678901230000 / 1.00000000000000001"},
		"telephones":        asText("+442079460000;2079460001;+44 207 946 000"),
		"signed amounts":    values("+5;-3;+442079460000", "BIGINT", "5;-3;442079460000"),
		"a late minus":      {in: "x\n" + pastSample("+442079460000\n") + "-1\n", schema: "x BIGINT", rows: "442079460000 / -1"},
		"an early minus":    {in: "x\n" + pastSample("1\n") + "-1\n" + pastSample("1\n") + "+442079460000\n", schema: "x BIGINT", rows: "1 / 442079460000"},
	})
}

func TestKeys(t *testing.T) {
	const merged = "one key...types"
	examples := map[string]example{
		"only NA":        values("NA;NA", "NULL", "NULL;NULL").tells(`line 2..."NA"...nullstr`),
		"NA and empty":   values("1;NA;", "BIGINT", "1;NULL;NULL").tells("nullstr"),
		"one marker":     values("1;NA", "BIGINT", "1;NULL"),
		"exponent":       values("12E3;12000", "DECIMAL(38,0)", "12000;12000").tells(`line 3..."12E3" and "12000"...` + merged),
		"versions":       values("1.1;1.2;1.10", "DECIMAL(38,2)", "1.10;1.20;1.10").tells(`"1.1" and "1.10"...` + merged),
		"plus":           values("+5;5", "BIGINT", "5;5").tells(merged),
		"doubles":        values("1E50;10E49", "DOUBLE", "1e+50;1e+50").tells(merged),
		"booleans":       values("true;TRUE", "BOOLEAN", "true;true").tells(merged),
		"dates":          values("3/25/2025;03/25/2025", "DATE", "2025-03-25;2025-03-25").tells(merged),
		"midnight":       values("2025-03-04;2025-03-04 00:00", "TIMESTAMP", "2025-03-04 00:00:00;2025-03-04 00:00:00").tells(merged),
		"none merge":     values("1.10;1.2;$3", "DECIMAL(38,2)", "1.10;1.20;3.00"),
		"pairs":          commas("2,2;1,3", "DECIMAL(38,1)", "2.2;1.3").tells(`"2,2"...decimal mark...decimal_separator`),
		"decimal commas": values("2,2;1,3", "DECIMAL(38,1)", "2.2;1.3"),
		"declared":       values("1.1;1.10", "DOUBLE", "1.1;1.1").declared(types.Of(types.Double)),
		"another file":   example{in: "x\n" + pastSample("1.5\n") + "<next>x\n1.50\n", rows: "1.50 / 1.50"}.tells("f1, line 2..." + merged),
	}
	for name, e := range examples {
		examples[name] = e.used(format.AsKey)
	}
	examples["not a key"] = values("1.1;1.10", "DECIMAL(38,2)", "1.10;1.10")
	check(t, false, examples)
}

func TestKeysInOneHabitAreReadOnce(t *testing.T) {
	for _, rows := range []string{"1\n-20\n", "1.5\n2\n0.25\n", "1.50\n2.00\n", "1.5\n2.0\n0.25\n", "True\nFalse\n", "2025-03-04\n", "3/25/2025\n12/1/2025\n", "2025-03-04T10:00:00Z\n"} {
		in := "x\n" + strings.Repeat(rows, 600_000/len(rows))
		if o := (job{files: []string{in}, use: format.AsKey}).run(t); o.err != nil || o.read/int64(len(in)) != 1 || len(o.notices) > 0 {
			t.Errorf("%q: read %d bytes of %d; %q, error %v", rows, o.read, len(in), o.notices, o.err)
		}
	}
}

func TestHeaders(t *testing.T) {
	const data, header = "looks like data...header = true", "taken for the header...header = false"
	check(t, false, map[string]example{
		"placeholder":      {in: "1,?,10.5\n2,5,20.5\n3,6,30.5\n", rows: "1|?|10.5 / 2|5|20.5 / 3|6|30.5", notice: data},
		"word that recurs": {in: "1,low,1.5\n2,5,2.5\n3,6,3.5\n4,low,1.5\n", columns: []string{"column0"}, rows: "1 / 2 / 3 / 4", notice: data},
		"word and number":  {in: "7,high\n2,5\n3,6\n", rows: "2|5 / 3|6", notice: header},
		"one year":         {in: "state,2022\nA,2.5\nB,1.5\n", rows: "A|2.5 / B|1.5", notice: header},
		"one date":         {in: "state,2022-01-31\nA,2\nB,1\n", rows: "A|2 / B|1", notice: header},
		"year or amount":   {in: "A,2000\nB,150\n", rows: "A|2000 / B|150", notice: data},
		"numbered":         {in: "team,0,1,2\nred,7.5,3.5,9.5\nblue,4.5,6.5,1.5\n", rows: "red|7.5|3.5|9.5 / blue|4.5|6.5|1.5", notice: header},
		"numbered counts":  {in: ",0,1\n0,7,3\n1,4,6\n", rows: "0|7|3 / 1|4|6", notice: header},
		"counting data":    {in: "0,1,2\n3,4,5\n", rows: "0|1|2 / 3|4|5", notice: data},
		"percentiles":      {in: "id,10,50\n1,2.5,3.5\n2,1.5,4.5\n", rows: "1|2.5|3.5 / 2|1.5|4.5"},

		"late note":        {in: "k,v,\n" + pastSample("abcd,1,\n") + "z,1,note\n", schema: "k VARCHAR, v BIGINT, column2 VARCHAR", rows: "abcd|1|NULL / z|1|note"},
		"late note, short": {in: "k,v,,\n" + pastSample("abcd,1\n") + "z,1,5\n", schema: "k VARCHAR, v BIGINT, column2 BIGINT", rows: "abcd|1|NULL / z|1|5"},
		"early note":       {in: "k,v,\nz,1,note\nabcd,1\n", rows: "z|1|note / abcd|1|NULL"},

		"row names":       {in: "\"x\",\"y\"\n\"r1\",1,2\n\"r2\",3,4\n", schema: "column0 VARCHAR, x BIGINT, y BIGINT", rows: "r1|1|2 / r2|3|4", notice: "one name short"},
		"row names, tabs": {in: "x\ty\ng1\t1\t2\ng2\t3\t4\n", schema: "column0 VARCHAR, x BIGINT, y BIGINT", rows: "g1|1|2 / g2|3|4", notice: "one name short"},
		"split decimals":  {in: "k,x\na,1,5\nb,2,5\n", err: "line 2:...2 fields"},
		"labels repeat":   {in: "\"k\",\"x\"\n\"a\",1,5\n\"a\",2,5\n", err: "line 2:...2 fields"},
		"quoted trailing": {in: "\"k\",\"x\"\n\"a\",1,\n\"b\",2,\n", schema: "k VARCHAR, x BIGINT", rows: "a|1 / b|2"},
	})
}

func TestOptions(t *testing.T) {
	pad, escape := option("null_padding", true), option("escape", `\`)
	columns := declare("columns", "k VARCHAR, n INTEGER")
	check(t, false, map[string]example{
		"short row":      {in: "a,b,c\n1,2\n3,4,5\n", err: "line 2...null_padding"},
		"null_padding":   {in: "a,b,c\n1,2\n3,4,5\n6\n", options: with(pad), rows: "1|2|NULL / 3|4|5 / 6|NULL|NULL"},
		"all short":      {in: "a,b,c\nx,y\nz,\"w\"\n", options: with(pad), schema: "a VARCHAR, b VARCHAR, c NULL", rows: "x|y|NULL / z|w|NULL"},
		"padded, long":   {in: "a,b\n1\n1,2\n1,2,3\n", options: with(pad), err: "line 4"},
		"no escape":      {in: "a,n\n\"say \\\"hi\\\"\",1\n", err: "escape = "},
		"escape":         {in: "\"a\\\"\",n\n\"say \\\"hi\\\"\",1\n\"\\\\\",2\n\"\\n\\\",\n\"\"\",3\nc:\\,4\n", options: with(escape), schema: "a\" VARCHAR, n BIGINT", rows: "say \"hi\"|1 / \\|2 / \\n\",\n\"|3 / c:\\|4"},
		"quote":          {in: "a,n\n'x,''\ny',1\n\"z,2\n", options: with(option("quote", "'")), rows: "x,'\ny|1 / \"z|2"},
		"names":          {in: "a,b,c\n1,2,3\n", options: with(option("names", []string{"x", "y"})), schema: "x BIGINT, y BIGINT, c BIGINT", rows: "1|2|3"},
		"names, no head": {in: "1,2\n3,4\n", options: with(option("names", []string{"x"})), schema: "x BIGINT, column1 BIGINT", rows: "1|2 / 3|4"},
		"names, words":   {in: "a,b\nc,d\n", options: with(option("names", []string{"x", "y"})), rows: "c|d", notice: "header = false"},
		"too many names": {in: "a\n1\n", options: with(option("names", []string{"x", "y"})), err: "names lists 2"},
		"normalized":     {in: "Unit Price (€),2nd,Größe é\n1,2,3\n", options: with(option("normalize_names", true)), schema: "unit_price BIGINT, _2nd BIGINT, groe_e BIGINT", rows: "1|2|3"},
		"types in order": {in: "a,b\n01,2\n", options: with(declare("types", "INTEGER")), schema: "a INTEGER, b BIGINT", rows: "1|2"},
		"too many types": {in: "a\n1\n", options: with(declare("dtypes", "INTEGER, DATE")), err: "2 types"},
		"not null":       {in: "a,b\n,\"x\"\nx,\n", options: with(option("force_not_null", []string{"a"})), rows: "|x / x|NULL"},
		"quoted nulls":   {in: "a,b\n\"\",x\ny,x\n", options: with(option("allow_quoted_nulls", true)), rows: "NULL|x / y|x"},
		"quoted values":  {in: "a,b\n\"-\",-\ny,x\n", options: with(option("allow_quoted_nulls", false), option("nullstr", "-")), rows: "-|NULL / y|x"},
		"two formats": {
			in: "d,t\n20250304,4/3/25 1.02\n", options: with(option("dateformat", "%Y%m%d"), option("timestampformat", "%d/%m/%y %H.%M")),
			rows: "2025-03-04|2025-03-04 01:02:00",
		},

		"columns":           {in: "# a ,1\nTotal,1\n,\n", options: with(columns), schema: "k VARCHAR, n INTEGER", rows: "# a |1 / Total|1 / NULL|NULL"},
		"columns, header":   {in: "K;N\na,b;1\n", options: with(columns), rows: "a,b|1"},
		"columns, renamed":  {in: "name,count\na,1\n", options: with(columns), rows: "a|1", notice: "header"},
		"columns, no rows":  {in: "", options: with(columns), schema: "k VARCHAR, n INTEGER"},
		"columns, too few":  {in: "a,1,2\n", options: with(columns), err: "line 1...2 fields"},
		"columns, NA":       {in: "a,1\nb,NA\n", options: with(columns), err: `line 2, column "n"..."NA"...nullstr`},
		"columns, grouped":  {in: "a,\"1,250\"\n", options: with(columns), err: "thousands"},
		"columns, told":     {in: "a,\"1,250\"\n", options: with(columns, option("thousands", ",")), rows: "a|1250"},
		"columns, no order": {in: "25/03/2025\n", options: with(declare("columns", "d DATE"), option("header", false)), err: "dateformat"},
	})
	check(t, true, map[string]example{
		"columns": {in: `{"x":1,"n":"2"} {"K":"NA"}`, options: with(columns, option("format", "unstructured")), schema: "k VARCHAR, n INTEGER", rows: "NULL|2 / NA|NULL"},
	})
}

func TestKeysThatDifferInCase(t *testing.T) {
	check(t, true, map[string]example{
		"one record": {in: `{"e":"trade","E":17} {"E":18}`, schema: "e VARCHAR, E_1 BIGINT", rows: "trade|17 / NULL|18"},
		"nested":     {in: `{"a":{"p":1,"P":2},"A":{"p":3}}`, schema: "a.p BIGINT, a.P_1 BIGINT, A_1.p BIGINT", rows: "1|2|3"},
		"name taken": {in: `{"e":1,"E":2,"e_1":3}`, schema: "e BIGINT, E_2 BIGINT, e_1 BIGINT", rows: "1|2|3"},
		"with null":  {in: `{"e":null,"E":2} {"e":"x"}`, schema: "e VARCHAR, E_1 BIGINT", rows: "NULL|2 / x|NULL"},
		"late":       {in: pastSample("{\"e\":1}\n") + `{"E":"x"} {"e":2,"E":"y"}`, schema: "e BIGINT, E_1 VARCHAR", rows: "NULL|x / 2|y"},
	})
}

func TestNewKeyOnEachLine(t *testing.T) {
	var in strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&in, "{\"k%d\":1}\n", i)
	}
	if o := (job{json: true, files: []string{in.String()}, columns: []string{}, threads: 2}).run(t); !fault.Is(o.err, fault.Limit) {
		t.Errorf("error %v", o.err)
	}
}

func TestFewerWorkersInLittleMemory(t *testing.T) {
	const rows = 300_000
	in := "a,b\n" + strings.Repeat("a longer run of text,12345\n", rows)
	for _, files := range [][]string{{in}, {gzipped(in)}} {
		if o := (job{files: files, columns: []string{}, threads: 64, memory: 4 << 20}).run(t); o.err != nil || len(o.rows) != rows || o.peak > 2<<20 {
			t.Errorf("%d rows in %d bytes; error %v", len(o.rows), o.peak, o.err)
		}
	}
}

func TestNoticesAreFew(t *testing.T) {
	in := strings.Repeat("x,", 500) + "x\n" + strings.Repeat("1/31/12,", 500) + "1/31/12\n"
	if o := (job{files: []string{in}}).run(t); len(o.notices) != 21 || !strings.Contains(o.notices[20], "left out") {
		t.Errorf("%d notices; error %v", len(o.notices), o.err)
	}
}
