package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/output"
)

// command is a line that is meant for the shell itself.
type command struct {
	names           []string // the first is the one that help lists; the rest are other shells' habits
	argument, about string
	run             func(sh *shell, ctx context.Context, argument string) error
}

func commands() []command {
	return []command{
		{[]string{".tables", `\dt`}, "", "list the tables", (*shell).tables},
		{[]string{".schema", `\d`}, "[NAME]", "show the columns of a table or a 'file', or of every table", (*shell).schema},
		{[]string{".read", `\i`}, "FILE", "run the statements and commands in a file", (*shell).read},
		{[]string{".output", `\o`}, "[FILE]", "send results to a file, or again to the terminal", (*shell).redirect},
		{[]string{".mode", ".format"}, "[NAME]", "table, vertical, csv, tsv, json, jsonl, markdown or bars", (*shell).mode},
		{[]string{`\x`}, "", "switch between table and vertical", (*shell).flip},
		{[]string{".rows", ".maxrows"}, "N", "show at most N rows of a table or chart; 0 shows all", (*shell).rows},
		{[]string{".timer", `\timing`}, "on|off", "print each statement's time", toggle(func(sh *shell) *bool { return &sh.timer })},
		{[]string{".pager"}, "on|off", "page a result that is taller than the terminal", toggle(func(sh *shell) *bool { return &sh.paging })},
		{[]string{".help", `\?`, `\h`}, "[NAME]", "show this, or describe a function", (*shell).help},
		{[]string{".quit", ".exit", `\q`}, "", "leave; so does Ctrl-D", func(*shell, context.Context, string) error { return errQuit }},
	}
}

// errQuit ends the shell at the user's request.
var errQuit = errors.New("quit")

// splitCommand returns the name and the argument of a line meant for the shell, and no
// name for SQL. The words that a newcomer tries first work without the dot.
func splitCommand(line string) (name, argument string) {
	line = strings.Trim(strings.TrimRight(line, "; \t\r\n"), " \t\r\n")
	name, argument = line, ""
	if end := strings.IndexAny(line, " \t\r\n"); end >= 0 {
		name, argument = line[:end], strings.TrimSpace(line[end:])
	}
	switch name = strings.ToLower(name); {
	case strings.HasPrefix(name, "."), strings.HasPrefix(name, `\`):
		return name, argument
	case argument == "" && (name == "help" || name == "quit" || name == "exit"):
		return "." + name, ""
	}
	return "", ""
}

func (sh *shell) command(ctx context.Context, name, argument string) error {
	var known []string
	for _, c := range commands() {
		if known = append(known, c.names[0]); slices.Contains(c.names, name) {
			return c.run(sh, ctx, argument)
		}
	}
	return fmt.Errorf("unknown command %q%s", name, cmp.Or(fault.Suggest(name, known), "; .help lists them"))
}

// unquoted returns a path that may have been typed in quotes.
func unquoted(argument string) string {
	if n := len(argument); n > 1 && (argument[0] == '\'' || argument[0] == '"') && argument[n-1] == argument[0] {
		return strings.ReplaceAll(argument[1:n-1], argument[:1]+argument[:1], argument[:1])
	}
	return argument
}

func (sh *shell) tables(ctx context.Context, _ string) error { return sh.run(ctx, "SHOW TABLES") }

func (sh *shell) schema(ctx context.Context, name string) error {
	if name != "" {
		return sh.run(ctx, "DESCRIBE "+name)
	}
	tables := sh.db.Names().Tables
	if len(tables) == 0 {
		fmt.Println("There are no tables. For a file, try .schema 'sales.csv'")
	}
	for _, table := range tables {
		fmt.Println(printable(table))
		if err := sh.run(ctx, `DESCRIBE "`+strings.ReplaceAll(table, `"`, `""`)+`"`); err != nil {
			return err
		}
	}
	return nil
}

// read runs a file. A line is a command only where a statement could start.
func (sh *shell) read(ctx context.Context, argument string) error {
	const maxDepth = 16
	path := expandHome(unquoted(argument))
	if path == "" {
		return errors.New(".read takes the name of a file")
	} else if sh.depth == maxDepth {
		return fmt.Errorf(".read is nested %d deep; does %s read itself?", maxDepth, path)
	}
	text, err := readScriptFile(path)
	if err != nil {
		return err
	}
	sh.depth++
	defer func() { sh.depth-- }()
	start, end, lines := 0, 0, 0
	flush := func() error {
		// Blank lines in front keep the line numbers in messages those of the file.
		sql := strings.Repeat("\n", lines) + text[start:end]
		lines += strings.Count(text[start:end], "\n") + 1
		return sh.run(ctx, sql)
	}
	for line := range strings.Lines(text) {
		name, argument := splitCommand(line)
		if pending := text[start:end]; name != "" && (sumac.Complete(pending) || verbs(pending) == nil && sumac.Complete(pending+"\n;")) {
			if err := flush(); err != nil {
				return err
			}
			if err := sh.command(ctx, name, argument); err != nil {
				return err
			}
			start = end + len(line)
		}
		end += len(line)
	}
	return flush()
}

func (sh *shell) redirect(_ context.Context, argument string) error {
	if sh.file, sh.written = expandHome(unquoted(argument)), false; sh.file == "stdout" {
		sh.file = ""
	}
	return nil
}

// save writes a result to the file of .output, in the format of its extension or else
// of the mode. The first replaces the file, and those after it are added to its end.
func (sh *shell) save(rows *sumac.Rows) error {
	out := sumac.Output{EscapeFormulas: sh.escapeFormulas}
	name, appendable := output.FormatOf(sh.file)
	if out.Format = name; name == "" {
		out.Format = cmp.Or(sh.format, "table")
	}
	if !sh.written {
		err := rows.WriteFile(sh.file, out)
		sh.written = err == nil
		return err
	}
	if !appendable || isBinary(out.Format) || out.Format == "json" {
		return fmt.Errorf("%s holds one result; name another file with .output, or none", sh.file)
	}
	f, err := os.OpenFile(sh.file, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return errors.Join(rows.Write(f, out), f.Close())
}

func (sh *shell) mode(_ context.Context, name string) error {
	if name == "" {
		fmt.Println(cmp.Or(sh.format, "table"))
		return nil
	}
	name = strings.ToLower(name)
	name = cmp.Or(map[string]string{"line": "vertical", "box": "table", "duckbox": "table", "column": "table", "tabs": "tsv"}[name], name)
	if err := sh.checkFormat(name); err != nil {
		return err
	}
	sh.format = name
	return nil
}

func (sh *shell) flip(ctx context.Context, _ string) error {
	if sh.format == "vertical" {
		return sh.mode(ctx, "table")
	}
	return sh.mode(ctx, "vertical")
}

func (sh *shell) rows(_ context.Context, argument string) error {
	n, err := strconv.ParseUint(argument, 10, 31)
	if err != nil {
		return errors.New(".rows takes a number")
	}
	sh.maxRows = uint(n)
	return nil
}

func toggle(setting func(*shell) *bool) func(*shell, context.Context, string) error {
	return func(sh *shell, _ context.Context, argument string) error {
		on, ok := map[string]bool{"on": true, "off": false, "": !*setting(sh)}[strings.ToLower(argument)]
		if !ok {
			return fmt.Errorf("want on or off, not %q", argument)
		}
		*setting(sh) = on
		return nil
	}
}

const helpStart = `End each statement with a semicolon. Some to start with:

  FROM 'sales.csv' LIMIT 5;
  SUMMARIZE FROM 'sales.csv';
  SELECT shop, sum(amount) FROM 'sales.csv' GROUP BY shop;
  CREATE TABLE sales AS FROM 'sales.csv';

`

const helpEnd = `
Tab completes names and, inside quotes, paths. Up and Ctrl-R recall history.
Ctrl-C cancels the running query, or clears the line.
`

func (sh *shell) help(ctx context.Context, name string) error {
	if name != "" {
		return sh.describe(ctx, strings.ToLower(strings.TrimRight(name, "()")))
	}
	fmt.Print(helpStart)
	for _, c := range commands() {
		fmt.Printf("  %-17s%s\n", c.names[0]+" "+c.argument, c.about)
	}
	fmt.Print(helpEnd)
	return nil
}

// describe prints each form of a function.
func (sh *shell) describe(ctx context.Context, name string) error {
	rows, err := sh.db.Query(ctx, "SELECT signature || ' → ' || result, description FROM sumac_functions() WHERE name = ?", name)
	if err != nil {
		return err
	}
	defer rows.Close()
	found := false
	for ; rows.Next(); found = true {
		var signature, description string
		if err := rows.Scan(&signature, &description); err != nil {
			return err
		}
		fmt.Printf("%s\n    %s\n", printable(signature), printable(description))
	}
	if found || rows.Err() != nil {
		return rows.Err()
	}
	return fmt.Errorf("there is no function %q%s", name, fault.Suggest(name, sh.db.Names().Functions))
}
