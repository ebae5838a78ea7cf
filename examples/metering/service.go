package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/sumac/sumac"
)

// A voided event stays, with no units, so that sending it again does not bring it back.
const schema = `
BEGIN;
CREATE TABLE IF NOT EXISTS events (
	tenant VARCHAR, id VARCHAR, meter VARCHAR NOT NULL, at TIMESTAMP NOT NULL,
	units DOUBLE CHECK (units >= 0), price DECIMAL(12,4) NOT NULL,
	PRIMARY KEY (tenant, id));
CREATE MATERIALIZED VIEW IF NOT EXISTS invoices AS
	SELECT tenant, date_trunc('month', at)::DATE AS month, meter, count(units) AS events, sum(units) AS units, weighted_sum(units, price) AS amount
	FROM events GROUP BY ALL;
CREATE OR REPLACE VIEW usage AS
	SELECT * EXCLUDE (tenant) FROM events WHERE tenant = current_setting('label') AND units IS NOT NULL;
COMMIT`

type service struct {
	db *sumac.DB

	mu       sync.Mutex
	appender *sumac.Appender // shared by all requests, so that they share commits
}

func openService(folder string) (*service, error) {
	db, err := sumac.Open(sumac.WithFolder(folder), sumac.WithFileAccess(), sumac.WithHook(logSlow))
	if err != nil {
		return nil, err
	}
	if _, err := db.Exec(context.Background(), schema); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &service{db: db}, nil
}

func logSlow(_ context.Context, s sumac.Statement) func(sumac.Stats, error) {
	return func(stats sumac.Stats, err error) {
		if stats.Elapsed > time.Second {
			log.Printf("slow: tenant %q, %v, %d bytes at most, error %v: %.200q", s.Label, stats.Elapsed, stats.PeakMemory, err, s.SQL)
		}
	}
}

func (s *service) close() (err error) {
	if s.appender != nil {
		err = s.appender.Close()
	}
	return errors.Join(err, s.db.Close())
}

// A statusError is an answer other than success.
type statusError struct {
	status int
	error
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(w http.ResponseWriter, r *http.Request, tenant string) error{
		"POST /events": s.ingest, "PUT /events/{id}": s.correct, "DELETE /events/{id}": s.correct, "GET /invoice": s.invoice, "POST /query": s.query,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if tenant := r.Header.Get("X-Tenant"); tenant == "" {
				http.Error(w, "the header X-Tenant is missing", http.StatusUnauthorized)
			} else if err := handle(w, r, tenant); err != nil {
				http.Error(w, err.Error(), statusOf(err))
			}
		})
	}
	return http.MaxBytesHandler(mux, 8<<20)
}

func statusOf(err error) int {
	if e, ok := errors.AsType[statusError](err); ok {
		return e.status
	}
	_, lost := errors.AsType[*sumac.AppendError](err)
	if e, ok := errors.AsType[*sumac.Error](err); ok && !lost && e.Kind != sumac.InternalError && e.Kind != sumac.IOError {
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable // every request may be sent again
}

type event struct {
	Tenant string         `json:"-"`
	ID     string         `json:"id"`
	Meter  string         `json:"meter"`
	At     time.Time      `json:"at"`
	Units  float64        `json:"units"`
	Price  *sumac.Decimal `json:"price"`
}

// ingest answers only when the events are durable. A client that gets no answer sends them again.
func (s *service) ingest(w http.ResponseWriter, r *http.Request, tenant string) error {
	var events []event
	if err := json.NewDecoder(r.Body).Decode(&events); err != nil {
		return statusError{http.StatusBadRequest, err}
	}
	// A row that broke a constraint would end the appender for every tenant, so none gets that far.
	for i, e := range events {
		if events[i].Tenant = tenant; e.ID == "" || e.Meter == "" || e.At.IsZero() || e.Units < 0 || e.Price == nil {
			return statusError{http.StatusBadRequest, errors.New("an event needs an id, a meter, a time, a price, and units of at least 0")}
		}
	}
	a, err := s.sharedAppender(nil)
	if err == nil {
		_, err = a.AppendAll(events)
	}
	if err == nil {
		err = a.Flush(r.Context())
	}
	if _, ended := errors.AsType[*sumac.AppendError](err); ended { // as by a full disk
		_, _ = s.sharedAppender(a) // the next request tries again
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// sharedAppender opens one if there is none, or if it is the one that has failed.
func (s *service) sharedAppender(failed *sumac.Appender) (_ *sumac.Appender, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.appender == nil || s.appender == failed {
		if s.appender != nil {
			log.Print(s.appender.Close())
		}
		s.appender, err = s.db.Appender(context.Background(), "events", &sumac.AppendOptions{SkipDuplicates: true})
	}
	return s.appender, err
}

// correct changes an event. The same commit takes its old units out of the invoices, exactly.
func (s *service) correct(w http.ResponseWriter, r *http.Request, tenant string) error {
	var body struct{ Units *float64 }
	if r.Method == http.MethodPut {
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body.Units == nil {
			return statusError{http.StatusBadRequest, errors.New(`the body must be like {"units": 1.5}`)}
		}
	}
	n, err := s.db.Exec(r.Context(), "UPDATE events SET units = ? WHERE tenant = ? AND id = ?", body.Units, tenant, r.PathValue("id"))
	if err == nil && n == 0 {
		return statusError{http.StatusNotFound, errors.New("there is no such event")}
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (s *service) invoice(w http.ResponseWriter, r *http.Request, tenant string) error {
	rows, err := s.db.Query(r.Context(), "SELECT * EXCLUDE (tenant) FROM invoices WHERE tenant = ? AND events > 0 ORDER BY month, meter", tenant)
	if err != nil {
		return err
	}
	return send(w, rows)
}

// query runs a tenant's SQL where it can see only its own events, and can neither change them nor starve the others.
func (s *service) query(w http.ResponseWriter, r *http.Request, tenant string) (err error) {
	text, err := io.ReadAll(io.LimitReader(r.Body, 64<<10+1))
	if err != nil || len(text) > 64<<10 {
		return statusError{http.StatusBadRequest, errors.New("the body must be at most 64 KiB of SQL")}
	}
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second) // for all its statements together
	defer cancel()
	session, err := s.db.Session(sumac.WithLabel(tenant), sumac.WithTables("usage"), sumac.WithReadOnly(),
		sumac.WithMemory(64<<20), sumac.WithThreads(1))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	rows, err := session.Query(ctx, string(text))
	if err != nil {
		return err
	}
	return send(w, rows)
}

// send streams rows. An error that comes after some of them breaks the connection, so that a part is not taken for the whole.
func send(w http.ResponseWriter, rows *sumac.Rows) error {
	w.Header().Set("Content-Type", "application/jsonl")
	out := &watched{Writer: w}
	err := rows.Write(out, sumac.Output{Format: "jsonl"})
	if err != nil && out.written {
		panic(http.ErrAbortHandler)
	}
	return err
}

type watched struct {
	io.Writer
	written bool
}

func (w *watched) Write(p []byte) (int, error) {
	w.written = w.written || len(p) > 0
	return w.Writer.Write(p)
}
