package sumac

import (
	"database/sql"
	"errors"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// scanColumns calls scan for each column, and names the one that fails.
func scanColumns(schema []types.Field, dest []any, scan func(column int) error) error {
	if len(dest) != len(schema) {
		return publicError(fault.New(fault.Type, "the number of columns is %d, but the number of destinations is %d", len(schema), len(dest)), "")
	}
	for i, f := range schema {
		if err := scan(i); err != nil {
			kind := fault.Value
			if fault.Is(err, fault.Type) {
				kind = fault.Type
			}
			return publicError(fault.New(kind, "cannot scan column %q: %w", f.Name, err), "")
		}
	}
	return nil
}

// scanValue stores row i of v where dest points.
func scanValue(dest any, v *vec.Vector, i int) error {
	p := reflect.ValueOf(dest)
	if p.Kind() != reflect.Pointer || p.IsNil() {
		return fault.New(fault.Type, "the destination is %T, not a pointer to a variable", dest)
	}
	to := p.Elem()
	if scanner, ok := dest.(sql.Scanner); ok && to.Type() != decimalType {
		err := scanner.Scan(driverValue(v, i))
		// A sql.Null cannot itself make an Interval, a slice or a struct of text.
		if err != nil && isNullable(to.Type()) && scanValue(to.Field(0).Addr().Interface(), v, i) == nil {
			to.Field(1).SetBool(true)
			return nil
		}
		return err
	}
	if v.IsNull(i) {
		if k := to.Kind(); k != reflect.Pointer && k != reflect.Interface && k != reflect.Slice && k != reflect.Map {
			return fault.New(fault.Value, "NULL does not fit %s; scan into a pointer or a sql.Null", to.Type())
		}
		to.SetZero()
		return nil
	}
	switch err := scanInto(dest, to, v, i); {
	case errors.Is(err, errMismatch):
		return fault.New(fault.Type, "%s does not convert to %s", v.Type, to.Type())
	case errors.Is(err, errLoss):
		return fault.New(fault.Value, "%.200s does not fit %s exactly", textAt(v, i), to.Type())
	default:
		return err
	}
}

var (
	errMismatch = errors.New("wrong type")
	errLoss     = errors.New("value does not fit")
)

func scanInto(dest any, to reflect.Value, v *vec.Vector, i int) error {
	kind := v.Type.Kind
	switch d := dest.(type) {
	case *any:
		*d = goValue(v, i)
	case *time.Time:
		if kind != types.Date && kind != types.Timestamp && kind != types.TimestampNS {
			return errMismatch
		}
		*d = timeAt(v, i)
	case *time.Duration:
		return scanDuration(d, v, i)
	case *Interval:
		if kind != types.Interval {
			return errMismatch
		}
		*d = Interval(v.Period(i))
	case *Decimal:
		if kind != types.Decimal && !v.Type.IsInteger() {
			return errMismatch
		}
		if !v.Int128(i).FitsDigits(wide.MaxDigits) {
			return errLoss
		}
		*d = Decimal{v.Int128(i), v.Type.Scale}
	case *big.Int, *big.Rat:
		return scanBig(dest, v, i)
	default:
		return scanKind(to, v, i)
	}
	return nil
}

func scanDuration(d *time.Duration, v *vec.Vector, i int) error {
	var p vec.Period
	switch v.Type.Kind {
	case types.Time:
		p.Micros = v.Int64(i)
	case types.Interval:
		p = v.Period(i)
	default:
		return errMismatch
	}
	nanos, _ := p.Length().MulCheck(wide.From64(1000)) // under 2^84
	if p.Months != 0 || !nanos.IsInt64() {
		return errLoss
	}
	*d = time.Duration(nanos.Int64())
	return nil
}

func scanBig(dest any, v *vec.Vector, i int) error {
	x, err := ratAt(v, i)
	if err != nil {
		return err
	}
	if d, ok := dest.(*big.Rat); ok {
		d.Set(x)
	} else if x.IsInt() {
		dest.(*big.Int).Set(x.Num())
	} else {
		return errLoss
	}
	return nil
}

func ratAt(v *vec.Vector, i int) (*big.Rat, error) {
	switch {
	case !v.Type.IsNumber():
		return nil, errMismatch
	case !v.Type.IsFloat():
		return Decimal{v.Int128(i), v.Type.Scale}.Rat(), nil
	}
	if x := new(big.Rat).SetFloat64(v.Float64(i)); x != nil {
		return x, nil
	}
	return nil, errLoss
}

// scanKind goes by the kind of the destination, so that defined types work too.
func scanKind(to reflect.Value, v *vec.Vector, i int) error {
	switch kind := to.Kind(); {
	case kind == reflect.Pointer:
		p := reflect.New(to.Type().Elem())
		if err := scanValue(p.Interface(), v, i); err != nil {
			return err
		}
		to.Set(p)
	case kind == reflect.String:
		to.SetString(textAt(v, i))
	case kind == reflect.Bool && v.Type.Kind == types.Boolean:
		to.SetBool(v.Int64(i) != 0)
	case to.CanInt() || to.CanUint():
		return scanWhole(to, v, i)
	case to.CanFloat():
		return scanFloat(to, v, i)
	case kind == reflect.Slice && to.Type().Elem().Kind() == reflect.Uint8:
		to.SetBytes([]byte(textAt(v, i)))
	case v.Type.IsNested():
		return scanNested(to, v, i)
	case kind == reflect.Array && to.Type().Elem().Kind() == reflect.Uint8 && v.Type.Kind == types.Blob:
		if to.Len() != len(v.Bytes(i)) {
			return errLoss
		}
		copy(to.Bytes(), v.Bytes(i))
	default:
		return errMismatch
	}
	return nil
}

func scanWhole(to reflect.Value, v *vec.Vector, i int) error {
	var n wide.Int128
	if v.Type.IsInteger() {
		n = v.Int128(i)
	} else {
		x, err := ratAt(v, i)
		if err != nil {
			return err
		}
		var fits bool
		if n, fits = wide.FromBig(x.Num()); !fits || !x.IsInt() {
			return errLoss
		}
	}
	switch {
	case to.CanInt() && n.IsInt64() && !to.OverflowInt(n.Int64()):
		to.SetInt(n.Int64())
	case to.CanUint() && n.Hi == 0 && !to.OverflowUint(n.Lo):
		to.SetUint(n.Lo)
	default:
		return errLoss
	}
	return nil
}

// scanFloat accepts an integer or a decimal if the nearest float equals it or
// prints as it, so that 0.30 passes and a twentieth digit is never dropped.
func scanFloat(to reflect.Value, v *vec.Vector, i int) error {
	bits := to.Type().Bits()
	if v.Type.IsFloat() {
		x := floatAt(v, i)
		if bits == 32 && !math.IsNaN(x) && float64(float32(x)) != x {
			return errLoss
		}
		to.SetFloat(x)
		return nil
	}
	if !v.Type.IsNumber() {
		return errMismatch
	}
	text := textAt(v, i)
	x, err := strconv.ParseFloat(text, bits)
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	if err != nil {
		return errLoss
	}
	if strconv.FormatFloat(x, 'f', -1, bits) != text {
		if exact, _ := ratAt(v, i); exact.Cmp(new(big.Rat).SetFloat64(x)) != 0 {
			return errLoss
		}
	}
	to.SetFloat(x)
	return nil
}

// fieldsFor returns pointers to the fields of a struct, one for each column.
func fieldsFor(row reflect.Value, schema []types.Field) ([]any, error) {
	if row.Kind() != reflect.Struct {
		return nil, fault.New(fault.Type, "%s is not a struct", row.Type())
	}
	fields := structFields(row.Type())
	dest := make([]any, len(schema))
	for i, column := range schema {
		at := slices.IndexFunc(fields, func(f reflect.StructField) bool { return strings.EqualFold(f.Name, column.Name) })
		if at < 0 {
			return nil, fault.New(fault.Name, "%s has no field for the column %q; rename the column with AS, or tag a field `sumac:%q`", row.Type(), column.Name, column.Name)
		}
		dest[i] = row.FieldByIndex(fields[at].Index).Addr().Interface()
		fields = slices.Delete(fields, at, at+1)
	}
	return dest, nil
}

// structFields lists the exported fields of t and of the structs embedded in it,
// with the names of their columns and their offsets in t.
func structFields(t reflect.Type) (fields []reflect.StructField) {
	for f := range t.Fields() {
		switch tag := f.Tag.Get("sumac"); {
		case tag == "-":
		case f.Anonymous && tag == "" && f.Type.Kind() == reflect.Struct && !isScalar(f.Type):
			for _, inner := range structFields(f.Type) {
				inner.Index, inner.Offset = slices.Concat(f.Index, inner.Index), f.Offset+inner.Offset
				fields = append(fields, inner)
			}
		case f.IsExported():
			if tag != "" {
				f.Name = tag
			}
			fields = append(fields, f)
		}
	}
	return fields
}
