package mem

import (
	"hash/crc32"
	"os"
	"sync/atomic"

	"github.com/sumac/sumac/internal/fault"
)

// File holds spilled blocks. Only its owner can read it, and the system removes
// it when the process ends, however that happens. It is safe for concurrent use.
type File struct {
	acct *Account
	dir  string
	f    *os.File
	end  atomic.Int64
}

// Extent locates one block in a File.
type Extent struct {
	Off int64
	Len int
	Sum uint32
}

// TempFile returns a private file in the budget's spill folder that is gone once
// closed, or once the process ends. The caller closes it.
func (b *Budget) TempFile() (*os.File, error) {
	f, err := openTemp(b.spillDir())
	if err != nil {
		return nil, fault.New(fault.IO, "cannot make a temporary file in %s: %w; choose another --temp-dir", b.spillDir(), err)
	}
	return f, nil
}

func (b *Budget) spillDir() string {
	if b.tempDir == "" {
		return os.TempDir()
	}
	return b.tempDir
}

// Spill returns an empty File, which is closed with the account at the latest.
func (a *Account) Spill() (*File, error) {
	f, err := a.budget.TempFile()
	if err != nil {
		return nil, err
	}
	file := &File{acct: a, dir: a.budget.spillDir(), f: f}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.files[file] = struct{}{}
	return file, nil
}

// Write appends one block.
func (f *File) Write(p []byte) (Extent, error) {
	n := int64(len(p))
	e := Extent{Off: f.end.Add(n) - n, Len: len(p), Sum: crc32.ChecksumIEEE(p)}
	if _, err := f.f.WriteAt(p, e.Off); err != nil {
		return e, fault.New(fault.IO, "cannot spill to %s: %w; free some space, choose another --temp-dir or raise --memory", f.dir, err)
	}
	f.acct.spilled.Add(n)
	return e, nil
}

// Read fills p[:e.Len] with a block and verifies it.
func (f *File) Read(p []byte, e Extent) error {
	if _, err := f.f.ReadAt(p[:e.Len], e.Off); err != nil {
		return fault.New(fault.IO, "cannot read back a spill file in %s: %w", f.dir, err)
	}
	if crc32.ChecksumIEEE(p[:e.Len]) != e.Sum {
		return fault.New(fault.IO, "a spill file in %s is damaged: a checksum does not match", f.dir)
	}
	return nil
}

// ReadAt reads what was written, across blocks and with no checksum.
func (f *File) ReadAt(p []byte, off int64) (int, error) { return f.f.ReadAt(p, off) }

// Close discards the file. Closing again does nothing.
func (f *File) Close() {
	f.acct.mu.Lock()
	delete(f.acct.files, f)
	f.acct.mu.Unlock()
	_ = f.f.Close() // nothing in it is wanted any more
}
