package function

import (
	_ "embed"
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
	"github.com/sumac/sumac/internal/zone"
)

func (r *Registry) addZones() {
	r.bound("timezone", "(zone VARCHAR, t TIMESTAMP) TIMESTAMP", "the wall time in that zone at the UTC timestamp t", bindTimezone)
}

func bindTimezone(s *site) (*expr.Expr, error) {
	if z := s.Args[0]; z.IsText() {
		if _, ok := zone.Find(z.Value.Text); !ok {
			return nil, fault.New(fault.Value, "%s: %s%s", expr.Shown(z.Value), zone.Unknown, fault.Suggest(z.Value.Text, zone.Names()))
		}
	}
	if s.Args[1].Type.Kind == types.Date {
		return nil, fault.New(fault.Type, "a DATE is no instant, so it has no time in another zone; cast it to TIMESTAMP to take it as midnight UTC")
	}
	convert := func(k types.Kind, perSecond int64) expr.Signature {
		return signature(kinds{types.Varchar, k}, k, &expr.Function{Fails: true, Open: func() expr.Kernel { return toWallTime(perSecond) }})
	}
	return s.Resolve(convert(types.TimestampNS, 1e9), convert(types.Timestamp, 1e6))
}

func toWallTime(perSecond int64) expr.Kernel {
	var name string
	var clock zone.Clock
	return func(c *call) {
		names, t, out := c.Args[0].Texts(), c.Args[1].Ints(), c.Ints()
		for _, i := range c.Rows() {
			if names.At(i) != name {
				name = strings.Clone(names.At(i))
				clock = zone.Clock{}
				if id, ok := zone.Find(name); ok {
					clock.Zone = zone.Of(id)
				}
			}
			if clock.Zone == nil {
				c.Fail(i, zone.Unknown)
				continue
			}
			local := wide.From64(t.At(i)).Add(wide.From64(perSecond * clock.Offset(calendar.FloorDiv(t.At(i), perSecond))))
			if out[i] = local.Int64(); !local.IsInt64() {
				c.Fail(i, expr.OutOfRange)
			}
		}
	}
}
