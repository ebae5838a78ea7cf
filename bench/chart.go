package main

import (
	"fmt"
	"html"
	"strings"
)

// The chart's geometry, in pixels.
const (
	chartWidth = 760
	chartTop   = 76
	labelWidth = 60
	barSpan    = 500
	barHeight  = 13
	groupGap   = 12
)

var barColours = map[string]string{sumacName: "#b3261e", duckName: "#d9a520", polarsName: "#4a78b5"}

// chart draws each row's times as bars, scaled to the row's slowest.
func chart(s *suite, r *result) string {
	var body strings.Builder
	text := func(x, y int, attributes, content string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, attributes, html.EscapeString(content))
	}
	text(16, 26, `font-size="16" font-weight="bold"`, s.title)
	text(16, 46, `fill="#555"`, fmt.Sprintf("%d threads, %s%s", r.Threads, r.Machine, r.versions()))
	text(16, 62, `fill="#555"`, "Shorter is faster; each query has its own scale. The ratio is to the faster peer.")
	y := chartTop
	for _, row := range r.Rows {
		slowest := 0.0
		for _, f := range row.Figures {
			slowest = max(slowest, f.best())
		}
		middle := y + len(row.Figures)*barHeight/2 + 5
		text(16, middle, `font-size="14"`, row.Name)
		ratio := "failed"
		if row.Problem == "" {
			ratio = fmt.Sprintf("%.1fx", row.ratio())
		}
		text(chartWidth-16, middle, `font-size="14" font-weight="bold" text-anchor="end"`, ratio)
		for _, f := range row.Figures {
			width := max(1, int(f.best()/slowest*barSpan))
			fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n", labelWidth, y, width, barHeight-2, barColours[f.Label])
			text(labelWidth+width+6, y+barHeight-3, `font-size="11"`, f.Label+" "+row.Unit.format(f.best()))
			y += barHeight
		}
		y += groupGap
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, chartWidth, y+4, body.String())
}
