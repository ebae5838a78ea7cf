package e2e

import (
	"slices"
	"strings"
	"testing"
)

// layers lists the internal packages from the top down. Each may import only what is in a later
// layer, or among its own kin. A name stands for its subfolders too, and * for all that are not named.
var layers = [][]string{
	{"session"},
	{"matview"},
	{"exec", "bind", "opt"},
	{"window"},
	{"physical", "catalog"},
	{"logical", "sql"},
	{"*"},
	{"flow"},
	{"vec"},
	{"mem", "mmap", "pool", "simd", "zone"},
	{"types", "wide", "fault", "seq"},
}

func layerOf(pkg string) (family string, layer int) {
	family, _, _ = strings.Cut(pkg, "/")
	at := func(name string) int {
		return slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, name) })
	}
	if at(family) < 0 {
		return "*", at("*")
	}
	return family, at(family)
}

func TestImportsPointDown(t *testing.T) {
	const internal = modulePath + "/internal/"
	checked := 0
	for line := range strings.Lines(goTool(t, "..", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/...")) {
		names := strings.Fields(line)
		pkg := strings.TrimPrefix(names[0], internal)
		if pkg == "vec/sample" || pkg == "bind/bindtest" { // only tests import these
			continue
		}
		family, layer := layerOf(pkg)
		for _, path := range names[1:] {
			imported, ok := strings.CutPrefix(path, internal)
			if !ok {
				if strings.HasPrefix(path, modulePath) {
					t.Errorf("%s imports the public package %s", pkg, path)
				}
				continue
			}
			checked++
			if other, below := layerOf(imported); other != family && below <= layer {
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
			}
		}
	}
	if checked == 0 {
		t.Error("found no imports")
	}
}
