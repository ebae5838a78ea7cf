package main

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"
)

// allowedSerial is the part of a query's work that may be left to one thread.
const allowedSerial = 0.02

// serialCommand sets the serial part of each query beside all its work.
func serialCommand(ctx context.Context, opts options, chosen []*suite) error {
	opts.sumacOnly, opts.serial = true, true
	return runSuites(ctx, opts, untargeted(chosen), func(r *result) error {
		var shares []float64
		var serial, work float64
		for _, row := range r.Rows {
			if row.Target == 1/allowedSerial && row.ratio() > 0 {
				shares, serial, work = append(shares, 1/row.ratio()), serial+row.Figures[0].best(), work+row.Figures[1].best()
			}
		}
		if slices.Sort(shares); len(shares) > 0 {
			within, _ := slices.BinarySearch(shares, allowedSerial)
			fmt.Printf("  serial: %.1f%% of all the work, %.1f%% of the median query's; %d of %d queries are under %.0f%%\n",
				100*serial/work, 100*shares[len(shares)/2], within, len(shares), 100*allowedSerial)
		}
		return nil
	})
}

// serialShare works out, by Amdahl's law, the serial time that would leave the threads as
// idle as they were. So it also counts uneven ends, and time that the machine took away.
func (b *bench) serialShare(r *row, run func() (float64, error)) error {
	work := figure{Label: "all the work"}
	figures, err := b.alternate(contender{sumacName, func() (float64, error) {
		before := busyTime()
		elapsed, err := run()
		busy, threads := busyTime()-before, float64(b.threads)
		work.Samples = append(work.Samples, busy)
		const tick = 1e-6 // of processor time; a figure of zero would have no ratio
		return max(tick, threads*elapsed-busy) / max(1, threads-1), err
	}})
	r.Figures, r.Target, r.Bytes = append(figures, work), 1/allowedSerial, 0
	return err
}

// busyTime is the processor time of this process so far, in seconds.
func busyTime() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
