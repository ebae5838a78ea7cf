package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	readmeCommand = regexp.MustCompile("(?s)```console\n\\$ (?:go run ./cmd/)?sumac ([^\"]*)\"([^\n]*)\"\n(.*?)```")
	readmeProgram = regexp.MustCompile("(?s)```go\n(.*?// ([^\n]*\n).*?)```")
	markdownLink  = regexp.MustCompile(`\]\(([^):#]*[./A-Z][^):#]*)[^):]*\)`)
)

// TestREADME runs each command and program of the README. What they should print
// was worked out with fractions.
func TestREADME(t *testing.T) {
	if testing.Short() {
		t.Skip("skipped: it builds programs")
	}
	t.Chdir("..")
	text, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	page := strings.ReplaceAll(string(text), "\r\n", "\n")
	run := func(want string, args ...string) {
		got, err := exec.CommandContext(t.Context(), "go", append([]string{"run"}, args...)...).CombinedOutput()
		if err != nil || string(got) != want {
			t.Errorf("%q: %v; got\n%s\nwant\n%s", args, err, got, want)
		}
	}
	commands, programs := readmeCommand.FindAllStringSubmatch(page, -1), readmeProgram.FindAllStringSubmatch(page, -1)
	// The Python is run from a wheel, by .ci/run.
	if blocks := strings.Count(page, "```")/2 - strings.Count(page, "```python"); blocks == 0 || blocks != len(commands)+len(programs) {
		t.Fatalf("found %d commands and %d programs in %d blocks", len(commands), len(programs), blocks)
	}
	for _, c := range commands {
		run(c[3], append(strings.Fields("./cmd/sumac "+c[1]), c[2])...)
	}
	for _, p := range programs {
		file := filepath.Join(t.TempDir(), "main.go")
		if err := os.WriteFile(file, []byte(p[1]), 0o600); err != nil {
			t.Fatal(err)
		}
		run(p[2], file)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	t.Chdir("..")
	pages, _ := filepath.Glob("docs/*/*.md")
	for _, page := range append(pages, "README.md", "CONTRIBUTING.md", "docs/performance.md", "bench/README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range markdownLink.FindAllSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), string(link[1]))); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
