package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
)

const polarsName = "Polars"

//go:embed polars_peer.py
var polarsPeer string

// errAbsent says that a peer is not installed.
var errAbsent = errors.New("not installed")

// request and reply are the lines of JSON that a worker reads and writes. A
// worker opens with a reply that gives its version, or none if it is absent.
type request struct {
	Op    string   `json:"op"` // load, run or save
	Table string   `json:"table"`
	Enums []string `json:"enums"`
	Path  string   `json:"path"`
	SQL   string   `json:"sql"`
	Plan  string   `json:"plan"`
	Load  bool     `json:"load"`
}

type reply struct {
	Version string  `json:"version"`
	Seconds float64 `json:"seconds"`
	Error   string  `json:"error"`
}

// worker is an engine in another process, which does its own timing.
type worker struct {
	label, version string
	cmd            *exec.Cmd
	in             io.WriteCloser
	out            *json.Decoder
}

func (b *bench) openPolars() (*worker, error) {
	if _, err := exec.LookPath(b.python); err != nil {
		return nil, errAbsent
	}
	return startWorker(b.ctx, polarsName, []string{fmt.Sprint("POLARS_MAX_THREADS=", b.threads)}, b.python, "-W", "ignore::DeprecationWarning", "-c", polarsPeer)
}

func startWorker(ctx context.Context, label string, env []string, program string, args ...string) (w *worker, err error) {
	w = &worker{label: label, cmd: exec.CommandContext(ctx, program, args...)}
	w.cmd.Env, w.cmd.Stderr = append(os.Environ(), env...), os.Stderr
	if w.in, err = w.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := w.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := w.cmd.Start(); err != nil {
		return nil, err
	}
	w.out = json.NewDecoder(out)
	hello, err := w.read()
	if w.version = hello.Version; err == nil && w.version == "" {
		err = errAbsent
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *worker) read() (r reply, err error) {
	if err := w.out.Decode(&r); err != nil {
		return r, fmt.Errorf("the %s process stopped: %w", w.label, err)
	}
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

func (w *worker) ask(req request) (float64, error) {
	if err := json.NewEncoder(w.in).Encode(req); err != nil {
		return 0, err
	}
	r, err := w.read()
	return r.Seconds, err
}

func (w *worker) name() string { return w.label }

func (w *worker) load(t table, path string) error {
	_, err := w.ask(request{Op: "load", Table: t.name, Enums: t.enums, Path: path})
	return err
}

func (w *worker) run(q query) (float64, error) {
	return w.ask(request{Op: "run", SQL: q.sql, Plan: q.polars, Load: q.load})
}

func (w *worker) save(q query, path string) error {
	_, err := w.ask(request{Op: "save", SQL: q.sql, Load: q.load, Path: path})
	return err
}

// close needs no report: a worker that failed has already failed a request.
func (w *worker) close() {
	_ = w.in.Close()
	_ = w.cmd.Wait()
}

// serveCommand makes this build of Sumac a worker, for compare.
func serveCommand(ctx context.Context, opts options, _ []*suite) error {
	e, err := openSumac(ctx, opts.threads)
	if err != nil {
		return err
	}
	defer e.close()
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for r := (reply{Version: runtime.Version()}); ; {
		if err := out.Encode(r); err != nil {
			return err
		}
		var req request
		if err := in.Decode(&req); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		r = reply{}
		switch q := (query{sql: req.SQL, load: req.Load}); req.Op {
		case "load":
			err = e.load(table{name: req.Table}, req.Path)
		case "run":
			runtime.GC()
			r.Seconds, err = e.run(q)
		default:
			err = e.save(q, req.Path)
		}
		if err != nil {
			r.Error = err.Error()
		}
	}
}
