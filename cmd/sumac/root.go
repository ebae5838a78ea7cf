package main

import (
	"context"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sumac/sumac"
)

// version is set by the release script.
var version string

// maxScript stops the read of an endless script. It is above the engine's own
// limit on SQL text, which is therefore what refuses a script cut short here.
const maxScript = 32 << 20

const about = `Sumac answers SQL queries over CSV, JSON, Parquet, Arrow and Excel files, on
disk, on the web or in S3. Every aggregate is exact, so the output is the same
at any number of threads.

With no SQL and no -f, it starts a shell on a terminal, and otherwise reads
the SQL from standard input.

Exit status: 0 on success, 1 for a failed query, 2 for wrong usage, 130 when
interrupted.`

const examples = `  sumac "SELECT shop, sum(amount) FROM 'sales.csv' GROUP BY shop"
  sumac "DESCRIBE FROM 'sales.csv'"
  sumac --format bars "SELECT product, count(*) FROM 'sales.csv' GROUP BY ALL"
  zcat log.csv.gz | sumac "SELECT status, count(*) FROM stdin GROUP BY status"
  sumac -o daily.parquet "SELECT day, avg(ms) FROM 'logs/*.csv' GROUP BY day"
  sumac --db shop.db "CREATE TABLE sales AS FROM 'sales.csv'"
  sumac --memory 512MB -f report.sql`

func newRootCommand(s *settings) *cobra.Command {
	cobra.MousetrapHelpText = "" // a double click on Windows opens the shell
	var file string
	root := &cobra.Command{
		Use:               `sumac [flags] ["SQL; SQL ..."]`,
		Long:              about,
		Example:           examples,
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usagef("expected the SQL as one argument, but got %d; put it in quotes", len(args))
			}
			return nil
		},
		PersistentPreRunE: func(*cobra.Command, []string) error { return s.start() },
		RunE:              func(_ *cobra.Command, args []string) error { return runRoot(s, file, args) },
	}
	root.Flags().StringVarP(&file, "file", "f", "", "run the SQL in `FILE` (- for standard input)")
	s.addEngineFlags(root)
	s.addOutputFlags(root)
	root.AddCommand(newCheckCommand(s), newBackupCommand(s), newPartialCommand(s), newMergeCommand(s), newServeCommand(s), newPythonCommand())
	return root
}

func runRoot(s *settings, file string, args []string) error {
	switch {
	case file != "" && len(args) > 0:
		return usagef("give the SQL as an argument or with -f, not both")
	case len(args) > 0 && looksLikeFile(args[0]):
		return usagef(`%[1]s is a file, not SQL; query it with "FROM '%[1]s'", or run it with -f`, args[0])
	case len(args) > 0:
		return runScript(s, args[0], sumac.WithStdin(os.Stdin))
	case file == "" && isTerminal(os.Stdin):
		return runShell(s)
	case file == "" || file == "-":
		sql, err := readScript(os.Stdin)
		if err != nil {
			return err
		}
		return runScript(s, sql)
	}
	sql, err := readScriptFile(file)
	if err != nil {
		return err
	}
	return runScript(s, sql, sumac.WithStdin(os.Stdin))
}

// looksLikeFile reports whether arg names a file and could not be a statement.
func looksLikeFile(arg string) bool {
	if strings.ContainsAny(arg, " \t\r\n'\"(;") {
		return false
	}
	_, err := os.Stat(arg)
	return err == nil
}

func readScriptFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close() //nolint:errcheck // it was only read
	return readScript(f)
}

// readScript reads SQL as editors save it: a byte order mark is dropped, and
// decides between UTF-8 and UTF-16.
func readScript(r io.Reader) (string, error) {
	sql, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxScript), unicode.BOMOverride(encoding.Nop.NewDecoder())))
	return string(sql), err
}

func runScript(s *settings, sql string, opts ...sumac.Option) error {
	if strings.TrimSpace(sql) == "" {
		return usagef("no SQL to run")
	}
	return s.withSession(func(ctx context.Context, x *session) error { return x.script(ctx, sql) }, opts...)
}

// shieldComments keeps SQL that opens with a comment from being read as a flag.
func shieldComments(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if strings.HasPrefix(arg, "--") && strings.ContainsAny(name, " \t\r\n") {
			args[i] = " " + arg
		}
	}
	return args
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
