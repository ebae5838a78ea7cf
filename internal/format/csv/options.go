package csv

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/text"
)

// settings are the options of read_csv.
type settings struct {
	text.Options
	dialect           // its delim is zero if that is to be guessed
	header, headerSet bool
	skip              int // negative if that is to be guessed
	footer            int
	keepTotal         bool     // the last row is data whatever its label
	given             []string // names for the first columns
	normalize         bool     // make names plain identifiers
	pad               bool     // short rows end in NULLs
}

func (s *settings) parse(options []format.Option) error {
	s.dialect, s.skip = dialect{quote: '"', trim: true}, -1
	setNames := func(option format.Option) (err error) {
		s.given, err = text.Strings(option)
		return err
	}
	err := s.Parse(options, text.Setters{
		"delim": s.setDelim, "sep": s.setDelim, "delimiter": s.setDelim,
		"names": setNames, "column_names": setNames,
		"quote":           setMark(&s.quote),
		"escape":          setMark(&s.escape),
		"comment":         setMark(&s.comment),
		"trim":            text.SetBool(&s.trim),
		"null_padding":    text.SetBool(&s.pad),
		"normalize_names": text.SetBool(&s.normalize),
		"thousands":       s.SetThousands,
		"force_not_null":  s.SetNotNull,
		"skip":            setCount(&s.skip),
		"skip_footer": func(option format.Option) error {
			s.keepTotal = option.Value.Int.IsZero()
			return setCount(&s.footer)(option)
		},
		"header": func(option format.Option) error {
			s.headerSet = true
			return text.SetBool(&s.header)(option)
		},
		"allow_quoted_nulls": func(option format.Option) error {
			var allow bool
			err := text.SetBool(&allow)(option)
			if s.Rules.QuotedValues = !allow; allow {
				s.Rules.Nulls = append(s.Rules.Nulls, "")
			}
			return err
		},
		"new_line":    text.OneOf(new(string), `\n`, `\r`, `\r\n`, "\n", "\r", "\r\n"),
		"strict_mode": text.SetBool(new(bool)),
		"parallel":    text.Ignore, "buffer_size": text.Ignore, "max_line_size": text.Ignore, "maximum_line_size": text.Ignore,
	})
	if err != nil {
		return err
	}
	if s.escape == s.quote {
		s.escape = 0 // a doubled quote is always one
	}
	if s.delim != 0 && strings.ContainsAny(s.separator(), string([]byte{s.quote, s.escape, s.comment})) {
		return fault.New(fault.Value, "delim must differ from quote, escape and comment")
	}
	if s.Columns == nil {
		return nil
	}
	if s.given != nil {
		return fault.New(fault.Name, "give only one of columns and names")
	}
	s.given, s.literal, s.keepTotal, s.skip = s.ColumnNames(), true, true, max(s.skip, 0)
	s.trim = s.trim && slices.ContainsFunc(options, func(o format.Option) bool { return o.Name == "trim" })
	return nil
}

// isMark reports whether s is one character that can have a meaning of its own.
func isMark(s string) bool { return len(s) == 1 && s[0] != 0 && s[0] < 0x80 && !isLineEnd(s[0]) }

func isSeparator(s string) bool { return isMark(s) && s != `"` }

func (s *settings) setDelim(option format.Option) error {
	delim := option.Value.Text
	if delim == `\t` {
		delim = "\t"
	}
	if delim == "" || strings.ContainsAny(delim, "\x00\r\n") {
		return text.Invalid(option, `one or more characters and no line end, or '\t' for a tab`)
	}
	s.delim, s.tail = delim[0], delim[1:]
	return nil
}

func setMark(dst *byte) func(format.Option) error {
	return func(option format.Option) error {
		v := option.Value
		if v.Null || !v.Type.IsBytes() || v.Text != "" && (!isMark(v.Text) || isSpace(v.Text[0])) {
			return text.Invalid(option, "one ASCII character, or '' for none")
		}
		*dst = cmp.Or(v.Text, "\x00")[0]
		return nil
	}
}

func setCount(dst *int) func(format.Option) error {
	return func(option format.Option) error {
		v := option.Value
		if v.Null || !v.Type.IsInteger() || v.Int.Hi != 0 || v.Int.Lo >= math.MaxInt32 {
			return text.Invalid(option, "a number of lines")
		}
		*dst = int(v.Int.Lo)
		return nil
	}
}

// normalize makes a name an identifier of small ASCII letters, digits and
// underscores: "Unit Price (€)" becomes unit_price.
func normalize(name string) string {
	words := strings.Fields(strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsSpace(r) || r == '_') {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFD.String(name)))
	if name = strings.Join(words, "_"); name != "" && unicode.IsDigit(rune(name[0])) {
		return "_" + name
	}
	return name
}
