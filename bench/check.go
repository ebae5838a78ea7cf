package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
)

// usualTolerance is relative to the sum of a column's magnitudes. It allows for the
// peers' rounding, and is below the effect of one wrong group in ten million.
const usualTolerance = 1e-9

// digest sums up an answer whatever its row order and number types: a count of
// the rows, a hash of their keys, and a sum of each other column, weighted by
// the key's hash so that values must be in the right rows.
type digest struct {
	rows, keys  int64
	sums, sizes []float64
}

func (d digest) differs(from digest, tolerance float64) error {
	switch {
	case d.rows != from.rows:
		return fmt.Errorf("%d rows against %d", d.rows, from.rows)
	case d.keys != from.keys:
		return errors.New("other keys")
	case len(d.sums) != len(from.sums):
		return errors.New("another number of columns")
	}
	for i, sum := range d.sums {
		if !(math.Abs(sum-from.sums[i]) <= tolerance*from.sizes[i]) {
			return fmt.Errorf("value column %d has the weighted sum %v against %v", i+1, sum, from.sums[i])
		}
	}
	return nil
}

// check compares each engine's last answer with the first engine's.
func (b *bench) check(q query, engines []engine) error {
	if len(engines) < 2 {
		return nil
	}
	var first digest
	for i, e := range engines {
		d, err := b.digestOf(e, q)
		if err != nil {
			return fmt.Errorf("checking %s: %w", e.name(), err)
		}
		if i == 0 {
			first = d
		} else if err := d.differs(first, cmp.Or(q.tolerance, usualTolerance)); err != nil {
			return fmt.Errorf("%s disagrees with %s: %w", e.name(), engines[0].name(), err)
		}
	}
	return nil
}

// checkUntimed checks a query that no peer has run. DuckDB reads the tables' files
// in place, where it can also name a row's position.
func (b *bench) checkUntimed(q query, sumac engine, tables []table) error {
	duck, err := openDuck(b.ctx, b.threads)
	if err != nil {
		return err
	}
	defer duck.close()
	for _, t := range tables {
		if err := duck.exec(fmt.Sprintf("CREATE VIEW %s AS FROM read_parquet(%s, file_row_number = true)", t.name, quote(b.path(t)))); err != nil {
			return err
		}
	}
	if _, err := duck.run(q); err != nil {
		return fmt.Errorf("%s: %w", duck.name(), err)
	}
	return b.check(q, []engine{sumac, duck})
}

func (b *bench) digestOf(e engine, q query) (digest, error) {
	if duck, ok := e.(*duckEngine); ok {
		return duck.digest("answer", q.keys)
	}
	path := filepath.Join(b.scratch, "answer.parquet")
	if err := e.save(q, path); err != nil {
		return digest{}, err
	}
	d, err := b.digestFile(path, q.keys)
	return d, errors.Join(err, os.Remove(path))
}

func (b *bench) digestFile(path string, keys int) (digest, error) {
	duck, err := openDuck(b.ctx, b.threads)
	if err != nil {
		return digest{}, err
	}
	defer duck.close()
	return duck.digest(quote(path), keys)
}

// digest sums up a table or file whose first columns are keys.
func (e *duckEngine) digest(source string, keys int) (d digest, err error) {
	terms, err := e.terms(source, keys)
	if err != nil {
		return d, err
	}
	inner := "SELECT (hash(" + strings.Join(append(terms[:keys:keys], "0"), ", ") + ") >> 44)::BIGINT AS h"
	outer := "SELECT count(*), coalesce(sum(h), 0)::BIGINT"
	d.sums, d.sizes = make([]float64, len(terms)-keys), make([]float64, len(terms)-keys)
	into := []any{&d.rows, &d.keys}
	for i, term := range terms[keys:] {
		// Engines differ over which of NULL, NaN and zero an undefined result is.
		inner += fmt.Sprintf(", coalesce(nullif(%s, 'NaN'::DOUBLE), 0) AS v%d", term, i)
		outer += fmt.Sprintf(", coalesce(sum(v%[1]d * (1 + h / 1048576)), 0), coalesce(sum(abs(v%[1]d)), 0)", i)
		into = append(into, &d.sums[i], &d.sizes[i])
	}
	err = e.db.QueryRowContext(e.ctx, fmt.Sprintf("%s FROM (%s FROM %s)", outer, inner, source)).Scan(into...)
	return d, err
}

// terms returns an expression for each column that hides how the engine chose
// to store it: a hashable one for a key, and a DOUBLE for a value.
func (e *duckEngine) terms(source string, keys int) (terms []string, err error) {
	rows, err := e.db.QueryContext(e.ctx, "SELECT column_type FROM (DESCRIBE FROM "+source+")")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Err(), rows.Close()) }()
	for i := 0; rows.Next(); i++ {
		var kind string
		if err := rows.Scan(&kind); err != nil {
			return nil, err
		}
		kind, _, _ = strings.Cut(kind, "(")
		integer := strings.Contains(kind, "INT") && kind != "INTERVAL"
		term := "(hash(#%d::VARCHAR) >> 44)::DOUBLE"
		switch {
		case i < keys && integer:
			term = "#%d::BIGINT"
		case i < keys:
			term = "#%d::VARCHAR"
		case integer || kind == "DOUBLE" || kind == "FLOAT" || kind == "DECIMAL":
			term = "#%d::DOUBLE"
		}
		terms = append(terms, fmt.Sprintf(term, i+1))
	}
	return terms, nil
}
