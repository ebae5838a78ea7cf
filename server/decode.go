package server

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/types/pg"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// holderOf returns the engine's type for the values of one of PostgreSQL's.
func holderOf(oid pg.OID) (_ types.Type, ok bool) {
	switch t, array := pg.Find(oid); {
	case t == nil:
		return types.Type{}, false
	case array:
		return types.ListOf(t.Holder), true
	default:
		return t.Holder, true
	}
}

// decode reads a parameter's value, which is nil for NULL. Text that gives no offset is in the zone.
func (p param) decode(data []byte, inBinary bool, zone types.Zone) (v vec.Value, err error) {
	t, array := pg.Find(p.oid)
	switch {
	case data == nil && p.oid == pg.Text: // which also stands for an unknown type
		return vec.NullOf(p.inferred), nil
	case data == nil:
		holder, _ := holderOf(p.oid)
		return vec.NullOf(holder), nil
	case inBinary && array:
		v, err = decodeBinaryArray(t, data)
	case inBinary:
		v, err = decodeBinary(t, data)
	case array:
		v, err = parseArray(string(data), t.Holder, func(element string) (vec.Value, error) { return decodeText(t, element, zone) })
	case p.inferred.Kind == types.TimestampNS:
		finer := *t
		finer.Holder = p.inferred
		v, err = decodeText(&finer, string(data), zone)
	default:
		v, err = decodeText(t, string(data), zone)
	}
	if err == nil && p.oid == pg.JSON && p.inferred.IsNested() {
		return convert(v, p.inferred)
	}
	return v, err
}

func convert(v vec.Value, to types.Type) (vec.Value, error) {
	v, err := expr.Convert(v, to)
	if e, ok := errors.AsType[*fault.Error](err); ok {
		message, _, _ := strings.Cut(e.Msg, "; try_cast")
		return v, failed(stateOf(sumac.ErrorKind(e.Kind), message), "%s", message)
	}
	return v, err
}

func decodeText(t *pg.Type, text string, zone types.Zone) (vec.Value, error) {
	text, err := respell(t.OID, text)
	switch {
	case err != nil:
		return vec.Value{}, err
	case t.OID == pg.Numeric:
		return parseNumeric(text, -1)
	case t.Holder == types.Of(types.Varchar):
		return vec.TextOf(text), nil
	}
	return convert(vec.TextOf(text), t.Holder.SeenFrom(max(zone, types.UnsetZone)))
}

// parseNumeric keeps every digit. Unless scale is negative, the value has that many after the point.
func parseNumeric(text string, scale int) (vec.Value, error) {
	var n textconv.Number
	if x, err := strconv.ParseFloat(text, 64); err == nil && (x != x || math.IsInf(x, 0)) {
		return vec.DoubleOf(x), nil
	} else if !n.Parse(strings.Trim(text, spaces), textconv.SQL) {
		return vec.Value{}, failed(invalidText, "%.40q is not a number", text)
	}
	if scale < 0 {
		scale = n.Scale()
	}
	scale = min(scale, max(wide.MaxDigits-n.WholeDigits(), 0)) // zeros at the end may go
	x, exact, ok := n.Scaled(scale)
	if !exact || !ok || scale > 0 && !x.FitsDigits(wide.MaxDigits) {
		return vec.Value{}, failed(outOfRange, "%.60s has more than the %d digits of a DECIMAL", text, wide.MaxDigits)
	}
	if !x.FitsDigits(wide.MaxDigits) {
		return vec.Value{Type: types.Of(types.HugeInt), Int: x}, nil
	}
	return vec.Value{Type: types.DecimalOf(min(max(n.WholeDigits(), 1)+scale, wide.MaxDigits), scale), Int: x}, nil
}

func decodeBinary(t *pg.Type, data []byte) (v vec.Value, err error) {
	if v.Type = t.Holder; t.Size > 0 && t.Holder.Kind != types.Varchar && len(data) != int(t.Size) {
		return v, failed(invalidBinary, "the binary form of %s has %d bytes, not %d", t.Spelling, t.Size, len(data))
	}
	switch t.OID {
	case pg.Bool:
		v = vec.BoolOf(data[0] != 0)
	case pg.Int2:
		v.Int = wide.From64(int64(int16(order.Uint16(data))))
	case pg.Int4:
		v.Int = wide.From64(int64(int32(order.Uint32(data))))
	case pg.ObjectID:
		v.Int = wide.From64(int64(order.Uint32(data)))
	case pg.Int8:
		v.Int = wide.From64(int64(order.Uint64(data)))
	case pg.Float4:
		v.Float = float64(math.Float32frombits(order.Uint32(data)))
	case pg.Float8:
		v.Float = math.Float64frombits(order.Uint64(data))
	case pg.Numeric:
		return decodeNumeric(data)
	case pg.Bytea:
		v.Text = string(data)
	case pg.UUID:
		v.Int = wide.Int128{Hi: int64(order.Uint64(data) ^ 1<<63), Lo: order.Uint64(data[8:])}
	case pg.Date:
		return momentOf(t, int64(int32(order.Uint32(data))), math.MinInt32+1, math.MaxInt32-epochDays, epochDays)
	case pg.Time:
		return momentOf(t, int64(order.Uint64(data)), 0, vec.MicrosPerDay, 0)
	case pg.Timestamp, pg.TimestampTZ:
		return momentOf(t, int64(order.Uint64(data)), math.MinInt64+1, math.MaxInt64-epochMicros, epochMicros)
	case pg.Interval:
		v.Period = vec.Period{Micros: int64(order.Uint64(data)), Days: int32(order.Uint32(data[8:])), Months: int32(order.Uint32(data[12:]))}
	case pg.JSONB:
		if len(data) == 0 || data[0] != 1 {
			return v, failed(invalidBinary, "only version 1 of jsonb is known")
		}
		return decodeText(t, string(data[1:]), 0)
	default:
		return decodeText(t, string(data), 0)
	}
	return v, nil
}

// momentOf refuses the ends of the range, which are PostgreSQL's infinities.
func momentOf(t *pg.Type, n, least, most, epoch int64) (vec.Value, error) {
	if n < least || n > most {
		return vec.Value{}, failed(datetimeOverflow, "the %s is infinite or out of range", t.Spelling)
	}
	return vec.IntOf(t.Holder, n+epoch), nil
}

func decodeNumeric(data []byte) (vec.Value, error) {
	malformed := failed(invalidBinary, "the binary form of a numeric is malformed")
	if len(data) < 8 || len(data) != 8+2*int(order.Uint16(data)) {
		return vec.Value{}, malformed
	}
	n, weight, scale := int(order.Uint16(data)), int(int16(order.Uint16(data[2:]))), int(order.Uint16(data[6:]))
	text := []byte("0")
	switch order.Uint16(data[4:]) {
	case 0:
	case numericNegative:
		text = []byte("-0")
	case numericNaN:
		return vec.DoubleOf(vec.NaN), nil
	case numericInfinity:
		return vec.DoubleOf(math.Inf(1)), nil
	case numericMinusInfinity:
		return vec.DoubleOf(math.Inf(-1)), nil
	default:
		return vec.Value{}, malformed
	}
	for k := range n {
		digit := order.Uint16(data[8+2*k:])
		if digit > 9999 {
			return vec.Value{}, malformed
		}
		text = fmt.Appendf(text, "%04d", digit)
	}
	return parseNumeric(fmt.Sprintf("%se%d", text, 4*(weight+1-n)), scale)
}

// maxDimensions is PostgreSQL's limit.
const maxDimensions = 6

// A reader takes 32-bit numbers and fields from bytes. Once they are short, it gives zeros.
type reader struct {
	data  []byte
	short bool
}

func (r *reader) bytes(n int) []byte {
	if r.short = r.short || n < 0 || n > len(r.data); r.short {
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) int() int {
	if b := r.bytes(4); b != nil {
		return int(int32(order.Uint32(b)))
	}
	return 0
}

// field returns nil for NULL.
func (r *reader) field() []byte {
	if n := r.int(); n != -1 {
		return r.bytes(n)
	}
	return nil
}

// decodeBinaryArray makes a list, of lists if there are several dimensions. Lower bounds are dropped.
func decodeBinaryArray(t *pg.Type, data []byte) (vec.Value, error) {
	malformed := failed(invalidBinary, "the binary form of an array of %s is malformed", t.Spelling)
	r := reader{data: data}
	dimensions, _, oid := r.int(), r.int(), pg.OID(r.int())
	element, array := pg.Find(oid)
	if r.short || dimensions < 0 || dimensions > maxDimensions || element == nil || array || element.Holder != t.Holder {
		return vec.Value{}, malformed
	}
	lengths := make([]int, dimensions)
	for k := range lengths {
		if lengths[k], _ = r.int(), r.int(); lengths[k] < 0 {
			return vec.Value{}, malformed
		} else if lengths[k] == 0 {
			dimensions = 0
		}
	}
	var read func(lengths []int) (vec.Value, error)
	read = func(lengths []int) (_ vec.Value, err error) {
		if len(lengths) == 0 {
			switch field := r.field(); {
			case r.short:
				return vec.Value{}, malformed
			case field == nil:
				return vec.NullOf(t.Holder), nil
			default:
				return decodeBinary(element, field)
			}
		}
		var members []vec.Value
		for range lengths[0] {
			member, err := read(lengths[1:])
			if err != nil {
				return member, err
			}
			members = append(members, member)
		}
		return listOf(t.Holder, members)
	}
	if dimensions == 0 {
		lengths = []int{0}
	}
	v, err := read(lengths)
	if err == nil && (r.short || len(r.data) > 0) {
		err = malformed
	}
	return v, err
}

// listOf gives some values their common type, since each numeric has a scale of its own.
func listOf(element types.Type, members []vec.Value) (_ vec.Value, err error) {
	var kinds []*expr.Expr
	seen := map[types.Type]bool{}
	for _, m := range members {
		if !m.Null && !seen[m.Type] {
			element, seen[m.Type], kinds = m.Type, true, append(kinds, expr.Const(vec.NullOf(m.Type)))
		}
	}
	if len(kinds) > 1 {
		if kinds, err = expr.Unify(0, kinds...); err != nil {
			return vec.Value{}, failed(invalidText, "the elements of an array have no common type")
		}
		element = kinds[0].Type
	}
	for i := 0; err == nil && i < len(members); i++ {
		if members[i].Null {
			members[i] = vec.NullOf(element)
		} else if members[i].Type != element {
			members[i], err = convert(members[i], element)
		}
	}
	return vec.Value{Type: types.ListOf(element), List: members}, err
}

func checkUTF8(text string) error {
	if !utf8.ValidString(text) {
		return failed(invalidEncoding, "the text %.40q is not UTF-8", text)
	}
	return nil
}
