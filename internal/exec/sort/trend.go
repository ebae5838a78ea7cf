package sort

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/seq"
)

// A trend records whether one worker's keys have only risen. If all the workers'
// have, and they fit together, then the input was sorted already, as a time series
// usually is.
type trend struct {
	broken bool
	rises  []rise
	size   int
}

// A rise is rows at consecutive positions whose keys ascend.
type rise struct {
	pos, end    int64
	first, last []byte
}

// maxTrendBytes is the memory after which a trend is given up.
const maxTrendBytes = 1 << 20

// note takes the keys of the rows from position pos on, unless those are scattered.
func (t *trend) note(keys key.Keys, pos int64, scattered bool) {
	if t.broken = t.broken || scattered || t.size > maxTrendBytes || !keys.Ascending(nil); t.broken {
		return
	}
	var word [8]byte
	first := appendKey(word[:0], keys, 0)
	if n := len(t.rises); n == 0 || t.rises[n-1].end != pos || bytes.Compare(t.rises[n-1].last, first) > 0 {
		const riseBytes = 80
		t.rises, t.size = append(t.rises, rise{pos: pos, first: slices.Clone(first)}), t.size+riseBytes+2*len(first)
	}
	r := &t.rises[len(t.rises)-1]
	r.end, r.last = pos+int64(keys.Len()), appendKey(r.last[:0], keys, keys.Len()-1)
}

func appendKey(dst []byte, keys key.Keys, i int) []byte {
	if keys.Words != nil {
		return binary.BigEndian.AppendUint64(dst, keys.Words[i])
	}
	return append(dst, keys.Bytes(i)...)
}

// ascend reports whether all the keys that the trends saw ascend with position.
func ascend(trends []trend) bool {
	var rises []rise
	for _, t := range trends {
		if t.broken {
			return false
		}
		rises = append(rises, t.rises...)
	}
	seq.SortFunc(rises, func(a, b rise) int { return cmp.Compare(a.pos, b.pos) })
	for i := 1; i < len(rises); i++ {
		if bytes.Compare(rises[i-1].last, rises[i].first) > 0 {
			return false
		}
	}
	return true
}
