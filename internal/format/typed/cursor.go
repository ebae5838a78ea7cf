package typed

import "github.com/sumac/sumac/internal/flow"

// CursorSize is how a scan fits its part of the memory limit.
type CursorSize struct {
	Workers int
	Batch   int   // rows
	Bytes   int64 // that a cursor keeps on the Go heap for its batch, and must reserve
}

// SizeCursor sizes a scan of so many columns. Its largest morsel has the given rows,
// and a worker holds up to held bytes of the file at once.
func SizeCursor(env *flow.Env, columns int, rows, held int64) CursorSize {
	const (
		// A value passes through up to a level, a code and two slots.
		valueBytes = 24
		leastBatch = 64
		// The rest of the share is for the operators above, which also grow with the workers.
		scansPerShare, batchesPerShare = 4, 8
	)
	share, rowBytes := env.Mem.Share(), int64(max(1, columns))*valueBytes
	size := CursorSize{Batch: int(min(int64(env.Tuning.Batch()), max(leastBatch, share/batchesPerShare/rowBytes)))}
	size.Bytes = min(rows, int64(size.Batch)) * rowBytes
	// A buffer that grows is briefly held twice.
	size.Workers = int(max(1, min(int64(env.Pool.Threads()), share/scansPerShare/(1+size.Bytes+held+held/2))))
	return size
}
