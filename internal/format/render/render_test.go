package render_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format/render"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

var formats = []string{"csv", "tsv", "json", "jsonl", "markdown", "table", "bars"}

type column struct {
	name string
	v    *vec.Vector
}

func col(name string, values ...vec.Value) column {
	return column{name, vec.FromValues(values[0].Type, values)}
}

func each[T any](xs []T, value func(T) vec.Value) (values []vec.Value) {
	for _, x := range xs {
		values = append(values, value(x))
	}
	return values
}

func texts(name string, xs ...string) column    { return col(name, each(xs, vec.TextOf)...) }
func doubles(name string, xs ...float64) column { return col(name, each(xs, vec.DoubleOf)...) }
func bigint(x int64) vec.Value                  { return vec.IntOf(types.Of(types.BigInt), x) }
func ints(name string, xs ...int64) column      { return col(name, each(xs, bigint)...) }

// job is one run of a sink.
type job struct {
	format  string
	opts    render.Options
	threads int
	tuning  flow.Tuning
	memory  int64
}

func (j job) write(w io.Writer, cols ...column) error {
	budget := mem.NewBudget(j.memory, "")
	defer budget.Trim()
	acct := budget.Begin()
	defer acct.Close()
	env := flow.NewEnv(flow.WithTuning(context.Background(), j.tuning), j.threads, acct)
	var schema []types.Field
	var vectors []*vec.Vector
	for _, c := range cols {
		schema, vectors = append(schema, types.Field{Name: c.name, Type: c.v.Type}), append(vectors, c.v)
	}
	sink, err := render.New(env, j.format, w, schema, j.opts)
	if err != nil {
		return err
	}
	if err := flow.Ordered(env, flow.FromVectors(env, vectors, vectors[0].Len, nil, nil), sink.Encoder); err != nil {
		return err
	}
	return sink.Finish()
}

func (j job) text(t *testing.T, cols ...column) string {
	t.Helper()
	var out strings.Builder
	if err := j.write(&out, cols...); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func (j job) expect(t *testing.T, want string, cols ...column) {
	t.Helper()
	if got := j.text(t, cols...); got != strings.TrimPrefix(want, "\n") {
		t.Errorf("%s: got\n%s\nwant%s", j.format, got, want)
	}
}

func TestFormats(t *testing.T) {
	money, list := types.DecimalOf(9, 2), types.ListOf(types.Of(types.BigInt))
	cols := []column{
		col("k", vec.TextOf(`a,"b"`), vec.TextOf(""), vec.NullOf(types.Of(types.Varchar))),
		col("day", vec.IntOf(types.Of(types.Date), 0), vec.IntOf(types.Of(types.Date), 31), vec.NullOf(types.Of(types.Date))),
		col("l", vec.Value{Type: list, List: []vec.Value{bigint(1), vec.NullOf(types.Of(types.BigInt))}}, vec.Value{Type: list}, vec.NullOf(list)),
		doubles("x", 0.1, math.NaN(), math.Inf(-1)),
		col("sum(*)", vec.IntOf(money, 1050), vec.IntOf(money, -5), vec.NullOf(money)),
	}
	objects := []string{
		`{"k":"a,\"b\"","day":"1970-01-01","l":[1,null],"x":0.1,"sum(*)":10.50}`,
		`{"k":"","day":"1970-02-01","l":[],"x":"NaN","sum(*)":-0.05}`,
		`{"k":null,"day":null,"l":null,"x":"-Infinity","sum(*)":null}`,
	}
	for format, want := range map[string]string{
		"csv": `
k,day,l,x,sum(*)
"a,""b""",1970-01-01,"[1, NULL]",0.1,10.50
"",1970-02-01,[],NaN,-0.05
,,,-Infinity,
`,
		"tsv": "k\tday\tl\tx\tsum(*)\n\"a,\"\"b\"\"\"\t1970-01-01\t[1, NULL]\t0.1\t10.50\n" +
			"\"\"\t1970-02-01\t[]\tNaN\t-0.05\n\t\t\t-Infinity\t\n",
		"json":  "[\n" + strings.Join(objects, ",\n") + "\n]\n",
		"jsonl": strings.Join(objects, "\n") + "\n",
		"markdown": `
| k | day | l | x | sum(\*) |
| --- | --- | --- | --: | --: |
| a,"b" | 1970-01-01 | \[1, NULL\] | 0.1 | 10.50 |
|  | 1970-02-01 | \[\] | NaN | -0.05 |
| NULL | NULL | NULL | -Infinity | NULL |
`,
		"table": `
┌───────┬────────────┬───────────┬───────────┬────────┐
│ k     │ day        │ l         │         x │ sum(*) │
├───────┼────────────┼───────────┼───────────┼────────┤
│ a,"b" │ 1970-01-01 │ [1, NULL] │       0.1 │  10.50 │
│       │ 1970-02-01 │ []        │       NaN │  -0.05 │
│ NULL  │ NULL       │ NULL      │ -Infinity │   NULL │
└───────┴────────────┴───────────┴───────────┴────────┘
`,
	} {
		job{format: format}.expect(t, want, cols...)
	}
}

func TestNoRows(t *testing.T) {
	empty := column{"n", vec.FromValues(types.Of(types.BigInt), nil)}
	for format, want := range map[string]string{
		"csv": "n\n", "json": "[\n]\n", "jsonl": "", "markdown": "| n |\n| --: |\n",
		"table": "┌───┐\n│ n │\n├───┤\n└───┘\n0 rows\n", "bars": "n\n0 rows\n",
	} {
		job{format: format}.expect(t, want, empty)
	}
}

func TestQuotesWhatAReaderWouldChange(t *testing.T) {
	job{format: "csv"}.expect(t, "t\n\" a\"\n\"a\u00a0\"\n\"#a\"\n\"\ufeffa\"\n\"a;b\"\na b\né\n",
		texts("t", " a", "a\u00a0", "#a", "\ufeffa", "a;b", "a b", "é"))
}

func TestEscapeFormulas(t *testing.T) {
	job{format: "csv", opts: render.Options{EscapeFormulas: true}}.expect(t,
		"\"'=t\",n\n\"'=1+1\",-1\n\"'+1\",-2\n\"'-x\",-3\n\"'@x\",-4\n\"'\tx\",-5\n\"' =x\",-6\n\"'＝x\",-7\n\"a;=b\",-8\na=b,-9\n",
		texts("=t", "=1+1", "+1", "-x", "@x", "\tx", " =x", "＝x", "a;=b", "a=b"), ints("n", -1, -2, -3, -4, -5, -6, -7, -8, -9))
}

func TestMarkdownEscapes(t *testing.T) {
	job{format: "markdown"}.expect(t, `
| a_b |
| --- |
| \<b\>\|\_x\_ \&amp; \\ !\[i\](u) \`+"`"+` |
| a\nb\x1b\u202e |
`, texts("a_b", "<b>|_x_ &amp; \\ ![i](u) `", "a\nb\x1b\u202e"))
}

func TestJSONKeysAreDistinct(t *testing.T) {
	job{format: "jsonl"}.expect(t, `{"a":1,"a_2":2,"a_1":3,"a_3":4}`+"\n", ints("a", 1), ints("a", 2), ints("a_1", 3), ints("a", 4))
}

func TestTableFitsTerminal(t *testing.T) {
	job{format: "table", opts: render.Options{Width: 26, MaxRows: 3}}.expect(t, `
┌────────────────┬───────┐
│ city           │     n │
├────────────────┼───────┤
│ 東京           │     1 │
│ 東京都千代田…  │ 22222 │
│ …              │     … │
│ a\tb           │     5 │
└────────────────┴───────┘
5 rows (3 shown)
`, texts("city", "東京", "東京都千代田区丸の内", "x", "y", "a\tb"), ints("n", 1, 22222, 3, 4444444444, 5))

	job{format: "table", opts: render.Options{Width: 24}}.expect(t, `
┌───────┬───┬───────┐
│     a │ … │     d │
├───────┼───┼───────┤
│ 11111 │ … │ 44444 │
└───────┴───┴───────┘
4 columns (2 shown)
`, ints("a", 11111), ints("b", 22222), ints("c", 33333), ints("d", 44444))
}

func TestBars(t *testing.T) {
	job{format: "bars", opts: render.Options{Width: 20}}.expect(t, `
k    x
a    8      ████████
b   -4  ████
c  2.5      ██▌
d    0
e  NaN
`, texts("k", "a", "b", "c", "d", "e"), doubles("x", 8, -4, 2.5, 0, math.NaN()))

	got := job{format: "bars"}.text(t, doubles("x", math.MaxFloat64, -math.MaxFloat64))
	if strings.Count(got, "█") != 54 {
		t.Errorf("the extremes should share the 54 columns left:\n%s", got)
	}
	if err := (job{format: "bars"}).write(io.Discard, texts("k", "a")); !fault.Is(err, fault.Type) {
		t.Errorf("no numeric column: %v", err)
	}
}

func awkwardTexts(n int) []string {
	pieces := []string{"a", "bc", " ", ",", "\t", "\"", "\n", "\\", "|", "é", "東", "👩‍🔬", "\x1b", "\x00", "\u0085", "\u202e", "#"}
	r := rand.New(rand.NewPCG(5, 6))
	xs := make([]string, n)
	for i := range xs {
		for range r.IntN(12) {
			xs[i] += pieces[r.IntN(len(pieces))]
		}
	}
	return xs
}

func TestOtherReadersGetTheTextBack(t *testing.T) {
	want := awkwardTexts(500)
	cols := []column{texts("a", want...), texts("b", want...)}
	for format, comma := range map[string]rune{"csv": ',', "tsv": '\t'} {
		r := csv.NewReader(strings.NewReader(job{format: format}.text(t, cols...)))
		r.Comma, r.Comment = comma, '#'
		records, err := r.ReadAll()
		if err != nil || !slices.EqualFunc(records[1:], want, func(rec []string, s string) bool { return rec[0] == s && rec[1] == s }) {
			t.Errorf("%s does not read back: %v", format, err)
		}
	}
	var objects []map[string]string
	err := json.Unmarshal([]byte(job{format: "json"}.text(t, cols...)), &objects)
	if err != nil || !slices.EqualFunc(objects, want, func(o map[string]string, s string) bool { return o["a"] == s }) {
		t.Errorf("json does not read back: %v", err)
	}
}

func TestTableLinesAreEvenAndInert(t *testing.T) {
	xs := awkwardTexts(60)
	for width := 20; width < 90; width += 3 {
		got := job{format: "table", opts: render.Options{Width: width}}.text(t, texts("a\n", xs...), texts("b", xs...), texts("c", xs...))
		lines := strings.Split(got[:strings.Index(got, "┘")+len("┘")], "\n")
		for _, line := range lines {
			w := uniseg.StringWidth(line)
			if w > width || w != uniseg.StringWidth(lines[0]) || strings.ContainsFunc(line, unicode.IsControl) || len(lines) != len(xs)+4 {
				t.Fatalf("width %d: line %q of %d covers %d", width, line, len(lines), w)
			}
		}
	}
}

func mixedColumns(n int) []column {
	r := rand.New(rand.NewPCG(7, 8))
	codes, counts, xs := make([]int8, n), make([]int16, n), make([]float64, n)
	var valid vec.Mask
	valid.Fill(n, true)
	for i := range n {
		codes[i], counts[i], xs[i] = int8(r.IntN(50)), int16(r.Uint32()), r.NormFloat64()
		if r.IntN(9) == 0 {
			valid.Clear(i)
		}
	}
	keys, small, x := vec.Flat(types.Of(types.Varchar), vec.I8, codes), vec.Flat(types.Of(types.HugeInt), vec.I16, counts), vec.Flat(types.Of(types.Double), vec.F64, xs)
	keys.Dict, keys.Valid, x.Valid = &vec.Dict{Values: texts("", awkwardTexts(50)...).v}, valid, valid
	return []column{{"k", &keys}, {"yes", vec.Constant(vec.BoolOf(true), n)}, {"n", &small}, {"x", &x}}
}

func TestBytesIgnoreThreadsBatchesAndForms(t *testing.T) {
	const n = 700
	cols := mixedColumns(n)
	var plain []column
	for _, c := range cols {
		values := make([]vec.Value, n)
		for i := range values {
			values[i] = c.v.Value(i)
		}
		plain = append(plain, col(c.name, values...))
	}
	for _, format := range formats {
		for _, opts := range []render.Options{{}, {Width: 60, MaxRows: 41}} {
			want := job{format: format, opts: opts}.text(t, plain...)
			for _, threads := range []int{1, 2, 5, 8} {
				tuning := flow.Tuning{BatchRows: threads * 3, MorselRows: 50 / threads, Spill: threads == 5}
				if (job{format: format, opts: opts, threads: threads, tuning: tuning}).text(t, cols...) != want {
					t.Errorf("%s %+v differs at %d threads", format, opts, threads)
				}
			}
		}
	}
}

func TestLongTableKeepsToMemory(t *testing.T) {
	const n = 60_000
	var out bytes.Buffer
	long := column{"t", vec.Constant(vec.TextOf(strings.Repeat("x", 99)), n)}
	if err := (job{format: "table", threads: 2, memory: 3 << 20}).write(&out, long); err != nil || bytes.Count(out.Bytes(), []byte("\n")) != n+4 {
		t.Errorf("wrote %d bytes: %v", out.Len(), err)
	}
}

func TestWriteErrorKeepsItsCause(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	for _, format := range formats {
		if err := (job{format: format}).write(w, ints("n", 1)); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: %v", format, err)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	cols := mixedColumns(500_000)
	for _, format := range formats {
		b.Run(format, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := (job{format: format, threads: 2}).write(io.Discard, cols...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
