package xlsx

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sumac/sumac"
)

// workbooks is a database that keeps its notices, and a folder that SQL calls DIR.
type workbooks struct {
	*testing.T
	db      *sumac.DB
	dir     string
	notices string
}

func start(t *testing.T, options ...sumac.Option) *workbooks {
	s := &workbooks{T: t, dir: t.TempDir()}
	var err error
	s.db, err = sumac.Open(append(options, WithWorkbooks(), sumac.WithNotices(func(m string) { s.notices += m + "\n" }))...)
	s.must(err)
	t.Cleanup(func() { _ = s.db.Close() })
	return s
}

func (s *workbooks) must(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

func (s *workbooks) run(sql string) (string, error) {
	s.notices = ""
	rows, err := s.db.Query(s.Context(), strings.ReplaceAll(sql, "DIR", s.dir))
	if err != nil || len(rows.Columns()) == 0 {
		return "", err
	}
	var out strings.Builder
	err = rows.Write(&out, sumac.Output{})
	return strings.TrimSpace(out.String()), err
}

func (s *workbooks) want(sql, text string, notices ...string) {
	s.Helper()
	if got, err := s.run(sql); got != text || err != nil {
		s.Errorf("%s: got %v\n%s\nwant\n%s", sql, err, got, text)
	}
	for _, notice := range notices {
		if !strings.Contains(s.notices, notice) {
			s.Errorf("%s: no notice with %q in %q", sql, notice, s.notices)
		}
	}
}

func (s *workbooks) fails(sql string, parts ...string) {
	s.Helper()
	_, err := s.run(sql)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			s.Errorf("%s: got %v, want an error with %q", sql, err, part)
		}
	}
}

func (s *workbooks) openpyxl(args ...string) string {
	s.Helper()
	python := os.Getenv("SUMAC_TEST_PYTHON")
	if python == "" {
		s.Skip("set SUMAC_TEST_PYTHON to a Python interpreter that has openpyxl")
	}
	out, err := exec.CommandContext(s.Context(), python, append([]string{"testdata/oracle.py"}, args...)...).CombinedOutput()
	if err != nil {
		s.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestReadsWhatOpenpyxlWrites(t *testing.T) {
	s := start(t)
	s.openpyxl("write", s.dir)
	for _, name := range []string{"1900", "1904", "iso"} {
		s.want("SELECT *, typeof(day) AS a, typeof(clock) AS b, epoch(took) AS seconds FROM 'DIR/"+name+".xlsx'", "day,at,clock,took,a,b,seconds\n"+
			"2024-02-29,2025-01-02 03:04:05.678,23:59:59,36:30:00,DATE,TIME,131400\n1904-03-01,1999-12-31 00:00:00,00:00:00,00:01:00,DATE,TIME,60")
		if s.notices != "" {
			t.Errorf("a clean sheet gave %q", s.notices)
		}
	}
	s.fails("SELECT sum(amount) FROM 'DIR/report.xlsx'", "report.xlsx", "Total", "skip_footer")
	const sales = "shop,code,zip,amount,open\n" + `"The ""Corner"", Ltd",0012,00501,0.3,true` + "\n\"two\nlines\",12E3,99501,3.3,false\nplain,77,02134,1000000.0,"
	s.want("FROM read_xlsx('DIR/report.xlsx', skip_footer = 1)", sales, `the sheet "Sales", one of 4`)
	s.want("FROM read_xlsx('DIR/report.xlsx', sheet = 'sales', range = 'B3:F7')", sales)
	s.want("SELECT sum(column0) AS s FROM read_xlsx('DIR/report.xlsx', sheet = 2, range = 'E4:F5', header = false)", "s\n3.6")

	const broken = " FROM read_xlsx('DIR/report.xlsx', sheet = 'Broken'"
	s.fails("SELECT sum(ratio)"+broken+")", "#DIV/0!", "line 3")
	s.want("SELECT sum(lookup) AS a, sum(pending) AS b, typeof(min(id)) AS c"+broken+")", "a,b,c\n2,5,VARCHAR",
		"Broken!B2 holds the error #N/A (2 such", "formula in Broken!C2 has no saved value")
	s.want("SELECT sum(ratio) AS a, sum(id) AS b"+broken+", nullstr = '#DIV/0!', types = {'id': 'INTEGER'})", "a,b\n1.5,2003")
	s.fails("SELECT sum(id)"+broken+")", "stored as text")
	s.want("SELECT length(shop) AS n FROM read_xlsx('DIR/report.xlsx', range = 'B3:C5', trim = false)", "n\n17\n10")
	s.fails("FROM read_xlsx('DIR/report.xlsx', sheet = 'Costs')", `no sheet "Costs"`, `"Sales"`)
	s.fails("FROM read_xlsx('DIR/report.xlsx', sheet = 'Empty')", "no cells")
	s.fails("FROM read_xlsx('DIR/report.xlsx', range = 'C3:A9')", "range")
	s.fails("FROM read_xlsx('DIR/report.xlsx', shet = 1)", `"sheet"`)
	s.fails("FROM read_csv('DIR/report.xlsx')", "use read_xlsx")
	s.want("SELECT count(*) AS n FROM 'DIR/19*.xlsx'", "n\n4")
}

const typedRows = `FROM (VALUES
	('=1+1 is a long formula', 12.50, 7, 0.1::DOUBLE, DATE '2024-02-29', TIMESTAMP '2025-01-02 03:04:05.678', TIME '12:30:00', INTERVAL 36 HOUR, true),
	('<a & "b">', -0.01, 9007199254740993, 'NaN', DATE '1899-01-01', TIMESTAMP '2025-01-02 03:04:05.678901', NULL, NULL, false)
	) t(s, money, n, x, day, "at", clock, took, ok)`

func TestOpenpyxlReadsOurs(t *testing.T) {
	s := start(t)
	s.want("COPY ("+typedRows+") TO 'DIR/out.xlsx' (SHEET 'Q1 & Q2')", "", "cannot hold 9007199254740993", "cannot hold NaN", "cannot hold 1899-01-01", "from cell F3")
	const want = `s:s|s:money|s:n|s:x|s:day|s:at|s:clock|s:took|s:ok
s:=1+1 is a long formula|n:12.5|n:7|n:0.1|d:2024-02-29 00:00:00|d:2025-01-02 03:04:05.678000|d:12:30:00|d:1 day, 12:00:00|b:True
s:<a & "b">|n:-0.01|s:9007199254740993|s:NaN|s:1899-01-01|s:2025-01-02 03:04:05.678901|n:None|n:None|b:False
Q1 & Q2 A2 True 0.00 25.0
`
	if got := s.openpyxl("dump", filepath.Join(s.dir, "out.xlsx")); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestTextCellsWithPoints(t *testing.T) {
	s := start(t)
	s.want("COPY (FROM (VALUES ('1.1', '12.50', '0.5', '1'), ('1.10', '3.00', '2.25', '1.0')) t(section, fixed, short, version)) TO 'DIR/f.xlsx'", "")
	s.want("SELECT list(section) AS a, sum(fixed) AS b, sum(short) AS c, count(DISTINCT version) AS d FROM 'DIR/f.xlsx'", "a,b,c,d\n\"[1.1, 1.10]\",15.50,2.75,2")
}

func TestTextCellsWithMarks(t *testing.T) {
	s := start(t)
	s.want(`COPY (FROM (VALUES ('1,250', '(1)', '12 345', '$1,250', '1.250,50', 1.125, TIME '01:02:03.5'), ('2,500', '(2)', '1 234', '$3', '0,25', 2, NULL))
		t(grouped, note, zip, pay, euros, n, clock)) TO 'DIR/f.xlsx'`, "")
	s.want("SELECT min(grouped) AS a, min(note) AS b, max(zip) AS c, sum(pay) AS d, sum(n) AS e FROM 'DIR/f.xlsx'", "a,b,c,d,e\n\"1,250\",(1),12 345,1253,3.125")
	s.fails("SELECT sum(euros) FROM 'DIR/f.xlsx'", "1.250,50", "decimal_separator")
	s.want("SELECT sum(grouped) AS a, sum(euros) AS b, sum(n) AS c, min(clock) AS d FROM read_xlsx('DIR/f.xlsx', decimal_separator = ',')", "a,b,c,d\n3.750,1250.75,3.125,01:02:03.5")
	s.fails("FROM read_xlsx('DIR/f.xlsx', decimal_separator = ';')", "'.' or ','")
}

func TestRoundTrip(t *testing.T) {
	s := start(t)
	const odd = "SELECT chr(27) || '_x0041_' || chr(13) || chr(10) || 'é😀' AS s, range AS n, range::VARCHAR AS code FROM range(5000)"
	var first []byte
	for i, query := range []string{typedRows, odd} {
		want, err := s.run(query)
		s.must(err)
		s.want("COPY ("+query+") TO 'DIR/out.xlsx'", "")
		s.want("FROM 'DIR/out.xlsx'", want)
		if first, err = os.ReadFile(filepath.Join(s.dir, "out.xlsx")); err != nil {
			t.Fatal(i, err)
		}
	}
	s.want("SELECT typeof(n) AS n, typeof(code) AS code FROM 'DIR' LIMIT 1", "n,code\nBIGINT,VARCHAR")
	other := start(t, sumac.WithThreads(5), sumac.WithMemory(16<<20))
	other.want("COPY ("+odd+") TO 'DIR/out.xlsx'", "")
	if again, _ := os.ReadFile(filepath.Join(other.dir, "out.xlsx")); !bytes.Equal(first, again) {
		t.Error("other threads gave other bytes")
	}

	s.fails("COPY (SELECT repeat('x', 32768) AS s) TO 'DIR/bad.xlsx'", `"s"`, "32,767")
	s.fails("COPY (SELECT NULL AS n FROM range(1048576)) TO 'DIR/bad.xlsx'", "1,048,576 rows")
	s.fails("COPY (SELECT 1) TO 'DIR/bad.xlsx' (SHEET 'a/b')", "name of a sheet")
	if left, _ := os.ReadDir(s.dir); len(left) != 1 {
		t.Errorf("the failures left %v", left)
	}
}

// withSheet writes a workbook of ours with other cells, which claims a size unless that is 0.
func (s *workbooks) withSheet(cells string, size uint64) []byte {
	s.want("COPY (SELECT 1) TO 'DIR/f.xlsx'", "")
	path := filepath.Join(s.dir, "f.xlsx")
	in, err := zip.OpenReader(path)
	s.must(err)
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range in.File[:len(in.File)-1] {
		s.must(w.Copy(f))
	}
	create := map[bool]func(*zip.FileHeader) (io.Writer, error){false: w.CreateHeader, true: w.CreateRaw}[size > 0]
	sheet, err := create(&zip.FileHeader{Name: in.File[len(in.File)-1].Name, UncompressedSize64: size})
	s.must(err)
	_, err = io.WriteString(sheet, "<x:worksheet><x:sheetData>"+cells+"</x:sheetData></x:worksheet>")
	s.must(err, w.Close(), in.Close(), os.WriteFile(path, out.Bytes(), 0o600))
	return out.Bytes()
}

func TestCellsAsOtherProgramsWriteThem(t *testing.T) {
	s := start(t)
	const header = `<row><c t="inlineStr"><is><r><t>to</t></r><r><t>tal</t></r><rPh><t>guide</t></rPh></is></c><c t="str"><f>"d"</f><v>d</v></c></row>`
	data := s.withSheet(header+`<row><c><f>1+1</f><v>2.0000000000000004</v></c><c s="3"><v>59</v></c></row><row r="4"><c r="A4"><v>1.5E+3</v></c><c s="3"><v>61</v></c></row>`, 0)
	s.want("FROM 'DIR/f.xlsx'", "total,d\n2,1900-02-28\n1500,1900-03-01")

	for at := 0; at < len(data); at += 7 {
		damaged := bytes.Clone(data)
		damaged[at] ^= 1 << (at % 8)
		s.must(os.WriteFile(filepath.Join(s.dir, "g.xlsx"), damaged, 0o600))
		var e *sumac.Error
		if got, err := s.run("FROM 'DIR/g.xlsx'"); err == nil && !strings.HasSuffix(got, "\n1500,1900-03-01") || err != nil && (!errors.As(err, &e) || !strings.HasSuffix(e.File, "g.xlsx")) {
			t.Errorf("byte %d: got %q, %v", at, got, err)
		}
	}
	for cells, want := range map[string]string{
		`<row r="2"/><row r="1"/>`:                          "out of order",
		`<row><c r="XFE1"><v>1</v></c></row>`:               "outside a sheet",
		`<row><c t="s"><v>7</v></c></row>`:                  "cell A1",
		`<row><c><v>seven</v></c></row>`:                    "not a number",
		`<row><c><v>` + strings.Repeat("1", 2<<20) + `</v>`: "1 MiB",
	} {
		s.withSheet(cells, 0)
		s.fails("FROM 'DIR/f.xlsx'", "f.xlsx", want)
	}
	s.withSheet(header, 3<<30)
	s.fails("FROM 'DIR/f.xlsx'", "limit of 2 GiB")
	s.must(os.WriteFile(filepath.Join(s.dir, "f.xlsx"), data[:len(data)/2], 0o600))
	s.fails("FROM 'DIR/f.xlsx'", "cut short")
}
