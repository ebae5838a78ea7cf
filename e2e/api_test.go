package e2e

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

const releasedAPI = "testdata/released-api.txt"

var release = flag.String("release", "", "write "+releasedAPI+" from the checkout in this `folder`")

// A program that compiled against the last release must compile against this one.
func TestTheReleasedAPIStands(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles every package")
	}
	if *release != "" {
		must(t, os.WriteFile(releasedAPI, []byte(strings.Join(exportedAPI(t, *release), "\n")+"\n"), 0o666))
	}
	released, err := os.ReadFile(releasedAPI)
	must(t, err)
	now := exportedAPI(t, "..")
	for line := range strings.Lines(string(released)) {
		if line = strings.TrimSpace(line); !slices.Contains(now, line) {
			t.Errorf("gone or changed: %s", line)
		}
	}
}

// exportedAPI has a line for each name, method and field that a module exports.
func exportedAPI(t *testing.T, dir string) (lines []string) {
	public := slices.DeleteFunc(strings.Fields(goTool(t, dir, "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")),
		func(path string) bool { return strings.Contains(path, "/internal") })
	compiled := map[string]string{}
	for line := range strings.Lines(goTool(t, dir, append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range public {
		pkg, err := imports.Import(path)
		must(t, err)
		for _, name := range pkg.Scope().Names() {
			lines = append(lines, describe(pkg.Name(), pkg.Scope().Lookup(name))...)
		}
	}
	return lines
}

func describe(owner string, o types.Object) (lines []string) {
	if !o.Exported() {
		return nil
	}
	name := owner + "." + o.Name()
	switch o := o.(type) {
	case *types.Const:
		return []string{fmt.Sprint(name, " ", spell(o.Type()), " = ", o.Val())}
	case *types.TypeName:
		kind := spell(o.Type().Underlying())
		if fields, ok := o.Type().Underlying().(*types.Struct); ok {
			kind = "struct"
			for field := range fields.Fields() {
				lines = append(lines, describe(name, field)...)
			}
		} else if strings.Contains(kind, "internal.") {
			kind = "opaque"
		}
		for method := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
			lines = append(lines, describe(name, method.Obj())...)
		}
		return append([]string{name + " " + kind}, lines...)
	}
	return []string{name + " " + spell(o.Type())}
}

// spell writes a type without the names of its parameters, which may change.
func spell(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		list := func(vars *types.Tuple) (spelt []string) {
			for v := range vars.Variables() {
				spelt = append(spelt, spell(v.Type()))
			}
			return spelt
		}
		var constraints []string
		for p := range f.TypeParams().TypeParams() {
			constraints = append(constraints, spell(p.Constraint()))
		}
		params := list(f.Params())
		if f.Variadic() {
			params[len(params)-1] = strings.Replace(params[len(params)-1], "[]", "...", 1)
		}
		return fmt.Sprintf("func%s(%s) (%s)", strings.TrimPrefix(fmt.Sprint(constraints), "[]"), strings.Join(params, ", "), strings.Join(list(f.Results()), ", "))
	}
	return types.TypeString(t, func(p *types.Package) string {
		if strings.Contains(p.Path(), "/internal/") {
			return "internal"
		}
		return p.Name()
	})
}
