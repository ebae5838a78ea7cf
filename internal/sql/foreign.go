package sql

import (
	"cmp"
	"strings"

	"github.com/sumac/sumac/internal/fault"
)

// A foreignForm is something that the standard or another engine has, and this parser does not.
// These are looked for only where parsing has failed, so none takes a word from valid SQL.
type foreignForm struct {
	spellings string // separated by commas. A * stands for any token, and a > goes before the one at which parsing fails
	name      string // the spelling, if empty
	advice    string
}

var foreignForms = []foreignForm{
	{spellings: "> FOR SHARE, > FOR NO KEY UPDATE, > FOR KEY SHARE, > FOR SYSTEM_TIME, START > WITH, CONNECT > BY"},
	{spellings: "FROM > ONLY, ROWS > FROM, > OUTER APPLY, CROSS > APPLY, > CROSS APPLY, UNION > CORRESPONDING, GROUP BY > DISTINCT"},
	{spellings: "> USING KEY, > SEARCH DEPTH, > SEARCH BREADTH, > WITH NO DATA, > ON OVERFLOW, NEXT VALUE > FOR, COLLATION > FOR"},
	{spellings: "IS > JSON, IS NOT > JSON, IS > NORMALIZED, IS NOT > NORMALIZED, IS > DOCUMENT, IS NOT > DOCUMENT, IS > OF, IS NOT > OF, AT > LOCAL"},
	{spellings: "BETWEEN ASYMMETRIC >, OVERLAPS >, OPERATOR > (, KEEP > (, > UNIQUE ( SELECT, INSERT > OVERWRITE, INDEX CONCURRENTLY >"},
	{spellings: "EXPLAIN > VERBOSE, EXPLAIN > QUERY PLAN, SHOW > CREATE, SHOW COLUMNS > FROM, SHOW TABLES > FROM, VACUUM > FULL, VACUUM ANALYZE >"},
	{spellings: "TO > STDOUT, FROM > STDIN, TO > PROGRAM, FROM > PROGRAM, COPY > FROM DATABASE, > OWNER TO, CREATE > UNLOGGED, CREATE > EXTERNAL, CREATE > RECURSIVE"},
	{spellings: "EXPLAIN ( > FORMAT, EXPLAIN ( > ANALYZE, EXPLAIN ( > VERBOSE, EXPLAIN ( > COSTS", name: "EXPLAIN with a list of options"},
	{spellings: "MATCH_RECOGNIZE ( >", name: "MATCH_RECOGNIZE"},
	{spellings: "AT ( VERSION >, AT ( TIMESTAMP >", name: "reading an earlier version of a table"},
	{spellings: "> PERCENT ROWS, > PERCENT ROW", name: "FETCH by percentage"},
	{spellings: ") > CYCLE", name: "CYCLE"},
	{spellings: "AS ( > INSERT, AS ( > UPDATE, AS ( > DELETE, AS ( > MERGE", name: "a change inside a WITH query"},
	{spellings: ") > INHERITS, ) > ENGINE, ) > WITH (", name: "a storage clause"},
	{spellings: "ON * > USING * (", name: "an index method"},
	{spellings: "FROM FIRST OVER ( >, FROM LAST OVER ( >", name: "FROM FIRST or FROM LAST"},
	{spellings: "INTERVAL * > TO", name: "an INTERVAL with a range of fields"},
	{spellings: "AS * > FORMAT", name: "CAST with FORMAT", advice: "strptime or strftime"},
	{spellings: "BY * > USING", name: "ORDER BY ... USING", advice: "ASC or DESC"},
	{spellings: "USING ( * ) > AS", name: "an alias for USING"},
	{spellings: "LIMIT * > COMMA", name: "LIMIT with a comma", advice: "LIMIT count OFFSET skipped"},
	{spellings: "MINUS > SELECT", name: "MINUS", advice: "EXCEPT"},
	{spellings: "STAR EXCEPT ( >", name: "* EXCEPT", advice: "* EXCLUDE (column)"},
	{spellings: "> LATERAL VIEW", advice: "unnest(list)"},
	{spellings: "SORT > BY, CLUSTER > BY, DISTRIBUTE > BY", advice: "ORDER BY"},
	{spellings: "RLIKE >, REGEXP >, > NOT RLIKE, > NOT REGEXP", advice: "regexp_matches(text, pattern)"},
	{spellings: "* DIV >", name: "DIV", advice: "//"},
	{spellings: "* MOD >", name: "MOD as an operator", advice: "%"},
	{spellings: "> | GREATER", name: "the operator |>", advice: "a subquery"},
	{spellings: "> SEPARATOR", advice: "string_agg(text, separator)"},
	{spellings: "json_object ( * > VALUE, json_object ( * > :", name: "json_object with VALUE or a colon", advice: "json_object(key, value)"},
	{spellings: "INSERT > IGNORE, > ON DUPLICATE KEY", advice: "ON CONFLICT"},
	{spellings: "TABLE * ( > LIKE", name: "CREATE TABLE (LIKE ...)", advice: "CREATE TABLE name AS FROM other LIMIT 0"},
	{spellings: "> CSV HEADER, WITH > CSV, WITH > DELIMITER, * > DELIMITER", name: "an option of COPY outside parentheses", advice: "(FORMAT csv, HEADER)"},
	{spellings: "FROM * > :", name: "an alias before a table", advice: "table AS alias"},
}

// spelledOut has the words for the tokens that a spelling cannot hold as they are.
var spelledOut = map[string]string{"COMMA": ",", "STAR": "*", "GREATER": ">"}

// refuseForeign fails if the next token, which is unexpected, belongs to a foreign form.
func (p *parser) refuseForeign() {
	ends := p.kind(0) == tokEnd || p.is(0, ")", ";")
	for _, form := range foreignForms {
		for spelling := range strings.SplitSeq(form.spellings, ", ") {
			before, after, _ := strings.Cut(spelling, ">")
			words, back := strings.Fields(before+" "+after), len(strings.Fields(before))
			if p.err != nil || back > p.i || ends && after == "" && words[back-1] != "(" || !p.spells(-back, words) {
				continue
			}
			message := cmp.Or(form.name, strings.TrimSuffix(strings.Join(words, " "), " (")) + " is not supported"
			if form.advice != "" {
				message += "; write " + form.advice
			}
			p.fail(fault.New(fault.Unsupported, "%s", message).At(p.offset()))
		}
	}
}

func (p *parser) spells(from int, words []string) bool {
	for i, word := range words {
		if word != "*" && !p.is(from+i, cmp.Or(spelledOut[word], word)) {
			return false
		}
	}
	return true
}
