// Package zone has the rules of the world's time zones. They are built in, so no
// answer depends on the machine, and immutable, so none depends on what was asked before.
package zone

import (
	"archive/zip"
	_ "embed"
	"io/fs"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sumac/sumac/internal/types"
)

// data is the IANA time zone database, which is in the public domain, as the Go
// distribution compiles it. Package time/tzdata would not do: it is used only
// where the machine has no database of its own.
//
//go:generate sh -c "cp -f $GOROOT/lib/time/zoneinfo.zip ."
//go:embed zoneinfo.zip
var data string

// ID stands for a zone within one run of the program.
type ID = types.Zone

const firstID = types.UnsetZone + 1

type directory struct {
	names []string
	rules []func() *Zone
	ids   map[string]ID // by name in lower case
}

var zones = sync.OnceValue(func() *directory {
	archive, err := zip.NewReader(strings.NewReader(data), int64(len(data)))
	mustRead(err)
	d := &directory{ids: map[string]ID{}}
	for i, f := range archive.File {
		d.names, d.ids[strings.ToLower(f.Name)] = append(d.names, f.Name), firstID+ID(i)
		d.rules = append(d.rules, sync.OnceValue(func() *Zone {
			file, err := fs.ReadFile(archive, f.Name)
			mustRead(err)
			location, err := time.LoadLocationFromTZData(f.Name, file)
			mustRead(err)
			return tabulate(location)
		}))
	}
	return d
})

func mustRead(err error) {
	if err != nil {
		panic("zone: the built-in data is damaged: " + err.Error())
	}
}

// Unknown is why a name is refused.
const Unknown = "there is no such time zone; names look like 'Europe/Paris' or 'UTC'"

// Names lists the zones.
func Names() []string { return zones().names }

// Find returns the zone with an IANA name, in any letter case.
func Find(name string) (ID, bool) {
	id, ok := zones().ids[strings.ToLower(name)]
	return id, ok
}

// Of returns a zone's rules: UTC's if there is no zone, or none has been chosen.
func Of(id ID) *Zone {
	if id < firstID {
		return utc
	}
	return zones().rules[id-firstID]()
}

var utc = &Zone{Location: time.UTC, starts: []int64{math.MinInt64, math.MaxInt64}, offsets: []int32{0}}

// Zone is the offsets of one zone. Times are in seconds since 1970.
type Zone struct {
	Location *time.Location
	// offsets[i] holds from starts[i] up to starts[i+1].
	starts  []int64
	offsets []int32
}

// From cycleStart on, only yearly rules are left, and the calendar repeats every 400 years.
const (
	day        = 86400
	cycle      = 146_097 * day
	cycleStart = 5_680_281_600 // 2150
)

// tabulate walks forwards, since a Location's own idea of where an offset began is
// wrong just after the last change that its file lists.
func tabulate(location *time.Location) *Zone {
	const beforeAnyChange = -10_000_000_000
	z := &Zone{Location: location}
	for at := int64(beforeAnyChange); at < cycleStart+cycle; {
		t := time.Unix(at, 0).In(location)
		if _, offset := t.Zone(); len(z.offsets) == 0 || int32(offset) != z.offsets[len(z.offsets)-1] {
			z.starts, z.offsets = append(z.starts, at), append(z.offsets, int32(offset))
		}
		switch _, end := t.ZoneBounds(); {
		case end.IsZero():
			at = math.MaxInt64
		case end.Unix() <= at: // it takes a leap year for a day too short
			at += day
		default:
			at = end.Unix()
		}
	}
	z.starts[0] = math.MinInt64
	z.starts = append(z.starts, math.MaxInt64)
	return z
}

// Clock looks up a zone's offsets, most quickly for times near the last.
type Clock struct {
	*Zone
	last int // only a place to look first
}

// Offset returns how many seconds the wall time is ahead of UTC at an instant.
func (c *Clock) Offset(second int64) int64 {
	if second >= cycleStart+cycle {
		second = cycleStart + (second-cycleStart)%cycle
	}
	if second < c.starts[c.last] || second >= c.starts[c.last+1] {
		at, found := slices.BinarySearch(c.starts, second)
		if c.last = at; !found {
			c.last--
		}
	}
	return int64(c.offsets[c.last])
}

// WallOffset returns the offset to take from a wall time to get its instant. A
// time that the clocks showed twice is the later, and one that they skipped is
// read by the clock before the change.
func (c *Clock) WallOffset(second int64) int64 {
	// No offset is as much as a day, and none has lasted less than two.
	before, after := c.Offset(second-day), c.Offset(second+day)
	if before != after && c.Offset(second-after) != after {
		return before
	}
	return after
}

// Wall returns the wall time at an instant, both in units of which a second has
// perSecond, and whether it is in range.
func (c *Clock) Wall(t, perSecond int64) (int64, bool) {
	return moved(t, perSecond*c.Offset(seconds(t, perSecond)))
}

// Instant is the reverse of Wall, by the rule of WallOffset.
func (c *Clock) Instant(wall, perSecond int64) (int64, bool) {
	return moved(wall, -perSecond*c.WallOffset(seconds(wall, perSecond)))
}

func seconds(t, perSecond int64) int64 { return t/perSecond + t%perSecond>>63 }

func moved(t, by int64) (int64, bool) { return t + by, t+by < t == (by < 0) }

// AppendOffset writes an offset in seconds as +02, -03:30 or -04:56:02.
func AppendOffset(dst []byte, offset int64) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	for unit := int64(3600); unit == 3600 || offset > 0; unit, offset, sign = max(1, unit/60), offset%unit, ':' {
		dst = append(dst, sign, byte('0'+offset/unit/10), byte('0'+offset/unit%10))
	}
	return dst
}
