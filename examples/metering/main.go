// Metering is a small HTTP service that bills tenants for what they use. It shows how the
// parts of Sumac fit together in a server:
//
//	POST   /events       a JSON array of events; sending one again changes nothing
//	PUT    /events/{id}  corrects an event's units
//	DELETE /events/{id}  voids an event
//	GET    /invoice      totals by month and meter, from a materialized view
//	POST   /query        the tenant's own SQL, over the view usage; the answer is JSON lines
//
// The header X-Tenant says who is asking. A real service would authenticate that.
//
//	go run ./examples/metering -db /var/tmp/metering
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	folder := flag.String("db", "metering.db", "the database's `folder`")
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to listen on")
	flag.Parse()
	if err := serve(*folder, *address); err != nil {
		log.Fatal(err)
	}
}

func serve(folder, address string) (err error) {
	s, err := openService(folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	stopping, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf("http://%s\n", listener.Addr())

	server, ended := &http.Server{Handler: s.routes(), ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute}, make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	select {
	case err := <-ended:
		return err
	case <-stopping.Done():
		return server.Shutdown(context.Background())
	}
}
