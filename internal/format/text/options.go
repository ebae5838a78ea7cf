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

	types    []types.Field
	declared map[string]types.Type // by key
	encoding encoding.Encoding     // nil if it is to be guessed
}

// Setters take options, by name.
type Setters map[string]func(format.Option) error

// Parse takes the given options, of which a format may have some of its own.
func (o *Options) Parse(options []format.Option, own Setters) error {
	setters := Setters{
		"types":             o.setTypes,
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
	return nil
}

func (o *Options) rules(key string) infer.Rules {
	rules := o.Rules
	if t, ok := o.declared[key]; ok {
		rules.Type = t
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

// setTypes takes a struct that has a NULL of each column's type.
func (o *Options) setTypes(option format.Option) error {
	list := option.Value.List
	if len(option.Keys) != len(list) || len(list) == 0 {
		return Invalid(option, "like {'zip': 'VARCHAR', 'price': 'DECIMAL(12,2)'}")
	}
	o.declared = map[string]types.Type{}
	for i, name := range option.Keys {
		t := list[i].Type
		if t.Kind == types.List || t.Kind == types.Null {
			return fault.New(fault.Type, "types: a column of a text file cannot be of type %s", t).At(option.Offset)
		}
		o.types = append(o.types, types.Field{Name: name, Type: t})
		o.declared[Key(name)] = t
	}
	return nil
}

func (o *Options) setNulls(option format.Option) error {
	values := option.Value.List
	if option.Value.Type.Kind != types.List {
		values = []vec.Value{option.Value}
	}
	for _, v := range values {
		if !isText(v) {
			return Invalid(option, "a string or a list of strings")
		}
		o.Rules.Nulls = append(o.Rules.Nulls, v.Text)
	}
	return nil
}

func (o *Options) setMark(option format.Option) error {
	if mark := option.Value.Text; mark != "." && mark != "," {
		return Invalid(option, "'.' or ','")
	}
	o.Rules.Mark = option.Value.Text[0]
	return nil
}

func (o *Options) setDates(option format.Option) (err error) {
	if !isText(option.Value) {
		return Invalid(option, "a string like '%d/%m/%Y'")
	}
	o.Rules.Dates, err = infer.NewDateFormat(option.Value.Text)
	return fault.Locate(err, option.Offset)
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
