package workbook

import (
	"archive/zip"
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// maxUnpacked bounds each part of a workbook, and a sheet's text. A ZIP archive
	// states its sizes, and its reader holds it to them, so the refusal is at once.
	maxUnpacked = 2 << 30
	// maxToken bounds what the XML decoder holds. The longest cell, all escapes, is a quarter of it.
	maxToken = 1 << 20
	// maxListed bounds the sheets, relationships, styles and formats. Excel has under 65,500 of each.
	maxListed = 1 << 17
)

var errUnpacked = fault.New(fault.Limit, "the workbook unpacks to more than the limit of 2 GiB; save the sheet as CSV")

// book is an open workbook.
type book struct {
	env    *flow.Env
	parts  map[string]*zip.File // by name in lower case
	sheets []listedSheet
	is1904 bool
	styles []style

	text []byte   // the shared strings, end to end
	ends []uint32 // of each
}

type listedSheet struct {
	name, part string
	hidden     bool
}

func openBook(env *flow.Env, r io.ReaderAt, size int64) (*book, error) {
	archive, err := zip.NewReader(r, size)
	if errors.Is(err, zip.ErrFormat) {
		return nil, fault.New(fault.Input, "not an Excel workbook, or one cut short")
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name becomes a path
		return nil, err
	}
	b := &book{env: env, parts: map[string]*zip.File{}}
	for _, f := range archive.File {
		if f.UncompressedSize64 > maxUnpacked && strings.HasSuffix(f.Name, ".xml") {
			return nil, errUnpacked
		}
		b.parts[strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(f.Name, "/"), `\`, "/"))] = f
	}
	_, roots, err := b.relationships("")
	if err != nil {
		return nil, err
	}
	main := roots["officeDocument"]
	byID, byKind, err := b.relationships(main)
	if err == nil && strings.HasSuffix(main, ".xml") {
		err = b.scan(main, func(e *xml.StartElement, _ *scanner) error {
			switch e.Name.Local {
			case "workbookPr":
				b.is1904 = attribute(e, "date1904") == "1" || attribute(e, "date1904") == "true"
			case "sheet":
				if part := byID[attribute(e, "id")]; part != "" {
					b.sheets = append(b.sheets, listedSheet{attribute(e, "name"), part, strings.HasSuffix(attribute(e, "state"), "idden")})
				}
			}
			return checkListed(len(b.sheets))
		})
	}
	switch {
	case err != nil:
		return nil, err
	case len(b.sheets) == 0:
		return nil, fault.New(fault.Unsupported, "cannot read this format: it is an Office file or a ZIP archive, but not an .xlsx workbook with a sheet of cells")
	}
	if err := b.readStyles(byKind["styles"]); err != nil {
		return nil, err
	}
	return b, b.readStrings(byKind["sharedStrings"])
}

func (b *book) free() {
	mem.Free(b.env.Mem, b.text)
	mem.Free(b.env.Mem, b.ends)
}

func checkListed(n int) error {
	if n > maxListed {
		return fault.New(fault.Limit, "the workbook has more than %d sheets, links or styles", maxListed)
	}
	return nil
}

// relationships returns the parts that a part refers to: its sheets of cells by their
// ids, and the others by kind.
func (b *book) relationships(from string) (sheets, kinds map[string]string, err error) {
	dir, name := path.Split(from)
	sheets, kinds = map[string]string{}, map[string]string{}
	if list := dir + "_rels/" + name + ".rels"; b.parts[list] != nil {
		err = b.scan(list, func(e *xml.StartElement, _ *scanner) error {
			target, kind := attribute(e, "Target"), path.Base(attribute(e, "Type"))
			if !strings.HasPrefix(target, "/") {
				target = path.Join("/", dir, target)
			}
			if kinds[kind] = strings.ToLower(target[1:]); kind == "worksheet" {
				sheets[attribute(e, "Id")] = kinds[kind]
			}
			return checkListed(len(sheets) + len(kinds))
		})
	}
	return sheets, kinds, err
}

// choose returns the sheet that an option names, or else the first that is not hidden.
func (b *book) choose(file string, want vec.Value) (listedSheet, error) {
	var names []string
	for _, s := range b.sheets {
		names = append(names, s.name)
	}
	listed := fmt.Sprintf("%q", names[:min(len(names), 20)])
	i := slices.IndexFunc(b.sheets, func(s listedSheet) bool {
		return want.Null && !s.hidden || want.Type.IsBytes() && strings.EqualFold(s.name, want.Text)
	})
	switch {
	case want.Null:
		if i = max(i, 0); len(names) > 1 {
			b.env.Notice(fmt.Sprintf("%s: reading the sheet %q, one of %d: %s; choose with read_xlsx(…, sheet = 'name')", file, names[i], len(names), listed))
		}
	case want.Type.IsInteger():
		i, _ = strconv.Atoi(want.String())
		i--
	}
	if i < 0 || i >= len(names) {
		return listedSheet{}, fault.New(fault.Name, "there is no sheet %q; the sheets are %s", want, listed)
	}
	return b.sheets[i], nil
}

func (b *book) readStrings(part string) error {
	if part == "" {
		return nil
	}
	var text []byte
	return b.scan(part, func(e *xml.StartElement, s *scanner) (err error) {
		if e.Name.Local != "si" {
			return nil
		}
		if text, _, err = s.content(text[:0], "si"); err == nil {
			b.text, err = mem.Append(b.env.Mem, b.text, text)
		}
		if err == nil {
			b.ends, err = mem.Append(b.env.Mem, b.ends, []uint32{uint32(len(b.text))})
		}
		return err
	})
}

func (b *book) sharedString(number []byte) ([]byte, error) {
	i, err := strconv.Atoi(string(number))
	switch {
	case err != nil || i < 0 || i >= len(b.ends):
		return nil, fmt.Errorf("it refers to the text %.20q, and there are %d", number, len(b.ends))
	case i == 0:
		return b.text[:b.ends[0]], nil
	}
	return b.text[b.ends[i-1]:b.ends[i]], nil
}

// scanner reads the tokens of one part.
type scanner struct {
	*bufio.Reader
	decoder *xml.Decoder
	taken   int // bytes, for the token that is being read
	depth   int
}

// scan calls fn with each element of a part that fn has not read past itself.
func (b *book) scan(part string, fn func(*xml.StartElement, *scanner) error) error {
	f := b.parts[part]
	if f == nil {
		return fmt.Errorf("the part %s is missing", part)
	} else if f.UncompressedSize64 > maxUnpacked {
		return errUnpacked
	}
	r, err := f.Open()
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // it was only read
	s := &scanner{Reader: bufio.NewReaderSize(heeding{r, b.env}, 64<<10)}
	s.decoder = xml.NewDecoder(s)
	for {
		token, err := s.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if e, ok := token.(xml.StartElement); ok {
			err = fn(&e, s)
		}
		if err != nil {
			return err
		}
	}
}

// heeding ends a read once the statement is cancelled.
type heeding struct {
	r   io.Reader
	env *flow.Env
}

func (h heeding) Read(p []byte) (int, error) {
	if err := h.env.Ctx.Err(); err != nil {
		return 0, err
	}
	return h.r.Read(p)
}

var errLongToken = fault.New(fault.Limit, "a cell or a tag of the workbook takes over 1 MiB")

// ReadByte is how the decoder reads.
func (s *scanner) ReadByte() (byte, error) {
	if s.taken++; s.taken > maxToken {
		return 0, errLongToken
	}
	return s.Reader.ReadByte()
}

// next returns raw tokens, which cost half as much and keep no stack of names.
func (s *scanner) next() (xml.Token, error) {
	s.taken = 0
	token, err := s.decoder.RawToken()
	switch token.(type) {
	case xml.StartElement:
		s.depth++
	case xml.EndElement:
		s.depth--
	}
	if errors.Is(err, io.EOF) && s.depth != 0 {
		err = io.ErrUnexpectedEOF
	}
	return token, err
}

// content reads to the end of a cell or a string. It appends its value or its runs
// of text, without their phonetic guides, and says whether it has a formula.
func (s *scanner) content(dst []byte, element string) (_ []byte, formula bool, err error) {
	for inside, guide := false, false; len(dst) <= maxToken; {
		token, err := s.next()
		switch t := token.(type) {
		case xml.StartElement:
			inside, guide, formula = t.Name.Local == "t" || t.Name.Local == "v", guide || t.Name.Local == "rPh", formula || t.Name.Local == "f"
		case xml.CharData:
			if inside && !guide {
				dst = append(dst, t...)
			}
		case xml.EndElement:
			if inside, guide = false, guide && t.Name.Local != "rPh"; t.Name.Local == element {
				return unescape(dst), formula, nil
			}
		}
		if err != nil {
			return nil, false, err
		}
	}
	return nil, false, errLongToken
}

// escaped is how a workbook spells a character that XML cannot hold.
var escaped = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

func unescape(text []byte) []byte {
	if !slices.Contains(text, '_') {
		return text
	}
	return escaped.ReplaceAllFunc(text, func(m []byte) []byte {
		code, _ := strconv.ParseUint(string(m[2:6]), 16, 16) // the pattern has checked it
		return []byte(string(rune(code)))
	})
}

func attribute(e *xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
