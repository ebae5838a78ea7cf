package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
)

// timezone refuses to convert what is already a wall time. Engines with a type
// for instants convert it back to UTC, and here it would be shifted twice.
func (k *block) timezone(e *sql.Expr, p place) (*expr.Expr, error) {
	before := k.wallTimes
	args, err := k.exprs(e.Args, p)
	if err != nil {
		return nil, err
	}
	if k.wallTimes > before || slices.ContainsFunc(args, k.isWall) {
		return nil, fault.New(fault.Unsupported, "AT TIME ZONE of a local time is not supported: it converts only from UTC, so compare or group the local times").At(e.Offset)
	}
	if len(args) > 0 && !isUTC(args[0]) {
		k.wallTimes++
	}
	return k.call("timezone", e.Offset, args...)
}

func isUTC(zone *expr.Expr) bool { return strings.EqualFold(zone.Value.Text, "UTC") }

func holdsMoments(t types.Type) bool {
	if t.Kind == types.List {
		t = t.ElemType()
	}
	return t.Kind == types.Date || t.Kind == types.Timestamp || t.Kind == types.TimestampNS
}

// isWall reports whether e may give local times. A constant has lost its origin,
// which the block's count of conversions tells instead.
func (b *binder) isWall(e *expr.Expr) bool {
	switch {
	case !holdsMoments(e.Type):
		return false
	case e.Op == expr.OpColumn:
		return b.wall[e.Column]
	}
	if number, ok := e.Placeholder(); ok {
		return b.wall[b.Subqueries[number].Columns[0]]
	}
	return e.Name == "timezone" && !isUTC(e.Args[0]) || slices.ContainsFunc(e.Args, b.isWall)
}

// setWall notes that a column holds local times, if it does.
func (b *binder) setWall(id int, wall bool) {
	if wall && b.wall == nil {
		b.wall = map[int]bool{}
	}
	if wall {
		b.wall[id] = true
	}
}
