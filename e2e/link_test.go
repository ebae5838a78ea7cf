package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const modulePath = "github.com/sumac/sumac"

func goTool(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0"), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

func TestKernelsLinkNoneOfTheEngine(t *testing.T) {
	for pkg, allowed := range map[string][]string{
		"masked": nil,
		"fold":   nil,
		"exact":  {"internal/simd", "internal/wide", "golang.org/x/sys/cpu"},
	} {
		for dep := range strings.FieldsSeq(goTool(t, "..", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./"+pkg)) {
			if name := strings.TrimPrefix(dep, modulePath+"/"); name != pkg && !slices.Contains(allowed, name) {
				t.Errorf("%s links %s", pkg, name)
			}
		}
	}
}

func TestLibraryLinksNeitherArrowNorTheCommandsModules(t *testing.T) {
	deps := goTool(t, "..", "list", "-deps", ".", "./driver")
	for _, unwanted := range []string{"arrow-go", "cobra", "readline", "minio", "format/workbook"} {
		if strings.Contains(deps, unwanted) {
			t.Errorf("the library links %s", unwanted)
		}
	}
}

func TestAnotherModuleBuildsWithoutCgo(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles a program")
	}
	t.Chdir("..")
	root, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	// In a workspace, the packages that the other tests compiled serve this program too.
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":  "module example.com/user\n\ngo 1.26.0\n",
		"go.work": fmt.Sprintf("go 1.26.0\n\nuse .\nuse %q\n", root),
		"main.go": `package main

import (
	"context"
	"log"
	"os"

	"` + modulePath + `"
)

func main() {
	db, err := sumac.Open()
	if err != nil {
		log.Fatal(err)
	}
	rows, err := db.Query(context.Background(), "SELECT sum(range) AS total FROM range(101)")
	if err == nil {
		err = rows.Write(os.Stdout, sumac.Output{})
	}
	if err != nil {
		log.Fatal(err)
	}
}
`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	program := filepath.Join(dir, "program.exe")
	goTool(t, dir, "build", "-ldflags", "-s -w", "-o", program)
	if got, err := exec.CommandContext(t.Context(), program).Output(); err != nil || string(got) != "total\n5050\n" {
		t.Errorf("printed %q, %v", got, err)
	}
	const mostBytes = 18_000_000
	info, err := os.Stat(program)
	if err != nil {
		t.Fatal(err)
	}
	if t.Logf("the stripped program takes %d bytes", info.Size()); info.Size() > mostBytes {
		t.Errorf("that is over %d", mostBytes)
	}
}
