package function

import (
	"archive/zip"
	_ "embed"
	"io/fs"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

// zoneData is the IANA time zone database, which is in the public domain, as
// the Go distribution compiles it. Package time/tzdata would not do: it is used
// only where the machine has no database of its own.
//
//go:generate sh -c "cp -f $GOROOT/lib/time/zoneinfo.zip ."
//go:embed zoneinfo.zip
var zoneData string

// zones finds a zone by its name in lower case, and reads each once.
var zones = sync.OnceValues(func() (map[string]func() (*time.Location, error), []string) {
	archive, err := zip.NewReader(strings.NewReader(zoneData), int64(len(zoneData)))
	if err != nil {
		panic("function: the built-in zone data is damaged: " + err.Error())
	}
	byName := map[string]func() (*time.Location, error){}
	var names []string
	for _, f := range archive.File {
		names = append(names, f.Name)
		byName[strings.ToLower(f.Name)] = sync.OnceValues(func() (*time.Location, error) {
			data, err := fs.ReadFile(archive, f.Name)
			if err != nil {
				return nil, err
			}
			return time.LoadLocationFromTZData(f.Name, data)
		})
	}
	return byName, names
})

const unknownZone = "there is no such time zone; names look like 'Europe/Paris' or 'UTC'"

// zoneNamed returns nil for an unknown name.
func zoneNamed(name string) *time.Location {
	byName, _ := zones()
	if load := byName[strings.ToLower(name)]; load != nil {
		if zone, err := load(); err == nil {
			return zone
		}
	}
	return nil
}

func (r *Registry) addZones() {
	r.bound("timezone", "(zone VARCHAR, t TIMESTAMP) TIMESTAMP", "the wall time in that zone at the UTC timestamp t", bindTimezone)
}

func bindTimezone(s *site) (*expr.Expr, error) {
	if z := s.Args[0]; z.IsText() && zoneNamed(z.Value.Text) == nil {
		_, names := zones()
		return nil, fault.New(fault.Value, "%s: %s%s", expr.Shown(z.Value), unknownZone, fault.Suggest(z.Value.Text, names))
	}
	if s.Args[1].Type.Kind == types.Date {
		return nil, fault.New(fault.Type, "a DATE is no instant, so it has no time in another zone; cast it to TIMESTAMP to take it as midnight UTC")
	}
	convert := func(k types.Kind, perSecond int64) expr.Signature {
		return signature(kinds{types.Varchar, k}, k, &expr.Function{Fails: true, Open: func() expr.Kernel { return toWallTime(perSecond) }})
	}
	return s.Resolve(convert(types.TimestampNS, 1e9), convert(types.Timestamp, 1e6))
}

// wallClock keeps the offset of the last span of time that it was asked about.
type wallClock struct {
	zone             *time.Location
	from, to, offset int64 // seconds
}

func (w *wallClock) offsetAt(second int64) int64 {
	if second < w.from || second >= w.to {
		t := time.Unix(second, 0).In(w.zone)
		_, offset := t.Zone()
		start, end := t.ZoneBounds()
		w.from, w.to, w.offset = start.Unix(), end.Unix(), int64(offset)
		if start.IsZero() {
			w.from = math.MinInt64
		}
		if end.IsZero() {
			w.to = math.MaxInt64
		}
	}
	return w.offset
}

func toWallTime(perSecond int64) expr.Kernel {
	var name string
	var clock wallClock
	return func(c *call) {
		names, t, out := c.Args[0].Texts(), c.Args[1].Ints(), c.Ints()
		for _, i := range c.Rows() {
			if names.At(i) != name {
				name = strings.Clone(names.At(i))
				clock = wallClock{zone: zoneNamed(name)}
			}
			if clock.zone == nil {
				c.Fail(i, unknownZone)
				continue
			}
			local := wide.From64(t.At(i)).Add(wide.From64(perSecond * clock.offsetAt(calendar.FloorDiv(t.At(i), perSecond))))
			if out[i] = local.Int64(); !local.IsInt64() {
				c.Fail(i, expr.OutOfRange)
			}
		}
	}
}
