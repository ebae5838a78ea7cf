package server

import (
	"context"

	"github.com/sumac/sumac/internal/sql"
)

// block is the kind of transaction that a connection is in.
type block uint8

const (
	noBlock       block = iota
	implicitBlock       // that of several statements in one message, or before one Sync
	explicitBlock       // from BEGIN
)

// transaction is the protocol's view of the session's.
type transaction struct {
	block   block
	aborted bool
}

func (t *transaction) status() byte {
	switch {
	case t.block == noBlock:
		return 'I'
	case t.aborted:
		return 'E'
	}
	return 'T'
}

// allows refuses what a failed transaction cannot run.
func (t *transaction) allows(command sql.Command) error {
	switch c := command.(type) {
	case nil:
		return nil
	case *sql.Control:
		if c.Word == "COMMIT" || c.Word == "ROLLBACK" || c.Word == "ROLLBACK TO" {
			return nil
		}
	}
	if t.aborted {
		return errAborted
	}
	return nil
}

// beginTransaction takes over the implicit transaction, if that is open.
func (c *conn) beginTransaction(kind block, mode string) error {
	start := "BEGIN"
	if c.block != noBlock {
		start = "SET TRANSACTION"
	}
	_, err := c.session.Exec(c.ctx, start+mode)
	if err == nil {
		c.block = kind
	}
	return err
}

// endTransaction leaves none open, even if it fails.
func (c *conn) endTransaction(word string) error {
	c.closePortals()
	c.block, c.aborted = noBlock, false
	_, err := c.session.Exec(context.WithoutCancel(c.ctx), word)
	return err
}

// beforeChange starts the implicit transaction, unless the statement is alone in it. It is then
// its own transaction to the engine, and so waits for other writers and never fails for a conflict.
func (c *conn) beforeChange(alone bool) error {
	if c.block != noBlock || alone {
		return nil
	}
	return c.beginTransaction(implicitBlock, "")
}

// control carries out a statement about the transaction, and returns its tag. Like PostgreSQL,
// it only warns of a needless BEGIN, COMMIT or ROLLBACK.
func (c *conn) control(p *portal, command *sql.Control) (tag string, err error) {
	switch tag = command.Word; tag {
	case "BEGIN":
		if c.block == explicitBlock {
			c.tell("WARNING", failed(activeTransaction, "a transaction is open already"))
			return tag, nil
		}
		mode := ""
		if command.ReadOnly {
			mode = " READ ONLY"
		} else if command.ReadWrite {
			mode = " READ WRITE"
		}
		return tag, c.beginTransaction(explicitBlock, mode)
	case "SET TRANSACTION":
		if tag = "SET"; c.block != explicitBlock {
			c.tell("WARNING", failed(noTransaction, "SET TRANSACTION has no effect outside a transaction"))
			return tag, nil
		}
	case "COMMIT", "ROLLBACK":
		if c.block != explicitBlock {
			c.tell("WARNING", failed(noTransaction, "there is no transaction to %s", tag))
		}
		if c.aborted {
			tag = "ROLLBACK"
		}
		if c.block == noBlock {
			return tag, nil
		}
		return tag, c.endTransaction(tag)
	}
	if c.block != explicitBlock {
		return "", failed(noTransaction, "there is no transaction for %s; write BEGIN first", tag)
	}
	if _, err := c.session.Exec(p.ctx, p.Text); err != nil {
		return "", p.locate(err)
	}
	if tag == "ROLLBACK TO" {
		tag, c.aborted = "ROLLBACK", false
	}
	return tag, nil
}
