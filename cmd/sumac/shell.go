package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/reeflective/readline"

	"github.com/sumac/sumac"
)

const shellHelp = `End each statement with a semicolon. Some to start with:

  FROM 'sales.csv' LIMIT 5;
  SUMMARIZE FROM 'sales.csv';
  SELECT shop, sum(amount) FROM 'sales.csv' GROUP BY shop;
  CREATE TABLE sales AS FROM 'sales.csv';
  SHOW TABLES;

  .format NAME    table, csv, tsv, json, jsonl, markdown or bars
  .rows N         show at most N rows of a table or chart; 0 shows all
  .timer on|off   print each statement's time
  .help           show this
  .quit           leave; so does Ctrl-D

Tab completes names and, inside quotes, paths. Up and Ctrl-R recall history.
Ctrl-C cancels the running query, or clears the line.
`

// errQuit ends the shell at the user's request.
var errQuit = errors.New("quit")

// runShell reads and runs statements until the user leaves.
func runShell(s *settings) (err error) {
	if s.output != "" {
		return usagef("-o needs SQL to run; in the shell, use COPY (...) TO 'file'")
	}
	if !isTerminal(os.Stdout) {
		return usagef("no SQL to run, and no terminal to show the shell on")
	}
	x, err := s.open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, x.db.Close()) }()

	// An interrupt that comes just after a query has ended must not end the shell.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)

	editor := newEditor(x.db)
	fmt.Printf("Sumac %s. End statements with ; and type .help for help.\n", buildVersion())
	for {
		line, err := editor.Readline()
		switch {
		case errors.Is(err, readline.ErrInterrupt):
			continue
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		switch err := x.obey(line); {
		case errors.Is(err, errQuit):
			return nil
		case errors.Is(err, context.Canceled):
			fmt.Fprintln(os.Stderr, "\rcancelled")
		case err != nil:
			report(err)
		}
	}
}

func newEditor(db *sumac.DB) *readline.Shell {
	editor := readline.NewShell()
	editor.Prompt.Primary(func() string { return "sumac> " })
	editor.AcceptMultiline = func(line []rune) bool {
		text := string(line)
		return strings.TrimSpace(text) == "" || shellCommand(text) != nil || sumac.Complete(text)
	}
	editor.Completer = func(line []rune, cursor int) readline.Completions {
		return offer(complete(db, string(line[:cursor]), string(line[cursor:])))
	}
	for name, on := range map[string]bool{
		"enable-bracketed-paste":       true, // a pasted tab is text, not a request to complete
		"completion-ignore-case":       true,
		"multiline-column":             false,
		"menu-complete-display-prefix": true, // list the candidates before choosing one
		// Together these three let text beyond ASCII be typed.
		"convert-meta": false,
		"input-meta":   true,
		"output-meta":  true,
	} {
		_ = editor.Config.Set(name, on) // never fails
	}
	if path := historyPath(); path != "" {
		editor.History.AddFromFile("history", path)
	}
	return editor
}

// offer hands the editor only the ASCII end of what was typed. It erases as many
// characters as a prefix has bytes, and would otherwise erase too many.
func offer(prefix string, candidates []string) readline.Completions {
	head := strings.TrimRightFunc(prefix, func(r rune) bool { return r <= unicode.MaxASCII })
	var rests []string
	for _, candidate := range candidates {
		if rest, ok := strings.CutPrefix(candidate, head); ok {
			rests = append(rests, rest)
		}
	}
	completions := readline.CompleteValues(rests...)
	completions.PREFIX = prefix[len(head):]
	return completions
}

// historyPath returns where history is kept, or nothing to keep it in memory.
func historyPath() string {
	if path, set := os.LookupEnv("SUMAC_HISTORY"); set {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".sumac_history")
}

// shellCommand returns the words of a line meant for the shell itself, and nil
// for SQL. The words that a newcomer tries first work without the dot.
func shellCommand(line string) []string {
	words := strings.Fields(strings.ToLower(strings.TrimRight(line, "; \t\r\n")))
	switch {
	case len(words) == 0:
		return nil
	case strings.HasPrefix(words[0], "."), strings.HasPrefix(words[0], `\`):
		return words
	case len(words) == 1 && (words[0] == "help" || words[0] == "quit" || words[0] == "exit"):
		return []string{"." + words[0]}
	}
	return nil
}

// obey runs one entry typed at the shell.
func (x *session) obey(line string) error {
	if words := shellCommand(line); words != nil {
		return x.set(words[0], strings.Join(words[1:], " "))
	}
	if strings.TrimSpace(line) == "" {
		return nil
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return x.script(ctx, line)
}

// set carries out a dot command.
func (s *settings) set(command, value string) error {
	switch command {
	case ".quit", ".exit", `\q`:
		return errQuit
	case ".help":
		fmt.Print(shellHelp)
	case ".format":
		if value == "" {
			return errors.New(".format takes a name; .help lists them")
		}
		if err := s.checkFormat(value); err != nil {
			return err
		}
		s.format = value
	case ".rows":
		n, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return errors.New(".rows takes a number")
		}
		s.maxRows = uint(n)
	case ".timer":
		if value != "on" && value != "off" {
			return errors.New(".timer takes on or off")
		}
		s.timer = value == "on"
	case ".tables", ".schema", `\d`, `\dt`:
		return errors.New("SHOW TABLES; lists the tables, and DESCRIBE name; the columns of one")
	default:
		return fmt.Errorf("unknown command %q; .help lists them", command)
	}
	return nil
}
