package text_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/csv"
	"github.com/sumac/sumac/internal/format/json"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// job is one read, done as the engine does it: scan, settle, and scan again if
// that changed anything.
type job struct {
	json    bool
	files   []string // their contents
	options []format.Option
	columns []string // nil for all
	threads int
	tuning  flow.Tuning
	use     format.Use // of the first column
	memory  int64
}

type outcome struct {
	schema  string // "name TYPE, ..."
	rows    [][]vec.Value
	notices []string
	why     string // WhyText of the first column
	err     error
	read    int64 // bytes
	peak    int64
}

type handle struct {
	*bytes.Reader
	read, open *atomic.Int64
}

func (h handle) ReadAt(p []byte, offset int64) (int, error) {
	n, err := h.Reader.ReadAt(p, offset)
	h.read.Add(int64(n))
	return n, err
}

func (h handle) Close() error {
	h.open.Add(-1)
	return nil
}

func (j job) run(t testing.TB) (o outcome) {
	t.Helper()
	acct := mem.NewBudget(cmp.Or(j.memory, 1<<30), "").Begin()
	defer acct.Close()
	env := flow.NewEnv(flow.WithTuning(context.Background(), j.tuning), j.threads, acct)
	env.Notice = func(message string) { o.notices = append(o.notices, message) }
	var read, open atomic.Int64
	var files []format.File
	for i, content := range j.files {
		data := []byte(content)
		files = append(files, format.File{Name: fmt.Sprint("f", i), Size: int64(len(data)), Open: func() (format.Handle, error) {
			open.Add(1)
			return handle{bytes.NewReader(data), &read, &open}, nil
		}})
	}
	openSource := csv.Open
	if j.json {
		openSource = json.Open
	}
	src, err := openSource(env, files, j.options)
	if err == nil {
		err = j.scan(env, src, &o)
		columns, _ := j.find(src)
		changed, settleErr := src.Settle(env, columns)
		switch {
		case settleErr != nil:
			err = settleErr
		case changed || err != nil:
			columns, _ = j.find(src)
			if _, err = src.Settle(env, columns); err == nil {
				err = j.scan(env, src, &o)
			}
			if err == nil {
				_, err = src.Settle(env, columns)
			}
		}
		if len(columns) > 0 && err == nil {
			o.why = src.WhyText(columns[0])
		}
		src.Close()
	}
	if errors.Is(err, format.ErrRetype) || err != nil && strings.Contains(err.Error(), "internal error") {
		t.Fatalf("the second run failed with: %v", err)
	}
	if open.Load() != 0 || acct.Used() != 0 {
		t.Errorf("%d files are left open and %d bytes held", open.Load(), acct.Used())
	}
	o.err, o.read, o.peak = err, read.Load(), acct.Peak()
	return o
}

func (j job) find(src *text.Source) (columns []int, err error) {
	schema := src.Schema()
	if j.columns == nil {
		for i := range schema {
			columns = append(columns, i)
		}
	}
	for _, name := range j.columns {
		if i := slices.IndexFunc(schema, func(f types.Field) bool { return strings.EqualFold(f.Name, name) }); i >= 0 {
			columns = append(columns, i)
		} else {
			err = fmt.Errorf("no column %s", name)
		}
	}
	return columns, err
}

func (j job) scan(env *flow.Env, src *text.Source, o *outcome) error {
	columns, err := j.find(src)
	if err != nil {
		return err
	}
	if len(columns) > 0 {
		src.Advise(columns[0], j.use)
	}
	var fields []string
	schema := src.Schema()
	for _, c := range columns {
		fields = append(fields, schema[c].Name+" "+schema[c].Type.String())
	}
	o.schema, o.rows = strings.Join(fields, ", "), nil
	stream, err := src.Scan(env, format.Request{Columns: columns})
	if err != nil {
		return err
	}
	defer stream.Close()
	return flow.Ordered(env, stream, func() flow.Stage { return &collector{out: &o.rows} })
}

type collector struct {
	out  *[][]vec.Value
	held [][]vec.Value
}

func (c *collector) Add(b *vec.Batch) (bool, error) {
	for i := range b.Len {
		row := make([]vec.Value, len(b.Cols))
		for k, v := range b.Cols {
			row[k] = v.Value(i)
			if x := row[k].Int.Int64(); v.Bounds.Known && !row[k].Null && (!row[k].Int.IsInt64() || x < v.Bounds.Min || x > v.Bounds.Max) {
				return false, fmt.Errorf("internal error: %d is outside %v", x, v.Bounds)
			}
		}
		c.held = append(c.held, row)
	}
	return false, nil
}

func (c *collector) Flush() error {
	*c.out, c.held = append(*c.out, c.held...), nil
	return nil
}

// show writes rows as "a|b / c|d".
func show(rows [][]vec.Value) string {
	var lines []string
	for _, row := range rows {
		var cells []string
		for _, v := range row {
			cells = append(cells, v.String())
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, " / ")
}

func option(name string, value any) format.Option {
	o := format.Option{Name: name}
	switch v := value.(type) {
	case string:
		o.Value = vec.TextOf(v)
	case bool:
		o.Value = vec.BoolOf(v)
	case []string:
		o.Value.Type = types.ListOf(types.Of(types.Varchar))
		for _, s := range v {
			o.Value.List = append(o.Value.List, vec.TextOf(s))
		}
	case int:
		o.Value = vec.IntOf(types.Of(types.BigInt), int64(v))
	}
	return o
}

func typed(column string, t types.Type) format.Option {
	return format.Option{Name: "types", Keys: []string{column}, Value: vec.Value{Type: types.ListOf(t), List: []vec.Value{vec.NullOf(t)}}}
}

// declare makes an option of names and types, such as "a BIGINT, b DATE".
func declare(name, fields string) format.Option {
	o := format.Option{Name: name, Value: vec.Value{Type: types.ListOf(types.Type{})}}
	for field := range strings.SplitSeq(fields, ", ") {
		key, spelling, named := strings.Cut(field, " ")
		if named {
			o.Keys = append(o.Keys, key)
		}
		t, _ := types.Parse(cmp.Or(spelling, key))
		o.Value.List = append(o.Value.List, vec.NullOf(t))
	}
	return o
}

// example is a read and what it must give.
type example struct {
	in      string // files are separated by <next>
	options []format.Option
	columns []string
	use     format.Use
	schema  string // if given
	rows    string
	err     string // parts of the message, separated by "..."
	notice  string // likewise; if not given, there must be none
}

func with(options ...format.Option) []format.Option { return options }

func mentions(message, parts string) bool {
	for part := range strings.SplitSeq(parts, "...") {
		var found bool
		if _, message, found = strings.Cut(message, part); !found {
			return false
		}
	}
	return true
}

// check runs examples whole, and cut into pieces for several threads.
func check(t *testing.T, isJSON bool, examples map[string]example) {
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			splits := []int{0, 1, 2, 5}
			if len(e.in) > 10_000 {
				splits = []int{0, 1001}
				if testing.Short() {
					splits = splits[:1]
				}
			}
			for i, morsel := range splits {
				j := job{isJSON, strings.Split(e.in, "<next>"), e.options, e.columns, 1 + 2*i, flow.Tuning{MorselRows: morsel, BatchRows: morsel, Yield: i%2 == 1}, e.use, 0}
				o := j.run(t)
				rows := o.rows
				if len(rows) > 1000 {
					rows = rows[len(rows)-2:]
				}
				switch notices := strings.Join(o.notices, "\n"); {
				case e.err != "" || o.err != nil:
					if e.err == "" || o.err == nil || !mentions(o.err.Error(), e.err) {
						t.Fatalf("morsel %d: error %v, want %q (read %s: %.200s)", morsel, o.err, e.err, o.schema, show(rows))
					}
				case e.schema != "" && o.schema != e.schema || show(rows) != e.rows:
					t.Fatalf("morsel %d: read\n%s: %q, want\n%s: %q", morsel, o.schema, show(rows), e.schema, e.rows)
				case e.notice == "" && notices != "" || !mentions(notices, e.notice):
					t.Fatalf("morsel %d: notices %q, want %q", morsel, notices, e.notice)
				}
			}
		})
	}
}
