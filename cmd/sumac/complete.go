package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/arrowio"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/xlsx"
)

// These bound the search for the column names of a file.
const (
	headerBytes    = 64 << 10
	headerPatience = time.Second
)

// complete takes the text on each side of the cursor, and returns the word or
// path that is being typed and what it may become.
func complete(db *sumac.DB, before, after string) (prefix string, candidates []string) {
	name, argument := splitCommand(before + "x") // which stands for the rest of the word
	if prefix = strings.TrimSuffix(argument, "x"); name != "" && !strings.Contains(prefix, "'") {
		if argument == "" {
			prefix = strings.TrimSpace(before)
			name = ""
		}
		return prefix, matching(prefix, commandWords(db, name, prefix))
	}
	var last string
	var kind tokenKind
	for kind, last = range tokens(before) { //nolint:revive // only the last is wanted
	}
	switch {
	case kind == comment:
		return "", nil
	case kind == literal && isOpen(last):
		closing := map[bool]string{false: "'"}[strings.HasPrefix(after, "'")]
		return last[1:], matching(last[1:], paths(last[1:], "'", closing))
	}
	// A name may have steps: a table's alias, a struct and its fields.
	prefix = before[len(strings.TrimRightFunc(before, func(r rune) bool { return r == '.' || isNameRune(r) })):]
	if kind == quotedName && isOpen(last) {
		prefix = last
	}
	names := db.Names()
	columns := slices.Concat(fileColumns(strings.TrimSuffix(before, prefix)+after), quoteNames(names.Columns))
	for _, table := range names.Tables {
		if strings.Contains(strings.ToLower(before+after), strings.ToLower(table)) {
			columns = append(columns, columnsOf(db, quoteName(table))...)
		}
	}
	candidates = slices.Concat(columns, quoteNames(names.Tables))
	if prefix != "" {
		for _, name := range names.Functions {
			candidates = append(candidates, name+"(")
		}
		candidates = append(candidates, names.Keywords...)
	}
	candidates = matching(prefix, candidates)
	if _, rest, qualified := strings.Cut(prefix, "."); qualified && len(candidates) == 0 {
		return rest, matching(rest, columns)
	}
	return prefix, candidates
}

// commandWords returns what may follow a command, or with no name, the commands.
func commandWords(db *sumac.DB, name, typed string) (words []string) {
	switch name {
	case "":
		for _, c := range commands() {
			words = append(words, c.names[0])
		}
	case ".read", ".output", `\i`, `\o`:
		return paths(typed, "", "")
	case ".mode", ".format":
		return slices.DeleteFunc(slices.Clone(formats), isBinary)
	case ".timer", ".pager":
		return []string{"on", "off"}
	case ".help":
		return db.Names().Functions
	case ".schema", `\d`:
		return quoteNames(db.Names().Tables)
	}
	return words
}

func quoteNames(names []string) (quoted []string) {
	for _, name := range names {
		quoted = append(quoted, quoteName(name))
	}
	return quoted
}

func isNameRune(r rune) bool {
	return r == '_' || r == '"' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

func quoteName(name string) string {
	odd := func(r rune) bool { return r == '"' || !isNameRune(r) }
	if name == "" || strings.ContainsFunc(name, odd) || unicode.IsDigit(rune(name[0])) {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return name
}

// matching returns the candidates that start with prefix in any letter case,
// sorted and each once.
func matching(prefix string, candidates []string) []string {
	prefix = strings.ToLower(prefix)
	candidates = slices.DeleteFunc(candidates, func(c string) bool { return c != printable(c) || !strings.HasPrefix(strings.ToLower(c), prefix) })
	slices.Sort(candidates)
	return slices.Compact(candidates)
}

// paths lists the folder that a partly typed path is in, with any quote in a name
// doubled, and with closing after the name of a file.
func paths(typed, quote, closing string) (found []string) {
	dir, base := filepath.Split(typed)
	folder := expandHome(strings.ReplaceAll(dir, quote+quote, quote))
	entries, _ := os.ReadDir(filepath.Clean(folder)) // an unreadable folder offers nothing
	for _, entry := range entries {
		name, end := entry.Name(), closing
		if base == "" && strings.HasPrefix(name, ".") {
			continue
		}
		if info, err := os.Stat(folder + name); err == nil && info.IsDir() {
			end = "/"
		}
		found = append(found, dir+strings.ReplaceAll(name, quote, quote+quote)+end)
	}
	return found
}

// fileColumns returns the columns of the local files, folders and patterns that sql
// quotes. It uses a database of its own, whose notices do not disturb the editor, and
// which has no URLs: a key press contacts no server.
func fileColumns(sql string) (names []string) {
	open := func(source string, opts ...sumac.Option) []string {
		db, err := sumac.Open(append(opts, arrowio.WithArrow(), xlsx.WithWorkbooks())...)
		if err != nil {
			return nil
		}
		defer func() { _ = db.Close() }() // it holds no tables
		return columnsOf(db, source)
	}
	for kind, text := range tokens(sql) {
		if kind != literal || isOpen(text) {
			continue
		}
		path := expandHome(unquoted(text))
		var found []string
		switch info, err := os.Stat(path); {
		case err == nil && info.Mode().IsRegular():
			// A text file is read to its end to settle its types, so try its start alone.
			found = open("stdin", sumac.WithStdin(bytes.NewReader(firstLines(path))))
		case err == nil && !info.IsDir(), err != nil && !strings.Contains(path, "*"):
			continue
		}
		if found == nil {
			found = open(text)
		}
		names = append(names, found...)
	}
	return names
}

func firstLines(path string) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	head, _ := io.ReadAll(io.LimitReader(f, headerBytes)) // whatever was read will do
	_ = f.Close()
	return head[:bytes.LastIndexByte(head, '\n')+1]
}

// columnsOf returns the columns of a source and the fields inside them, as SQL, or
// none if that fails or is slow.
func columnsOf(db *sumac.DB, source string) (names []string) {
	ctx, cancel := context.WithTimeout(context.Background(), headerPatience)
	defer cancel()
	rows, err := db.Query(ctx, "FROM "+source+" LIMIT 0")
	if err != nil {
		return nil
	}
	defer rows.Close()
	var add func(name string, t types.Type)
	add = func(name string, t types.Type) {
		names = append(names, name)
		for _, field := range t.Fields() {
			add(name+"."+quoteName(field.Name), field.Type)
		}
	}
	for _, column := range rows.Columns() {
		// The fields of a file's structs are columns named a.b, which need no quotes.
		name := quoteName(column.Name)
		if steps := strings.Split(column.Name, "."); slices.Equal(steps, quoteNames(steps)) {
			name = column.Name
		}
		t, _ := types.Parse(column.Type.String()) // a type that it does not know has no fields to offer
		add(name, t)
	}
	return names
}
