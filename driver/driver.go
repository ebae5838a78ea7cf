// Package driver registers Sumac with database/sql under the name "sumac".
//
// The data source is the folder that holds the tables, or empty or ":memory:" to keep
// them in memory. Options may follow, as in "dir?threads=2&memory=512MB&read_only=true";
// the others are timeout and temp_dir.
//
// All connections of one sql.DB share one database, and each is a sumac.Session. A TEMP table
// is a connection's own while a sql.Conn or a sql.Tx holds that, and is shared from when it goes
// back to the pool. Transactions have snapshot isolation; a Commit that fails with a
// sumac.ConflictError can be tried again.
//
// Values arrive in the types of database/sql. Those that it has no exact type
// for arrive as text: DECIMAL, a HUGEINT past 64 bits, TIME, INTERVAL and nested types.
// Scan a DECIMAL into a sumac.Decimal or a string to keep every digit.
package driver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"

	"github.com/sumac/sumac"
)

func init() { sql.Register("sumac", sumacDriver{}) }

// NewConnector lets sql.OpenDB use a database that has options or registered
// data. Closing the sql.DB leaves db open.
func NewConnector(db *sumac.DB) driver.Connector { return &connector{db: db} }

type sumacDriver struct{}

// Open is for callers that bypass sql.DB: the connection has a database to itself.
func (d sumacDriver) Open(source string) (driver.Conn, error) {
	c, err := d.open(source)
	if err != nil {
		return nil, err
	}
	defer func() { _ = c.leave() }() // closing a database cannot fail
	return c.Connect(context.Background())
}

func (d sumacDriver) OpenConnector(source string) (driver.Connector, error) {
	c, err := d.open(source)
	if err != nil {
		return nil, err
	}
	return &owningConnector{connector: c}, nil
}

func (sumacDriver) open(source string) (*connector, error) {
	given, err := options(source)
	if err != nil {
		return nil, err
	}
	db, err := sumac.Open(given...)
	if err != nil {
		return nil, err
	}
	c := &connector{db: db, owner: true}
	c.users.Store(1)
	return c, nil
}

type connector struct {
	db    *sumac.DB
	owner bool
	// users counts the connections and an owningConnector. The last to close closes an
	// owned database, since sql.DB.Close does not wait for connections with open rows.
	users atomic.Int64
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s, err := c.db.Session()
	if err != nil {
		return nil, err
	}
	c.users.Add(1)
	return &conn{connector: c, session: s}, nil
}

func (*connector) Driver() driver.Driver { return sumacDriver{} }

func (c *connector) leave() error {
	if c.users.Add(-1) == 0 && c.owner {
		return c.db.Close()
	}
	return nil
}

// An owningConnector is closed by its sql.DB.
type owningConnector struct {
	*connector
	closed atomic.Bool
}

func (c *owningConnector) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	return c.leave()
}
