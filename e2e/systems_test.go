package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"
)

// checked imports the packages that have been type-checked.
type checked map[string]*types.Package

func (c checked) Import(path string) (*types.Package, error) {
	if pkg := c["vendor/"+path]; c[path] == nil {
		return pkg, nil
	}
	return c[path], nil
}

// Checking types takes a twentieth of the time of a build.
func TestTheSourceSuitsOtherSystems(t *testing.T) {
	if testing.Short() {
		t.Skip("reads every package")
	}
	for _, target := range [][2]string{{"darwin", "arm64"}, {"windows", "amd64"}} {
		t.Setenv("GOOS", target[0])
		t.Setenv("GOARCH", target[1])
		set, done := token.NewFileSet(), checked{"unsafe": types.Unsafe}
		for line := range strings.Lines(goTool(t, "..", "list", "-deps", "-f", "{{.ImportPath}}\t{{.Dir}}\t{{join .GoFiles \"\\t\"}}", "./...")) {
			fields := strings.Split(strings.TrimSpace(line), "\t")
			if done[fields[0]] != nil {
				continue
			}
			var files []*ast.File
			for _, name := range fields[2:] {
				file, err := parser.ParseFile(set, filepath.Join(fields[1], name), nil, parser.SkipObjectResolution)
				must(t, err)
				files = append(files, file)
			}
			config := types.Config{Importer: done, Sizes: types.SizesFor("gc", target[1]), IgnoreFuncBodies: !strings.HasPrefix(fields[0], modulePath)}
			pkg, err := config.Check(fields[0], set, files, nil)
			if done[fields[0]] = pkg; err != nil {
				t.Fatalf("%s: %v", target[0], err)
			}
		}
	}
}
