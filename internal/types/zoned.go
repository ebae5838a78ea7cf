package types

// A TIMESTAMPTZ is a timestamp that is known to be an instant, so whatever stores
// or compares timestamps takes it as it is. Its type also names the zone that it
// is seen from, which spares casts, functions and printers any other setting. That
// zone is the statement's: no file keeps it.

// Zone is a number from package zone, or one of the two below.
type Zone = uint16

// The zones that have no rules.
const (
	NoZone    Zone = iota // of a plain timestamp
	UnsetZone             // UTC, printed with no offset: no zone has been chosen
)

var zonedNames = map[Kind]string{Timestamp: "TIMESTAMP WITH TIME ZONE", TimestampNS: "TIMESTAMPTZ_NS"}

// TimestampTZ returns the type of instants, before any zone is chosen.
func TimestampTZ() Type { return Type{Kind: Timestamp, zone: UnsetZone} }

// IsZoned reports whether t is of instants.
func (t Type) IsZoned() bool { return t.zone != NoZone }

// Zone returns the zone that t's instants are seen from.
func (t Type) Zone() Zone { return t.zone }

// WithZone returns a type of timestamps with another zone, or with none.
func (t Type) WithZone(z Zone) Type {
	t.zone = z
	return t
}

// SeenFrom returns t with all the instants in it seen from z.
func (t Type) SeenFrom(z Zone) Type {
	return t.WithLeaves(func(leaf Type) Type {
		if leaf.IsZoned() {
			leaf.zone = z
		}
		return leaf
	})
}
