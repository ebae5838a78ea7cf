// Package files turns what a query names (paths, globs, folders, a pipe) into
// one source. It finds the files, picks their reader by content and extension,
// and adds the columns that come from paths: key=value folders and the file name.
package files

import (
	"io"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/csv"
	"github.com/sumac/sumac/internal/format/fetch"
	"github.com/sumac/sumac/internal/format/json"
	"github.com/sumac/sumac/internal/format/parquet"
	"github.com/sumac/sumac/internal/objstore"
	"github.com/sumac/sumac/internal/types"
)

// The formats, as options and flags spell them.
const (
	CSV      = "csv"
	JSON     = "json"
	Parquet  = "parquet"
	Arrow    = "arrow"
	Workbook = "xlsx"
	// ArrowStream is for writing. A reader takes both forms of Arrow.
	ArrowStream = "arrows"
)

// Plugin is a format whose types are stated in the file, with its reader and
// writer. The cursors of its source are format.FileCursors.
type Plugin struct {
	Format string
	Open   func(env *flow.Env, files []format.File) (format.Source, error)
	// OpenWith takes the place of Open in a format that has options.
	OpenWith func(env *flow.Env, files []format.File, options []format.Option) (format.Source, error)
	Sink     func(env *flow.Env, w io.Writer, schema []types.Field, options format.WriteOptions) (format.Sink, error)
}

// Config is what a database may read.
type Config struct {
	objstore.Stores
	Stdin   *Pipe    // nil if there is none
	Plugins []Plugin // formats that not every program links
}

// functions gives the format that each table function reads.
var functions = map[string]string{
	"read_csv": CSV, "read_csv_auto": CSV,
	"read_json": JSON, "read_json_auto": JSON, "read_ndjson": JSON, "read_ndjson_auto": JSON,
	"read_json_objects": JSON, "read_json_objects_auto": JSON, "read_ndjson_objects": JSON,
	"read_parquet": Parquet, "parquet_scan": Parquet,
	"read_arrow": Arrow, "read_xlsx": Workbook,
}

// IsReader reports whether a table function, named in lower case, reads files.
func IsReader(function string) bool {
	return functions[function] != "" || wholeSchemas[function] != nil
}

// IsBinary reports whether Sink is what writes the named format.
func IsBinary(name string) bool {
	return name == Parquet || name == Arrow || name == ArrowStream || name == Workbook
}

// Open returns the files at the given paths as one source. The function is one
// that IsReader accepts, or empty to go by content and extension. The path
// /dev/stdin is the Config's pipe, if it has one.
func (c Config) Open(env *flow.Env, function string, paths []string, options []format.Option) (format.Guesser, error) {
	if wholeSchemas[function] != nil {
		return c.openWhole(env, function, paths, options)
	} else if strings.Contains(function, "_objects") {
		options = slices.Concat(json.Objects, options)
	}
	s := &source{config: c, format: functions[function]}
	hive, err := s.takeOptions(options)
	if err == nil {
		err = s.find(env, paths)
	}
	if err == nil {
		s.keys, err = partitionKeys(s.files, hive)
	}
	if err == nil {
		err = s.start(env)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// stdinPath names standard input on every system.
const stdinPath = "/dev/stdin"

// Files returns the files at one path, for a reader other than SQL's, to which an
// empty one is damage. Release discards the copy of any that is a pipe.
func (c Config) Files(env *flow.Env, path string) (files []format.File, release func(), err error) {
	s := &source{config: c, keepEmpty: true}
	if err = s.find(env, []string{path}); err == nil {
		err = fetch.Download(env, s.files)
	}
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	return s.files, s.Close, nil
}

// OpenStdin returns standard input as a source.
func (c Config) OpenStdin(env *flow.Env) (format.Guesser, error) {
	if c.Stdin == nil {
		return nil, fault.New(fault.Denied, "this database was opened without a standard input")
	}
	return c.Open(env, "", []string{stdinPath}, nil)
}

// Sink returns a writer of a format that IsBinary accepts.
func (c Config) Sink(env *flow.Env, name string, w io.Writer, schema []types.Field, options format.WriteOptions) (format.Sink, error) {
	p, err := c.plugin(name)
	if err != nil {
		return nil, err
	}
	return p.Sink(env, w, schema, options)
}

func (c Config) plugin(name string) (Plugin, error) {
	if name == Parquet {
		return Plugin{Format: Parquet, Open: parquet.Open, Sink: parquet.NewSink}, nil
	}
	if i := slices.IndexFunc(c.Plugins, func(p Plugin) bool { return p.Format == name }); i >= 0 {
		return c.Plugins[i], nil
	}
	if name == Workbook {
		return Plugin{}, fault.New(fault.Unsupported, "Excel workbooks need the database to be opened with xlsx.WithWorkbooks()")
	}
	return Plugin{}, fault.New(fault.Unsupported, "Arrow files need the database to be opened with arrowio.WithArrow()")
}

// takeOptions keeps for the reader the options that are not about paths, and
// returns those that are about key=value folders.
func (s *source) takeOptions(options []format.Option) (hive hiveOptions, err error) {
	for _, o := range options {
		isFlag := o.Value.Type.Kind == types.Boolean && !o.Value.Null
		switch {
		case o.Name == "filename" && o.Value.Type.Kind == types.Varchar && o.Value.Text != "":
			s.nameColumn = o.Value.Text
		case !slices.Contains(pathOptions, o.Name):
			s.options = append(s.options, o)
		case o.Name == "hive_types" && len(o.Keys) > 0:
			hive.types = o
		case o.Name == "hive_types":
			return hive, fault.New(fault.Type, "the option hive_types gives a type to each key, as in {'month': 'VARCHAR'}").At(o.Offset)
		case !isFlag:
			return hive, fault.New(fault.Type, "the option %s is true or false", o.Name).At(o.Offset)
		case o.Name == "hive_partitioning":
			hive.off = o.Value.Int.IsZero()
		case o.Name == "hive_types_autocast":
			hive.text = o.Value.Int.IsZero()
		case o.Name == "filename" && !o.Value.Int.IsZero():
			s.nameColumn = o.Name
		}
	}
	return hive, nil
}

// pathOptions are those of every reader. Files are always matched by name, so
// union_by_name is accepted and changes nothing.
var pathOptions = []string{"filename", "hive_partitioning", "hive_types", "hive_types_autocast", "union_by_name"}

// read opens some of the source's files with the reader that suits them.
func (s *source) read(env *flow.Env, files []format.File) (format.Source, error) {
	name, err := detectAll(env, files, s.format)
	if err != nil {
		return nil, err
	}
	if !IsBinary(name) {
		open := csv.Open
		if name == JSON {
			open = json.Open
		}
		through := make([]format.File, len(files))
		for i, f := range files {
			through[i] = fetch.Sequential(env, f)
		}
		r, err := open(env, through, s.options)
		if err != nil {
			return nil, err
		}
		return r, nil
	}
	p, err := s.config.plugin(name)
	if err != nil {
		return nil, err
	}
	if p.OpenWith != nil {
		return p.OpenWith(env, files, s.options)
	}
	if len(s.options) > 0 {
		o := s.options[0]
		return nil, fault.New(fault.Name, "read_%s has no option %q%s", name, o.Name, fault.Suggest(o.Name, pathOptions)).At(o.Offset)
	}
	return p.Open(env, files)
}
