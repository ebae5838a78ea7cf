package agg

import (
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// State is one function's running result for groups 0 to n-1. It owns its
// storage, which it takes from the statement's account.
//
// A state is filled (Grow, Update, Merge, Decode, in any order), sealed once,
// and then read (Encode, Finish, or as the source of a Merge). Reset starts
// over. One goroutine uses it at a time, except that many may merge from it.
type State interface {
	// Grow raises the number of groups to n. New groups are empty.
	Grow(n int) error
	// Update takes in the selected rows of a batch.
	Update(in *Input) error
	// Merge takes group from[i] of src into group to[i], for each i. src is
	// sealed, has the same Config, and stays as it is for as long as those groups
	// are read. Neither list repeats a group.
	Merge(src State, from, to []uint32) error
	// Decode takes in the whole of what Encode wrote. Damaged bytes give errDamaged.
	Decode(group uint32, src []byte, from *Origin) error
	// Seal ends the filling.
	Seal() error
	// Encode appends a group's state. Files keep this form, so it depends on
	// neither the CPU nor the widths in which values arrived.
	Encode(dst []byte, group uint32) ([]byte, error)
	// Finish builds the results of groups lo to hi, at most a batch, in out.
	Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error)
	// Reset drops every group, and may keep the storage.
	Reset()
	// Free gives the storage back.
	Free()
}

// Config is what a State is made from.
type Config struct {
	Env  *flow.Env
	Func *Func
	// Order is the ORDER BY of a function that is Ordered; empty for row position.
	Order []Order
	// Bounds holds for the first argument, if that is integer-like.
	Bounds vec.Bounds
	// Crowded says that the call is one of very many, and should keep little scratch space.
	Crowded bool
}

// Order is one key of an ORDER BY inside a call.
type Order struct {
	Column           int
	Type             types.Type
	Desc, NullsFirst bool
}

// Input is one batch, as one function sees it.
type Input struct {
	Len int
	// Groups has each row's group, and is nil when all are in group 0. An
	// unselected row's group is arbitrary but exists.
	Groups []uint32
	// Sel leaves out the rows that WHERE or FILTER excludes, and those that the
	// function skips for a NULL argument.
	Sel   vec.Mask
	Args  []*vec.Vector // flat, but of any width
	Order []*vec.Vector // flat; one for each of Config.Order
	// Row i's position is Positions[i], or if that is nil, Pos + i. Batches
	// arrive in any order.
	Pos       int64
	Positions []int64

	ends *ends // of the first argument, if Groups is nil
}

// Group returns row i's group.
func (in *Input) Group(i int) uint32 {
	if in.Groups == nil {
		return 0
	}
	return in.Groups[i]
}

// Position returns row i's position.
func (in *Input) Position(i int) int64 {
	if in.Positions == nil {
		return in.Pos + int64(i)
	}
	return in.Positions[i]
}

// Origin says how an encoded state differs from the one that takes it in. The
// zero Origin is a state of the same statement.
type Origin struct {
	// Foreign marks a state of other input. All its rows then count as being at
	// position Pos, and keep their order among themselves.
	Foreign bool
	Pos     int64
	// Tens, if not nil, has for each argument and then each ORDER BY key the power
	// of ten by which its stored integers are multiplied: they had a smaller scale.
	Tens []int
	// Calls, if not nil, says for each call of a Table which of the encoded states
	// is its own. A negative number stands for the state of no rows.
	Calls []int
}

// tens returns the entry of Tens for column i.
func (o *Origin) tens(i int) int {
	if o.Tens == nil {
		return 0
	}
	return o.Tens[i]
}

var errDamaged = fault.New(fault.Input, "an aggregate's encoded state is damaged")
