//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package mem

import (
	"os"

	"golang.org/x/sys/unix"
)

// assumedMemory stands in when the system does not tell.
const assumedMemory = 4 << 30

func adviseHuge([]byte) {}

func openTemp(dir string) (*os.File, error) { return openUnlinked(dir) }

func machineMemory() int64 {
	for _, name := range []string{"hw.memsize", "hw.physmem64", "hw.physmem"} {
		if n, err := unix.SysctlUint64(name); err == nil {
			return int64(n)
		}
	}
	return assumedMemory
}
