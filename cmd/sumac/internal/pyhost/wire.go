// Package pyhost is the child process of the Python package: it runs that package's
// connections on the public API. Both are shipped together, so the protocol has no versions.
//
// Each side writes messages to the other's pipe:
//
//	header length (4 bytes)  body length (8 bytes)  header (JSON)  body
//
// Python numbers its requests, and a reply has the number. Those of one connection run
// in order, and different connections run at once.
//
//	request     does                                               body
//	place       sets the folder and environment; no reply          strings, with NULs between
//	connect     opens a database                                   its flags, likewise
//	register    names a frame, or forgets a name
//	query       runs SQL, and gives the first page of its rows     the parameters, in Arrow
//	many        runs SQL once for each row of parameters           the parameters, in Arrow
//	fetch       gives the next page of a query, as an Arrow stream
//	finish      commits or rolls back, if there is a transaction
//	release     closes a query's rows; no reply
//	cancel      stops a request at once, and releases it; no reply
//	disconnect  stops the connection's requests, and closes it
//
// A frame's rows stay in Python until a statement scans them. Then the host asks, with
// "read", for one piece after another of an Arrow stream of the columns that the scan
// needs, and says "stop" when it wants no more. Python answers each read with "piece".
// It copies the bytes into a slot of a file that both have mapped, where workers read
// them in place while the next pieces are copied. If no slot is free, or a piece is too
// large for one, it is the body of the message instead, so no scan waits for another.
package pyhost

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/sumac/sumac"
)

// request is the header of a message from Python.
type request struct {
	Op     string
	ID     int64 // of the request; in a piece, of the scan
	Conn   int64 // the ID of a connect
	Target int64 // the ID of the query or other request that this one is about

	SQL    string
	Begin  bool // start a transaction unless one is open
	Named  bool // the parameters go by the names of their columns
	Frames []frame

	Size  int  // of a piece that is in its slot
	Last  bool // the scan has no more pieces
	Error string

	body []byte
}

// reply is the header of a message to Python.
type reply struct {
	Op string `json:"op,omitempty"` // read or stop; none in the answer to a request
	ID int64  `json:"id"`

	Types    []string `json:"types,omitempty"`
	More     bool     `json:"more,omitempty"`
	Affected int64    `json:"affected,omitempty"`
	Notices  []string `json:"notices,omitempty"`
	Error    *failure `json:"error,omitempty"`

	Frame   int64 `json:"frame,omitempty"`
	Columns []int `json:"columns,omitempty"`
	Offset  int   `json:"offset,omitempty"` // of the slot
	Room    int   `json:"room,omitempty"`   // in the slot; 0 for none

	body []byte
}

// failure is an error as Python raises it.
type failure struct {
	Kind       string `json:"kind"`
	Text       string `json:"text"`
	Line       int    `json:"line,omitempty"`
	Column     int    `json:"column,omitempty"`
	File       string `json:"file,omitempty"`
	FileLine   int64  `json:"file_line,omitempty"`
	FileColumn string `json:"file_column,omitempty"`
}

func (f *failure) Error() string { return f.Text }

func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if e, ok := errors.AsType[*sumac.Error](err); ok {
		kind := strings.ToLower(strings.TrimSuffix(e.Kind.String(), "Error"))
		return &failure{kind, e.Error(), e.Line, e.Column, e.File, e.FileLine, e.FileColumn}
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, sumac.ErrClosed) {
		return &failure{Kind: "stopped", Text: "the statement was stopped"}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &failure{Kind: "stopped", Text: "the statement ran past its statement_timeout"}
	}
	return &failure{Kind: "internal", Text: err.Error()}
}

const prefixSize = 4 + 8

func receive(in *bufio.Reader) (*request, error) {
	var prefix [prefixSize]byte
	if _, err := io.ReadFull(in, prefix[:]); err != nil {
		return nil, err
	}
	header, r := make([]byte, binary.LittleEndian.Uint32(prefix[:])), new(request)
	if _, err := io.ReadFull(in, header); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(header, r); err != nil {
		return nil, err
	}
	r.body = make([]byte, binary.LittleEndian.Uint64(prefix[4:]))
	_, err := io.ReadFull(in, r.body)
	return r, err
}

// A sender writes whole messages for any goroutine.
type sender struct {
	mu  sync.Mutex
	out *bufio.Writer
}

// send reports no failure: a write fails only once Python has gone, which the input's end shows.
func (s *sender) send(r reply) {
	header, _ := json.Marshal(r) // a reply has only numbers and strings
	prefix := binary.LittleEndian.AppendUint32(make([]byte, 0, prefixSize), uint32(len(header)))
	prefix = binary.LittleEndian.AppendUint64(prefix, uint64(len(r.body)))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, part := range [...][]byte{prefix, header, r.body} {
		_, _ = s.out.Write(part)
	}
	_ = s.out.Flush()
}
