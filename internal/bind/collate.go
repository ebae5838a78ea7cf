package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
)

// A collation is no part of a type here. It belongs to the one comparison or key that it
// is written in, which then works on folded text; anywhere else it is refused.

// foldings has the function that folds text for each collation; none for those of bytes.
var foldings = map[string]string{"nocase": "lower", "noaccent": "strip_accents", "nfc": "nfc_normalize", "binary": "", "c": "", "posix": ""}

func isCollate(e *sql.Expr) bool { return e != nil && e.Kind == sql.Operator && e.Text == sql.Collate }

// folded returns text as the collation in c compares it.
func folded(text *expr.Expr, c *sql.Expr) (_ *expr.Expr, err error) {
	if !expr.Passes(text.Type, types.Varchar) {
		return nil, fault.New(fault.Type, "COLLATE is for text, not %s", text.Type).At(c.Offset)
	}
	for name := range strings.SplitSeq(c.Args[1].Text, ".") {
		folding, ok := foldings[name]
		if !ok {
			return nil, fault.New(fault.Unsupported, "the collation %s is not supported; there are NOCASE, NOACCENT, NFC and BINARY", name).At(c.Offset)
		} else if folding == "" {
			continue
		}
		if text, err = function.Builtins().Call(folding, c.Offset, text); err != nil {
			return nil, err
		}
	}
	return text, nil
}

var collatable = []string{"=", "!=", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM", "~~", "!~~", "~~*", "!~~*"}

// operands binds e's arguments. Those of a comparison are folded if any has a collation.
func (k *block) operands(e *sql.Expr, p place) ([]*expr.Expr, error) {
	if isCollate(e) {
		return nil, fault.New(fault.Unsupported, "COLLATE is supported only on an operand of a comparison, IN, BETWEEN or LIKE, and on a key of ORDER BY or GROUP BY; "+
			"here use lower or strip_accents").At(e.Offset)
	}
	at := slices.IndexFunc(e.Args, isCollate)
	if at < 0 || e.Kind != sql.In && e.Kind != sql.Between && (e.Kind != sql.Operator || !slices.Contains(collatable, e.Text)) {
		return k.exprs(e.Args, p)
	}
	c := e.Args[at]
	return seq.MapErr(e.Args, func(arg *sql.Expr) (*expr.Expr, error) {
		if isCollate(arg) {
			if arg.Args[1].Text != c.Args[1].Text {
				return nil, fault.New(fault.Type, "a comparison cannot have two collations").At(arg.Offset)
			}
			arg = arg.Args[0]
		}
		text, err := k.expr(arg, p)
		if err != nil {
			return nil, err
		}
		return folded(text, c)
	})
}

// collatedKey binds a key with bind, and folds it if it has a collation.
func collatedKey(e *sql.Expr, p place, bind func(*sql.Expr, place) (*expr.Expr, error)) (*expr.Expr, error) {
	if !isCollate(e) {
		return bind(e, p)
	}
	text, err := bind(e.Args[0], p)
	if err != nil {
		return nil, err
	}
	return folded(text, e)
}

// A spelling is the text that stands for the group of a collated key: the least of those in it.
type spelling struct{ text, least *expr.Expr }

// groupCollated adds the key c, and returns its index.
func (k *block) groupCollated(c *sql.Expr) (int, error) {
	text, err := k.expr(c.Args[0], place{name: "GROUP BY"})
	if err != nil {
		return 0, err
	}
	key, err := folded(text, c)
	if err != nil {
		return 0, err
	}
	least, err := k.aggregateOf("min", c.Offset, false, text)
	if err != nil {
		return 0, err
	}
	k.spellings = append(k.spellings, spelling{text, least})
	for i, it := range k.items {
		if isCollate(it.syntax) && it.syntax.String() == c.String() {
			k.items[i].syntax, k.items[i].collation = c.Args[0], c
		}
	}
	return k.addKey(key), nil
}
