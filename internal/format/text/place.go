package text

import (
	"bytes"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/infer"
)

// Locate gives an error its file, line and column.
func (s *Source) Locate(err *fault.Error, at infer.Place, column string) error {
	return err.In(s.files[at.File].Name, s.line(at), column)
}

// describe puts a place in front of a message.
func (s *Source) describe(at infer.Place, column, format string, args ...any) string {
	return s.Locate(fault.New(fault.Input, format, args...), at, column).Error()
}

// line returns the line of a place, or zero if the file can no longer be read.
// Scans do not count lines; a message pays for rereading up to its place.
func (s *Source) line(at infer.Place) int64 {
	in, err := openInput(&s.files[at.File].File, s.options.encoding)
	if err != nil {
		return 0
	}
	defer in.close()
	buf := make([]byte, min(at.Offset, defaultBlock))
	line, afterReturn := int64(1), false
	for offset := int64(0); offset < at.Offset; {
		n, _, err := in.read(buf[:min(int64(len(buf)), at.Offset-offset)], offset)
		if err != nil || n == 0 || s.env.Ctx.Err() != nil {
			return 0
		}
		block := buf[:n]
		line += int64(bytes.Count(block, []byte("\n")))
		if returns := bytes.Count(block, []byte("\r")); returns > 0 {
			line += int64(returns - bytes.Count(block, []byte("\r\n")))
		}
		if afterReturn && block[0] == '\n' {
			line--
		}
		afterReturn = block[n-1] == '\r'
		offset += int64(n)
	}
	return line
}
