package group

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// Hash numbers the keys of some columns in the order in which they first come. It belongs to one worker.
type Hash struct {
	*hashtable.Table
	acct  *mem.Account
	codec *key.Codec
	buf   key.Buffer
	memo  memo
}

// NewHash returns an empty table for the keys of a codec.
func NewHash(env *flow.Env, codec *key.Codec) *Hash {
	return &Hash{Table: hashtable.New(env), acct: env.Mem, codec: codec}
}

// Free gives the table's storage back, Keys included.
func (h *Hash) Free() {
	h.Table.Free()
	mem.Free(h.acct, h.memo.ids)
	h.memo = memo{}
}

// IDs returns the id of each of n rows, all selected, valid until the next call.
func (h *Hash) IDs(cols []*vec.Vector, n int) ([]uint32, error) {
	if (!h.Closed || cols[0].Dict != nil) && h.memo.covers(h.acct, cols, n) {
		return h.memo.lookUp(h, cols, n)
	}
	return h.lookUp(cols, n)
}

func (h *Hash) lookUp(cols []*vec.Vector, n int) ([]uint32, error) {
	keys, err := h.codec.Encode(&h.buf, cols, n)
	if err != nil {
		return nil, err
	}
	return h.Insert(keys)
}
