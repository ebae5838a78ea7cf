package format

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	urlScheme = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]+)://`)
	// A URL keeps its secrets before the host and, on the web, after the path. In S3
	// a question mark is a wildcard.
	urlUser  = regexp.MustCompile(`(?i)\b([a-z][a-z0-9+]+://)([^\s'"/]*@)`)
	urlQuery = regexp.MustCompile(`(?i)\b(https?://[^\s'"?#]*)([?#][^\s'"]*)`)
)

// Scheme returns the scheme of a URL in lower case, and nothing for a local path.
func Scheme(path string) string {
	if m := urlScheme.FindStringSubmatch(path); m != nil {
		return strings.ToLower(m[1])
	}
	return ""
}

// Display returns a path without the parts of a URL that may be secret.
func Display(path string) string {
	scheme := Scheme(path)
	if scheme == "" {
		return path
	}
	head, rest, _ := strings.Cut(path, "://")
	if end := strings.IndexAny(rest, "?#"); end >= 0 && scheme != "s3" {
		rest = rest[:end]
	}
	host, _, _ := strings.Cut(rest, "/")
	return head + "://" + rest[strings.LastIndexByte(host, '@')+1:]
}

// Redact returns text with stars over whatever may be secret in its URLs. Offsets
// into the text still hold.
func Redact(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	out := []byte(text)
	for _, m := range urlUser.FindAllStringSubmatchIndex(text, -1) {
		copy(out[m[4]:m[5]-1], strings.Repeat("*", m[5]-m[4]))
	}
	for _, m := range urlQuery.FindAllStringSubmatchIndex(text, -1) {
		copy(out[m[4]+1:m[5]], strings.Repeat("*", m[5]-m[4]))
	}
	return string(out)
}

// within reports whether a URL is root, or lies below it whatever a server makes of
// dots, backslashes and escapes.
func within(root, path string) bool {
	rest, ok := strings.CutPrefix(Display(path), strings.TrimSuffix(Display(root), "/"))
	if !ok || rest != "" && rest[0] != '/' {
		return false
	}
	if plain, err := url.PathUnescape(rest); err == nil {
		rest = plain
	}
	steps := strings.FieldsFunc(rest, func(r rune) bool { return r == '/' || r == '\\' || r == ';' })
	return !slices.Contains(steps, "..")
}
