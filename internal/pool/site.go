package pool

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// panicSite names the few innermost frames of a panic being recovered: enough
// for a bug report, and short enough for one line.
func panicSite() string {
	const shown = 4
	var pcs [32]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs[:])])
	var sites []string
	for more := true; more && len(sites) < shown; {
		var f runtime.Frame
		if f, more = frames.Next(); !strings.HasPrefix(f.Function, "runtime.") {
			sites = append(sites, fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(f.File)), path.Base(f.File), f.Line))
		}
	}
	return strings.Join(sites, " < ")
}
