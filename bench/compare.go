package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// compareCommand times two builds in alternation. The two runs of a round are
// next to each other in time, so their ratio is steadier than either.
func compareCommand(ctx context.Context, opts options, chosen []*suite) error {
	if opts.other == "" {
		return errors.New("compare needs -with, the bench program built from the other checkout")
	}
	return runSuites(ctx, opts, untargeted(chosen), func(r *result) error {
		fmt.Println("  this build's speed-up, by pairs:")
		for _, row := range r.Rows {
			if len(row.Figures) == 2 {
				ratios := pairRatios(row.Figures[0], row.Figures[1])
				fmt.Printf("  %-28s  median %.2fx, from %.2fx to %.2fx\n", row.Name, ratios[len(ratios)/2], ratios[0], ratios[len(ratios)-1])
			}
		}
		return nil
	})
}

// untargeted returns those of the suites that run in this process, without their targets.
func untargeted(chosen []*suite) []*suite {
	suites := inProcess(chosen)
	for i, s := range suites {
		suites[i] = &suite{name: s.name, title: s.title, twins: s.twins, run: s.run}
	}
	return suites
}

// pairRatios returns each round's speed-up, ascending.
func pairRatios(this, other figure) (ratios []float64) {
	for i, t := range this.Samples {
		ratios = append(ratios, other.Samples[i]/t)
	}
	slices.Sort(ratios)
	return ratios
}
