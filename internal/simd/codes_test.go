package simd

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// turnLengths lie around whole turns and whole calls of the kernels.
var turnLengths = []int{0, 1, 31, 32, 33, 64, 100, maxRows - 1, maxRows, 2*maxRows + 45}

func checkNarrowInts[T narrowInt](t *testing.T, least T) {
	r := rand.New(rand.NewPCG(5, 6))
	for _, n := range turnLengths[1:] {
		for _, x := range [][]T{random(r, n, anyInt[T]), slices.Repeat([]T{least}, n), slices.Repeat([]T{^least}, n)} {
			if lo, hi := Extremes(x); lo != int64(slices.Min(x)) || hi != int64(slices.Max(x)) {
				t.Fatalf("%d of %T range from %d to %d, not %d to %d", n, least, slices.Min(x), slices.Max(x), lo, hi)
			}
			x = x[:min(n, TotalRows)]
			var sum int64
			var squares big.Int
			for _, v := range x {
				sum += int64(v)
				squares.Add(&squares, big.NewInt(int64(v)*int64(v)))
			}
			gotSum, highs, lows := Moments(x)
			got := big.NewInt(highs)
			if got.Lsh(got, 32).Add(got, big.NewInt(lows)); gotSum != sum || got.Cmp(&squares) != 0 {
				t.Fatalf("%d of %T have sums %d and %v, not %d and %v", n, least, sum, &squares, gotSum, got)
			}
		}
	}
}

func TestExtremesAndMoments(t *testing.T) {
	checkNarrowInts[int8](t, math.MinInt8)
	checkNarrowInts[int16](t, math.MinInt16)
	checkNarrowInts[int32](t, math.MinInt32)
	if lo, hi := Extremes[int8](nil); lo <= hi {
		t.Errorf("nothing ranges from %d to %d", lo, hi)
	}
}

func checkNarrow[To, From integer](t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for _, n := range turnLengths {
		src, dst := random(r, n, anyInt[From]), make([]To, n)
		Narrow(dst, src)
		if !slices.EqualFunc(dst, src, func(a To, b From) bool { return a == To(b) }) {
			t.Fatalf("%d of %T narrow wrongly to %T", n, src, dst)
		}
	}
}

func TestNarrow(t *testing.T) {
	checkNarrow[int8, int16](t)
	checkNarrow[int8, int32](t)
	checkNarrow[int8, int64](t)
	checkNarrow[int16, int32](t)
	checkNarrow[int16, int64](t)
	checkNarrow[int32, int64](t)
}

func checkLookUp[To, Entry integer, Code narrowInt](t *testing.T, sizes []int) {
	r := rand.New(rand.NewPCG(9, 10))
	for _, size := range sizes {
		table := random(r, size, anyInt[Entry])
		for _, n := range turnLengths {
			codes, dst := random(r, n, func(r *rand.Rand) Code { return Code(r.IntN(size)) }), make([]To, n)
			LookUp(dst, table, codes)
			if !slices.EqualFunc(dst, codes, func(x To, code Code) bool { return x == To(table[code]) }) {
				t.Fatalf("%d of %T in %d of %T give the wrong %T", n, codes, size, table, dst)
			}
		}
		for _, stray := range []Code{-1, Code(size)} {
			func() {
				defer func() {
					if recover() == nil {
						t.Errorf("%T %d is found among %d entries", stray, stray, size)
					}
				}()
				codes := make([]Code, 64)
				codes[40] = stray
				LookUp(make([]To, 64), table, codes)
			}()
		}
	}
}

func checkLookUps[Code narrowInt](t *testing.T, sizes ...int) {
	checkLookUp[int8, int8, Code](t, sizes)
	checkLookUp[int16, int16, Code](t, sizes)
	checkLookUp[int8, int32, Code](t, sizes)
	checkLookUp[int16, int32, Code](t, sizes)
	checkLookUp[int32, int32, Code](t, sizes)
	checkLookUp[int64, int64, Code](t, sizes)
	checkLookUp[int64, int8, Code](t, sizes)
}

func TestLookUp(t *testing.T) {
	checkLookUps[int8](t, 1, 16, 17, 100, 128)
	checkLookUps[int16](t, 1, 300, 1<<15)
	checkLookUps[int32](t, 1, 70_000)
}

func TestInBits(t *testing.T) {
	r := rand.New(rand.NewPCG(13, 14))
	bitmap := random(r, 70, (*rand.Rand).Uint32)
	for _, n := range turnLengths {
		offsets, mask := random(r, n, func(r *rand.Rand) uint32 { return r.Uint32N(70 * 32) }), make([]uint64, (n+63)/64)
		InBits(mask, bitmap, offsets)
		for i, offset := range offsets {
			if mask[i/64]>>(i%64)&1 != uint64(bitmap[offset/32]>>(offset%32)&1) {
				t.Fatalf("row %d of %d is wrong", i, n)
			}
		}
	}
}

func TestUnpackBytes(t *testing.T) {
	r := rand.New(rand.NewPCG(11, 12))
	for width := 1; width <= 8; width++ {
		for _, n := range turnLengths {
			src, dst := random(r, (n*width+7)/8+UnpackPadding, func(r *rand.Rand) byte { return byte(r.Uint32()) }), make([]byte, n)
			UnpackBytes(dst, src, width)
			for i, got := range dst {
				var want byte
				for k := range width {
					at := i*width + k
					want |= src[at/8] >> (at % 8) & 1 << k
				}
				if got != want {
					t.Fatalf("value %d of %d at width %d is %d, want %d", i, n, width, got, want)
				}
			}
		}
	}
}

func TestDirectory(t *testing.T) {
	r := rand.New(rand.NewPCG(13, 14))
	const n = 203
	text := random(r, 300, func(r *rand.Rand) byte { return byte(r.IntN(3)) })
	spans := random(r, n, func(r *rand.Rand) uint64 { return uint64(r.IntN(ShortSize))<<32 | uint64(r.IntN(len(text)-ShortSize)) })
	spans = append(spans, 2<<32|uint64(len(text)-2), ShortSize<<32, 0)
	d, seed := Directory{Buckets: make([]Bucket, 16)}, Short{r.Uint64(), r.Uint64()}
	tags, shorts := make([]uint32, len(spans)), make([]Short, len(spans))
	if stop := d.Hash(tags, shorts, spans, text, seed); stop != n+1 {
		t.Fatalf("hashing stops at row %d, want %d", stop, n+1)
	}
	want := make([]int32, n+1)
	for i := range want {
		// Text with nothing after it goes to the plain Go form.
		var tag [1]uint32
		var short [1]Short
		d.Hash(tag[:], short[:], []uint64{spans[i] >> 32 << 32}, text[uint32(spans[i]):][:spans[i]>>32], seed)
		if tag[0] != tags[i] || short[0] != shorts[i] {
			t.Fatalf("row %d hashes as %x %x alone and %x %x among others", i, tag, short, tags[i], shorts[i])
		}
		b := &d.Buckets[d.Home(tags[i])]
		switch k := slices.IndexFunc(b.Tags[:], func(tag uint32) bool { return tag == 0 || tag == tags[i] }); {
		case k < 0:
			want[i] = -1
		case b.Tags[k] == 0:
			b.Tags[k], b.Numbers[k], d.Shorts = tags[i], int32(len(d.Shorts)), append(d.Shorts, shorts[i])
			fallthrough
		default:
			want[i] = b.Numbers[k]
		}
	}
	got := make([]int32, n+1)
	if d.Guess(got, tags[:n+1]); !slices.Equal(got, want) {
		t.Fatalf("guessed %v, want %v", got, want)
	}
	if stop := d.Confirm(got, shorts); stop != slices.Index(want, -1) {
		t.Errorf("confirming stops at row %d, want %d", stop, slices.Index(want, -1))
	}
	shorts[5].Hi++
	if stop := d.Confirm(got, shorts); stop != 5 {
		t.Errorf("confirming stops at row %d, want 5", stop)
	}
}

func TestSameEnds(t *testing.T) {
	text := []byte("abcdefghijklmnopqrstuvwxyz")
	for n := range 20 {
		for wrong := -2; wrong <= n; wrong++ {
			held, want := append([]byte("abcdefgh"), text[3:4+n]...), 1
			switch {
			case wrong == -2:
				held = held[:max(8, 7+n)]
			case wrong >= 0:
				held[8+wrong]++
			}
			if n >= 8 && n <= 16 && (wrong == -1 || wrong == n) {
				want = 2
			}
			if got := SameEnds([]uint64{8 << 32, uint64(n)<<32 | 3}, text, []uint32{0, 8}, held); got != want {
				t.Errorf("%d bytes, wrong at %d: stops at row %d, want %d", n, wrong, got, want)
			}
		}
	}
}
