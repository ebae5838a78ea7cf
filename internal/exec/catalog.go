package exec

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/vec"
)

// The methods in this file make a statement the planner's plan.Catalog.

const (
	stdinTable     = "stdin"
	memoryFunction = "sumac_memory"
)

// Params are the values of a script's parameters.
type Params struct {
	Numbered []vec.Value
	Named    map[string]vec.Value // by name in lower case
}

// OnePass is a source that can be scanned only once.
type OnePass interface {
	format.Source
	OnePass()
}

// An input is files that a statement has opened, with the columns that it uses.
type input struct {
	offset  int // in the SQL text; 0 for standard input
	paths   []string
	source  format.Guesser
	columns map[int]bool
}

func (s *statement) stored(name string) bool {
	return s.snapshot.Table(name) != nil
}

func (s *statement) Table(name string) (format.Source, error) {
	if r, ok := s.registered[strings.ToLower(name)]; ok {
		return r.source, nil
	}
	if table := s.snapshot.Table(name); table != nil {
		return table, nil
	}
	if strings.EqualFold(name, stdinTable) {
		return s.input(0, nil, func() (format.Guesser, error) { return s.engine.files.OpenStdin(s.env) })
	}
	return nil, nil
}

func (s *statement) TableNames() []string {
	names := slices.Clone(s.snapshot.Names())
	for _, r := range s.registered {
		names = append(names, r.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *statement) Read(r plan.Read) (format.Source, error) {
	switch {
	case r.Function == "" || files.IsReader(r.Function):
		return s.input(r.Offset, r.Paths, func() (format.Guesser, error) {
			return s.engine.files.Open(s.env, r.Function, r.Paths, r.Options)
		})
	case r.Function != memoryFunction:
		return nil, nil
	case len(r.Paths)+len(r.Options) > 0:
		return nil, fault.New(fault.Type, "%s takes no arguments", memoryFunction)
	}
	return s.engine.store.Memory(), nil
}

// input opens the files named at one place in the SQL, once for all attempts,
// so that what was learnt of their types is kept.
func (s *statement) input(offset int, paths []string, open func() (format.Guesser, error)) (format.Source, error) {
	for _, in := range s.inputs {
		if in.offset == offset && slices.Equal(in.paths, paths) {
			return in.source, nil
		}
	}
	source, err := open()
	if err != nil {
		return nil, err
	}
	s.inputs = append(s.inputs, &input{offset, paths, source, map[int]bool{}})
	return source, nil
}

func (s *statement) Use(source format.Source, column int) {
	for _, in := range s.inputs {
		if in.source == source {
			in.columns[column] = true
		}
	}
}

func (s *statement) Param(number int, name string) (vec.Value, error) {
	if name != "" {
		if v, ok := s.params.Named[strings.ToLower(name)]; ok {
			return v, nil
		}
		return vec.Value{}, fault.New(fault.Name, "no value was given for the parameter $%s", name)
	}
	if number < 1 || number > len(s.params.Numbered) {
		return vec.Value{}, fault.New(fault.Name, "no value was given for parameter %d", number)
	}
	return s.params.Numbered[number-1], nil
}

// valueSize is about what a vec.Value takes, besides its text.
const valueSize = 96

func (s *statement) Run(root plan.Node) (rows [][]vec.Value, err error) {
	err = s.eachBatch(root, func(b *vec.Batch) error {
		size := 0
		for i := range b.Len {
			row := make([]vec.Value, len(b.Cols))
			for c, v := range b.Cols {
				row[c] = v.Value(i)
				size += valueSize*(1+len(row[c].List)) + len(row[c].Text)
			}
			rows = append(rows, row)
		}
		return s.env.Mem.Reserve(int64(size))
	})
	return rows, err
}

func (s *statement) Fill(set *expr.Set, root plan.Node) error {
	return s.eachBatch(root, func(b *vec.Batch) error { return set.Add(s.env.Mem, b.Cols[0]) })
}

// eachBatch runs a plan and passes its rows to fn, in order and with no selection.
func (s *statement) eachBatch(root plan.Node, fn func(*vec.Batch) error) error {
	rows, err := s.open(root)
	if err != nil {
		return err
	}
	defer rows.Close()
	return flow.Ordered(s.env, rows, func() flow.Stage { return &pager{acct: s.env.Mem, deliver: fn} })
}
