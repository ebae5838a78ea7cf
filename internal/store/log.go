package store

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/zeebo/xxh3"
)

// The manifest is a checkpoint of the catalog, and then a log of later commits.
//
//	header | 0 0 0 0 | generation | size of checkpoint | size of file | checksum | checkpoint
//	size | durable | checksum | checksum of this head | record        for each commit
//	zeros
//
// The file is made at its full size, so that a commit overwrites zeros and its sync
// has no metadata to write. When the log is full, a new manifest replaces it.
const (
	manifestMagic = "SUMACMAN"
	prefaceSize   = 48
	headSize      = 32

	// The room for a log doubles between these sizes as it is used, and is about as
	// large as the checkpoint, so that checkpoints cost a constant for each commit.
	leastRoom, usualRoom, mostRoom = 8 << 10, 256 << 10, 16 << 20
)

// logPosition is the end of what has been read of one manifest.
type logPosition struct {
	generation       uint64 // random; 0 if there is no manifest
	start, end, size int    // of the log, in the file; size is 0 if there can be none
	chain            uint64 // the checksum that seeds that of the next record
}

// logNews is what a manifest has after some position.
type logNews struct {
	logPosition
	whole   bool     // the records start from nothing
	legacy  []byte   // the tables of a manifest of version 1
	records [][]byte // or else these
}

// readLog reads on from a position, or reads everything if the manifest is another.
// A folder that was never written has no manifest. One precedes the first segment,
// so segments without one mean that it was lost, and must not pass for leftovers.
func (f *folder) readLog(from logPosition) (news logNews, err error) {
	var damage error
	read := func() error {
		return f.using("read", manifestName, os.O_RDONLY, func(file *os.File) (err error) {
			news, damage, err = readManifest(file, from, f.path(manifestName))
			return err
		})
	}
	if err = read(); errors.Is(err, fs.ErrNotExist) {
		names, listErr := f.list()
		if listErr != nil || !slices.ContainsFunc(names, isSegmentName) {
			return logNews{whole: true}, listErr
		}
		err = read() // a writer may have made both in between
	}
	// A record that was being written looks damaged if later ones were read after it.
	for last := -1; err == nil && damage != nil && news.end > last; {
		last, err = news.end, read()
	}
	if err == nil {
		err = damage
	}
	return news, err
}

func readManifest(file *os.File, from logPosition, path string) (news logNews, damage, err error) {
	var preface [prefaceSize]byte
	if _, err := file.ReadAt(preface[:], 0); err == nil && from.size > 0 && le.Uint64(preface[16:]) == from.generation {
		news.logPosition = from
		switch err := news.readRecords(file); {
		case err == nil:
			return news, nil, nil
		case !errors.Is(err, errUnreadable) && !errors.Is(err, io.EOF):
			return news, nil, err
		}
	}
	info, err := file.Stat()
	if err != nil {
		return news, nil, err
	}
	text := make([]byte, info.Size())
	if _, err := file.ReadAt(text, 0); err != nil {
		return news, nil, err
	}
	news, damage = parseManifest(text, path)
	return news, damage, nil
}

func parseManifest(text []byte, path string) (logNews, error) {
	news := logNews{whole: true}
	if err := checkHeader(text, manifestMagic, path); err != nil {
		return news, err
	}
	if le.Uint16(text[len(manifestMagic):]) < 2 {
		end := len(text) - 8
		if end < headerSize || xxh3.Hash(text[:end]) != le.Uint64(text[end:]) {
			return news, damaged(path, "its checksum does not match")
		}
		news.generation, news.legacy = le.Uint64(text[end:])|1, text[headerSize:end]
		return news, nil
	}
	if len(text) < prefaceSize || le.Uint64(text[32:]) != uint64(len(text)) || le.Uint64(text[24:]) > uint64(len(text)-prefaceSize) {
		return news, damaged(path, "it has been cut short, or its sizes are wrong")
	}
	size := int(le.Uint64(text[24:]))
	start := min(len(text), alignUp(prefaceSize+size, 8))
	if checksum(text[:40], text[prefaceSize:start]) != le.Uint64(text[40:]) {
		return news, damaged(path, "its checksum does not match")
	}
	news.logPosition = logPosition{le.Uint64(text[16:]), start, start, len(text), le.Uint64(text[40:])}
	news.records = [][]byte{text[prefaceSize:][:size]}
	_ = news.readRecords(bytes.NewReader(text)) // whatever ends the log is judged below
	// A crash may tear or lose any record that was not yet synced, and keep later
	// ones. But a later one that knew it to be durable proves that it was damaged.
	for at := news.end; at+headSize <= len(text); at += 8 {
		if head := text[at:][:headSize]; le.Uint64(head[8:]) > uint64(news.end) && news.validHead(head, at) {
			return news, damaged(path, "the commit at byte %d of its log cannot be read, though later ones can", news.end)
		}
	}
	return news, nil
}

var errUnreadable = errors.New("a record of the log is torn or damaged")

// readRecords reads on to the zeros, or to the end of the file.
func (n *logNews) readRecords(file io.ReaderAt) error {
	for n.end+headSize <= n.size {
		var head [headSize]byte
		if _, err := file.ReadAt(head[:], int64(n.end)); err != nil || head == [headSize]byte{} {
			return err
		}
		size := le.Uint64(head[:])
		if !n.validHead(head[:], n.end) || size > uint64(n.size-n.end-headSize) {
			return errUnreadable
		}
		record := make([]byte, alignUp(int(size), 8))
		if _, err := file.ReadAt(record, int64(n.end+headSize)); err != nil && size > 0 {
			return err
		}
		sum := xxh3.HashSeed(record, n.chain)
		if sum != le.Uint64(head[16:]) {
			return errUnreadable
		}
		if n.end, n.chain = n.end+headSize+len(record), sum; size > 0 {
			n.records = append(n.records, record[:size])
		}
	}
	return nil
}

// A head is checked alone, so that it can be found past a damaged record.
func (p *logPosition) headSum(head []byte, at int) uint64 {
	return xxh3.HashSeed(head[:headSize-8], p.generation+uint64(at))
}

func (p *logPosition) validHead(head []byte, at int) bool {
	return p.headSum(head, at) == le.Uint64(head[headSize-8:])
}

// fits reports whether the log has room for a record, and for a seal after it.
func (p *logPosition) fits(record []byte) bool {
	return p.end+2*headSize+alignUp(len(record), 8) <= p.size
}

// frame returns the bytes that add a record at p, and the position after it. The
// log is known to be on disk up to durable.
func (p logPosition) frame(record []byte, durable int) ([]byte, logPosition) {
	end := headSize + alignUp(len(record), 8)
	// Zeros follow, in case a torn record lay here.
	b := make([]byte, min(end+headSize, p.size-p.end))
	copy(b[headSize:], record)
	p.chain = xxh3.HashSeed(b[headSize:end], p.chain)
	le.PutUint64(b, uint64(len(record)))
	le.PutUint64(b[8:], uint64(durable))
	le.PutUint64(b[16:], p.chain)
	le.PutUint64(b[24:], p.headSum(b, p.end))
	p.end += end
	return b, p
}

// newManifest returns a manifest with an empty log, to follow one that ended at last.
func newManifest(checkpoint []byte, last logPosition) ([]byte, logPosition) {
	start := alignUp(prefaceSize+len(checkpoint), 8)
	room := max(leastRoom, min(4*(last.end-last.start), usualRoom), min(start, mostRoom))
	text := make([]byte, start+alignUp(room, 8))
	p := logPosition{generation: rand.Uint64() | 1, start: start, end: start, size: len(text)}
	copy(text, header(manifestMagic))
	copy(text[prefaceSize:], checkpoint)
	le.PutUint64(text[16:], p.generation)
	le.PutUint64(text[24:], uint64(len(checkpoint)))
	le.PutUint64(text[32:], uint64(p.size))
	p.chain = checksum(text[:40], text[prefaceSize:start])
	le.PutUint64(text[40:], p.chain)
	return text, p
}
