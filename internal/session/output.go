package session

import (
	"io"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/output"
	"github.com/sumac/sumac/internal/pool"
)

func (s *statement) writer() output.Writer {
	return output.Writer{Env: s.env, Files: s.session.names.Files, Verify: s.verify}
}

// Write writes the rows to w, as CSV if no format is named.
func (r *Result) Write(w io.Writer, out output.Options) error {
	return r.consume(func(rows flow.Stream) error {
		_, err := r.writer().Write(outside{w, r.env.Pool}, out, r.schema, rows)
		return err
	})
}

// outside is a writer of the caller's, which may block for as long as it likes.
type outside struct {
	w    io.Writer
	pool *pool.Pool
}

func (o outside) Write(p []byte) (n int, err error) {
	o.pool.Idle(func() { n, err = o.w.Write(p) })
	return n, err
}

// WriteFile replaces a file by the rows, or leaves it as it was.
func (r *Result) WriteFile(path string, out output.Options) error {
	return r.consume(func(rows flow.Stream) error {
		d, err := r.writer().Create(path, out, r.schema)
		if err != nil {
			return err
		}
		defer d.Discard()
		if _, err := d.Fill(rows); err != nil {
			return err
		}
		if err := r.verify(r.env.Ctx.Err()); err != nil {
			return err
		}
		return d.Publish()
	})
}

func (s *statement) copyTo(c *bind.Copy) error {
	out, err := output.Parse(c.Options)
	if err != nil {
		return err
	}
	if err := s.session.allowCopy(c.Path.Text); err != nil {
		return err
	}
	if s.draft, err = s.writer().Create(c.Path.Text, out, c.Query.Fields()); err != nil {
		return err
	}
	rows, err := s.open(c.Query.Plan)
	if err != nil {
		return err
	}
	defer rows.Close()
	if s.draft.Direct {
		if err := s.settleNow(); err != nil {
			return err
		}
	}
	s.affected, err = s.draft.Fill(rows)
	return err
}
