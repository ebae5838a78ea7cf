package text

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Options are the settings that every text format takes.
type Options struct {
	// Rules apply to every column.
	Rules infer.Rules
	// IgnoreErrors skips malformed records.
	IgnoreErrors bool

	// Columns, if not nil, are all the columns that there are.
	Columns []types.Field

	types      []types.Field
	typeList   []types.Type    // of the first columns, whatever their names
	notNull    map[string]bool // by key
	timestamps *infer.DateFormat
	thousands  string
	declared   map[string]types.Type // by key
	encoding   encoding.Encoding     // nil if it is to be guessed
}

// Setters take options, by name.
type Setters map[string]func(format.Option) error

// Parse takes the given options, of which a format may have some of its own.
func (o *Options) Parse(options []format.Option, own Setters) error {
	setters := Setters{
		"types": o.setTypes, "column_types": o.setTypes, "dtypes": o.setTypes,
		"columns":         o.setColumns,
		"timestampformat": o.setTimestamps, "timestamp_format": o.setTimestamps, "date_format": o.setDates,
		"compression":       OneOf(new(string), "auto", "auto_detect", "none", "uncompressed", "gzip", "zstd"),
		"auto_detect":       SetBool(new(bool)),
		"sample_size":       Ignore,
		"nullstr":           o.setNulls,
		"decimal_separator": o.setMark,
		"dateformat":        o.setDates,
		"encoding":          o.setEncoding,
		"ignore_errors":     SetBool(&o.IgnoreErrors),
		"all_varchar": func(option format.Option) error {
			var all bool
			err := SetBool(&all)(option)
			if all {
				o.Rules.Type = types.Of(types.Varchar)
			}
			return err
		},
	}
	maps.Copy(setters, own)
	for _, option := range options {
		set := setters[option.Name]
		if set == nil {
			names := slices.Sorted(maps.Keys(setters))
			hint := cmp.Or(fault.Suggest(option.Name, names), "; the options are "+strings.Join(names, ", "))
			return fault.New(fault.Name, "unknown option %q%s", option.Name, hint).At(option.Offset)
		}
		if err := set(option); err != nil {
			return err
		}
	}
	switch {
	case o.Rules.Dates != nil:
		o.Rules.Dates = o.Rules.Dates.Or(o.timestamps)
	case o.timestamps != nil:
		o.Rules.Dates = o.timestamps
	}
	if mark := map[string]byte{",": '.', ".": ','}[o.thousands]; mark != 0 {
		if o.Rules.Mark != 0 && o.Rules.Mark != mark {
			return fault.New(fault.Value, "thousands and decimal_separator must differ")
		}
		o.Rules.Mark = mark
	}
	return nil
}

// Ignore is the setter of an option that tunes another engine's reader, and
// could change nothing in the answer here.
func Ignore(format.Option) error { return nil }

// OneOf returns the setter of an option that is one of some words.
func OneOf(dst *string, words ...string) func(format.Option) error {
	return func(option format.Option) error {
		if *dst = strings.ToLower(option.Value.String()); option.Value.Null || !slices.Contains(words, *dst) {
			return Invalid(option, "one of '"+strings.Join(words, "', '")+"'")
		}
		return nil
	}
}

// Strings returns the value of an option that is a string or a list of them.
func Strings(option format.Option) (list []string, err error) {
	values := option.Value.List
	if option.Value.Type.Kind != types.List {
		values = []vec.Value{option.Value}
	}
	for _, v := range values {
		if !isText(v) {
			return nil, Invalid(option, "a string or a list of strings")
		}
		list = append(list, v.Text)
	}
	return list, nil
}

// SetThousands takes the mark between thousands.
func (o *Options) SetThousands(option format.Option) error {
	err := OneOf(&o.thousands, ",", ".", " ", "'", "")(option)
	o.Rules.Thousands = o.thousands != ""
	return err
}

// SetNotNull takes the columns of text in which nothing is NULL.
func (o *Options) SetNotNull(option format.Option) error {
	names, err := Strings(option)
	o.notNull = map[string]bool{}
	for _, name := range names {
		o.notNull[Key(name)] = true
		o.types = append(o.types, types.Field{Name: name})
	}
	return err
}

func (o *Options) rules(key string) infer.Rules {
	rules := o.Rules
	if t, ok := o.declared[key]; ok {
		rules.Type = t
	}
	if rules.NotNull = o.notNull[key]; rules.NotNull {
		rules.Nulls = nil
	}
	return rules
}

// Invalid returns the error for an option that is not as it must be.
func Invalid(option format.Option, must string) error {
	return fault.New(fault.Type, "%s must be %s", option.Name, must).At(option.Offset)
}

// SetBool returns the setter of an option that is true or false.
func SetBool(dst *bool) func(format.Option) error {
	return func(option format.Option) error {
		switch v := option.Value; {
		case !v.Null && (v.Type.Kind == types.Boolean || v.Type.IsInteger()) && v.Int.Hi == 0 && v.Int.Lo <= 1:
			*dst = v.Int.Lo == 1
		case strings.EqualFold(v.Text, "true"), strings.EqualFold(v.Text, "false"):
			*dst = strings.EqualFold(v.Text, "true")
		default:
			return Invalid(option, "true or false")
		}
		return nil
	}
}

func isText(v vec.Value) bool { return !v.Null && v.Type.Kind == types.Varchar }

// setTypes takes a struct or a list that has a NULL of each column's type.
func (o *Options) setTypes(option format.Option) error {
	list := option.Value.List
	if len(list) == 0 {
		return Invalid(option, "like {'zip': 'VARCHAR', 'price': 'DECIMAL(12,2)'}")
	}
	if o.declared != nil {
		return fault.New(fault.Name, "give only one of columns and types").At(option.Offset)
	}
	o.declared = map[string]types.Type{}
	for i, v := range list {
		if !v.Null || v.Type.Kind == types.Null {
			return fault.New(fault.Type, "%s: a column of a text file cannot be of type %s", option.Name, v).At(option.Offset)
		}
		if option.Keys == nil {
			o.typeList = append(o.typeList, v.Type)
			continue
		}
		name := option.Keys[i]
		if _, twice := o.declared[Key(name)]; twice {
			return fault.New(fault.Name, "%s names the column %q twice", option.Name, name).At(option.Offset)
		}
		o.types = append(o.types, types.Field{Name: name, Type: v.Type})
		o.declared[Key(name)] = v.Type
	}
	return nil
}

// TypeOf returns the type that was given for a key, or one of kind Null.
func (o *Options) TypeOf(key string) types.Type { return o.declared[key] }

// Positional reports whether types were given by position.
func (o *Options) Positional() bool { return o.typeList != nil }

// declareInOrder gives the types of a list to the first columns.
func (o *Options) declareInOrder(schema []*column) {
	for i, t := range o.typeList[:min(len(o.typeList), len(schema))] {
		o.declared[schema[i].key] = t
		schema[i].rules.Type = t
	}
}

func (o *Options) setColumns(option format.Option) error {
	if len(option.Keys) == 0 {
		return Invalid(option, "like {'zip': 'VARCHAR', 'price': 'DECIMAL(12,2)'}")
	}
	first := len(o.types)
	err := o.setTypes(option)
	o.Columns, o.Rules.Literal = slices.Clone(o.types[first:]), true
	return err
}

// ColumnNames returns the names of the Columns.
func (o *Options) ColumnNames() (names []string) {
	for _, c := range o.Columns {
		names = append(names, c.Name)
	}
	return names
}

func (o *Options) setNulls(option format.Option) error {
	nulls, err := Strings(option)
	o.Rules.Nulls = append(o.Rules.Nulls, nulls...)
	return err
}

func (o *Options) setMark(option format.Option) error {
	if mark := option.Value.Text; mark != "." && mark != "," {
		return Invalid(option, "'.' or ','")
	}
	o.Rules.Mark = option.Value.Text[0]
	return nil
}

func (o *Options) setDates(option format.Option) (err error) {
	o.Rules.Dates, err = dateFormat(option)
	return err
}

func (o *Options) setTimestamps(option format.Option) (err error) {
	o.timestamps, err = dateFormat(option)
	return err
}

func dateFormat(option format.Option) (*infer.DateFormat, error) {
	switch {
	case !isText(option.Value):
		return nil, Invalid(option, "a string like '%d/%m/%Y'")
	case strings.EqualFold(option.Value.Text, "iso"):
		return nil, nil
	}
	f, err := infer.NewDateFormat(option.Value.Text)
	return f, fault.Locate(err, option.Offset)
}

func (o *Options) setEncoding(option format.Option) error {
	name := strings.ToLower(option.Value.Text)
	// The index knows latin-1 only as latin1. Its "replacement" encoding discards the text.
	enc, err := htmlindex.Get(strings.Replace(name, "latin-", "latin", 1))
	if err != nil || enc == encoding.Replacement {
		return Invalid(option, "the name of an encoding, such as 'utf-8', 'utf-16', 'windows-1252' or 'shift_jis'")
	}
	o.encoding = enc
	return nil
}
