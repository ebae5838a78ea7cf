package function

import (
	"math"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// The functions that order the elements of lists, or treat lists as sets.

func (r *Registry) addListOrders() {
	r.bound("list_sort,array_sort", "(list T[], [order VARCHAR], [nulls VARCHAR]) T[]", "the elements in order: 'ASC' or 'DESC', with 'NULLS LAST' or 'NULLS FIRST'", bindListSort)
	r.bound("list_reverse_sort,array_reverse_sort", "(list T[], [nulls VARCHAR]) T[]", "the elements in descending order", bindReverseSort)
	r.bound("list_grade_up,array_grade_up,grade_up", "(list T[], [order VARCHAR], [nulls VARCHAR]) BIGINT[]", "the places of the elements in the order that list_sort gives", bindListSort)
	r.bound("list_distinct,array_distinct", "(list T[]) T[]", "the first of each value, without NULLs", bindListDistinct)
	r.bound("list_unique,array_unique", "(list T[]) BIGINT", "the number of distinct values, without NULLs", bindListUnique)
	r.bound("list_intersect,array_intersect", "(a T[], b T[]) T[]", "the distinct values of a that are in b", bindListIntersect)
	r.bound("list_has_any,array_has_any,&&", "(a T[], b T[]) BOOLEAN", "whether some value is in both", inclusion(false, false))
	r.bound("list_has_all,array_has_all,@>", "(a T[], b T[]) BOOLEAN", "whether every value of b is in a", inclusion(true, false))
	r.bound("<@", "(a T[], b T[]) BOOLEAN", "whether every value of a is in b", inclusion(true, true))
}

// keyedLists has a sort key for each element of one argument's wanted rows.
type keyedLists struct {
	codec  *key.Codec
	keys   key.Keys
	child  *vec.Vector
	walk   vec.Walk
	starts []uint32 // by row: the number of its first element among the keys
	spans  []vec.Span
	same   bool // the argument is a constant, so all rows are the first
	order  []uint32
	sorted bool // order is that of a constant already
	buf    key.Buffer
	taken  [2]vec.Buffer
}

func newKeyedLists(column key.Column) *keyedLists {
	return &keyedLists{codec: key.New([]key.Column{column})}
}

// keyedBytes is about what a keyedLists takes for each byte of elements.
const keyedBytes = 8

// load encodes argument k's elements, or if they are a map's entries, their keys. If it cannot, it stops the call.
func (l *keyedLists) load(c *call, k int) bool {
	list, wanted := c.Args[k].Vector, c.Live
	if l.same, l.sorted = list.Const, false; l.same {
		first := list.Slice(0, 1)
		first.Const, list, wanted = false, &first, nil
	}
	if !c.Room(keyedBytes * list.TotalWeight(wanted)) {
		return false
	}
	l.spans, l.child, l.starts = vec.Data[vec.Span](list), list.Child, vec.Resize(l.starts, list.Len)
	if l.walk.Start(list, wanted); !l.walk.Next(math.MaxInt) {
		l.keys = key.Keys{}
		return true
	}
	for j, owner := range slices.Backward(l.walk.Owners) {
		l.starts[owner] = uint32(j)
	}
	elements := l.walk.Take(&l.taken[0], l.child)
	if list.Type.Kind == types.Map {
		elements = l.taken[1].Field(elements, 0)
	}
	var err error
	l.keys, err = l.codec.Encode(&l.buf, []*vec.Vector{elements}, elements.Len)
	return err == nil || c.Stop(err)
}

// ascending returns the numbers of the keys of row i, which is not NULL, in their order, and else in their own.
func (l *keyedLists) ascending(i uint32) []uint32 {
	if l.same {
		if i = 0; l.sorted {
			return l.order
		}
	}
	l.order, l.sorted = l.order[:0], true
	for j := range l.spans[i].Len {
		l.order = append(l.order, l.starts[i]+j)
	}
	slices.SortFunc(l.order, func(a, b uint32) int {
		if order := l.keys.Compare(int(a), l.keys, int(b)); order != 0 {
			return order
		}
		return int(a) - int(b)
	})
	return l.order
}

func (l *keyedLists) isNull(j uint32) bool { return l.child.IsNull(int(l.walk.Rows[j])) }

// firsts overwrites dst with the number of the first key of each value in row i, but for NULL, in the list's order.
func (l *keyedLists) firsts(dst []uint32, i uint32) []uint32 {
	dst = dst[:0]
	order := l.ascending(i)
	for at, j := range order {
		if !l.isNull(j) && (at == 0 || l.keys.Compare(int(j), l.keys, int(order[at-1])) != 0) {
			dst = append(dst, j)
		}
	}
	slices.Sort(dst)
	return dst
}

// has reports whether key j of other is among those that ascending returned.
func (l *keyedLists) has(order []uint32, other *keyedLists, j uint32) bool {
	_, found := slices.BinarySearchFunc(order, j, func(a, b uint32) int { return l.keys.Compare(int(a), other.keys, int(b)) })
	return found
}

// sortOrder reads the constant arguments that follow a list.
func (s *site) sortOrder() (column key.Column, err error) {
	column.Type = s.Args[0].Type.ElemType()
	for k := 1; k < len(s.Args); k++ {
		word, err := s.ConstantText(k, "order")
		if err != nil {
			return column, err
		}
		switch word = strings.ToUpper(strings.Join(strings.Fields(word), " ")); {
		case k == 1 && (word == "ASC" || word == "DESC"):
			column.Desc = word == "DESC"
		case k == 2 && (word == "NULLS FIRST" || word == "NULLS LAST"):
			column.NullsFirst = word == "NULLS FIRST"
		default:
			return column, fault.New(fault.Value, "%s takes 'ASC' or 'DESC', and then 'NULLS FIRST' or 'NULLS LAST', not %q", s.Name, word)
		}
	}
	return column, nil
}

func bindReverseSort(s *site) (*expr.Expr, error) {
	return s.call("list_sort", slices.Insert(s.Args, 1, expr.Const(vec.TextOf("DESC")))...)
}

func bindListSort(s *site) (*expr.Expr, error) {
	if !s.isList(0) {
		return nil, nil
	}
	column, err := s.sortOrder()
	if err != nil {
		return nil, err
	}
	t, grades := s.Args[0].Type, s.Name == "list_grade_up"
	if t.HoldsEnum() {
		return s.sortEnums(grades)
	}
	if grades {
		t = types.ListOf(bigint)
	}
	return s.Apply(t, &expr.Function{Open: func() expr.Kernel {
		var p picker
		l := newKeyedLists(column)
		grade := building(func(c *call, b *vec.Builder, i uint32) bool {
			for _, j := range l.ascending(i) {
				b.Int(wide.From64(int64(l.walk.Rows[j]-spanAt(c.Args[0].Vector, int(i)).Off) + 1))
			}
			return true
		})
		return func(c *call) {
			switch {
			case !l.load(c, 0):
			case grades:
				grade(c)
			default:
				p.lists(c, func(_ *call, p *picker, _ vec.Span, i uint32) {
					for _, j := range l.ascending(i) {
						p.add(l.walk.Rows[j])
					}
				})
			}
		}
	}})
}

func bindListDistinct(s *site) (*expr.Expr, error) {
	if !s.isList(0) {
		return nil, nil
	}
	return s.Apply(s.Args[0].Type, distinctAmong(s.Args[0].Type))
}

func bindListIntersect(s *site) (*expr.Expr, error) {
	if ok, err := s.lists(); !ok {
		return nil, err
	}
	other, err := s.call("coalesce", s.Args[1], expr.Const(vec.Value{Type: s.Args[1].Type}))
	if err != nil {
		return nil, err
	}
	s.Args[1] = other
	return s.Apply(s.Args[0].Type, distinctAmong(s.Args[0].Type))
}

// distinctAmong gives the distinct values of a list of type t, or with a second list, those that are in that too.
func distinctAmong(t types.Type) *expr.Function {
	return &expr.Function{Open: func() expr.Kernel {
		var p picker
		var firsts, others []uint32
		a, b := newKeyedLists(key.Column{Type: t.ElemType()}), newKeyedLists(key.Column{Type: t.ElemType()})
		return func(c *call) {
			all := len(c.Args) == 1
			if !a.load(c, 0) || !all && !b.load(c, 1) {
				return
			}
			p.lists(c, func(_ *call, p *picker, _ vec.Span, i uint32) {
				if firsts = a.firsts(firsts, i); !all {
					others = b.ascending(i)
				}
				for _, j := range firsts {
					if all || b.has(others, a, j) {
						p.add(a.walk.Rows[j])
					}
				}
			})
		}
	}}
}

func bindListUnique(s *site) (*expr.Expr, error) {
	if !s.isList(0) {
		return nil, nil
	}
	distinct, err := s.call("list_distinct", s.Args...)
	if err != nil {
		return nil, err
	}
	return s.call("length", distinct)
}

// inclusion binds a test of whether all, or else any, of the values of the second list are in the first.
func inclusion(all, swapped bool) binder {
	return func(s *site) (*expr.Expr, error) {
		if ok, err := s.lists(); !ok {
			return nil, err
		}
		if swapped {
			return s.call("list_has_all", s.Args[1], s.Args[0])
		}
		column := key.Column{Type: s.Args[0].Type.ElemType()}
		return s.Apply(boolean, &expr.Function{Open: func() expr.Kernel {
			a, b := newKeyedLists(column), newKeyedLists(column)
			return func(c *call) {
				if !a.load(c, 0) || !b.load(c, 1) {
					return
				}
				out := c.Bools()
				for _, i := range c.Rows() {
					order := a.ascending(i)
					decides := func(j uint32) bool { return !b.isNull(j) && a.has(order, b, j) != all }
					out[i] = slices.ContainsFunc(b.ascending(i), decides) != all
				}
			}
		}})
	}
}
