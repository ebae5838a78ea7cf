package function

import (
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/vec"
)

func (r *Registry) addSplits() {
	r.bound("string_split,str_split,string_to_array,split", "(s VARCHAR, separator VARCHAR) VARCHAR[]", "the parts of s between separators, or its characters if the separator is empty", bindSplit)
}

// pieces builds lists of parts of a call's first argument, without copying them.
type pieces struct {
	args    expr.RowReader
	c       *call
	texts   expr.Texts
	spans   []vec.Span
	missing []int // the pieces that are NULL
	valid   vec.Mask
	child   vec.Vector
}

// add appends a piece to the row's list. It reports false once there is no room.
func (p *pieces) add(part string) bool {
	const spanBytes = 8
	if len(p.spans) == cap(p.spans) && !p.c.Afford(2*spanBytes*len(p.spans)) {
		return false
	}
	p.spans = append(p.spans, p.texts.SpanOf(part))
	return true
}

func (p *pieces) addNull() bool {
	p.missing = append(p.missing, len(p.spans))
	return p.add("")
}

// run makes each row the list of the pieces that split adds, unless that gives a reason to fail.
func (p *pieces) run(c *call, split func(i uint32, a *row) (reason string)) {
	p.args.Open(c)
	p.c, p.texts, p.spans, p.missing = c, c.Args[0].Texts(), p.spans[:0], p.missing[:0]
	lists := expr.Start[vec.Span](c, vec.Spans)
	for _, i := range c.Rows() {
		first := len(p.spans)
		if reason := split(i, p.args.Read(i)); reason != "" {
			c.Fail(i, reason)
		}
		lists[i] = vec.Span{Off: uint32(first), Len: uint32(len(p.spans) - first)}
	}
	p.child = vec.Flat(varchar, vec.Spans, p.spans)
	if p.child.Heap, c.Out.Child = c.Args[0].Heap, &p.child; len(p.missing) > 0 {
		p.child.Valid = p.valid.Fill(len(p.spans)+1, true) // the last may have found no room
		for _, i := range p.missing {
			p.child.Valid.Clear(i)
		}
	}
}

func bindSplit(s *site) (*expr.Expr, error) {
	if err := s.texts(); err != nil {
		return nil, err
	}
	return s.Apply(textList, &expr.Function{SeesNulls: true, Open: func() expr.Kernel {
		var p pieces
		split := func(i uint32, a *row) string {
			switch rest := a.S[0]; {
			case p.c.Args[0].IsNull(int(i)):
				p.c.Null(i)
			case rest == "" || p.c.Args[1].IsNull(int(i)):
				p.add(rest)
			default:
				for part := range strings.SplitSeq(rest, a.S[1]) {
					if !p.add(part) {
						break
					}
				}
			}
			return ""
		}
		return func(c *call) { p.run(c, split) }
	}})
}
