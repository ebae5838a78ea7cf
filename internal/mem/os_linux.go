package mem

import (
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func adviseHuge(b []byte) {
	_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // only advice
}

func openTemp(dir string) (*os.File, error) {
	if f, err := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE|os.O_EXCL, 0o600); err == nil {
		return f, nil
	}
	return openUnlinked(dir)
}

// machineMemory is the least of the machine's memory and the limits of the
// process's cgroup and its ancestors.
func machineMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only for a bad address
	total := int64(info.Totalram) * int64(info.Unit)
	return min(total, cgroupMemory(os.DirFS("/")))
}

// cgroupMemory is the least limit of the process's cgroup and its ancestors. Above
// memory.high a process is not killed, but is throttled until it might as well be.
func cgroupMemory(root fs.FS) int64 {
	least := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // no file, no limit
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && fields[1] != "memory" {
			continue
		}
		mount, names := "sys/fs/cgroup", []string{"memory.max", "memory.high"}
		if fields[1] == "memory" {
			mount, names = "sys/fs/cgroup/memory", []string{"memory.limit_in_bytes"}
		}
		for dir := path.Join("/", fields[2]); ; dir = path.Dir(dir) {
			for _, name := range names {
				text, _ := fs.ReadFile(root, path.Join(mount, dir, name))
				if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
					least = min(least, limit)
				}
			}
			if dir == "/" {
				break
			}
		}
	}
	return least
}
