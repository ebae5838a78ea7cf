package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sumac/sumac"
)

// TestMain lets the test binary be the service, which then has the race detector if the test has.
func TestMain(m *testing.M) {
	if os.Getenv("METERING_SERVE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// A server is the service as a process, which can be killed and started again.
type server struct {
	t      *testing.T
	folder string
	cmd    *exec.Cmd
	url    atomic.Pointer[string]
	log    bytes.Buffer
}

func (s *server) start() {
	s.cmd = exec.CommandContext(s.t.Context(), os.Args[0], "-db", s.folder, "-listen", "127.0.0.1:0")
	s.cmd.Env, s.cmd.Stderr = append(os.Environ(), "METERING_SERVE=1", "GORACE=atexit_sleep_ms=0"), &s.log
	out, err := s.cmd.StdoutPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		s.t.Fatal(err)
	}
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		s.t.Fatalf("the service did not start: %v\n%s", s.cmd.Wait(), &s.log)
	}
	s.url.Store(new(strings.TrimSpace(line)))
}

func (s *server) stop(signal os.Signal) {
	if err := s.cmd.Process.Signal(signal); err != nil {
		s.t.Fatal(err)
	}
	s.url.Store(nil) // another program may take the port
	err := s.cmd.Wait()
	if log := s.log.String(); err != nil && signal != os.Kill || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		s.t.Fatalf("%v\n%s", err, log)
	}
}

// try sends a request once. The status is 0 if no whole answer came.
func (s *server) try(ctx context.Context, tenant, method, path, body string) (status int, answer string) {
	url := s.url.Load()
	if url == nil {
		return 0, ""
	}
	request, _ := http.NewRequestWithContext(ctx, method, *url+path, strings.NewReader(body))
	request.Header.Set("X-Tenant", tenant)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	return response.StatusCode, string(text)
}

// send repeats a request until it is answered, as a client would, and requires a status.
func (s *server) send(want int, tenant, method, path, body string) string {
	for s.t.Context().Err() == nil {
		status, answer := s.try(s.t.Context(), tenant, method, path, body)
		if status == 0 {
			time.Sleep(2 * time.Millisecond)
			continue
		}
		if status != want {
			s.t.Errorf("%s %s %.100s: got %d %s, want %d", method, path, body, status, answer, want)
		}
		return answer
	}
	return ""
}

// A client is one tenant. It keeps its own books, of what the service has acknowledged.
type client struct {
	*server
	name   string
	random *rand.Rand
	events []event
	void   map[int]bool
}

// units spans so many powers of two that a sum in floats would depend on its order.
func (c *client) units() float64 { return math.Ldexp(c.random.Float64(), c.random.IntN(70)-20) }

func (c *client) post(events []event) {
	body, _ := json.Marshal(events)
	c.send(http.StatusNoContent, c.name, "POST", "/events", string(body))
}

func (c *client) step() {
	batch := make([]event, 1+c.random.IntN(20))
	for i := range batch {
		price, _ := sumac.ParseDecimal(fmt.Sprintf("0.%04d", c.random.IntN(10000)))
		// The last nanosecond of a month is in that month.
		at := time.Date(2026, time.Month(2+c.random.IntN(2)), 1, 0, 0, 0, -c.random.IntN(2), time.UTC)
		batch[i] = event{ID: fmt.Sprint(len(c.events) + i), Meter: []string{"cpu", "disk"}[c.random.IntN(2)], At: at, Units: c.units(), Price: &price}
	}
	c.post(batch)
	c.events = append(c.events, batch...)

	i := c.random.IntN(len(c.events))
	stale := c.events[i]
	if c.void[i] = c.random.IntN(3) == 0; c.void[i] {
		c.send(http.StatusNoContent, c.name, "DELETE", "/events/"+stale.ID, "")
	} else {
		c.events[i].Units = c.units()
		c.send(http.StatusNoContent, c.name, "PUT", "/events/"+stale.ID, fmt.Sprintf(`{"units": %v}`, c.events[i].Units))
	}
	c.post([]event{stale}) // a late copy must not undo the correction
}

type line struct {
	Month, Meter  string
	Events        int
	Units, Amount float64
}

// reconcile requires that an answer is the client's books, added up in fractions and rounded once.
func (c *client) reconcile(answer string) {
	type sums struct {
		events        int
		units, amount big.Rat
	}
	books := map[[2]string]*sums{}
	for i, e := range c.events {
		if key := [2]string{e.At.Format("2006-01") + "-01", e.Meter}; !c.void[i] {
			if books[key] == nil {
				books[key] = new(sums)
			}
			s, units := books[key], new(big.Rat).SetFloat64(e.Units)
			s.events++
			s.units.Add(&s.units, units)
			s.amount.Add(&s.amount, units.Mul(units, e.Price.Rat()))
		}
	}
	for text := range strings.Lines(answer) {
		var got, want line
		err := json.Unmarshal([]byte(text), &got)
		if s := books[[2]string{got.Month, got.Meter}]; s != nil {
			want = line{Month: got.Month, Meter: got.Meter, Events: s.events}
			want.Units, _ = s.units.Float64()
			want.Amount, _ = s.amount.Float64()
		}
		if delete(books, [2]string{got.Month, got.Meter}); err != nil || got != want {
			c.t.Errorf("%s is billed %s, but its books say %+v (%v)", c.name, text, want, err)
		}
	}
	if len(books) > 0 {
		c.t.Errorf("the invoice of %s lacks %d lines", c.name, len(books))
	}
}

const ownInvoice = `SELECT date_trunc('month', at)::DATE AS month, meter, count(*) AS events, sum(units) AS units, weighted_sum(units, price) AS amount
	FROM usage GROUP BY ALL`

func (c *client) audit() {
	c.reconcile(c.send(http.StatusOK, c.name, "GET", "/invoice", ""))
	c.reconcile(c.send(http.StatusOK, c.name, "POST", "/query", ownInvoice))
}

// pester reads, and gives up on queries and on uploads at random moments, until ctx ends.
func (s *server) pester(ctx context.Context, seed uint64) {
	for random := rand.New(rand.NewPCG(seed, 0)); ctx.Err() == nil; time.Sleep(time.Millisecond) {
		request := [][4]string{
			{"tenant 0", "GET", "/invoice", ""},
			{"tenant 1", "POST", "/query", "SELECT count(*) FROM usage a, usage b, range(1000000000) WHERE a.units * range > b.units"},
			{"impatient", "POST", "/events", `[{"id": "` + fmt.Sprint(random.Int()) + `", "meter": "cpu", "at": "2026-01-01T00:00:00Z", "units": 1, "price": "1"}]`},
		}[random.IntN(3)]
		brief, cancel := context.WithTimeout(ctx, time.Duration(random.IntN(20_000))*time.Microsecond)
		if status, answer := s.try(brief, request[0], request[1], request[2], request[3]); status >= 300 {
			s.t.Errorf("%v: %d %s", request, status, answer)
		}
		cancel()
	}
}

func TestInvoicesSurviveKillsAndCancellations(t *testing.T) {
	const tenants, kills, stepsPerLife = 4, 3, 12
	s := &server{t: t, folder: t.TempDir()}
	s.start()
	busy, rest := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	defer rest()
	stepped := make(chan struct{})
	clients := make([]*client, tenants)
	for i := range clients {
		c := &client{server: s, name: fmt.Sprint("tenant ", i), random: rand.New(rand.NewPCG(uint64(i), 1)), void: map[int]bool{}}
		clients[i] = c
		wg.Go(func() {
			for busy.Err() == nil {
				c.step()
				c.audit()
				select {
				case stepped <- struct{}{}:
				default:
				}
			}
		})
	}
	for seed := range uint64(2) {
		wg.Go(func() { s.pester(busy, seed) })
	}
	for life := 0; ; life++ {
		for range stepsPerLife {
			<-stepped
		}
		if life == kills {
			break
		}
		s.stop(os.Kill)
		s.start()
	}
	rest()
	wg.Wait()
	for _, c := range clients {
		c.audit()
	}
	http.DefaultClient.CloseIdleConnections()
	s.stop(os.Interrupt)

	db, err := sumac.Open(sumac.WithFolder(s.folder))
	if err == nil {
		err = errors.Join(db.Check(t.Context()), db.Close())
	}
	if err != nil {
		t.Error(err)
	}
}

func TestATenantKeepsToItsOwn(t *testing.T) {
	s := &server{t: t, folder: t.TempDir()}
	s.start()
	defer s.stop(os.Kill)
	const one = `[{"id": "1", "meter": "cpu", "at": "2026-01-01T00:00:00Z", "units": %s, "price": "%s"}]`
	s.send(http.StatusBadRequest, "a", "POST", "/events", fmt.Sprintf(one, "-1", "1"))
	s.send(http.StatusBadRequest, "a", "POST", "/events", fmt.Sprintf(one, "1", "0.00001"))
	s.send(http.StatusNoContent, "a", "POST", "/events", fmt.Sprintf(one, "2", "1"))
	s.send(http.StatusBadRequest, "a", "PUT", "/events/1", `{"units": -1}`)
	s.send(http.StatusNotFound, "b", "DELETE", "/events/1", "")
	s.send(http.StatusUnauthorized, "", "GET", "/invoice", "")
	for _, text := range []string{"FROM events", "FROM invoices", "DROP VIEW usage", "SET label = 'a'", "FROM '" + s.folder + "/*.csv'", "SELECT len(range(50000000))"} {
		s.send(http.StatusBadRequest, "b", "POST", "/query", text)
	}
	for tenant, want := range map[string]string{"a": `{"n":1}`, "b": `{"n":0}`} {
		if got := strings.TrimSpace(s.send(http.StatusOK, tenant, "POST", "/query", "SELECT count(*) AS n FROM usage")); got != want {
			t.Errorf("tenant %s counts %s", tenant, got)
		}
	}
}
