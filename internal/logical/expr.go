package logical

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// EachColumn calls fn with each column that e reads, with repeats.
func EachColumn(e *expr.Expr, fn func(id int)) {
	e.Walk(func(e *expr.Expr) bool {
		if e.Op == expr.OpColumn {
			fn(e.Column)
		}
		return true
	})
}

// References lists the columns that some expressions read, with repeats.
func References(exprs ...*expr.Expr) (ids []int) {
	for _, e := range exprs {
		EachColumn(e, func(id int) { ids = append(ids, id) })
	}
	return ids
}

// Contains reports whether any part of e passes a test.
func Contains(e *expr.Expr, test func(*expr.Expr) bool) (found bool) {
	e.Walk(func(e *expr.Expr) bool {
		found = found || test(e)
		return !found
	})
	return found
}

// ReadsAny reports whether e reads a column that passes a test.
func ReadsAny(e *expr.Expr, test func(id int) bool) bool {
	return Contains(e, func(e *expr.Expr) bool { return e.Op == expr.OpColumn && test(e.Column) })
}

// ReadsOnly reports whether every column that e reads passes a test.
func ReadsOnly(e *expr.Expr, test func(id int) bool) bool {
	return !ReadsAny(e, func(id int) bool { return !test(id) })
}

// Substitute returns e with columns replaced. The function returns nil to keep one.
func Substitute(e *expr.Expr, by func(id int) *expr.Expr) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return nil
		}
		return by(e.Column)
	})
}

// Renumber returns e with every column number mapped.
func Renumber(e *expr.Expr, to func(int) int) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn || to(e.Column) == e.Column {
			return nil
		}
		return expr.Col(to(e.Column), e.Type)
	})
}

// Integer returns a BIGINT constant.
func Integer[T int | int64](n T) *expr.Expr {
	return expr.Const(vec.IntOf(types.Of(types.BigInt), int64(n)))
}
