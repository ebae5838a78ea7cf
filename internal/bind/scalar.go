package bind

import (
	"maps"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// at returns a column reference that knows where it was written.
func at(col *expr.Expr, offset int) *expr.Expr {
	placed := *col
	placed.Offset = offset
	return &placed
}

func notHere(what string, p place, offset int) error {
	hint := ""
	if p.name == "WHERE" {
		hint = "; use HAVING for aggregates and QUALIFY for window functions"
	}
	return fault.New(fault.Syntax, "%s cannot be used in %s%s", what, p.name, hint).At(offset)
}

func (k *block) exprs(list []*sql.Expr, p place) ([]*expr.Expr, error) {
	if slices.ContainsFunc(list, isUnpacked) {
		return k.unpacked(list, p)
	}
	return seq.MapErr(list, func(e *sql.Expr) (*expr.Expr, error) { return k.expr(e, p) })
}

func (k *block) condition(e *sql.Expr, p place) (*expr.Expr, error) {
	cond, err := k.expr(e, p)
	if err == nil {
		cond, err = expr.Condition(k.unknown.usedAs(cond, boolean))
	}
	return cond, fault.Locate(err, e.Offset)
}

func (k *block) expr(e *sql.Expr, p place) (*expr.Expr, error) {
	defer k.leave()
	if err := k.enter(e.Offset); err != nil {
		return nil, err
	}
	switch e.Kind {
	case sql.Column:
		return k.name(e, p)
	case sql.Number, sql.String, sql.Bool, sql.Null, sql.Param:
		if e.Kind == sql.Param && k.unknown != nil {
			return k.unknown.param(e), nil
		}
		v, err := k.literal(e)
		return expr.Const(v), fault.Locate(err, e.Offset)
	case sql.Function:
		return k.function(e, p)
	case sql.Subquery, sql.Exists:
		return k.subqueryValue(e, p)
	case sql.Any:
		if e.Query == nil {
			return k.anyElement(e, p)
		}
		return k.quantified(e, p)
	case sql.List, sql.Struct, sql.Row, sql.Lambda, sql.Index, sql.Open, sql.Field:
		return k.nested(e, p)
	case sql.Columns:
		return k.currentColumn(e, p)
	case sql.Star:
		if k.starName != nil {
			return k.starName, nil
		}
		return nil, fault.New(fault.Syntax, "* can stand only by itself in SELECT, or in count(*)").At(e.Offset)
	case sql.Named:
		return nil, fault.New(fault.Unsupported, "a named argument is not supported, except in a table function").At(e.Offset)
	}
	if comparesRows(e) {
		return k.rowComparison(e, p)
	}
	args, err := k.operands(e, p)
	if err != nil {
		return nil, err
	}
	switch e.Kind {
	case sql.Between:
		return k.between(e, args)
	case sql.In:
		return k.call("in", e.Offset, args...)
	case sql.Case:
		return k.caseExpr(e, args, p)
	case sql.Cast:
		return k.withSpelling(args, func(args ...*expr.Expr) (*expr.Expr, error) { return k.castExpr(e, k.quotientKey(args[0], p)) })
	case sql.Interval:
		return k.interval(e, args[0])
	}
	return k.operator(e, args)
}

// name resolves a column of FROM, or else an alias of the select list.
func (k *block) name(e *sql.Expr, p place) (*expr.Expr, error) {
	if value, err := k.parameter(e, p); value != nil || err != nil {
		return value, err
	}
	var alias *sql.Expr
	key := fold(e.Path[0])
	if len(e.Path) == 1 && !k.expanding[key] {
		alias = k.aliases[key]
	}
	f, found, err := k.scope.find(e.Path, e.Offset)
	removed := p.late && k.grouped && (!k.inKeys[f.id] || p.keyAliases && k.keys.Find(k.Col(f.id)) == logical.None)
	switch {
	case found && (alias == nil || !removed):
		return at(k.use(f.id), e.Offset), nil
	case alias != nil:
		k.expanding[key] = true
		defer delete(k.expanding, key)
		defer k.repeat()()
		defer k.withParameters(k.ownParameters)()
		p.late = false
		return k.expr(alias, p)
	case err != nil:
		return nil, err
	}
	if len(e.Path) == 1 && function.IsBareClock(key) {
		return k.call(key, e.Offset)
	}
	if outer := k.outer.knowing(e); outer != nil {
		return outer.bind(e)
	}
	if value, err := k.dotted(e, p); value != nil || err != nil {
		return value, err
	}
	if len(e.Path) == 1 && isBareIdentity(key) {
		return k.function(&sql.Expr{Kind: sql.Function, Text: key, Call: &sql.Call{}, Offset: e.Offset}, p)
	}
	k.missing = strings.Join(e.Path, ".")
	others := seq.Keep(slices.Sorted(maps.Keys(k.aliases)), func(a string) bool { return !k.expanding[a] })
	return nil, k.scope.unknown(e.Path, e.Offset, others...)
}

// operatorNames maps the parser's spellings to expr's, where they differ by
// more than case. A leading ! negates.
var operatorNames = map[string]string{
	"!=": "<>", "^": "**", "~~": "like", "~~*": "ilike", "!~~": "!like", "!~~*": "!ilike",
	"!~": "!regexp_matches", "~*": "regexp_matches", "!~*": "!regexp_matches",
}

// onlyOfLists has what MySQL means by these operators.
var onlyOfLists = map[string]string{"<=>": "IS NOT DISTINCT FROM", "&&": "AND"}

func mayBeList(e *expr.Expr) bool { return e.Type.Kind == types.List || e.Type.IsJSON() }

func (k *block) operator(e *sql.Expr, args []*expr.Expr) (*expr.Expr, error) {
	name, ok := operatorNames[e.Text]
	if !ok {
		name = strings.ToLower(e.Text)
	}
	if name == "~" && len(args) == 2 {
		name = "regexp_matches"
	}
	if e.Text == "~*" || e.Text == "!~*" {
		args = append(args, expr.Const(vec.TextOf("i")))
	}
	if meant := onlyOfLists[name]; meant != "" && !slices.ContainsFunc(args, mayBeList) {
		return nil, fault.New(fault.Unsupported, "the operator %s is for lists; for other values write %s", name, meant).At(e.Offset)
	}
	name, negate := strings.CutPrefix(name, "!")
	if !k.functions.IsScalar(name) {
		return nil, fault.New(fault.Unsupported, "the operator %s is not supported", e.Text).At(e.Offset)
	}
	result, err := k.call(name, e.Offset, args...)
	if err != nil || !negate {
		return result, err
	}
	return k.call("not", e.Offset, result)
}

func (k *block) between(e *sql.Expr, args []*expr.Expr) (*expr.Expr, error) {
	k.share(args[0], 1)
	low, err := k.call(">=", e.Offset, args[0], args[1])
	if err != nil {
		return nil, err
	}
	high, err := k.call("<=", e.Offset, args[0], args[2])
	if err != nil {
		return nil, err
	}
	return k.call("and", e.Offset, low, high)
}

func (k *block) caseExpr(e *sql.Expr, args []*expr.Expr, p place) (*expr.Expr, error) {
	if e.Subject != nil {
		subject, err := k.expr(e.Subject, p)
		if err != nil {
			return nil, err
		}
		k.share(subject, len(args)/2-1)
		for i := 0; i+1 < len(args); i += 2 {
			if args[i], err = k.call("=", e.Args[i].Offset, subject, args[i]); err != nil {
				return nil, err
			}
		}
	}
	return k.call("case", e.Offset, args...)
}

func (k *block) castExpr(e *sql.Expr, arg *expr.Expr) (*expr.Expr, error) {
	if value, err := k.postgresCast(e, arg); value != nil || err != nil {
		return value, fault.Locate(err, e.Offset)
	}
	t, err := k.typeOf(e.Type)
	if err != nil {
		return nil, err
	}
	arg = k.unknown.usedAs(arg, t)
	cast := expr.TryCast
	if e.Text == "CAST" {
		cast = expr.Cast
	}
	if t.Kind == types.Double && arg.Type.IsNumber() && !arg.Type.IsFloat() {
		return expr.Approximate(arg, e.Offset)
	}
	if t.Kind == types.Decimal {
		// Rounding at full precision leaves the cast to decide what fits.
		if mean := k.roundedMean(arg, types.DecimalOf(maxDigits, int(t.Scale))); mean != nil {
			arg = mean
		}
	}
	result, err := cast(arg, t.SeenFrom(k.functions.Zone()), e.Offset)
	return result, fault.Locate(err, e.Offset)
}

// interval binds INTERVAL count unit. The count may be text, as in INTERVAL '3' MONTH.
func (k *block) interval(e *sql.Expr, count *expr.Expr) (*expr.Expr, error) {
	t := bigint
	if e.Text == "second" || e.Text == "millisecond" {
		t = types.Of(types.Double)
	}
	var err error
	if count = k.unknown.usedAs(count, t); count.Type == varchar {
		if count, err = expr.Cast(count, types.Of(types.Double), e.Offset); err != nil {
			return nil, err
		}
	}
	if t == bigint && !count.Type.IsInteger() {
		if count, err = k.call("trunc", e.Offset, count); err != nil {
			return nil, err
		}
	}
	if count, err = expr.Cast(count, t, e.Offset); err != nil {
		return nil, fault.Locate(err, e.Offset)
	}
	return k.call("to_"+e.Text+"s", e.Offset, count)
}

// planned are the functions that binding itself carries out.
var planned = []string{"grouping", "unnest"}

func (k *block) function(e *sql.Expr, p place) (*expr.Expr, error) {
	if value, err := k.macroCall(e, p); value != nil || err != nil {
		return value, err
	}
	name, err := k.functions.Written(e.Text)
	if err != nil {
		return nil, fault.Locate(err, e.Offset)
	}
	if name = strings.TrimPrefix(name, standardPrefix); name != e.Text {
		e = new(*e)
		e.Text = name
	}
	c := e.Call
	switch {
	case k.isJSONAggregate(name):
		return k.jsonAggregate(e, p)
	case c.Over != nil:
		return k.window(e, p)
	case k.isAggregate(e):
		return k.aggregate(e, p)
	case logical.WindowNamed(name) != logical.WindowAggregate, name == "fill" && !k.functions.IsScalar(name):
		return nil, fault.New(fault.Syntax, "%s is a window function and needs OVER", name).At(e.Offset)
	case strings.HasPrefix(name, "percentile_"):
		return nil, fault.New(fault.Syntax, "%s needs WITHIN GROUP (ORDER BY ...)", name).At(e.Offset)
	case name == "getvariable":
		return k.variable(e, p)
	case name == "current_setting":
		return k.currentSetting(e, p)
	case name == "nextval", name == "currval", name == "setval":
		return k.ofSequence(e, p)
	case name == "grouping_id":
		name = "grouping"
	}
	switch {
	case !slices.Contains(planned, name) && !k.functions.IsScalar(name):
		if value, err := k.postgresFunction(e, p); value != nil || err != nil {
			return value, err
		}
		return nil, k.functions.Unknown(e.Text, e.Offset)
	case c.Distinct || c.IgnoreNulls || c.Filter != nil || c.OrderBy != nil:
		return nil, fault.New(fault.Syntax, "%s is not an aggregate, so it takes no DISTINCT, FILTER, ORDER BY or IGNORE NULLS", name).At(e.Offset)
	case name == "grouping":
		return k.groupingBits(e, p)
	case name == "unnest":
		return k.unnest(e, p)
	case len(e.Args) > 1 && e.Args[1].Kind == sql.Lambda && k.functions.TakesLambda(name):
		return k.higherOrder(e, p)
	case k.functions.TakesFields(name):
		return k.withFields(e, p)
	}
	args, err := k.exprs(e.Args, p)
	if err == nil {
		err = k.withStructure(name, args, e.Offset)
	}
	if err != nil {
		return nil, err
	}
	if len(args) == 2 && slices.Contains([]string{"round", "round_even", "roundbankers", "trunc"}, name) && !args[0].Type.IsFloat() {
		// The number of places is part of the result's type.
		if args[1], err = k.resolveSubqueries(k.unknown.usedAs(args[1], bigint)); err != nil {
			return nil, err
		}
	}
	if name == "round" && (len(args) == 1 || len(args) == 2) {
		args[0] = k.quotientKey(args[0], p)
		return k.round(e.Offset, args)
	}
	return k.call(name, e.Offset, args...)
}
