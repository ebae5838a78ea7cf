// Package workbook reads and writes Excel's .xlsx files.
//
// A sheet is read by spelling its cells as CSV in a spill file, which the CSV reader
// then reads. So titles, headers, blank rows, totals and types follow one set of rules.
// What CSV cannot say, that a column's digits are text, is passed as an option.
//
// The parts of a workbook are streamed with the standard library's ZIP and XML. A
// spreadsheet library gives a cell's type and style only once it holds the whole sheet.
package workbook

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/csv"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Excel's limits.
const (
	maxRows, maxColumns = 1 << 20, 1 << 14
	maxText             = 32_767 // in UTF-16 units
	maxDigits           = 15
)

// area is a rectangle of cells, counted from 1 and with both ends in it.
type area struct{ top, left, bottom, right int }

var everywhere = area{1, 1, maxRows, maxColumns}

// choice is the options that say which cells to read.
type choice struct {
	sheet vec.Value // a name, a number, or NULL for the first
	area  area
	trim  bool
	mark  textconv.Style // of the numbers that are stored as text
}

var textOptions = []string{
	"header", "skip", "skip_footer", "names", "column_names", "normalize_names", "columns", "types", "dtypes", "column_types",
	"all_varchar", "nullstr", "dateformat", "timestampformat",
}

// Open returns a source of one sheet of each of some workbooks.
func Open(env *flow.Env, files []format.File, options []format.Option) (format.Source, error) {
	c := choice{sheet: vec.NullOf(types.Type{}), area: everywhere, trim: true, mark: textconv.DecimalPoint}
	passed := []format.Option{{Name: "delim", Value: vec.TextOf(",")}}
	for _, o := range options {
		var ok bool
		switch o.Name {
		case "sheet":
			if c.sheet = o.Value; o.Value.Null || !o.Value.Type.IsBytes() && !o.Value.Type.IsInteger() {
				return nil, fault.New(fault.Type, "the option sheet is a name or a number").At(o.Offset)
			}
		case "trim":
			if c.trim = !o.Value.Int.IsZero(); o.Value.Type.Kind != types.Boolean {
				return nil, fault.New(fault.Type, "the option trim is true or false").At(o.Offset)
			}
		case "decimal_separator":
			if o.Value.Text != "." && o.Value.Text != "," {
				return nil, fault.New(fault.Value, "the option decimal_separator is '.' or ','").At(o.Offset)
			}
			c.mark = textconv.Style(o.Value.Text[0])
		case "range":
			if c.area, ok = parseArea(o.Value.Text); !ok {
				return nil, fault.New(fault.Value, "the option range is cells such as 'B3:F20', 'B3:F' or 'B:F'").At(o.Offset)
			}
		default:
			if passed = append(passed, o); !slices.Contains(textOptions, o.Name) {
				return nil, fault.New(fault.Name, "read_xlsx has no option %q%s", o.Name, fault.Suggest(o.Name, append([]string{"sheet", "range", "trim", "decimal_separator"}, textOptions...))).At(o.Offset)
			}
		}
	}
	passed = append(passed, format.Option{Name: "decimal_separator", Value: vec.TextOf(string(rune(c.mark)))})
	quiet := *env
	quiet.Notice = func(string) {}
	spelled := make([]format.File, len(files))
	var declared []types.Field
	for i, f := range files {
		s, err := readSheet(env, f, c)
		if err != nil {
			return nil, typed.Place(err, "workbook", f.Name, "")
		}
		if spelled[i] = s.file; !slices.ContainsFunc(s.kinds, func(k types.Kind) bool { return k != types.Null }) {
			continue
		}
		// Only the CSV reader knows which row has the names. If it fails, it will again below.
		if named, err := csv.Open(&quiet, spelled[i:i+1], passed); err == nil {
			for c, field := range named.Schema() {
				if c < len(s.kinds) && s.kinds[c] != types.Null {
					declared = append(declared, types.Field{Name: field.Name, Type: types.Of(s.kinds[c])})
				}
			}
		}
	}
	rows, err := csv.Open(env, spelled, withTypes(passed, declared))
	if err != nil {
		return nil, err
	}
	return source{rows, declared}, nil
}

type source struct {
	*text.Source
	declared []types.Field
}

func (s source) WhyText(column int) string {
	if slices.Contains(s.declared, s.Schema()[column]) {
		return "its cells hold digits stored as text; if they are numbers, give types to read_xlsx"
	}
	if why := s.Source.WhyText(column); why != "" {
		return why + "; give nullstr if it stands for NULL, or decimal_separator if it is a number"
	}
	return ""
}

// withTypes adds the types of some columns to options, where those leave them open.
func withTypes(options []format.Option, fields []types.Field) []format.Option {
	merged := format.Option{Name: "types", Value: vec.Value{Type: types.Of(types.List)}}
	var rest []format.Option
	for _, o := range options {
		switch named := slices.Contains([]string{"types", "dtypes", "column_types"}, o.Name); {
		case len(fields) == 0 || o.Name == "columns" || o.Name == "all_varchar" && !o.Value.Int.IsZero() || named && o.Keys == nil:
			return options
		case named:
			merged, merged.Keys, merged.Value.List = o, slices.Clone(o.Keys), slices.Clone(o.Value.List)
		default:
			rest = append(rest, o)
		}
	}
	for _, f := range fields {
		if !slices.ContainsFunc(merged.Keys, func(name string) bool { return strings.EqualFold(name, f.Name) }) {
			merged.Keys, merged.Value.List = append(merged.Keys, f.Name), append(merged.Value.List, vec.NullOf(f.Type))
		}
	}
	return append(rest, merged)
}

// parseCell reads a reference such as B7. A part that is left out is zero.
func parseCell(ref string) (row, column int, ok bool) {
	i := 0
	for ; i < len(ref) && ref[i]|0x20-'a' < 26 && column <= maxColumns; i++ {
		column = 26*column + int(ref[i]|0x20-'a') + 1
	}
	if i == len(ref) {
		return 0, column, i > 0 && column <= maxColumns
	}
	row, err := strconv.Atoi(ref[i:])
	return row, column, err == nil && 1 <= row && row <= maxRows && column <= maxColumns
}

// parseArea reads a range. A single cell is the corner at which it starts.
func parseArea(text string) (a area, ok bool) {
	from, to, closed := strings.Cut(strings.ReplaceAll(text, "$", ""), ":")
	if a.top, a.left, ok = parseCell(from); ok && closed {
		a.bottom, a.right, ok = parseCell(to)
	}
	a = area{max(1, a.top), max(1, a.left), cmp.Or(a.bottom, maxRows), cmp.Or(a.right, maxColumns)}
	return a, ok && a.top <= a.bottom && a.left <= a.right
}

func appendCell(dst []byte, row, column int) []byte {
	at := len(dst)
	for ; column > 0; column = (column - 1) / 26 {
		dst = append(dst, 'A'+byte((column-1)%26))
	}
	slices.Reverse(dst[at:])
	return strconv.AppendInt(dst, int64(row), 10)
}
