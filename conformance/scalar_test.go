package conformance

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// leaves gives the columns and constants of each sort of expression. $ is the table's prefix.
var leaves = map[string][]string{
	"int":      {"$i‹¦::BIGINT›", "$b", "$k‹¦::BIGINT›", "3‹¦::BIGINT›", "(-2)‹¦::BIGINT›", "0‹¦::BIGINT›"},
	"dec":      {"$d", "$d", "$e", "1.25", "(-0.5)"},
	"float":    {"$f", "$f", "$g::DOUBLE", "2.5e0", "1e-1"},
	"text":     {"$s", "$s", "$c", "'a'", "'ab, A'", "''"},
	"bool":     {"$p", "$p", "($i > 0)", "true", "false", "NULL::BOOLEAN"},
	"date":     {"$dt", "$dt", "DATE '2020-02-29'"},
	"stamp":    {"$ts", "$ts", "TIMESTAMP '2000-01-31 12:00:00'"},
	"time":     {"$tm", "$tm", "TIME '12:30:00'"},
	"interval": {"$iv", "$iv", "INTERVAL 1 MONTH", "INTERVAL '36 hours'"},
}

// words are the holes that take no expression.
var words = map[string][]string{
	"small":   {"$i", "$k", "0", "1", "2", "(-1)"},
	"places":  {"0", "1", "2", "-1"},
	"compare": {"=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"},
	"number":  {"$i", "$w", "$h", "$d", "$e", "$f", "$g", "$z", "2.5", "300", "1e0"},
	"unit":    {"century", "decade", "year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"},
	"clock":   {"hour", "minute", "second", "millisecond", "microsecond"},
	"label":   {"dow", "isodow", "doy", "isoyear", "yearweek", "millennium", "era"},
	"like":    {"'a%'", "'%b'", "'%a%b%'", "'_'", "'_a%'", "'%_é_%'", "'%a_'", "''", "'%'", "'north'", "$s"},
	"regexp":  {"'a'", "'^(a+)(b)?'", "'([A-Z])|(,)'", "'(.)$'", "'(é|日)+'"},
	"format":  {"'%Y-%m-%d %H:%M:%S.%f'", "'%-d %b %y, %-I%p'", "'%A %B %j %%'", "'%G-W%V-%u %a %w'", "'%U %W %c %g'"},
	"width":   {"INTERVAL 1 DAY", "INTERVAL 7 DAY", "INTERVAL 90 MINUTE", "INTERVAL 1 MONTH", "INTERVAL 5 MONTH"},
	"zone":    {"'Europe/Paris'", "'America/New_York'", "'Asia/Kolkata'", "'Australia/Lord_Howe'", "'UTC'"},
}

// anySort is the forms of every sort; {same} is the sort itself.
var anySort = []string{
	"CASE WHEN {bool} THEN {same} ELSE {same} END", "CASE WHEN {bool} THEN {same} WHEN {bool} THEN {same} END",
	"CASE $k WHEN 0 THEN {same} WHEN 2 THEN {same} ELSE {same} END", "coalesce({same}, {same})", "nullif({same}, {same})",
}

var forms = map[string][]string{
	"int": {
		"({int} + {int})", "({int} - {int})", "({int} * {small})", "(- {int})", "({int} // nullif({int}, 0))", "({int} % nullif({int}, 0))",
		"abs({int})", "sign({dec})‹¦::BIGINT›", "round({int}, {places})", "({int} & {int})", "({int} | {int})", "xor({int}, {int})", "({int} >> {small})",
		"least({int}, {int}, {int})", "greatest({int}, {int})", "{dec}::BIGINT", "try_cast({float} AS INTEGER)‹¦::BIGINT›", "{bool}::BIGINT",
		"length({text})", "strlen({text})", "position({text} IN {text})", "ascii({text})‹¦::BIGINT›", "unicode({text})‹¦::BIGINT›",
		"extract({unit} FROM {stamp})", "date_part('{label}', {date})", "{unit}({date})", "{clock}({time})", "{clock}({interval})", "month({interval})",
		"({date} - {date})", "date_diff('{unit}', {stamp}, {stamp})", "date_diff('{unit}', {date}, {date})", "date_sub('{unit}', {stamp}, {stamp})",
		"epoch_us({stamp})", "epoch_ms({stamp})", "try({int} % {small} + 1)", "(epoch_ns($ns) % 1000000)",
	},
	"dec": {
		"({dec}‹¦::DECIMAL(38,8)› + {dec})", "({dec}‹¦::DECIMAL(38,8)› - {int})", "($d * $e‹¦::DECIMAL(38,5)›)", "({dec}‹¦::DECIMAL(38,8)› * {small})", "(- {dec})", "({dec} % 0.7)",
		"abs({dec})", "round({dec}, {places})", "round({dec})", "floor({dec})", "ceil({dec})", "trunc({dec})", "trunc({dec}, 1)",
		"least({dec}, {dec})", "greatest({dec}, {int})", "{dec}::DECIMAL(30,1)", "try_cast({dec} AS DECIMAL(3,1))", "try_cast({float} AS DECIMAL(9,2))",
	},
	"float": {
		"({float} + {float})", "({float} - $d)", "({float} * {int})", "({float} / nullif({float}, 0))", "({float} % nullif({float}, 0))", "(- {float})",
		"(({int} % 1000) / nullif({small}, 0))", "abs({float})", "round({float}, {places})", "floor({float})", "ceil({float})", "trunc({float})", "sqrt(abs({float}))",
		"least({float}, {float})", "greatest({float}, {float})", "{int}::DOUBLE", "epoch({date})", "degrees({float})", "radians({float})",
		"($g * $g + 1.5)::DOUBLE",
	},
	"text": {
		"lower({text})", "upper({text})", "trim({text})", "ltrim({text}, 'a ')", "rtrim({text}, {text})", "({text} || {text})", "({text} || {int})",
		"concat({text}, {bool}, {date})", "concat_ws({text}, {text}, {text})", "substring({text}, {small}, {small})", "substring({text} FROM {small})",
		"left({text}, {small})", "right({text}, {small})", "replace({text}, {text}, {text})", "split_part({text}, ',', {small})", "split_part({text}, '', {small})",
		"reverse({text})", "repeat({text}, {small})", "lpad({text}, {small}, 'xé')", "rpad({text}, 7, '-')", "translate({text}, 'abé', 'É日')", "md5({text})", "sha256({text})",
		"regexp_extract({text}, {regexp})", "regexp_extract({text}, {regexp}, 1)", "regexp_replace({text}, {regexp}, '<\\0>')", "regexp_replace({text}, {regexp}, '', 'gi')",
		"least({text}, {text})", "greatest({text}, {text})", "strftime({stamp}, {format})", "strftime({date}, {format})", "dayname({date})", "monthname({stamp})",
		"$e::VARCHAR", "{stamp}::VARCHAR", "{interval}::VARCHAR", "{time}::VARCHAR", "chr(70 + {small})",
	},
	"bool": {
		"({bool} AND {bool})", "({bool} OR {bool})", "(NOT {bool})", "({bool} AND {bool} OR {bool})", "({bool} IS NOT TRUE)", "({text} IS NULL)", "({dec} IS NOT NULL)",
		"({int} {compare} {int})", "({dec} {compare} {int})", "({float} {compare} {float})", "({text} {compare} {text})", "({bool} {compare} {bool})",
		"({date} {compare} {stamp})", "($ns {compare} {stamp})", "({time} {compare} {time})", "({interval} {compare} {interval})", "({number} {compare} {number})",
		"({date} {compare} '2000-01-15')", "({int} BETWEEN {int} AND {int})", "({dec} NOT BETWEEN -10 AND 20.5)",
		"({int} IN (1, 2, {int}))", "({int} NOT IN (0, 3, NULL))", "({text} IN ('a', 'north', '', 'b', 'east'))", "($z IN (0, 'NaN'::DOUBLE))",
		"({int} IN (-8, -7, -6, -5, -4, -3, -2, 0, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12))",
		"({text} LIKE {like})", "({text} NOT ILIKE {like})", "({text} LIKE '%!%%' ESCAPE '!')", "regexp_matches({text}, {regexp})", "regexp_full_match({text}, {regexp}, 'i')",
		"contains({text}, {text})", "starts_with({text}, {text})", "ends_with({text}, {text})", "isnan($z)", "isfinite($z * {float})", "isinf($z)", "{int}::BOOLEAN",
	},
	"date": {
		"({date} + {small})", "({date} - {small})", "{stamp}::DATE", "last_day({date})", "make_date(2000 + {small}, 1 + $k, 28)",
		"time_bucket({width}, {date})", "least({date}, {date})", "{date}::VARCHAR::DATE",
	},
	"stamp": {
		"({stamp} + {interval})", "({stamp} - {interval})", "({interval} + {date})", "({date} + {time})", "date_trunc('{unit}', {stamp})", "date_trunc('{unit}', {date})",
		"time_bucket({width}, {stamp})", "time_bucket({width}, {stamp}, TIMESTAMP '2001-03-01 00:00:00')", "time_bucket({width}, {stamp}, INTERVAL 2 HOUR)",
		"timezone({zone}, $ts‹¦::TIMESTAMPTZ›)", "($ts‹¦::TIMESTAMPTZ› AT TIME ZONE {zone})", "to_timestamp($b * 1000.5)‹¦::TIMESTAMP›", "epoch_ms($b * 99999)",
		"make_timestamp(2020, 2, 20 + $i, $k, 30, 1.25)", "greatest({stamp}, {date})", "$ns::TIMESTAMP", "{stamp}::VARCHAR::TIMESTAMP",
		"strptime(strftime({stamp}, '%d %b %Y %I.%M.%S %p'), '%d %b %Y %I.%M.%S %p')", "strptime(strftime({date}, '%G %V %u'), '%G %V %u')",
		"strptime(strftime({date}, '%y/%j'), '%y/%j')", "try_strptime($n, '%Y-%m-%d')",
	},
	"time": {"{stamp}::TIME", "({time} + {interval})", "({time} - {interval})", "make_time($k, 9 + $i, 2.5)"},
	"interval": {
		"({interval} + {interval})", "({interval} * $k)", "({interval} * 1.5)", "({interval} / 4)", "(greatest($ts, {stamp}) - $ts)",
		"to_days($k)", "to_seconds(abs($d))", "INTERVAL ($k) YEAR", "date_trunc('{unit}', {interval})",
	},
}

// outermost are forms that nothing may use as an operand: the engines' floats
// may differ in the last places, or the result could overflow what uses it.
var outermost = []string{
	"exp({float})", "ln({float})", "log({dec})", "log2({int})", "log(3, {float})", "pow({float}, {small})", "(abs({dec}) ** {float})", "cbrt({float})",
	"sin({float})", "cos({int})", "tan({float})", "cot({float})", "asin({float})", "acos({float})", "atan({float})", "atan2({float}, {int})",
	"sinh({float})", "cosh({float})", "tanh({float})", "(pi() * {dec})", "({dec} / {dec})", "($h / {int})", "($z / {float})", "({dec} // 3)", "{dec}::DOUBLE",
	"epoch({stamp})", "epoch({interval})", "age({stamp}, {stamp})", "({stamp} - {stamp})", "(- {interval})", "($w::HUGEINT * $w - $h)", "($h // $w)", "($h % $w)",
}

var hole = regexp.MustCompile(`\{\w+\}|\$`)

// fill replaces the holes of a form with expressions of at most the given depth.
func (r *random) fill(form string, depth int) string {
	return hole.ReplaceAllStringFunc(form, func(h string) string {
		name := strings.Trim(h, "{}")
		switch {
		case h == "$":
			return pick(r, r.prefixes...)
		case words[name] != nil:
			return r.fill(pick(r, words[name]...), 0)
		}
		return r.expression(name, depth)
	})
}

func (r *random) expression(sort string, depth int) string {
	switch {
	case depth == 0 || r.IntN(4) == 0:
		return r.fill(pick(r, leaves[sort]...), 0)
	case r.IntN(5) == 0:
		return r.fill(strings.ReplaceAll(pick(r, anySort...), "same", sort), depth-1)
	}
	return r.fill(pick(r, forms[sort]...), depth-1)
}

var sorts = slices.Sorted(maps.Keys(forms))

func TestEveryForm(t *testing.T) {
	e, r := randomTables(t)
	check := func(form string, tolerance float64) {
		ran := false
		for range 4 {
			ran = e.agree([]item{{sql: "id"}, {sql: r.fill(form, 0), tolerance: tolerance}}, "FROM t ORDER BY id") || ran
		}
		if !ran {
			t.Errorf("both engines refuse %s", form)
		}
	}
	for _, sort := range sorts {
		for _, form := range slices.Concat(forms[sort], anySort) {
			check(strings.ReplaceAll(form, "same", sort), 0)
		}
	}
	for _, form := range outermost {
		check(form, 1e-15)
	}
	e.mostRan()
}

func TestNestedExpressions(t *testing.T) {
	e, r := randomTables(t)
	for range 2 * *queries {
		e.agree(plain("id", r.expression(pick(r, sorts...), 3), r.expression(pick(r, sorts...), 2)), "FROM t"+r.where()+" ORDER BY id")
	}
	e.mostRan()
}

func TestQuotients(t *testing.T) {
	e, _ := randomTables(t)
	operands := []string{"i", "w", "h", "d", "e"}
	for _, a := range operands {
		for _, b := range operands {
			evidence := []string{"[" + a + "]", "[" + b + "]"}
			e.agree([]item{
				{sql: a + " / " + b, evidence: evidence, truth: quotient(nearest)},
				{sql: "round(" + a + " / " + b + ", 2)", evidence: evidence, truth: quotient(cents)},
			}, "FROM t WHERE "+b+" <> 0 ORDER BY id")
		}
	}
	e.mostRan()
}

func TestEveryCast(t *testing.T) {
	e, _ := randomTables(t)
	targets := []string{
		"BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "FLOAT", "DOUBLE", "DECIMAL(4,1)", "DECIMAL(18,3)", "DECIMAL(38,2)",
		"VARCHAR", "BLOB", "UUID", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_NS", "INTERVAL",
	}
	for _, c := range columns {
		for _, target := range targets {
			it := item{sql: "try_cast(" + c.name + " AS " + target + ")"}
			isFloat := c.sqlType == "DOUBLE" || c.sqlType == "FLOAT"
			switch {
			case target == "BOOLEAN" && c.sqlType == "VARCHAR":
				it.sql = "try_cast(‹¦trim(›" + c.name + "‹¦)› AS BOOLEAN)"
			case target == "UUID":
				it.sql += "::VARCHAR"
			case target == "VARCHAR" && isFloat:
				it.sql += "::" + c.sqlType // the text differs, but must read back the same
			case target == "DOUBLE":
				it.tolerance = 1e-15
			case target == "FLOAT":
				it.tolerance = 2e-7
			}
			// DuckDB refuses a missing cast row by row, and try_cast turns that into NULL.
			if _, err := e.querySumac(tunings[0], "SELECT "+it.sql+" FROM t"); err != nil && strings.Contains(err.Error(), "there is no cast") {
				it.sql = "‹NULL¦" + it.sql + "›"
			}
			e.agree([]item{{sql: c.name}, it}, "FROM t ORDER BY id")
		}
	}
	e.mostRan()
}
