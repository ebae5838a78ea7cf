package server

import (
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/session"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/types/pg"
	"github.com/sumac/sumac/internal/vec"
)

// A portal is a statement with values for its parameters, and how far its rows have been sent.
type portal struct {
	*statement
	shape
	job
	args    []any
	formats formats
	simple  bool // it is of the simple protocol, and describes its rows unasked

	state progress
	rows  *sumac.Rows
	batch *vec.Batch
	row   int // the next of batch
	encoder
}

type progress uint8

const (
	fresh progress = iota
	started
	finished
)

func (p *portal) close() {
	if p.rows != nil {
		p.rows.Close()
	}
	p.stop(nil)
	p.state, p.rows, p.batch = finished, nil, nil
}

// A column is one of a result, as the client knows it.
type column struct {
	name     string
	oid      pg.OID
	modifier int32
}

func newColumn(name string, t types.Type) column {
	oid, modifier := pg.Of(t)
	if (name == "indkey" || name == "indoption") && t.ElemType().Kind == types.SmallInt { // of pg_index, which clients split at spaces
		oid = pg.Int2Vector
	}
	return column{name, oid, modifier}
}

func engineType(t sumac.Type) types.Type {
	parsed, _ := types.Parse(t.String()) // every type's spelling parses
	return parsed
}

func columnsOf(result []sumac.Column) (columns []column) {
	for _, c := range result {
		columns = append(columns, newColumn(c.Name, engineType(c.Type)))
	}
	return columns
}

// start runs a statement as far as its rows.
func (c *conn) start(p *portal) (err error) {
	if p.plan != nil {
		p.rows, err = p.plan.Query(p.ctx, p.args...)
	} else {
		p.rows, err = c.session.Query(p.ctx, p.Text, p.args...)
	}
	if err != nil {
		return p.locate(err)
	}
	p.state = started
	schema := session.ResultOf(p.rows).Schema()
	if p.columns == nil && !p.described {
		for _, f := range schema {
			p.columns = append(p.columns, newColumn(f.Name, f.Type))
		}
	}
	if !slices.EqualFunc(schema, p.columns, func(f types.Field, c column) bool { return fits(f.Type, c.oid) }) {
		return errReshaped
	}
	if len(schema) == 0 {
		return nil
	}
	return p.formats.check(len(schema), "columns")
}

// checkShape is for a change that commits as it starts. A client that was told afterwards that the
// columns have changed would prepare it again, and make the change twice.
func (c *conn) checkShape(p *portal) error {
	plan, err := c.session.Prepare(p.ctx, p.Text, p.args...)
	if err != nil {
		return p.locate(err)
	}
	if now := plan.Columns(); len(now) > 0 && !slices.EqualFunc(now, p.columns, func(a sumac.Column, b column) bool { return fits(engineType(a.Type), b.oid) }) {
		return errReshaped
	}
	return nil
}

func (c *conn) sendColumns(s *shape, wanted formats) {
	if s.described = true; len(s.columns) == 0 {
		c.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(s.columns))
	for i, col := range s.columns {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(cString(col.name)), DataTypeOID: col.oid, DataTypeSize: pg.Size(col.oid), TypeModifier: col.modifier, Format: wanted.of(i),
		}
	}
	c.sendNotices()
	c.send(&pgproto3.RowDescription{Fields: fields})
}

// sendRows has write send each of a portal's next rows, up to a limit unless that is 0.
// They are read as vectors, since Go's values would cost an allocation each.
func (c *conn) sendRows(p *portal, limit int, write func(*portal) error) (sent int, err error) {
	for p.state == started && (limit == 0 || sent < limit) {
		if p.batch != nil && p.row < p.batch.Len {
			if err := write(p); err != nil {
				return sent, err
			}
			p.row, sent = p.row+1, sent+1
			continue
		}
		p.row = 0
		if p.batch, err = session.ResultOf(p.rows).Next(); p.batch == nil {
			session.Finish(p.rows, err)
			if p.state = finished; p.cut {
				c.notice("nanoseconds were cut from a timestamp, as PostgreSQL's has none; cast it to VARCHAR to keep them")
			}
			return sent, p.locate(p.rows.Err())
		}
		c.sendNotices()
	}
	return sent, nil
}

func (c *conn) dataRow(p *portal) error { return c.fields(c.begin('D'), p) }

// fields ends a message with the current row: a count of fields, each after its length.
func (c *conn) fields(start int, p *portal) (err error) {
	out := binary.BigEndian.AppendUint16(c.out, uint16(len(p.columns)))
	for k, v := range p.batch.Cols {
		if out, err = p.counted(out, p.columns[k].oid, p.formats.of(k) == pgproto3.BinaryFormat, v, p.row); err != nil {
			c.out = c.out[:start-1]
			return within(err, "column %q", p.columns[k].name)
		}
	}
	c.out = out
	return c.end(start)
}
