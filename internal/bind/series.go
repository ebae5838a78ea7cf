package bind

import (
	"math/big"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// maxListed bounds a series that has to be listed: because months, or days in a zone, differ in length. It is every month of 10,000 years.
const maxListed = 120_000

func tooLongToList() error {
	return fault.New(fault.Limit, "a series that steps by months, or by days in a time zone, is limited to %d values", maxListed)
}

// series binds range, which stops before its end, and generate_series, which
// includes it.
func (b *binder) series(name string, written []*sql.Expr) (relation, error) {
	args, err := seq.MapErr(written, func(e *sql.Expr) (vec.Value, error) { return b.constant(e, name) })
	if err != nil {
		return relation{}, err
	}
	switch len(args) {
	case 1:
		args = []vec.Value{vec.IntOf(bigint, 0), args[0], vec.IntOf(bigint, 1)}
	case 2:
		args = append(args, vec.IntOf(bigint, 1))
	}
	if err := convertSeries(name, args); err != nil {
		return relation{}, err
	}
	start, stop, step := args[0], args[1], args[2]
	schema := []types.Field{{Name: name, Type: start.Type}}
	if start.Null || stop.Null || step.Null {
		return b.constants(schema, nil), nil
	}
	stride := step.Int
	if step.Type.Kind == types.Interval {
		stride = step.Period.Length()
	}
	if stride.IsZero() || !stride.IsInt64() {
		return relation{}, fault.New(fault.Value, "%s cannot step by %s", name, step)
	}
	inclusive := name == "generate_series"
	if step.Period.Months != 0 || step.Period.Days != 0 && start.Type.IsZoned() && start.Type.Zone() != types.UnsetZone {
		rows, err := b.calendarSteps(start, stop, step, stride.Sign(), inclusive)
		b.spent += len(rows)
		return b.constants(schema, rows), err
	}

	// The count is span/stride, rounded up, with the span one longer if inclusive.
	span := stop.Int.Sub(start.Int).Big()
	if !inclusive {
		span.Sub(span, big.NewInt(int64(stride.Sign())))
	}
	count := new(big.Int)
	if span.Sign() != -stride.Sign() {
		count.Quo(span, stride.Big()).Add(count, big.NewInt(1))
	}
	if !count.IsInt64() {
		return relation{}, fault.New(fault.Limit, "%s would have more than 2^63 rows", name)
	}
	r := b.constants(schema, nil)
	r.node = &logical.Range{Column: r.fields[0].id, Start: start.Int.Int64(), Step: stride.Int64(), Count: count.Int64()}
	return r, nil
}

// convertSeries makes start, stop and step BIGINTs, or two TIMESTAMPs and an INTERVAL.
func convertSeries(name string, args []vec.Value) (err error) {
	misused := fault.New(fault.Type, "%s takes one to three integers, or two dates or timestamps and an INTERVAL", name)
	if len(args) != 3 {
		return misused
	}
	temporal := args[0].Type.IsTemporal() || args[2].Type.IsTemporal()
	for i, v := range args {
		t := bigint
		if temporal && i == 2 {
			t = types.Of(types.Interval)
		} else if temporal {
			t = function.SeriesType(args[0].Type, args[1].Type)
		}
		fits := temporal && (v.Type.IsTemporal() || v.Type == varchar) || !temporal && v.Type.IsInteger()
		if !fits && v.Type.Kind != types.Null {
			return misused
		}
		if args[i], err = expr.Convert(v, t); err != nil {
			return err
		}
	}
	return nil
}

// calendarSteps adds the step over and over, so a series from 31 January stays on
// the 28th or 29th once it has passed February.
func (b *binder) calendarSteps(at, stop, step vec.Value, direction int, inclusive bool) (rows [][]vec.Value, err error) {
	for order := at.Compare(stop); order == -direction || order == 0 && inclusive; order = at.Compare(stop) {
		if rows = append(rows, []vec.Value{at}); len(rows) > maxListed {
			return nil, tooLongToList()
		}
		next, err := b.call("+", 0, expr.Const(at), expr.Const(step))
		if err == nil {
			at, err = expr.Eval(next)
		}
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// seriesTable binds range and generate_series in FROM, whose arguments may come from the tables before.
func (b *binder) seriesTable(name string, t *sql.TableCall) (relation, error) {
	args, err := b.newBlock(nil).exprs(t.Args, place{name: name})
	if err != nil || logical.References(args...) == nil {
		r, err := b.series(name, t.Args)
		return b.numbered(r, t), err
	}
	list, err := b.call(name, t.Name.Offset, args...)
	if err != nil {
		return relation{}, err
	}
	return b.elements(t, name, unnesting{values: []*expr.Expr{list}, depth: 1})
}
