package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// The univariate Statistical Reference Datasets of NIST certify 15 digits of each
// mean and standard deviation.
func TestNIST(t *testing.T) {
	root := os.Getenv("SUMAC_TEST_DATA")
	if root == "" {
		t.Skip("skipped: SUMAC_TEST_DATA is not set")
	}
	paths, err := filepath.Glob(filepath.Join(root, "nist", "*.dat"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no data sets: %v", err)
	}
	certified := regexp.MustCompile(`(?m)^Sample (?:Mean|Standard Deviation).*:\s*(\S+)\s*$`)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			want := certified.FindAllSubmatch(text, -1)
			values := strings.Fields(string(text[strings.LastIndex(string(text), "---")+3:]))
			file := filepath.Join(t.TempDir(), "y.csv")
			if err := os.WriteFile(file, []byte("y\n"+strings.Join(values, "\n")), 0o600); err != nil || len(want) != 2 {
				t.Fatalf("found %d certified values; %v", len(want), err)
			}
			eachSetting(t, func(t *testing.T, s setting) {
				ctx, db := s.open(t)
				rows, err := db.Query(ctx, "SELECT avg(y), stddev(y) FROM '"+filepath.ToSlash(file)+"'")
				if err != nil || !rows.Next() {
					t.Fatal(err)
				}
				defer rows.Close()
				var got [2]float64
				if err := rows.Scan(&got[0], &got[1]); err != nil {
					t.Fatal(err)
				}
				for i := range got {
					x, err := strconv.ParseFloat(string(want[i][1]), 64)
					if got, want := fmt.Sprintf("%.14e", got[i]), fmt.Sprintf("%.14e", x); got != want || err != nil {
						t.Errorf("got %s, want %s; %v", got, want, err)
					}
				}
			})
		})
	}
}
