package main

import (
	"errors"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/arrowio"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/remote"
	"github.com/sumac/sumac/xlsx"
)

// maxThreads keeps a slip of the finger from starting millions of workers.
const maxThreads = 1024

var formats = []string{"table", "vertical", "csv", "tsv", "json", "jsonl", "markdown", "bars", "parquet", "arrow", "arrows", "xlsx"}

func isBinary(format string) bool {
	return format == "parquet" || format == "xlsx" || strings.HasPrefix(format, "arrow")
}

// settings holds the flags that the commands share.
type settings struct {
	threads  workerCount
	memory   byteSize
	tempDir  string
	folder   string
	readOnly bool
	remote   remote.Config

	format         string
	output         string
	maxRows        uint
	escapeFormulas bool
	timer          bool

	// started is set once the command line has been accepted.
	started bool
}

// addEngineFlags gives cmd and its subcommands the flags that configure the database.
func (s *settings) addEngineFlags(cmd *cobra.Command) {
	f := cmd.PersistentFlags()
	f.Var(&s.threads, "threads", "use exactly `N` workers (default one a core)")
	f.Var(&s.memory, "memory", "keep within `SIZE`, such as 512MB (default 80% of the machine or cgroup)")
	f.StringVar(&s.tempDir, "temp-dir", "", "spill to `DIR` (default the system's temporary folder)")
	f.StringVar(&s.folder, "db", "", "keep tables in `DIR` (default in memory)")
	f.BoolVar(&s.readOnly, "read-only", false, "change no table but TEMP ones, and write nothing to the --db folder")
	f.BoolVar(&s.remote.Anonymous, "anonymous", false, "sign no request to S3, even if there are credentials")
	f.BoolVar(&s.remote.InstanceCredentials, "instance-credentials", false, "ask the machine's metadata service for S3 credentials")
	f.StringArrayVar(&s.remote.RedirectHosts, "redirect-host", nil, "let a web server redirect to `HOST`; may be repeated")
	// Registering a completion fails only for a flag that does not exist.
	_ = cmd.MarkPersistentFlagDirname("temp-dir")
	_ = cmd.MarkPersistentFlagDirname("db")
}

// addOutputFlags gives cmd the flags that say how results are written.
func (s *settings) addOutputFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&s.format, "format", "", "write results as `FORMAT`: "+strings.Join(formats, ", ")+"\n(default table on a terminal, otherwise csv)")
	f.StringVarP(&s.output, "output", "o", "", "write the result to `FILE`, atomically; its extension sets the format")
	f.UintVar(&s.maxRows, "max-rows", 100, "on a terminal, show at most `N` rows of a table or chart; 0 shows all")
	f.BoolVar(&s.escapeFormulas, "escape-formulas", false, "keep a spreadsheet from running CSV or TSV text as a formula")
	f.BoolVar(&s.timer, "timer", false, "print each statement's time on standard error")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// start checks the flags before any work is done.
func (s *settings) start() error {
	if err := s.checkFormat(s.format); err != nil {
		return err
	}
	if format.Scheme(s.folder) != "" {
		return usagef("--db must be a local folder, not a URL")
	}
	if s.tempDir != "" {
		if info, err := os.Stat(s.tempDir); err != nil || !info.IsDir() {
			return usagef("--temp-dir %q is not a folder", s.tempDir)
		}
	}
	s.started = true
	return nil
}

func (s *settings) checkFormat(format string) error {
	if format != "" && !slices.Contains(formats, format) {
		return usagef("unknown format %q; the formats are %s", format, strings.Join(formats, ", "))
	}
	if isBinary(format) && s.output == "" && isTerminal(os.Stdout) {
		return usagef("%s is a binary format; send it to a pipe, or to a file with -o", format)
	}
	return nil
}

// options turns the engine flags into options for sumac.Open.
func (s *settings) options() []sumac.Option {
	opts := []sumac.Option{arrowio.WithArrow(), xlsx.WithWorkbooks(), remote.WithURLs(s.remote)}
	if s.threads > 0 {
		opts = append(opts, sumac.WithThreads(int(s.threads)))
	}
	if s.memory > 0 {
		opts = append(opts, sumac.WithMemory(int64(s.memory)))
	}
	if s.tempDir != "" {
		opts = append(opts, sumac.WithTempDir(s.tempDir))
	}
	if s.folder != "" {
		opts = append(opts, sumac.WithFolder(s.folder))
	}
	if s.readOnly {
		opts = append(opts, sumac.WithReadOnly())
	}
	return opts
}

// layout describes the output. It is asked for each result, since a terminal
// can be resized between two.
func (s *settings) layout() sumac.Output {
	out := sumac.Output{Format: s.format, EscapeFormulas: s.escapeFormulas}
	if s.output != "" {
		return out
	}
	fallback := "csv"
	if isTerminal(os.Stdout) {
		fallback = "table"
		out.Width, _ = terminalSize(os.Stdout)
		out.MaxRows, out.Terminal, out.Color = int(min(s.maxRows, math.MaxInt32)), true, wantsColor()
	}
	if out.Format == "" {
		out.Format = fallback
	}
	return out
}

// workerCount is the value of --threads; zero when not given.
type workerCount int

func (n *workerCount) Type() string   { return "N" }
func (n *workerCount) String() string { return strconv.Itoa(int(*n)) }

func (n *workerCount) Set(text string) error {
	v, err := strconv.Atoi(text)
	if err != nil || v < 1 || v > maxThreads {
		return errors.New("want a number from 1 to " + strconv.Itoa(maxThreads))
	}
	*n = workerCount(v)
	return nil
}

// byteSize is the value of --memory; zero when not given.
type byteSize int64

func (b *byteSize) Type() string   { return "SIZE" }
func (b *byteSize) String() string { return strconv.FormatInt(int64(*b), 10) }

func (b *byteSize) Set(text string) error {
	bytes, err := mem.ParseSize(text)
	*b = byteSize(bytes)
	return err
}
