package xlsx_test

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/xlsx"
)

func ExampleWithWorkbooks() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	db, err := sumac.Open(xlsx.WithWorkbooks())
	check(err)
	defer func() { check(db.Close()) }()

	ctx, path := context.Background(), filepath.Join(dir, "book.xlsx")
	rows, err := db.Query(ctx, "FROM (VALUES (0.1), (0.2)) t(amount)")
	check(err)
	check(rows.WriteFile(path, sumac.Output{}))
	rows, err = db.Query(ctx, "SELECT sum(amount) AS total FROM read_xlsx(?)", path)
	check(err)
	check(rows.Write(os.Stdout, sumac.Output{}))
	// Output:
	// total
	// 0.3
}
