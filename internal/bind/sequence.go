package bind

import (
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/vec"
)

// Counter is a sequence as one statement uses it. It is safe for concurrent use.
type Counter interface {
	// Next takes n numbers.
	Next(n int) ([]int64, error)
	// Current returns the last that the session took.
	Current() (int64, error)
	// Set makes a number the next, or if it counts as taken, the one after it.
	Set(number int64, taken bool) error
}

// ofSequence binds nextval, currval and setval.
func (k *block) ofSequence(e *sql.Expr, p place) (*expr.Expr, error) {
	sets := e.Text == "setval"
	if sets && len(e.Args) != 2 && len(e.Args) != 3 {
		return nil, fault.New(fault.Type, "setval takes the name of a sequence, a number, and whether that counts as taken").At(e.Offset)
	} else if !sets && len(e.Args) != 1 {
		return nil, fault.New(fault.Type, "%s takes the name of a sequence", e.Text).At(e.Offset)
	}
	name, err := k.constantIn(e.Args[0], p, "the name of a sequence")
	if err != nil {
		return nil, err
	}
	counter, err := k.catalog.Sequence(strings.TrimPrefix(name.Text, sql.MainSchema+"."), e.Text != "currval")
	if err != nil {
		return nil, fault.Locate(err, e.Args[0].Offset)
	}
	site := &expr.Site{Name: e.Text, Offset: e.Offset}
	if site.Args, err = k.exprs(e.Args[1:], p); err != nil {
		return nil, err
	}
	fn := &expr.Function{Volatile: true, Fails: true, Bare: true}
	switch e.Text {
	case "nextval":
		fn.Run = func(c *expr.Invocation) {
			rows, out := c.Rows(), expr.Start[int64](c, vec.I64)
			numbers, err := counter.Next(len(rows))
			if err != nil {
				c.Fail(rows[0], err.Error())
			}
			for i, n := range numbers {
				out[rows[i]] = n
			}
		}
	case "currval":
		fn.Run = eachNumber(func(*expr.Invocation, int) (int64, error) { return counter.Current() })
	default:
		site.Args = append(site.Args, expr.Const(vec.BoolOf(true)))[:2]
		if site.Args[0], err = expr.Cast(site.Args[0], bigint, e.Offset); err == nil {
			site.Args[1], err = expr.Condition(site.Args[1])
		}
		if err != nil {
			return nil, fault.Locate(err, e.Offset)
		}
		fn.Run = eachNumber(func(c *expr.Invocation, row int) (int64, error) {
			number := c.Args[0].Int64(row)
			return number, counter.Set(number, c.Args[1].Int64(row) != 0)
		})
	}
	return site.Apply(bigint, fn)
}

func eachNumber(f func(c *expr.Invocation, row int) (int64, error)) expr.Kernel {
	return func(c *expr.Invocation) {
		rows, out := c.Rows(), expr.Start[int64](c, vec.I64)
		for _, row := range rows {
			var err error
			if out[row], err = f(c, int(row)); err != nil {
				c.Fail(row, err.Error())
			}
		}
	}
}
