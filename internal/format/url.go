package format

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const schemePattern = `([A-Za-z][A-Za-z0-9+]+)://`

var (
	urlScheme = regexp.MustCompile(`^` + schemePattern)
	// In quotes a URL may hold spaces, and goes on to the quote that closes them.
	urlInText = regexp.MustCompile(`'(` + schemePattern + `(?:[^']|'')*)|"(` + schemePattern + `(?:[^"]|"")*)|(` + schemePattern + `[^\s'"]*)`)
)

// Scheme returns the scheme of a URL in lower case, and nothing for a local path.
func Scheme(path string) string {
	if m := urlScheme.FindStringSubmatch(path); m != nil {
		return strings.ToLower(m[1])
	}
	return ""
}

// openParts returns where a URL's user starts, where its host does, and where its path ends.
// Its secrets are before the host and, on the web, after the path. In S3 a question mark is a wildcard.
func openParts(path string) (user, host, end int) {
	user = strings.Index(path, "://") + len("://")
	rest, isS3 := path[user:], Scheme(path) == "s3"
	authority := rest[:strings.IndexAny(rest+"/", "/?#")]
	// A password with one of those marks in it leaves what looks like a bad port.
	if i := strings.LastIndexAny(authority, ":]@"); i >= 0 && authority[i] == ':' && (isS3 || strings.Trim(authority[i+1:], "0123456789") != "") {
		authority = rest[:max(len(authority), strings.LastIndexByte(rest, '@')+1)]
	}
	host, end = user+strings.LastIndexByte(authority, '@')+1, len(path)
	if i := strings.IndexAny(path[host:], "?#"); i >= 0 && !isS3 {
		end = host + i
	}
	return user, host, end
}

// Display returns a path without the parts of a URL that may be secret.
func Display(path string) string {
	if Scheme(path) == "" {
		return path
	}
	user, host, end := openParts(path)
	return path[:user] + path[host:end]
}

// Redact returns text with stars over whatever may be secret in its URLs. Offsets
// into the text still hold.
func Redact(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	out := []byte(text)
	for at := 0; ; {
		m := urlInText.FindStringSubmatchIndex(text[at:])
		if m == nil {
			return string(out)
		}
		start, stop := at+max(m[2], m[6], m[10]), at+m[1]
		user, host, end := openParts(text[start:stop])
		for i := start + user; i < stop; i++ {
			if i < start+host-1 || i > start+end {
				out[i] = '*'
			}
		}
		at = min(stop+1, len(text))
	}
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
