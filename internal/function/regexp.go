package function

import (
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/regex"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (r *Registry) addRegexps() {
	r.bound("regexp_matches,regexp_like", "(s VARCHAR, pattern VARCHAR, [options VARCHAR]) BOOLEAN", "whether the pattern matches somewhere in s", bindRegexpTest(false))
	r.bound("regexp_full_match", "(s VARCHAR, pattern VARCHAR, [options VARCHAR]) BOOLEAN", "whether the pattern matches all of s", bindRegexpTest(true))
	r.bound("regexp_extract", "(s VARCHAR, pattern VARCHAR, names VARCHAR[], [options VARCHAR]) STRUCT", "the first match's groups, as fields with those names", bindNamedGroups(false))
	r.bound("regexp_extract", "(s VARCHAR, pattern VARCHAR, [group BIGINT], [options VARCHAR]) VARCHAR", "the first match or one of its groups, or the empty string", bindRegexpExtract)
	r.bound("regexp_extract_all", "(s VARCHAR, pattern VARCHAR, names VARCHAR[], [options VARCHAR]) STRUCT[]", "each match's groups, as fields with those names", bindNamedGroups(true))
	r.bound("regexp_extract_all", "(s VARCHAR, pattern VARCHAR, [group BIGINT], [options VARCHAR]) VARCHAR[]", "every match, or one group of each", bindRegexpExtractAll)
	r.bound("regexp_replace", "(s VARCHAR, pattern VARCHAR, new VARCHAR, [options VARCHAR]) VARCHAR", `s with the first match replaced; in new, \1 is a group`, bindRegexpReplace)
	r.bound("regexp_split_to_array,string_split_regex,str_split_regex", "(s VARCHAR, pattern VARCHAR, [options VARCHAR]) VARCHAR[]", "the parts of s between matches", bindRegexpSplit)
	r.fixed("regexp_escape", "(s VARCHAR) VARCHAR", "a pattern that matches just s", appends(escapeRegexp))
}

// matcher keeps the last pattern that it compiled.
type matcher struct {
	regex.Matcher
	prefix, suffix  string
	literal, global bool

	pattern string
	reason  string // why the pattern is not valid

	call *call // nil while the function is bound
	held int   // the instructions that have been charged for
}

// use turns to a pattern, and reports whether it is valid.
func (m *matcher) use(pattern string) bool {
	if (m.Regexp != nil || m.reason != "") && pattern == m.pattern {
		return m.reason == ""
	}
	if !m.afford(len(pattern)) {
		m.Regexp, m.reason = nil, ""
		return false
	}
	m.pattern, m.reason = strings.Clone(pattern), ""
	if pattern = m.pattern; m.literal {
		pattern = regexp.QuoteMeta(pattern)
	}
	// The pattern is checked alone first, so that it cannot close the group put around it.
	_, err := syntax.Parse(pattern, syntax.Perl)
	if err == nil {
		m.Matcher = regex.Matcher{Stop: m.Stop}
		m.Regexp, err = regex.Compile(m.prefix + pattern + m.suffix)
	}
	if err != nil {
		m.reason = strings.Replace(err.Error(), "error parsing regexp", "the regular expression is not valid", 1)
	}
	if err == nil && !m.afford(m.Size) {
		m.Regexp = nil
		return false
	}
	return err == nil
}

// afford counts a large pattern against the memory limit. If it reports false, the call has stopped.
func (m *matcher) afford(instructions int) bool {
	const free, instructionBytes = 1 << 14, 128
	if m.call == nil || instructions <= max(free, m.held) {
		return true
	}
	if !m.call.Hold((instructions - m.held) * instructionBytes) {
		return false
	}
	m.held = instructions
	return true
}

// heeding returns a kernel in which the matcher gives up when the call should.
func (m *matcher) heeding(kernel expr.Kernel) expr.Kernel {
	m.Stop = func() bool { return m.call.Overdue() }
	return func(c *call) {
		if m.call = c; m.Regexp != nil && !m.afford(m.Size) {
			c.Nulls()
		} else {
			kernel(c)
		}
	}
}

// matcher converts the arguments of a call that takes text, a pattern, the
// given others, and then perhaps constant options. A constant pattern is compiled.
func (s *site) matcher(whole bool, others ...types.Kind) (m matcher, err error) {
	params, options := append(kinds{types.Varchar, types.Varchar}, others...), ""
	if len(s.Args) > len(params) {
		if options, err = s.ConstantText(len(params), "options"); err != nil {
			return m, err
		}
	}
	for i, k := range params[:min(len(params), len(s.Args))] {
		if !expr.Passes(s.Args[i].Type, k) && !s.Args[i].IsText() {
			return m, s.Mismatch(signature(params, 0, nil))
		}
		if err := s.Coerce(i, types.Of(k)); err != nil {
			return m, err
		}
	}
	var fold, dotAll string
	for _, option := range options {
		switch option {
		case 'i':
			fold = "i"
		case 'c':
			fold = ""
		case 's':
			dotAll = "s"
		case 'm', 'n', 'p':
			dotAll = ""
		case 'l':
			m.literal = true
		case 'g':
			m.global = true
		default:
			return m, fault.New(fault.Value, "%q is not an option of a regular expression; they are c, g, i, l, m, n, p and s", option)
		}
	}
	if m.prefix = "(?" + fold + dotAll + ")"; whole {
		m.prefix, m.suffix = m.prefix+`\A(?:`, `)\z`
	}
	if s.Args[1].IsText() && !m.use(s.Args[1].Value.Text) {
		return m, fault.New(fault.Value, "%s", m.reason)
	}
	return m, nil
}

// candidates returns the rows that may match: with one pattern for all, only those that hold what it requires.
func (m *matcher) candidates(c *call) []uint32 {
	if c.Args[1].Const && m.use(c.Args[1].Texts().At(0)) {
		return c.Holding(m.Required)
	}
	return c.Rows()
}

func bindRegexpTest(whole bool) binder {
	return func(s *site) (*expr.Expr, error) {
		m, err := s.matcher(whole)
		if err != nil {
			return nil, err
		}
		return s.Apply(boolean, &expr.Function{Fails: !s.Args[1].IsText(), Open: func() expr.Kernel {
			m := m
			return m.heeding(func(c *call) {
				texts, patterns, out := c.Args[0].Texts(), c.Args[1].Texts(), c.Bools()
				clear(out)
				for _, i := range m.candidates(c) {
					if m.use(patterns.At(i)) {
						out[i] = m.Matches(texts.At(i))
					} else {
						c.Fail(i, m.reason)
					}
				}
			})
		}})
	}
}

// group returns a group of the first of some matches, and whether it took part.
func group(s string, matches []int, n int) (string, bool) {
	if 2*n >= len(matches) || matches[2*n] < 0 {
		return "", false
	}
	return s[matches[2*n]:matches[2*n+1]], true
}

// each yields the first n matches in s, or all if n is negative.
func (m *matcher) each(s string, n int) iter.Seq[[]int] {
	return slices.Chunk(m.Find(s, n), 2*m.Groups+2)
}

func bindRegexpExtract(s *site) (*expr.Expr, error) {
	if len(s.Args) == 2 || len(s.Args) == 3 && s.Args[2].IsText() && strings.Trim(s.Args[2].Value.Text, "cgilmnps") == "" {
		s.Args = slices.Insert(s.Args, 2, wholeConstant(0))
	}
	m, err := s.matcher(false, types.BigInt)
	if err != nil {
		return nil, err
	}
	n := s.Args[2]
	sure := s.Args[1].IsText() && n.Op == expr.OpConst && n.Value.Int.Lo <= 9
	return s.Apply(varchar, &expr.Function{Fails: !sure, Open: func() expr.Kernel {
		m := m
		return m.heeding(func(c *call) {
			texts, patterns, groups, out := c.Args[0].Texts(), c.Args[1].Texts(), c.Args[2].Ints(), c.Parts()
			rows := c.Rows
			if sure {
				rows = func() []uint32 { return m.candidates(c) }
			}
			for _, i := range rows() {
				switch n := groups.At(i); {
				case !m.use(patterns.At(i)):
					c.Fail(i, m.reason)
				case n < 0 || n > 9:
					c.Fail(i, "the group must be from 0 to 9")
				default:
					part, _ := group(texts.At(i), m.Find(texts.At(i), 1), int(n))
					out[i] = texts.SpanOf(part)
				}
			}
		})
	}})
}

// regexpPieces is a function that gives lists of parts of its text.
func regexpPieces(m matcher, split func(m *matcher, p *pieces, a *row) (reason string)) *expr.Function {
	return &expr.Function{Fails: true, Open: func() expr.Kernel {
		m, p := m, new(pieces)
		each := func(_ uint32, a *row) string {
			if !m.use(a.S[1]) {
				return m.reason
			}
			return split(&m, p, a)
		}
		return m.heeding(func(c *call) { p.run(c, each) })
	}}
}

// addGroup adds a match's group, or NULL if that took no part in it.
func (p *pieces) addGroup(s string, match []int, n int) bool {
	if part, ok := group(s, match, n); ok {
		return p.add(part)
	}
	return p.addNull()
}

func bindRegexpExtractAll(s *site) (*expr.Expr, error) {
	m, err := s.matcher(false, types.BigInt)
	if err != nil {
		return nil, err
	}
	return s.Apply(textList, regexpPieces(m, func(m *matcher, p *pieces, a *row) string {
		if a.N[2] < 0 {
			return ""
		}
		for match := range m.each(a.S[0], -1) {
			if a.N[2] > int64(m.Groups) {
				return "the pattern has no such group"
			}
			if !p.addGroup(a.S[0], match, int(a.N[2])) {
				break
			}
		}
		return ""
	}))
}

func bindRegexpSplit(s *site) (*expr.Expr, error) {
	m, err := s.matcher(false)
	if err != nil {
		return nil, err
	}
	return s.Apply(textList, regexpPieces(m, func(m *matcher, p *pieces, a *row) string {
		s, done := a.S[0], 0
		for match := range m.each(s, -1) {
			if match[1] == 0 || match[0] == len(s) { // an empty match at either end splits nothing off
				continue
			}
			if !p.add(s[done:match[0]]) {
				break
			}
			done = match[1]
		}
		p.add(s[done:])
		return ""
	}))
}

// bindNamedGroups makes a struct of the first match, or a list of one for each.
func bindNamedGroups(all bool) binder {
	return func(s *site) (*expr.Expr, error) {
		names := s.Args[2]
		if names.Type.Kind != types.List {
			return nil, nil
		}
		s.Args = slices.Delete(s.Args, 2, 3)
		m, err := s.matcher(false)
		if err != nil {
			return nil, err
		}
		if names.Op != expr.OpConst || names.Type != textList || !s.Args[1].IsText() {
			return nil, fault.New(fault.Unsupported, "with a list of names, %s takes constant names and a constant pattern", s.Name)
		}
		var fields []types.Field
		for _, name := range names.Value.List {
			if name.Null || name.Text == "" || slices.ContainsFunc(fields, func(f types.Field) bool { return strings.EqualFold(f.Name, name.Text) }) {
				return nil, fault.New(fault.Value, "the names of the groups must differ, and none may be NULL or empty")
			}
			fields = append(fields, types.Field{Name: name.Text, Type: varchar})
		}
		if len(fields) == 0 || len(fields) > m.Groups {
			return nil, fault.New(fault.Value, "%s was given %d names, and the pattern has %d groups", s.Name, len(fields), m.Groups)
		}
		t := types.StructOf(fields)
		if all {
			t = types.ListOf(t)
		}
		s.Args = slices.Insert(s.Args, 2, names)
		return s.Apply(t, &expr.Function{Open: func() expr.Kernel { return namedGroups(m, len(fields), all) }})
	}
}

func namedGroups(m matcher, fields int, all bool) expr.Kernel {
	var b vec.Builder
	add := func(record *vec.Builder, s string, match []int) {
		for k := range fields {
			if part, ok := group(s, match, k+1); ok || !all {
				record.Part(k).Tail(append(record.Part(k).Vector().Heap, part...))
			} else {
				record.Part(k).Null()
			}
		}
		record.Close()
	}
	return m.heeding(func(c *call) {
		b.Start(c.Type())
		texts := c.Args[0].Texts()
		for i := range c.N {
			switch s := texts.At(uint32(i)); {
			case !c.Live.Has(i) || !c.Afford(b.Size()):
				b.Null()
			case !all:
				add(&b, s, m.Find(s, 1))
			default:
				for match := range m.each(s, -1) {
					if c.Afford(b.Size()) {
						add(b.Part(0), s, match)
					}
				}
				b.Close()
			}
		}
		c.Out = b.Vector()
	})
}

func bindRegexpReplace(s *site) (*expr.Expr, error) {
	m, err := s.matcher(false, types.Varchar)
	if err != nil {
		return nil, err
	}
	return s.Apply(varchar, &expr.Function{Fails: true, Open: func() expr.Kernel {
		m := m
		return m.heeding(expr.Builds(true, m.replace).Open())
	}})
}

func (m *matcher) replace(dst []byte, a *row) (_ []byte, reason string) {
	if !m.use(a.S[1]) {
		return dst, m.reason
	}
	var ok bool
	s, count, done := a.S[0], 1, 0
	if m.global {
		count = -1
	}
	for matches := m.Find(s, count); len(matches) > 0; matches = matches[2*m.Groups+2:] {
		dst, done = append(dst, s[done:matches[0]]...), matches[1]
		for with := a.S[2]; with != ""; {
			var part string
			switch at := strings.IndexByte(with, '\\'); {
			case at < 0:
				part, with = with, ""
			case at > 0:
				part, with = with[:at], with[at:]
			case len(with) > 1 && with[1] == '\\':
				part, with = `\`, with[2:]
			case len(with) > 1 && int(with[1]-'0') <= min(9, m.Groups):
				part, _ = group(s, matches, int(with[1]-'0'))
				with = with[2:]
			default:
				return nil, `in the replacement, \ must come before another \ or the number of a group`
			}
			if dst, reason, ok = a.Grow(dst, int64(len(part))); !ok {
				return dst, reason
			}
			dst = append(dst, part...)
		}
	}
	return append(dst, s[done:]...), ""
}

func isAlphanumeric(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 26 }

func escapeRegexp(dst []byte, s string) []byte {
	for _, c := range []byte(s) {
		switch {
		case c == 0:
			dst = append(dst, `\x00`...)
		case c >= utf8.RuneSelf || c == '_' || isAlphanumeric(c):
			dst = append(dst, c)
		default:
			dst = append(dst, '\\', c)
		}
	}
	return dst
}
