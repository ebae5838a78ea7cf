package wide

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// hardWord favours the patterns that make carries and ties.
func hardWord(r *rand.Rand) uint64 {
	switch r.IntN(6) {
	case 0:
		return 0
	case 1:
		return math.MaxUint64
	case 2:
		return 1 << r.IntN(64)
	case 3:
		return r.Uint64() >> r.IntN(64)
	case 4:
		return r.Uint64() << r.IntN(64)
	}
	return r.Uint64()
}

func hardInt(r *rand.Rand) Int128 {
	if r.IntN(2) == 0 {
		return From64(int64(hardWord(r)))
	}
	return Int128{hardWord(r), int64(hardWord(r))}
}

func twos(n int) *big.Rat {
	p := new(big.Rat).SetInt(new(big.Int).Lsh(big.NewInt(1), uint(max(n, -n))))
	if n < 0 {
		p.Inv(p)
	}
	return p
}

// hardNum returns a number, and the same built independently.
func hardNum(r *rand.Rand) (*Num, *big.Rat) {
	digits, width := make([]int64, 1+r.IntN(5)), 20+r.IntN(44)
	exp := []int{0, -60, r.IntN(200) - 100, -1200 + r.IntN(200), 800 + r.IntN(250), -2250 + r.IntN(200)}[r.IntN(6)]
	sum := new(big.Int)
	for i := range digits {
		digits[i] = int64(hardWord(r))
		sum.Add(sum, new(big.Int).Lsh(big.NewInt(digits[i]), uint(i*width)))
	}
	want := new(big.Rat).SetInt(sum)
	return new(Num).SetDigits(digits, width, exp), want.Mul(want, twos(exp))
}

func checkFloat(t *testing.T, what string, got float64, exact *big.Rat) {
	t.Helper()
	if want, _ := exact.Float64(); got != want {
		t.Fatalf("%s of %v: got %x, want %x", what, exact, got, want)
	}
}

func TestInt128(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 30_000 {
		a, b := hardInt(r), hardInt(r)
		check := func(op string, want *big.Int) func(Int128, bool) {
			return func(got Int128, ok bool) {
				fits := want.BitLen() < 128 || want.Cmp(Int128{0, math.MinInt64}.Big()) == 0
				if ok != fits || ok && got.String() != want.String() {
					t.Fatalf("%v %s %v = %v, %v; want %v", a, op, b, got, ok, want)
				}
			}
		}
		check("+", new(big.Int).Add(a.Big(), b.Big()))(a.AddCheck(b))
		check("-", new(big.Int).Sub(a.Big(), b.Big()))(a.SubCheck(b))
		check("*", new(big.Int).Mul(a.Big(), b.Big()))(a.MulCheck(b))
		check("*", new(big.Int).Mul(big.NewInt(a.Hi), big.NewInt(b.Hi)))(Mul64(a.Hi, b.Hi), true)
		check("big", a.Big())(FromBig(a.Big()))
		check("num", a.Big())(new(Num).SetInt(a).Int())
		if b.IsZero() || b == From64(-1) {
			continue
		}
		q, rem := a.QuoRem(b)
		check("/", new(big.Int).Quo(a.Big(), b.Big()))(q, true)
		check("%", new(big.Int).Rem(a.Big(), b.Big()))(rem, true)

		tens := r.IntN(9) - 4
		exact := new(big.Rat).SetFrac(a.Big(), b.Big())
		exact.Mul(exact, Tens(tens))
		checkFloat(t, "Quotient", Quotient(a, b, tens), exact)
		away, _ := new(big.Int).SetString(exact.FloatString(0), 10)
		check("divide", away)(Divide(a, b, tens, AwayFromZero))

		exp := []int{0, -1074 - r.IntN(130), 1024 - r.IntN(130)}[r.IntN(3)]
		exact.Mul(exact.SetInt(a.Big()), twos(exp))
		checkFloat(t, "Scaled", Scaled(a, exp), exact)
	}
}

func TestHalvesGoToEven(t *testing.T) {
	for n, want := range map[int64]int64{1: 0, 3: 2, 5: 2, -1: 0, -3: -2, -5: -2} {
		quick, _ := Divide(From64(n), From64(2), 0, ToEven)
		slow, _ := Nearest(big.NewRat(n, 2), ToEven)
		if quick != From64(want) || slow != quick {
			t.Errorf("%d/2: got %v and %v, want %d", n, quick, slow, want)
		}
	}
}

func TestNum(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 4000 {
		x, a := hardNum(r)
		y, b := hardNum(r)
		back, inPlace := new(Num), new(Num).Set(x)
		inPlace.Add(inPlace.Mul(inPlace, y), x)
		if rest, ok := back.Decode(x.Append(nil)); !ok || len(rest) > 0 {
			t.Fatalf("%v does not decode", a)
		}
		for got, want := range map[*Num]*big.Rat{
			x: a, back: a, new(Num).Add(x, y): new(big.Rat).Add(a, b),
			inPlace:            new(big.Rat).Add(new(big.Rat).Mul(a, b), a),
			new(Num).Sub(x, y): new(big.Rat).Sub(a, b), new(Num).Mul(x, y): new(big.Rat).Mul(a, b),
		} {
			if got.Rat().Cmp(want) != 0 {
				t.Fatalf("with %v and %v: got %v, want %v", a, b, got.Rat(), want)
			}
			checkFloat(t, "Float", got.Float(), want)
		}
		if y.Sign() == 0 {
			continue
		}
		q := new(big.Rat).Quo(a, b)
		checkFloat(t, "Ratio", Ratio(x, y), q)
		root, _ := new(big.Float).SetPrec(1500).Sqrt(new(big.Float).SetPrec(1500).SetRat(q.Abs(q))).Rat(nil)
		checkFloat(t, "Root", Root(x, y), root)
	}
}

// The estimate cannot tell a midpoint from its neighbours; the comparison must.
func TestAroundMidpoints(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 3000 {
		low := math.Float64frombits(r.Uint64() >> 1 >> (r.IntN(3) * r.IntN(64)) % (0x7fe << 52))
		high := math.Nextafter(low, math.Inf(1))
		mid := new(Num).Add(new(Num).SetFloat(low), new(Num).SetFloat(high)).Scale(-1)
		even := []float64{low, high}[math.Float64bits(low)&1]
		d := new(Num).SetInt(Int128{r.Uint64() | 1, r.Int64()})
		for nudge, want := range map[int64]float64{-1: low, 0: even, 1: high} {
			near := new(Num).Add(mid, new(Num).SetInt64(nudge).Scale(-1300))
			n := new(Num).Mul(near, d)
			if f, q, root := near.Float(), Ratio(n, d), Root(new(Num).Mul(n, near), d); f != want || q != want || root != want {
				t.Fatalf("between %x and %x, nudged %d: Float %x, Ratio %x, Root %x", low, high, nudge, f, q, root)
			}
		}
	}
}

func TestEncoded(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	// spell writes sign × m × 2^exp with a magnitude of n bytes.
	spell := func(sign int, m *big.Int, exp, n int) []byte {
		mag := m.FillBytes(make([]byte, n))
		slices.Reverse(mag)
		return append(binary.AppendVarint(binary.AppendVarint(nil, int64(sign*n)), int64(exp)), mag...)
	}
	for range 5000 {
		m, exp, sign := new(big.Int), r.IntN(400)-200, 1-2*r.IntN(2)
		for range 1 + r.IntN(4) {
			m.Or(m.Lsh(m, 64), new(big.Int).SetUint64(hardWord(r)))
		}
		// This spelling may have zeros at either end, and something follows it.
		src := append(spell(sign, m, exp, m.BitLen()/8+1+r.IntN(2)), 0xff)
		var e Encoded
		if rest, ok := e.Parse(src); !ok || len(rest) != 1 || e.Sign() != sign*m.Sign() {
			t.Fatalf("%x: ok %v, rest %x, sign %d", src, ok, rest, e.Sign())
		}
		if _, ok := new(Encoded).Parse(src[:r.IntN(len(src)-1)]); ok {
			t.Fatalf("a part of %x was accepted", src)
		}
		want := []byte{0}
		if zeros := m.TrailingZeroBits(); m.Sign() != 0 {
			if lo, hi := e.Span(); lo != exp+int(zeros) || hi != exp+m.BitLen() {
				t.Fatalf("%x: span %d to %d", src, lo, hi)
			}
			odd := new(big.Int).Rsh(m, zeros)
			want = spell(sign, odd, exp+int(zeros), (odd.BitLen()+7)/8)
		}
		if got := new(Num).SetEncoded(&e).Append(nil); !bytes.Equal(got, want) {
			t.Fatalf("%x: written as %x, want %x", src, got, want)
		}
		for at := -130; at < m.BitLen()+130; at += 1 + r.IntN(20) {
			width, digit := 1+r.IntN(56), int64(0)
			for bit := max(0, -at); bit < width; bit++ {
				digit |= int64(m.Bit(at+bit)) << bit
			}
			if got := e.Digit(exp+at, width); got != int64(sign)*digit {
				t.Fatalf("%x: %d bits from %d are %x, want %x", src, width, at, got, digit)
			}
		}
	}
}
