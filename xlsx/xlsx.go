// Package xlsx lets Sumac read and write Excel workbooks. It is a package of its own
// so that programs which do not need them do not link their code.
package xlsx

import (
	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/format/workbook"
	"github.com/sumac/sumac/internal/session"
)

// WithWorkbooks lets a database read .xlsx files, by name or with read_xlsx, and
// write the format xlsx.
func WithWorkbooks() sumac.Option {
	return func(c *session.Config) {
		c.Plugins = append(c.Plugins, files.Plugin{Format: files.Workbook, OpenWith: workbook.Open, Sink: workbook.NewSink})
	}
}
