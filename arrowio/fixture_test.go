package arrowio_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/sumac/sumac"
)

// The files in testdata are version 1 of the format, and are never written again.

func TestFrozenSales(t *testing.T) {
	// The states of: north 0.10, north 0.20, south 5.00.
	const query = "SELECT shop, count(*) AS n, sum(amount) AS total, avg(amount::DOUBLE) AS mean, first(amount) AS opening FROM $t GROUP BY shop"
	db := open(t)
	today, _ := textParts(t, db, query, "shop,amount\nnorth,0.3\nsouth,-5\n")
	sameLines(t, query, merged(t, db, "testdata/sales-v1.part", today[0]), "shop,n,total,mean,opening\nnorth,3,0.60,0.2,0.10\nsouth,2,0.00,0,5.00\n")
}

// Exact rounding came after the format, and must not move the states.
func TestFrozenRoundings(t *testing.T) {
	// The states of: a 1.00 0.50, b 2.50 2.01.
	const query = "SELECT k, round(avg(x) * 100 / 100, 2) AS cents, avg(x) AS mean, round(avg(x), 2) AS direct, round(avg(x), -1) AS tens, " +
		"round(y / 2, 2) AS half, sum(round(x / 2 + 0, 2)) AS halves, max(x) AS most FROM $t GROUP BY k, y / 2"
	db := open(t)
	today, _ := textParts(t, db, query, "k,x,y\na,1.01,0.5\n", "k,x,y\nb,7.5,2.01\n")
	sameLines(t, query, merged(t, db, "testdata/rounded-v1.part", today[0], today[1]),
		"k,cents,mean,direct,tens,half,halves,most\na,1.01,1.005,1.01,0,0.25,1.01,1.01\nb,5,5,5.00,10,1.01,5,7.50\n")
}

// A group that has rows in such a file is rounded as a DOUBLE, and any other exactly.
func TestFrozenMeansOfQuotients(t *testing.T) {
	// The states of: a 1.00, a 3.00.
	const query = "SELECT k, round(avg(x / 2), 2) AS mean FROM $t GROUP BY k"
	db := open(t)
	today, _ := textParts(t, db, query, "k,x\na,8\nb,2\n", "k,x\nb,2.02\n", "k,x\nb,\n")
	states, err := db.MergePartial(t.Context(), "testdata/quotients-v1.part", today[0])
	sameLines(t, query, merged(t, db, save(t, states, err), today[1], today[2]), "k,mean\na,2\nb,1.01\n")
}

// frozenCalls holds every aggregate, over the first 40 rows of sample.
const frozenCalls = "testdata/calls-v1.part"

func TestFrozenCalls(t *testing.T) {
	r := must(ipc.NewReader(bytes.NewReader(must(os.ReadFile(frozenCalls)))))
	defer r.Release()
	query, _ := r.Schema().Metadata().GetValue("sumac.query")
	db := open(t)
	run(t, db, "%s; CREATE TABLE early AS FROM t WHERE i < 40; CREATE TABLE late AS FROM t WHERE i >= 40", sample)
	got := merged(t, db, frozenCalls, partial(t, db, strings.Replace(query, "FROM early", "FROM late", 1)))
	sameLines(t, query, got, answer(t, db, "csv", strings.Replace(query, "FROM early", "FROM t", 1)))
}

// resealed gives a file the checksum that its bytes now have, as docs/guide/partial.md describes it.
func resealed(data []byte) []byte {
	key := bytes.LastIndex(data, []byte("sumac.crc32c"))
	last := bytes.LastIndex(data[:max(0, key)], []byte{0xff, 0xff, 0xff, 0xff})
	value := bytes.LastIndex(data[:max(0, key)], []byte{8, 0, 0, 0})
	for _, at := range []int{value, key + bytes.Index(data[max(0, key):], []byte{8, 0, 0, 0})} {
		if last >= 0 && at > last && at+12 <= len(data) && strings.Trim(string(data[at+4:at+12]), "0123456789abcdef") == "" {
			data = bytes.Clone(data)
			copy(data[at+4:], fmt.Sprintf("%08x", crc32.Checksum(data[:last], crc32.MakeTable(crc32.Castagnoli))))
		}
	}
	return data
}

func TestChecksumIsAsDocumented(t *testing.T) {
	data := bytes.Replace(must(os.ReadFile("testdata/sales-v1.part")), []byte("south"), []byte("SOUTH"), 1)
	_, err := mergeBytes(t, open(t), data)
	refused(t, err, "checksum")
	if got, err := mergeBytes(t, open(t), resealed(data)); err != nil || !strings.Contains(got, "SOUTH,1,5.00") {
		t.Errorf("got %q, %v", got, err)
	}
}

// FuzzMerge reseals its input, so as to reach the decoders behind the checksum.
func FuzzMerge(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/sales-v1.part")))
	f.Add(must(os.ReadFile(frozenCalls)))
	db := open(f, sumac.WithThreads(1), sumac.WithMemory(64<<20))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := mergeBytes(t, db, resealed(data)); err != nil {
			refused(t, err)
		}
	})
}
