package pyhost

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/mmap"
)

// closeGrace is how long the databases may take to close once Python has gone.
const closeGrace = time.Second

type host struct {
	sender
	transfers
	options func(flags []string) ([]sumac.Option, error)
	// connections belongs to the goroutine that reads requests.
	connections map[int64]*connection
	running     sync.WaitGroup
}

// Serve answers the requests of in until it ends or ctx does, and then closes every
// database. Options turns the flags of a connection into those of its database.
func Serve(ctx context.Context, in io.Reader, out io.Writer, shared *os.File, options func(flags []string) ([]sumac.Option, error)) error {
	h := &host{options: options, connections: map[int64]*connection{}}
	h.out = bufio.NewWriter(out)
	info, err := shared.Stat()
	if err != nil {
		return err
	}
	// The mapping lasts as long as the process, as a statement may outlast the grace.
	memory, err := mmap.Map(shared, int(info.Size()))
	if err != nil {
		return err
	}
	h.init(&h.sender, memory)

	ctx, stop := context.WithCancelCause(ctx)
	closed := make(chan struct{})
	go func() {
		stop(h.listen(ctx, bufio.NewReader(in)))
		for id := range h.connections {
			h.dispatch(ctx, &request{Op: "disconnect", Conn: id})
		}
		h.running.Wait()
		close(closed)
	}()
	<-ctx.Done()
	select {
	case <-closed:
	case <-time.After(closeGrace):
	}
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return nil
}

// listen never waits for anything but its input, so Python's writes always finish.
func (h *host) listen(ctx context.Context, in *bufio.Reader) error {
	for {
		r, err := receive(in)
		if err != nil {
			return err
		}
		switch r.Op {
		case "piece":
			h.deliver(r)
		case "place":
			place(fields(r.body))
		default:
			h.dispatch(ctx, r)
		}
	}
}

func fields(body []byte) []string {
	if len(body) == 0 {
		return nil
	}
	return strings.Split(string(body), "\x00")
}

// place follows Python to its folder, which comes first, and takes its environment.
func place(texts []string) {
	if len(texts) == 0 {
		return
	}
	_ = os.Chdir(texts[0]) // if the folder has gone, only relative paths suffer, and they will say so
	// Statements are running, so a variable that stays must never be missing.
	// These calls fail only for the nameless entries that Windows has.
	wanted := map[string]string{}
	for _, pair := range texts[1:] {
		name, value, _ := strings.Cut(pair, "=")
		wanted[name] = value
	}
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if _, ok := wanted[name]; !ok {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range wanted {
		_ = os.Setenv(name, value)
	}
}

// dispatch has a request run after those before it on its connection.
func (h *host) dispatch(ctx context.Context, r *request) {
	if r.Op == "connect" {
		r.Conn = r.ID
		h.connections[r.ID] = newConnection(ctx, h)
	}
	silent := r.Op == "cancel" || r.Op == "release"
	c := h.connections[r.Conn]
	switch {
	case c == nil && silent:
		return
	case c == nil:
		h.running.Go(func() { h.send(reply{ID: r.ID, Error: errClosed}) })
		return
	case r.Op == "cancel":
		c.cancel(r.Target)
	case r.Op == "disconnect":
		delete(h.connections, r.Conn)
		c.stop()
	}
	ctx = c.admit(r.ID)
	before, done := c.last, make(chan struct{})
	c.last = done
	h.running.Go(func() {
		if before != nil {
			<-before
		}
		answer := c.answer(ctx, r)
		close(done) // the next page is made while this one is written
		if !silent {
			h.send(answer)
		}
	})
}
