package session

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

// An identity column is one whose default draws from a sequence that is made with it. The
// end of its name marks such a sequence, which goes when no column's default has it any more.
const identitySuffix = " identity"

func identityDefault(sequence string) string { return "nextval(" + sql.QuoteText(sequence) + ")" }

// changeWithIdentities is change, and makes and drops those sequences.
func (s *statement) changeWithIdentities(command sql.Command, now time.Time) (err error) {
	var suspects []string
	switch c := command.(type) {
	case *sql.CreateTable:
		suspects, c = s.identitiesOf(s.tx.Table(c.Name.Text)), new(*c) // the syntax may be run again
		c.Columns, command = slices.Clone(c.Columns), c
		for i := 0; i < len(c.Columns) && err == nil; i++ {
			suspects, err = s.makeIdentity(suspects, c.Name.Text, c.Temp, &c.Columns[i])
		}
	case *sql.Alter:
		if t := s.tx.Table(c.Table.Text); t != nil {
			x := s.session.subjectOf(c, s.tx.Snapshot)
			if c.Column.Identity != nil && x.temp && !x.own && s.tx.HasFolder() {
				return fault.New(fault.Unsupported, "only the session that made a TEMP table can add an identity column to it").At(c.Table.Offset)
			}
			c = new(*c)
			command = c
			suspects, err = s.makeIdentity(s.identitiesOf(t), t.Name, x.own, &c.Column)
		}
	case *sql.Drop:
		suspects = s.identitiesOf(s.tx.Table(c.Name.Text))
	}
	if err == nil {
		err = s.change(command, now)
	}
	for i := 0; i < len(suspects) && err == nil; i++ {
		err = s.dropIfUnused(suspects[i])
	}
	return err
}

// dropIfUnused looks among the tables of the sequence's owner, some of which the session may have hidden.
func (s *statement) dropIfUnused(sequence string) error {
	o, ok := s.tx.Object(store.SequenceObject, sequence)
	if !ok || s.private && o.Owner == nil {
		return nil
	}
	defer s.tx.As(o.Owner)()
	if slices.ContainsFunc(s.tx.Names(), func(table string) bool { return drawsFrom(s.tx.Table(table), sequence) }) {
		return nil
	}
	return s.tx.DropObject(store.SequenceObject, sequence)
}

func drawsFrom(t *store.Table, sequence string) bool {
	return t != nil && slices.ContainsFunc(t.Rules, func(r store.Rule) bool { return r.Default == identityDefault(sequence) })
}

func (s *statement) identitiesOf(t *store.Table) []string {
	if t == nil {
		return nil
	}
	return seq.Keep(s.tx.ObjectNames(store.SequenceObject), func(name string) bool { return strings.HasSuffix(name, identitySuffix) && drawsFrom(t, name) })
}

// makeIdentity gives a column its sequence, if it asks for one, and appends that one's name to names.
func (s *statement) makeIdentity(names []string, table string, temp bool, column *sql.ColumnDef) ([]string, error) {
	if column.Identity == nil {
		return names, nil
	}
	c := *column.Identity
	c.Temp, c.Name = temp, sql.Ident{Text: table + "_" + column.Name.Text + identitySuffix, Offset: column.Name.Offset}
	for n := 2; ; n++ { // a table that is replaced, or was renamed, may have the name
		if _, taken := s.tx.Object(store.SequenceObject, c.Name.Text); !taken {
			break
		}
		c.Name.Text = fmt.Sprintf("%s_%s_%d%s", table, column.Name.Text, n, identitySuffix)
	}
	source := identityDefault(c.Name.Text)
	e, err := sql.ParseExpr(source, column.Name.Offset)
	if err != nil {
		return nil, err
	}
	column.Default = &sql.Kept{Expr: e, Source: source}
	return append(names, c.Name.Text), s.createSequence(&c)
}
