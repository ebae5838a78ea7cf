package expr

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// Cells numbers some combinations of values, which are equal as grouping keys are.
type Cells struct {
	codec   *key.Codec
	columns []*Expr
	numbers map[string]int64
}

// NewCells returns the numbering of values of some columns, with no cell yet.
func NewCells(columns []*Expr) *Cells {
	codec := key.New(seq.Map(columns, func(e *Expr) key.Column { return key.Column{Type: e.Type} }))
	return &Cells{codec: codec, columns: columns, numbers: map[string]int64{}}
}

func appendCell(dst []byte, keys key.Keys, row int) []byte {
	if keys.Words != nil {
		return binary.NativeEndian.AppendUint64(dst, keys.Words[row])
	}
	return append(dst, keys.Bytes(row)...)
}

// Add returns the number of the cell with a value for each column.
func (s *Cells) Add(values []vec.Value) (int64, error) {
	keys, err := s.codec.Encode(new(key.Buffer), seq.Map(values, func(v vec.Value) *vec.Vector { return vec.Constant(v, 1) }), 1)
	if err != nil {
		return 0, err
	}
	cell := string(appendCell(nil, keys, 0))
	if _, known := s.numbers[cell]; !known {
		s.numbers[cell] = int64(len(s.numbers))
	}
	return s.numbers[cell], nil
}

// Number returns the number of each row's cell, or NULL if it is in none. The id tells
// it from the other numberings of a statement.
func (s *Cells) Number(id int) *Expr {
	fn := &Function{SeesNulls: true, Open: func() Kernel {
		var buf key.Buffer
		var cols []*vec.Vector
		var cell []byte
		return func(c *Invocation) {
			cols = cols[:0]
			for k := range s.columns {
				cols = append(cols, c.Flat(k))
			}
			keys, err := s.codec.Encode(&buf, cols, c.N)
			if err != nil {
				c.Stop(err)
				return
			}
			out := c.Ints()
			for _, i := range c.Rows() {
				var known bool
				cell = appendCell(cell[:0], keys, int(i))
				if out[i], known = s.numbers[string(cell)]; !known {
					c.Null(i)
				}
			}
		}
	}}
	return (&Expr{Op: OpCall, Type: bigint, Name: "cell_number", fn: fn}).WithArgs(append(slices.Clone(s.columns), Const(vec.IntOf(bigint, int64(id)))))
}

// ValueOfCell returns the element of a list that stands where a number does in an ascending list
// of BIGINTs, or else NULL. It is one call, since a PIVOT has thousands and each costs every worker memory.
func ValueOfCell(values, numbers *Expr, number int64) *Expr {
	e := &Expr{Op: OpCall, Type: values.Type.ElemType(), Name: "cell_value", fn: &valueOfCell}
	return e.WithArgs([]*Expr{values, numbers, Const(vec.IntOf(bigint, number))})
}

var valueOfCell = Function{Open: func() Kernel {
	var rows []uint32
	var found vec.Mask
	return func(c *Invocation) {
		values, lists := viewOf(Slots[vec.Span](c.Args[0].Vector)), viewOf(Slots[vec.Span](c.Args[1].Vector))
		numbers, want := c.Args[1].Child, c.Args[2].Ints().At(0)
		rows = vec.Resize(rows, c.N)
		found.Fill(c.N, false)
		for _, i := range c.Rows() {
			list := lists.At(i)
			at := sort.Search(int(list.Len), func(k int) bool { return numbers.Int64(int(list.Off)+k) >= want })
			if at < int(list.Len) && numbers.Int64(int(list.Off)+at) == want {
				rows[i] = values.At(i).Off + uint32(at)
				found.Set(int(i))
			}
		}
		c.Give(c.Buf.Pick(c.Args[0].Child, rows, found))
	}
}}
