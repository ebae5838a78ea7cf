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
	// readOnly is of the open transaction, and readOnlyByDefault of those to come.
	readOnly, readOnlyByDefault bool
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

func (c *conn) beginTransaction(kind block, readOnly bool) error {
	if c.block == noBlock {
		begin := "BEGIN"
		if readOnly {
			begin += " READ ONLY"
		}
		if _, err := c.session.Exec(c.ctx, begin); err != nil {
			return err
		}
	}
	c.block, c.readOnly = kind, readOnly
	return nil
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
	switch {
	case c.block == noBlock && c.readOnlyByDefault, c.block != noBlock && c.readOnly:
		return failed(readOnlyTransaction, "the transaction is READ ONLY")
	case c.block == noBlock && !alone:
		return c.beginTransaction(implicitBlock, false)
	}
	return nil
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
		return tag, c.beginTransaction(explicitBlock, command.ReadOnly || c.readOnlyByDefault && !command.ReadWrite)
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

func (c *conn) setCharacteristics(command *sql.Characteristics) {
	mode := &c.readOnly
	if command.Session {
		mode = &c.readOnlyByDefault
	} else if c.block != explicitBlock {
		c.tell("WARNING", failed(noTransaction, "SET TRANSACTION has no effect outside a transaction"))
		return
	}
	*mode = command.ReadOnly || *mode && !command.ReadWrite
}
