package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
)

// pager holds a result until it is known whether it fits the terminal, and hands one
// that does not to the user's pager.
type pager struct {
	out    io.Writer // the terminal, or later the pager's input
	room   int       // lines that may still be held
	held   []byte
	passes bool // it has decided
	cmd    *exec.Cmd
	pipe   io.Closer
}

func newPager(out io.Writer) *pager {
	_, height := terminalSize(os.Stdout)
	return &pager{out: out, room: height - 1, passes: height == 0}
}

func (p *pager) Write(text []byte) (int, error) {
	if p.passes {
		return p.out.Write(text)
	}
	p.held = append(p.held, text...)
	if p.room -= bytes.Count(text, []byte{'\n'}); p.room >= 0 {
		return len(text), nil
	}
	p.passes = true
	p.start()
	_, err := p.out.Write(p.held)
	p.held = nil
	return len(text), err
}

// start runs the pager, if there is one that can be run.
func (p *pager) start() {
	command, set := os.LookupEnv("PAGER")
	if !set {
		command = "less"
	}
	words := strings.Fields(command)
	if len(words) == 0 {
		return
	}
	_, _ = p.out.Write(nil)                     // which removes the progress bar
	cmd := exec.Command(words[0], words[1:]...) //nolint:noctx // the user ends it
	// Less is to show colours, and to leave the last screen in view.
	cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdout, os.Stderr, append(os.Environ(), "LESS=-FRX "+os.Getenv("LESS"))
	if pipe, err := cmd.StdinPipe(); err == nil && cmd.Start() == nil {
		p.cmd, p.pipe, p.out = cmd, pipe, pipe
	}
}

// finish shows what is held, or waits for the user to leave the pager. It takes the
// error of writing the result, which is none if the user just did not read it all.
func (p *pager) finish(err error) error {
	if p.cmd == nil {
		_, _ = p.out.Write(p.held) // there is nowhere to report that
		return err
	}
	_ = p.pipe.Close()
	if _ = p.cmd.Wait(); isClosedPipe(err) {
		return nil
	}
	return err
}
