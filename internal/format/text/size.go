package text

import (
	"math/bits"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// bytesPerRow scales a morsel's rows to bytes.
	bytesPerRow = 4
	// defaultBlock is small enough for a chunk to stay in a core's own cache
	// from its read to its last conversion.
	defaultBlock = 256 << 10
	// batchFields bounds a batch of a wide table.
	batchFields = 256 << 10
	// leastRows is how many records a chunk and a batch should have, however
	// wide. Every batch has a cost for each column, and with fewer rows to share
	// that, the cost of a field would grow with the width.
	leastRows = 64
	// maxBlock bounds a block that is widened for that.
	maxBlock = 16 << 20

	// slotBytes is about what a worker keeps for a column, and fieldBytes for
	// each of its values in a batch: a span, a value and its narrowed copy.
	slotBytes  = 3 << 10
	fieldBytes = 24
	// addedBytes is what more it keeps for one that it met in the records.
	addedBytes = 1 << 10
	// columnBytes is about what the source keeps for a column.
	columnBytes = 1500
)

// sizes is how much one worker of a scan takes on at a time.
type sizes struct {
	block   int // bytes
	rows    int // in a batch
	workers int // that fit the memory
}

// sizeScan fits a scan of some columns into a quarter of the statement's memory,
// since the operators above have buffers for each worker too. It gives up long
// batches first, and then workers.
func (s *Source) sizeScan(env *flow.Env, columns int) sizes {
	room := int(env.Mem.Share() / 4)
	z := sizes{block: env.Tuning.Morsel() * bytesPerRow, rows: min(vec.BatchRows, max(batchFields/(columns+1), leastRows))}
	if env.Tuning.MorselRows == 0 && s.rowBytes*leastRows > z.block && columns > leastRows {
		z.block = max(z.block, min(1<<bits.Len(uint(s.rowBytes*leastRows)), maxBlock, room/8))
	}
	z.rows = max(1, min(z.rows, room/2/fieldBytes/(columns+1)))
	// A chunk's outline takes four bytes a field, so up to twice the chunk as a rule.
	z.workers = max(1, room/(3*z.block+columns*(slotBytes+z.rows*fieldBytes)+s.decoderBytes))
	return z
}
