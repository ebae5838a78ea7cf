package wide

const (
	// LongBits is the distance between the digits of a Long.
	LongBits = 32
	// SweepEvery is the number of additions after which a Long is due a Sweep. Each
	// puts under 2^LongBits in a digit, so none passes 2^62.
	SweepEvery = 1 << 30
)

// Long is a sum that spans a whole range of exponents, in signed digits whose
// carries are put off. An addition touches three digits, wherever it lands.
type Long []int64

// LongDigits is the length of a Long whose sums stay under 2^bits units.
func LongDigits(bits int) int { return bits/LongBits + 4 }

// Add adds x × 2^bit units.
func (l Long) Add(x int64, bit int) {
	shift := uint(bit) % LongBits
	low := uint64(x) << shift
	d := l[uint(bit)/LongBits:][:3]
	d[0] += int64(uint32(low))
	d[1] += int64(low >> LongBits)
	d[2] += x >> 1 >> (63 - shift)
}

// AddNum adds x, a multiple of the unit 2^exp, as one addition.
func (l Long) AddNum(x *Num, exp int) {
	if x.Sign() == 0 {
		return
	}
	lo, hi := x.Span()
	for d := (lo - exp) / LongBits; exp+d*LongBits < hi; d++ {
		l[d] += x.Digit(exp+d*LongBits, LongBits)
	}
}

// Sweep carries, which leaves every digit but the top one in [0, 2^LongBits).
func (l Long) Sweep() {
	for d := range len(l) - 1 {
		l[d+1] += l[d] >> LongBits
		l[d] &= 1<<LongBits - 1
	}
}
