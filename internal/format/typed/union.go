// Package typed holds what Parquet and Arrow share, as formats whose files state
// their types: one schema over files that drift, the checks and changes of unit
// that turn stored numbers into values, and the cutting of a result into blocks.
package typed

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

// Column is a column of one file. A field of a struct is named a.b.
type Column struct {
	types.Field
	// Refusal, unless empty, says what the column is that cannot be read.
	Refusal string
	// Whole marks a struct whose fields are columns too. Such columns come last, and
	// give way to any other of the same name.
	Whole bool
}

// Opaque returns a column of another type that cannot be read.
func Opaque(name, what string) Column {
	return Column{Field: types.Field{Name: name, Type: types.Of(types.Blob)}, Refusal: what}
}

// Union is the columns of some files, matched by name in any letter case, each
// of a type that holds the values of all.
type Union struct {
	fields   []types.Field
	places   [][]int // by file, then by column of the union
	refusals []error
	whyText  []string
	notices  []string
}

// Unite returns the union of files, whose columns are given in the same order.
func Unite(files []format.File, columns [][]Column) (*Union, error) {
	u := &Union{places: make([][]int, len(files))}
	index := map[string]int{}
	var spellings format.Spellings
	for f, file := range files {
		if f > 0 && slices.Equal(columns[f], columns[f-1]) {
			u.places[f] = u.places[f-1]
			continue
		}
		var fields []types.Field
		var names []string
		for _, c := range columns[f] {
			if !c.Whole {
				fields, names = append(fields, c.Field), append(names, c.Name)
			}
		}
		if err := spellings.Add(file.Name, names); err != nil {
			return nil, err
		}
		for i, field := range Distinct(fields) {
			c, ok := index[strings.ToLower(field.Name)]
			if !ok {
				if c = len(u.fields); c == format.MaxColumns {
					return nil, fault.New(fault.Limit, "more than the limit of %d columns", format.MaxColumns).In(file.Name, 0, "")
				}
				index[strings.ToLower(field.Name)] = c
				u.fields = append(u.fields, field)
				if field.Name != names[i] && strings.Contains(field.Name, ".") {
					u.notices = append(u.notices, fmt.Sprintf("%s: %q is both a column and a field of a struct; the later one is named %q", file.Name, names[i], field.Name))
				}
				u.refusals, u.whyText = append(u.refusals, nil), append(u.whyText, "")
			}
			u.place(f, c, i)
			u.widen(c, file.Name, columns[f][i])
		}
	}
	u.addWholes(files, columns, index)
	return u, nil
}

func (u *Union) addWholes(files []format.File, columns [][]Column, index map[string]int) {
	first := len(u.fields)
	for f, file := range files {
		if f > 0 && slices.Equal(columns[f], columns[f-1]) {
			u.places[f] = u.places[f-1]
			continue
		}
		for i, col := range columns[f] {
			c, ok := index[strings.ToLower(col.Name)]
			if !col.Whole || ok && c < first || !ok && len(u.fields) == format.MaxColumns {
				continue
			}
			if !ok {
				c, index[strings.ToLower(col.Name)] = len(u.fields), len(u.fields)
				u.fields, u.refusals, u.whyText = append(u.fields, col.Field), append(u.refusals, nil), append(u.whyText, "")
			}
			u.place(f, c, i)
			u.widen(c, file.Name, col)
		}
	}
}

func (u *Union) place(file, column, own int) {
	for len(u.places[file]) <= column {
		u.places[file] = append(u.places[file], -1)
	}
	u.places[file][column] = own
}

func (u *Union) widen(c int, file string, col Column) {
	field := &u.fields[c]
	if col.Refusal != "" {
		if u.refusals[c] == nil {
			u.refusals[c] = fault.New(fault.Unsupported, "%s cannot be read; leave the column out of the query", col.Refusal).In(file, 0, field.Name)
		}
		return
	}
	before := field.Type
	field.Type = Common(before, col.Type)
	if field.Type.Kind == types.Varchar && before != col.Type && min(before.Kind, col.Type.Kind) != types.Null && u.whyText[c] == "" {
		u.whyText[c] = fmt.Sprintf("it is %s in %s, and %s in the files before that", col.Type, file, before)
	}
}

// Announce tells the user of the names that the files did not choose.
func (u *Union) Announce(env *flow.Env) {
	for _, notice := range u.notices {
		env.Notice(notice)
	}
}

// Schema returns the columns in the order in which they first appear.
func (u *Union) Schema() []types.Field { return u.fields }

// WhyText says which files made a column text by disagreeing, if any did.
func (u *Union) WhyText(column int) string { return u.whyText[column] }

// Place returns the index of a column among a file's own, or -1 if it has none.
func (u *Union) Place(file, column int) int {
	if places := u.places[file]; column < len(places) {
		return places[column]
	}
	return -1
}

// Types returns the types of some columns, or an error if one cannot be read.
func (u *Union) Types(columns []int) ([]types.Type, error) {
	typs := make([]types.Type, len(columns))
	for i, c := range columns {
		if u.refusals[c] != nil {
			return nil, u.refusals[c]
		}
		typs[i] = u.fields[c].Type
	}
	return typs, nil
}

// Distinct returns fields with names that differ in more than letter case: a
// second x becomes x_1.
func Distinct(fields []types.Field) []types.Field {
	fields = slices.Clone(fields)
	repeats := make(map[string]int, len(fields))
	for _, f := range fields {
		repeats[strings.ToLower(f.Name)] = 0
	}
	for i, f := range fields {
		lower := strings.ToLower(f.Name)
		for taken := repeats[lower] > 0; taken; {
			fields[i].Name = fmt.Sprintf("%s_%d", f.Name, repeats[lower])
			if _, taken = repeats[strings.ToLower(fields[i].Name)]; taken {
				repeats[lower]++
			}
		}
		repeats[lower]++
	}
	return fields
}

// integerDigits is how many digits the values of each integer type may have.
var integerDigits = map[types.Kind]int{types.TinyInt: 3, types.SmallInt: 5, types.Integer: 10, types.BigInt: 19, types.HugeInt: wide.MaxDigits}

// Common returns the narrowest type that holds the values of a and of b. Where
// there is none, it is one that holds most, and widening checks each value.
func Common(a, b types.Type) types.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	isMoment := func(t types.Type) bool {
		return t.Kind == types.Date || t.Kind == types.Timestamp || t.Kind == types.TimestampNS
	}
	switch {
	case a == b, a.Kind == types.Null, a.IsInteger() && b.IsInteger():
		return b
	case isMoment(a) && isMoment(b):
		return b.WithZone(max(a.Zone(), b.Zone()))
	case a.IsNested() && a.Kind == b.Kind:
		return commonNested(a, b)
	case a.Kind == types.Blob || b.Kind == types.Blob:
		return types.Of(types.Blob)
	case !a.IsNumber() || !b.IsNumber():
		return types.Of(types.Varchar)
	case a.IsFloat() || b.IsFloat():
		return types.Of(types.Double)
	}
	scale := int(max(a.Scale, b.Scale))
	whole := max(integerDigits[a.Kind], int(a.Precision-a.Scale), int(b.Precision-b.Scale))
	return types.DecimalOf(min(whole+scale, wide.MaxDigits), scale)
}
