package jsontext

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/textconv"
)

// Finder is Path.Find for the many texts of a column.
//
// Those are mostly written by one program, and differ only in their values:
//
//	{"id":17,"user":{"name":"Ann"},"tags":["a"]}
//	------  ----------------     ---------     -
//
// Text that has the same frames as a valid one, with a valid value in each gap,
// is valid too and has its members in the same gaps. So a Finder keeps a tree of
// the frames that it has met, and checks each with one comparison in place of
// parsing it. Whatever fits none goes to Path.Find, which alone reports errors.
type Finder struct {
	path    Path
	keys    int // the steps that lead to a gap
	trusted bool

	root   *frame
	frames int
	// Where texts are not alike, trying the tree is wasted. Each miss that teaches
	// nothing adds to the debt, each hit pays some, and a great debt earns a rest.
	debt, rest int
}

// frame is the text before a value that is not an object, or after the last.
type frame struct {
	words, masks [2]uint64 // its first bytes
	text         string
	next         *frame // the first that has followed the value; nil after the last
	other        *frame // has been met in its place
	depth        int    // of the value
	wanted       bool   // the value is the one sought, and may be an object
}

const (
	// Slack is how many bytes a Finder may read past a text.
	Slack = 32

	maxFrames     = 1024
	maxFrameBytes = 256
	maxRivals     = 8 // frames in one place
	missDebt      = 2
	maxDebt       = 64
	restTexts     = 1024
)

// NewFinder returns a finder of a path with no wildcard.
func NewFinder(p Path, trusted bool) *Finder {
	return &Finder{path: p, keys: p.leadingKeys(), trusted: trusted}
}

// Find is Path.Find for the first n bytes of s. It is fast if Slack more follow.
func (f *Finder) Find(s string, n int) (v Value, pos int, want Want) {
	if f.rest > 0 || len(s) < n+Slack {
		f.rest = max(f.rest-1, 0)
		return f.path.Find(s[:n], f.trusted)
	}
	v, ok := f.match(s[:n+Slack], n)
	if ok {
		f.debt = max(f.debt-1, 0)
		for k := f.keys; k < len(f.path); k++ {
			v = f.path[k].child(v)
		}
		return v, 0, 0
	}
	if v, pos, want = f.path.Find(s[:n], f.trusted); want != 0 || !f.learn(s[:n]) {
		if f.debt += missDebt; f.debt > maxDebt {
			f.debt, f.rest = 0, restTexts
		}
	}
	return v, pos, want
}

// match follows the tree through the first n bytes of s.
func (f *Finder) match(s string, n int) (found Value, ok bool) {
	pos := 0
	for fr := f.root; fr != nil && pos <= n; {
		head, start := s[pos:pos+16], pos+len(fr.text)
		if (textconv.Word(head)^fr.words[0])&fr.masks[0]|(textconv.Word(head[8:])^fr.words[1])&fr.masks[1] != 0 ||
			start > n || len(fr.text) > 16 && s[pos:start] != fr.text {
			fr = fr.other
			continue
		}
		if fr.next == nil {
			if start == n {
				return found, true
			}
			fr = fr.other
			continue
		}
		end := start + 1
		switch c := s[start]; {
		case c == '"':
			hits := specials(textconv.Word(s[end:]))
			for hits == 0 && end < n {
				end += 8
				hits = specials(textconv.Word(s[end:]))
			}
			if end += bits.TrailingZeros64(hits)>>3 + 1; s[end-1] != '"' {
				end, _ = SkipString(s, start)
			}
		case c-'1' < 9:
			end += bits.TrailingZeros64(simd.NonDigits(textconv.Word(s[end:])^simd.Zeros)) >> 3
			if s[end] == '.' && textconv.IsDigit(s[end+1]) {
				end += 1 + bits.TrailingZeros64(simd.NonDigits(textconv.Word(s[end+1:])^simd.Zeros))>>3
			}
			if c = s[end]; c != ',' && c != '}' {
				end = SkipScalar(s, start)
			}
		case c == 't' || c == 'f':
			// Which of the two it is cannot be predicted, so no branch depends on that.
			short := uint64(c >> 4 & 1)
			if end = start + 5 - int(short); textconv.Word(s[start:])<<(24+8*short) != truths[short] {
				return "", false
			}
		case c == '[' || c == '{' && fr.wanted:
			if end = skipPlainStrings(s, start, n); end > 0 && fr.depth < MaxDepth {
				break
			}
			var want Want
			if end, want = Skip(s, start, fr.depth); want != 0 {
				return "", false
			}
		case c == '{' || c <= ' ': // a longer frame may have this
			fr = fr.other
			continue
		default:
			end = SkipScalar(s, start)
		}
		if uint(end) > uint(n) {
			return "", false
		}
		if fr.wanted {
			if found = Value(s[start:end]); f.trusted {
				return found, true
			}
		}
		pos, fr = end, fr.next
	}
	return "", false
}

// truths has false and true, each at the top of a word.
var truths = [2]uint64{textconv.Word("\x00\x00\x00false"), textconv.Word("\x00\x00\x00\x00true")}

// skipPlainStrings returns the end of the commonest array, one of strings with no escape
// and no space between them, or 0 for any other value. Slack bytes follow the first n.
func skipPlainStrings(s string, pos, n int) int {
	if s[pos] != '[' {
		return 0
	} else if s[pos+1] == ']' {
		return pos + 2
	}
	for pos < n && s[pos+1] == '"' {
		hits := specials(textconv.Word(s[pos+2:]))
		for ; hits == 0 && pos < n; hits = specials(textconv.Word(s[pos+2:])) {
			pos += 8
		}
		if pos += 3 + bits.TrailingZeros64(hits)>>3; s[pos-1] != '"' {
			break
		} else if s[pos] == ']' {
			return pos + 1
		} else if s[pos] != ',' {
			break
		}
	}
	return 0
}

// learn adds the frames of a text, and reports whether it could.
func (f *Finder) learn(s string) bool {
	if f.frames >= maxFrames {
		return false
	}
	whole, _, want := Check(s)
	if want != 0 || whole.Kind() != Object {
		return false
	}
	wanted, _, _ := f.path[:f.keys].Find(s, true)
	var frames []frame
	end := 0
	var visit func(v Value, depth int)
	visit = func(v Value, depth int) {
		at := Value(s).offsetOf(v)
		isWanted := wanted != "" && at == Value(s).offsetOf(wanted)
		if v.Kind() != Object || isWanted {
			frames, end = append(frames, frame{text: s[end:at], depth: depth, wanted: isWanted}), at+len(v)
			return
		}
		for _, child := range v.Children {
			if len(frames) <= maxFrames {
				visit(child, depth+1)
			}
		}
	}
	visit(whole, 0)
	return f.insert(append(frames, frame{text: s[end:], depth: -1}))
}

// insert adds a text's frames to the tree, all or none. The last has no depth.
func (f *Finder) insert(frames []frame) bool {
	place, rivals := &f.root, 0
	for *place != nil && len(frames) > 0 {
		if known := *place; known.text == frames[0].text && known.depth == frames[0].depth {
			place, rivals, frames = &known.next, 0, frames[1:]
		} else {
			place, rivals = &known.other, rivals+1
		}
	}
	tooLong := slices.ContainsFunc(frames, func(fr frame) bool { return len(fr.text) > maxFrameBytes })
	if len(frames) == 0 || tooLong || rivals == maxRivals || f.frames+len(frames) > maxFrames {
		return false
	}
	frames = slices.Clone(frames)
	for i := range frames {
		fr := &frames[i]
		fr.text = strings.Clone(fr.text)
		for k := range min(len(fr.text), 16) {
			fr.words[k/8] |= uint64(fr.text[k]) << (k % 8 * 8)
			fr.masks[k/8] |= 0xff << (k % 8 * 8)
		}
		*place, place = fr, &fr.next
	}
	f.frames += len(frames)
	return true
}
