package text_test

import (
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/types"
)

// pastSample repeats a line until the next one is beyond the sample. An example
// with that many rows gives only its last two.
func pastSample(line string) string { return strings.Repeat(line, 140_000/len(line)) }

// values is an example of one column, whose values are separated by ";".
func values(in, typ, out string) example {
	return example{
		in:      "k;x\nk;" + strings.ReplaceAll(in, ";", "\nk;") + "\n",
		columns: []string{"x"}, schema: "x " + typ, rows: strings.ReplaceAll(out, ";", " / "),
		options: with(option("header", true), option("delim", ";")),
	}
}

func asText(in string) example { return values(in, "VARCHAR", in) }

func (e example) declared(t types.Type) example {
	e.options = append(e.options, typed("X", t))
	return e
}

func (e example) given(name string, value any) example {
	e.options = append(e.options, option(name, value))
	return e
}

func (e example) fails(message string) example {
	e.err = message
	return e
}

func TestNumbers(t *testing.T) {
	const (
		int64s  = "9223372036854775807;-9223372036854775808"
		int128s = "170141183460469231731687303715884105727;-170141183460469231731687303715884105728"
	)
	check(t, false, map[string]example{
		"integers":            values("1;-20;+3;0;-0", "BIGINT", "1;-20;3;0;0"),
		"all 64 bits":         values(int64s, "BIGINT", int64s),
		"one past 64 bits":    values("1;9223372036854775808", "HUGEINT", "1;9223372036854775808"),
		"long keys":           values("89440000000000000001;;89440000000000000002", "HUGEINT", "89440000000000000001;NULL;89440000000000000002"),
		"all 128 bits":        values(int128s, "HUGEINT", int128s),
		"past 128 bits":       asText("1;170141183460469231731687303715884105728"),
		"IP addresses":        asText("192.168.100.200;10.100.200.100"),
		"like an address":     values("192.168.100.200;1.000.000.000", "BIGINT", "192168100200;1000000000"),
		"address, mark given": values("192.168.100.200", "BIGINT", "192168100200").given("decimal_separator", ","),
		"zero-padded":         asText("007;07;7"),
		"padded negative":     asText("1;-01"),
		"cents":               values("0.10;0.20;3;-.5;4.", "DECIMAL(38,2)", "0.10;0.20;3.00;-0.50;4.00"),
		"12 places":           values("0.123456789012;12345678901234567890123456", "DECIMAL(38,12)", "0.123456789012;12345678901234567890123456.000000000000"),
		"39 digits":           values("0.123456789012;1e26", "DOUBLE", "0.123456789012;1e+26"),
		"13 places":           values("0.1234567890123;-0", "DOUBLE", "0.1234567890123;-0"),
		"13 places written":   values("1.2345678901234e5", "DOUBLE", "123456.78901234"),
		"13 places applied":   values("1e-13", "DOUBLE", "1e-13"),
		"exponents":           values("1e3;2.5E-1;6.5e+18", "DECIMAL(38,2)", "1000.00;0.25;6500000000000000000.00"),
		"specials":            values("1;NaN;inf;-Infinity;5e-324", "DOUBLE", "1;NaN;Infinity;-Infinity;5e-324"),
		"overflow":            asText("1;1e999"),
		"markers":             values("9;10;NA;n/a;#N/A;null;\\N;\"\"", "BIGINT", "9;10;NULL;NULL;NULL;NULL;NULL;NULL"),
		"only markers":        values("NA;", "NULL", "NULL;NULL"),
		"markers among text":  values("NA;FR;;\"\"", "VARCHAR", "NA;FR;NULL;"),
		"only empty strings":  values("\"\";", "VARCHAR", ";NULL"),
		"quoted numbers":      values("\"1\";\" 2 \"", "BIGINT", "1;2"),
		"booleans":            values("true;FALSE;NA", "BOOLEAN", "true;false;NULL"),
		"not booleans":        asText("true;1"),

		"decimal comma":      values("1,5;2,25;-3", "DECIMAL(38,2)", "1.50;2.25;-3.00"),
		"comma thousands":    values("1,250;1,234,567.5;12,34,567", "DECIMAL(38,1)", "1250.0;1234567.5;1234567.0"),
		"point thousands":    values("1.250;3,5", "DECIMAL(38,1)", "1250.0;3.5"),
		"other thousands":    values("1'250;1 250;1\u00a0250;1\u202f250,5", "DECIMAL(38,1)", "1250.0;1250.0;1250.0;1250.5"),
		"bad groups":         asText("1,25,0"),
		"both marks":         asText("1.5;1,5"),
		"leading zero":       values("0,250;1,250", "DECIMAL(38,3)", "0.250;1.250"),
		"two-way":            values("7;1,250", "", "").fails(`f0, line 3, column "x"..."1,250"...decimal_separator`),
		"two-way money":      values("€1.250", "", "").fails("decimal_separator"),
		"settled as point":   values("1,250", "BIGINT", "1250").given("decimal_separator", "."),
		"settled as comma":   values("1,250", "DECIMAL(38,3)", "1.250").given("decimal_separator", ","),
		"signs":              values("(89.90);89.90-;\u221289.90", "DECIMAL(38,2)", "-89.90;-89.90;-89.90"),
		"two signs":          asText("-1-;(-1)"),
		"currency":           values("$1,200.50;-$3;$-4;($5);$ (6);7", "DECIMAL(38,2)", "1200.50;-3.00;-4.00;-5.00;-6.00;7.00"),
		"currency after":     values("1.200,50 €;3 €-", "DECIMAL(38,2)", "1200.50;-3.00"),
		"two currencies":     asText("$1;€2"),
		"nullstr":            values("-999;1;\"-999\"", "BIGINT", "NULL;1;NULL").given("nullstr", "-999"),
		"nullstr among text": values("NA;FR", "VARCHAR", "NULL;FR").given("nullstr", "NA"),

		"declared text":     asText("1;2.50").declared(types.Of(types.Varchar)),
		"declared integer":  values("007;12.0;NA", "SMALLINT", "7;12;NULL").declared(types.Of(types.SmallInt)),
		"declared too big":  values("1;128", "", "").declared(types.Of(types.TinyInt)).fails(`line 3, column "x"..."128"...TINYINT`),
		"declared fraction": values("1.5", "", "").declared(types.Of(types.BigInt)).fails(`"1.5"...BIGINT`),
		"declared word":     values("1,5;x", "", "").declared(types.Of(types.Double)).fails(`line 3..."x"...DOUBLE`),
		"declared decimal":  values("1,005;-0,0049;2,5", "DECIMAL(4,2)", "1.01;0.00;2.50").declared(types.DecimalOf(4, 2)),
		"declared narrow":   values("99.995;1.5", "", "").declared(types.DecimalOf(4, 2)).fails("99.995"),
		"declared float":    values("16777217;0.1", "FLOAT", "16777216;0.1").declared(types.Of(types.Float)),
		"declared interval": values("2 days;NA", "INTERVAL", "2 days;NULL").declared(types.Of(types.Interval)),
		"declared UUID":     values("x", "", "").declared(types.Of(types.UUID)).fails("UUID"),
		"declared boolean":  values("Y;0", "BOOLEAN", "true;false").declared(types.Of(types.Boolean)),
	})
}

func TestDates(t *testing.T) {
	check(t, false, map[string]example{
		"spellings":         values("2025-03-04;2025/03/04;4 Mar 2025;04.03.2025;04-MAR-2025;March 4, 2025", "DATE", strings.Repeat("2025-03-04;", 5)+"2025-03-04"),
		"month first":       values("03/04/2025;03/25/2025", "DATE", "2025-03-04;2025-03-25"),
		"day first":         values("03/04/2025;25/3/2025", "DATE", "2025-04-03;2025-03-25"),
		"either":            values("03/03/2025;03/04/2025;03/05/2025", "", "").fails(`line 3..."03/04/2025"...dateformat`),
		"same either way":   values("03/03/2025", "DATE", "2025-03-03"),
		"neither":           asText("25/03/2025;03/25/2025"),
		"no such day":       asText("2024-02-29;2025-02-29"),
		"short year":        asText("03/04/25"),
		"dateformat":        values("03/04/2025;03/05/2025 10:00", "TIMESTAMP", "2025-03-04 00:00:00;2025-03-05 10:00:00").given("dateformat", "%m/%d/%Y"),
		"digits only":       values("20250304", "DATE", "2025-03-04").given("dateformat", "%Y%m%d"),
		"full format":       values("Tue 4 Mar 25 1.02 PM +0100", "TIMESTAMP WITH TIME ZONE", "2025-03-04 12:02:00").given("dateformat", "%a %-d %b %y %I.%M %p %z"),
		"day of the year":   values("2024-366", "DATE", "2024-12-31").given("dateformat", "%Y-%j"),
		"format, nanos":     values("20250304 05:06:07.123456789", "TIMESTAMP_NS", "2025-03-04 05:06:07.123456789").given("dateformat", "%Y%m%d %T.%n"),
		"format, 2 digits":  asText("03/04/25").given("dateformat", "%d/%m/%Y"),
		"two orders, dots":  asText("03.04.2025;25.04.2025").given("dateformat", "%m.%d.%Y"),
		"two orders, timed": asText("03.04.2025;03.04.2025 10:00").given("dateformat", "%-m.%-d.%Y"),
		"two orders, year":  asText("2025-25-03;2025-03-25").given("dateformat", "%Y-%d-%m"),
		"another spelling":  values("03.04.2025;2025-03-25", "DATE", "2025-03-04;2025-03-25").given("dateformat", "%m.%d.%Y"),
		"bad specifier":     values("1", "", "").given("dateformat", "%Y-%m-%Q").fails(`dateformat..."%Q"`),
		"bad format":        values("1", "", "").given("dateformat", "DD/MM/YYYY").fails("dateformat"),
		"zones": values("2025-03-04T01:02:03Z;2025-03-04 01:02:03.5+05:30;1969-12-31t23:00:00-0100;2025-03-04", "TIMESTAMP WITH TIME ZONE",
			"2025-03-04 01:02:03;2025-03-03 19:32:03.5;1970-01-01 00:00:00;2025-03-04 00:00:00"),
		"half days":       values("3/25/2025 12:05 AM;3/25/2025 12:05:01 pm", "TIMESTAMP", "2025-03-25 00:05:00;2025-03-25 12:05:01"),
		"nanoseconds":     values("1969-12-31 23:59:59.999999999;2025-03-04", "TIMESTAMP_NS", "1969-12-31 23:59:59.999999999;2025-03-04 00:00:00"),
		"too far for ns":  asText("2025-03-04 00:00:00.000000001;9999-12-31"),
		"times":           values("01:02:03.25;23:59", "TIME", "01:02:03.25;23:59:00"),
		"declared date":   values("1969-12-31 10:00", "DATE", "1969-12-31").declared(types.Of(types.Date)),
		"declared either": values("03/04/2025", "", "").declared(types.Of(types.Date)).fails("dateformat"),
	})
}

func TestTypesHoldForEveryRow(t *testing.T) {
	x := []string{"x"}
	check(t, false, map[string]example{
		"late fraction":    {in: "x\n" + pastSample("1\n") + "0.4\n", schema: "x DECIMAL(38,1)", rows: "1.0 / 0.4"},
		"late scale":       {in: "x\n" + pastSample("1.5\n") + "0.25\n", schema: "x DECIMAL(38,2)", rows: "1.50 / 0.25"},
		"late double":      {in: "x\n" + pastSample("1.5\n") + "NaN\n", schema: "x DOUBLE", rows: "1.5 / NaN"},
		"late huge":        {in: "x\n" + pastSample("100\n") + "9223372036854775808\n", schema: "x HUGEINT", rows: "100 / 9223372036854775808"},
		"late padding":     {in: "x\n" + pastSample("700\n") + "007\n", schema: "x VARCHAR", rows: "700 / 007", notice: `line 35002..."007"`},
		"late quotes":      {in: "k,x\n" + pastSample("a,1\n") + "\"a\",1\n", rows: "a|1 / a|1"},
		"late values":      {in: "k,x\n" + pastSample("a,\n") + "a,9\na,10\n", columns: x, schema: "x BIGINT", rows: "9 / 10"},
		"late in one":      {in: "x\n" + pastSample("\n") + "9\n10\n\n", schema: "x BIGINT", rows: "9 / 10"},
		"late time":        {in: "x\n" + pastSample("2025-03-04\n") + "2025-03-04 10:00\n", schema: "x TIMESTAMP", rows: "2025-03-04 00:00:00 / 2025-03-04 10:00:00"},
		"late order":       {in: "x\n" + pastSample("03/04/2025\n") + "03/25/2025\n", rows: "2025-03-04 / 2025-03-25"},
		"beside addresses": {in: "ip,x\n192.168.100.200,1.250\n", rows: "192.168.100.200|1.250"},
		"late doubt":       {in: "x\n" + pastSample("2025-03-04\n") + "03/04/2025\n", err: "dateformat"},
		"late comma":       {in: "k;x\n" + pastSample("a;1.250\n") + "a;0,5\n", columns: x, rows: "1250.0 / 0.5"},
		"late currency":    {in: "x\n" + pastSample("$10\n") + "£10\n", schema: "x VARCHAR", rows: "$10 / £10"},
		"late from text":   {in: "x\n" + pastSample(strings.Repeat("1", 40)+"\n") + "0.5\n", schema: "x DOUBLE", rows: "1.1111111111111112e+39 / 0.5"},
		"stray word":       {in: "x\nkg\n" + strings.Repeat("1\n", 1001), schema: "x VARCHAR", rows: "1 / 1", notice: `line 2, column "x"...1 of its 1002..."kg"...numbers`},
		"unused":           {in: "k,x,d\na,1,03/04/2025\nb,2,03/05/2025\n", columns: x, rows: "1 / 2"},

		"by a neighbour":      {in: "x,y\n\"1,250\",0.5\n", columns: x, rows: "1250"},
		"plain contradicted":  {in: "x;y\n1.250;0,5\n", columns: x, rows: "1250"},
		"by a late neighbour": {in: "x;y\n" + pastSample("1,250;1\n") + "1,250;0,5\n", columns: x, rows: "1.250 / 1.250"},
		"both late":           {in: "x;y\n" + pastSample("1;1\n") + "1,250;0,5\n", columns: x, rows: "1.000 / 1.250"},
		"neighbour turns out": {in: "x;y\n" + pastSample("1,250;0,5\n") + "1,250;word\n", columns: x, err: "decimal_separator"},
		"neighbours differ":   {in: "x;y;z\n1,250;0,5;0.5\n", columns: x, err: "decimal_separator"},
		"date by a neighbour": {in: "x,y\n03/04/2025,12/31/2025\n", columns: x, rows: "2025-03-04"},
		"marker in text":      {in: "x,y\nNA,1\nFR,NA\n", columns: x, rows: "NA / FR", notice: `column "x"...column "y"...nullstr = 'NA'`},

		"matched by name":  {in: "x,y\n1,a\n<next>Y;X\nb;2.5\n<next><next>z\ntrue\n", schema: "x DECIMAL(38,1), y VARCHAR, z BOOLEAN", rows: "1.0|a|NULL / 2.5|b|NULL / NULL|NULL|true"},
		"as if joined":     {in: "x\n" + pastSample("03/04/2025\n") + "<next>x\n25/04/2025\n", rows: "2025-04-03 / 2025-04-25"},
		"unknown declared": {in: "price\n1\n", options: with(typed("prise", types.Of(types.Double))), err: `"prise"..."price"`},
	})
}

func TestWhyText(t *testing.T) {
	for in, want := range map[string]string{
		"x\n1\n2\nabout 3\nfour\n":                       `f0, line 4, column "x"..."about 3"`,
		"x;y\r\n1,5;\"\r\n\"\r\n2;a\r\n1.5;a\r\n":        `line 5..."1.5"`,
		"x\r$1\r€2\r£3\r":                                `line 3..."€2"`,
		"x\n" + pastSample("100\n") + "NA\noops\nalas\n": `line 35003..."oops"`,
	} {
		if o := (job{files: []string{in}, threads: 3}).run(t); !mentions(o.why, want) {
			t.Errorf("%.40q: got %q, want %q", in, o.why, want)
		}
	}
}

func TestAtMostTwoPasses(t *testing.T) {
	body := strings.Repeat("1000,2000\n", 100_000)
	for in, passes := range map[string]int64{"x,y\n" + body + body: 1, "x,y\n" + body + "0.5,1\n" + body + "1,1e-20\n": 2} {
		for _, threads := range []int{1, 4} {
			if o := (job{files: []string{in}, threads: threads}).run(t); o.err != nil || o.read/int64(len(in)) != passes {
				t.Errorf("read %d bytes of %d, want %d passes; error %v", o.read, len(in), passes, o.err)
			}
		}
	}
}
