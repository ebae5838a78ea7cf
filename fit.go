package sumac

import (
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func isExact(t types.Type) bool { return t.IsNumber() && !t.IsFloat() }

func isInstant(t types.Type) bool { return t.Kind == types.Timestamp || t.Kind == types.TimestampNS }

// fit gives a value from Go a type that was declared. Unlike a cast it loses nothing, except that
// a float type takes the nearest number that it has, and a TIMESTAMP cuts nanoseconds.
func fit(v vec.Value, t types.Type) (vec.Value, error) {
	switch from := v.Type; {
	case v.Null:
		return vec.NullOf(t), nil
	case from == t:
		return v, nil
	case from.IsNested() && t.IsNested():
		return fitMembers(v, t)
	case isExact(t) && (from.IsNumber() || from.Kind == types.Varchar):
		return fitNumber(v, t)
	case isInstant(from) && (isInstant(t) || t.Kind == types.Date):
		return fitInstant(v, t)
	case from.Kind == types.Interval && t.Kind == types.Time:
		if p := v.Period; p.Months != 0 || p.Days != 0 || p.Micros < 0 || p.Micros > vec.MicrosPerDay {
			return v, errUnfit(v, t)
		}
		return vec.IntOf(t, v.Period.Micros), nil
	case from.IsBytes() && t.Kind == types.Blob:
		return vec.Value{Type: t, Text: v.Text}, nil
	case from.Kind == types.Blob && t.Kind == types.Varchar:
		if !utf8.ValidString(v.Text) {
			return v, errNotText(v.Text)
		}
		return fit(vec.TextOf(v.Text), t)
	case from.Kind == types.Varchar && t.Kind != types.Null, from.IsNumber() && t.IsFloat(), t.IsJSON(), from.Kind == types.Blob && t.Kind == types.UUID:
		return expr.Convert(v, t)
	}
	return v, errMisfit(v, t)
}

func errUnfit(v vec.Value, t types.Type) error {
	return fault.New(fault.Value, "%s does not fit %s exactly", expr.Shown(v), t)
}

func errMisfit(v vec.Value, t types.Type) error {
	return fault.New(fault.Type, "%s is of type %s, which does not convert to %s", expr.Shown(v), v.Type, t)
}

// fitNumber takes a float with a fraction to be the decimal that it prints as.
func fitNumber(v vec.Value, t types.Type) (_ vec.Value, err error) {
	d := Decimal{v.Int, v.Type.Scale}
	switch {
	case v.Type.IsFloat() && v.Float == math.Trunc(v.Float):
		d, err = ParseDecimal(strconv.FormatFloat(v.Float, 'f', 0, 64))
	case v.Type.IsFloat():
		d, err = ParseDecimal(strconv.FormatFloat(v.Float, 'f', -1, 8*vec.PhysOf(v.Type).Size()))
	case !isExact(v.Type):
		d, err = ParseDecimal(v.Text)
	}
	n, ok := d.rescaled(t.Scale)
	if lo, hi := expr.Limits(t); err != nil || !ok || n.Less(lo) || hi.Less(n) {
		return v, errUnfit(v, t)
	}
	return vec.Value{Type: t, Int: n}, nil
}

// rescaled returns d's digits at another scale, if that loses none.
func (d Decimal) rescaled(scale uint8) (_ wide.Int128, ok bool) {
	switch {
	case d.scale == scale:
		return d.unscaled, true
	case d.scale < scale:
		return d.unscaled.MulCheck(wide.Pow10[scale-d.scale])
	}
	n, rest := d.unscaled.QuoRem(wide.Pow10[d.scale-scale])
	return n, rest.IsZero()
}

func fitInstant(v vec.Value, t types.Type) (vec.Value, error) {
	micros, nanos := v.Int.Int64(), wide.Mul64(v.Int.Int64(), 1000)
	if v.Type.Kind == types.TimestampNS {
		micros, nanos = calendar.FloorDiv(micros, 1000), v.Int
	}
	switch {
	case t.Kind == types.Timestamp:
		return vec.IntOf(t, micros), nil
	case t.Kind == types.TimestampNS && nanos.IsInt64():
		return vec.IntOf(t, nanos.Int64()), nil
	case t.Kind == types.Date && v.Type.Kind == types.Timestamp && micros%vec.MicrosPerDay == 0:
		return vec.IntOf(t, micros/vec.MicrosPerDay), nil
	}
	return v, errUnfit(v, t)
}

// fitMembers matches the fields of structs by name, and leaves NULL those that v lacks.
func fitMembers(v vec.Value, t types.Type) (_ vec.Value, err error) {
	named := v.Type.Kind == types.Struct && !v.Type.IsTuple() && !t.IsTuple()
	if v.Type.Kind != t.Kind || t.Kind == types.Struct && !named && len(v.List) != len(t.Fields()) {
		return v, errMisfit(v, t)
	}
	members, children := slices.Clone(v.List), t.Children()
	if named {
		members = slices.Repeat([]vec.Value{{Null: true}}, len(children))
		for k, f := range v.Type.Fields() {
			at := t.FieldIndex(f.Name)
			if at < 0 {
				return v, fault.New(fault.Type, "%s has no field %q", t, f.Name)
			}
			members[at] = v.List[k]
		}
	}
	for k := 0; k < len(members) && err == nil; k++ {
		members[k], err = fit(members[k], children[k%len(children)].Type)
	}
	if err == nil && t.Kind == types.Map && v.Type.KeyType() != t.KeyType() {
		// Keys that differed, as "1" and "01" do, may no longer.
		sorted := seq.SortedFunc(slices.Values(members), vec.Value.Compare)
		if len(slices.CompactFunc(sorted, func(a, b vec.Value) bool { return a.List[0].Compare(b.List[0]) == 0 })) < len(members) {
			err = errUnfit(v, t)
		}
	}
	return vec.Value{Type: t, List: members}, err
}
