package files

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/types"
)

// stage is how much a source knows of which files count.
//
// Only the files that pruning leaves may decide types or cause errors. But the
// predicates that prune arrive with a scan, after the query has been bound. So
// a partitioned source starts from a guess, and has the query bound again if
// the files that are left disagree with it.
type stage uint8

const (
	// sampled: the schema is that of one file.
	sampled stage = iota
	// untyped: the query did not get as far as a scan with that, so the schema
	// has the names of all files, with the type that fits any use.
	untyped
	// chosen: the reader has the files that some scan has asked for. That set
	// only grows, so binding again comes to an end.
	chosen
)

type source struct {
	config     Config
	format     string // that the query asked for, or empty
	options    []format.Option
	nameColumn string // empty if not asked for
	keepEmpty  bool   // an empty file is not passed over
	mayLack    bool   // a path may lead to no file
	files      []format.File
	pipes      []*Pipe
	keys       []pathColumn

	stage   stage
	fields  []types.Field         // what the query is bound to
	active  []int                 // the files that reader has, ascending
	reader  format.Source         // nil while there are none
	retired []format.Source       // earlier readers, whose streams may be open
	wanted  []string              // columns that the query uses
	uses    map[string]format.Use // and how, by lower-case name

	sample     format.Source // the one file that the first guess came from, if any
	sampleSize int64
}

func (s *source) start(env *flow.Env) error {
	if len(s.keys) > 0 && len(s.files) > 1 {
		for i := range s.files {
			if s.sample = s.try(env, s.files[i:i+1]); s.sample != nil {
				s.fields, s.sampleSize = s.withPaths(s.sample.Schema()), s.files[i].Size
				s.retired = append(s.retired, s.sample)
				return nil
			}
		}
	}
	if err := s.choose(env, s.survivors(nil)); err != nil {
		return err
	}
	s.fields = s.current()
	return nil
}

// try opens files that may yet be pruned, and so does it quietly. It returns nil if it fails.
func (s *source) try(env *flow.Env, files []format.File) format.Source {
	quiet := *env
	quiet.Notice = func(string) {}
	r, err := s.read(&quiet, files)
	if err != nil {
		return nil
	}
	return r
}

// choose adds files to those that the reader has.
func (s *source) choose(env *flow.Env, more []int) error {
	s.stage = chosen // an error from here on is final: no other types would avoid it
	defer s.adviseReader()
	active := slices.Compact(slices.Sorted(slices.Values(append(more, s.active...))))
	if len(active) == len(s.active) {
		return nil
	}
	files := make([]format.File, len(active))
	for i, f := range active {
		files[i] = s.files[f]
	}
	r, err := s.read(env, files)
	if err != nil {
		return err
	}
	if s.nameColumn != "" && (fieldIndex(r.Schema(), s.nameColumn) >= 0 || s.key(s.nameColumn) != nil) {
		r.Close()
		return fault.New(fault.Name, "the files already have a column %q; name the new one with filename = 'another_name'", s.nameColumn)
	}
	if s.reader != nil {
		s.retired = append(s.retired, s.reader)
	}
	s.reader, s.active = r, active
	return nil
}

// current returns the schema of the chosen files. A column that the query uses
// and only pruned files have stays, as NULL.
func (s *source) current() []types.Field {
	if s.reader == nil {
		return s.fields
	}
	fields := s.withPaths(s.reader.Schema())
	if len(s.keys) == 0 {
		return fields
	}
	have := indexByName(fields)
	for _, name := range s.wanted {
		if _, ok := have[strings.ToLower(name)]; !ok {
			have[strings.ToLower(name)] = len(fields)
			fields = append(fields, types.Field{Name: name})
		}
	}
	return fields
}

// withPaths adds the columns that come from paths. A folder's key replaces a
// column of the same name in the files.
func (s *source) withPaths(data []types.Field) []types.Field {
	fields := slices.Clone(data)
	for _, k := range s.keys {
		if i := fieldIndex(fields, k.Name); i >= 0 {
			fields[i].Type = k.Type
		} else {
			fields = append(fields, k.Field)
		}
	}
	if s.nameColumn != "" && fieldIndex(fields, s.nameColumn) < 0 {
		fields = append(fields, types.Field{Name: s.nameColumn, Type: types.Of(types.Varchar)})
	}
	return fields
}

func fieldIndex(fields []types.Field, name string) int {
	return slices.IndexFunc(fields, func(f types.Field) bool { return strings.EqualFold(f.Name, name) })
}

// indexByName maps lower-case names to the first field that has them.
func indexByName(fields []types.Field) map[string]int {
	index := make(map[string]int, len(fields))
	for i, f := range slices.Backward(fields) {
		index[strings.ToLower(f.Name)] = i
	}
	return index
}

// inReader maps each column to the reader's, or to -1 if its values are not there.
func (s *source) inReader() []int {
	columns := slices.Repeat([]int{-1}, len(s.fields))
	if s.reader == nil {
		return columns
	}
	schema := s.reader.Schema()
	index := indexByName(schema)
	for i, f := range s.fields {
		j, ok := index[strings.ToLower(f.Name)]
		if i < len(schema) && schema[i].Name == f.Name {
			j = i
		}
		if ok && s.key(f.Name) == nil {
			columns[i] = j
		}
	}
	return columns
}

// stale reports whether a query that uses the given columns must be bound again.
func (s *source) stale(columns []int) bool {
	now := s.current()
	return !slices.EqualFunc(now, s.fields, func(a, b types.Field) bool { return a.Name == b.Name }) ||
		slices.ContainsFunc(columns, func(c int) bool { return now[c].Type != s.fields[c].Type })
}

func (s *source) Schema() []types.Field { return s.fields }

func (s *source) Settle(env *flow.Env, columns []int) (changed bool, err error) {
	s.respell()
	switch s.stage {
	case sampled:
		data := slices.Clone(s.fields)
		if r := s.try(env, s.files); r != nil {
			data = slices.Clone(r.Schema())
			r.Close()
		}
		for i := range data {
			data[i].Type = types.Of(types.Null)
		}
		s.stage, s.fields = untyped, s.withPaths(data)
		return true, nil
	case untyped:
		if err := s.choose(env, s.survivors(nil)); err != nil {
			return false, err
		}
		changed = true
	}
	for _, c := range columns {
		s.wanted = append(s.wanted, s.fields[c].Name)
	}
	if g, ok := s.reader.(format.Guesser); ok {
		s.adviseReader()
		var inner []int
		where := s.inReader()
		for _, c := range columns {
			if where[c] >= 0 {
				inner = append(inner, where[c])
			}
		}
		retyped, err := g.Settle(env, inner)
		if err != nil {
			return false, err
		}
		changed = changed || retyped
	}
	if changed = changed || s.stale(columns); changed {
		s.fields = s.current()
	}
	return changed, nil
}

func (s *source) WhyText(column int) string {
	if key := s.key(s.fields[column].Name); key != nil {
		return key.whyText
	}
	if r, ok := s.reader.(interface{ WhyText(int) string }); ok {
		if c := s.inReader()[column]; c >= 0 {
			return r.WhyText(c)
		}
	}
	return ""
}

// Conventions returns the options that a settled column's values depended on.
func (s *source) Conventions(column int) map[string]string {
	if r, ok := s.reader.(*text.Source); ok {
		if c := s.inReader()[column]; c >= 0 {
			return r.Conventions(c)
		}
	}
	return nil
}

func (s *source) Close() {
	if s.reader != nil {
		s.reader.Close()
	}
	for _, r := range s.retired {
		r.Close()
	}
	for _, p := range s.pipes {
		p.Close()
	}
	s.reader, s.retired, s.pipes = nil, nil, nil
}
