package fetch

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
)

type counted struct {
	*bytes.Reader
	sent *atomic.Int64
}

func (c counted) Close() error { return nil }

func (c counted) ReadAt(p []byte, off int64) (int, error) {
	c.sent.Add(int64(len(p)))
	return c.Reader.ReadAt(p, off)
}

// Whatever the spans, the limit and the order of reading, the bytes are the file's,
// little else is fetched, and nothing stays held.
func TestAnyPlanGivesTheFilesBytes(t *testing.T) {
	data := make([]byte, 6<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var sent atomic.Int64
		var files []format.File
		var spans []Span
		var wanted int64
		for f := range 2 {
			content := data[f:]
			files = append(files, format.File{Size: int64(len(content)), Remote: true, Open: func() (format.Handle, error) {
				return counted{bytes.NewReader(content), &sent}, nil
			}})
			for off := int64(0); off < 4<<20; off += rng.Int64N(1 << rng.IntN(20)) {
				s := Span{f, off, 8<<10 + rng.Int64N(1<<rng.IntN(21))}
				spans, wanted, off = append(spans, s), wanted+s.Len, s.end()
			}
		}
		acct := mem.NewBudget(1<<(18+rng.IntN(12)), "").Begin()
		a := Plan(flow.NewEnv(t.Context(), 1, acct), files, slices.Clone(spans))
		orderly := seed%2 == 0
		if !orderly { // some are read twice, and some never
			for range spans {
				spans[rng.IntN(len(spans))] = spans[rng.IntN(len(spans))]
			}
		}
		var wg sync.WaitGroup
		for worker := range 3 {
			wg.Go(func() {
				for i := worker; i < len(spans); i += 3 {
					s := spans[i]
					h, _ := a.Open(s.File)
					got := make([]byte, s.Len)
					for at := 0; at < len(got); at += 100_000 {
						if _, err := h.ReadAt(got[at:min(len(got), at+100_000)], s.Off+int64(at)); err != nil {
							t.Error(err)
						}
					}
					if !bytes.Equal(got, data[int64(s.File)+s.Off:][:s.Len]) {
						t.Errorf("seed %d: other bytes in %v", seed, s)
					}
				}
			})
		}
		wg.Wait()
		if a.Close(); acct.Used() != 0 || acct.Peak() > acct.Budget().Limit()/4 || orderly && sent.Load() > wanted*6/5 {
			t.Errorf("seed %d: %d bytes held, at most %d; %d fetched for %d", seed, acct.Used(), acct.Peak(), sent.Load(), wanted)
		}
		acct.Close()
	}
}
