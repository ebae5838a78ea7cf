#!/bin/sh
# Runs each generator in this folder. NAME/ writes ../NAME_amd64.s, its declarations
# in ../NAME_amd64.go, and the same declarations for builds with no assembly, where
# hasAVX2 is a false constant and nothing calls them, in ../NAME_other.go.
set -eu
cd "$(dirname "$0")"
for main in */main.go; do
	name=${main%/main.go}
	go run "./$name" -pkg simd -out "../${name}_amd64.s" -stubs "../${name}_amd64.go"
	sed -e '/^\/\/go:noescape/d' -e 's,^//go:build .*,//go:build !amd64 || purego,' \
		-e 's/^func .*/& { panic("no assembly") }/' "../${name}_amd64.go" | gofmt >"../${name}_other.go"
done
