package files

import (
	"bytes"
	"io"
	"os"
	"sync"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/objstore"
)

// spoolChunk is the unit of copying. A pipe shorter than this never touches the disk.
const spoolChunk = 256 << 10

// Pipe is input that can be read only once. Its first use copies it to a private
// temporary file, so that it can be read in parallel, twice if its types were
// guessed wrong, and by later statements. It is safe for concurrent use.
type Pipe struct {
	name string
	open func() (io.ReadCloser, error)
	disk *os.File // the input itself, if that may be a redirected file

	mu   sync.Mutex
	data *io.SectionReader
	temp *os.File
	err  error
}

// NewPipe returns a pipe that reads r and never closes it. Errors call it name.
func NewPipe(name string, r io.Reader) *Pipe {
	disk, _ := r.(*os.File)
	return &Pipe{name: name, disk: disk, open: func() (io.ReadCloser, error) { return io.NopCloser(r), nil }}
}

// Close discards the copy.
func (p *Pipe) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.discard(fault.New(fault.IO, "the pipe is closed").In(p.name, 0, ""))
}

func (p *Pipe) discard(why error) {
	if p.temp != nil {
		_ = p.temp.Close() // nothing in it is wanted any more
	}
	p.data, p.temp, p.err = nil, nil, why
}

func (p *Pipe) file(env *flow.Env) (format.File, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.data == nil && p.err == nil && !p.useInPlace() {
		if err := p.spool(env); err != nil {
			// What is left of the pipe must not pass for all of it.
			p.discard(fault.New(fault.IO, "an earlier statement stopped part of the way through it").In(p.name, 0, ""))
			return format.File{}, err
		}
	}
	if p.err != nil {
		return format.File{}, p.err
	}
	return format.FileOf(p.name, p.data, p.data.Size()), nil
}

// useInPlace reports whether the input is a regular file, which needs no copy.
func (p *Pipe) useInPlace() bool {
	if p.disk == nil {
		return false
	}
	info, err := p.disk.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	at, err := p.disk.Seek(0, io.SeekCurrent)
	if err == nil {
		p.data = io.NewSectionReader(objstore.Watch(p.name, p.disk, info), at, max(0, info.Size()-at))
	}
	return err == nil
}

type chunk struct {
	data []byte
	err  error
}

func (p *Pipe) spool(env *flow.Env) error {
	// A blocked read cannot be interrupted, so it has a goroutine of its own,
	// which after a cancellation ends when the read does.
	chunks, stop := make(chan chunk), make(chan struct{})
	defer close(stop)
	go p.pump(chunks, stop)
	for size := int64(0); ; {
		var c chunk
		select {
		case c = <-chunks:
		case <-env.Ctx.Done():
			return env.Ctx.Err()
		}
		last := c.err != nil
		switch {
		case last && c.err != io.EOF: //nolint:errorlint // only a bare EOF is a clean end
			return objstore.Failure(p.name, c.err)
		case last && size == 0:
			p.data = io.NewSectionReader(bytes.NewReader(c.data), 0, int64(len(c.data)))
			return nil
		case size == 0:
			var err error
			if p.temp, err = env.Mem.Budget().TempFile(); err != nil {
				return err
			}
		}
		if _, err := p.temp.Write(c.data); err != nil {
			return fault.New(fault.IO, "cannot keep a copy of the pipe: %w; free some space or choose another --temp-dir", err).In(p.name, 0, "")
		}
		if size += int64(len(c.data)); last {
			p.data = io.NewSectionReader(p.temp, 0, size)
			return nil
		}
	}
}

// pump fills two buffers in turn. The channel has no capacity, so one is free
// again by the time the other has been taken.
func (p *Pipe) pump(chunks chan<- chunk, stop <-chan struct{}) {
	r, err := p.open()
	if err == nil {
		defer r.Close() //nolint:errcheck // it was only read
	}
	var buffers [2][]byte
	for turn := 0; ; turn ^= 1 {
		if buffers[turn] == nil {
			buffers[turn] = make([]byte, spoolChunk)
		}
		filled := 0
		for n := 0; err == nil && filled < spoolChunk; filled += n {
			n, err = r.Read(buffers[turn][filled:])
		}
		select {
		case chunks <- chunk{buffers[turn][:filled], err}:
		case <-stop:
			return
		}
		if err != nil {
			return
		}
	}
}
