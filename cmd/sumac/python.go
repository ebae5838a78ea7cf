package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/cmd/sumac/internal/pyhost"
)

// newPythonCommand is the child process of the Python package, which alone starts it.
func newPythonCommand() *cobra.Command {
	var shared uint64
	cmd := &cobra.Command{
		Use:    "python-host --shared FD",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if shared == 0 {
				return usagef("python-host is started by the Python package")
			}
			limitHeap(0)
			return interruptible(func(ctx context.Context) error {
				return pyhost.Serve(ctx, os.Stdin, os.Stdout, os.NewFile(uintptr(shared), "shared memory"), connectionOptions)
			})
		},
	}
	cmd.Flags().Uint64Var(&shared, "shared", 0, "the inherited descriptor or handle of the shared file")
	return cmd
}

// connectionOptions reads the command's engine flags, each given as name=value.
func connectionOptions(flags []string) ([]sumac.Option, error) {
	s, holder := new(settings), new(cobra.Command)
	s.addEngineFlags(holder)
	for _, text := range flags {
		name, value, _ := strings.Cut(text, "=")
		flag := holder.PersistentFlags().Lookup(name)
		if flag == nil {
			return nil, fmt.Errorf("there is no option %q", name)
		}
		if err := flag.Value.Set(value); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return s.options(), s.start()
}
