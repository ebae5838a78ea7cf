package format

import (
	"os"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func TestAccessFollowsLinksBeforeItDecides(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"in/sub", "inner", "out/sub"} {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"in/exit": "../out/sub", "entry": "in", "in/loop": "loop"} {
		if err := os.Symlink(target, link); err != nil {
			t.Skipf("cannot make links: %v", err)
		}
	}
	access, err := Access{Confined: true, Folders: []string{"entry"}}.Pinned()
	if err != nil {
		t.Fatal(err)
	}
	for path, allowed := range map[string]bool{
		"in": true, "in/x.csv": true, "in/new/deep/x.csv": true, "in/sub/../x.csv": true, "entry/x.csv": true, "in/*/*.csv": true,
		".": false, "x.csv": false, "inner/x.csv": false, "in/../out/x.csv": false, "in/exit/x.csv": false,
		"in/exit/../x.csv": false, "in/new/../../out/x.csv": false, "in/*/../../x.csv": false, "*/x.csv": false, "in/loop": false,
	} {
		if err := access.Check(path); allowed && err != nil || !allowed && !fault.Is(err, fault.Denied) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestMayPassAgreesWithTryingEveryValue(t *testing.T) {
	value := func(x int64) vec.Value { return vec.IntOf(types.Of(types.BigInt), x) }
	for op, passes := range map[Op]func(x int64) bool{
		Equal: func(x int64) bool { return x == 2 }, NotEqual: func(x int64) bool { return x != 2 },
		Less: func(x int64) bool { return x < 2 }, LessEqual: func(x int64) bool { return x <= 2 },
		Greater: func(x int64) bool { return x > 2 }, GreaterEqual: func(x int64) bool { return x >= 2 },
		IsNull: func(int64) bool { return false }, IsNotNull: func(int64) bool { return true },
	} {
		p := Predicate{Op: op, Values: []vec.Value{value(2)}}
		for lo := range int64(5) {
			for hi, want := lo, false; hi < 5; hi++ {
				if want = want || passes(hi); p.MayPass(value(lo), value(hi), false) != want {
					t.Errorf("op %d over %d to %d: want %v", op, lo, hi, want)
				}
			}
		}
		if null := vec.NullOf(types.Of(types.BigInt)); p.MayPass(null, null, true) != (op == IsNull) {
			t.Errorf("op %d over only NULLs", op)
		}
	}
}

func TestSecretsOfURLs(t *testing.T) {
	for path, shown := range map[string]string{
		"https://me:hunter2@host:8080/a@b.csv?hunter2#hunter2": "https://host:8080/a@b.csv",
		"https://host/my file.csv?a=hunter2 hunter2'hunter2":   "https://host/my file.csv",
		"https://me:x hunter2@host/f":                          "https://host/f",
		"https://me:x/hunter2?#@host/f?hunter2":                "https://host/f",
		"s3://key:12/hunter2@lake/a?.csv":                      "s3://lake/a?.csv",
		"http://[::1]/a@b":                                     "http://[::1]/a@b",
	} {
		text := "FROM '" + strings.ReplaceAll(path, "'", "''") + "', \"" + path + "\" WHERE 'a?b' = ?"
		hidden := Redact(text)
		if Display(path) != shown || strings.Contains(hidden, "hunt") || len(hidden) != len(text) || !strings.HasSuffix(hidden, "\" WHERE 'a?b' = ?") {
			t.Errorf("%s is shown as %s, and in %s", path, Display(path), hidden)
		}
	}
}
