package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sumac/sumac"
)

// There are few groups, but their text is more than the limit.
func TestGroupsOfLongTextSpill(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.csv")
	run(t, open(t), "COPY (SELECT i, repeat('x', 5000) || (1000 + i) AS s FROM range(4000) r(i)) TO '"+path+"'")
	db := open(t, sumac.WithThreads(2), sumac.WithMemory(16<<20), sumac.WithTempDir(t.TempDir()))
	for _, groups := range []string{"SELECT max(s) AS s FROM $t GROUP BY i", "SELECT s FROM $t GROUP BY s"} {
		wantLines(t, db, "SELECT count(*), sum(right(s, 4)::INT) FROM ("+strings.ReplaceAll(groups, "$t", "'"+path+"'")+")", "4000|11998000")
	}
}
