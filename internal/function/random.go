package function

import (
	"cmp"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

func (r *Registry) addRandom() {
	r.bound("random", "() DOUBLE", "a number from 0 up to 1, another for each row", bindRandom)
	r.bound("setseed", "(seed DOUBLE) T", "NULL; the session's later statements draw the values that follow from the seed, which is from -1 to 1", bindSetSeed)
	r.bound("uuid,uuidv4,gen_random_uuid", "() UUID", "a random UUID, of version 4", bindUUID(4))
	r.bound("uuidv7", "() UUID", "a UUID of version 7: the statement's millisecond, and then random bits", bindUUID(7))
	r.fixed("uuid_extract_version", "(id UUID) INTEGER", "the version", expr.Unary((*expr.Operand).Wides, (*call).Ints, "", func(x wide.Int128) (int64, bool) { return uuidVersion(x), true }))
	r.bound("uuid_extract_timestamp", "(id UUID) TIMESTAMPTZ", "when a UUID of version 7 was made", fromEpoch(among(
		signature(kinds{types.UUID}, types.Timestamp, new(expr.Unary((*expr.Operand).Wides, (*call).Ints, "only a UUID of version 7 holds a time", uuidTime))))))
}

// Random is a session's seed. It is safe for concurrent use, and the zero Random has none.
type Random struct {
	mu     sync.Mutex
	seeded bool
	state  uint64
}

// mix is the output function of SplitMix64, and golden its step.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

const golden = 0x9e3779b97f4a7c15

// draws is one statement's part of the session's sequence, taken at its first call.
type draws struct {
	once   sync.Once
	seeded bool
	key    uint64
	calls  atomic.Uint64
}

// source returns a call's supply of random bits, and whether that is a sequence
// which follows from the seed, the statement and the call.
func (s *site) source() (draw func() uint64, seeded bool) {
	r, d := s.registry.settings.Random, s.registry.settings.draws
	if r != nil {
		d.once.Do(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.state += golden
			d.seeded, d.key = r.seeded, mix(r.state)
		})
	}
	if r == nil || !d.seeded {
		return rand.Uint64, false
	}
	key := mix(d.key + golden*d.calls.Add(1))
	var drawn atomic.Uint64
	return func() uint64 { return mix(mix(key+drawn.Add(golden)) ^ key) }, true
}

func bindRandom(s *site) (*expr.Expr, error) {
	const bits = 53
	draw, seeded := s.source()
	return s.Apply(double, &expr.Function{Volatile: true, Counts: seeded, Run: func(c *call) {
		out := c.Floats()
		for _, i := range c.Rows() {
			out[i] = float64(draw()>>(64-bits)) / (1 << bits)
		}
	}})
}

func bindSetSeed(s *site) (*expr.Expr, error) {
	if !expr.Passes(s.Args[0].Type, types.Double) {
		return nil, nil
	} else if err := s.Coerce(0, double); err != nil {
		return nil, err
	} else if s.Args[0].Op != expr.OpConst {
		return nil, fault.New(fault.Unsupported, "the seed must be a constant")
	}
	seed, r := s.Args[0].Value.Float+0, cmp.Or(s.registry.settings.Random, new(Random))
	if !(math.Abs(seed) <= 1) {
		return nil, fault.New(fault.Value, "the seed must be from -1 to 1")
	}
	return s.Apply(types.Of(types.Null), &expr.Function{Volatile: true, Run: func(c *call) {
		r.mu.Lock()
		defer r.mu.Unlock()
		c.Nulls()
		for _, i := range c.Rows() {
			r.seeded, r.state = true, math.Float64bits(seed)
			c.Null(i)
		}
	}})
}

// A UUID is stored with its top bit flipped.
const uuidFlip = 1 << 63

func bindUUID(version uint64) binder {
	return func(s *site) (*expr.Expr, error) {
		draw, seeded := s.source()
		millis := uint64(s.registry.settings.Now.UnixMilli())
		return s.Apply(types.Of(types.UUID), &expr.Function{Volatile: true, Counts: seeded, Run: func(c *call) {
			out := c.Wides()
			for _, i := range c.Rows() {
				high := draw()
				if version == 7 {
					high = millis<<16 | high&0xffff
				}
				out[i] = wide.Int128{Hi: int64(high&^0xf000 | version<<12 ^ uuidFlip), Lo: draw()>>2 | 2<<62}
			}
		}})
	}
}

func uuidVersion(x wide.Int128) int64 { return x.Hi >> 12 & 0xf }

func uuidTime(x wide.Int128) (int64, bool) {
	return int64((uint64(x.Hi)^uuidFlip)>>16) * 1000, uuidVersion(x) == 7
}
