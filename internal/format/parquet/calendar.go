package parquet

import (
	"slices"
	"strconv"
	"strings"
	"time"

	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Spark before 3.0, and since then in its legacy mode, counts days in a calendar
// that is Julian until October 1582. It says so in the footer, and shows such a day
// with the year, month and day that it has in that calendar.
const (
	reformDay = -141_427 // 1582-10-15
	// Before 1900 its two calendars also disagree on the offset of every zone but UTC.
	zonesAgreeDay = -25_567
)

// calendar says how a column's days were counted. The zero value is as SQL does.
type calendar struct {
	julian bool
	zone   string // of a timestamp, unless it is UTC or not stated
}

// setCalendars marks the columns that Spark wrote in its older calendar.
func setCalendars(leaves []leaf, keys []keyValue) {
	value := func(key string) (string, bool) {
		i := slices.IndexFunc(keys, func(k keyValue) bool { return string(k.Key) == "org.apache.spark."+key })
		if i < 0 {
			return "", false
		}
		return string(keys[i].Value), true
	}
	version, ok := value("version")
	if !ok {
		return
	}
	first, rest, _ := strings.Cut(version, ".")
	major, _ := strconv.Atoi(first)
	_, legacy := value("legacyDateTime")
	_, legacy96 := value("legacyINT96")
	legacy, legacy96 = legacy || major < 3, legacy96 || major < 3 || major == 3 && strings.HasPrefix(rest, "0.")
	zone, _ := value("timeZone")
	if slices.Contains([]string{"UTC", "GMT", "Z", "+00:00"}, strings.TrimPrefix(zone, "Etc/")) {
		zone = ""
	}
	for i := range leaves {
		switch l := &leaves[i]; {
		case l.Type.Kind == types.Date:
			l.calendar = calendar{julian: legacy}
		case l.physical == pq.Int96:
			l.calendar = calendar{legacy96, zone}
		case l.Type.Kind == types.Timestamp && l.instant:
			l.calendar = calendar{legacy, zone}
		}
	}
}

// moves reports whether a stored date or timestamp stands for another value.
func (c calendar) moves(t types.Type, x int64) bool {
	switch {
	case !c.julian:
		return false
	case t.Kind == types.Date:
		return x < reformDay
	case c.zone != "":
		return x < zonesAgreeDay*vec.MicrosPerDay
	}
	return x < reformDay*vec.MicrosPerDay
}

// rebase returns the dates or timestamps that the flat, valid v stands for.
func (c calendar) rebase(buf *vec.Buffer, v *vec.Vector) (*vec.Vector, error) {
	if !c.julian || v.Bounds.Known && !c.moves(v.Type, v.Bounds.Min) {
		return v, nil
	}
	unit := int64(1)
	if v.Type.Kind == types.Timestamp {
		unit = vec.MicrosPerDay
	}
	out := buf.Reset(v.Type, vec.PhysOf(v.Type), v.Len)
	for i := range v.Len {
		x := v.Int128(i).Int64()
		if c.moves(v.Type, x) {
			if c.zone != "" {
				return nil, fault.New(fault.Unsupported, "a timestamp before 1900, in Spark's legacy calendar and the zone %s, cannot be read; "+
					"write the file again with Spark's rebase modes set to CORRECTED", c.zone)
			}
			day := x/unit + x%unit>>63
			x += (fromJulian(day) - day) * unit
		}
		buf.SetInt(i, vec.IntOf(v.Type, x).Int)
	}
	out.Bounds = buf.Inner().Measure(out)
	return out, nil
}

// fromJulian returns the Gregorian day that is written as a Julian day is. A leap
// day that only the Julian calendar has becomes the first of March.
func fromJulian(day int64) int64 {
	const (
		marchOfYearZero = -719_470 // in the Julian calendar
		fourYears       = 4*365 + 1
	)
	day -= marchOfYearZero
	cycles := day/fourYears + day%fourYears>>63
	day -= cycles * fourYears
	year := min(day/365, 3)
	// Counted from March, a year has its leap day last, so the days before it agree.
	return time.Date(int(4*cycles+year), time.March, 1+int(day-365*year), 0, 0, 0, 0, time.UTC).Unix() / 86_400
}
