package sql

import (
	"regexp"
	"strings"
)

// PostgresSchema is the schema that PostgreSQL's clients write before built-in tables,
// functions, types, operators and collations.
const PostgresSchema = "pg_catalog"

// builtinSchema passes over that schema before the name of a function.
func (p *parser) builtinSchema() {
	if p.is(1, ".") && p.is(3, "(") && (p.at(PostgresSchema) || p.at("information_schema") && strings.HasPrefix(p.spelling(2), "_pg_")) {
		p.i += 2
	}
}

// plainOperator makes OPERATOR(pg_catalog.x), if it comes next, into x.
func (p *parser) plainOperator() {
	if p.at("OPERATOR", "(", PostgresSchema, ".") && p.kind(4) == tokSymbol && p.is(5, ")") {
		p.i += 5
		p.tokens[p.i].start, p.tokens[p.i].end = p.tokens[p.i-1].start, p.tokens[p.i-1].end
	}
}

// spacedSetting returns the name of a setting that comes next in several words, and passes all but the last.
func (p *parser) spacedSetting() string {
	switch {
	case p.at("TIME", "ZONE"):
		p.i++
		return "timezone"
	case p.at("TRANSACTION", "ISOLATION", "LEVEL"):
		p.i += 2
		return "transaction_isolation"
	}
	return ""
}

// Discard is DISCARD ALL or DEALLOCATE ALL.
type Discard struct{ Everything bool }

func (*Discard) command() {}

// ParseServed is Parse with the statements that are about a connection, which a server carries out itself.
func ParseServed(text string) ([]Statement, error) { return parseScript(text, (*parser).served) }

func (p *parser) served() Command {
	p.refuseHexBytes()
	switch {
	case p.at("COPY") && p.transfers():
		return p.transfer()
	case p.accept("DISCARD", "ALL"):
		return &Discard{Everything: true}
	case p.accept("DEALLOCATE", "ALL"), p.accept("DEALLOCATE", "PREPARE", "ALL"):
		return &Discard{}
	}
	return p.command()
}

var hexBytes = regexp.MustCompile(`^[Ee]?'\\+x[[:xdigit:]]{4,}'$`)

// refuseHexBytes looks through the next statement for '\x4142'::bytea. Drivers that write parameters
// into the SQL mean two bytes by that, and the cast would silently give three.
func (p *parser) refuseHexBytes() {
	for ahead := 0; p.kind(ahead) != tokEnd && !p.is(ahead, ";"); ahead++ {
		if p.kind(ahead) == tokString && p.is(ahead+1, "::") && p.is(ahead+2, "BYTEA") && hexBytes.MatchString(p.spelling(ahead)) {
			p.i += ahead
			p.instead("PostgreSQL's hexadecimal text for bytea", `\x before each byte, or have the driver send a parameter`)
		}
	}
}
