package server

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/types/pg"
)

// copySource is the name under which the rows of a COPY are registered while it runs.
const copySource = "COPY FROM STDIN"

// copyIn streams the client's rows, as text, to an INSERT, whose workers cast them. It always
// has a transaction, so that a slow client keeps no other writer waiting.
func (c *conn) copyIn(p *portal, t *sql.Transfer) (int64, error) {
	if err := c.beforeChange(false); err != nil {
		return 0, err
	}
	plan, err := c.session.Prepare(p.ctx, selectFrom(t))
	if err != nil {
		return 0, err
	}
	l := &loader{columns: columnsOf(plan.Columns()), limit: c.limit}
	if l.dialect, err = newDialect(p.source, t, l.columns); err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancelCause(p.ctx)
	defer stop(nil)
	defer after(c.server.StatementTimeout, func() { stop(errTimedOut) })() // the engine cannot stop a read
	l.in = bufio.NewReaderSize(&copyReader{conn: c, ctx: ctx}, bufferSize)
	batches := func(yield func(sumac.Table, error) bool) {
		overall, each := l.formats(len(l.columns)) // only now is it sure that the INSERT is allowed
		c.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
		if l.failure = c.flush(); l.failure == nil {
			l.failure = l.preamble()
		}
		for l.failure == nil {
			if l.failure = l.fill(); l.failure != nil || len(l.lines) == 0 || !yield(l.table(), nil) {
				break
			}
		}
		if l.failure != nil {
			yield(nil, l.failure)
		}
	}
	l.texts, l.valid = make([][]string, len(l.columns)), make([][]bool, len(l.columns))
	if err := c.session.RegisterStream(copySource, l.table(), batches); err != nil {
		return 0, err
	}
	rows, err := c.session.Exec(p.ctx, insertion(t, plan.Columns()))
	if e, ok := errors.AsType[*sumac.Error](err); ok {
		if cause := badValue.FindString(e.Message); cause != "" {
			err = failed(stateOf(e.Kind, cause), "%s", cause)
		}
	}
	if err != nil && l.failure != nil && (failureOf(l.failure).fatal || errors.Is(err, l.failure)) {
		err = l.failure
	}
	return rows, cmp.Or(err, c.session.Unregister(copySource))
}

var badValue = regexp.MustCompile(`(?s)line \d+, column ".*`)

// insertion tries each cast first, so that an error can name its line.
func insertion(t *sql.Transfer, columns []sumac.Column) string {
	var names, values []string
	for k, c := range columns {
		value, to := fmt.Sprintf("c%d", k), engineType(c.Type)
		if to != types.Of(types.Varchar) {
			given, tried := value, value
			if oid, _ := pg.Of(to); oid == pg.JSON && to.IsNested() {
				given, tried = value+"::JSON", "TRY_CAST("+value+" AS JSON)"
			}
			value = fmt.Sprintf(`CASE WHEN %[1]s IS NOT NULL AND TRY_CAST(%[2]s AS %[3]s) IS NULL
				THEN error('line ' || line || %[4]s || left(%[1]s, 60) || %[5]s) ELSE %[6]s END`,
				value, tried, to, sql.QuoteText(fmt.Sprintf(`, column %q: "`, c.Name)), sql.QuoteText(`" is not a valid `+to.String()), given)
		}
		names, values = append(names, sql.Delimit(c.Name)), append(values, value)
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", t.Table.Text, strings.Join(names, ", "), strings.Join(values, ", "), sql.Delimit(copySource))
}

// A copyReader is the bytes of a client's CopyData messages.
type copyReader struct {
	conn *conn
	ctx  context.Context //nolint:containedctx // Read has no other way to take it
	data []byte
	err  error
}

func (r *copyReader) Read(p []byte) (int, error) {
	for len(r.data) == 0 && r.err == nil {
		r.data, r.err = r.next()
	}
	n := copy(p, r.data)
	if r.data = r.data[n:]; n > 0 {
		return n, nil
	}
	return 0, r.err
}

func (r *copyReader) next() ([]byte, error) {
	if r.ctx.Err() != nil {
		return nil, context.Cause(r.ctx)
	}
	kind, err := r.conn.await(r.ctx, r.conn.patience)
	if err != nil {
		return nil, err
	}
	m, err := r.conn.receive(kind)
	if err != nil {
		return nil, err
	}
	switch m := m.(type) {
	case *pgproto3.CopyData:
		return m.Data, nil
	case *pgproto3.CopyDone:
		return nil, io.EOF
	case *pgproto3.CopyFail:
		return nil, failed(cancelled, "the client gave up the COPY: %s", m.Message)
	case *pgproto3.Flush, *pgproto3.Sync: // clients send these before they know of the COPY
		return nil, nil
	}
	return nil, failed(protocolViolation, "a message of type %q cannot come during COPY FROM STDIN", kind)
}
