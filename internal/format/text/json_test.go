package text_test

import (
	stdjson "encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/types"
)

func TestJSONForms(t *testing.T) {
	const a, b = `{"k":"x}\"{","n":1}`, `{"n":2.5,"K":"\u00e9\ud83d\ude00"}`
	examples := map[string]example{}
	for name, in := range map[string]string{
		"lines":        a + "\n" + b + "\n",
		"CRLF and BOM": "\ufeff" + a + "\r\n \r\n" + b,
		"CR":           a + "\r" + b,
		"one line":     a + b,
		"indented":     strings.NewReplacer(`,"`, ",\n  \"", `":`, `" : `).Replace(a + "\n" + b),
		"array":        "[" + a + "," + b + "]",
		"spaced array": " [\n" + a + " ,\n" + b + "\n]\n\n",
		"two files":    a + "<next>[]<next><next>[" + b + "]",
		"UTF-16":       utf16ed("\ufeff"+a+"\n"+b, false),
	} {
		examples[name] = example{in: in, schema: "k VARCHAR, n DECIMAL(38,1)", rows: `x}"{|1.0 / é😀|2.5`}
	}
	check(t, true, examples)
}

func TestJSONTypes(t *testing.T) {
	many := pastSample("{\"a\":1}\n")
	check(t, true, map[string]example{
		"kinds": {
			in:     `{"b":true,"s":"12","t":"2025-03-04T05:06:07+01:00","d":"2025-03-04","z":null,"l":[1, {"a":2}],"e":"","p":1.250}`,
			schema: "b BOOLEAN, s VARCHAR, t TIMESTAMP WITH TIME ZONE, d DATE, l JSON(JSON[]), e VARCHAR, p DECIMAL(38,3)", columns: strings.Fields("b s t d l e p"),
			rows: `true|12|2025-03-04 04:06:07|2025-03-04|[1, {"a":2}]||1.250`,
		},
		"always null":    {in: `{"z":null} {}`, schema: "z NULL", rows: "NULL / NULL"},
		"nested":         {in: `{"a":null,"x":1} {"a":{"b":1,"c":{"d":"e"}}} {"a.b":2}`, schema: "x BIGINT, a.b BIGINT, a.c.d VARCHAR", rows: "1|NULL|NULL / NULL|1|e / NULL|2|NULL"},
		"object or not":  {in: `{"a":{"b":"\n"}} {"a":1}`, schema: "a VARCHAR, a.b VARCHAR", rows: "{\"b\":\"\\n\"}|\n / 1|NULL"},
		"mixed":          {in: `{"a":1} {"a":"2"}`, schema: "a VARCHAR", rows: "1 / 2"},
		"declared":       {in: `{"a":1} {"a":"2"}`, options: with(typed("a", types.Of(types.Integer))), schema: "a INTEGER", rows: "1 / 2"},
		"declared float": {in: `{"a":1.5}`, options: with(typed("a", types.Of(types.Double))), rows: "1.5"},
		"specials":       {in: `{"a":NaN} {"a":"-Infinity"} {"a":1e2} {"a":"n/a"}`, schema: "a DOUBLE", rows: "NaN / -Infinity / 100 / NULL"},
		"late fraction":  {in: many + `{"a":0.5}`, rows: "1.0 / 0.5"},
		"late string":    {in: many + `{"a":"2"}`, schema: "a VARCHAR", rows: "1 / 2", notice: "line 17501"},
		"late key":       {in: many + `{"b":{"c":0.5}}`, schema: "a BIGINT, b.c DECIMAL(38,1)", rows: "1|NULL / NULL|0.5"},
		"late key used":  {in: many + `{"b":1} {"b":0.5}`, columns: []string{"b"}, rows: "1.0 / 0.5"},
		"late object":    {in: many + `{"a":{"b":2}}`, schema: "a VARCHAR, a.b BIGINT", rows: `1|NULL / {"b":2}|2`, notice: "line 17501"},
		"late scalar":    {in: pastSample(`{"a":{"b":2}}`) + `{"a":1}`, schema: "a VARCHAR, a.b BIGINT", rows: `{"b":2}|2 / 1|NULL`},
		"null to object": {in: pastSample(`{"a":null}`) + `{"a":{"b":2}}`, schema: "a.b BIGINT", rows: "NULL / 2"},
	})
}

func TestJSONArraysAndObjects(t *testing.T) {
	whole := with(option("flatten", false))
	var crowd string
	for i := range 201 {
		crowd += fmt.Sprintf(`{"a":{"k%d":1}}`, i)
	}
	typed := func(in, typ string) example { return example{in: `{"a":` + in + "}", schema: "a " + typ, rows: in} }
	check(t, true, map[string]example{
		"empty":         typed(`[]`, "JSON(NULL[])"),
		"cents":         typed(`[1, null, 2.50]`, "JSON(DECIMAL(38,2)[])"),
		"doubles":       typed(`[[1e-20], [NaN]]`, "JSON(DOUBLE[][])"),
		"dates":         typed(`["2025-03-04"]`, "JSON(DATE[])"),
		"words":         typed(`["2025-03-04", "03/04/2025"]`, "JSON(VARCHAR[])"),
		"structs":       typed(`[{"b":true},{"a":1,"b":null}]`, "JSON(STRUCT(b BOOLEAN, a BIGINT)[])"),
		"keys alike":    typed(`[{"b":1,"B":2}]`, "JSON(MAP(VARCHAR, JSON)[])"),
		"array or not":  {in: `{"a":[1]} {"a":null} {"a":"x"}`, schema: "a VARCHAR", rows: "[1] / NULL / x"},
		"late fraction": {in: pastSample(`{"a":[1]}`) + `{"a":[0.5]}`, schema: "a JSON(DECIMAL(38,1)[])", rows: "[1] / [0.5]"},
		"late scalar":   {in: pastSample(`{"a":[1]}`) + `{"a":2}`, schema: "a VARCHAR", rows: "[1] / 2"},
		"late array":    {in: pastSample(`{"a":null}`) + `{"a":[2]}`, schema: "a JSON(BIGINT[])", rows: "NULL / [2]"},

		"whole":       {in: `{"a":{"b":1.5,"c":["\u00e9"]}} {} {"a":{"c":[]}}`, options: whole, schema: "a STRUCT(b DECIMAL(38,1), c VARCHAR[])", rows: "{'b': 1.5, 'c': [é]} / NULL / {'b': NULL, 'c': []}"},
		"late member": {in: pastSample(`{"a":{"b":1}}`) + `{"a":{"c":"x"}}`, options: whole, rows: "{'b': 1, 'c': NULL} / {'b': NULL, 'c': x}"},
		"crowded":     {in: pastSample(`{"a":{}}`) + crowd, options: whole, schema: "a MAP(VARCHAR, JSON)", rows: "{k199=1} / {k200=1}"},
		"declared":    {in: `{"a":{"b":[1,"2"]},"j":"x"}`, options: with(declare("columns", "a STRUCT(b INTEGER[]), j JSON")), rows: `{'b': [1, 2]}|"x"`},
		"misfit":      {in: "{\"a\":[1]}\n{\"a\":[\"x\"]}", options: with(declare("types", "a INTEGER[]")), err: `line 2, column "a"...INTEGER[]`},
	})
	check(t, false, map[string]example{
		"list in CSV": {in: "a,j\n\"[1, 2]\",{}\n", options: with(declare("types", "a INTEGER[], j JSON")), rows: "[1, 2]|{}"},
		"JSON in CSV": {in: "j\n{}\n{\n", options: with(declare("types", "j JSON")), err: `line 3...JSON`},
	})
}

func TestMalformedJSON(t *testing.T) {
	const good = "{\"a\":1}\n"
	check(t, true, map[string]example{
		"cut off":        {in: good + "{\"a\":2\n" + good + good, err: "f0, line 2:...ignore_errors"},
		"cut at the end": {in: good + `{"a":"x`, err: "line 2:...end of the input"},
		"open string":    {in: good + "{\"a\":\"x}\n" + good, err: "line 2:...closing quote"},
		"bad escape":     {in: good + `{"b":"\x"}`, columns: []string{"a"}, err: "line 2:...escape"},
		"bad number":     {in: good + `{"a":01}`, err: "line 2:...'1'"},
		"last comma":     {in: `{"a":1,}`, err: "a key"},
		"not an object":  {in: good + "[1]", err: "line 2:...an object"},
		"scalars":        {in: "[1,2]", err: "array of JSON objects"},
		"open array":     {in: "[" + good + `,{"a":2}`, err: "',' or ']'...end of the input"},
		"no comma":       {in: "[" + good + good + "]", err: "line 2:...',' or ']'"},
		"array comma":    {in: "[" + good + ",]", err: "an object"},
		"after array":    {in: "[" + good + "]" + good, err: "nothing after"},
		"twice":          {in: good + `{"a":1,"a":2}`, err: `line 2, column "a"...twice`},
		"twice, unused":  {in: `{"a":1,"b":1,"b":2}`, columns: []string{"a"}, rows: "1"},
		"deep":           {in: `{"a":` + strings.Repeat("[", 501), err: "limit of 500"},
		"skipped":        {in: good + "{\"z\":\n" + good + "oops\n" + good, options: with(option("ignore_errors", true)), schema: "a BIGINT", rows: "1 / 1 / 1", notice: "line 2:...2 malformed lines"},
	})
}

func FuzzJSON(f *testing.F) {
	f.Add("{\"a\":1.5e3,\"b\":{\"c\":[true,null]}}\n{\"a\":\"\\u00e9\\n\"}\n", uint8(0))
	f.Add(`[{"a":"2025-03-04"},{"A":null}]`, uint8(1))
	f.Add(`"\ud83d\ude00\ud83d \" \\"`, uint8(2))
	f.Add(`[-0.1E+2, {"a": []}]`, uint8(3))
	f.Fuzz(func(t *testing.T, in string, morsel uint8) {
		sameHoweverSplit(t, job{json: true, files: []string{in}, options: with(option("ignore_errors", morsel&1 == 1))}, morsel)

		// As a value, it must be taken exactly when encoding/json takes it.
		record := `{"v":[` + in + `]}`
		o := job{json: true, files: []string{record}, options: with(option("all_varchar", true)), columns: []string{"v"}}.run(t)
		lenient := strings.Contains(in, "NaN") || strings.Contains(in, "Infinity") || strings.Contains(in, "]}") || strings.Contains(in, "],") || len(in) > 490
		if !lenient && (o.err == nil && len(o.rows) == 1) != stdjson.Valid([]byte(record)) && len(o.rows) < 2 {
			t.Fatalf("%q: error %v", record, o.err)
		}
		var want *string
		if utf8.ValidString(in) && stdjson.Unmarshal([]byte(in), &want) == nil && want != nil {
			o := job{json: true, files: []string{`{"v":` + in + "}"}, options: with(option("all_varchar", true))}.run(t)
			if o.err != nil || o.rows[0][0].Text != *want {
				t.Fatalf("%q: got %q, error %v", in, show(o.rows), o.err)
			}
		}
	})
}
