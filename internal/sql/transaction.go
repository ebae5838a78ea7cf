package sql

import (
	"cmp"
	"strconv"
	"strings"
)

// Control is BEGIN, SET TRANSACTION, COMMIT or ROLLBACK, or with a Savepoint, SAVEPOINT, RELEASE or ROLLBACK TO.
type Control struct {
	Savepoint           string
	Word                string
	ReadOnly, ReadWrite bool
	Offset              int
}

func (*Control) command() {}

var controlWords = map[string]string{
	"BEGIN": "BEGIN", "START": "BEGIN", "COMMIT": "COMMIT", "END": "COMMIT", "ROLLBACK": "ROLLBACK", "ABORT": "ROLLBACK",
	"SAVEPOINT": "SAVEPOINT", "RELEASE": "RELEASE",
}

func (p *parser) startsControl() bool {
	return controlWords[strings.ToUpper(p.spelling(0))] != "" || p.at("SET", "TRANSACTION")
}

func (p *parser) control() Command {
	c := &Control{Offset: p.offset(), Word: cmp.Or(controlWords[p.keyword()], "SET TRANSACTION")}
	if c.Word != "SAVEPOINT" && c.Word != "RELEASE" {
		_ = p.accept("TRANSACTION") || p.accept("WORK")
	}
	if c.Word == "ROLLBACK" && p.accept("TO") {
		c.Word = "ROLLBACK TO"
	}
	switch c.Word {
	case "BEGIN", "SET TRANSACTION":
		c.ReadOnly, c.ReadWrite = p.transactionModes()
	case "SAVEPOINT", "RELEASE", "ROLLBACK TO":
		_ = p.isName(1) && p.accept("SAVEPOINT")
		c.Savepoint = p.name("the name of a savepoint").Text
	}
	return c
}

// transactionModes accepts the levels of isolation that a snapshot satisfies.
func (p *parser) transactionModes() (readOnly, readWrite bool) {
	for ; p.is(0, "READ", "ISOLATION", "DEFERRABLE", "NOT"); p.accept(",") {
		if p.accept("DEFERRABLE") || p.accept("NOT", "DEFERRABLE") { // which matters only to SERIALIZABLE
			continue
		}
		if p.accept("ISOLATION", "LEVEL") {
			p.refuse("the isolation level ", "SERIALIZABLE")
			if !p.accept("READ", "COMMITTED") && !p.accept("READ", "UNCOMMITTED") && !p.accept("SNAPSHOT") {
				p.expect("REPEATABLE", "READ")
			}
		} else if readOnly = p.accept("READ", "ONLY"); !readOnly {
			p.expect("READ", "WRITE")
			readWrite = true
		}
	}
	return readOnly, readWrite && !readOnly
}

// characteristics reads the standard's way to set the modes of the transactions to come.
func (p *parser) characteristics() Command {
	p.expect("AS", "TRANSACTION")
	offset := p.offset()
	if readOnly, readWrite := p.transactionModes(); readOnly || readWrite {
		return &Setting{Ident{"default_transaction_read_only", offset}, &Expr{Kind: String, Offset: offset, Text: strconv.FormatBool(readOnly)}}
	}
	return new(Nothing)
}
