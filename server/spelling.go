package server

import (
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/types/pg"
	"github.com/sumac/sumac/internal/vec"
)

const spaces = " \t\n\r\v\f"

// respell turns PostgreSQL's text for a value that is no array into text that the engine casts to that value.
func respell(oid pg.OID, text string) (string, error) {
	if err := checkUTF8(text); err != nil {
		return "", err
	}
	switch oid {
	case pg.Bool:
		switch strings.ToLower(strings.Trim(text, spaces)) {
		case "on":
			return "true", nil
		case "off":
			return "false", nil
		}
	case pg.Int2, pg.Int4, pg.Int8:
		if strings.ContainsAny(text, ".eE") { // the cast would round it
			return "", failed(invalidText, "%.40q is not a whole number", text)
		} else if _, err := strconv.ParseInt(text, 10, 8*int(pg.Size(oid))); errors.Is(err, strconv.ErrRange) {
			return "", failed(outOfRange, "%.40q is out of range for %s", text, pg.Format(oid, pg.NoModifier))
		}
	case pg.Float4, pg.Float8: // the cast would give an infinity
		if _, err := strconv.ParseFloat(strings.Trim(text, spaces), 8*int(pg.Size(oid))); errors.Is(err, strconv.ErrRange) {
			return "", failed(outOfRange, "%.40q is out of range for %s", text, pg.Format(oid, pg.NoModifier))
		}
	case pg.Bytea:
		return respellBytes(text)
	case pg.Date, pg.Time, pg.Timestamp, pg.TimestampTZ:
		return respellMoment(strings.Trim(text, spaces), oid == pg.TimestampTZ), nil
	}
	return text, nil
}

// respellBytes reads hexadecimal after \x, or else bytes among which are \\ and octal escapes.
func respellBytes(text string) (string, error) {
	var data []byte
	var err error
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		data, err = hex.DecodeString(strings.Join(strings.Fields(digits), ""))
	} else {
		for i := 0; err == nil && i < len(text); i++ {
			b := uint64(text[i])
			if strings.HasPrefix(text[i:], `\\`) {
				i++
			} else if b == '\\' {
				b, err = strconv.ParseUint((text[i+1:min(i+4, len(text))] + "???")[:3], 8, 8)
				i += 3
			}
			data = append(data, byte(b))
		}
	}
	if err != nil {
		return "", failed(invalidText, "%.40q is not a valid bytea", text)
	}
	spelled := make([]byte, 0, 4*len(data))
	for i := range data {
		spelled = hex.AppendEncode(append(spelled, `\x`...), data[i:i+1])
	}
	return string(spelled), nil
}

// respellMoment moves the era. It drops an offset from what is no instant, as PostgreSQL does: JDBC always sends one.
func respellMoment(text string, instant bool) string {
	text, ancient := strings.CutSuffix(text, " BC")
	if clock := strings.IndexAny(text, " :"); clock >= 0 && !instant {
		if offset := strings.IndexAny(text[clock:], "+-Z"); offset >= 0 && strings.Trim(text[clock+offset+1:], "0123456789:") == "" {
			text = strings.TrimRight(text[:clock+offset], " ")
		}
	}
	if ancient {
		day, _, _ := strings.Cut(text, " ")
		return day + era + text[len(day):]
	}
	return text
}

// parseArray reads text such as {1,NULL,"a b"}. Braces inside it give a list of lists.
func parseArray(text string, element types.Type, decode func(string) (vec.Value, error)) (vec.Value, error) {
	p := arrayParser{rest: text, element: element, decode: decode, malformed: failed(invalidText, "%.40q is not a valid array", text)}
	if p.accept('[') { // bounds, which lists do not have
		_, p.rest, _ = strings.Cut(p.rest, "=")
	}
	if !p.accept('{') {
		return vec.Value{}, p.malformed
	}
	v, err := p.list(1)
	if err == nil && strings.Trim(p.rest, spaces) != "" {
		err = p.malformed
	}
	return v, err
}

type arrayParser struct {
	rest      string
	element   types.Type
	decode    func(string) (vec.Value, error)
	malformed error
}

func (p *arrayParser) accept(symbol byte) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, spaces), string(symbol))
	return found
}

// list reads what follows an opening brace.
func (p *arrayParser) list(depth int) (vec.Value, error) {
	var members []vec.Value
	for nested := false; !p.accept('}'); {
		if members != nil && !p.accept(',') {
			return vec.Value{}, p.malformed
		}
		opens := p.accept('{')
		if members != nil && opens != nested || opens && depth == maxDimensions {
			return vec.Value{}, p.malformed
		}
		read := p.member
		if nested = opens; nested {
			read = func() (vec.Value, error) { return p.list(depth + 1) }
		}
		member, err := read()
		if err != nil {
			return member, err
		}
		members = append(members, member)
	}
	return listOf(p.element, members)
}

func (p *arrayParser) member() (vec.Value, error) {
	quoted, ends := p.accept('"'), `,{}"`
	if quoted {
		ends = `"`
	}
	var text []byte
	escaped := 0 // the length up to the last byte that was
	for ; p.rest != "" && strings.IndexByte(ends, p.rest[0]) < 0; p.rest = p.rest[1:] {
		if p.rest[0] == '\\' && len(p.rest) > 1 {
			p.rest, escaped = p.rest[1:], len(text)+1
		}
		text = append(text, p.rest[0])
	}
	if quoted && p.accept('"') {
		return p.decode(string(text))
	}
	switch bare := string(text[:escaped]) + strings.TrimRight(string(text[escaped:]), spaces); {
	case quoted || bare == "":
		return vec.Value{}, p.malformed
	case escaped == 0 && strings.EqualFold(bare, "NULL"):
		return vec.NullOf(p.element), nil
	default:
		return p.decode(bare)
	}
}
