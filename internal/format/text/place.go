package text

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/seq"
)

// Locate gives an error its file, line and column.
func (s *Source) Locate(err *fault.Error, at infer.Place, column string) error {
	return err.In(s.files[at.File].Name, s.line(at), column)
}

// describe puts a place in front of a message.
func (s *Source) describe(at infer.Place, column, format string, args ...any) string {
	return s.Locate(fault.New(fault.Input, format, args...), at, column).Error()
}

// line returns the line of a place, or zero if the file can no longer be read.
// Scans do not count lines; a message pays for rereading up to its place.
func (s *Source) line(at infer.Place) int64 {
	in, err := openInput(&s.files[at.File].File, s.options.encoding)
	if err != nil {
		return 0
	}
	defer in.close()
	buf := make([]byte, min(at.Offset, defaultBlock))
	line, afterReturn := int64(1), false
	for offset := int64(0); offset < at.Offset; {
		n, _, err := in.read(buf[:min(int64(len(buf)), at.Offset-offset)], offset)
		if err != nil || n == 0 || s.env.Ctx.Err() != nil {
			return 0
		}
		block := buf[:n]
		line += int64(bytes.Count(block, []byte("\n")))
		if returns := bytes.Count(block, []byte("\r")); returns > 0 {
			line += int64(returns - bytes.Count(block, []byte("\r\n")))
		}
		if afterReturn && block[0] == '\n' {
			line--
		}
		afterReturn = block[n-1] == '\r'
		offset += int64(n)
	}
	return line
}

// Remark is a notice that may apply in many places, and is given once, at the
// first. Many has a %d for their count.
type Remark struct{ One, Many string }

// Remarks counts the places where remarks apply. The zero Remarks is empty.
type Remarks struct{ seen map[Remark]sightings }

type sightings struct {
	first infer.Place
	count int64
}

// Add counts one more place.
func (r *Remarks) Add(remark Remark, at infer.Place) { r.add(remark, sightings{at, 1}) }

func (r *Remarks) add(remark Remark, more sightings) {
	if r.seen == nil {
		r.seen = map[Remark]sightings{}
	}
	s := r.seen[remark]
	if s.count == 0 || more.first.Compare(s.first) < 0 {
		s.first = more.first
	}
	s.count += more.count
	r.seen[remark] = s
}

func (r *Remarks) merge(other *Remarks) {
	for remark, s := range other.seen {
		r.add(remark, s)
	}
}

// tell gives the remarks that have not been given, in the order of their places.
func (s *Source) tell(notice func(string), r *Remarks) {
	remarks := seq.SortedFunc(maps.Keys(r.seen), func(a, b Remark) int {
		return cmp.Or(r.seen[a].first.Compare(r.seen[b].first), cmp.Compare(a.One, b.One))
	})
	for _, remark := range remarks {
		if s.told[remark] {
			continue
		}
		s.told[remark] = true
		message, seen := remark.One, r.seen[remark]
		if seen.count > 1 && remark.Many != "" {
			message = fmt.Sprintf(remark.Many, seen.count)
		}
		notice(s.describe(seen.first, "", "%s", message))
	}
}
