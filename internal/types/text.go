package types

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	plainName    = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*`)
	quotedName   = regexp.MustCompile(`^"(?:[^"]|"")*"`)
	decimalShape = regexp.MustCompile(`^\((\d\d?),(\d\d?)\)`)
)

func (t Type) nestedString() string {
	switch {
	case t.Kind == List:
		return t.ElemType().String() + "[]"
	case t.Kind == Map:
		return fmt.Sprintf("MAP(%s, %s)", t.KeyType(), t.ValueType())
	case len(t.Fields()) == 0:
		return "STRUCT"
	}
	word, members := "TUPLE", make([]string, len(t.Fields()))
	for k, f := range t.Fields() {
		if members[k] = f.Type.String(); t.IsTuple() {
			continue
		}
		name := f.Name
		if name == "" || plainName.FindString(name) != name {
			name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
		word, members[k] = "STRUCT", name+" "+members[k]
	}
	return word + "(" + strings.Join(members, ", ") + ")"
}

// Parse is the inverse of Type.String, for files that store types. It takes no
// other spelling.
func Parse(text string) (Type, error) {
	p := parser{rest: text}
	if t := p.parse(0); !p.failed && t.String() == text {
		return t, nil
	}
	return Type{}, fmt.Errorf("unknown type %.200q", text)
}

// parser may make a type of text that is not its spelling, which Parse then refuses.
type parser struct {
	rest   string
	failed bool
}

func (p *parser) accept(s string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, s)
	return found
}

func (p *parser) match(re *regexp.Regexp) string {
	s := re.FindString(p.rest)
	p.rest = p.rest[len(s):]
	return s
}

func (p *parser) parse(depth int) (t Type) {
	if p.failed = p.failed || depth > MaxDepth; p.failed {
		return t
	}
	switch word := p.match(plainName); word {
	case "DECIMAL":
		t = p.decimal()
	case "STRUCT":
		fields := p.members(depth, true)
		_, repeated := RepeatedName(fields)
		t, p.failed = StructOf(fields), p.failed || repeated
	case "JSON":
		if t = JSON(); strings.HasPrefix(p.rest, "(") {
			if content := p.members(depth, false); len(content) == 1 && content[0].Type.IsNested() {
				t = JSONOf(content[0].Type)
			}
		}
	case zonedNames[TimestampNS]:
		t = Type{Kind: TimestampNS, zone: UnsetZone}
	case "TIMESTAMP":
		if t = Of(Timestamp); p.accept(strings.TrimPrefix(zonedNames[Timestamp], word)) {
			t = TimestampTZ()
		}
	case "ENUM":
		t = p.enum()
	case "TUPLE":
		t = StructOf(p.members(depth, false))
	case "MAP":
		if pair := p.members(depth, false); len(pair) == 2 {
			t = MapOf(pair[0].Type, pair[1].Type)
		}
	default:
		t = named(word)
	}
	for t.Depth() <= MaxDepth && p.accept("[]") {
		t = ListOf(t)
	}
	p.failed = p.failed || t.Depth() > MaxDepth
	return t
}

// named returns the type that is spelled as one word, or the NULL type.
func named(word string) Type {
	for kind, name := range names {
		if t := Of(Kind(kind)); name == word && !t.IsNested() {
			return t
		}
	}
	return Type{}
}

func (p *parser) decimal() Type {
	const maxPrecision = 38
	var precision, scale int
	if m := decimalShape.FindStringSubmatch(p.match(decimalShape)); m != nil {
		precision, _ = strconv.Atoi(m[1])
		scale, _ = strconv.Atoi(m[2])
	}
	p.failed = p.failed || precision < max(1, scale) || precision > maxPrecision
	return DecimalOf(precision, scale)
}

func (p *parser) members(depth int, named bool) (fields []Field) {
	for more := p.accept("("); more && !p.failed; more = p.accept(", ") || !p.accept(")") && p.fail() {
		var f Field
		if named {
			if f.Name = p.match(plainName); f.Name == "" {
				quoted := strings.TrimSuffix(strings.TrimPrefix(p.match(quotedName), `"`), `"`)
				f.Name = strings.ReplaceAll(quoted, `""`, `"`)
			}
			p.accept(" ")
		}
		f.Type = p.parse(depth + 1)
		fields = append(fields, f)
	}
	return fields
}

func (p *parser) fail() bool {
	p.failed = true
	return false
}
