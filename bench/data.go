package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// table is generated data. DuckDB makes it from hashes of the row number, so it
// is the same on every machine, and every engine loads the same Parquet file.
type table struct {
	name string // in SQL
	rows int
	// sql selects the rows. It may use the macros below, and follow other statements
	// in setup. The file's name holds a hash of both, so a change makes a new file.
	sql, setup string
	enums      []string // text columns that peers hold as ENUM or Categorical
	// sharedEnums selects the values of each of those that tables have in common.
	sharedEnums map[string]string
	widths      map[string]int // bytes a value, at the narrowest whole width
}

// macros give each row number i up to 32 independent streams s of random values.
const macros = `
CREATE MACRO bits(i, s) AS hash(i * 32 + s + 1);
CREATE MACRO pick(i, s, n) AS (bits(i, s) % n::UBIGINT + 1)::INTEGER;
CREATE MACRO unit(i, s) AS ((bits(i, s) >> 11)::DOUBLE + 0.5) / 9007199254740992;
CREATE MACRO gauss(i, s) AS sqrt(-2 * ln(unit(i, s))) * cos(2 * pi() * unit(i, s + 1));
CREATE MACRO scatter(k) AS (hash(k::BIGINT + 1) >> 1)::BIGINT;
`

// path is where t's Parquet file is kept.
func (b *bench) path(t table) string {
	return filepath.Join(b.cache, fmt.Sprintf("%s-%d-%08x.parquet", t.name, t.rows, crc32.ChecksumIEEE([]byte(macros+t.setup+t.sql))))
}

// generate makes the Parquet files that are not yet in the cache.
func (b *bench) generate(tables ...table) error {
	for _, t := range tables {
		err := cached(b.path(t), func(draft string) error {
			return b.duckOnce(macros + t.setup + t.copyTo(draft))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t table) copyTo(path string) string {
	return fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet)", t.sql, quote(path))
}

// csv returns a file of t's header, and then its rows a number of times.
func (b *bench) csv(t table, copies int) (string, error) {
	if err := b.generate(t); err != nil {
		return "", err
	}
	stem := strings.TrimSuffix(b.path(t), ".parquet")
	once := stem + ".csv"
	err := cached(once, func(draft string) error {
		return b.duckOnce(fmt.Sprintf("COPY (FROM %s) TO %s (FORMAT csv)", quote(b.path(t)), quote(draft)))
	})
	if err != nil || copies == 1 {
		return once, err
	}
	many := fmt.Sprintf("%s-x%d.csv", stem, copies)
	return many, cached(many, func(draft string) error {
		text, err := os.ReadFile(once)
		if err != nil {
			return err
		}
		_, body, _ := strings.Cut(string(text), "\n")
		f, err := os.Create(draft)
		if err != nil {
			return err
		}
		_, err = f.Write(text)
		for i := 1; i < copies && err == nil; i++ {
			_, err = io.WriteString(f, body)
		}
		return errors.Join(err, f.Close())
	})
}

// folder returns a folder of copies of one file, which has 100 rows of H2O data.
func (b *bench) folder(format string, count int) (string, error) {
	t := plainH2O.table(100)
	original, err := b.csv(t, 1)
	if err != nil {
		return "", err
	}
	if format == "Parquet" {
		original = b.path(t)
	}
	dir := fmt.Sprintf("%s-%d-files", original, count)
	return dir, cached(dir, func(draft string) error {
		content, err := os.ReadFile(original)
		if err == nil {
			err = os.Mkdir(draft, 0o777)
		}
		for i := 0; i < count && err == nil; i++ {
			err = os.WriteFile(filepath.Join(draft, fmt.Sprint(i, filepath.Ext(original))), content, 0o666)
		}
		return err
	})
}

// cached has produce make the file at path, unless it exists. Only a whole file
// gets that name.
func cached(path string, produce func(draft string) error) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	fmt.Println("  generating", filepath.Base(path))
	draft := fmt.Sprintf("%s.%d.draft", path, os.Getpid())
	if err := produce(draft); err != nil {
		_ = os.RemoveAll(draft) // it may never have been made
		return err
	}
	return os.Rename(draft, path)
}

// quote returns text as a SQL string.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// widthOf is the bytes of a signed integer that can hold n.
func widthOf(n int) int {
	width := 1
	for n >= 1<<(8*width-1) {
		width *= 2
	}
	return width
}

// brief writes a count as 100, 100k or 5M.
func brief(n int) string {
	switch {
	case n%1_000_000 == 0:
		return fmt.Sprint(n/1_000_000, "M")
	case n%1000 == 0:
		return fmt.Sprint(n/1000, "k")
	}
	return fmt.Sprint(n)
}
