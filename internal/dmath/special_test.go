package dmath

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
)

// The table is from testdata/special.py.
func TestSpecialFunctionsAgainstMpmath(t *testing.T) {
	table, err := os.ReadFile("testdata/special.txt")
	if err != nil {
		t.Fatal(err)
	}
	unary := map[string]func(float64) float64{
		"erf": Erf, "erfc": Erfc, "gamma": Gamma, "lgamma": LogGamma, "asinh": Asinh, "acosh": Acosh, "atanh": Atanh,
		"normal_pdf": NormalDensity, "normal_cdf": Normal, "normal_inv": NormalQuantile,
	}
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		var a []float64
		for _, field := range fields[1:] {
			x, _ := strconv.ParseFloat(field, 64)
			a = append(a, x)
		}
		family, use, _ := strings.Cut(fields[0], "_")
		got, want, d := 0.0, a[len(a)-1], ChiSquared(a[1])
		if family == "f" {
			d = F(a[1], a[2])
		}
		switch {
		case unary[fields[0]] != nil:
			got = unary[fields[0]](a[0])
		case fields[0] == "t_cdf":
			got = Student(a[0], a[1])
		case fields[0] == "t_inv":
			got = StudentQuantile(a[0], a[1])
		case use == "inv":
			got = d.Quantile(a[0])
		default:
			got = d.Side(a[0], use == "sf")
		}
		tolerance := 0x1p-52
		if len(a) > 2 && a[1] > 1e4 {
			tolerance = 1e-13
		}
		if !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
			t.Errorf("%s: got %v", fields, got)
		}
	}
}

// At the ends of every range, a quantile must be where its distribution passes p.
func TestQuantilesInvertTheirDistributions(t *testing.T) {
	freedoms := []float64{minFreedom, 0.3, 1, 29, 31, 1e3, 1e7}
	for _, p := range []float64{1e-300, 1e-20, 0.01, 0.4999999, 0.5, 0.7, 1 - 1e-15} {
		check := func(name string, x float64, cdf func(float64) float64) {
			slack := math.Abs(x)*1e-9 + 1e-300
			if math.IsInf(x, 0) {
				x, slack = math.Copysign(math.MaxFloat64, x), 1e300
			}
			if !(cdf(x-slack) <= p && p <= cdf(x+slack)) {
				t.Errorf("%s of %v is %v, where the distribution is %v", name, p, x, cdf(x))
			}
		}
		check("normal", NormalQuantile(p), Normal)
		for _, n := range freedoms {
			check(fmt.Sprint("t ", n), StudentQuantile(p, n), func(x float64) float64 { return Student(x, n) })
			all := map[string]Positive{"chi2": ChiSquared(n)}
			for _, d := range freedoms {
				all[fmt.Sprint("F over ", d)] = F(n, d)
			}
			for name, d := range all {
				check(fmt.Sprint(name, " ", n), d.Quantile(p), func(x float64) float64 { return d.Side(x, false) })
			}
		}
	}
}
