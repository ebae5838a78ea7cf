package expr

import (
	"slices"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Adopt readies a constant from Go to meet type t, where a cast would misread it. A time.Time is
// an instant whatever the session's zone, and is cut to microseconds, since rounding could move it
// into the next day. Raw JSON is its own bytes, and bytes are the text that they spell, which is how
// a driver.Valuer often gives that. Any other expression is returned as it is.
func Adopt(e *Expr, t types.Type) *Expr {
	if !e.Value.FromGo {
		return e
	}
	to := adoptedType(e.Type, t)
	if e.Type.Kind == types.Varchar && t.Kind == types.Blob {
		to = t
	}
	if e.Type.Kind == types.Blob && t.Kind == types.Varchar {
		to = varchar
	}
	if to == e.Type {
		return e
	}
	adopted := Const(adoptedValue(e.Value, to))
	adopted.Offset = e.Offset
	return adopted
}

func isStamp(t types.Type) bool { return t.Kind == types.Timestamp || t.Kind == types.TimestampNS }

func adoptedType(from, to types.Type) types.Type {
	if isStamp(from) && isStamp(to) {
		if from.Kind = min(from.Kind, to.Kind); to.IsZoned() {
			from = from.WithZone(to.Zone())
		}
		return from
	}
	if !from.IsNested() || from.Kind != to.Kind {
		return from
	}
	return from.WithChildren(func(k int, child types.Type) types.Type {
		if from.Kind == types.Struct && !from.IsTuple() && !to.IsTuple() {
			k = to.FieldIndex(from.Fields()[k].Name)
		}
		if k < 0 || k >= len(to.Children()) {
			return child
		}
		return adoptedType(child, to.Children()[k].Type)
	})
}

func adoptedValue(v vec.Value, t types.Type) vec.Value {
	if v.Type.Kind == types.TimestampNS && t.Kind == types.Timestamp {
		v.Int = wide.From64(calendar.FloorDiv(v.Int.Int64(), 1000))
	}
	if v.Type.Kind == types.Blob && t.Kind == types.Varchar && !utf8.ValidString(v.Text) {
		v.Text = v.String() // with escapes, as a cast gives
	}
	v.Type, v.List, v.FromGo = t, slices.Clone(v.List), v.FromGo && !t.IsZoned()
	for k, member := range v.List {
		v.List[k] = adoptedValue(member, t.Children()[k%len(t.Children())].Type)
	}
	return v
}
