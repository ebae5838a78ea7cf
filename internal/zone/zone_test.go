package zone

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestEveryZoneAgainstTime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, name := range Names() {
		id, _ := Find(strings.ToUpper(name))
		c := Clock{Zone: Of(id)}
		check := func(second int64) {
			_, want := time.Unix(second, 0).In(c.Location).Zone()
			if got := c.Offset(second); got != int64(want) {
				t.Fatalf("%s at %v is %d seconds ahead, want %d", name, time.Unix(second, 0).UTC(), got, want)
			}
			wall := second + int64(want)
			if back := wall - c.WallOffset(wall); back < second || back+c.Offset(back) != wall {
				t.Fatalf("%s: the wall time at %d is taken for %d", name, second, back)
			}
		}
		changes := c.starts[1:min(len(c.starts)-1, 260)]
		for _, i := range r.Perm(len(changes)) {
			check(changes[i])
			check(changes[i] - 1)
		}
		for range 50 {
			check(r.Int64N(6e9) - 3e9)
			check(r.Int64N(18e12) - 9e12)
		}
	}
}
