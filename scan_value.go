package sumac

import (
	"database/sql/driver"
	"time"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/zone"
)

// goValue copies out row i of v.
func goValue(v *vec.Vector, i int) any {
	if v.IsNull(i) {
		return nil
	}
	switch v.Type.Kind {
	case types.Boolean:
		return v.Int64(i) != 0
	case types.HugeInt:
		return v.Int128(i).Big()
	case types.Float:
		return float32(floatAt(v, i))
	case types.Double:
		return floatAt(v, i)
	case types.Decimal:
		return Decimal{v.Int128(i), v.Type.Scale}
	case types.Varchar, types.UUID:
		return textAt(v, i)
	case types.Blob:
		return append([]byte{}, v.Bytes(i)...)
	case types.Date, types.Timestamp, types.TimestampNS:
		return timeAt(v, i)
	case types.Time:
		return time.Duration(v.Int64(i)) * time.Microsecond
	case types.Interval:
		return Interval(v.Period(i))
	case types.List, types.Struct, types.Map:
		return nestedGoValue(v, i)
	}
	return v.Int64(i)
}

func floatAt(v *vec.Vector, i int) float64 {
	if x := v.Float64(i); x == x {
		return x
	}
	return vec.NaN
}

func textAt(v *vec.Vector, i int) string {
	if v.Type.IsBytes() {
		return string(v.Bytes(i))
	}
	return string(vec.AppendText(nil, v, i))
}

func timeAt(v *vec.Vector, i int) time.Time {
	switch n := v.Int64(i); v.Type.Kind {
	case types.Date:
		return time.Unix(n*(vec.MicrosPerDay/1e6), 0).UTC()
	case types.Timestamp:
		return time.UnixMicro(n).In(zone.Of(v.Type.Zone()).Location)
	default:
		return time.Unix(0, n).In(zone.Of(v.Type.Zone()).Location)
	}
}

// driverValue is goValue within the types of database/sql. What those cannot
// hold exactly is text.
func driverValue(v *vec.Vector, i int) driver.Value {
	switch kind := v.Type.Kind; {
	case v.IsNull(i):
		return nil
	case kind == types.Float:
		return floatAt(v, i)
	case kind == types.HugeInt && v.Int128(i).IsInt64():
		return v.Int64(i)
	case kind == types.HugeInt, kind == types.Decimal, kind == types.Time, kind == types.Interval, v.Type.IsNested():
		return textAt(v, i)
	}
	return goValue(v, i)
}
