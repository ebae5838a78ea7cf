package function

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
)

func (r *Registry) addJSONEditors() {
	r.bound("json_pretty", "(j JSON) VARCHAR", "the value on indented lines", ofJSON(varchar, expr.Builds(true, appendPretty)))
	r.bound("json_normalize", "(j JSON) VARCHAR", "the value with no white space, and its keys in order", rewriting(varchar, jsontext.AppendSorted))
	r.bound("json_strip_nulls", "(j JSON) JSON", "the value without the members that are null", rewriting(jsonType, jsontext.AppendWithoutNulls))
	r.bound("json_set", "(j JSON, path VARCHAR, x JSON) JSON", "j with x at a path", changing(jsontext.Change{Add: true, Replace: true}))
	r.bound("json_insert", "(j JSON, path VARCHAR, x JSON) JSON", "j with x at a path, if nothing is there", changing(jsontext.Change{Add: true}))
	r.bound("json_replace", "(j JSON, path VARCHAR, x JSON) JSON", "j with x at a path, if something is there", changing(jsontext.Change{Replace: true}))
	r.bound("json_remove", "(j JSON, path VARCHAR) JSON", "j without the value at a path", changing(jsontext.Change{Replace: true}))
	r.bound("json_merge_patch", "(j JSON, patch JSON, ...) JSON", "j with each patch applied; a null removes a member", folding(func(dst []byte, v, patch jsontext.Value) []byte {
		return jsontext.AppendPatched(dst, v, patch, false)
	}))
	r.bound("json_deep_merge", "(j JSON, patch JSON, ...) JSON", "j with each patch applied; a null changes nothing", folding(func(dst []byte, v, patch jsontext.Value) []byte {
		return jsontext.AppendPatched(dst, v, patch, true)
	}))
	r.bound("json_merge_patch_diff", "(from JSON, to JSON) JSON", "the patch that turns one into the other", folding(jsontext.AppendDifference))
}

// appendPretty takes more room until it has enough, as indents can far outgrow the text.
func appendPretty(dst []byte, a *row) ([]byte, string) {
	for room := 2*len(a.S[0]) + 64; ; room *= 2 {
		grown, reason, ok := a.Grow(dst, int64(room))
		if dst = grown; !ok {
			return dst, reason
		}
		if text := jsontext.Trust(a.S[0]).AppendPretty(dst, len(dst)+room); len(text) <= len(dst)+room {
			return text, ""
		}
	}
}

func rewriting(result types.Type, f func(dst []byte, v jsontext.Value) []byte) binder {
	return ofJSON(result, expr.Builds(true, func(dst []byte, a *row) ([]byte, string) { return f(dst, jsontext.Trust(a.S[0])), "" }))
}

func changing(change jsontext.Change) binder {
	return func(s *site) (*expr.Expr, error) {
		if ok, err := s.allJSON(0, 2); !ok || !expr.Passes(s.Args[1].Type, types.Varchar) {
			return nil, err
		}
		paths, err := s.fixPath(1)
		if err != nil {
			return nil, err
		}
		if paths.path.Wild() {
			return nil, fault.New(fault.Value, "the path of %s cannot have a wildcard", s.Name)
		}
		return s.Apply(jsonType, &expr.Function{Fails: true, Open: func() expr.Kernel {
			paths, change := paths, change
			return func(c *call) {
				heap := c.Texts()
				for _, i := range c.Rows() {
					if len(c.Args) > 2 {
						change.Value = jsonAt(c, 2, i)
					}
					if reason := paths.read(c.Args[1].Vector, int(i)); reason != "" {
						c.Fail(i, reason)
					} else if text := paths.path.AppendChanged(heap, jsonAt(c, 0, i), change); len(text) == len(heap) {
						c.Null(i)
					} else {
						heap = c.PutJSON(i, text)
					}
				}
			}
		}})
	}
}

// jsonAt returns row i of argument k, which is missing if that is NULL.
func jsonAt(c *call, k int, i uint32) jsontext.Value {
	if c.Args[k].IsNull(int(i)) {
		return ""
	}
	return jsontext.Trust(textconv.Borrow(c.Args[k].Bytes(int(i))))
}

// folding combines JSON arguments from the left. A NULL on the left gives the
// right one, and a NULL on the right gives NULL.
func folding(f func(dst []byte, left, right jsontext.Value) []byte) binder {
	fn := &expr.Function{Fails: true, SeesNulls: true, Run: func(c *call) {
		heap := c.Texts()
		for _, i := range c.Rows() {
			switch left, right := jsonAt(c, 0, i), jsonAt(c, 1, i); {
			case right == "":
				c.Null(i)
			case left == "":
				heap = c.Put(i, right.AppendCompact(heap))
			default:
				heap = c.Put(i, f(heap, left, right))
			}
		}
	}}
	return func(s *site) (e *expr.Expr, err error) {
		if ok, err := s.allJSON(); !ok {
			return nil, err
		}
		e = s.Args[0]
		for k := 1; k < len(s.Args) && err == nil; k++ {
			e, err = (&expr.Site{Name: s.Name, Offset: s.Offset, Args: []*expr.Expr{e, s.Args[k]}}).Apply(jsonType, fn)
		}
		return e, err
	}
}
