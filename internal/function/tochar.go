package function

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

type pattern struct {
	name string
	verb byte
}

// patterns are those of PostgreSQL's to_char that are supported, each before its own prefixes.
var patterns = []pattern{
	{"YYYY", 'Y'}, {"YY", 'y'}, {"IYYY", 'G'}, {"IW", 'V'}, {"ID", 'u'}, {"Q", 'q'}, {"Month", 'B'}, {"Mon", 'b'}, {"MM", 'm'},
	{"Day", 'A'}, {"Dy", 'a'}, {"DDD", 'j'}, {"DD", 'd'}, {"HH24", 'H'}, {"HH12", 'I'}, {"HH", 'I'}, {"MI", 'M'}, {"SSSS", 0}, {"SS", 'S'},
	{"MS", 'g'}, {"US", 'f'}, {"AM", 'p'}, {"PM", 'p'},
}

func bindToChar(s *site) (*expr.Expr, error) {
	template, err := s.ConstantText(1, "format")
	if err != nil {
		return nil, err
	}
	if s.Args[0].Type.IsNumber() {
		return nil, fault.New(fault.Unsupported, "to_char of a number is not supported; round it and cast it to VARCHAR")
	}
	l, err := parseTemplate(template)
	if err != nil {
		return nil, err
	}
	return s.Resolve(formatting(l, types.Varchar)...)
}

// parseTemplate refuses the letters that it does not know, where PostgreSQL might read them as a pattern.
func parseTemplate(s string) (l textconv.Layout, err error) {
	for s != "" {
		if quoted, ok := strings.CutPrefix(s, `"`); ok {
			if quoted, s, _ = strings.Cut(quoted, `"`); quoted != "" {
				l = append(l, textconv.Directive{Literal: quoted})
			}
			continue
		}
		if c := s[0] | 0x20; c < 'a' || c > 'z' {
			l, s = append(l, textconv.Directive{Literal: s[:1]}), s[1:]
			continue
		}
		sc := textconv.Scanner{Rest: s}
		bare := sc.AcceptWord("FM")
		i := slices.IndexFunc(patterns, func(p pattern) bool {
			// The case of a pattern for a word is that of the word; for a number it is free.
			return (strings.HasPrefix(sc.Rest, p.name) || !strings.ContainsRune("aAbBp", rune(p.verb))) && sc.AcceptWord(p.name)
		})
		if i < 0 || patterns[i].verb == 0 {
			return nil, fault.New(fault.Unsupported, "to_char has no pattern at %s; put plain text in double quotes", expr.Shown(vec.TextOf(s)))
		}
		verb := patterns[i].verb
		l, s = append(l, textconv.Directive{Verb: verb, Bare: bare && verb != 'g' && verb != 'f', Spaced: !bare && (verb == 'A' || verb == 'B')}), sc.Rest
	}
	return l, nil
}
