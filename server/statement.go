package server

import (
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/sql"
)

// A statement is one command of a client's SQL, or with no Command, an empty text.
type statement struct {
	sql.Statement
	place

	params []param
	plan   *sumac.Stmt // nil unless it was checked at Parse
	shape
}

// shape is the columns of a result. There are none yet if they depend on the parameters' values.
type shape struct {
	columns   []column
	described bool // the client relies on them
}

func split(text string) ([]*statement, error) {
	script, err := sql.ParseServed(text)
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return nil, failed(stateOf(sumac.ErrorKind(e.Kind), e.Msg), "%s", format.Redact(e.Msg)).at(text, e.Offset)
	}
	statements := make([]*statement, len(script))
	for i, s := range script {
		statements[i] = &statement{Statement: s, place: place{text, s.Offset}}
	}
	return statements, err
}

// query answers a message of the simple protocol.
func (c *conn) query(text string) error {
	delete(c.statements, "")
	c.closePortal("")
	script, err := split(text)
	if err == nil && len(script) == 0 {
		c.send(&pgproto3.EmptyQueryResponse{})
	}
	for i := 0; err == nil && i < len(script); i++ {
		if err = c.allows(script[i].Command); err == nil {
			p := &portal{statement: script[i], job: c.newJob(), simple: true}
			err = c.run(p, 0, i == len(script)-1)
			p.close()
		}
	}
	return err
}

// run executes a portal, as far as a limit on its rows unless that is 0. It is alone if no
// statement follows in its implicit transaction.
func (c *conn) run(p *portal, limit int, alone bool) (err error) {
	if p.state == finished && len(p.columns) == 0 {
		return failed(wrongState, "the portal has run already")
	}
	var tag string
	switch command := p.Command.(type) {
	case nil:
		c.send(&pgproto3.EmptyQueryResponse{})
		return nil
	case *sql.Control:
		tag, err = c.control(p, command)
	case *sql.Discard:
		tag, err = c.discard(command)
	case *sql.Transfer:
		tag, err = c.transfer(p, command)
	default:
		err = c.attend(p.job, func() (err error) {
			tag, err = c.delegate(p, limit, alone)
			return err
		})
	}
	if err != nil {
		return err
	}
	if c.sendNotices(); tag == "" {
		c.send(&pgproto3.PortalSuspended{})
		return nil
	}
	p.close()
	c.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
	return c.spill()
}

// delegate has the engine run a statement, and returns its tag, or none if it stopped at the limit.
func (c *conn) delegate(p *portal, limit int, alone bool) (tag string, err error) {
	if command, ok := p.Command.(*sql.Prepare); ok && command.Text == "" && c.statements[command.Name.Text] != nil {
		delete(c.statements, command.Name.Text)
		return "DEALLOCATE", nil
	}
	if _, ok := c.resolve(p.statement).Command.(*sql.Copy); ok && c.server.ReadOnly {
		return "", failed(readOnlyTransaction, "the server is read-only, so COPY cannot write a file; write COPY ... TO STDOUT")
	}
	if p.state == fresh {
		changes := c.changes(p.statement)
		if changes {
			err = c.beforeChange(alone)
		}
		if err == nil && changes && c.block == noBlock && len(p.columns) > 0 {
			err = c.checkShape(p)
		}
		if err == nil {
			err = c.start(p)
		}
		if err == nil {
			err = c.remember(p.statement)
		}
		if err != nil {
			return "", err
		}
		if changes && c.block == noBlock { // it has committed, so it must not be reported as cancelled
			c.interruptWith(nil)
		}
		if p.simple && len(p.columns) > 0 {
			c.sendColumns(&p.shape, nil)
		}
	}
	if len(p.columns) == 0 {
		return c.tag(p.statement, p.rows.Affected()), nil
	}
	sent, err := c.sendRows(p, limit, c.dataRow)
	if err != nil || limit > 0 && sent == limit {
		return "", err
	}
	return c.tag(p.statement, int64(sent)), nil
}

// remember keeps up with a statement that has changed the session.
func (c *conn) remember(s *statement) error {
	switch command := c.resolve(s).Command.(type) {
	case *sql.Setting:
		return c.readSettings()
	case *sql.Prepare:
		delete(c.prepared, command.Name.Text)
		if script, _ := sql.Parse(command.Text); len(script) == 1 {
			c.prepared[command.Name.Text] = script[0]
		}
	}
	return nil
}

func (c *conn) discard(command *sql.Discard) (tag string, err error) {
	if command.Everything && c.block != noBlock {
		return "", failed(activeTransaction, "DISCARD ALL cannot run inside a transaction")
	}
	for name := range c.prepared {
		if _, err := c.session.Exec(c.ctx, "DEALLOCATE "+sql.Delimit(name)); err != nil {
			return "", err
		}
		delete(c.prepared, name)
	}
	if clear(c.statements); !command.Everything {
		return "DEALLOCATE ALL", nil
	}
	c.closePortals()
	if err := errors.Join(c.session.Close(), c.openSession()); err != nil {
		return "", fatal(internalError, "the session could not be renewed: %v", err)
	}
	return "DISCARD ALL", nil
}

// resolve returns the statement that an EXECUTE runs, and any other as it is.
func (c *conn) resolve(s *statement) sql.Statement {
	if command, ok := s.Command.(*sql.Execute); ok && c.prepared[command.Name.Text].Command != nil {
		return c.prepared[command.Name.Text]
	}
	return s.Statement
}

func (c *conn) isQuery(s *statement) bool {
	switch c.resolve(s).Command.(type) {
	case *sql.Query, *sql.Explain:
		return true
	}
	return false
}

// changes reports whether a statement needs the implicit transaction.
func (c *conn) changes(s *statement) bool {
	switch c.resolve(s).Command.(type) {
	case nil, *sql.Query, *sql.Explain, *sql.Copy, *sql.Setting, *sql.SetVariable, *sql.Prepare, *sql.Nothing,
		*sql.Control, *sql.Discard, *sql.Transfer:
		return false
	}
	return true
}

// tag names a statement that has ended, with the count of its rows where PostgreSQL has one.
func (c *conn) tag(of *statement, rows int64) string {
	s, count := c.resolve(of), " "+strconv.FormatInt(rows, 10)
	word := s.Text
	if end := strings.IndexFunc(word, func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' }); end >= 0 {
		word = word[:end]
	}
	switch word = strings.ToUpper(word); command := s.Command.(type) {
	case *sql.Query:
		if word != "SHOW" {
			return "SELECT" + count
		}
	case *sql.Insert:
		if command.File != nil {
			return "COPY" + count
		}
		return "INSERT 0" + count
	case *sql.Update:
		return "UPDATE" + count
	case *sql.Delete:
		if word == "TRUNCATE" {
			return "TRUNCATE TABLE"
		}
		return "DELETE" + count
	case *sql.Merge:
		return "MERGE" + count
	case *sql.Copy:
		return "COPY" + count
	case *sql.CreateTable:
		if command.Query != nil {
			return "SELECT" + count
		}
		return "CREATE TABLE"
	case *sql.CreateView:
		return "CREATE VIEW"
	case *sql.CreateIndex:
		return "CREATE INDEX"
	case *sql.CreateSchema:
		return "CREATE SCHEMA"
	case *sql.CreateSequence:
		return "CREATE SEQUENCE"
	case *sql.CreateType:
		return "CREATE TYPE"
	case *sql.CreateMacro:
		return "CREATE FUNCTION"
	case *sql.Alter:
		return "ALTER TABLE"
	case *sql.Drop:
		return "DROP " + command.What
	}
	return word
}
