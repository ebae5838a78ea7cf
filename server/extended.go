package server

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/types/pg"
	"github.com/sumac/sumac/internal/vec"
)

// The limits on what a connection keeps.
const (
	maxParams     = 1<<16 - 1 // that a message can count
	maxStatements = 10_000
	maxPortals    = 1000
)

// A param is the type of a parameter, as the client and the engine know it.
type param struct {
	oid      pg.OID
	inferred types.Type // of NULL if the client declared one, or nothing tells
}

func (c *conn) parse(m *pgproto3.Parse) error {
	delete(c.statements, "")
	script, err := split(m.Query)
	switch {
	case err != nil:
		return err
	case len(script) > 1:
		return failed(syntaxError, "a prepared statement cannot hold several commands").at(m.Query, script[1].Offset)
	case c.statements[m.Name] != nil:
		return failed(duplicateStatement, "there is already a prepared statement %q", m.Name)
	case len(c.statements) >= maxStatements:
		return failed(limitExceeded, "a connection is limited to %d prepared statements", maxStatements)
	}
	s := &statement{}
	if len(script) == 1 {
		s = script[0]
	}
	if err := c.allows(s.Command); err != nil {
		return err
	}
	if s.Params > maxParams {
		return failed(limitExceeded, "a statement is limited to %d parameters", maxParams)
	}
	if err := c.prepare(s, m.ParameterOIDs); err != nil {
		return err
	}
	c.statements[m.Name] = s
	c.send(&pgproto3.ParseComplete{})
	return nil
}

// prepare checks a statement, and finds the types of its parameters and columns.
func (c *conn) prepare(s *statement, declared []pg.OID) error {
	s.params = slices.Repeat([]param{{oid: pg.Text}}, max(s.Params, len(declared)))
	like := make([]any, len(s.params))
	for i, oid := range declared {
		if oid == 0 || oid == pg.Unknown {
			continue
		}
		t, ok := holderOf(oid)
		if !ok {
			return failed(unsupported, "parameter $%d: the type with OID %d is not supported", i+1, oid)
		}
		s.params[i].oid, like[i] = oid, vec.NullOf(t)
	}
	if !c.hasPlan(s) {
		return nil
	}
	j := c.newJob()
	defer j.stop(nil)
	err := c.attend(j, func() (err error) {
		s.plan, err = c.session.Prepare(j.ctx, s.Text, like[:s.Params]...)
		return err
	})
	if err != nil {
		return s.locate(err)
	}
	for i, inferred := range s.plan.Params() {
		if inferred.Name != "" {
			return failed(unsupported, "the protocol has no named parameters; write $1 in place of $%s", inferred.Name)
		}
		if like[i] == nil {
			s.params[i].inferred = engineType(inferred.Type)
			s.params[i].oid, _ = pg.Of(s.params[i].inferred)
		}
	}
	s.columns = columnsOf(s.plan.Columns())
	if slices.ContainsFunc(s.params, func(p param) bool { return p.oid == pg.Numeric }) { // each value has a scale of its own
		for i := range s.columns {
			s.columns[i].modifier = pg.NoModifier
		}
	}
	return nil
}

// hasPlan reports whether a statement may have parameters or rows. Any other is checked when it runs.
func (c *conn) hasPlan(s *statement) bool {
	switch s.Command.(type) {
	case *sql.Insert, *sql.Update, *sql.Delete, *sql.Merge:
		return true
	}
	return s.Params > 0 || c.isQuery(s)
}

func (c *conn) statementNamed(name string) (*statement, error) {
	s := c.statements[name]
	if s == nil {
		return nil, failed(unknownStatement, "there is no prepared statement %q", name)
	}
	return s, c.allows(s.Command)
}

func (c *conn) portalNamed(name string) (*portal, error) {
	p := c.portals[name]
	if p == nil {
		return nil, failed(unknownPortal, "there is no portal %q", name)
	}
	return p, c.allows(p.Command)
}

// formats says which of some values are in binary: none, all or each.
type formats []int16

func (f formats) check(n int, what string) error {
	if len(f) > 1 && len(f) != n {
		return failed(protocolViolation, "Bind has %d formats for %d %s", len(f), n, what)
	}
	if slices.ContainsFunc(f, func(code int16) bool { return code != pgproto3.TextFormat && code != pgproto3.BinaryFormat }) {
		return failed(invalidValue, "a format must be 0 for text or 1 for binary")
	}
	return nil
}

func (f formats) of(i int) int16 {
	if len(f) == 0 {
		return pgproto3.TextFormat
	}
	return f[min(i, len(f)-1)]
}

func (c *conn) bind(m *pgproto3.Bind) error {
	if m.DestinationPortal == "" {
		c.closePortal("")
	}
	s, err := c.statementNamed(m.PreparedStatement)
	switch {
	case err != nil:
		return err
	case c.portals[m.DestinationPortal] != nil:
		return failed(duplicatePortal, "there is already a portal %q", m.DestinationPortal)
	case len(c.portals) >= maxPortals:
		return failed(limitExceeded, "a connection is limited to %d portals", maxPortals)
	case len(m.Parameters) != len(s.params):
		return failed(protocolViolation, "Bind has %d parameters, but the statement has %d", len(m.Parameters), len(s.params))
	}
	given := formats(m.ParameterFormatCodes)
	if err := given.check(len(s.params), "parameters"); err != nil {
		return err
	}
	args := make([]any, s.Params)
	for i := range args {
		if args[i], err = s.params[i].decode(m.Parameters[i], given.of(i) == pgproto3.BinaryFormat, c.zone); err != nil {
			return within(err, "parameter $%d", i+1)
		}
	}
	if wanted := formats(m.ResultFormatCodes); len(s.columns) > 0 {
		if err := wanted.check(len(s.columns), "columns"); err != nil {
			return err
		}
	}
	c.portals[m.DestinationPortal] = &portal{statement: s, shape: s.shape, job: c.newJob(), args: args, formats: m.ResultFormatCodes}
	c.send(&pgproto3.BindComplete{})
	return nil
}

func (c *conn) describe(m *pgproto3.Describe) error {
	switch m.ObjectType {
	case 'S':
		return c.describeStatement(m.Name)
	case 'P':
		return c.describePortal(m.Name)
	}
	return failed(protocolViolation, "Describe is of a statement or a portal, not %q", m.ObjectType)
}

func (c *conn) describeStatement(name string) error {
	s, err := c.statementNamed(name)
	if err != nil {
		return err
	}
	oids := make([]pg.OID, len(s.params))
	for i, p := range s.params {
		oids[i] = p.oid
	}
	c.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
	c.sendColumns(&s.shape, nil)
	return nil
}

// describePortal starts a query whose columns the client has not been told of, since the values
// of its parameters may settle their types.
func (c *conn) describePortal(name string) error {
	p, err := c.portalNamed(name)
	if err != nil {
		return err
	}
	if p.state == fresh && p.Params > 0 && c.isQuery(p.statement) && (!p.described || p.columns == nil) {
		p.shape = shape{}
		if err := c.attend(p.job, func() error { return c.start(p) }); err != nil {
			c.closePortal(name)
			return err
		}
	}
	if c.sendColumns(&p.shape, p.formats); p.statement.columns != nil { // JDBC asks only of a statement's first portals
		p.statement.shape = p.shape
	}
	return nil
}

func (c *conn) execute(m *pgproto3.Execute) error {
	p, err := c.portalNamed(m.Portal)
	if err != nil {
		return err
	}
	alone := false
	if c.block == noBlock && p.state == fresh && c.changes(p.statement) {
		// Nothing is owed to the client before a Sync or a Flush, so it is safe to wait.
		next, err := c.await(c.ctx, c.patience)
		if err != nil {
			return err
		}
		alone = next == 'S'
	}
	if err = c.run(p, max(int(int32(m.MaxRows)), 0), alone); err != nil {
		c.closePortal(m.Portal)
	}
	return err
}

func (c *conn) close(m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'S':
		delete(c.statements, m.Name)
	case 'P':
		c.closePortal(m.Name)
	default:
		return failed(protocolViolation, "Close is of a statement or a portal, not %q", m.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}

func (c *conn) closePortal(name string) {
	if p := c.portals[name]; p != nil {
		p.close()
		delete(c.portals, name)
	}
}

func (c *conn) closePortals() {
	for name := range c.portals {
		c.closePortal(name)
	}
}
