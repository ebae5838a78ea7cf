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
)

// These bound the search for the column names of a file.
const (
	headerBytes    = 64 << 10
	headerPatience = time.Second
)

// complete takes the text on each side of the cursor, and returns the word or
// path that is being typed and what it may become.
func complete(db *sumac.DB, before, after string) (prefix string, candidates []string) {
	// Text in single quotes is at the odd positions.
	pieces := strings.Split(before, "'")
	last := pieces[len(pieces)-1]
	if len(pieces)%2 == 0 {
		return last, matching(last, paths(last))
	}
	prefix = last[len(strings.TrimRightFunc(last, isNameRune)):]

	names := db.Names()
	for _, name := range slices.Concat(names.Tables, names.Columns, fileColumns(before+after)) {
		if name == printable(name) {
			candidates = append(candidates, quoteName(name))
		}
	}
	if prefix != "" {
		for _, name := range names.Functions {
			candidates = append(candidates, name+"(")
		}
		candidates = append(candidates, names.Keywords...)
	}
	return prefix, matching(prefix, candidates)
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
	candidates = slices.DeleteFunc(candidates, func(c string) bool { return !strings.HasPrefix(strings.ToLower(c), prefix) })
	slices.Sort(candidates)
	return slices.Compact(candidates)
}

// paths lists the folder that a partly typed path is in, as SQL string text.
func paths(typed string) (found []string) {
	dir, base := filepath.Split(typed)
	entries, _ := os.ReadDir(filepath.Clean(dir)) // an unreadable folder offers nothing
	for _, entry := range entries {
		name := entry.Name()
		if name != printable(name) || base == "" && strings.HasPrefix(name, ".") {
			continue
		}
		name = dir + strings.ReplaceAll(name, "'", "''")
		if entry.IsDir() {
			name += "/"
		}
		found = append(found, name)
	}
	return found
}

// fileColumns returns the column names of the files that sql quotes.
func fileColumns(sql string) (names []string) {
	pieces := strings.Split(sql, "'")
	for i := 1; i < len(pieces)-1; i += 2 {
		if info, err := os.Stat(pieces[i]); err != nil || !info.Mode().IsRegular() {
			continue
		}
		// A text file is read to its end to settle its types, so try its start alone.
		found := columnsOf("stdin", sumac.WithStdin(bytes.NewReader(firstLines(pieces[i]))))
		if found == nil {
			found = columnsOf("'" + pieces[i] + "'")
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

// columnsOf returns the column names of a source, or none if that fails or is
// slow. It uses a database of its own, whose notices do not disturb the editor.
func columnsOf(source string, opts ...sumac.Option) (names []string) {
	db, err := sumac.Open(append(opts, arrowio.WithArrow())...)
	if err != nil {
		return nil
	}
	defer func() { _ = db.Close() }() // it holds no tables
	ctx, cancel := context.WithTimeout(context.Background(), headerPatience)
	defer cancel()
	rows, err := db.Query(ctx, "FROM "+source+" LIMIT 0")
	if err != nil {
		return nil
	}
	defer rows.Close()
	for _, column := range rows.Columns() {
		names = append(names, column.Name)
	}
	return names
}
