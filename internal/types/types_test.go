package types

import (
	"runtime"
	"strings"
	"testing"
)

func TestSpellingsParseBackToEqualTypes(t *testing.T) {
	text, money := Of(Varchar), DecimalOf(9, 2)
	for want, build := range map[string]func() Type{
		"NULL[]":                       func() Type { return ListOf(Type{}) },
		"DECIMAL(9,2)[][]":             func() Type { return ListOf(ListOf(money)) },
		"JSON(JSON[])[]":               func() Type { return ListOf(JSONOf(ListOf(JSON()))) },
		"ENUM('it''s', '', 'a, b')":    func() Type { return EnumOf([]string{"it's", "", "a, b"}) },
		"STRUCT":                       func() Type { return StructOf(nil) },
		"TUPLE(VARCHAR, STRUCT[])":     func() Type { return TupleOf(text, ListOf(StructOf(nil))) },
		"MAP(VARCHAR, DECIMAL(9,2)[])": func() Type { return MapOf(text, ListOf(money)) },
		`STRUCT(a VARCHAR, "b, ""c""" MAP(VARCHAR, NULL))[]`: func() Type {
			return ListOf(StructOf([]Field{{"a", text}, {`b, "c"`, MapOf(text, Type{})}}))
		},
	} {
		first := build()
		runtime.GC()
		parsed, err := Parse(want)
		if first.String() != want || first != build() || err != nil || parsed != first {
			t.Errorf("%s is spelled %s, and parses as %s, %v", want, first, parsed, err)
		}
	}
}

func TestTypesThatDifferAreUnequal(t *testing.T) {
	seen := map[Type]string{}
	for _, spelling := range []string{
		"STRUCT(a BIGINT)", "STRUCT(A BIGINT)", "STRUCT(a INTEGER)", "STRUCT(a BIGINT[])", "STRUCT(a INTEGER[])", "TUPLE(BIGINT)", "BIGINT[]",
		"DECIMAL(9,2)[]", "DECIMAL(9,3)[]", "MAP(BIGINT, BIGINT)", "STRUCT(key BIGINT, value BIGINT)[]",
	} {
		typ, err := Parse(spelling)
		if other, found := seen[typ]; found || err != nil {
			t.Errorf("%s equals %q: %v", spelling, other, err)
		}
		seen[typ] = spelling
	}
}

func TestParseRefusesWhatIsNoSpelling(t *testing.T) {
	for _, text := range []string{
		"", "LIST", "MAP", "MAP(BIGINT)", "STRUCT(a)", "STRUCT(a BIGINT", "STRUCT(a BIGINT, A DATE)", "DECIMAL", "DECIMAL(2,3)", "DECIMAL(39,0)",
		"bigint", "BIGINT[", "BIGINT" + strings.Repeat("[]", MaxDepth+1), strings.Repeat("TUPLE(", 1e5),
	} {
		if typ, err := Parse(text); err == nil {
			t.Errorf("%.40q parses as %s", text, typ)
		}
	}
}
