package sumac

import (
	"database/sql"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/vec"
)

// isScanner reports whether a type of the program's reads SQL values for itself.
func isScanner(t reflect.Type) bool {
	return t != decimalType && !isNullable(t) && reflect.PointerTo(t).Implements(reflect.TypeFor[sql.Scanner]())
}

// A signature is the parameters of a function, and where they lie in its A.
type signature struct {
	params  []function.Param
	members []reflect.StructField
	// byColumn says that A has a slice for each parameter. Otherwise there is an A for each row.
	byColumn bool
}

func newSignature(a reflect.Type, byColumn bool) (s signature, err error) {
	if s.members, err = membersOf(a, "x"); err != nil {
		return s, err
	}
	s.byColumn = byColumn
	for _, m := range s.members {
		t := m.Type
		if byColumn && t.Kind() != reflect.Slice {
			return s, fault.New(fault.Type, "the arguments of a batch are a slice or a struct of slices, not %s", a)
		} else if byColumn {
			t = t.Elem()
		}
		p := function.Param{Name: strings.ToLower(m.Name), Nullable: t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface || isNullable(t)}
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if !isScanner(t) {
			if p.Type, err = baseType(t); err != nil {
				return s, err
			}
		}
		s.params = append(s.params, p)
	}
	return s, nil
}

// arguments copies the vectors of one worker's calls into Go values. The program never sees
// the engine's own memory, which it could change or outlive.
type arguments struct {
	signature
	holder        reflect.Value // the A, or the slice of them
	picked, plain vec.Buffer
}

// newArguments returns what fills the variable that holder points at.
func newArguments(s signature, holder any) *arguments {
	return &arguments{signature: s, holder: reflect.ValueOf(holder).Elem()}
}

// firstRows lists the first rows of any batch, which spares listing them for each.
var firstRows = vec.Mask(nil).Rows(nil, vec.LongRows)

// listRows is mask.Rows, but the result may be shared.
func listRows(scratch *[]uint32, mask vec.Mask, n int) []uint32 {
	if n <= len(firstRows) && mask.Count(n) == n {
		return firstRows[:n]
	}
	*scratch = mask.Rows(*scratch, n)
	return *scratch
}

func resize(slice reflect.Value, n int) {
	slice.SetLen(0)
	slice.Grow(n)
	slice.SetLen(n)
}

// load copies some rows, in ascending order, of each vector. It tells fail of those that do
// not convert, and returns the others, which are then what the holder has.
func (a *arguments) load(vectors []*vec.Vector, rows []uint32, fail func(row uint32, err error)) []uint32 {
	if !a.byColumn {
		resize(a.holder, len(rows))
	}
	var bad map[uint32]bool
	for k := 0; k < len(vectors) && len(rows) > 0; k++ {
		v, m := vectors[k], a.members[k]
		c := goColumn{elem: m.Type, typ: a.params[k].Type, rows: len(rows)}
		if a.byColumn {
			slice := reflect.NewAt(m.Type, unsafe.Add(a.holder.Addr().UnsafePointer(), m.Offset)).Elem()
			resize(slice, len(rows))
			c.elem, c.base, c.stride = m.Type.Elem(), slice.UnsafePointer(), m.Type.Elem().Size()
		} else {
			c.base, c.offset, c.stride = a.holder.UnsafePointer(), m.Offset, a.holder.Type().Elem().Size()
		}
		if len(rows) < v.Len {
			v = a.picked.Gather(v, rows)
		}
		if a.copyPlain(&c, v) {
			continue
		}
		for i, row := range rows {
			dest := reflect.NewAt(c.elem, c.at(i))
			dest.Elem().SetZero()
			if err := scanValue(dest.Interface(), v, i); err != nil {
				if bad == nil {
					bad = map[uint32]bool{}
				}
				bad[row] = true
				fail(row, fault.New(fault.Value, "%s: %w", a.params[k].Name, err))
			}
		}
	}
	if bad == nil {
		return rows
	}
	return a.load(vectors, slices.DeleteFunc(slices.Clone(rows), func(row uint32) bool { return bad[row] }), fail)
}

// copyPlain handles the types that need no check of each value. No row of those is NULL.
func (a *arguments) copyPlain(c *goColumn, v *vec.Vector) bool {
	switch p := vec.PhysOf(c.typ); {
	case c.plain() && int(c.elem.Size()) == p.Size():
		copySlotsOf(p.Size(), c.rows, c.at(0), c.stride, unsafe.Pointer(&a.plain.Convert(v, p).Data[0]), uintptr(p.Size()))
	case c.text():
		copyTexts(c, a.plain.Flatten(v))
	case c.elem == timeType:
		for i := range c.rows {
			*(*time.Time)(c.at(i)) = timeAt(v, i)
		}
	default:
		return false
	}
	return true
}

// copyTexts makes one allocation for all the strings, and if they lie close together, one copy.
func copyTexts(c *goColumn, v *vec.Vector) {
	spans, size, lo, hi := vec.Data[vec.Span](v)[:c.rows], 0, uint32(math.MaxUint32), uint32(0)
	for _, s := range spans {
		size, lo, hi = size+int(s.Len), min(lo, s.Off), max(hi, s.Off+s.Len)
	}
	first, stride := c.at(0), c.stride
	if int(hi-lo) <= 2*size {
		all := string(v.Heap[lo:hi])
		for i, s := range spans {
			*(*string)(unsafe.Add(first, uintptr(i)*stride)) = all[s.Off-lo:][:s.Len]
		}
		return
	}
	var all strings.Builder
	all.Grow(size)
	for i, s := range spans {
		all.Write(v.Heap[s.Off:][:s.Len])
		*(*string)(unsafe.Add(first, uintptr(i)*stride)) = all.String()[all.Len()-int(s.Len):]
	}
}
