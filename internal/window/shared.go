package window

import (
	"sync"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/vec"
)

// A resource is derived from a whole sheet, and then only read.
type resource interface{ free(*mem.Account) }

// sharedKey names a resource of one call.
type sharedKey struct {
	call *logical.WindowCall
	name string
}

// share returns a resource of s, which the first to ask builds. A build that
// fails frees what it has taken.
func share[R resource](s *Sheet, call *logical.WindowCall, name string, build func() (R, error)) (R, error) {
	s.mu.Lock()
	get := s.shared[sharedKey{call, name}]
	if get == nil {
		get = sync.OnceValues(func() (resource, error) { return build() })
		s.shared[sharedKey{call, name}] = get
	}
	s.mu.Unlock()
	r, err := get()
	return r.(R), err
}

// eachBatch calls fn with the rows of the sheet, a batch at a time.
func (s *Sheet) eachBatch(fn func(lo, hi int) error) error {
	for lo := 0; lo < s.Len(); lo += vec.BatchRows {
		if err := s.env.Ctx.Err(); err != nil {
			return err
		}
		if err := fn(lo, min(s.Len(), lo+vec.BatchRows)); err != nil {
			return err
		}
	}
	return nil
}

// keyColumn is the order-preserving keys of one column of a sheet.
type keyColumn struct {
	column *vec.Column
	keys   key.Keys
}

func (k *keyColumn) free(*mem.Account) { k.column.Free() }

func (s *Sheet) keysOf(col int, codec *key.Codec) (*keyColumn, error) {
	k := &keyColumn{column: vec.NewColumn(s.env.Mem, codec.Type())}
	var enc encoder
	err := s.eachBatch(func(lo, hi int) error {
		keys, err := enc.encode(codec, s.cols[col], lo, hi)
		if err != nil {
			return err
		}
		v := keys.Vector()
		return k.column.Append(&v)
	})
	if err != nil {
		k.column.Free()
		return nil, err
	}
	k.keys = key.Of(k.column.Vector())
	return k, nil
}

type encoder struct {
	slice vec.Buffer
	cols  [1]*vec.Vector
	buf   key.Buffer
}

// encode returns the keys of rows lo to hi of v.
func (e *encoder) encode(codec *key.Codec, v *vec.Vector, lo, hi int) (key.Keys, error) {
	e.cols[0] = e.slice.Slice(v, lo, hi)
	return codec.Encode(&e.buf, e.cols[:], hi-lo)
}

// valueColumn orders the values of a sheet's column as aggregates pick them. The
// keys of its NULLs are arbitrary.
func valueColumn(v *vec.Vector) key.Column {
	return key.Column{Type: v.Type, Domain: flow.Domain{NoNulls: true, Bounds: boundsOf(v), Dict: v.Dict}, Strict: true}
}

// eachSorted calls fn with the keys of a column in order. Their positions are rows of the sheet.
func (s *Sheet) eachSorted(v *vec.Vector, codec *key.Codec, fn func(b *sorter.Batch)) error {
	all := sorter.New(s.env, sorter.Spec{Codec: codec, Stable: true})
	defer all.Close()
	var enc encoder
	w := all.Writer()
	if err := s.eachBatch(func(lo, hi int) error {
		keys, err := enc.encode(codec, v, lo, hi)
		if err != nil {
			return err
		}
		return w.Add(keys, &vec.Batch{Len: hi - lo, Pos: int64(lo)})
	}); err != nil {
		return err
	}
	result, err := all.Finish()
	if err != nil {
		return err
	}
	reader := result.Reader()
	defer reader.Close()
	for reader.Open(0, result.Pieces()); ; {
		b, err := reader.Next()
		if b == nil {
			return err
		}
		fn(b)
	}
}

// boundsOf returns what is known of the values of a sheet's column.
func boundsOf(v *vec.Vector) vec.Bounds {
	if v.Dict != nil {
		return v.Bounds
	}
	return v.Range()
}
