package workbook

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"
	"github.com/rivo/uniseg"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/zone"
)

// blockSize is also how many rows decide the widths of the columns.
var blockSize = typed.Size{Rows: 4096, Bytes: 1 << 20}

// The styles of written cells. That of a decimal is decimalStyle plus its scale.
const (
	plainStyle = iota
	headerStyle
	literalStyle // text that must not become a formula when it is edited
	dateStyle
	timestampStyle
	timeStyle
	elapsedStyle
	decimalStyle
	mostScale = 30 // that a format can show
)

// NewSink returns a sink that writes a workbook of one sheet to w.
func NewSink(env *flow.Env, w io.Writer, schema []types.Field, options format.WriteOptions) (format.Sink, error) {
	name := cmp.Or(options.Sheet, "Sheet1")
	switch {
	case options.Compression != "":
		return nil, fault.New(fault.Unsupported, "a workbook has no choice of compression")
	case len(schema) > maxColumns:
		return nil, fault.New(fault.Limit, "a sheet holds %d columns, and the result has %d", maxColumns, len(schema))
	case len(utf16.Encode([]rune(name))) > 31 || strings.ContainsAny(name, `:\/?*[]`) || strings.Trim(name, "'") != name || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }):
		return nil, fault.New(fault.Value, `the name of a sheet has at most 31 characters, none of : \ / ? * [ ], and no ' at either end`)
	}
	s := &writer{env: env, archive: zip.NewWriter(w), schema: schema, name: name, header: !options.NoHeader, noticed: make([]bool, len(schema))}
	s.archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	return typed.NewSink(env, schema, blockSize, s), nil
}

type writer struct {
	env       *flow.Env
	archive   *zip.Writer
	sheet     io.Writer // nil until the first block
	schema    []types.Field
	name      string
	header    bool
	row       int
	noticed   []bool // by column
	out, text []byte
}

// part starts a file of the archive. Its time is fixed, so that the bytes are.
func (w *writer) part(name, start string) (io.Writer, error) {
	out, err := w.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)})
	if err == nil {
		_, err = io.WriteString(out, `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>`+"\n"+start)
	}
	return out, err
}

const (
	schemas       = "http://schemas.openxmlformats.org/"
	mainSpace     = `xmlns="` + schemas + `spreadsheetml/2006/main"`
	relationKinds = schemas + "officeDocument/2006/relationships"
	relationsTag  = `<Relationships xmlns="` + schemas + `package/2006/relationships">`
	mediaTypes    = "application/vnd.openxmlformats-"
)

// begin writes all that comes before the rows. Cols are the first of those, if any.
func (w *writer) begin(cols []*vec.Vector) (err error) {
	override := func(part, kind string) string {
		return `<Override PartName="/xl/` + part + `.xml" ContentType="` + mediaTypes + `officedocument.spreadsheetml.` + kind + `+xml"/>`
	}
	relation := func(id, kind, target string) string {
		return `<Relationship Id="` + id + `" Type="` + relationKinds + "/" + kind + `" Target="` + target + `"/>`
	}
	for _, p := range [][2]string{
		{"[Content_Types].xml", `<Types xmlns="` + schemas + `package/2006/content-types"><Default Extension="rels" ContentType="` + mediaTypes +
			`package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>` +
			override("workbook", "sheet.main") + override("worksheets/sheet1", "worksheet") + override("styles", "styles") + `</Types>`},
		{"_rels/.rels", relationsTag + relation("rId1", "officeDocument", "xl/workbook.xml") + `</Relationships>`},
		{"xl/_rels/workbook.xml.rels", relationsTag + relation("rId1", "worksheet", "worksheets/sheet1.xml") + relation("rId2", "styles", "styles.xml") + `</Relationships>`},
		{"xl/workbook.xml", `<workbook ` + mainSpace + ` xmlns:r="` + relationKinds + `"><bookViews><workbookView/></bookViews><sheets><sheet name="` +
			string(appendEscaped(nil, []byte(w.name))) + `" sheetId="1" r:id="rId1"/></sheets></workbook>`},
		{"xl/styles.xml", styleSheet()},
	} {
		if _, err := w.part(p[0], p[1]); err != nil {
			return err
		}
	}
	if w.sheet, err = w.part("xl/worksheets/sheet1.xml", `<worksheet `+mainSpace+`>`); err != nil {
		return err
	}
	if w.header {
		w.out = append(w.out, `<sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>`...)
	}
	w.out = append(w.out, "<cols>"...)
	for c, field := range w.schema {
		// A number that is too wide for its column shows as ####, so there is room to grow.
		const least, most, margin = 8, 60, 3
		width := max(least, uniseg.StringWidth(field.Name))
		for i := 0; cols != nil && i < cols[c].Len && width < most; i++ {
			if w.text = vec.AppendText(w.text[:0], cols[c], i); len(w.text) > width {
				width = max(width, uniseg.StringWidth(string(w.text[:min(len(w.text), 4*most)])))
			}
		}
		w.out = fmt.Appendf(w.out, `<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, c+1, min(width, most)+margin)
	}
	if w.out = append(w.out, "</cols><sheetData>"...); !w.header {
		return nil
	}
	return w.writeRow(func(c int) error { return w.textCell(c, []byte(w.schema[c].Name), headerStyle) })
}

func styleSheet() string {
	formats := []string{`yyyy\-mm\-dd`, `yyyy\-mm\-dd\ hh:mm:ss`, "hh:mm:ss", "[h]:mm:ss", "0"}
	for scale := 1; scale <= mostScale; scale++ {
		formats = append(formats, "0."+strings.Repeat("0", scale))
	}
	const firstCustom = 164
	const xf = `<xf numFmtId="%d" fontId="%d" fillId="0" borderId="0" xfId="0"%s/>`
	var codes, styles []byte
	styles = fmt.Appendf(styles, xf+xf+xf, 0, 0, "", 0, 1, ` applyFont="1"`, 0, 0, ` quotePrefix="1"`)
	for i, code := range formats {
		codes = fmt.Appendf(codes, `<numFmt numFmtId="%d" formatCode="%s"/>`, firstCustom+i, code)
		styles = fmt.Appendf(styles, xf, firstCustom+i, 0, ` applyNumberFormat="1"`)
	}
	const font = `<sz val="11"/><name val="Calibri"/></font>`
	return fmt.Sprintf(`<styleSheet %s><numFmts count="%d">%s</numFmts><fonts count="2"><font>%s<font><b/>%[4]s</fonts>`+
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>`+
		`<borders count="1"><border/></borders><cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>`+
		`<cellXfs count="%d">%s</cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`,
		mainSpace, len(formats), codes, font, dateStyle+len(formats), styles)
}

func (w *writer) Block(cols []*vec.Vector) error {
	if w.sheet == nil {
		if err := w.begin(cols); err != nil {
			return err
		}
	}
	for i := range cols[0].Len {
		if err := w.writeRow(func(c int) error { return w.cell(c, cols[c], i) }); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) writeRow(cell func(column int) error) (err error) {
	if w.row++; w.row > maxRows {
		return fault.New(fault.Limit, "a sheet holds 1,048,576 rows, and the result has more; aggregate it, or write CSV or Parquet")
	}
	w.out = append(strconv.AppendInt(append(w.out, `<row r="`...), int64(w.row), 10), `">`...)
	for c := 0; c < len(w.schema) && err == nil; c++ {
		if err = typed.InColumn(cell(c), w.schema[c].Name); err == nil && len(w.out) > spoolBuffer {
			_, err = w.sheet.Write(w.out)
			w.out = w.out[:0]
		}
	}
	w.out = append(w.out, "</row>"...)
	return err
}

func (w *writer) Finish() error {
	if w.sheet == nil {
		if err := w.begin(nil); err != nil {
			return err
		}
	}
	if _, err := w.sheet.Write(append(w.out, "</sheetData></worksheet>"...)); err != nil {
		return err
	}
	return w.archive.Close()
}

func (w *writer) startCell(c, style int, kind string) {
	w.out = strconv.AppendInt(append(appendCell(append(w.out, `<c r="`...), w.row, c+1), `" s="`...), int64(style), 10)
	w.out = append(append(append(w.out, `" t="`...), kind...), `">`...)
}

// cell writes a value as what Excel has for its type, or as text if that would change it.
func (w *writer) cell(c int, v *vec.Vector, i int) error {
	if v.IsNull(i) {
		return nil
	}
	t := v.Type
	w.text = vec.AppendText(w.text[:0], v, i)
	value, style, kind, fits := w.text, plainStyle, "n", true
	switch {
	case t.Kind == types.Boolean:
		value, kind = []byte{'0' + byte(v.Int128(i).Lo)}, "b"
	case t.IsFloat():
		size := math.Abs(v.Float64(i))
		fits = size == 0 || 1e-307 < size && size < 1e308
	case t.IsNumber():
		digits := bytes.Trim(w.text, "-0.")
		style, fits = decimalStyle+min(int(t.Scale), mostScale), len(digits)-bytes.Count(digits, []byte(".")) <= maxDigits
	case t.IsTemporal():
		var days float64
		days, style, fits = serial(v, i)
		value = strconv.AppendFloat(nil, days, 'f', -1, 64)
	default:
		return w.textCell(c, w.text, plainStyle)
	}
	if fits {
		w.startCell(c, style, kind)
		w.out = append(append(append(w.out, "<v>"...), value...), "</v></c>"...)
		return nil
	}
	if !w.noticed[c] {
		w.noticed[c] = true
		w.env.Notice(fmt.Sprintf("Excel cannot hold %s exactly, so values like it in %q are written as text, from cell %s", w.text, w.schema[c].Name, appendCell(nil, w.row, c+1)))
	}
	return w.textCell(c, w.text, plainStyle)
}

// serial returns a date, a time or an interval as Excel counts it, and whether it can.
func serial(v *vec.Vector, i int) (days float64, style int, fits bool) {
	var micros int64
	switch v.Type.Kind {
	case types.Interval:
		p := v.Period(i)
		if p.Months != 0 || p.Days < 0 || p.Days > lastDay || p.Micros < 0 || p.Micros > lastDay*vec.MicrosPerDay {
			return 0, 0, false
		}
		micros, style = int64(p.Days)*vec.MicrosPerDay+p.Micros, elapsedStyle
	case types.Time:
		micros, style = v.Int128(i).Int64(), timeStyle
	case types.Date:
		day := v.Int128(i).Int64() + unixDay1900
		return float64(day), dateStyle, falseLeapDay < day && day <= lastDay
	default:
		if micros = v.Int128(i).Int64(); v.Type.Kind == types.TimestampNS {
			if micros%1000 != 0 {
				return 0, 0, false
			}
			micros /= 1000
		}
		if z := v.Type.Zone(); z > types.UnsetZone { // a cell has no zone
			micros, _ = (&zone.Clock{Zone: zone.Of(z)}).Wall(micros, 1e6)
		}
		if day := calendar.FloorDiv(micros, vec.MicrosPerDay) + unixDay1900; day <= falseLeapDay || day > lastDay {
			return 0, 0, false
		}
		micros, style = micros+unixDay1900*vec.MicrosPerDay, timestampStyle
	}
	return float64(micros/1000) / millisPerDay, style, micros%1000 == 0
}

func (w *writer) textCell(c int, text []byte, style int) error {
	if len(text) > maxText && len(utf16.Encode(bytes.Runes(text))) > maxText {
		return fault.New(fault.Value, "row %d has a text of %d characters, and a cell holds 32,767", w.row, utf8.RuneCount(text))
	}
	if style == plainStyle && len(text) > 0 && strings.IndexByte("=+-@", text[0]) >= 0 {
		style = literalStyle
	}
	w.startCell(c, style, "inlineStr")
	w.out = append(appendEscaped(append(w.out, `<is><t xml:space="preserve">`...), text), "</t></is></c>"...)
	return nil
}

func appendEscaped(dst, text []byte) []byte {
	for i, r := range string(text) {
		switch {
		case r == '<' || r == '>' || r == '&' || r == '"' || r == '\r':
			dst = fmt.Appendf(dst, "&#%d;", r)
		case r < ' ' && r != '\t' && r != '\n', r == 0xfffe, r == 0xffff, r == '_' && escaped.Match(text[i:min(len(text), i+7)]):
			dst = fmt.Appendf(dst, "_x%04X_", r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}
