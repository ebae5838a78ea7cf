package fetch

import (
	"sync"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
)

// glance is how much a handle may read before it is taken to be going through the
// file, rather than looking at its header or a sample.
const glance = 256 << 10

// Sequential returns f for a reader that goes through it from front to back, and
// cannot say so in advance.
func Sequential(env *flow.Env, f format.File) format.File {
	if !f.Remote {
		return f
	}
	through := f
	through.Open = func() (format.Handle, error) {
		h, err := f.Open()
		if err != nil {
			return nil, err
		}
		return &sequential{env: env, file: f, direct: h}, nil
	}
	return through
}

type sequential struct {
	env    *flow.Env
	file   format.File
	direct format.Handle

	mu             sync.Mutex
	read, furthest int64
	ahead          *Ahead
}

func (s *sequential) ReadAt(dst []byte, off int64) (int, error) {
	s.mu.Lock()
	s.furthest = max(s.furthest, off+int64(len(dst)))
	// The first read may be a large sample, so it takes a second to tell.
	if s.ahead == nil && s.read >= glance {
		s.ahead = Plan(s.env, []format.File{s.file}, []Span{{Off: s.furthest, Len: s.file.Size - s.furthest}})
		s.ahead.mu.Lock()
		s.ahead.read = s.read
		s.ahead.advance()
		s.ahead.mu.Unlock()
	}
	s.read += int64(len(dst))
	ahead := s.ahead
	s.mu.Unlock()
	if ahead == nil {
		return s.direct.ReadAt(dst, off)
	}
	return (&handle{s.direct, ahead, 0}).ReadAt(dst, off)
}

func (s *sequential) Close() error {
	if s.ahead != nil {
		s.ahead.Close()
	}
	return s.direct.Close()
}

// Download replaces the large remote files of a list by copies in spill files, which
// last as long as the statement. It suits a reader that takes every byte, in small
// steps or more than once.
func Download(env *flow.Env, files []format.File) error {
	return Each(env, files, len(files), func(i int) error {
		f := &files[i]
		if !f.Remote || f.Size <= glance {
			return nil
		}
		h, err := Sequential(env, *f).Open()
		if err != nil {
			return err
		}
		defer h.Close() //nolint:errcheck // it was only read
		copied, err := env.Mem.Spill()
		if err != nil {
			return err
		}
		buf, err := mem.Alloc[byte](env.Mem, glance)
		defer mem.Free(env.Mem, buf)
		for off := int64(0); off < f.Size && err == nil; off += glance {
			part := buf[:min(glance, f.Size-off)]
			if _, err = h.ReadAt(part, off); err == nil {
				_, err = copied.Write(part)
			}
		}
		*f = format.FileOf(f.Name, copied, f.Size)
		return err
	})
}
