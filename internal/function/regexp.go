package function

import (
	"regexp"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
)

func (r *Registry) addRegexps() {
	r.bound("regexp_matches,regexp_like", "(s VARCHAR, pattern VARCHAR, [options VARCHAR]) BOOLEAN", "whether the pattern matches somewhere in s",
		regexpFunction{result: types.Boolean, use: matchRegexp}.bind)
	r.bound("regexp_full_match", "(s VARCHAR, pattern VARCHAR, [options VARCHAR]) BOOLEAN", "whether the pattern matches all of s",
		regexpFunction{result: types.Boolean, use: matchRegexp, whole: true}.bind)
	r.bound("regexp_extract", "(s VARCHAR, pattern VARCHAR, [group BIGINT], [options VARCHAR]) VARCHAR", "the first match or one of its groups, or the empty string",
		regexpFunction{third: kinds{types.BigInt}, result: types.Varchar, use: extractRegexp}.bind)
	r.bound("regexp_replace", "(s VARCHAR, pattern VARCHAR, new VARCHAR, [options VARCHAR]) VARCHAR", `s with the first match replaced; in new, \1 is a group`,
		regexpFunction{third: kinds{types.Varchar}, result: types.Varchar, use: replaceRegexp}.bind)
}

// regexpFunction takes text, a pattern, perhaps a third argument, and then constant options.
type regexpFunction struct {
	third  kinds
	result types.Kind
	whole  bool
	// use returns the truth of a test, or else appends text to dst.
	use func(m *matcher, a *row, dst []byte) (truth bool, longer []byte, reason string)
}

// matcher keeps the last pattern that it compiled.
type matcher struct {
	prefix, suffix  string
	literal, global bool

	pattern string
	re      *regexp.Regexp
	reason  string
}

func (m *matcher) compile(pattern string) {
	if (m.re != nil || m.reason != "") && pattern == m.pattern {
		return
	}
	if m.pattern, m.reason = strings.Clone(pattern), ""; m.literal {
		pattern = regexp.QuoteMeta(pattern)
	}
	// The pattern is checked alone first, so that it cannot close the group put around it.
	_, err := regexp.Compile(strings.Clone(pattern))
	if err == nil {
		m.re, err = regexp.Compile(m.prefix + pattern + m.suffix)
	}
	if err != nil {
		m.reason = strings.Replace(err.Error(), "error parsing regexp", "the regular expression is not valid", 1)
	}
}

func newMatcher(options string, whole bool) (m matcher, err error) {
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
	return m, nil
}

func (f regexpFunction) bind(s *site) (e *expr.Expr, err error) {
	params, options := append(kinds{types.Varchar, types.Varchar}, f.third...), ""
	if len(s.Args) > len(params) {
		if options, err = s.ConstantText(len(params), "options"); err != nil {
			return nil, err
		}
	}
	m, err := newMatcher(options, f.whole)
	if err != nil {
		return nil, err
	}
	if s.Args[1].IsText() {
		if m.compile(s.Args[1].Value.Text); m.reason != "" {
			return nil, fault.New(fault.Value, "%s", m.reason)
		}
	}
	fn := &expr.Function{Fails: !s.Args[1].IsText() || f.third != nil, Open: func() expr.Kernel { return f.kernel(m) }}
	return s.Resolve(signature(append(params, types.Varchar)[:len(s.Args)], f.result, fn))
}

func (f regexpFunction) kernel(m matcher) expr.Kernel {
	var args expr.RowReader
	return func(c *call) {
		args.Open(c)
		var truths []bool
		var heap []byte
		if f.result == types.Boolean {
			truths = c.Bools()
		} else {
			heap = c.Texts()
		}
		for _, i := range c.Rows() {
			a := args.Read(i)
			if m.compile(a.S[1]); m.reason != "" {
				c.Fail(i, m.reason)
				continue
			}
			switch truth, longer, reason := f.use(&m, a, heap); {
			case reason != "":
				c.Fail(i, reason)
			case truths != nil:
				truths[i] = truth
			default:
				heap = c.Put(i, longer)
			}
		}
	}
}

func matchRegexp(m *matcher, a *row, _ []byte) (bool, []byte, string) {
	return m.re.MatchString(a.S[0]), nil, ""
}

func appendGroup(dst []byte, s string, match []int, group int) []byte {
	if 2*group >= len(match) || match[2*group] < 0 {
		return dst
	}
	return append(dst, s[match[2*group]:match[2*group+1]]...)
}

func extractRegexp(m *matcher, a *row, dst []byte) (bool, []byte, string) {
	if a.N[2] < 0 || a.N[2] > 9 {
		return false, nil, "the group must be from 0 to 9"
	}
	return false, appendGroup(dst, a.S[0], m.re.FindStringSubmatchIndex(a.S[0]), int(a.N[2])), ""
}

func replaceRegexp(m *matcher, a *row, dst []byte) (bool, []byte, string) {
	s, with, count, done, limit := a.S[0], a.S[2], 1, 0, len(dst)+expr.MaxText
	if m.global {
		count = -1
	}
	for _, match := range m.re.FindAllStringSubmatchIndex(s, count) {
		dst, done = append(dst, s[done:match[0]]...), match[1]
		for k := 0; k < len(with); k++ {
			if len(dst) > limit {
				return false, nil, expr.TooLong
			}
			if with[k] != '\\' {
				dst = append(dst, with[k])
			} else if k++; k < len(with) && with[k] == '\\' {
				dst = append(dst, '\\')
			} else if k < len(with) && int(with[k]-'0') <= min(9, m.re.NumSubexp()) {
				dst = appendGroup(dst, s, match, int(with[k]-'0'))
			} else {
				return false, nil, `in the replacement, \ must come before another \ or the number of a group`
			}
		}
	}
	return false, append(dst, s[done:]...), ""
}
