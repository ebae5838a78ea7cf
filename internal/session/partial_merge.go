package session

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/exec/aggregate"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/states"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
)

// A merger plans the query of some files of states again, over columns that hold
// the values of them all, and feeds their states to its aggregation.
type merger struct {
	*statement
	now    time.Time
	query  *sql.Query
	header states.Header
	parts  []states.Part
	whole  *split
	pipes  []func()
}

// Merge merges files of states and finishes their query, whose text it returns
// also with an error.
func (s *Session) Merge(ctx context.Context, paths []string) (r *Result, query string, err error) {
	m := new(merger)
	r, err = s.start(ctx, "", func(s *statement) error {
		merged, err := m.open(s, paths, false)
		if err != nil {
			return err
		}
		runner := m.whole.query.runner
		runner.Give(m.whole.cut, merged)
		s.schema = m.whole.schema
		if s.rows, err = runner.Open(m.whole.root); err != nil {
			merged.Close()
		}
		return err
	})
	return r, m.header.Query, err
}

// MergeStates merges files of states, and leaves their query unfinished.
func (s *Session) MergeStates(ctx context.Context, paths []string) (*States, error) {
	m := new(merger)
	r, err := s.start(ctx, "", func(s *statement) (err error) {
		if s.rows, err = m.open(s, paths, true); err == nil {
			s.rows, s.schema = portable.Pack(s.env, s.rows), m.whole.fields()
		}
		return err
	})
	return &States{r, m.header, m.whole}, err
}

func (m *merger) open(s *statement, paths []string, giveStates bool) (flow.Stream, error) {
	m.statement, m.now = s, time.Now()
	// The aggregation has read everything by the time that it is open.
	defer func() {
		for _, release := range m.pipes {
			release()
		}
	}()
	err := m.inspect(paths)
	if err == nil {
		m.header.Columns, err = widenColumns(m.parts)
	}
	if err == nil {
		m.whole, err = m.plan(m.header.Columns)
	}
	if err != nil {
		return nil, err
	}
	m.whole.namesTypes = strings.Contains(sql.Pattern(m.header.Query, m.query), "typeof (")
	origins, err := m.origins()
	if err != nil {
		return nil, err
	}
	in, origin, err := m.read(origins)
	if err != nil {
		return nil, err
	}
	return aggregate.Merge(s.env, m.whole.cut, in, origin, giveStates)
}

// inspect verifies the files, and that they come from one query.
func (m *merger) inspect(paths []string) error {
	var files []format.File
	for _, path := range paths {
		found, release, err := m.engine.catalog.Files.Files(m.env, path)
		if err != nil {
			return err
		}
		files, m.pipes = append(files, found...), append(m.pipes, release)
	}
	if len(files) == 0 {
		return fault.New(fault.Value, "there are no files to merge")
	}
	parts := make([]states.Part, len(files))
	err := m.env.Pool.For(len(files), len(files), func(_, i int) (err error) {
		parts[i], err = m.engine.config.States.Inspect(m.env, files[i])
		return err
	})
	if err != nil {
		return err
	}
	var pattern string
	for i, p := range parts {
		if i > 0 && p.Query == parts[i-1].Query {
			continue
		}
		query, err := parseQuery(p.Query)
		switch {
		case err != nil:
			return fault.New(fault.Input, "its query cannot be run: %v", err).In(p.Name, 0, "")
		case i == 0:
			m.header, m.query, pattern = p.Header, query, sql.Pattern(p.Query, query)
		case sql.Pattern(p.Query, query) != pattern:
			return fault.New(fault.Input, "these are the states of another query, %.200q; %q has %.200q", p.Query, parts[0].Name, parts[0].Query).In(p.Name, 0, "")
		}
	}
	m.parts = parts
	return nil
}

func (m *merger) plan(columns []states.Column) (*split, error) {
	input := &standIn{}
	for _, c := range columns {
		input.schema = append(input.schema, types.Field{Name: c.Name, Type: c.Type.Type})
	}
	return m.split(m.query, input, m.now)
}

// A standIn has the columns of an input that is not here to be read.
type standIn struct {
	format.Source
	schema []types.Field
}

func (s *standIn) Schema() []types.Field { return s.schema }

func (s *standIn) Rows() int64 { return flow.Unknown }

// origins says how each part's states differ from those of the whole.
func (m *merger) origins() ([]agg.Origin, error) {
	origins := make([]agg.Origin, len(m.parts))
	var own *split
	for i, p := range m.parts {
		var err error
		if i > 0 && slices.EqualFunc(p.Columns, m.parts[i-1].Columns, func(a, b states.Column) bool { return a.Name == b.Name && a.Type == b.Type }) {
			origins[i] = origins[i-1]
		} else if own, err = m.plan(p.Columns); err != nil {
			return nil, err
		} else if origins[i], err = relate(own, m.whole); err != nil {
			return nil, typed.Place(err, "", p.Name, "")
		}
		if !slices.EqualFunc(p.Fields, own.fields(), func(a, b types.Field) bool { return a.Name == b.Name && a.Type == typed.Stored(b.Type).WithoutJSON() }) {
			return nil, fault.New(fault.Input, "its columns are not those of its query").In(p.Name, 0, "")
		}
		origins[i].Foreign, origins[i].Pos = true, int64(i)
	}
	return origins, nil
}

// read returns the states of all parts, with keys of the whole's types, and the
// origin of the one at each position.
func (m *merger) read(origins []agg.Origin) (flow.Stream, func(pos int64) *agg.Origin, error) {
	fields := m.whole.fields()
	owned := new(ownedStream)
	origin := func(pos int64) *agg.Origin { return &origins[owned.files[pos/flow.Start(1)]] }
	files := make([]format.File, len(m.parts))
	for i, p := range m.parts {
		files[i] = p.File
	}
	source, err := m.engine.config.States.Open(m.env, files)
	if err != nil {
		return nil, nil, err
	}
	var req format.Request
	casts := make([]*expr.Expr, len(fields))
	for i, f := range fields {
		req.Columns = append(req.Columns, i)
		if casts[i], err = expr.Cast(expr.Col(i, source.Schema()[i].Type), f.Type, 0); err != nil {
			return nil, nil, err
		}
	}
	if owned.Stream, err = source.Scan(m.env, req); err != nil {
		return nil, nil, err
	}
	owned.files = make([]int, owned.Info().Morsels)
	in, err := stream.Project(m.env, owned, casts)
	if err != nil {
		return nil, nil, err
	}
	return portable.Repack(m.env, in, m.whole.cut.Types()[:len(m.whole.cut.Keys)]), origin, nil
}

// An ownedStream notes which file each morsel is in, before any of it is read.
type ownedStream struct {
	flow.Stream
	files []int
}

func (s *ownedStream) Cursor() (flow.Cursor, error) {
	c, err := s.Stream.Cursor()
	if err != nil {
		return nil, err
	}
	return ownedCursor{c.(format.FileCursor), s}, nil
}

type ownedCursor struct {
	format.FileCursor
	s *ownedStream
}

func (c ownedCursor) Claim() (int, error) {
	morsel, err := c.FileCursor.Claim()
	if morsel != flow.Done {
		c.s.files[morsel] = c.File()
	}
	return morsel, err
}
