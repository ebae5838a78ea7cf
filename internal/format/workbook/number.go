package workbook

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A cell holds a date or a time as a number of days, and only its style says so.
type style struct {
	date, clock bool
	elapsed     bool // hours that go past 24
	digits      int  // to which a code is padded with zeros
}

// builtinFormat gives enough of the formats that a workbook need not spell out. Those
// from 27 to 36 and from 50 to 58 are East Asian dates and times.
func builtinFormat(id int) string {
	switch {
	case id == 22:
		return "d h"
	case id == 46:
		return "[h]"
	case 18 <= id && id <= 21, id == 32, id == 33, id == 45, id == 47:
		return "h"
	case 14 <= id && id <= 17, 27 <= id && id <= 36, 50 <= id && id <= 58:
		return "d"
	}
	return ""
}

var (
	elapsedMark = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	// notCodes are literal text, padding, colours, locales, and the word General.
	notCodes = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general`)
)

func styleOf(format string) style {
	format = strings.ToLower(format)
	codes, _, _ := strings.Cut(notCodes.ReplaceAllString(format, ""), ";")
	if len(format) > 1 && strings.Trim(format, "0") == "" {
		return style{digits: min(len(format), maxDigits)}
	}
	s := style{clock: strings.ContainsAny(codes, "hs"), elapsed: elapsedMark.MatchString(format)}
	s.date = strings.ContainsAny(codes, "yd") || !s.clock && !s.elapsed && strings.Contains(codes, "m")
	return s
}

func (b *book) readStyles(part string) error {
	if part == "" {
		return nil
	}
	formats, list := map[int]style{}, ""
	return b.scan(part, func(e *xml.StartElement, s *scanner) error {
		id, _ := strconv.Atoi(attribute(e, "numFmtId"))
		switch name := e.Name.Local; {
		case s.depth == 2:
			list = name
		case list == "numFmts" && name == "numFmt":
			formats[id] = styleOf(attribute(e, "formatCode"))
		case list == "cellXfs" && name == "xf":
			known, ok := formats[id]
			if !ok {
				known = styleOf(builtinFormat(id))
			}
			b.styles = append(b.styles, known)
		}
		return checkListed(max(len(formats), len(b.styles)))
	})
}

// Day 0 is the last of 1899, but Excel counts a 29 February 1900 that never was, so
// from March it is as if it had been the day before. The other system starts in 1904.
const (
	unixDay1900, unixDay1904 = 25_569, 24_107
	falseLeapDay             = 60
	lastDay                  = 2_958_465 // 9999-12-31
	millisPerDay             = 86_400_000
)

// appendNumber spells a stored number as its style means it. Excel keeps 15 digits of
// a number and the milliseconds of a time; the rest is the noise of binary fractions.
func (b *book) appendNumber(dst, stored []byte, s style) ([]byte, error) {
	x, err := strconv.ParseFloat(string(stored), 64)
	if err != nil {
		return nil, fmt.Errorf("%.40q is not a number", stored)
	}
	millis := int64(math.Round(math.Abs(x) * millisPerDay))
	switch inCalendar := 0 <= x && x < lastDay+1; {
	case s.elapsed && math.Abs(x) <= lastDay:
		if x < 0 {
			dst = append(dst, '-')
		}
		return appendClock(dst, millis), nil
	case inCalendar && s.clock && !s.date && millis < millisPerDay:
		return appendClock(dst, millis), nil
	case inCalendar && (s.date || s.clock):
		if dst = b.appendDay(dst, millis/millisPerDay); s.clock || millis%millisPerDay != 0 {
			dst = appendClock(append(dst, ' '), millis%millisPerDay)
		}
		return dst, nil
	case len(bytes.Trim(stored, "0123456789")) == 0:
		// Another program may have stored more digits, and an identifier needs them all.
		return append(append(dst, strings.Repeat("0", max(0, s.digits-len(stored)))...), stored...), nil
	}
	if len(stored) > maxDigits {
		x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', maxDigits-1, 64), 64)
	}
	if size := math.Abs(x); size != 0 && (size < 1e-12 || size > 1e30) {
		return strconv.AppendFloat(dst, x, 'e', -1, 64), nil
	}
	return strconv.AppendFloat(dst, x+0, 'f', -1, 64), nil
}

func (b *book) appendDay(dst []byte, day int64) []byte {
	switch {
	case b.is1904:
		day -= unixDay1904
	case day == falseLeapDay:
		return append(dst, "1900-02-29"...)
	case day < falseLeapDay:
		day -= unixDay1900 - 1
	default:
		day -= unixDay1900
	}
	return time.UnixMilli(day*millisPerDay).UTC().AppendFormat(dst, time.DateOnly)
}

func appendClock(dst []byte, millis int64) []byte {
	if dst = fmt.Appendf(dst, "%02d:%02d:%02d", millis/3_600_000, millis/60_000%60, millis/1000%60); millis%1000 != 0 {
		dst = fmt.Appendf(dst, ".%03d", millis%1000)
	}
	return dst
}
