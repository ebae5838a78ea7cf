package remote_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/remote"
)

func ExampleWithURLs() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "amount\n0.10\n0.20\n")
	}))
	defer server.Close()
	db, err := sumac.Open(remote.WithURLs(remote.Config{}), sumac.WithFileAccess(server.URL))
	check(err)
	defer func() { check(db.Close()) }()

	rows, err := db.Query(context.Background(), "SELECT sum(amount) AS total FROM read_csv(?)", server.URL+"/sales.csv")
	check(err)
	check(rows.Write(os.Stdout, sumac.Output{}))
	// Output:
	// total
	// 0.30
}
