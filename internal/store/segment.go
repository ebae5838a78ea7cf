package store

import (
	"errors"
	"math"
	"sort"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/mmap"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A segment's file:
//
//	header | payload of each column | blocks of each column | directory | trailer
//	\----------- payload ----------/ \------------ metadata -----------/
//
// The trailer is the sizes of the blocks and of the directory, a checksum of the
// header, the directory and those sizes, and the magic again.
const (
	segmentMagic = "SUMACSEG"
	trailerSize  = 32

	// maxSegmentRows lets an index hold row numbers as INTEGER.
	maxSegmentRows = math.MaxInt32
	// maxChunkRows is the unit of zones, of checksums and of work.
	maxChunkRows = 32 * vec.BatchRows
	signpostBits = 11
)

// shape is what the owner of a segment knows of it without reading it.
type shape struct {
	types       []types.Type
	partitionBy []int
}

// segment is some rows, in partition order and cut into chunks. It is the one
// owner of its memory or its mapping.
type segment struct {
	shape
	db   *DB
	rows int
	refs int

	acct  *mem.Account // holds payload and blocks, if they are in memory
	dicts []*heldDict  // by column, likewise

	loose []*vec.Vector // its rows, owned, if it is laid out only on demand

	name    string // of the file, if it is stored
	file    []byte // the whole mapping
	openErr error

	load   func() error // reads the directory, once, and so sets the fields below
	loaded atomic.Bool
	parsed atomic.Int64 // about how much Go heap the decoded metadata takes

	payload, blocks []byte
	starts          []int   // the first row of each chunk, then the number of rows
	signposts       []int32 // the chunk of every 2^signpostBits-th row
	runs            []run
	cols            []column
}

// run is the chunks that hold one partition's rows.
type run struct {
	first, end int
	key        []vec.Value
}

// storedSegment returns the segment in the named file, with no count added. The
// caller holds db.mu.
func (db *DB) storedSegment(name string, rows int, sh shape) *segment {
	if s := db.mapped[name]; s != nil {
		return s
	}
	s := &segment{shape: sh, db: db, rows: rows, name: name}
	s.load = sync.OnceValue(func() error { return s.guard(s.readTrailer) })
	return s
}

// retain adds a count, with db.mu held. The first maps the file; if that fails,
// using the segment gives the error.
func (s *segment) retain() {
	if s.refs++; s.refs > 1 {
		return
	}
	if s.db.segments[s] = struct{}{}; !s.stored() {
		return
	}
	if s.file, s.openErr = s.db.folder.mapFile(s.name); s.openErr == nil {
		s.db.mapped[s.name] = s
	}
}

// release is called with db.mu held.
func (s *segment) release() {
	if s.refs--; s.refs > 0 {
		return
	}
	if s.acct != nil {
		s.acct.Close()
	}
	for _, d := range s.dicts {
		d.release()
	}
	for i := 0; s.loaded.Load() && i < len(s.cols); i++ {
		s.cols[i].copy.Load().free(s.db)
	}
	if s.file != nil {
		mmap.Unmap(s.file)
	}
	if s.db.mapped[s.name] == s {
		delete(s.db.mapped, s.name)
	}
	delete(s.db.segments, s)
}

func (s *segment) stored() bool { return s.name != "" }

// outdated reports whether the segment's file is of an older version of the format. It may fault.
func (s *segment) outdated() bool {
	return len(s.file) >= headerSize && le.Uint16(s.file[len(segmentMagic):]) < majorVersion
}

// fileName is empty if there is no segment.
func (s *segment) fileName() string {
	if s == nil {
		return ""
	}
	return s.name
}

// memory is what the segment holds, beside any mapping.
func (s *segment) memory() int64 {
	size := s.parsed.Load() + int64(ownedSize(s.loose...))
	if s.acct != nil {
		size += s.acct.Used()
	}
	for _, d := range s.dicts {
		if d != nil {
			size += d.acct.Used()
		}
	}
	for i := 0; s.loaded.Load() && i < len(s.cols); i++ {
		if p := s.cols[i].copy.Load(); p != nil {
			size += p.size
		}
	}
	return size
}

// runOf returns the run that holds a row.
func (s *segment) runOf(row int) *run {
	chunk := s.chunkOf(row)
	return &s.runs[sort.Search(len(s.runs), func(i int) bool { return s.runs[i].end > chunk })]
}

func (s *segment) chunks() int { return len(s.starts) - 1 }

func (s *segment) chunkRows(chunk int) int { return s.starts[chunk+1] - s.starts[chunk] }

func (s *segment) path() string {
	if !s.stored() {
		return ""
	}
	return s.db.folder.path(s.name)
}

func (s *segment) damaged(format string, args ...any) error {
	return damaged(s.path(), format, args...)
}

func (s *segment) readTrailer() error {
	if s.openErr != nil {
		return s.openErr
	}
	if err := checkHeader(s.file, segmentMagic, s.path()); err != nil {
		return err
	}
	end := len(s.file) - trailerSize
	if end < headerSize || !s.endsWell() {
		return s.cutShort()
	}
	trailer := s.file[end:]
	blocks, directory, room := le.Uint64(trailer), le.Uint64(trailer[8:]), uint64(end-headerSize)
	if blocks > room || directory > room-blocks {
		return s.damaged("its trailer is malformed")
	}
	start := end - int(directory)
	if checksum(s.file[:headerSize], s.file[start:end+16]) != le.Uint64(trailer[16:]) {
		return s.damaged("the checksum of its directory does not match")
	}
	s.payload, s.blocks = s.file[:start-int(blocks)], s.file[start-int(blocks):start]
	defer s.loaded.Store(true)
	return s.readDirectory(s.file[start:end])
}

// appendTail appends the directory and the trailer to a file's blocks.
func appendTail(head, blocks, directory []byte) []byte {
	tail := le.AppendUint64(le.AppendUint64(append(blocks, directory...), uint64(len(blocks))), uint64(len(directory)))
	tail = le.AppendUint64(tail, checksum(head, tail[len(blocks):]))
	return append(tail, segmentMagic...)
}

// checksum hashes each part with the hash of those before it as the seed.
func checksum(parts ...[]byte) (sum uint64) {
	for _, p := range parts {
		sum = xxh3.HashSeed(p, sum)
	}
	return sum
}

func encodeDirectory(starts []int, runs []run, cols []columnLayout) []byte {
	var e encoder
	e.count(len(runs))
	for _, r := range runs {
		for _, x := range r.key {
			e.value(x)
		}
		e.count(r.end - r.first)
		for chunk := r.first; chunk < r.end; chunk++ {
			e.count(starts[chunk+1] - starts[chunk])
		}
	}
	e.count(len(cols))
	for i := range cols {
		e.bytes(cols[i].encode())
	}
	return e.buf
}

func (s *segment) readDirectory(directory []byte) error {
	d := decoder{buf: directory}
	s.starts = []int{0}
	for n := d.items(); n > 0 && !d.bad; n-- {
		r := run{first: s.chunks()}
		for _, column := range s.partitionBy {
			r.key = append(r.key, d.value(s.types[column]))
		}
		for range d.items() {
			rows := d.upTo(maxChunkRows)
			d.require(rows > 0)
			s.starts = append(s.starts, s.starts[s.chunks()]+rows)
		}
		r.end = s.chunks()
		s.runs = append(s.runs, r)
	}
	d.require(s.starts[s.chunks()] == s.rows && d.items() == len(s.types))
	s.cols = make([]column, len(s.types))
	for i := range s.cols {
		inner := decoder{buf: d.bytes()}
		s.cols[i].init(s, i, &inner)
		d.require(!inner.bad)
	}
	if d.bad {
		return s.damaged("its directory is malformed, or is that of another table")
	}
	for chunk, end := range s.starts[1:] {
		for len(s.signposts)<<signpostBits < end {
			s.signposts = append(s.signposts, int32(chunk))
		}
	}
	s.parsed.Add(sizeOf(s.starts) + sizeOf(s.signposts) + sizeOf(s.runs) + sizeOf(s.cols))
	return nil
}

func sizeOf[T any](s []T) int64 { return int64(cap(s)) * int64(unsafe.Sizeof(s[0])) }

// endsWell reads the last bytes of the mapping. However the file is cut, they
// then fault or read as zeros.
func (s *segment) endsWell() bool {
	return string(s.file[len(s.file)-len(segmentMagic):]) == segmentMagic
}

func (s *segment) cutShort() error {
	return s.damaged("it has been cut short, or part of it cannot be read")
}

// guard calls fn, which reads the segment, and names the file if that faults.
func (s *segment) guard(fn func() error) error {
	err := pool.Guard(fn)
	if damage := s.blame(err); damage != nil {
		return damage
	}
	return err
}

// blame returns an error if err is a fault in the segment's file, or if the file
// has lost its end since it was loaded.
func (s *segment) blame(err error) error {
	if f, ok := errors.AsType[*pool.Fault](err); ok && s.file != nil {
		if f.Addr-uintptr(unsafe.Pointer(&s.file[0])) < uintptr(len(s.file)) {
			return s.cutShort()
		}
	}
	if !s.loaded.Load() {
		return nil
	}
	whole := false
	_ = pool.Guard(func() error { // a fault leaves whole false
		whole = s.endsWell()
		return nil
	})
	if !whole {
		return s.cutShort()
	}
	return nil
}
