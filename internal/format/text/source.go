// Package text is what the readers of CSV and JSON share: a format.Source over
// many files, which it decodes, cuts into chunks for parallel workers, matches
// by column name and types as if they were one.
//
// A Format finds the records and fields. Types are guessed from a sample, and
// every scan gathers evidence as it converts. A scan that meets a value which
// does not fit goes on to the end of the input, only learning, before it fails
// with format.ErrRetype; Settle then needs no pass of its own, and the second
// run is the last.
package text

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
)

// Format is the grammar of one kind of file. Workers call it concurrently.
type Format interface {
	// Inspect works out a file's layout from a head that is its First chunk, cut
	// off anywhere unless it is also the Last. It returns nil to ask for more.
	Inspect(src *Source, head *Chunk) (*Header, error)
	// Cut returns the length of some whole records at the start of the data,
	// as many as is easy. More data follows.
	Cut(c *Chunk) int
	// NewScanner returns a scanner whose first slots are the columns with the
	// given keys. The source's other keys are not wanted.
	NewScanner(src *Source, keys []string, remarks *Remarks) Scanner
}

// Reviser is a Format whose names for columns rest on what its scanners meet.
type Reviser interface {
	// Revise settles the names from all that scanners have reported, and reports
	// whether any changed. No scan is running.
	Revise() bool
}

// Header is what the top of a file says.
type Header struct {
	Start int      // where the records start in the head
	Names []string // with distinct keys; nil if each record names its own
	// Spare is how many of the last names are columns only if some record has a
	// value for them, which a scanner then reports as a Shape.
	Spare int
	// Continental says that the file is of a kind in which a point may well mark thousands.
	Continental bool
	Remarks     Remarks
}

// Scanner splits one worker's chunks into fields.
type Scanner interface {
	// Reset starts on a chunk, and reports whether it is all UTF-8.
	Reset(c *Chunk) (valid bool, err error)
	// Next moves on to at most limit more records, and returns their count: zero
	// at the chunk's end. Records before a malformed one come before its error.
	Next(limit int) (int, error)
	// Fields returns one column of those records. It is called once for each slot.
	Fields(slot int) *infer.Fields
	// Filled returns the slots in which those records have a value, if it keeps
	// track of that. Fields may then not be called for the others.
	Filled() (slots []int, known bool)
	// Held is about how many bytes it keeps, besides the fields.
	Held() int
	// Added returns the names of the columns, unknown to the source, that it has
	// given further slots to.
	Added() []string
	// Shapes returns every name that the records have used.
	Shapes() []Shape
}

// Shape is what has been seen under one name, where records name their fields.
type Shape struct {
	Name   string
	First  infer.Place
	Spare  bool          // it is a column only once it has a value
	Value  bool          // it has held something but null or an object
	Object infer.Witness // the first object that it held
}

// Key is the form in which column names are matched.
func Key(name string) string { return strings.ToLower(name) }

// file is an input file with what inspection found.
type file struct {
	format.File
	start        int64 // of the records, in the decoded text
	serial       bool  // it is a stream
	decoderBytes int
}

// column is all that is known of the fields with one key.
type column struct {
	Shape
	key      string
	rules    infer.Rules
	evidence infer.Evidence
	tally
	reading  infer.Reading
	listed   bool // it is in the schema
	complete bool // the evidence covers every row
	settled  bool // and the reading follows from it

	uses, heeded format.Use
	dates        *format.Dates // what the text spells, if it is text only for a use
}

// visible reports whether the column is in the schema. An object is not; its
// members are.
func (c *column) visible() bool { return c.Value || !c.Object.Found && !c.Spare }

// Source reads some text files. It is a format.Advised, and its cursors are
// format.FileCursors.
type Source struct {
	env      *flow.Env
	format   Format
	options  *Options
	files    []file
	rows     int64
	headless bool // only the records can tell what columns there are
	told     map[Remark]bool
	notices  int // given about columns

	continental  bool
	novel        []bool // whether each file brings a new column
	rowBytes     int    // of an average record in the sample
	decoderBytes int    // the most that reading one file as a stream takes

	halted atomic.Pointer[error]
	held   mem.Scratch

	mu      sync.Mutex
	columns map[string]*column
	schema  []*column
	scanned bool // some scan has been through every record
	remarks Remarks
}

var _ format.Advised = (*Source)(nil)

// Open inspects every file, and guesses the types.
func Open(env *flow.Env, files []format.File, f Format, options *Options) (*Source, error) {
	s := &Source{
		env: env, format: f, options: options, files: make([]file, len(files)), rows: flow.Unknown,
		told: map[Remark]bool{}, columns: map[string]*column{},
	}
	s.declareColumns()
	if err := s.inspectAll(files); err != nil {
		return nil, err
	}
	if err := s.guess(); err != nil {
		return nil, err
	}
	return s, nil
}

// guess gives the columns the names and types that the sample suggests.
func (s *Source) guess() error {
	for {
		if err := s.sample(); err != nil {
			return err
		}
		if !s.revise() {
			break
		}
	}
	if err := s.checkWidth(); err != nil {
		return err
	}
	s.arrange()
	conventions := s.conventions()
	for _, c := range s.schema {
		c.reading = c.evidence.Verdict(&c.rules, conventions).Reading
	}
	return nil
}

// revise forgets all that is known of the columns, if the format has renamed some.
func (s *Source) revise() bool {
	if r, ok := s.format.(Reviser); !ok || !r.Revise() {
		return false
	}
	s.columns, s.schema, s.scanned = map[string]*column{}, nil, false
	s.declareColumns()
	return true
}

// declareColumns adds the columns that an option gives, which even an empty file has.
func (s *Source) declareColumns() {
	for i, c := range s.options.Columns {
		s.addShape(Shape{Name: c.Name, First: infer.Place{Offset: int64(i - len(s.options.Columns))}, Value: true})
	}
}

// inspectAll reads the headers.
func (s *Source) inspectAll(files []format.File) error {
	// A worker may need a decoder's window, which is not known beforehand.
	const workerBytes = 8 << 20
	buffers := make([][]byte, max(1, min(s.env.Pool.Threads(), int(s.env.Mem.Share()/workerBytes))))
	defer func() {
		for _, buf := range buffers {
			mem.Free(s.env.Mem, buf)
		}
	}()
	err := s.env.Pool.For(len(files), len(buffers), func(worker, i int) error {
		s.files[i].File = files[i]
		header, err := s.inspect(i, &buffers[worker])
		if err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.remarks.merge(&header.Remarks)
		s.headless = s.headless || s.options.Columns == nil && (header.Names == nil || header.Spare > 0)
		s.continental = s.continental || header.Continental
		s.decoderBytes = max(s.decoderBytes, s.files[i].decoderBytes)
		for field, name := range header.Names {
			spare := field >= len(header.Names)-header.Spare
			s.addShape(Shape{Name: name, First: infer.Place{File: i, Offset: int64(field)}, Value: !spare, Spare: spare})
		}
		return nil
	})
	s.novel = make([]bool, len(files))
	for _, c := range s.columns {
		s.novel[c.First.File] = true
	}
	return err
}

// headBytes is how much of a file a Format is first shown.
const headBytes = 32 << 10

func (s *Source) inspect(i int, buf *[]byte) (*Header, error) {
	f := &s.files[i]
	in, err := openInput(&f.File, s.options.encoding)
	if err != nil {
		return nil, err
	}
	defer in.close()
	f.serial, f.decoderBytes = in.stream != nil, in.held
	for size, have := headBytes, 0; ; size = min(4*size, MaxRecord+headBytes) {
		if *buf, err = mem.Extend(s.env.Mem, (*buf)[:have], size); err != nil {
			return nil, err
		}
		n, end, err := in.read((*buf)[have:], int64(have))
		if err != nil {
			return nil, err
		}
		have += n
		data := bytes.TrimPrefix((*buf)[:have], []byte(byteOrderMark))
		head := Chunk{Place: infer.Place{File: i, Offset: int64(have - len(data))}, Data: data, First: true, Last: end}
		switch header, err := s.format.Inspect(s, &head); {
		case err != nil:
			return nil, err
		case header != nil:
			f.start = head.Offset + int64(header.Start)
			return header, nil
		case have > MaxRecord:
			return nil, s.TooLong(head.Place)
		}
	}
}

// The sample is the tops of the first files, and of some that bring new columns.
const (
	sampleBytes  = 128 << 10
	sampleFiles  = 64
	leastSampled = 8 // rows
	// sampleRows is small, so that a reader soon has a type to be fast with.
	sampleRows = 64
)

// sample gathers the first evidence. It ignores flaws, for a scan will report
// the earliest.
func (s *Source) sample() error {
	var size, sampled, rows int64
	var c *cursor
	for i, tried := 0, 0; i < len(s.files); i++ {
		size += s.files[i].Size
		if tried == sampleFiles || sampled >= sampleBytes && !s.novel[i] {
			continue
		}
		if tried++; c == nil {
			s.arrange()
			s.options.declareInOrder(s.schema)
			c = s.newScan(s.env, nil, s.schema).newCursor()
		}
		_ = s.chunks(i, sampleBytes, func(chunk *Chunk) bool {
			sampled += int64(len(chunk.Data))
			rows += c.sample(chunk)
			// A file of long records gets a few more chunks, lest one row decide.
			return rows < leastSampled && sampled < maxBlock/8
		})
	}
	if c != nil {
		c.report(func(*column, *slot) {})
		c.release()
	}
	if sampled > 0 {
		s.rowBytes = int(sampled / max(rows, 1))
		s.rows = max(rows, int64(float64(rows)/float64(sampled)*float64(size)))
	}
	return s.env.Ctx.Err()
}

// addShape finds or adds the column of a name. Its earliest spelling stands.
func (s *Source) addShape(shape Shape) *column {
	key := Key(shape.Name)
	c := s.columns[key]
	if c == nil {
		c = &column{Shape: shape, key: key, rules: s.options.rules(key)}
		s.columns[key] = c
	}
	if shape.First.Compare(c.First) < 0 {
		c.Name, c.First = shape.Name, shape.First
	}
	if shape.Object.Found && (!c.Object.Found || shape.Object.Compare(c.Object.Place) < 0) {
		c.Object = shape.Object
	}
	if c.Value = c.Value || shape.Value; c.Value && c.Object.Found {
		c.evidence.MakeText(c.Object)
	}
	return c
}

// Knows reports whether a key was in the schema when the current scans began.
func (s *Source) Knows(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.columns[key]
	return c != nil && c.listed
}

// TooWide returns the error for more columns than the limit.
func (s *Source) TooWide(at infer.Place) error {
	return s.halt(s.Locate(fault.New(fault.Limit, "there are more columns than the limit of 20,000"), at, ""))
}

// halt notes an error that no other types could avoid, so that no more is learnt of the source.
func (s *Source) halt(err error) error {
	s.halted.CompareAndSwap(nil, &err)
	return err
}

// checkWidth holds the columns to their limit, and to that of memory.
func (s *Source) checkWidth() error {
	if err := s.halted.Load(); err != nil {
		return *err
	}
	if len(s.columns) > format.MaxColumns {
		return fault.New(fault.Limit, "the files together have more columns than the limit of 20,000").In(s.files[0].Name, 0, "")
	}
	return s.held.Cover(s.env.Mem, len(s.columns)*columnBytes)
}

// arrange makes the schema the visible columns, in order of appearance.
func (s *Source) arrange() {
	all := seq.SortedFunc(maps.Values(s.columns), func(a, b *column) int { return a.First.Compare(b.First) })
	for _, c := range all {
		c.listed = c.visible()
	}
	s.schema = slices.DeleteFunc(all, func(c *column) bool { return !c.listed })
}

func (s *Source) conventions() (conventions infer.Conventions) {
	conventions.Continental = s.continental
	for _, c := range s.schema {
		conventions.Add(&c.evidence, &c.rules)
	}
	return conventions
}

// Schema implements format.Source.
func (s *Source) Schema() []types.Field {
	fields := make([]types.Field, len(s.schema))
	for i, c := range s.schema {
		fields[i] = types.Field{Name: c.Name, Type: c.reading.Type}
	}
	return fields
}

// Rows implements format.Source.
func (s *Source) Rows() int64 { return s.rows }

// Close implements format.Source.
func (s *Source) Close() { s.held.Release(s.env.Mem) }
