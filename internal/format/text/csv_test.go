package text_test

import (
	"bytes"
	"compress/gzip"
	stdcsv "encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/klauspost/compress/zstd"

	"github.com/sumac/sumac/internal/flow"
)

func gzipped(s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(s))
	_ = w.Close()
	return b.String()
}

func zstded(s string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	return string(w.EncodeAll([]byte(s), nil))
}

func utf16ed(s string, bigEndian bool) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}

func TestSavedForms(t *testing.T) {
	const clean = "name,n\nZoë,1\nb,2\nc,4\n"
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	examples := map[string]example{}
	for notice, forms := range map[string]map[string]string{
		"": {
			"clean":               clean,
			"semicolons":          edit(",", ";"),
			"tabs":                edit(",", "\t"),
			"bars":                edit(",", "|"),
			"CRLF":                edit("\n", "\r\n"),
			"CR":                  edit("\n", "\r"),
			"CR CR LF":            edit("\n", "\r\r\n"),
			"mixed ends":          edit("1\n", "1\r\n", "2\n", "2\r"),
			"no last end":         strings.TrimSpace(clean),
			"BOM":                 "\ufeff" + clean,
			"blank lines":         "\n \n" + edit("1\n", "1\n\n  \n,\n , \n") + "\n,\n\n",
			"bare separators":     edit("1\n", "1\n,\n"),
			"spaces":              edit(",", " ,\t", "\n", " \n "),
			"quotes":              "\"name\",\"n\"\r\n\"Zoë\",\"1\"\r\n\"b\",2\r\nc,\"4\"",
			"spaces and quotes":   "\"name\", \"n\"\n \"Zoë\" , \"1\"\nb,2\nc,4\n",
			"trailing separators": edit("\n", ",\n"),
			"trailing in rows":    edit("1\n", "1,\n", "2\n", "2,\n", "4\n", "4,\n"),
			"trailing in header":  edit("n\n", "n,\n"),
			"sep line":            "sep=;\r\n" + edit(",", ";"),
			"remarks":             "# made by 5\" \"tools, inc\n#\n# a, b\n" + clean,
			"UTF-16LE":            utf16ed("\ufeff"+clean, false),
			"UTF-16BE":            utf16ed("\ufeff"+clean, true),
			"UTF-16 with no mark": utf16ed(clean, false),
			"gzip":                gzipped("\ufeff" + clean),
			"gzip in members":     gzipped(clean[:9]) + gzipped(clean[9:]),
			"zstd":                zstded(clean),
			"gzip of UTF-16":      gzipped(utf16ed("\ufeff"+clean, false)),
		},
		"line 2...Windows-1252": {"Windows-1252": edit("ë", "\xeb")},
		"title...skip = 0": {
			"title":          "Sales\n" + clean,
			"title apart":    "Sales, March, 2025\n\n" + clean,
			"padded title":   "Sales,\n,\n" + clean,
			"details":        "Report\nExported,2025-03-04\nBy,someone\n\n" + clean,
			"details, wide":  "Exported,2025-03-04\nBy,someone\n\n" + clean,
			"title and tabs": "Sales, March\n" + edit(",", "\t"),
		},
	} {
		for name, in := range forms {
			examples[name] = example{in: in, schema: "name VARCHAR, n BIGINT", rows: "Zoë|1 / b|2 / c|4", notice: notice}
		}
	}
	check(t, false, examples)
}

func TestLayouts(t *testing.T) {
	check(t, false, map[string]example{
		"empty":             {in: ""},
		"only blank":        {in: "\n ,\n"},
		"only a header":     {in: "a,b", schema: "a NULL, b NULL"},
		"no header":         {in: "a;1,5\na;2,25\n", schema: "column0 VARCHAR, column1 DECIMAL(38,2)", rows: "a|1.50 / a|2.25", notice: "header = true"},
		"no header, one":    {in: "1\n2\n", schema: "column0 BIGINT", rows: "1 / 2", notice: "header = true"},
		"header given":      {in: "a,1\nb,2\n", options: with(option("header", true)), schema: "a VARCHAR, 1 BIGINT", rows: "b|2"},
		"header denied":     {in: "a,b\nc,d\n", options: with(option("header", false)), rows: "a|b / c|d"},
		"years":             {in: "land,2019,2020\nFR,1,2\nDE,3,4\n", schema: "land VARCHAR, 2019 BIGINT, 2020 BIGINT", rows: "FR|1|2 / DE|3|4"},
		"names":             {in: ",a,A, b \n0,1,2,3\n", schema: "column0 BIGINT, a BIGINT, A_1 BIGINT, b BIGINT", rows: "0|1|2|3"},
		"unnamed last":      {in: "a,b,\n1,2,3\n", schema: "a BIGINT, b BIGINT, column2 BIGINT", rows: "1|2|3"},
		"header with #":     {in: "#,name\n1,a\n2,b\n", schema: "# BIGINT, name VARCHAR", rows: "1|a / 2|b"},
		"words with #":      {in: "#tag,name\nx,a\n", schema: "#tag VARCHAR, name VARCHAR", rows: "x|a"},
		"rows with #":       {in: "# orders\n#id;n\n#1;5\n#2;6\n", schema: "#id VARCHAR, n BIGINT", rows: "#1|5 / #2|6"},
		"first rows with #": {in: "#1,3\n#2,4\nb,2\n", rows: "#1|3 / #2|4 / b|2", notice: "header = true"},
		"settings with #":   {in: "#device,x\n#rate,100\nt,v\n1,2\n", schema: "t BIGINT, v BIGINT", rows: "1|2"},
		"perhaps a remark":  {in: "# of items,name\nmany,a\nfew,b\n", rows: "few|b", notice: "line 1...skip = 0"},
		"group names":       {in: "Who,,What,\na,b,c,d\nx,y,1,2\n", schema: "a VARCHAR, b VARCHAR, c BIGINT, d BIGINT", rows: "x|y|1|2", notice: "line 2...title"},
		"one column":        {in: "x\n1\n\n \n2\n\n\n", rows: "1 / NULL / NULL / 2"},
		"one column, comma": {in: "x\n1,5\n2,25\n3\n", rows: "1.50 / 2.25 / 3.00"},
		"one column, bars":  {in: "tags\na|b\nc|d\n", schema: "tags VARCHAR", rows: "a|b / c|d"},
		"one column, title": {in: "My numbers\n\nx\n1\n2\n", schema: "x BIGINT", rows: "1 / 2", notice: "title"},
		"comma in title":    {in: "Sales, March\nk\tv\na\t1,5\nb\t2,5\n", rows: "a|1.5 / b|2.5", notice: "title"},
		"bars in values":    {in: "k,tags\n1,a|b\n2,c|d\n", rows: "1|a|b / 2|c|d"},
		"quoting":           {in: "a,b\n\"x,\"\"y\"\"\r\nz\",\"\"\"\"\n\" p \",\"\"\n", rows: "x,\"y\"\r\nz|\" /  p |"},
		"inches":            {in: "a,b\n5\" pipe,1\n\"x\ny\",2\n6\",3\n", rows: "5\" pipe|1 / x\ny|2 / 6\"|3"},
		"no quotes":         {in: "a\tb\n\"x\" y\t\"\n", options: with(option("quote", "")), rows: "\"x\" y|\""},
		"no trim":           {in: "a,b\n x , 1\n", options: with(option("trim", false)), rows: " x |1"},
		"delim":             {in: "a b\n1 2\n", options: with(option("delim", " ")), rows: "1|2"},
		"long delim":        {in: "a::b::c::\n::::\nx:y::\"::\"::1::\n:::2:: 3\n", options: with(option("delim", "::")), rows: "x:y|::|1 / NULL|:2|3"},
		"spaced delim":      {in: "a | b\n\"x\" | 1|2\n | y\n", options: with(option("delim", " | ")), rows: "x|1|2 / NULL|y"},
		"delim of letters":  {in: "a§xb\nx\n§§x2\n", options: with(option("delim", "§x"), option("null_padding", true)), rows: "x|NULL / §|2"},
		"long delim, total": {in: "k||x\na||1\nb||2\nTotal||3\n", options: with(option("delim", "||")), err: "skip_footer"},
		"long delim, short": {in: "k||x\na||1\nb|2\n", options: with(option("delim", "||")), err: "line 3...'||' as the separator"},
		"skip":              {in: "x,y\n\"\na,b\n1,2\n", options: with(option("skip", 2)), schema: "a BIGINT, b BIGINT", rows: "1|2"},
		"skip all":          {in: "a\n1\n", options: with(option("skip", 5))},
		"comment":           {in: "% \"\na,b\n1,\"\n%\"\n%,\"\n2,%\n", options: with(option("comment", "%")), rows: "1|\n% / 2|%"},
		"footer":            {in: "a,b\n1,2\n3,4\n\nend \"of\n\nreport\n\n", options: with(option("skip_footer", 2)), rows: "1|2 / 3|4"},
		"encoding":          {in: "a\n\xe4\xe0\n", options: with(option("encoding", "windows-1251")), rows: "да"},
		"euro byte":         {in: "k;x\na;1,5\xa0\x80\n", rows: "a|1.5", notice: "Windows-1252"},
		"unused bytes":      {in: "a,b\n\xe9,1\n", columns: []string{"b"}, rows: "1"},
		"not UTF-8":         {in: "a\nx\n\xe9\n", options: with(option("encoding", "UTF-8")), err: `line 3, column "a"...UTF-8`},
		"bad encoding":      {in: "a\n", options: with(option("encoding", "klingon")), err: "encoding must be"},
		"bad option":        {in: "a\n", options: with(option("delimm", ";")), err: `"delimm"..."delim"`},
		"bad delim":         {in: "a\n", options: with(option("delim", "")), err: "delim must be"},

		"total":         {in: "k,x\na,1.5\nb,2\nTotal,3.50\n\n", columns: []string{}, err: `line 4, column "x"...skip_footer = 1`},
		"total, comma":  {in: "d;k;x\n1;a;1.000,5\n2;b;2\n;Grand total:;1.002,5", err: "skip_footer"},
		"subtotals":     {in: "k,x\na,1\nSubtotal,1\nb,2\nSubtotal,2\nTOTAL,3\n", err: "skip_footer"},
		"total skipped": {in: "k,x\na,1\nb,2\nTotal,3\n", options: with(option("skip_footer", 1)), rows: "a|1 / b|2"},
		"total kept":    {in: "k,x\na,1\nb,2\nTotal,3\n", options: with(option("skip_footer", 0)), rows: "a|1 / b|2 / Total|3"},
		"not a total":   {in: "k,x\nShell,1\nBP,2\nTotal,7\n", rows: "Shell|1 / BP|2 / Total|7", notice: "line 4...skip_footer"},
		"same year":     {in: "k,y,x\nShell,2020,1\nTotal,2020,7\n", rows: "Shell|2020|1 / Total|2020|7", notice: "skip_footer"},
	})
}

func TestMalformed(t *testing.T) {
	skipping := with(option("ignore_errors", true))
	many := pastSample("a,\"b\nc\"\n")
	check(t, false, map[string]example{
		"short row":        {in: "a,b\n1,2\n3\n4,5,6\n", columns: []string{}, err: "f0, line 3:...2 fields...found 1...ignore_errors"},
		"long row":         {in: "a,b\r\n1,2\r\n3,4,5\r\n6\r\n", err: "line 3:...found 3"},
		"extra empty":      {in: "a,b\n1,2\n1,2\n3,4,\n", err: "line 4:"},
		"all long":         {in: "a,b\n1,2,3\n4,5,6\n", err: "line 2:"},
		"all long words":   {in: "a,b\nx,y,z\nu,v,w\n", err: "line 2:"},
		"all short":        {in: "a,b,c\n1,2\n3,4\n", err: "line 2:"},
		"all single":       {in: "a;b\n1\n2\n3\n", err: "line 2:"},
		"one column":       {in: "a\n1\n2\n3,4\n", err: "line 4:"},
		"late extra":       {in: "a,b\n" + pastSample("1,2,\n") + "1,2,3\n", err: "line 28002:"},
		"earliest":         {in: "a,b\n" + many + "1\n" + many + "1,2,3\n", err: "line 35002:"},
		"after a retype":   {in: "a,b\n" + pastSample("1,2\n") + "x,2\n" + many + "1\n", err: "line 70003:"},
		"second file":      {in: "a,b\n1,2\n<next>a,b\n1,2\n1,2\n3\n", err: "f1, line 4:"},
		"unclosed":         {in: "a,b\n1,2\n3,\"x\n4,5\n", err: `line 3, column "b"...not closed`},
		"closed by other":  {in: "a,b\n1,2\n3,\"x\n4,\"y\"\n", columns: []string{"a"}, err: "line 3...not closed"},
		"unclosed header":  {in: "\"a,b\n1,2\n", err: "line 1...not closed"},
		"after the quote":  {in: "a,b\n1,2\n3,\"x\"y\n", err: "line 3...quote = ''"},
		"skipped":          {in: "a,b\n1,2\n3\n4,\"x\n5,6\n7,\"8\"\n9,\"\n", options: skipping, rows: "1|2 / 5|6 / 7|8", notice: "line 3:...3 malformed rows"},
		"half a character": {in: utf16ed("a\n1\n", false) + "2", err: "f0...cut short"},
		"binary":           {in: "\x7fELF\x02\x01\x00\x00\n", err: "f0...not a text file"},
		"too wide":         {in: strings.Repeat("a,", 20_000) + "a\n", err: "20,000"},
	})
}

func TestDamagedStreams(t *testing.T) {
	var b strings.Builder
	for i := range 300 {
		fmt.Fprintf(&b, "%d,%d\n", i, i*i)
	}
	clean := "a,b\n" + b.String()
	want := show(job{files: []string{clean}}.run(t).rows)
	for _, whole := range []string{gzipped(clean), zstded(clean)} {
		for i := 4; i < len(whole); i += 13 {
			if o := (job{files: []string{whole[:i]}}).run(t); o.err == nil || !strings.HasPrefix(o.err.Error(), "f0") {
				t.Errorf("cut at %d: error %v", i, o.err)
			}
			flipped := whole[:i] + string([]byte{whole[i] ^ 4}) + whole[i+1:]
			if o := (job{files: []string{flipped}}).run(t); o.err == nil && show(o.rows) != want {
				t.Errorf("a flip at %d went unnoticed", i)
			}
		}
	}
}

func TestLargeStreams(t *testing.T) {
	var b strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&b, "%d,\"%d\n\"\n", i, i*i)
	}
	plain := "a,b\n" + b.String() + "0.5,\n"
	for _, count := range []int{1, 2, 12} {
		want := show(job{files: slices.Repeat([]string{plain}, count)}.run(t).rows)
		for _, packed := range []string{gzipped(plain), zstded(plain), utf16ed(plain, true)} {
			o := job{files: slices.Repeat([]string{packed}, count), threads: 3, tuning: flow.Tuning{MorselRows: 300}}.run(t)
			if len(o.rows) != 3001*count || show(o.rows) != want {
				t.Errorf("%d files starting %.4q: %d rows, error %v", count, packed, len(o.rows), o.err)
			}
		}
	}
}

func TestRecordLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("reads records of 64 MiB")
	}
	long := strings.Repeat("x", 65<<20)
	for _, j := range []job{
		{files: []string{"a,b\n" + pastSample("1,2\n") + "3,\"" + long}},
		{files: []string{pastSample("{\"a\":1}\n") + "{\"a\":\"" + long + "\"}"}, json: true},
	} {
		j.threads = 2
		if o := j.run(t); o.err == nil || !mentions(o.err.Error(), "f0, line...64 MiB") {
			t.Errorf("error %v", o.err)
		}
	}
	o := job{files: []string{"a,b\n1,\"" + long[:3<<20] + "\"\n2,y\n"}, threads: 2}.run(t)
	if len(o.rows) != 2 || len(o.rows[0][1].Text) != 3<<20 {
		t.Errorf("a long field gave %d rows, error %v", len(o.rows), o.err)
	}
}

func TestQuotedLineEndsInBoundedMemory(t *testing.T) {
	const row, count = "a,\"first\nb,second,100\nthird\",1\n", 400_000
	in := "k,note,n\n" + strings.Repeat(row, count)
	o := job{files: []string{in}, columns: []string{}, threads: 4}.run(t)
	if len(o.rows) != count || o.peak > int64(len(in))/4 {
		t.Errorf("%d rows in %d bytes; error %v", len(o.rows), o.peak, o.err)
	}
}

// agreeWithStandardLibrary holds a body of three columns against encoding/csv.
func agreeWithStandardLibrary(t *testing.T, body string, morsel int) {
	in := "a,b,c\n" + body
	options := with(option("all_varchar", true), option("trim", false), option("delim", ","), option("header", true), option("skip", 0))
	whole := job{files: []string{in}, options: options}.run(t)
	split := job{files: []string{in}, options: options, threads: 3, tuning: flow.Tuning{MorselRows: morsel}}.run(t)
	if fmt.Sprint(whole.err) != fmt.Sprint(split.err) || whole.err == nil && show(whole.rows) != show(split.rows) {
		t.Fatalf("%q: whole gives %q, %v; split by %d gives %q, %v", in, show(whole.rows), whole.err, morsel, show(split.rows), split.err)
	}
	// encoding/csv knows neither lone CRs, other encodings nor totals.
	records, err := stdcsv.NewReader(strings.NewReader(in)).ReadAll()
	unix := strings.NewReplacer("\r\n", "\n")
	if err != nil || strings.Contains(unix.Replace(in), "\r") || strings.ToValidUTF8(in, "") != in || split.err != nil && strings.Contains(split.err.Error(), "counted twice") {
		return
	}
	var got [][]string
	for _, row := range split.rows {
		got = append(got, []string{unix.Replace(row[0].Text), unix.Replace(row[1].Text), unix.Replace(row[2].Text)})
	}
	blank := func(record []string) bool { return strings.Trim(strings.Join(record, ""), " \t") == "" }
	if split.err != nil || !slices.EqualFunc(slices.DeleteFunc(got, blank), slices.DeleteFunc(records[1:], blank), slices.Equal) {
		t.Fatalf("%q: got %q, error %v", in, got, split.err)
	}
}

func TestAgainstStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", "12", " ", "a longer run of plain text", "\n", ",", "\"", "\n\n"}
	for range 400 {
		var b strings.Builder
		w := stdcsv.NewWriter(&b)
		w.UseCRLF = random.IntN(2) == 0
		kinds := 1 + random.IntN(len(pieces))
		for range random.IntN(200) {
			record := make([]string, 3)
			for range random.IntN(8) {
				record[random.IntN(3)] += pieces[random.IntN(kinds)]
			}
			_ = w.Write(record)
		}
		w.Flush()
		body := b.String()
		if at := random.IntN(len(body) + 1); random.IntN(3) == 0 {
			body = body[:at] + pieces[random.IntN(len(pieces))] + body[at:]
		}
		agreeWithStandardLibrary(t, body, 1+random.IntN(100))
	}
}

func FuzzCSVSplits(f *testing.F) {
	f.Add("1,\"x\n\"\"y\",3\r\n,,\n4,5,\"\"", uint8(1))
	f.Add("00\n000000", uint8(1))
	f.Add("1,5\",3\n \"a\" ,\"b\"c,d\n", uint8(3))
	f.Fuzz(func(t *testing.T, body string, morsel uint8) { agreeWithStandardLibrary(t, body, 1+int(morsel)) })
}

// sameHoweverSplit demands one outcome, and no panic, from any input.
func sameHoweverSplit(t *testing.T, j job, morsel uint8) {
	whole := j.run(t)
	j.threads, j.tuning = 3, flow.Tuning{MorselRows: 1 + int(morsel), BatchRows: 1 + int(morsel)/2}
	split := j.run(t)
	if fmt.Sprint(whole.err) != fmt.Sprint(split.err) || whole.err == nil && (whole.schema != split.schema || show(whole.rows) != show(split.rows)) {
		t.Fatalf("%q: whole gives %s: %q, %v; split gives %s: %q, %v", j.files, whole.schema, show(whole.rows), whole.err, split.schema, show(split.rows), split.err)
	}
}

func FuzzCSV(f *testing.F) {
	f.Add("Title\n\nk;x;d\na;1.250,5 €;03/04/2025\n\"b\";(2);25.03.2025 10:00\nTotal;1248,5;\n", uint8(0))
	f.Add("sep=|\n# x\na|b|\r1e3|true|\rNA|\"\n\xe9\"|\r", uint8(1))
	f.Add("x\n1.5\n\n-12345678.12345678\n", uint8(2))
	f.Fuzz(func(t *testing.T, in string, morsel uint8) {
		sameHoweverSplit(t, job{files: []string{in}, options: with(option("ignore_errors", morsel&1 == 1), option("skip_footer", int(morsel>>6)))}, morsel&63)
	})
}

func TestAnyInputReadsOneWay(t *testing.T) {
	for isJSON, pieces := range map[bool][]string{
		false: {"a,b\n", "1,2\n", "1", "0", ",", ",", ";", "\t", "\n", "\n", "\r", "\"", "\"\"", " ", "#", ".", "-", "NA", "Total", "sep=", "\xe9", "03/04/2025", "\x00"},
		true:  {"{\"a\":1}\n", "{\"a\":1}\n", "{\"b\":{\"c\":\"x\"}}", "{\"b\":", "{", "}", "}\n", "[", "]", ",", "\n", "\"", "\\", "null", "1.5", "\"A\":"},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		for range 600 {
			var in strings.Builder
			for range random.IntN(25) {
				in.WriteString(pieces[random.IntN(1+random.IntN(len(pieces)))])
			}
			j := job{json: isJSON, files: []string{"["[:random.IntN(8)/7] + in.String()}, options: with(option("ignore_errors", random.IntN(2) == 0))}
			if !isJSON && random.IntN(4) == 0 {
				j.options = append(j.options, option("skip_footer", random.IntN(3)), option("comment", "#"))
			}
			sameHoweverSplit(t, j, uint8(random.IntN(6)))
		}
	}
}
