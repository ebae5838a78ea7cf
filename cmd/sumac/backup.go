package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/sumac/sumac/internal/format"
)

func newBackupCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:   "backup --db DIR TARGET",
		Short: "Copy the stored tables to a new folder, while writes go on",
		RunE: func(_ *cobra.Command, args []string) error {
			if s.folder == "" || len(args) != 1 {
				return usagef("backup needs --db, and the folder to write")
			}
			if format.Scheme(args[0]) != "" {
				return usagef("a backup must be a local folder, not a URL")
			}
			// Opening a mistyped folder would create it, and copy nothing.
			if _, err := os.Stat(s.folder); err != nil {
				return err
			}
			return s.withSession(func(ctx context.Context, x *session) error { return x.db.Backup(ctx, args[0]) })
		},
	}
}
