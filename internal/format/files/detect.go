package files

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/fetch"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/objstore"
)

// headSize reaches past the mark of a tar archive, the deepest one looked for.
const headSize = 512

var titles = map[string]string{CSV: "CSV", JSON: "JSON", Parquet: "Parquet", Arrow: "Arrow", Workbook: "an Excel workbook"}

var extensions = map[string]string{
	".csv": CSV, ".tsv": CSV, ".tab": CSV, ".psv": CSV,
	".json": JSON, ".jsonl": JSON, ".ndjson": JSON,
	".parquet": Parquet, ".parq": Parquet, ".pq": Parquet,
	".arrow": Arrow, ".arrows": Arrow, ".ipc": Arrow, ".feather": Arrow,
	".xlsx": Workbook, ".xlsm": Workbook,
}

// ByExtension returns the format that a path's extension calls for, if any.
func ByExtension(path string) string {
	path = strings.ToLower(path)
	for _, packed := range []string{".gz", ".zst", ".zstd"} {
		path = strings.TrimSuffix(path, packed)
	}
	return extensions[filepath.Ext(path)]
}

const (
	saveAsCSV = "; save it as .xlsx or CSV"
	export    = "; export it as CSV or Parquet"
	unpack    = "; unpack it first"
)

const zipMark = "PK\x03\x04"

// marks are the signatures of binary formats. Each is long enough, or holds a
// control character, so that no line of column names starts with it.
var marks = []struct {
	at      int
	bytes   string
	format  string // if it can be read
	refusal string // otherwise
}{
	{0, "PAR1\x15", Parquet, ""},
	{0, "ARROW1\x00\x00", Arrow, ""},
	{0, "\xff\xff\xff\xff", Arrow, ""},
	{2, "\x00\x00\x10\x00\x00\x00", Arrow, ""}, // before 0.15: a length, and the offset of the first table
	{0, "FEA1\x00", "", "a Feather version 1 file; write it again as Arrow IPC"},
	{0, "\xd0\xcf\x11\xe0", "", "an old or an encrypted Excel workbook, or another Office file" + saveAsCSV},
	{30, "mimetypeapplication/vnd.oasis", "", "an OpenDocument workbook" + saveAsCSV},
	{30, "[Content_Types].xml", Workbook, ""},
	{30, "_rels/", Workbook, ""},
	{30, "docProps/", Workbook, ""},
	{30, "xl/", Workbook, ""},
	{0, zipMark, "", "a ZIP archive" + unpack},
	{0, "PK\x05\x06", "", "a ZIP archive" + unpack},
	{257, "ustar\x00", "", "a tar archive" + unpack},
	{257, "ustar  \x00", "", "a tar archive" + unpack},
	{4, "1AY&SY", "", "compressed with bzip2" + unpack},
	{0, "\xfd7zXZ\x00", "", "compressed with xz" + unpack},
	{0, "\x04\x22\x4d\x18", "", "compressed with LZ4" + unpack},
	{0, "7z\xbc\xaf\x27\x1c", "", "a 7-Zip archive" + unpack},
	{0, "Rar!\x1a\x07", "", "a RAR archive" + unpack},
	{0, "SQLite format 3\x00", "", "a SQLite database" + export},
	{8, "DUCK\x40\x00", "", "a DuckDB database" + export},
	{0, "Obj\x01", "", "an Avro file" + export},
	{0, "\x89HDF\r\n", "", "an HDF5 file" + export},
	{0, "\x93NUMPY", "", "a NumPy array" + export},
	{0, "%PDF-", "", "a PDF document" + export},
	{0, "<?xml ", "", "an XML document" + export},
	{0, "<!DOCTYPE ", "", "a web page" + export},
	{0, "<!doctype ", "", "a web page" + export},
	{0, "<html", "", "a web page" + export},
}

// foreign are the extensions of formats whose content does not say enough.
var foreign = map[string]string{
	".xlsb": "a binary Excel workbook" + saveAsCSV,
	".ods":  "an OpenDocument workbook" + saveAsCSV, ".numbers": "a Numbers workbook" + saveAsCSV,
	".orc": "an ORC file" + export, ".duckdb": "a DuckDB database" + export, ".dta": "a Stata file" + export,
	".sav": "an SPSS file" + export, ".sas7bdat": "a SAS file" + export,
}

var jsonStart = regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*[{\]])`)

// detectAll returns the one format of files. Want, unless empty, is the format
// that the query asked for.
func detectAll(env *flow.Env, files []format.File, want string) (string, error) {
	found := make([]string, len(files))
	err := fetch.Each(env, files, 64, func(i int) (err error) {
		found[i], err = detect(files[i], want)
		return err
	})
	if err != nil {
		return "", err
	}
	first := 0
	for i, name := range found {
		switch {
		case name == "":
		case want != "" && name != want:
			return "", fault.New(fault.Input, "the file is %s, not %s; use read_%s", titles[name], titles[want], name).In(files[i].Name, 0, "")
		case found[first] == "":
			first = i
		case name != found[first]:
			return "", fault.New(fault.Input, "the file is %s but %q is %s; read each format on its own, and put them together with UNION ALL",
				titles[name], files[first].Name, titles[found[first]]).In(files[i].Name, 0, "")
		}
	}
	return cmp.Or(found[first], CSV), nil
}

// detect returns the format of one file, or nothing if it is blank. A signature
// outranks want, which outranks the extension.
func detect(f format.File, want string) (string, error) {
	refuse := func(what string) error {
		return fault.New(fault.Unsupported, "cannot read this format: it is %s", what).In(f.Name, 0, "")
	}
	if what := foreign[strings.ToLower(filepath.Ext(f.Name))]; what != "" {
		return "", refuse(what)
	}
	claimed := cmp.Or(want, ByExtension(f.Name))
	if f.Remote && claimed == Parquet {
		return Parquet, nil // a look would cost a request, and its reader checks the other end
	}
	head, err := readHead(f)
	if err != nil {
		return "", err
	}
	name, refusal := byMark(head)
	if claimed == Workbook && bytes.HasPrefix(head, []byte(zipMark)) {
		return Workbook, nil // its parts may come in any order
	}
	if name == "" && refusal == "" {
		if name = claimed; IsBinary(name) {
			return name, nil // its reader says what is wrong
		}
		if head, err = text.Peek(f, headSize); err != nil {
			return "", err
		}
		var packed string
		if packed, refusal = byMark(head); packed != "" {
			refusal = "a compressed " + strings.TrimPrefix(titles[packed], "an ") + " file" + unpack
		}
	}
	switch {
	case refusal != "":
		return "", refuse(refusal)
	case name != "":
		return name, nil
	case len(bytes.TrimSpace(head)) == 0:
		return "", nil
	case jsonStart.Match(head):
		return JSON, nil
	}
	return CSV, nil
}

func byMark(head []byte) (name, refusal string) {
	isZip := bytes.HasPrefix(head, []byte(zipMark))
	for _, m := range marks {
		// Offset 30 is the name of a ZIP archive's first entry.
		if len(head) > m.at && bytes.HasPrefix(head[m.at:], []byte(m.bytes)) && (m.at != 30 || isZip) {
			return m.format, m.refusal
		}
	}
	return "", ""
}

func readHead(f format.File) ([]byte, error) {
	h, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer h.Close() //nolint:errcheck // it was only read
	head := make([]byte, headSize)
	n, err := h.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, objstore.Failure(f.Name, err)
	}
	return head[:n], nil
}
