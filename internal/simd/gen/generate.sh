#!/bin/sh
# Runs each generator in this folder. NAME/ writes ../NAME_ARCH.s and its declarations in
# ../NAME_ARCH.go. ../NAME_other.go has the same declarations for the other builds, where
# hasAVX2 or hasNEON is a false constant and nothing calls them.
set -eu
cd "$(dirname "$0")"
for main in */main.go; do
	name=${main%/main.go}
	if [ "$name" = neon ]; then
		arch=arm64
		go run ./neon
	else
		arch=amd64
		go run "./$name" -pkg simd -out "../${name}_amd64.s" -stubs "../${name}_amd64.go"
	fi
	sed -e '/^\/\/go:noescape/d' -e "s,^//go:build .*,//go:build !$arch || purego," \
		-e 's/^func .*/& { panic("no assembly") }/' "../${name}_$arch.go" | gofmt >"../${name}_other.go"
done
