package format

import "github.com/sumac/sumac/internal/types"

// Use is a set of things that a query does with a column, each of which makes
// some guess about the column's type matter.
type Use uint8

// The uses.
const (
	// AsKey is grouping, joining or counting distinct values by the column.
	AsKey Use = 1 << iota
	// InOrder is sorting by it, taking its least or greatest, or comparing it by < or >.
	InOrder
	// AsDate is comparing it with a date, or with text that spells one year first.
	AsDate
	// AsText is giving it to something that takes text. Dates in a spelling that
	// the first release left as text are then left so, and listed by Dates.
	AsText
	// OnlyAsText is that, where the query cannot have both the text and the dates.
	OnlyAsText
	// DigitsAsText is giving integers to something that takes text. A folder's key such
	// as month=09 is then left as text.
	DigitsAsText
	// Stored is making a table of it, after which no other use can be seen.
	Stored
)

// Advised is a Guesser that is told how its columns are used. It heeds that in
// Settle, with a notice, an error or another type.
type Advised interface {
	Guesser
	Advise(column int, use Use)
	// Dates returns, by name, the columns that are text only because they are used AsText.
	Dates() map[string]Dates
}

// Dates is how a column of text spells dates, as textconv reads those of files.
// Whatever else it holds is NULL.
type Dates struct {
	Type       types.Type
	MonthFirst bool
}
