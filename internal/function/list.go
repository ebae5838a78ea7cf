package function

import (
	"math"

	"github.com/sumac/sumac/internal/chars"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (r *Registry) addLists() {
	r.bound("list_value,list_pack,array_value", "([x T], ...) T[]", "a list of the arguments, as [x, ...] is", bindListValue)
	r.bound("list_extract,list_element,array_extract", "(list T[], n BIGINT) T", "element n, from 1 or back from -1, as list[n] is", bindExtract)
	r.bound("list_slice,array_slice", "(list T[], from BIGINT, to BIGINT, [step BIGINT]) T[]", "the elements from one place to another, as list[from:to] is", bindSlice)
	r.bound("length,len,char_length,character_length", "(list T[]) BIGINT", "the number of elements", bindLength)
	r.bound("array_length,cardinality", "(list T[], [dimension BIGINT]) BIGINT", "the number of elements, or of a map's entries", bindLength)
	r.bound("list_concat,list_cat,array_concat,array_cat", "(list T[], ...) T[]", "the lists joined; NULLs are skipped", bindListConcat)
	r.bound("||", "(a T[], b T[]) T[]", "the lists joined", bindListJoin)
	r.bound("list_append,array_append,array_push_back", "(list T[], x T) T[]", "the list with x at its end", appending(0, false))
	r.bound("list_prepend,array_prepend", "(x T, list T[]) T[]", "the list with x at its start", appending(1, true))
	r.bound("array_push_front", "(list T[], x T) T[]", "the list with x at its start", appending(0, true))
	r.bound("array_pop_front", "(list T[]) T[]", "the list without its first element", slicing(2, -1, 1))
	r.bound("array_pop_back", "(list T[]) T[]", "the list without its last element", slicing(1, -2, 1))
	r.bound("list_reverse,array_reverse", "(list T[]) T[]", "the elements in the opposite order", slicing(-1, 1, -1))
	r.bound("list_resize,array_resize", "(list T[], n BIGINT, [filler T]) T[]", "the list cut, or padded, to n elements", bindResize)
	r.bound("list_select,array_select", "(list T[], places BIGINT[]) T[]", "the elements at the given places", bindSelect)
	r.bound("list_where,array_where", "(list T[], mask BOOLEAN[]) T[]", "the elements where the mask is true", bindWhere)
	r.bound("list_zip,array_zip", "(list T[], ...) TUPLE[]", "tuples of the elements at each place, padded with NULL, or cut to the shortest list if a last argument is true", bindZip)
	r.bound("flatten", "(lists T[][]) T[]", "the lists joined; NULLs are skipped", bindFlatten)
	r.bound("repeat", "(list T[], n BIGINT) T[]", "the list n times over", bindListRepeat)
	r.bound("range", "(start T, [stop T], [step T]) T[]", "the values from start up to, but without, stop", series(false))
	r.bound("generate_series", "(start T, [stop T], [step T]) T[]", "the values from start up to and with stop", series(true))
}

// isList reports whether argument k is a list, which a bare NULL is made.
func (s *site) isList(k int) bool {
	if s.Args[k].Type.Kind == types.Null {
		s.Args[k] = expr.Const(vec.NullOf(types.Of(types.List)))
	}
	return s.Args[k].Type.Kind == types.List
}

// lists gives all the arguments one list type, and reports whether they are lists.
func (s *site) lists() (ok bool, err error) {
	for k := range s.Args {
		if !s.isList(k) {
			return false, nil
		}
	}
	s.Args, err = expr.Unify(s.Offset, s.Args...)
	return err == nil, err
}

// withElement gives a list argument and another argument one type of element.
func (s *site) withElement(list, element int) error {
	single, err := s.call("list_value", s.Args[element])
	if err != nil {
		return err
	}
	both, err := expr.Unify(s.Offset, s.Args[list], single)
	if err != nil {
		return err
	}
	s.Args[list] = both[0]
	return s.Coerce(element, both[0].Type.ElemType())
}

func spansOf(c *call, k int) []vec.Span { return vec.Data[vec.Span](c.Flat(k)) }

// appendElements adds the elements of row i of a list, or none for a NULL, to b.
func appendElements(b *vec.Builder, list *vec.Vector, i int) {
	if !list.IsNull(i) {
		for child, lo, hi := list.List(i); lo < hi; lo++ {
			b.Append(child, lo)
		}
	}
}

// building is a kernel that makes each list by adding its elements to a builder.
// Fill reports whether the row has a list; if not, it has made it NULL or failed it.
func building(fill func(c *call, elements *vec.Builder, i uint32) bool) expr.Kernel {
	return func(c *call) {
		c.Nested()
		b := c.Buf.Builder()
		for _, i := range c.Rows() {
			if !fill(c, b.Part(0), i) {
				b.Truncate(b.Len())
			} else if b.Close(); !c.Built(i) {
				return
			}
		}
	}
}

// maxElements is the longest list that a function makes of a number.
const maxElements = 100_000_000

// willHold charges ahead for n more elements of the given weight in the result
// of building, and reports whether row i may have them.
func willHold(c *call, i uint32, n uint64, weight int) bool {
	if n > maxElements {
		c.Fail(i, "the list would have over 100,000,000 elements")
		return false
	}
	if !c.Afford(c.Buf.Builder().Size() + int(n)*(weight+vec.PhysOf(c.Type().ElemType()).Size())) {
		c.Null(i)
		return false
	}
	return true
}

func bindListValue(s *site) (e *expr.Expr, err error) {
	t := types.Of(types.List)
	if len(s.Args) > 0 {
		if s.Args, err = expr.Unify(s.Offset, s.Args...); err != nil {
			return nil, err
		}
		t = types.ListOf(s.Args[0].Type)
	}
	if err := expr.CheckDepth(t); err != nil {
		return nil, err
	}
	return s.Apply(t, &expr.Function{SeesNulls: true, Run: building(func(c *call, b *vec.Builder, i uint32) bool {
		for k := range c.Args {
			b.Append(c.Args[k].Vector, int(i))
		}
		return true
	})})
}

func bindLength(s *site) (*expr.Expr, error) {
	switch kind := s.Args[0].Type.Kind; {
	case kind != types.List && kind != types.Map && (s.Name == "length" || !s.isList(0)):
		return nil, nil
	case len(s.Args) == 2 && (!s.wholes(1, 2) || !expr.Equal(s.Args[1], wholeConstant(1))):
		return nil, fault.New(fault.Unsupported, "%s measures only dimension 1", s.Name)
	}
	s.Name, s.Args = "length", s.Args[:1]
	return s.Apply(bigint, &expr.Function{Cheap: true, Run: func(c *call) {
		out := c.Ints()
		for i, span := range expr.Slots[vec.Span](c.Args[0].Vector) {
			out[i] = int64(span.Len)
		}
	}})
}

// bindExtract binds x[key], for any x that has parts.
func bindExtract(s *site) (*expr.Expr, error) {
	switch t := s.Args[0].Type; {
	case t.Kind == types.Struct:
		return bindStructExtract(s)
	case t.Kind == types.Map:
		return s.call("map_extract_value", s.Args...)
	case !s.wholes(1, 2):
		return nil, nil
	case t.Kind == types.Varchar:
		return s.Apply(varchar, new(expr.Cuts(func(a *row) string { return sliceText(a.S[0], a.N[1], a.N[1]) })))
	case !s.isList(0):
		return nil, nil
	}
	return s.Apply(s.Args[0].Type.ElemType(), &expr.Function{Open: func() expr.Kernel {
		var p picker
		return func(c *call) {
			spans, places := spansOf(c, 0), c.Args[1].Ints()
			p.startOne(c)
			for _, i := range c.Rows() {
				n, length := places.At(i), int64(spans[i].Len)
				if n < 0 {
					n += length + 1
				}
				if 0 < n && n <= length {
					p.setOne(i, spans[i].Off+uint32(n-1))
				}
			}
			c.Give(p.pick(c.Args[0].Child))
		}
	}})
}

// The ends of a slice that were left out, which depend on the direction of its step.
const (
	OpenStart = math.MinInt64
	OpenEnd   = math.MaxInt64
)

// sliceRange returns the places, from 0, of a slice of n things: lo up to hi.
func sliceRange(n, from, to int64, backward bool) (lo, hi int64) {
	if backward {
		switch from, to = to, from; {
		case from == OpenEnd && to == OpenStart:
			return 0, n
		case from == OpenEnd:
			from = 1
		case to == OpenStart:
			to = n
		}
	}
	if from < 0 {
		from += n + 1
	}
	if to < 0 {
		to += n + 1
	}
	lo = min(max(from, 1)-1, n)
	return lo, max(lo, min(to, n))
}

func sliceText(s string, from, to int64) string {
	lo, hi := sliceRange(chars.Length(s), from, to, false)
	s = s[chars.Boundary(s, lo):]
	return s[:chars.Boundary(s, hi-lo)]
}

func slicing(from, to, step int64) binder {
	return func(s *site) (*expr.Expr, error) {
		if !s.isList(0) {
			return nil, nil
		}
		return s.call("list_slice", s.Args[0], wholeConstant(from), wholeConstant(to), wholeConstant(step))
	}
}

func bindSlice(s *site) (*expr.Expr, error) {
	if !s.wholes(1, 4) {
		return nil, nil
	}
	if len(s.Args) == 4 && expr.Equal(s.Args[3], wholeConstant(1)) {
		s.Args = s.Args[:3]
	}
	switch t := s.Args[0].Type; {
	case t.Kind == types.Varchar && len(s.Args) == 3:
		return s.Apply(varchar, new(expr.Cuts(func(a *row) string { return sliceText(a.S[0], a.N[1], a.N[2]) })))
	case !s.isList(0):
		return nil, nil
	case len(s.Args) == 3:
		return s.Apply(s.Args[0].Type, &expr.Function{Run: func(c *call) {
			spans, from, to, out := spansOf(c, 0), c.Args[1].Ints(), c.Args[2].Ints(), c.Nested()
			for _, i := range c.Rows() {
				lo, hi := sliceRange(int64(spans[i].Len), from.At(i), to.At(i), false)
				out[i] = vec.Span{Off: spans[i].Off + uint32(lo), Len: uint32(hi - lo)}
			}
			c.Out.Child = c.Args[0].Child
		}})
	}
	fails := s.Args[3].Op != expr.OpConst || s.Args[3].Value.Int.IsZero()
	return s.Apply(s.Args[0].Type, picking(fails, func(c *call, p *picker, list vec.Span, i uint32) {
		step := max(-math.MaxUint32, min(c.Args[3].Int64(int(i)), math.MaxUint32))
		if step == 0 {
			c.Fail(i, "the step of a slice cannot be 0")
			return
		}
		lo, hi := sliceRange(int64(list.Len), c.Args[1].Int64(int(i)), c.Args[2].Int64(int(i)), step < 0)
		at := lo
		if step < 0 {
			at = hi - 1
		}
		for ; lo <= at && at < hi; at += step {
			p.add(list.Off + uint32(at))
		}
	}))
}

func concatenation(s *site, seesNulls bool) (*expr.Expr, error) {
	if ok, err := s.lists(); !ok {
		return nil, err
	}
	return s.Apply(s.Args[0].Type, &expr.Function{SeesNulls: seesNulls, Run: building(func(c *call, b *vec.Builder, i uint32) bool {
		for k := range c.Args {
			appendElements(b, c.Args[k].Vector, int(i))
		}
		return true
	})})
}

func bindListConcat(s *site) (*expr.Expr, error) { return concatenation(s, true) }

func bindListJoin(s *site) (*expr.Expr, error) {
	if s.Args[0].Type.Kind != types.List && s.Args[1].Type.Kind != types.List {
		return nil, nil
	}
	return concatenation(s, false)
}

func appending(list int, front bool) binder {
	return func(s *site) (*expr.Expr, error) {
		if !s.isList(list) {
			return nil, nil
		}
		single, err := s.call("list_value", s.Args[1-list])
		switch {
		case err != nil:
			return nil, err
		case front:
			return s.call("list_concat", single, s.Args[list])
		}
		return s.call("list_concat", s.Args[list], single)
	}
}

func bindResize(s *site) (*expr.Expr, error) {
	if !s.isList(0) || !s.wholes(1, 2) {
		return nil, nil
	}
	if len(s.Args) == 2 {
		s.Args = append(s.Args, expr.Const(vec.NullOf(types.Type{})))
	}
	if err := s.withElement(0, 2); err != nil {
		return nil, err
	}
	return s.Apply(s.Args[0].Type, &expr.Function{Fails: true, SeesNulls: true, Run: building(func(c *call, b *vec.Builder, i uint32) bool {
		at, n := int(i), int64(0)
		if !c.Args[1].IsNull(at) {
			n = c.Args[1].Int64(at)
		}
		switch {
		case c.Args[0].IsNull(at):
			c.Null(i)
			return false
		case n < 0:
			c.Fail(i, "a length cannot be negative")
			return false
		case !willHold(c, i, uint64(n), c.Args[2].Weight(at)):
			return false
		}
		child, lo, hi := c.Args[0].List(at)
		for j := lo; j < lo+int(n); j++ {
			if j < hi {
				b.Append(child, j)
			} else {
				b.Append(c.Args[2].Vector, at)
			}
		}
		return true
	})})
}

// guided binds a function that picks from a list by each element of a second one, of type t.
func guided(s *site, t types.Type, pick func(p *picker, list vec.Span, place int, guide int64)) (*expr.Expr, error) {
	if !s.isList(0) || !s.isList(1) || !expr.Passes(s.Args[1].Type.ElemType(), t.Kind) {
		return nil, nil
	}
	if err := s.Coerce(1, types.ListOf(t)); err != nil {
		return nil, err
	}
	return s.Apply(s.Args[0].Type, picking(true, func(c *call, p *picker, list vec.Span, i uint32) {
		guides, lo, hi := c.Args[1].List(int(i))
		for j := lo; j < hi; j++ {
			if guides.IsNull(j) {
				c.Fail(i, "the second list cannot hold a NULL")
				return
			}
			pick(p, list, j-lo, guides.Int64(j))
		}
	}))
}

func bindSelect(s *site) (*expr.Expr, error) {
	return guided(s, bigint, func(p *picker, list vec.Span, _ int, n int64) { p.addPlace(list, max(n, 0)-1) })
}

func bindWhere(s *site) (*expr.Expr, error) {
	return guided(s, boolean, func(p *picker, list vec.Span, place int, keep int64) {
		if keep != 0 {
			p.addPlace(list, int64(place))
		}
	})
}

func bindZip(s *site) (*expr.Expr, error) {
	var members []types.Type
	for k := range s.Args {
		if s.isList(k) {
			members = append(members, s.Args[k].Type.ElemType())
		} else if k == 0 || k < len(s.Args)-1 || s.Args[k].Type != boolean {
			return nil, nil
		}
	}
	t := types.ListOf(types.TupleOf(members...))
	if err := expr.CheckDepth(t); err != nil {
		return nil, err
	}
	return s.Apply(t, &expr.Function{SeesNulls: true, Open: func() expr.Kernel {
		pickers, fields := make([]picker, len(members)), make([]*vec.Vector, len(members))
		return func(c *call) {
			lists, out, total := c.Args[:len(members)], c.Nested(), uint32(0)
			for k := range pickers {
				pickers[k].start()
			}
			for _, i := range c.Rows() {
				n := zippedLength(c, len(lists), int(i))
				if !c.Room(int(total+n) * len(lists) * pickedBytes) {
					return
				}
				for k := range lists {
					for j, span := uint32(0), spanAt(lists[k].Vector, int(i)); j < n; j++ {
						pickers[k].addPlace(span, int64(j))
					}
				}
				out[i], total = vec.Span{Off: total, Len: n}, total+n
			}
			for k := range lists {
				fields[k] = pickers[k].pick(lists[k].Child)
			}
			c.Out.Child = c.Buf.Inner().Pack(t.ElemType(), fields, int(total))
		}
	}})
}

// spanAt returns the elements of row i of a list, or none for a NULL.
func spanAt(list *vec.Vector, i int) vec.Span {
	if list.IsNull(i) {
		return vec.Span{}
	}
	list, i = list.Resolve(i)
	return vec.Data[vec.Span](list)[i]
}

func zippedLength(c *call, lists, i int) uint32 {
	least, most := uint32(math.MaxUint32), uint32(0)
	for k := range lists {
		n := spanAt(c.Args[k].Vector, i).Len
		least, most = min(least, n), max(most, n)
	}
	if lists < len(c.Args) && !c.Args[lists].IsNull(i) && c.Args[lists].Int64(i) != 0 {
		return least
	}
	return most
}

func bindFlatten(s *site) (*expr.Expr, error) {
	if !s.isList(0) {
		return nil, nil
	}
	if s.Args[0].Type == types.Of(types.List) {
		if err := s.Coerce(0, types.ListOf(types.Of(types.List))); err != nil {
			return nil, err
		}
	}
	if content, known := s.Args[0].Type.ElemType().Content(); known {
		if err := s.Coerce(0, types.ListOf(content)); err != nil {
			return nil, err
		}
	}
	t := s.Args[0].Type.ElemType()
	if t.Kind != types.List {
		return nil, nil
	}
	return s.Apply(t, &expr.Function{Run: building(func(c *call, b *vec.Builder, i uint32) bool {
		for lists, lo, hi := c.Args[0].List(int(i)); lo < hi; lo++ {
			appendElements(b, lists, lo)
		}
		return true
	})})
}

func bindListRepeat(s *site) (*expr.Expr, error) {
	if s.Args[0].Type.Kind != types.List || !s.wholes(1, 2) {
		return nil, nil
	}
	return s.Apply(s.Args[0].Type, &expr.Function{Fails: true, Run: building(func(c *call, b *vec.Builder, i uint32) bool {
		list, length := c.Args[0].Vector, uint64(spanAt(c.Args[0].Vector, int(i)).Len)
		times := uint64(max(0, min(c.Args[1].Int64(int(i)), maxElements+1))) * min(length, 1)
		if !willHold(c, i, times*length, list.Weight(int(i))/int(max(1, length))) {
			return false
		}
		for range times {
			appendElements(b, list, int(i))
		}
		return true
	})})
}
