package expr

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Cast converts e to type t. A value that t cannot hold is an error.
func Cast(e *Expr, t types.Type, offset int) (*Expr, error) { return cast(e, t, false, offset) }

// TryCast is Cast, but a value that t cannot hold gives NULL.
func TryCast(e *Expr, t types.Type, offset int) (*Expr, error) { return cast(e, t, true, offset) }

func cast(e *Expr, t types.Type, lenient bool, offset int) (*Expr, error) {
	switch e = Adopt(e, t); {
	case e.Type == t:
		return e, nil
	case e.Type.Kind == types.Null && (e.fails || e.volatile): // it must still be computed
		return apply("cast", offset, t, &Function{Run: (*Invocation).Nulls}, e)
	case e.Type.Kind == types.Null:
		return Const(vec.NullOf(t)), nil
	case t.IsEnum() || e.Type.IsEnum() && !t.IsJSON():
		return castEnum(e, t, lenient, offset)
	case e.Type.IsEnum():
		return apply("cast", offset, t, &Function{Fails: true, Run: WriteJSON}, e)
	case e.Type.IsJSON() || t.IsJSON():
		return castJSON(e, t, lenient, offset)
	case t.IsNested():
		return castNested(e, t, lenient, offset)
	case e.Type.IsZoned() != t.IsZoned() && (hasRules(e.Type) || hasRules(t)) && e.Type.IsTemporal() && t.IsTemporal():
		return castThroughWall(e, t, lenient, offset)
	}
	fn := conversion(e.Type, t)
	if fn.Run == nil {
		return nil, noCast(e.Type, t, offset)
	}
	name := "cast"
	if lenient && fn.Fails {
		name, fn.Lenient = "try_cast", true
	}
	if e.Type == double && isExact(t) {
		fn.rounding = &rounding{name: name, lenient: lenient}
		if t.IsInteger() {
			fn.rounding.dir = HalfEven
		} else if e.exactQuotient() != nil {
			return fn.rounding.of(e, Const(vec.IntOf(bigint, int64(t.Scale))), t, offset, noFractions), nil
		}
	}
	return apply(name, offset, t, &fn, e)
}

// OutOfRange is the usual reason for a failure.
const OutOfRange = "the value is out of range"

// conversion returns a function with no kernel if there is no such cast.
func conversion(from, to types.Type) Function {
	counts := func(t types.Type) bool { return isExact(t) || t.Kind == types.Boolean }
	switch {
	case to.Kind == types.Null:
	case to.Kind == types.Varchar:
		return Function{Run: toText}
	case from.Kind == types.Varchar:
		return fromText(to)
	case from.IsNumber() && to.Kind == types.Boolean:
		return Function{Cheap: true, Run: toBoolean}
	case counts(from) && counts(to):
		return betweenExact(from, to)
	case counts(from) && to.Kind == types.Double:
		return Function{Cheap: true, Run: exactToDouble}
	case counts(from) && to.Kind == types.Float:
		return Function{Cheap: true, Run: exactToFloat}
	case from.IsFloat() && isExact(to):
		return Function{Fails: true, Run: floatToExact}
	case from.IsFloat() && to.Kind == types.Double:
		return Function{Cheap: true, Run: func(c *Invocation) { copy(c.Floats(), c.Args[0].Floats().Data) }}
	case from.IsFloat() && to.Kind == types.Float:
		return Unary(readFloats, (*Invocation).Floats, OutOfRange, func(x float64) (float64, bool) {
			const firstInfinite = 0x1.ffffffp127
			return x, math.Abs(x) < firstInfinite || math.IsInf(x, 0) || math.IsNaN(x)
		})
	case from.IsTemporal() && to.IsTemporal():
		return betweenTimes(from.Kind, to.Kind)
	case from.Kind == types.UUID && to.Kind == types.Blob:
		return Function{Run: uuidToBlob}
	case from.Kind == types.Blob && to.Kind == types.UUID:
		return Function{Fails: true, Run: blobToUUID}
	}
	return Function{}
}

func toText(c *Invocation) {
	heap := c.Texts()
	for _, i := range c.Rows() {
		heap = c.Put(i, vec.AppendText(heap, c.Args[0].Vector, int(i)))
	}
}

func toBoolean(c *Invocation) {
	a, out := &c.Args[0], c.Bools()
	if a.Type.IsFloat() {
		for i, x := range a.Floats().Data {
			out[i] = x != 0
		}
		return
	}
	for i, x := range a.Wides().Data {
		out[i] = !x.IsZero()
	}
}

// scaledBounds returns r × 10^shift, if that is known to fit both 64 bits and type t.
func scaledBounds(r vec.Bounds, shift int, t types.Type) vec.Bounds {
	if !wide.Pow10[shift].IsInt64() {
		return vec.Bounds{}
	}
	factor := wide.Pow10[shift].Int64()
	r = arithmeticBounds(simd.Times, r, vec.Between(factor, factor))
	if lo, hi := Limits(t); !Within(wide.From64(r.Min), lo, hi) || !Within(wide.From64(r.Max), lo, hi) {
		return vec.Bounds{}
	}
	return r
}

// scaleUp makes the result the first argument times 10^shift, if that can be done in 64 bits.
func (c *Invocation) scaleUp(shift int) bool {
	a := &c.Args[0]
	if !a.Narrow() {
		return false
	}
	r := scaledBounds(a.span(), shift, c.e.Type)
	if shift == 0 && r.Known {
		c.Pass()
		return true
	}
	x := a.Ints()
	if !r.Known {
		if r = scaledBounds(measure(x, c.Live), shift, c.e.Type); !r.Known {
			return false
		}
	}
	simd.Arithmetic(simd.Times, c.Ints(), x.Data, []int64{wide.Pow10[shift].Int64()})
	c.Out.Bounds = r
	return true
}

func betweenExact(from, to types.Type) Function {
	shift := int(to.Scale) - int(from.Scale)
	lo, hi := Limits(to)
	rescale := func(x wide.Int128) (wide.Int128, bool) {
		x, ok := AddDigits(DropDigits(x, max(0, -shift), HalfAway), max(0, shift))
		return x, ok && Within(x, lo, hi)
	}
	least, most := Limits(from)
	_, leastFits := rescale(least)
	_, mostFits := rescale(most)
	fn := Unary((*Operand).Wides, (*Invocation).Wides, OutOfRange, rescale)
	byRow := fn.Run
	if fn.Fails = !leastFits || !mostFits; shift < 0 {
		fn.Run = func(c *Invocation) {
			if !c.scaleDown(-shift, HalfAway) {
				byRow(c)
			}
		}
		return fn
	}
	fn.Cheap, fn.Run = true, func(c *Invocation) {
		if shift == 0 && !c.e.fn.Fails {
			c.Pass()
		} else if !c.scaleUp(shift) {
			byRow(c)
		}
	}
	fn.Bounds = func(r []vec.Bounds) vec.Bounds { return scaledBounds(r[0], shift, to) }
	return fn
}

func exactToDouble(c *Invocation) {
	a := &c.Args[0]
	scale := int(a.Type.Scale)
	if x, ok := a.exactFloats(0, c.Live); ok && scale == 0 {
		copy(c.Floats(), x)
	} else if ok && scale <= maxExactTens {
		simd.Arithmetic(simd.Over, c.Floats(), x, []float64{math.Pow10(scale)})
	} else {
		x, out := a.Wides(), c.Floats()
		for _, i := range c.Rows() {
			out[i] = wide.Quotient(x.At(i), wide.From64(1), -scale)
		}
	}
}

func exactToFloat(c *Invocation) {
	const maxExactTens, maxExact = 10, 1 << 24
	scale := int(c.Args[0].Type.Scale)
	x, out, unit := c.Args[0].Wides(), c.Floats(), math.Pow10(scale)
	var digits [48]byte
	for _, i := range c.Rows() {
		if v := x.At(i); scale <= maxExactTens && Within(v, wide.From64(-maxExact), wide.From64(maxExact)) {
			out[i] = float64(v.Int64()) / unit
		} else {
			// Going through a double would round twice. No 39 digits overflow a float.
			out[i], _ = strconv.ParseFloat(Borrow(vec.AppendDecimal(digits[:0], v, scale)), 32)
		}
	}
}

// floatToExact rounds to even for an integer, and away from zero for a decimal, as DuckDB does.
func floatToExact(c *Invocation) {
	t := c.e.Type
	lo, hi := Limits(t)
	x, unit, rows := c.Args[0].Floats(), math.Pow10(int(t.Scale)), c.Rows()
	whole, plain := c.Ints(), true
	const fractional = 1 << 52 // from here on, every double is whole
	limit := min(wide.Scaled(hi, 0), fractional)
	for _, i := range rows {
		switch scaled := float64(x.At(i) * unit); {
		case !(math.Abs(scaled) < limit):
			plain = false
		case t.IsInteger():
			whole[i] = int64(math.RoundToEven(scaled))
		default:
			whole[i] = int64(math.Round(scaled))
		}
	}
	if plain {
		return
	}
	out := c.Wides()
	for _, i := range rows {
		v, ok := x.At(i), true
		switch scaled := float64(v * unit); {
		case math.Abs(scaled) < fractional && t.IsInteger():
			out[i] = wide.From64(int64(math.RoundToEven(scaled)))
		case math.Abs(scaled) < fractional:
			out[i] = wide.From64(int64(math.Round(scaled)))
		case math.Abs(scaled) <= 0x1p128:
			// The rounded product would show digits that v does not have.
			exact := new(big.Rat).SetFloat64(v)
			out[i], ok = wide.Nearest(exact.Mul(exact, wide.Tens(int(t.Scale))), wide.AwayFromZero)
		default:
			ok = false
		}
		if !ok || !Within(out[i], lo, hi) {
			c.Fail(i, OutOfRange)
		}
	}
}

func betweenTimes(from, to types.Kind) Function {
	source, target := calendar.TicksPerDay[from], calendar.TicksPerDay[to]
	switch {
	case from == to: // only the zone differs
		return Function{Cheap: true, Run: (*Invocation).Pass, Bounds: func(r []vec.Bounds) vec.Bounds { return r[0] }}
	case from == types.TimestampNS && to == types.Time:
		return MapInts(func(x int64) int64 { return calendar.FloorMod(calendar.FloorDiv(x, 1000), calendar.MicrosPerDay) })
	case from == types.Timestamp && to == types.Time:
		return MapInts(func(x int64) int64 { return calendar.FloorMod(x, calendar.MicrosPerDay) })
	case source == 0 || target == 0:
		return Function{}
	case from == types.TimestampNS && to == types.Timestamp:
		return Rising(Thousandths)
	case target < source:
		return Rising(func(x int64) int64 { return calendar.FloorDiv(x, source) })
	}
	factor := target / source
	fn := Unary(readInts, (*Invocation).Ints, OutOfRange, func(x int64) (int64, bool) { return calendar.Multiply(x, factor) })
	fn.Bounds = func(r []vec.Bounds) vec.Bounds {
		return arithmeticBounds(simd.Times, r[0], vec.Between(factor, factor))
	}
	return fn
}

// Thousandths rounds a time to the next coarser unit.
func Thousandths(t int64) int64 { return DropDigits(wide.From64(t), 3, HalfAway).Int64() }

// MapInts is a function between integer-like types that cannot fail.
func MapInts(f func(int64) int64) Function {
	return Function{Run: func(c *Invocation) {
		x, out := c.Args[0].Ints(), c.Ints()
		for _, i := range c.Rows() {
			out[i] = f(x.At(i))
		}
	}}
}

// Rising is MapInts for a function that never decreases.
func Rising(f func(int64) int64) Function {
	fn := MapInts(f)
	fn.Bounds = func(r []vec.Bounds) vec.Bounds { return vec.Between(f(r[0].Min), f(r[0].Max)) }
	return fn
}

func uuidToBlob(c *Invocation) {
	x, heap := c.Args[0].Wides(), c.Texts()
	for _, i := range c.Rows() {
		heap = binary.BigEndian.AppendUint64(heap, uint64(x.At(i).Hi)^1<<63)
		heap = c.Put(i, binary.BigEndian.AppendUint64(heap, x.At(i).Lo))
	}
}

func uuidOf(b []byte) wide.Int128 {
	return wide.Int128{Hi: int64(binary.BigEndian.Uint64(b) ^ 1<<63), Lo: binary.BigEndian.Uint64(b[8:])}
}

func blobToUUID(c *Invocation) {
	out := c.Wides()
	for _, i := range c.Rows() {
		if b := c.Args[0].Bytes(int(i)); len(b) == 16 {
			out[i] = uuidOf(b)
		} else {
			c.Fail(i, "a UUID has 16 bytes")
		}
	}
}
