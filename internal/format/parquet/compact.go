package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

const (
	// maxDepth is twice the nesting of the format's deepest struct.
	maxDepth = 16
	maxList  = 1 << 20
)

// compact reads Thrift's compact protocol, for the structs that a file has thousands of. The
// library takes several times as long over them, and believes the lengths and nesting that it reads.
// After an error everything reads as zero. Bytes that it returns point into data.
type compact struct {
	data  []byte
	at    int
	depth int
	err   error
}

// A member is the field that has been reached in a struct.
type member struct {
	id   int64
	kind thrift.Type
	seen uint64 // a bit for each id so far
}

func (r *compact) fail(err error) {
	if r.at = len(r.data); r.err == nil {
		r.err = err
	}
}

func (r *compact) byte() byte {
	if r.at >= len(r.data) {
		r.fail(io.ErrUnexpectedEOF)
		return 0
	}
	r.at++
	return r.data[r.at-1]
}

func (r *compact) unsigned() uint64 {
	x, n := binary.Uvarint(r.data[r.at:])
	if r.at += n; n <= 0 {
		r.fail(io.ErrUnexpectedEOF)
	}
	return x
}

func (r *compact) signed() int64 {
	x := r.unsigned()
	return int64(x>>1) ^ -int64(x&1)
}

func (r *compact) take(n uint64) []byte {
	if n > uint64(len(r.data)-r.at) {
		r.fail(io.ErrUnexpectedEOF)
		return nil
	}
	r.at += int(n)
	return r.data[r.at-int(n) : r.at : r.at]
}

// begin starts on a struct.
func (r *compact) begin() member {
	if r.depth++; r.depth > maxDepth {
		r.fail(errors.New("metadata is nested too deeply"))
	}
	return member{}
}

// enter starts on the struct that a field holds.
func (r *compact) enter(outer member) member {
	r.expect(outer.kind, thrift.STRUCT)
	return r.begin()
}

func (r *compact) expect(got, want thrift.Type) {
	if got != want {
		r.fail(fmt.Errorf("a %s stands where a %s belongs", got, want))
	}
}

// next moves to the next field of a struct. At the end it checks that none of those required was missing.
func (r *compact) next(f *member, required ...int) bool {
	head := r.byte()
	if f.kind = thrift.Type(head & 15); f.kind == thrift.STOP {
		for _, id := range required {
			if f.seen>>id&1 == 0 {
				r.fail(fmt.Errorf("the required field %d is missing", id))
			}
		}
		r.depth--
		return false
	}
	if f.id += int64(head >> 4); head < 16 {
		f.id = r.signed()
	}
	f.seen |= 1 << uint64(f.id)
	return true
}

// list starts on a list.
func (r *compact) list() (size int, of thrift.Type) {
	head := r.byte()
	n, of := uint64(head>>4), thrift.Type(head&15)
	if n == 15 {
		n = r.unsigned()
	}
	if n > uint64(min(maxList, len(r.data)-r.at)) || n > 0 && of == thrift.LIST {
		r.fail(errors.New("metadata holds an impossible list"))
		return 0, of
	}
	return int(n), of
}

// structs returns the length of the list of structs that a field holds.
func (r *compact) structs(f member) int {
	r.expect(f.kind, thrift.LIST)
	n, of := r.list()
	if n > 0 {
		r.expect(of, thrift.STRUCT)
	}
	return n
}

func (r *compact) skip(kind thrift.Type) {
	switch kind {
	case thrift.TRUE, thrift.FALSE:
	case thrift.I8:
		r.take(1)
	case thrift.I16, thrift.I32, thrift.I64:
		r.unsigned()
	case thrift.DOUBLE:
		r.take(8)
	case thrift.UUID:
		r.take(16)
	case thrift.BINARY:
		r.take(r.unsigned())
	case thrift.LIST:
		for n, of := r.list(); n > 0 && r.err == nil; n-- {
			if of == thrift.TRUE || of == thrift.FALSE {
				of = thrift.I8
			}
			r.skip(of)
		}
	case thrift.STRUCT:
		for f := r.begin(); r.next(&f); {
			r.skip(f.kind)
		}
	default:
		r.fail(fmt.Errorf("metadata holds a %s", kind))
	}
}

// integer reads a field into dst, and reports whether it held an integer. One of another type is skipped.
func integer[T ~int32 | ~int64](r *compact, f *member, dst *T) bool {
	if f.kind != thrift.I32 && f.kind != thrift.I64 {
		f.seen &^= 1 << uint64(f.id)
		r.skip(f.kind)
		return false
	}
	x := r.signed()
	if *dst = T(x); int64(*dst) != x {
		r.fail(fmt.Errorf("%d is too large for its field", x))
	}
	return true
}

// bytes returns those that a field holds, or nil if it is of another type.
func (r *compact) bytes(f member) []byte {
	if f.kind != thrift.BINARY {
		r.skip(f.kind)
		return nil
	}
	return r.take(r.unsigned())
}
