package agg

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func bindList(f *Func) error {
	f.Type, f.Ordered, f.seesNulls = types.ListOf(f.Args[0]), true, true
	f.newState = func(cfg Config) State { return &listState{sequence: sequence{bag: newBag(cfg)}} }
	return nil
}

func bindStringAgg(f *Func) error {
	separator := vec.TextOf(",")
	if len(f.Params) > 0 {
		separator = f.Params[0]
	}
	if !separator.Null && separator.Type.Kind != types.Varchar {
		return fault.New(fault.Type, "%s takes text as its separator, not %s", f.Name, separator.Type)
	}
	f.Args[0], f.Type, f.Ordered = types.Of(types.Varchar), types.Of(types.Varchar), true
	f.newState = func(cfg Config) State { return &joinState{sequence: sequence{bag: newBag(cfg)}, separator: separator} }
	return nil
}

// sequence is a bag whose values are read in the order of the call. A record is
//
//	rank | turn, if by position | value | length of what precedes the value
//
// The turn orders the rows that a foreign state puts at one position. The length
// is a varint with its bytes reversed, and is not encoded.
type sequence struct {
	bag
	gathered []byte // the values of the groups being finished
}

func (s *sequence) Update(in *Input) error {
	s.rows = in.Sel.Rows(s.rows, in.Len)
	for _, i := range s.rows {
		s.record = appendRank(s.record[:0], in, int(i), s.cfg.Order)
		if len(s.cfg.Order) == 0 {
			s.record = append(s.record, present) // turn 0
		}
		prefix := len(s.record)
		if err := s.add(in.Group(int(i)), appendValue(s.record, in.Args[0], int(i)), prefix); err != nil {
			return err
		}
	}
	return nil
}

func (s *sequence) add(group uint32, record []byte, prefix int) error {
	s.record = binary.AppendUvarint(record, uint64(prefix))
	slices.Reverse(s.record[len(record):])
	return s.addRecord(group, s.record)
}

// splitRecord returns a sequence's record without its length, and where its value starts.
func splitRecord(record []byte) (_ []byte, prefix int) {
	for shift := 0; ; shift += 7 {
		last := record[len(record)-1]
		record, prefix = record[:len(record)-1], prefix|int(last&0x7f)<<shift
		if last < 0x80 {
			return record, prefix
		}
	}
}

func (s *sequence) Decode(group uint32, src []byte, from *Origin) (err error) {
	for count := int64(0); len(src) > 0; count++ {
		if s.record, src, err = copyRank(s.record[:0], src, s.cfg.Order, from, 1); err != nil {
			return err
		}
		if len(s.cfg.Order) == 0 {
			turn, rest, ok := readInt(src)
			if !ok {
				return errDamaged
			}
			if from.Foreign {
				turn = wide.From64(count)
			}
			s.record, src = appendInt(s.record, turn), rest
		}
		prefix := len(s.record)
		if s.record, src, err = s.copyArg(s.record, src, 0, from); err != nil {
			return err
		}
		if err := s.add(group, s.record, prefix); err != nil {
			return err
		}
	}
	return nil
}

func (s *sequence) Encode(dst []byte, group uint32) ([]byte, error) {
	if err := s.open(group); err != nil {
		return nil, err
	}
	err := s.view.scan(func(records key.Keys) error {
		for i := range records.Len() {
			record, _ := splitRecord(records.Bytes(i))
			dst = append(dst, record...)
		}
		return nil
	})
	return dst, err
}

// gather appends what put makes of each value of the open group to s.gathered.
// Put adds at most extra bytes to the length of the value's portable form.
func (s *sequence) gather(extra int, put func(dst, value []byte) []byte) error {
	return s.view.scan(func(records key.Keys) error {
		size := len(s.gathered)
		for _, span := range records.Spans {
			size += int(span.Len) + extra
		}
		if int64(size) > math.MaxUint32 {
			return fault.New(fault.Limit, "the results of %s take over 4 GiB", s.cfg.Func.Name)
		}
		grown, err := mem.Extend(s.cfg.Env.Mem, s.gathered, size)
		if err != nil {
			return err
		}
		s.gathered = grown[:len(s.gathered)]
		for i := range records.Len() {
			record, prefix := splitRecord(records.Bytes(i))
			s.gathered = put(s.gathered, record[prefix:])
		}
		return nil
	})
}

func (s *sequence) Free() {
	s.bag.Free()
	mem.Free(s.cfg.Env.Mem, s.gathered)
	s.gathered = nil
}

// joinState is string_agg.
type joinState struct {
	sequence
	separator vec.Value
}

func (s *joinState) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	separator := s.separator.Text
	put := func(dst, value []byte) []byte { return append(appendUnescaped(dst, value), separator...) }
	s.gathered = s.gathered[:0]
	v, err := s.finishEach(out, lo, hi, func(row int) error {
		if s.separator.Null {
			out.SetNull(row)
			return nil
		}
		start := len(s.gathered)
		if err := s.gather(len(separator), put); err != nil {
			return err
		}
		s.gathered = s.gathered[:len(s.gathered)-len(separator)]
		vec.Data[vec.Span](out.Vector())[row] = vec.Span{Off: uint32(start), Len: uint32(len(s.gathered) - start)}
		return nil
	})
	out.Vector().Heap = s.gathered
	return v, err
}

// appendUnescaped appends the text of a value in the portable form.
func appendUnescaped(dst, value []byte) []byte {
	text := value[1 : len(value)-2]
	for zero := bytes.IndexByte(text, 0); zero >= 0; zero = bytes.IndexByte(text, 0) {
		dst, text = append(dst, text[:zero+1]...), text[zero+2:]
	}
	return append(dst, text...)
}

// nestedGrowth is about how much longer nested values are in a vector than in their portable form.
const nestedGrowth = 4

type listState struct {
	sequence
	elements mem.Scratch // which the caller's buffer holds
}

func (s *listState) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	s.gathered = s.gathered[:0]
	count := 0
	v, err := s.finishEach(out, lo, hi, func(row int) error {
		vec.Data[vec.Span](out.Vector())[row] = vec.Span{Off: uint32(count), Len: uint32(s.view.n)}
		count += s.view.n
		return s.gather(0, func(dst, value []byte) []byte { return append(dst, value...) })
	})
	if err != nil {
		return nil, err
	}
	t := s.cfg.Func.Args[0]
	size := count * vec.PhysOf(t).Size()
	if t.IsBytes() {
		size += len(s.gathered)
	} else if t.IsNested() {
		size += nestedGrowth * len(s.gathered)
	}
	if err := s.elements.Cover(s.cfg.Env.Mem, size); err != nil {
		return nil, err
	}
	v.Child = out.Inner().Reset(t, vec.PhysOf(t), count)
	src := s.gathered
	return v, s.cfg.Env.Batches(count, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			src, _ = readValue(out.Inner(), i, src)
		}
	})
}

func (s *listState) Free() {
	s.sequence.Free()
	s.elements.Release(s.cfg.Env.Mem)
}
