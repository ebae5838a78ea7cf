package sql

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
)

var commandWords = []string{
	"SELECT", "FROM", "WITH", "VALUES", "PIVOT", "DESCRIBE", "SUMMARIZE", "SHOW",
	"EXPLAIN", "CREATE", "INSERT", "DELETE", "DROP", "COPY",
	"UPDATE", "MERGE", "TRUNCATE", "ALTER", "BEGIN", "COMMIT", "ROLLBACK", "VACUUM",
}

func (p *parser) command() Command {
	if c := p.remembered(); c != nil {
		return c
	}
	if c := p.customary(); c != nil {
		return c
	}
	p.refuse("", "PRAGMA", "ATTACH", "DETACH", "USE", "CALL",
		"EXPORT", "IMPORT", "COMMENT", "GRANT", "REVOKE",
		"DECLARE", "FETCH", "CLOSE", "LISTEN", "NOTIFY", "DO", "LOCK", "REINDEX", "CLUSTER", "DISCARD", "REFRESH",
		"FORCE INSTALL", "REPLACE INTO", "RENAME TABLE", "OPTIMIZE")
	switch {
	case p.accept("EXPLAIN"):
		analyze := p.accept("ANALYZE") || p.accept("ANALYSE")
		p.refuse("EXPLAIN ", "CREATE", "INSERT", "UPDATE", "DELETE", "MERGE", "ALTER", "DROP", "COPY")
		return &Explain{Analyze: analyze, Query: p.query()}
	case p.accept("CREATE"):
		return p.create()
	case p.startsChange():
		return p.change()
	case p.startsControl():
		return p.control()
	case p.accept("TRUNCATE"):
		p.accept("TABLE")
		return &Delete{Target: Target{Table: p.tableName()}}
	case p.accept("ALTER"):
		return p.alter()
	case p.accept("VACUUM"):
		if p.isName(0) {
			return &Vacuum{p.tableName()}
		}
		return &Vacuum{}
	case p.accept("DROP"):
		return p.drop()
	case p.accept("SET", "SESSION", "CHARACTERISTICS"):
		return p.characteristics()
	case p.is(0, "SET", "RESET"):
		return p.setting(p.keyword() == "RESET")
	case p.accept("COPY"):
		return p.copy()
	case !p.at("(") && !p.is(0, queryWords...):
		p.unexpected("a statement" + fault.Suggest(p.spelling(0), commandWords))
	}
	return p.query()
}

// Nothing is a statement that asks for what is always so: that commits are on disk, statistics current, or a format known.
type Nothing struct{}

func (*Nothing) command() {}

// builtIn are the extensions of DuckDB's whose work needs none here.
var builtIn = []string{"parquet", "json", "icu", "httpfs", "aws", "excel", "arrow", "nanoarrow", "core_functions"}

// customary reads the statements that scripts for other engines have out of habit, or returns nil.
func (p *parser) customary() Command {
	switch {
	case p.at("PRAGMA") && p.is(2, "="):
		p.next()
		return p.setting(false)
	case p.accept("PRAGMA", "enable_progress_bar"), p.accept("PRAGMA", "disable_progress_bar"):
	case p.is(0, "INSTALL", "LOAD"):
		verb := p.keyword()
		if name := p.label(); !slices.Contains(builtIn, strings.ToLower(name.Text)) {
			p.fail(fault.New(fault.Unsupported, "%s %s is not supported: there are no extensions", verb, name.Text).At(name.Offset))
		}
	case p.accept("ANALYZE"):
		if p.isName(0) {
			p.tableName()
		}
	case !p.accept("CHECKPOINT") && !p.accept("FORCE", "CHECKPOINT"):
		return nil
	}
	return new(Nothing)
}

func (p *parser) copy() Command {
	c := &Copy{}
	var command Command = c
	if offset := p.offset(); p.accept("(") {
		c.Query = p.query()
		p.expect(")", "TO")
	} else {
		into := &Insert{Target: Target{Table: p.tableName()}, File: c}
		if p.at("(") {
			into.Columns = parenthesized(p, p.columnName)
		}
		if command = into; into.Columns != nil || p.at("FROM") {
			p.expect("FROM")
		} else {
			command, c.Query = c, selectAll(offset, &TableName{Name: into.Table})
			p.expect("TO")
		}
	}
	if p.kind(0) != tokString {
		p.unexpected("a path in single quotes")
	}
	c.Path = p.label()
	if p.accept("WITH") || p.at("(") {
		c.Options = parenthesized(p, p.copyOption)
	}
	return command
}

// copyOption reads NAME, NAME value or NAME = value. The columns of PARTITION_BY
// become a list of their names, so that every option is a constant.
func (p *parser) copyOption() *Expr {
	name := p.label()
	value := &Expr{Kind: Bool, Text: "true", Offset: name.Offset}
	switch equals := p.accept("="); {
	case p.accept("*"):
		value = &Expr{Kind: String, Text: "*", Offset: name.Offset}
	case p.at("(") && slices.Contains([]string{"partition_by", "force_quote"}, strings.ToLower(name.Text)):
		value = p.node(&Expr{Kind: List, Offset: p.offset()}, parenthesized(p, func() *Expr {
			column := p.label()
			return &Expr{Kind: String, Text: column.Text, Offset: column.Offset}
		})...)
	case equals || !p.is(0, ",", ")"):
		value = p.expr()
	}
	return p.node(&Expr{Kind: Named, Text: strings.ToLower(name.Text), Offset: name.Offset}, value)
}
