package agg

import (
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
)

// External is an aggregate that the program supplies. Its states are Go values, which have
// no encoding, so no plan passes them between operators. Spills hold rows, and need none.
type External struct {
	Result types.Type
	// Fixed says that a state holds no pointers, and so cannot grow.
	Fixed bool
	// GroupBytes is what one group's state takes, apart from what it points at.
	GroupBytes int
	NewState   func(Config) State
}

// Definition returns x as a function of so many columns, whose types accept settles.
func (x External) Definition(name string, columns int, accept func([]types.Type) ([]types.Type, error)) *Definition {
	return &Definition{Names: ExternalPrefix + name, Columns: columns, bind: func(f *Func) (err error) {
		f.Type, f.external, f.bounded, f.newState = x.Result, &x, x.Fixed, x.NewState
		f.Args, err = accept(f.Args)
		return err
	}}
}

// ExternalPrefix starts the name by which plans know a function of the program's. The binder and
// the optimiser know built-ins by name, and so never take one that hides round or sum for it.
const ExternalPrefix = "go."

// IsExternal reports whether the program supplies the aggregate.
func (d *Definition) IsExternal() bool { return strings.HasPrefix(d.Names, ExternalPrefix) }

// IsExternal reports whether the program supplies the aggregate.
func (f *Func) IsExternal() bool { return f.external != nil }

// Unencoded gives an External's State the methods that it has no use for.
type Unencoded struct{}

var errUnencoded = fault.New(fault.Unsupported, "the state of an aggregate from Go cannot be written out")

// Encode fails.
func (Unencoded) Encode([]byte, uint32) ([]byte, error) { return nil, errUnencoded }

// Decode fails.
func (Unencoded) Decode(uint32, []byte, *Origin) error { return errUnencoded }

// Seal does nothing.
func (Unencoded) Seal() error { return nil }
