package mem

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestCgroupLimits(t *testing.T) {
	for want, files := range map[int64]map[string]string{
		math.MaxInt64: {"a/b/memory.max": "max\n", "a/b/memory.high": "max\n"},
		300:           {"a/b/memory.max": "max\n", "a/b/memory.high": "300\n"},
		200:           {"a/b/memory.max": "500\n", "a/memory.high": "200\n"},
		100:           {"memory.max": "100\n", "a/b/memory.high": "400\n", "other/memory.max": "1\n"},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte("0::/a/b\n")}}
		for name, text := range files {
			root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupMemory(root); got != want {
			t.Errorf("%v: got %d, want %d", files, got, want)
		}
	}
}
