package output

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/format/render"
	"github.com/sumac/sumac/internal/textconv"
)

// Options is a format, by name, and how to write it.
type Options struct {
	Format string
	render.Options
	format.WriteOptions
	PartitionBy       []string
	Overwrite, Append bool

	layout string          // of JSON, if ARRAY has chosen one
	given  []format.Option // by COPY, to be checked once the format is known
}

var formatOfExtension = map[string]string{
	"": "csv", ".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv",
	".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".md": "markdown", ".markdown": "markdown",
	".parquet": files.Parquet, ".pq": files.Parquet, ".xlsx": files.Workbook,
	".arrow": files.Arrow, ".arrows": files.ArrowStream, ".feather": files.Arrow, ".ipc": files.Arrow,
}

var extensionOfCompression = map[string]string{"gzip": ".gz", "zstd": ".zst"}

// copyOption is one of COPY's options.
type copyOption struct {
	names   []string // the first is the one that messages list
	formats []string // that it is for; nil for all
	set     func(o *Options, given format.Option) (want string)
}

var (
	delimited = []string{"csv", "tsv"}
	grouped   = []string{files.Parquet, files.Arrow, files.ArrowStream}
)

var copyOptions = []copyOption{
	{[]string{"format"}, nil, text(func(o *Options) *string { return &o.Format }, nil)},
	{[]string{"compression", "codec"}, nil, text(func(o *Options) *string { return &o.Compression }, nil)},
	{[]string{"partition_by"}, nil, setPartitionBy},
	{[]string{"overwrite"}, nil, flag(func(o *Options, on bool) { o.Overwrite = on })},
	{[]string{"append"}, nil, flag(func(o *Options, on bool) { o.Append = on })},
	// DuckDB's would mix new files with stale ones, so a folder that has data still needs one of those two.
	{[]string{"overwrite_or_ignore"}, nil, flag(func(*Options, bool) {})},
	{[]string{"array"}, []string{"json", "jsonl"}, flag(func(o *Options, on bool) { o.layout = map[bool]string{true: "json", false: "jsonl"}[on] })},
	{[]string{"row_group_size"}, grouped, setGroupRows},
	{[]string{"header"}, []string{"csv", "tsv", files.Workbook}, flag(func(o *Options, on bool) { o.Dialect.NoHeader, o.NoHeader = !on, !on })},
	{[]string{"sheet"}, []string{files.Workbook}, text(func(o *Options) *string { return &o.Sheet }, nil)},
	{[]string{"delimiter", "delim", "sep"}, delimited, text(func(o *Options) *string { return &o.Delimiter }, oneLine)},
	{[]string{"quote"}, delimited, text(func(o *Options) *string { return &o.Quote }, oneByte)},
	{[]string{"escape"}, delimited, text(func(o *Options) *string { return &o.Escape }, oneByte)},
	{[]string{"nullstr", "null"}, delimited, text(func(o *Options) *string { return &o.Null }, nil)},
	{[]string{"dateformat", "date_format"}, delimited, moment(func(o *Options, l textconv.Layout) { o.Date = l })},
	{[]string{"timestampformat", "timestamp_format"}, delimited, moment(func(o *Options, l textconv.Layout) { o.Timestamp = l })},
	{[]string{"decimal_separator"}, delimited, setDecimalSeparator},
	{[]string{"escape_formulas"}, nil, flag(func(o *Options, on bool) { o.EscapeFormulas = on })},
}

func optionNamed(name string) *copyOption {
	if i := slices.IndexFunc(copyOptions, func(c copyOption) bool { return slices.Contains(c.names, name) }); i >= 0 {
		return &copyOptions[i]
	}
	return nil
}

// Parse reads the options of COPY.
func Parse(given []format.Option) (Options, error) {
	o := Options{given: given}
	for _, g := range given {
		option := optionNamed(g.Name)
		if option == nil {
			var names []string
			for _, c := range copyOptions {
				names = append(names, strings.ToUpper(c.names[0]))
			}
			return o, fault.New(fault.Unsupported, "COPY has no option %s; it takes %s", strings.ToUpper(g.Name), strings.Join(names, ", ")).At(g.Offset)
		}
		want := "a value"
		if !g.Value.Null {
			want = option.set(&o, g)
		}
		if want != "" {
			return o, fault.New(fault.Unsupported, "COPY does not support %s %q; it takes %s", strings.ToUpper(g.Name), g.Value, want).At(g.Offset)
		}
	}
	if o.Delimiter == `\t` {
		o.Delimiter = "\t"
	}
	if o.Delimiter == "\t" && o.Format == "" {
		o.Format = "tsv"
	}
	if o.Overwrite && o.Append {
		return o, fault.New(fault.Syntax, "OVERWRITE and APPEND cannot be used together")
	}
	if o.Append && o.PartitionBy == nil {
		return o, fault.New(fault.Unsupported, "APPEND adds files to a folder, and so needs PARTITION_BY")
	}
	return o, nil
}

type setter = func(*Options, format.Option) (want string)

func text(field func(*Options) *string, check func(string) (want string)) setter {
	return func(o *Options, g format.Option) string {
		if *field(o) = g.Value.String(); !g.Value.Type.IsBytes() {
			return "text in single quotes"
		} else if check != nil {
			return check(g.Value.Text)
		}
		return ""
	}
}

func oneLine(s string) string {
	if s == "" || strings.ContainsAny(s, "\r\n") {
		return "one or more characters, and no line end"
	}
	return ""
}

func oneByte(s string) string {
	if len(s) != 1 || s[0] >= utf8.RuneSelf || oneLine(s) != "" {
		return "one ASCII character"
	}
	return ""
}

func flag(set func(*Options, bool)) setter {
	return func(o *Options, g format.Option) string {
		on, err := strconv.ParseBool(strings.ToLower(g.Value.String()))
		if set(o, on); err != nil {
			return "true or false"
		}
		return ""
	}
}

func moment(set func(*Options, textconv.Layout)) setter {
	return func(o *Options, g format.Option) string {
		l, err := textconv.ParseLayout(g.Value.Text)
		if set(o, l); err != nil || len(l) == 0 {
			return "a format as strftime does, such as '%d.%m.%Y'"
		}
		return ""
	}
}

func setPartitionBy(o *Options, g format.Option) string {
	if g.Value.Type.IsBytes() {
		o.PartitionBy = []string{g.Value.Text}
	}
	for _, name := range g.Value.List {
		o.PartitionBy = append(o.PartitionBy, name.String())
	}
	if len(o.PartitionBy) == 0 {
		return "the names of columns, in parentheses"
	}
	return ""
}

func setGroupRows(o *Options, g format.Option) string {
	var err error
	if o.GroupRows, err = strconv.Atoi(g.Value.String()); err != nil || o.GroupRows < 1 || o.GroupRows > math.MaxInt32 {
		return "a positive number of rows"
	}
	return ""
}

func setDecimalSeparator(o *Options, g format.Option) string {
	if o.DecimalComma = g.Value.Text == ","; !o.DecimalComma && g.Value.Text != "." {
		return "',' or '.'"
	}
	return ""
}

// extensionsOf returns a path's extension, and the compression that one after it names.
func extensionsOf(path string) (ext, packed string) {
	name := strings.ToLower(format.Display(path))
	for compression, extension := range extensionOfCompression {
		if strings.HasSuffix(name, extension) {
			packed = compression
		}
	}
	return filepath.Ext(strings.TrimSuffix(name, extensionOfCompression[packed])), packed
}

// FormatOf returns the format that a path's extension calls for, if any, and whether
// the file is local and uncompressed, so that more text could be added to it.
func FormatOf(path string) (name string, appendable bool) {
	ext, packed := extensionsOf(path)
	if ext != "" && ext != ".txt" {
		name = formatOfExtension[ext]
	}
	return name, packed == "" && format.Scheme(path) == ""
}

// resolve fills in what a path's extensions say, and checks the options against the format.
func (o *Options) resolve(path string) error {
	place := func(e *fault.Error) error { return e.In(format.Display(path), 0, "") }
	o.Format, o.Compression = strings.ToLower(o.Format), strings.ToLower(o.Compression)
	switch o.Compression {
	case "auto":
		o.Compression = ""
	case "uncompressed":
		o.Compression = "none"
	}
	ext, packed := extensionsOf(path)
	if o.Format = cmp.Or(o.Format, formatOfExtension[ext]); o.Format == "" {
		return place(fault.New(fault.Unsupported, "no output format goes by the extension %q; name the format", ext))
	}
	switch binary := files.IsBinary(o.Format); {
	case binary && packed != "":
		return place(fault.New(fault.Unsupported, "only text formats can be compressed as a whole, and this is %s; drop the %s", o.Format, extensionOfCompression[packed]))
	case binary:
	case packed != "" && cmp.Or(o.Compression, packed) != packed:
		return place(fault.New(fault.Unsupported, "the name says %s, but COMPRESSION says %s", packed, o.Compression))
	default:
		if o.Compression = cmp.Or(o.Compression, packed, "none"); o.Compression != "none" && extensionOfCompression[o.Compression] == "" {
			return fault.New(fault.Unsupported, "text has no compression %q; it takes gzip, zstd or none", o.Compression)
		}
	}
	for _, g := range o.given {
		// HEADER true and a comma for DELIMITER ask for nothing, so any format takes them.
		usual := g.Name == "header" && !o.Dialect.NoHeader || o.Delimiter == "," && optionNamed(g.Name) == optionNamed("delimiter")
		if formats := optionNamed(g.Name).formats; formats != nil && !slices.Contains(formats, o.Format) && !usual {
			return fault.New(fault.Unsupported, "%s is an option of %s, not of %s", strings.ToUpper(g.Name), strings.Join(formats, ", "), o.Format).At(g.Offset)
		}
	}
	o.Format = cmp.Or(o.layout, o.Format)
	return o.checkDialect()
}

// checkDialect refuses marks that a reader could not tell apart.
func (o *Options) checkDialect() error {
	delimiter, quote := cmp.Or(o.Delimiter, map[string]string{"tsv": "\t"}[o.Format], ","), cmp.Or(o.Quote, `"`)
	switch {
	case strings.Contains(delimiter, quote) || o.Escape != "" && strings.Contains(delimiter, o.Escape):
		return fault.New(fault.Unsupported, "DELIMITER cannot hold the QUOTE or the ESCAPE")
	case strings.ContainsAny(o.Null, delimiter+quote+"\r\n"):
		return fault.New(fault.Unsupported, "NULLSTR cannot hold the DELIMITER, the QUOTE or a line end")
	}
	return nil
}

// extension is that of the files in a partitioned folder.
func (o *Options) extension() string {
	if files.IsBinary(o.Format) {
		return "." + o.Format
	}
	return "." + o.Format + extensionOfCompression[o.Compression]
}
