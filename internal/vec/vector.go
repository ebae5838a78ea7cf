package vec

import (
	"math"
	"unsafe"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

const (
	// BatchRows is the usual number of rows in a batch, and the most that one holds
	// unless its reader has asked for long ones.
	BatchRows = 2048
	// LongRows is the most in a long batch. Those suit work that is so light that
	// passing a batch on would be much of its cost.
	LongRows = 4 * BatchRows
)

// Vector is a read-only run of values of one type, in one of three forms:
//
//	flat        Data has a slot for each row
//	constant    Const is set; slot 0 and validity bit 0 stand for every row
//	dictionary  Dict is set; Data has a code (I8, I16 or I32) for each row
//
// A Vector owns nothing. Its storage is a Buffer, a Column or a mapped file.
type Vector struct {
	Type   types.Type
	Phys   Phys // of the slots in Data
	Const  bool
	Len    int
	Data   []byte
	Valid  Mask       // nil when no row is NULL
	Heap   []byte     // the bytes of VARCHAR and BLOB spans
	Child  *Vector    // the rows that the spans of a nested type select
	Fields *[]*Vector // in the Child of a STRUCT, and nowhere else
	Dict   *Dict
	Bounds Bounds  // of the integer values (not codes) in valid, selected rows
	Ahead  uintptr // a hint for Following, in a vector that was computed from another
}

// Following is where the next batch is likely to read as many bytes as v has, for
// a kernel to prefetch while it works on v. It is never dereferenced.
func (v *Vector) Following() uintptr {
	if v.Ahead != 0 {
		return v.Ahead
	}
	return uintptr(unsafe.Pointer(unsafe.SliceData(v.Data))) + uintptr(len(v.Data))
}

// Dict is the entries that a dictionary vector's codes select. It is immutable,
// so work cached under its pointer holds for as long as that pointer keeps
// arriving: new entries need a new Dict. A row is NULL by its own vector's mask;
// the validity of Values is never consulted. There is at least one entry.
type Dict struct {
	Values *Vector // flat
	Sorted bool    // the entries are distinct and ascending
}

// Bounds is a range that is known to hold some integers. It need not be tight.
type Bounds struct {
	Known    bool
	Min, Max int64
}

// Between returns the known bounds lo to hi, inclusive.
func Between(lo, hi int64) Bounds { return Bounds{true, lo, hi} }

// Union returns bounds that hold whatever b or c holds.
func (b Bounds) Union(c Bounds) Bounds {
	if !b.Known || !c.Known {
		return Bounds{}
	}
	return Between(min(b.Min, c.Min), max(b.Max, c.Max))
}

// Range returns what both the Bounds and the width of an integer vector allow,
// since a narrow vector may carry the Bounds of a whole stream. It is unknown
// only for I128.
func (v *Vector) Range() Bounds {
	p := v.ValuePhys()
	if p > I64 {
		return v.Bounds
	}
	hi := int64(math.MaxInt64) >> (64 - 8*p.Size())
	if !v.Bounds.Known {
		return Between(^hi, hi)
	}
	return Between(min(max(v.Bounds.Min, ^hi), hi), min(max(v.Bounds.Max, ^hi), hi))
}

// Slot is the Go type of a physical layout.
type Slot interface {
	Int | wide.Int128 | float32 | float64 | Span | Period
}

// Int is the Go type of an integer layout of up to 64 bits.
type Int interface{ int8 | int16 | int32 | int64 }

// Data returns v's slots. It panics if T is not as wide as v's layout.
func Data[T Slot](v *Vector) []T {
	var slot T
	if int(unsafe.Sizeof(slot)) != v.Phys.Size() {
		panic("vec: slots read at the wrong width")
	}
	return Cast[T](v.Data)
}

// Cast views the memory of s as pointer-free elements of another type.
func Cast[To, From any](s []From) []To {
	var from From
	var to To
	n := uintptr(len(s)) * unsafe.Sizeof(from) / unsafe.Sizeof(to)
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), n)
}

// Flat wraps data, of layout p, as a vector with no NULLs.
func Flat[T Slot](t types.Type, p Phys, data []T) Vector {
	return Vector{Type: t, Phys: p, Len: len(data), Data: Cast[byte](data)}
}

// IsFlat reports whether v is neither constant nor a dictionary vector.
func (v *Vector) IsFlat() bool { return !v.Const && v.Dict == nil }

// Slice returns rows lo to hi without copying. If v has a validity mask and
// is not constant, lo must be a multiple of 64; Buffer.Slice takes any.
func (v *Vector) Slice(lo, hi int) Vector {
	s := *v
	s.Len = hi - lo
	if v.Const {
		return s
	}
	size := v.Phys.Size()
	s.Data = v.Data[lo*size : hi*size]
	if v.Valid != nil {
		if lo&63 != 0 {
			panic("vec: slice splits a word of the validity mask")
		}
		s.Valid = v.Valid[lo>>6:]
	}
	return s
}

// The accessors below read one row of a vector of any form and width. They are
// for paths that are not hot.

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool {
	if v.Const {
		i = 0
	}
	return !v.Valid.Has(i)
}

// Resolve returns the vector and the slot that hold row i's value.
func (v *Vector) Resolve(i int) (*Vector, int) {
	if v.Const {
		i = 0
	}
	if v.Dict != nil {
		return v.Dict.Values, int(v.slot(i))
	}
	return v, i
}

func (v *Vector) slot(i int) int64 {
	switch v.Phys {
	case I8:
		return int64(int8(v.Data[i]))
	case I16:
		return int64(Cast[int16](v.Data)[i])
	case I32:
		return int64(Cast[int32](v.Data)[i])
	case I128:
		return Cast[wide.Int128](v.Data)[i].Int64()
	}
	return Data[int64](v)[i]
}

// Int64 returns row i of an integer-like vector whose value fits 64 bits.
func (v *Vector) Int64(i int) int64 {
	v, i = v.Resolve(i)
	return v.slot(i)
}

// Int128 returns row i of an integer-like vector.
func (v *Vector) Int128(i int) wide.Int128 {
	if v, i = v.Resolve(i); v.Phys == I128 {
		return Cast[wide.Int128](v.Data)[i]
	}
	return wide.From64(v.slot(i))
}

// Float64 returns row i of a FLOAT or DOUBLE vector.
func (v *Vector) Float64(i int) float64 {
	if v, i = v.Resolve(i); v.Phys == F32 {
		return float64(Cast[float32](v.Data)[i])
	}
	return Data[float64](v)[i]
}

// Bytes returns row i of a VARCHAR or BLOB vector, without copying.
func (v *Vector) Bytes(i int) []byte {
	v, i = v.Resolve(i)
	s := Data[Span](v)[i]
	return v.Heap[s.Off:][:s.Len:s.Len]
}

// Period returns row i of an INTERVAL vector.
func (v *Vector) Period(i int) Period {
	v, i = v.Resolve(i)
	return Data[Period](v)[i]
}

// List returns the vector that holds the elements of row i, and their range.
// The elements of a MAP are its entries.
func (v *Vector) List(i int) (child *Vector, lo, hi int) {
	v, i = v.Resolve(i)
	s := Data[Span](v)[i]
	return v.Child, int(s.Off), int(s.Off + s.Len)
}

// Batch is up to BatchRows rows of some columns. Whoever receives one may read
// it until asking for the next, and changes nothing in it.
type Batch struct {
	Cols []*Vector
	Len  int
	Sel  Mask  // the rows that count; nil for all. The others hold arbitrary values.
	Pos  int64 // row i has position Pos+i; positions ascend in the stream's order
}
