package expr

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"

	"github.com/sumac/sumac/internal/fault"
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
	switch q := e.exactQuotient(); {
	case e.Type == t:
		return e, nil
	case e.Type.Kind == types.Null:
		return Const(vec.NullOf(t)), nil
	case q != nil && t.Kind == types.Decimal:
		return roundQuotient(q, t, int(t.Scale), lenient, offset)
	}
	fn := conversion(e.Type, t)
	if fn.run == nil {
		return nil, fault.New(fault.Type, "there is no cast from %s to %s", e.Type, t).At(offset)
	}
	name := "cast"
	if lenient && fn.fails {
		name, fn.lenient = "try_cast", true
	}
	return apply(name, offset, t, &fn, e)
}

const outOfRange = "the value is out of range"

// conversion returns a function with no kernel if there is no such cast.
func conversion(from, to types.Type) function {
	counts := func(t types.Type) bool { return isExact(t) || t.Kind == types.Boolean }
	switch {
	case to.Kind == types.Null:
	case to.Kind == types.Varchar:
		return function{run: toText}
	case from.Kind == types.Varchar:
		return fromText(to)
	case from.IsNumber() && to.Kind == types.Boolean:
		return function{cheap: true, run: toBoolean}
	case counts(from) && counts(to):
		return betweenExact(from, to)
	case counts(from) && to.Kind == types.Double:
		return function{cheap: true, run: exactToDouble}
	case counts(from) && to.Kind == types.Float:
		return function{cheap: true, run: exactToFloat}
	case from.IsFloat() && isExact(to):
		return function{fails: true, run: floatToExact}
	case from.IsFloat() && to.Kind == types.Double:
		return function{cheap: true, run: func(c *call) { copy(c.floats(), c.args[0].floats().data) }}
	case from.IsFloat() && to.Kind == types.Float:
		return unary(readFloats, (*call).floats, outOfRange, func(x float64) (float64, bool) {
			const firstInfinite = 0x1.ffffffp127
			return x, math.Abs(x) < firstInfinite || math.IsInf(x, 0) || math.IsNaN(x)
		})
	case from.IsTemporal() && to.IsTemporal():
		return betweenTimes(from.Kind, to.Kind)
	case from.Kind == types.UUID && to.Kind == types.Blob:
		return function{run: uuidToBlob}
	case from.Kind == types.Blob && to.Kind == types.UUID:
		return function{fails: true, run: blobToUUID}
	case from.Kind == types.List && to.Kind == types.List && conversion(from.ElemType(), to.ElemType()).run != nil:
		return function{fails: true, run: betweenLists}
	}
	return function{}
}

func toText(c *call) {
	heap := c.texts()
	for _, i := range c.rows() {
		heap = c.put(i, vec.AppendText(heap, c.args[0].Vector, int(i)))
	}
}

func toBoolean(c *call) {
	a, out := &c.args[0], c.bools()
	if a.Type.IsFloat() {
		for i, x := range a.floats().data {
			out[i] = x != 0
		}
		return
	}
	for i, x := range a.wides().data {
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
	if lo, hi := limits(t); !within(wide.From64(r.Min), lo, hi) || !within(wide.From64(r.Max), lo, hi) {
		return vec.Bounds{}
	}
	return r
}

// scaleUp makes the result the first argument times 10^shift, if that can be done in 64 bits.
func (c *call) scaleUp(shift int) bool {
	a := &c.args[0]
	if !a.narrow() {
		return false
	}
	r := scaledBounds(a.span(), shift, c.e.Type)
	if shift == 0 && r.Known {
		c.pass()
		return true
	}
	x := a.ints()
	if !r.Known {
		if r = scaledBounds(measure(x, c.live), shift, c.e.Type); !r.Known {
			return false
		}
	}
	simd.Arithmetic(simd.Times, c.ints(), x.data, []int64{wide.Pow10[shift].Int64()})
	c.out.Bounds = r
	return true
}

func betweenExact(from, to types.Type) function {
	shift := int(to.Scale) - int(from.Scale)
	lo, hi := limits(to)
	rescale := func(x wide.Int128) (wide.Int128, bool) {
		x, ok := addDigits(dropDigits(x, max(0, -shift), halfAway), max(0, shift))
		return x, ok && within(x, lo, hi)
	}
	least, most := limits(from)
	_, leastFits := rescale(least)
	_, mostFits := rescale(most)
	fn := unary((*operand).wides, (*call).wides, outOfRange, rescale)
	byRow := fn.run
	if fn.fails = !leastFits || !mostFits; shift < 0 {
		fn.run = func(c *call) {
			if !c.scaleDown(-shift, halfAway) {
				byRow(c)
			}
		}
		return fn
	}
	fn.cheap, fn.run = true, func(c *call) {
		if shift == 0 && !c.e.fn.fails {
			c.pass()
		} else if !c.scaleUp(shift) {
			byRow(c)
		}
	}
	fn.bounds = func(r []vec.Bounds) vec.Bounds { return scaledBounds(r[0], shift, to) }
	return fn
}

func exactToDouble(c *call) {
	const maxExactTens = 22 // the highest power of ten that a double holds
	a := &c.args[0]
	scale := int(a.Type.Scale)
	if x, ok := a.exactFloats(0, c.live); ok && scale == 0 {
		copy(c.floats(), x)
	} else if ok && scale <= maxExactTens {
		simd.Arithmetic(simd.Over, c.floats(), x, []float64{math.Pow10(scale)})
	} else {
		x, out := a.wides(), c.floats()
		for _, i := range c.rows() {
			out[i] = wide.Quotient(x.at(i), wide.From64(1), -scale)
		}
	}
}

func exactToFloat(c *call) {
	const maxExactTens, maxExact = 10, 1 << 24
	scale := int(c.args[0].Type.Scale)
	x, out, unit := c.args[0].wides(), c.floats(), math.Pow10(scale)
	var digits [48]byte
	for _, i := range c.rows() {
		if v := x.at(i); scale <= maxExactTens && within(v, wide.From64(-maxExact), wide.From64(maxExact)) {
			out[i] = float64(v.Int64()) / unit
		} else {
			// Going through a double would round twice. No 39 digits overflow a float.
			out[i], _ = strconv.ParseFloat(borrow(vec.AppendDecimal(digits[:0], v, scale)), 32)
		}
	}
}

// floatToExact rounds to even for an integer, and away from zero for a decimal, as DuckDB does.
func floatToExact(c *call) {
	t := c.e.Type
	lo, hi := limits(t)
	x, unit, rows := c.args[0].floats(), math.Pow10(int(t.Scale)), c.rows()
	whole, plain := c.ints(), true
	const fractional = 1 << 52 // from here on, every double is whole
	limit := min(wide.Scaled(hi, 0), fractional)
	for _, i := range rows {
		switch scaled := float64(x.at(i) * unit); {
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
	out := c.wides()
	for _, i := range rows {
		v, ok := x.at(i), true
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
		if !ok || !within(out[i], lo, hi) {
			c.fail(i, outOfRange)
		}
	}
}

func betweenTimes(from, to types.Kind) function {
	source, target := ticksPerDay[from], ticksPerDay[to]
	switch {
	case from == types.TimestampNS && to == types.Time:
		return mapInts(func(x int64) int64 { return floorMod(floorDiv(x, 1000), microsPerDay) })
	case from == types.Timestamp && to == types.Time:
		return mapInts(func(x int64) int64 { return floorMod(x, microsPerDay) })
	case source == 0 || target == 0:
		return function{}
	case from == types.TimestampNS && to == types.Timestamp:
		return rising(thousandths)
	case target < source:
		return rising(func(x int64) int64 { return floorDiv(x, source) })
	}
	factor := target / source
	fn := unary(readInts, (*call).ints, outOfRange, func(x int64) (int64, bool) { return multiply(x, factor) })
	fn.bounds = func(r []vec.Bounds) vec.Bounds {
		return arithmeticBounds(simd.Times, r[0], vec.Between(factor, factor))
	}
	return fn
}

// thousandths rounds a time to the next coarser unit.
func thousandths(t int64) int64 { return dropDigits(wide.From64(t), 3, halfAway).Int64() }

// mapInts is a function between integer-like types that cannot fail.
func mapInts(f func(int64) int64) function {
	return function{run: func(c *call) {
		x, out := c.args[0].ints(), c.ints()
		for _, i := range c.rows() {
			out[i] = f(x.at(i))
		}
	}}
}

// rising is mapInts for a function that never decreases.
func rising(f func(int64) int64) function {
	fn := mapInts(f)
	fn.bounds = func(r []vec.Bounds) vec.Bounds { return vec.Between(f(r[0].Min), f(r[0].Max)) }
	return fn
}

func uuidToBlob(c *call) {
	x, heap := c.args[0].wides(), c.texts()
	for _, i := range c.rows() {
		heap = binary.BigEndian.AppendUint64(heap, uint64(x.at(i).Hi)^1<<63)
		heap = c.put(i, binary.BigEndian.AppendUint64(heap, x.at(i).Lo))
	}
}

func uuidOf(b []byte) wide.Int128 {
	return wide.Int128{Hi: int64(binary.BigEndian.Uint64(b) ^ 1<<63), Lo: binary.BigEndian.Uint64(b[8:])}
}

func blobToUUID(c *call) {
	out := c.wides()
	for _, i := range c.rows() {
		if b := c.args[0].Bytes(int(i)); len(b) == 16 {
			out[i] = uuidOf(b)
		} else {
			c.fail(i, "a UUID has 16 bytes")
		}
	}
}

func betweenLists(c *call) {
	lists := make([]vec.Value, c.n)
	for _, i := range c.rows() {
		lists[i] = c.args[0].Value(int(i))
		for k, x := range lists[i].List {
			var err error
			if lists[i].List[k], err = Convert(x, c.e.Type.ElemType()); err != nil {
				c.fail(i, err.Error())
				break
			}
		}
	}
	c.out = c.buf.Values(c.e.Type, lists)
}
