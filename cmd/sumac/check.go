package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func newCheckCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:               "check --db DIR",
		Short:             "Verify every checksum of the stored tables",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			if s.folder == "" {
				return usagef("check needs --db")
			}
			// Opening a mistyped folder would create it, and find it sound.
			if _, err := os.Stat(s.folder); err != nil {
				return err
			}
			return s.withSession(func(ctx context.Context, x *session) error {
				if err := x.db.Check(ctx); err != nil {
					return err
				}
				_, err := fmt.Println("ok")
				return err
			})
		},
	}
}
