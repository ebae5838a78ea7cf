package bind

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/vec"
)

// fill binds fill(x) OVER (ORDER BY key). A NULL gets the value on the line through the
// nearest known points: those on both sides of it, or else the two on one. Lag and lead find them.
func (k *block) fill(e *sql.Expr, inside place) (*expr.Expr, error) {
	if c := e.Call; len(e.Args) != 1 || c.Distinct || c.Filter != nil || c.OrderBy != nil || c.IgnoreNulls {
		return nil, fault.New(fault.Type, "fill takes one argument, and no DISTINCT, FILTER, ORDER BY of its own or IGNORE NULLS").At(e.Offset)
	}
	rows := &windowCall{kind: logical.Lag, frame: logical.DefaultFrame, ignoreNulls: true}
	y, err := k.expr(e.Args[0], inside)
	if inside.late = true; err == nil {
		err = k.over(rows, e, inside)
	}
	if err != nil {
		return nil, err
	}
	if len(rows.sort) != 1 {
		return nil, fault.New(fault.Syntax, "fill needs a window with one key in its ORDER BY").At(e.Offset)
	}
	c, x := checker{binder: k.binder, offset: e.Offset}, rows.sort[0].expr
	if !y.Type.IsNumber() || !x.Type.IsNumber() && !x.Type.IsTemporal() {
		return nil, fault.New(fault.Type, "fill takes a number, ordered by a number or a time, not %s ordered by %s", y.Type, x.Type).At(e.Offset)
	}
	if x.Type.IsTemporal() {
		x = c.call("epoch_us", x)
	}
	k.share(x, 16)
	k.share(y, 16)
	known := c.call("and", c.call("is not null", x), c.call("is not null", y))
	// ends gives one coordinate of the two points. With only one known, both are that.
	ends := func(coordinate *expr.Expr) (from, to *expr.Expr) {
		near := func(kind logical.WindowKind, n int) *expr.Expr {
			w := rows.clone()
			w.kind, w.offset = kind, e.Offset
			w.args = []*expr.Expr{c.call("case", known, coordinate), logical.Integer(n), expr.Const(vec.NullOf(coordinate.Type))}
			return k.addWindow(w, coordinate.Type)
		}
		before, after := near(logical.Lag, 1), near(logical.Lead, 1)
		from = c.call("coalesce", before, after)
		other := c.call("case", c.call("is null", before), near(logical.Lead, 2), c.call("coalesce", after, near(logical.Lag, 2)))
		return from, c.call("coalesce", other, from)
	}
	x0, x1 := ends(x)
	y0, y1 := ends(y)
	// For integers and decimals this is a formula, so the cast rounds its exact value.
	point := c.call("+", y0, c.call("*", c.call("-", y1, y0), c.call("/", c.call("-", x, x0), c.call("-", x1, x0))))
	onLine := c.call("case", c.call("is null", x), y, c.call("=", x0, x1), y0, c.check(expr.Cast(point, y.Type, e.Offset)))
	filled := c.call("coalesce", y, onLine)
	return filled, c.err
}
