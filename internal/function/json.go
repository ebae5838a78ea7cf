package function

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func (r *Registry) addJSON() {
	const path = "path VARCHAR|BIGINT|VARCHAR[]"
	r.bound("json_extract,json_extract_path,->", "(j JSON, "+path+") JSON", "the value at a path, as j -> path is", atPath(jsonType, addJSON))
	r.bound("json_extract_string,json_extract_path_text,->>", "(j JSON, "+path+") VARCHAR", "the value at a path as text, as j ->> path is", atPath(varchar, addText))
	r.bound("json_value", "(j JSON, "+path+") VARCHAR", "the JSON of the scalar at a path", atPath(varchar, addScalar))
	r.bound("json_exists", "(j JSON, "+path+") BOOLEAN", "whether there is a value at a path", atPath(boolean, addPresence))
	r.bound("json_type", "(j JSON, ["+path+"]) VARCHAR", "OBJECT, ARRAY, VARCHAR, UBIGINT, BIGINT, DOUBLE, BOOLEAN or NULL", atPath(varchar, addTypeName))
	r.bound("json_keys", "(j JSON, ["+path+"]) VARCHAR[]", "the keys of an object", atPath(types.ListOf(varchar), addKeys))
	r.bound("json_array_length", "(j JSON, ["+path+"]) BIGINT", "the number of elements of an array, and 0 for any other value", atPath(bigint, addLength))
	r.bound("json", "(j JSON) JSON", "the value with no white space", atPath(jsonType, addJSON))
	r.fixed("json_valid", "(s VARCHAR) BOOLEAN", "whether the text is JSON", expr.Measures((*call).Bools, func(a *row) bool {
		_, _, want := jsontext.Check(a.S[0])
		return want == 0
	}))
	r.bound("json_contains", "(j JSON, part JSON) BOOLEAN", "whether some value in j has all that part has", ofJSON(boolean, expr.Measures((*call).Bools, func(a *row) bool {
		return jsontext.Trust(a.S[0]).Contains(jsontext.Trust(a.S[1]))
	})))
	r.bound("list_extract,struct_extract", "(j JSON, step VARCHAR|BIGINT) JSON", "the member with a key, or the element counted from 0, as j[step] is", bindJSONStep)
	r.addJSONBuilders()
	r.addJSONEditors()
	r.addJSONConversions()
}

var jsonType = types.JSON()

// isJSON reports whether argument k can be taken as JSON. A nested value is written as that.
func (s *site) isJSON(k int) bool {
	t := s.Args[k].Type
	return t.Kind == types.Varchar || (t.Kind == types.Null || t.IsNested()) && s.Coerce(k, jsonType) == nil
}

// allJSON makes JSON of the given arguments, or of all, and reports whether it could.
func (s *site) allJSON(which ...int) (ok bool, err error) {
	for k := range s.Args {
		if which != nil && !slices.Contains(which, k) || s.Args[k].Type.IsJSON() {
			continue
		}
		if s.Args[k], err = expr.Cast(s.Args[k], jsonType, s.Offset); err != nil {
			return false, err
		}
	}
	return true, nil
}

// ofJSON is a function whose arguments are all JSON.
func ofJSON(result types.Type, fn expr.Function) binder {
	return func(s *site) (*expr.Expr, error) {
		if ok, err := s.allJSON(); !ok {
			return nil, err
		}
		return s.Apply(result, &fn)
	}
}

// An adder gives a builder what a function makes of a value, which may be missing.
type adder = func(b *vec.Builder, v jsontext.Value)

func addJSON(b *vec.Builder, v jsontext.Value) {
	if v == "" {
		b.Null()
	} else {
		b.Tail(v.AppendCompact(b.Vector().Heap))
	}
}

func addText(b *vec.Builder, v jsontext.Value) {
	if v.IsNull() {
		b.Null()
	} else {
		b.Tail(v.AppendText(b.Vector().Heap))
	}
}

func addScalar(b *vec.Builder, v jsontext.Value) {
	if v.IsNull() || v.Kind() >= jsontext.Array {
		v = ""
	}
	addJSON(b, v)
}

func addPresence(b *vec.Builder, v jsontext.Value) { b.Int(wide.From64(int64(min(len(v), 1)))) }

func addTypeName(b *vec.Builder, v jsontext.Value) {
	if v == "" {
		b.Null()
	} else {
		b.Tail(append(b.Vector().Heap, v.TypeName()...))
	}
}

func addKeys(b *vec.Builder, v jsontext.Value) {
	if v == "" {
		b.Null()
		return
	}
	for key := range v.Children {
		if key == "" {
			break
		}
		addText(b.Part(0), key)
	}
	b.Close()
}

func addLength(b *vec.Builder, v jsontext.Value) {
	switch v.Kind() {
	case jsontext.Missing:
		b.Null()
	case jsontext.Array:
		b.Int(wide.From64(int64(v.Len())))
	default:
		b.Int(wide.Int128{})
	}
}

const wildPath = "a path with a wildcard must be a constant, and stand alone"

// pathReader gives each row's path, from an argument of text or integers.
type pathReader struct {
	path  jsontext.Path
	fixed bool
}

// fixPath parses argument k at once if it is constant text.
func (s *site) fixPath(k int) (r pathReader, err error) {
	if r.fixed = k >= len(s.Args); !r.fixed && s.Args[k].IsText() {
		if r.path, err = jsontext.ParsePath(nil, s.Args[k].Value.Text); err != nil {
			return r, fault.New(fault.Value, "%w", err)
		}
		r.fixed = true
	}
	return r, nil
}

// read takes up the path in row i of v, unless it is fixed. If there is none, it says why.
func (r *pathReader) read(v *vec.Vector, i int) (reason string) {
	var err error
	switch {
	case r.fixed:
	case v.Type.IsInteger():
		r.path = jsontext.Index(r.path, int(max(-1<<32, min(v.Int64(i), 1<<32))))
	default:
		if r.path, err = jsontext.ParsePath(r.path, textconv.Borrow(v.Bytes(i))); err != nil {
			return err.Error()
		} else if r.path.Wild() {
			return wildPath
		}
	}
	return ""
}

// atPath is a function of the value at a path, which is the whole if none is given.
// A wildcard, or a list of paths, makes its result a list.
func atPath(result types.Type, add adder) binder {
	return func(s *site) (*expr.Expr, error) {
		if !s.isJSON(0) {
			return nil, nil
		}
		if len(s.Args) > 1 {
			t := s.Args[1].Type
			switch {
			case t.Kind == types.List:
				return s.atPaths(result, add)
			case t.IsInteger():
				t = bigint
			case t.Kind != types.Varchar && t.Kind != types.Null:
				return nil, nil
			}
			if err := s.Coerce(1, t); err != nil {
				return nil, err
			}
		}
		paths, err := s.fixPath(1)
		if err != nil {
			return nil, err
		}
		if paths.path.Wild() {
			return s.listOfJSON(result, func(c *call, b *vec.Builder, v jsontext.Value, _ uint32) string {
				paths.path.Each(v, func(found jsontext.Value) {
					if c.Afford(b.Size() + len(found)) { // values may lie inside one another
						add(b, found)
					}
				})
				return ""
			})
		}
		trusted := s.Args[0].Type.IsJSON()
		return s.Apply(result, &expr.Function{Fails: !trusted || !paths.fixed, Open: func() expr.Kernel {
			var b vec.Builder
			paths := paths
			if paths.fixed && s.Name == "json_extract_string" {
				return findingText(jsontext.NewFinder(paths.path, trusted))
			} else if paths.fixed {
				return finding(jsontext.NewFinder(paths.path, trusted), add)
			}
			return func(c *call) {
				x, source := c.Args[0].Texts(), c.Args[1].Vector
				c.Build(&b, func(i uint32) {
					if reason := paths.read(source, int(i)); reason != "" {
						c.Fail(i, reason)
					} else if v, pos, want := paths.path.Find(x.At(i), trusted); want != 0 {
						c.FailJSON(i, x.At(i), pos, want)
					} else {
						add(&b, v)
					}
				})
			}
		}})
	}
}

// finding is the kernel for a constant path.
func finding(finder *jsontext.Finder, add adder) expr.Kernel {
	var b vec.Builder
	return func(c *call) {
		spans, heap := expr.Slots[vec.Span](c.Args[0].Vector), textconv.Borrow(c.Args[0].Heap)
		c.Build(&b, func(i uint32) {
			text, n := heap[spans[i].Off:], int(spans[i].Len)
			if v, pos, want := finder.Find(text, n); want != 0 {
				c.FailJSON(i, text[:n], pos, want)
			} else {
				add(&b, v)
			}
		})
	}
}

// findingText is finding for ->>, the commonest by far. Its results are mostly
// parts of their texts as they stand, and are then not copied.
func findingText(finder *jsontext.Finder) expr.Kernel {
	var found []jsontext.Value
	var parts vec.Buffer
	return func(c *call) {
		a := c.Args[0].Vector
		spans, heap, rows := expr.Slots[vec.Span](a), textconv.Borrow(a.Heap), c.Rows()
		c.Out = parts.Reset(varchar, vec.Spans, c.N)
		out, verbatim := vec.Data[vec.Span](c.Out), true
		c.Out.Heap, found = a.Heap[:len(a.Heap):len(a.Heap)], vec.Resize(found, c.N)
		for _, i := range rows {
			text, n := heap[spans[i].Off:], int(spans[i].Len)
			v, pos, want := finder.Find(text, n)
			if found[i] = v; want != 0 {
				c.FailJSON(i, text[:n], pos, want)
			} else if v.IsNull() {
				c.Null(i)
			} else if at, length, ok := v.Verbatim(heap); ok {
				out[i] = vec.Span{Off: uint32(at), Len: uint32(length)}
			} else {
				verbatim = false
			}
		}
		if !verbatim {
			built := c.Texts()
			for _, i := range rows {
				built = c.Put(i, found[i].AppendText(built))
			}
		}
		clear(found)
	}
}

// listOfJSON applies a function that makes a list of its first argument. Fill adds
// the elements to a builder, or says why it cannot.
func (s *site) listOfJSON(element types.Type, fill func(c *call, b *vec.Builder, v jsontext.Value, i uint32) string) (*expr.Expr, error) {
	if ok, err := s.allJSON(0); !ok {
		return nil, err
	}
	return s.Apply(types.ListOf(element), &expr.Function{Fails: true, Run: building(func(c *call, b *vec.Builder, i uint32) bool {
		reason := fill(c, b, jsontext.Trust(c.Args[0].Texts().At(i)), i)
		if reason != "" {
			c.Fail(i, reason)
		}
		return reason == ""
	})})
}

func (s *site) atPaths(result types.Type, add adder) (*expr.Expr, error) {
	if !expr.Passes(s.Args[1].Type.ElemType(), types.Varchar) {
		return nil, fault.New(fault.Type, "the paths in a list must be text, as in ['$[0]', '$[1]']")
	}
	if err := s.Coerce(1, types.ListOf(varchar)); err != nil {
		return nil, err
	}
	return s.listOfJSON(result, func(c *call, b *vec.Builder, v jsontext.Value, i uint32) string {
		paths := pathReader{path: make(jsontext.Path, 0, 8)}
		for list, lo, hi := c.Args[1].List(int(i)); lo < hi; lo++ {
			if list.IsNull(lo) {
				return "a path cannot be NULL"
			}
			if reason := paths.read(list, lo); reason != "" {
				return reason
			}
			found, _, _ := paths.path.Find(string(v), true)
			add(b, found)
		}
		return ""
	})
}

// bindJSONStep makes j.key and j[step] extractions.
func bindJSONStep(s *site) (*expr.Expr, error) {
	if !s.Args[0].Type.IsJSON() {
		return nil, nil
	}
	return s.call("json_extract", s.Args...)
}

// seeLists gives a list function the lists that the arrays of a JSON file stand
// for. A function that also takes text has the text, but for
// those that count and pick elements.
func (r *Registry) seeLists(name string, offset int, args []*expr.Expr) (_ []*expr.Expr, err error) {
	hasContent := func(e *expr.Expr) bool {
		_, known := e.Type.Content()
		return known
	}
	if !slices.ContainsFunc(args, hasContent) {
		return args, nil
	}
	entries := r.lookup(name)
	ofLists := func(e *Entry) bool { return e.Family == "list" }
	switch {
	case name == "len" || name == "length" || strings.HasPrefix(name, "list_") || strings.HasPrefix(name, "array_") && name != "array_to_json":
	case slices.ContainsFunc(entries, ofLists) && slices.ContainsFunc(args, func(e *expr.Expr) bool { return e.Type.Kind == types.List }):
	case len(entries) == 0 || expr.IsOperator(name) || slices.ContainsFunc(entries, func(e *Entry) bool { return !ofLists(e) }):
		return args, nil
	}
	args = slices.Clone(args)
	for k := 0; k < len(args) && err == nil; k++ {
		args[k], err = expr.Content(args[k], offset)
	}
	return args, err
}
