#!/usr/bin/env bash
# Builds static archives of the command, wheels of the Python package that carry
# the same programs, and their checksums, in dist/.
#
#   scripts/release.sh [VERSION [OS/ARCH ...]]
#
# VERSION defaults to what git describes, and the targets to Linux, macOS and
# Windows on amd64 and arm64. DIST names another folder. Needs go, tar and zip,
# and a python3 with pip and setuptools 77 or later.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:-$(git describe --tags --always --dirty)}
targets=("${@:2}")
if [ ${#targets[@]} -eq 0 ]; then
	targets=({linux,darwin,windows}/{amd64,arm64})
fi
if [[ ! $version =~ ^[A-Za-z0-9][A-Za-z0-9.+_-]*$ ]]; then
	echo "release: '$version' cannot be a version: it goes into file names" >&2
	exit 2
fi
max_bytes=35000000

mkdir -p "${DIST:=dist}"
dist=$(cd "$DIST" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The licences of Go's runtime and of the modules linked in must travel with the program.
notices() {
	{
		echo "Go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/sumac | sort -u
	} |
		while read -r module dir; do
			printf '\n======== %s\n\n' "$module"
			find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -exec cat {} +
		done
}

archives=()
for target in "${targets[@]}"; do
	export CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/}
	name=sumac-$version-$GOOS-$GOARCH
	program=$stage/$name/sumac$(go env GOEXE)
	go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$program" ./cmd/sumac
	bytes=$(($(wc -c <"$program")))
	if [ "$bytes" -ge $max_bytes ]; then
		echo "release: the $target program is $bytes bytes, over the limit of $max_bytes" >&2
		exit 1
	fi
	cp -R LICENSE README.md docs examples "$stage/$name"
	notices >"$stage/$name/NOTICES"
	if [ "$GOOS" = windows ]; then
		archive=$name.zip
		rm -f "$dist/$archive"
		(cd "$stage" && zip -qr "$dist/$archive" "$name")
	else
		archive=$name.tar.gz
		tar -C "$stage" -czf "$dist/$archive" "$name"
	fi
	archives+=("$archive")
	echo "$archive: the program is $bytes bytes"

	package=$stage/$name-python
	mkdir -p "$package/src/sumac/bin"
	cp python/{pyproject.toml,setup.py} "$stage/$name"/{LICENSE,NOTICES} "$package"
	cp python/src/sumac/{*.py,py.typed} "$package/src/sumac"
	cp "$program" "$package/src/sumac/bin"
	SUMAC_VERSION=$version python3 -m pip wheel -q --no-index --no-deps --no-build-isolation -w "$package/wheel" "$package"
	archives+=("$(basename "$package"/wheel/*.whl)")
	mv "$package"/wheel/*.whl "$dist"
done

cd "$dist"
if command -v sha256sum >/dev/null; then
	sha256sum "${archives[@]}"
else
	shasum -a 256 "${archives[@]}"
fi >SHA256SUMS
