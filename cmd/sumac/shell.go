package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/reeflective/readline"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/format"
)

// shell is a session at a terminal.
type shell struct {
	*session
	paging  bool
	file    string // that .output names
	written bool   // the file has a result
	depth   int    // of .read
}

// runShell reads and runs statements until the user leaves.
func runShell(s *settings) (err error) {
	if s.output != "" {
		return usagef("-o needs SQL to run; in the shell, use .output or COPY (...) TO 'file'")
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

	sh, editor := &shell{session: x, paging: true}, newEditor(x.db)
	editor.Prompt.Primary(func() string {
		if x.inTransaction() {
			return "sumac*> "
		}
		return prompt
	})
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
		switch stop, err := sh.obey(line); {
		case stop:
			return context.Canceled
		case errors.Is(err, errQuit):
			return nil
		case errors.Is(err, context.Canceled):
			fmt.Fprintln(os.Stderr, "\rcancelled")
		case err != nil:
			report(err)
		}
	}
}

// obey runs one entry. An interrupt cancels it, and the other stopSignals the shell too.
func (sh *shell) obey(entry string) (stop bool, err error) {
	ending, release := signal.NotifyContext(context.Background(), stopSignals()[1:]...)
	defer release()
	ctx, cancel := signal.NotifyContext(ending, os.Interrupt)
	defer cancel()
	if name, argument := splitCommand(entry); name != "" {
		err = sh.command(ctx, name, argument)
	} else {
		err = sh.run(ctx, entry)
	}
	return ending.Err() != nil, err
}

// changes says what each kind of statement does to the rows that it counts.
var changes = map[string]string{"INSERT": "inserted", "UPDATE": "updated", "DELETE": "deleted", "MERGE": "changed", "COPY": "written"}

// run runs statements, and shows the result of each or how many rows it changed.
func (sh *shell) run(ctx context.Context, sql string) error {
	first, before := verbs(sql), sh.finished
	if first == nil {
		return nil
	}
	return sh.statements(ctx, sql, func(rows *sumac.Rows) error {
		if len(rows.Columns()) > 0 {
			return sh.show(rows)
		}
		verb, n := first[min(sh.finished-before, len(first)-1)], rows.Affected()
		change := changes[verb]
		if change == "" && n > 0 {
			change = map[bool]string{true: "stored", false: "changed"}[verb == "CREATE"]
		}
		if change != "" {
			sh.status.end()
			fmt.Printf("%d %s %s\n", n, map[bool]string{true: "row", false: "rows"}[n == 1], change)
		}
		return nil
	})
}

func (sh *shell) show(rows *sumac.Rows) error {
	switch {
	case sh.file != "":
		return sh.save(rows)
	case !sh.paging:
		return sh.write(rows)
	}
	p := newPager(sh.status.yieldTo(os.Stdout))
	return p.finish(rows.Write(p, sh.layout()))
}

func newEditor(db *sumac.DB) *readline.Shell {
	editor := readline.NewShell()
	editor.AcceptMultiline = func(line []rune) bool {
		text := string(line)
		name, _ := splitCommand(text)
		return strings.TrimSpace(text) == "" || name != "" || sumac.Complete(text)
	}
	var keywords map[string]bool
	if wantsColor() {
		keywords = map[string]bool{}
		for _, keyword := range db.Names().Keywords {
			keywords[keyword] = true
		}
	}
	editor.SyntaxHighlighter = func(line []rune) string { return decorate(string(line), keywords) }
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
		file, _ := readline.NewHistoryFromFile(path) // one that does not exist yet is empty
		editor.History.Add("history", &history{History: file, whole: map[int]string{}})
	}
	return editor
}

// history keeps the secrets of URLs out of a history file. Until the shell ends, their
// entries are recalled whole.
type history struct {
	readline.History
	whole map[int]string
}

func (h *history) Write(entry string) (int, error) {
	n, err := h.History.Write(format.Redact(entry))
	if entry = strings.TrimSpace(entry); entry != "" {
		h.whole[h.Len()-1] = entry
	}
	return n, err
}

func (h *history) GetLine(i int) (string, error) {
	if entry, ok := h.whole[i]; ok {
		return entry, nil
	}
	return h.History.GetLine(i)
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
