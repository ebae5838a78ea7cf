package server

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// bufferSize is how much is read at once, and how much output waits before it is written.
const bufferSize = 64 << 10

// A wire cuts a socket's bytes into messages, which pgproto3 decodes and encodes. Unlike that
// package's Backend it can look ahead, and takes memory for a message only as its bytes arrive.
type wire struct {
	socket   net.Conn
	in       *bufio.Reader
	body     []byte        // of the last message
	limit    int           // on that
	patience time.Duration // with a client that stops in the middle of something
	out      []byte
	broken   error // why nothing more can be written
}

var longAgo = time.Unix(1, 0)

// A deadline can fail to be set only on a closed socket, which the next read or write reports.
func (w *wire) readUntil(t time.Time) { _ = w.socket.SetReadDeadline(t) }

// await returns the kind of the next message without taking it. If the context ends first it
// returns the cause, and the wire can still be used.
func (w *wire) await(ctx context.Context, limit time.Duration) (kind byte, err error) {
	if w.in.Buffered() == 0 {
		w.readUntil(deadline(limit))
		woken := make(chan struct{})
		stop := context.AfterFunc(ctx, func() {
			w.readUntil(longAgo)
			close(woken)
		})
		defer func() {
			if !stop() {
				if <-woken; err != nil {
					err = context.Cause(ctx)
				}
			}
		}()
	}
	first, err := w.in.Peek(1)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, fatal(idleTimeout, "the connection was idle in a transaction for over the limit of %v", limit)
	case err != nil:
		return 0, errGone
	}
	return first[0], nil
}

// take reads n bytes, which are valid until the next call.
func (w *wire) take(n int) ([]byte, error) {
	if cap(w.body) > bufferSize {
		w.body = nil
	}
	for w.body = slices.Grow(w.body[:0], 1); len(w.body) < n; {
		step := min(n-len(w.body), max(len(w.body), bufferSize))
		if w.in.Buffered() < step {
			w.readUntil(deadline(w.patience))
		}
		w.body = slices.Grow(w.body, step)[:len(w.body)+step]
		if _, err := io.ReadFull(w.in, w.body[len(w.body)-step:]); err != nil {
			return nil, fatal(protocolViolation, "a message was cut short")
		}
	}
	return w.body, nil
}

// counted reads a length, which counts itself, and the bytes that it is of.
func (w *wire) counted() ([]byte, error) {
	header, err := w.take(4)
	if err != nil {
		return nil, err
	}
	switch n := int(int32(binary.BigEndian.Uint32(header))); {
	case n < 4:
		return nil, fatal(protocolViolation, "a message cannot have the length %d", n)
	case n-4 > w.limit:
		return nil, fatal(protocolViolation, "a message of %d bytes is over the limit of %d", n-4, w.limit)
	default:
		return w.take(n - 4)
	}
}

// decode reads the message that await has seen. One that is malformed inside leaves the wire usable.
func (w *wire) decode(into pgproto3.FrontendMessage) error {
	kind, _ := w.in.ReadByte() // it is buffered
	body, err := w.counted()
	if err != nil {
		return err
	}
	if err := into.Decode(body); err != nil {
		return failed(protocolViolation, "a message of type %q is malformed: %v", kind, err)
	}
	return nil
}

// receive is decode for any message that may follow the login.
func (w *wire) receive(kind byte) (m pgproto3.FrontendMessage, _ error) {
	switch kind {
	case 'Q':
		m = new(pgproto3.Query)
	case 'P':
		m = new(pgproto3.Parse)
	case 'B':
		m = new(pgproto3.Bind)
	case 'D':
		m = new(pgproto3.Describe)
	case 'E':
		m = new(pgproto3.Execute)
	case 'C':
		m = new(pgproto3.Close)
	case 'H':
		m = new(pgproto3.Flush)
	case 'S':
		m = new(pgproto3.Sync)
	case 'F':
		m = new(pgproto3.FunctionCall)
	case 'd':
		m = new(pgproto3.CopyData)
	case 'c':
		m = new(pgproto3.CopyDone)
	case 'f':
		m = new(pgproto3.CopyFail)
	case 'X':
		return nil, errGone
	default:
		return nil, fatal(protocolViolation, "there is no message of type %q", kind)
	}
	return m, w.decode(m)
}

// watch has gone called if the client hangs up before stop is. Nothing else may read meanwhile.
// It begins after a moment, so that a short statement pays only for a timer.
func (w *wire) watch(gone func()) (stop func()) {
	const moment = 20 * time.Millisecond
	w.readUntil(time.Time{})
	done := make(chan struct{})
	timer := time.AfterFunc(moment, func() {
		defer close(done)
		var err error
		for err == nil {
			_, err = w.in.Peek(w.in.Buffered() + 1)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, bufio.ErrBufferFull) {
			gone()
		}
	})
	return func() {
		if !timer.Stop() {
			w.readUntil(longAgo)
			<-done
		}
	}
}

// send queues a message.
func (w *wire) send(m pgproto3.BackendMessage) {
	if out, err := m.Encode(w.out); err == nil {
		w.out = out
	} else if w.broken == nil {
		w.broken = errGone
	}
}

// begin starts a message that is written straight to the buffer, and returns what end needs.
func (w *wire) begin(kind byte) (start int) {
	w.out = append(w.out, kind, 0, 0, 0, 0)
	return len(w.out) - 4
}

func (w *wire) end(start int) error {
	const most = 1<<30 - 1 // that clients take
	n := len(w.out) - start
	if n > most {
		w.out = w.out[:start-1]
		return failed(limitExceeded, "a row takes over 1 GiB")
	}
	binary.BigEndian.PutUint32(w.out[start:], uint32(n))
	return w.spill()
}

// spill writes the output if there is much of it.
func (w *wire) spill() error {
	if len(w.out) < bufferSize {
		return w.broken
	}
	return w.flush()
}

func (w *wire) flush() error {
	if w.broken == nil && len(w.out) > 0 {
		_ = w.socket.SetWriteDeadline(deadline(w.patience))
		if _, err := w.socket.Write(w.out); err != nil {
			w.broken = errGone
		}
	}
	if w.out = w.out[:0]; cap(w.out) > 4*bufferSize {
		w.out = nil
	}
	return w.broken
}

// lastWords is how long a connection that is ending may take to tell its client why.
const lastWords = time.Second

// linger writes the output, and reads what the client was still sending. Closing with that
// unread would reset the connection, and the client might never see the output.
func (w *wire) linger() {
	w.patience = lastWords
	if half, ok := w.socket.(interface{ CloseWrite() error }); w.flush() == nil && ok && half.CloseWrite() == nil {
		w.readUntil(deadline(lastWords / 10))
		_, _ = io.Copy(io.Discard, w.socket)
	}
}
