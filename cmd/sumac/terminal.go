package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"
)

const (
	progressDelay = time.Second // shorter work shows no bar
	progressTick  = 100 * time.Millisecond
	progressCells = 30
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// terminalSize returns the columns and lines of a terminal, or zeros if unknown.
func terminalSize(f *os.File) (width, height int) {
	width, height, err := term.GetSize(int(f.Fd()))
	if err != nil {
		return 0, 0
	}
	return width, height
}

// wantsColor reports whether what goes to a terminal may be in colour. Of the consoles
// of Windows, only those that say what they are take escape sequences unasked.
func wantsColor() bool {
	known := runtime.GOOS != "windows" || os.Getenv("TERM")+os.Getenv("WT_SESSION") != ""
	return known && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// printable escapes what a terminal would act on, since messages quote file
// names and values.
func printable(message string) string {
	var b strings.Builder
	for _, r := range message {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// statusLine shares standard error between notices and the progress bar. It is
// safe for concurrent use.
type statusLine struct {
	w       io.Writer
	visible bool // whether w is a terminal, and so may show a bar
	width   func() int

	mu       sync.Mutex
	timer    *time.Timer // nil between statements
	start    time.Time
	fraction float64
	drawn    int // columns that the bar now covers
}

func newStatusLine(f *os.File) *statusLine {
	return &statusLine{w: f, visible: isTerminal(f), width: func() int {
		width, _ := terminalSize(f)
		return width
	}}
}

// begin starts a statement, and returns the time.
func (l *statusLine) begin() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start, l.fraction = time.Now(), 0
	if l.visible {
		l.timer = time.AfterFunc(progressDelay, l.tick)
	}
	return l.start
}

// end removes the bar until the next begin.
func (l *statusLine) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	l.show("")
}

func (l *statusLine) advance(fraction float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fraction = fraction
}

func (l *statusLine) notice(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.show("")
	_, _ = fmt.Fprintln(l.w, "notice:", printable(message))
}

func (l *statusLine) tick() {
	l.mu.Lock()
	defer l.mu.Unlock()
	elapsed := time.Since(l.start)
	if l.timer == nil || elapsed < progressDelay {
		return // the statement that set this tick has ended
	}
	l.show(progressBar(l.fraction, elapsed, l.width()))
	l.timer.Reset(progressTick)
}

// show replaces the bar with line. Spaces erase it, which needs no escape
// sequence and so works on every terminal.
func (l *statusLine) show(line string) {
	if l.drawn > 0 || line != "" {
		_, _ = fmt.Fprintf(l.w, "\r%-*s\r", l.drawn, line)
	}
	l.drawn = len([]rune(line))
}

// progressBar draws a line narrower than a terminal of the given width (zero if
// unknown), since one that wrapped could not be erased.
func progressBar(fraction float64, elapsed time.Duration, width int) string {
	if !(fraction > 0) {
		return fmt.Sprintf("working %.1f s", elapsed.Seconds())
	}
	fraction = min(fraction, 1)
	label := fmt.Sprintf(" %3d%% %.1f s", int(fraction*100), elapsed.Seconds())
	cells := progressCells
	if width > 0 {
		cells = max(0, min(cells, width-len(label)-1))
	}
	done := int(fraction * float64(cells))
	return strings.Repeat("█", done) + strings.Repeat("░", cells-done) + label
}

// yieldTo returns a writer to out that first removes the bar, unless out is a
// file: what is written to a terminal, or to a pipe that ends at one, would
// land on the bar's line.
func (l *statusLine) yieldTo(out *os.File) io.Writer {
	if info, err := out.Stat(); !l.visible || err == nil && info.Mode().IsRegular() {
		return out
	}
	return yieldingWriter{l, out}
}

type yieldingWriter struct {
	status *statusLine
	out    io.Writer
}

func (w yieldingWriter) Write(p []byte) (int, error) {
	w.status.end()
	return w.out.Write(p)
}
