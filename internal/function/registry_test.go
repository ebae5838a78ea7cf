package function

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func TestEveryFunctionIsDocumented(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	var manual string
	for _, name := range pages {
		page, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		manual += string(page)
	}
	for name, e := range Builtins().All() {
		if e.Kind == Scalar && !strings.Contains(manual, "`"+name+"(") && !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual does not have %s", name)
		}
	}
}

func TestUserFunctionsHideBuiltins(t *testing.T) {
	seven := func(*expr.Site) (*expr.Expr, error) { return expr.Const(vec.IntOf(bigint, 7)), nil }
	mine := Builtins().With(NewScalar("year", "(x ANY) BIGINT", "seven", seven), NewScalar("sum", "(x ANY) BIGINT", "seven", seven))
	day := expr.Const(vec.IntOf(types.Of(types.Date), 0))
	for _, c := range []struct {
		r    *Registry
		name string
		args []*expr.Expr
		want string
	}{
		{mine, "year", []*expr.Expr{day}, "7"},
		{mine, "month", []*expr.Expr{day}, "1"},
		{mine, "date_part", []*expr.Expr{expr.Const(vec.TextOf("year")), day}, "1970"},
		{Builtins(), "year", []*expr.Expr{day}, "1970"},
	} {
		if e, err := c.r.Call(c.name, 0, c.args...); err != nil || e.String() != c.want {
			t.Errorf("%s gives %v and error %v, want %s", c.name, e, err, c.want)
		}
	}
	if mine.Aggregate("sum") != nil || mine.Aggregate("fsum") == nil {
		t.Error("only the name sum should be hidden")
	}
}

func BenchmarkBuild(b *testing.B) {
	for b.Loop() {
		build()
	}
}
