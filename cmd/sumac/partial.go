package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/sumac/sumac"
)

func newPartialCommand(s *settings) *cobra.Command {
	var shards int
	cmd := &cobra.Command{
		Use:   `partial "SQL" -o FILE`,
		Short: "Run an aggregating query as far as its states, for merge",
		Example: `  sumac partial "SELECT shop, avg(amount) FROM 'monday.csv' GROUP BY shop" -o monday.part
  sumac merge monday.part tuesday.part`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			sharded := cmd.Flags().Changed("shards")
			if sharded && (s.output == "" || shards < 1) {
				return usagef("--shards needs a positive number, and -o with a new folder")
			}
			return s.writeStates(shards, func(ctx context.Context, db *sumac.DB) (*sumac.States, error) {
				return db.Partial(ctx, args[0])
			})
		},
	}
	f := cmd.Flags()
	f.StringVarP(&s.output, "output", "o", "", "write the states to `FILE`, atomically")
	f.IntVar(&shards, "shards", 0, "deal the groups by key to up to `N` files, in the new folder that -o names")
	f.BoolVar(&s.timer, "timer", false, "print the time taken on standard error")
	return cmd
}

func newMergeCommand(s *settings) *cobra.Command {
	var partial bool
	cmd := &cobra.Command{
		Use:   "merge FILE...",
		Short: "Merge files of partial states and finish their query",
		Example: `  sumac merge days/*.part
  sumac merge --partial -o january.part days/2025-01-*.part`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			switch {
			case partial && s.format != "":
				return usagef("--partial writes states, which have one format; leave out --format")
			case partial:
				return s.writeStates(0, func(ctx context.Context, db *sumac.DB) (*sumac.States, error) {
					return db.MergePartial(ctx, paths...)
				})
			}
			return s.once(func(ctx context.Context, x *session) error {
				rows, err := x.db.Merge(ctx, paths...)
				if err != nil {
					return err
				}
				return x.write(rows)
			})
		},
	}
	s.addOutputFlags(cmd)
	cmd.Flags().BoolVar(&partial, "partial", false, "write the merged states, for a later merge")
	return cmd
}

// once does one piece of work, timed and shown as a statement is.
func (s *settings) once(work func(context.Context, *session) error) error {
	return s.withSession(func(ctx context.Context, x *session) error {
		start := x.status.begin()
		defer x.status.end()
		err := work(ctx, x)
		if err == nil {
			x.finish(start)
		}
		return err
	}, sumac.WithStdin(os.Stdin))
}

// writeStates sends states where the flags say: to shards, if there are any.
func (s *settings) writeStates(shards int, produce func(context.Context, *sumac.DB) (*sumac.States, error)) error {
	if s.output == "" && isTerminal(os.Stdout) {
		return usagef("states are binary; send them to a pipe, or to a file with -o")
	}
	return s.once(func(ctx context.Context, x *session) error {
		states, err := produce(ctx, x.db)
		switch {
		case err != nil:
			return err
		case shards > 0:
			return states.WriteShards(s.output, shards)
		case s.output != "":
			return states.WriteFile(s.output)
		}
		return states.Write(x.status.yieldTo(os.Stdout))
	})
}
