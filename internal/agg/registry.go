package agg

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
)

// Definition is an aggregate function whose types are still open.
type Definition struct {
	Names       string // separated by commas; the first is the canonical one
	Signature   string // in the notation of package function
	Description string
	Columns     int // the leading arguments that are columns
	Constants   int // the most constants that may follow them

	// bind checks Args and Params, may change them, and fills in the rest.
	bind func(f *Func) error
}

// Name returns the canonical name.
func (d *Definition) Name() string {
	name, _, _ := strings.Cut(d.Names, ",")
	return name
}

// Builtins returns the built-in aggregates, for package function's registry.
func Builtins() []*Definition {
	return []*Definition{
		{"count", "([x ANY]) BIGINT", "the rows, or those where x is not NULL", 1, 0, bindCount},
		{"count_if,countif", "(condition BOOLEAN) BIGINT", "the rows where the condition is true", 1, 0, bindCountIf},
		{"sum,fsum,kahan_sum,sumkahan", "(x NUMBER|INTERVAL) NUMBER|INTERVAL", "the exact total", 1, 0, bindSum},
		{"sum_wrap", "(x INTEGER) BIGINT", "the total modulo 2^64", 1, 0, bindSumWrap},
		{"avg,mean,favg", "(x NUMBER|TIMESTAMP|INTERVAL) DOUBLE|TIMESTAMP|INTERVAL", "the mean", 1, 0, bindAvg},
		{"product,prod", "(x NUMBER) DOUBLE", "the product", 1, 0, bindProduct},
		{"var_samp,variance", "(x NUMBER) DOUBLE", "the sample variance", 1, 0, bindVariance(ofSample, false)},
		{"var_pop", "(x NUMBER) DOUBLE", "the population variance", 1, 0, bindVariance(ofPopulation, false)},
		{"stddev_samp,stddev", "(x NUMBER) DOUBLE", "the sample standard deviation", 1, 0, bindVariance(ofSample, true)},
		{"stddev_pop", "(x NUMBER) DOUBLE", "the population standard deviation", 1, 0, bindVariance(ofPopulation, true)},
		{"skewness", "(x NUMBER) DOUBLE", "the sample skewness", 1, 0, bindMoments(3, skewness, x1, x2, x3)},
		{"kurtosis", "(x NUMBER) DOUBLE", "the sample excess kurtosis", 1, 0, bindMoments(4, kurtosis, x1, x2, x3, x4)},
		{"kurtosis_pop", "(x NUMBER) DOUBLE", "the population excess kurtosis", 1, 0, bindMoments(2, populationKurtosis, x1, x2, x3, x4)},
		{"sem", "(x NUMBER) DOUBLE", "stddev_pop over the root of the count", 1, 0, bindMoments(1, standardError, x1, x2)},
		{"geomean,geometric_mean", "(x DOUBLE) DOUBLE", "the geometric mean", 1, 0, bindGeomean},
		{"entropy", "(x ANY) DOUBLE", "the Shannon entropy of the values, in bits", 1, 0, bindEntropy},
		{"covar_samp", "(y NUMBER, x NUMBER) DOUBLE", "the sample covariance", 2, 0, bindCovariance(ofSample)},
		{"covar_pop", "(y NUMBER, x NUMBER) DOUBLE", "the population covariance", 2, 0, bindCovariance(ofPopulation)},
		{"corr", "(y NUMBER, x NUMBER) DOUBLE", "Pearson's correlation", 2, 0, bindMoments(1, correlation, x1, y1, xy, y2, x2)},
		{"regr_r2", "(y NUMBER, x NUMBER) DOUBLE", "the share of y's variance that the least-squares line explains", 2, 0, bindMoments(1, determination, x1, y1, xy, y2, x2)},
		{"regr_slope", "(y NUMBER, x NUMBER) DOUBLE", "the slope of the least-squares line", 2, 0, bindMoments(1, slope, x1, y1, xy, y2)},
		{"regr_intercept", "(y NUMBER, x NUMBER) DOUBLE", "where the least-squares line meets x = 0", 2, 0, bindMoments(1, intercept, x1, y1, xy, y2)},
		{"regr_count", "(y NUMBER, x NUMBER) BIGINT", "the rows where neither is NULL", 2, 0, bindPairCount},
		{"regr_avgx", "(y NUMBER, x NUMBER) DOUBLE", "the mean of x over those rows", 2, 0, bindStatistic(meanOf(1), y1)},
		{"regr_avgy", "(y NUMBER, x NUMBER) DOUBLE", "the mean of y over those rows", 2, 0, bindStatistic(meanOf(0), x1)},
		{"regr_sxx", "(y NUMBER, x NUMBER) DOUBLE", "the sum of the squares of x's distances from its mean", 2, 0, bindMoments(1, squaresOf(1), y1, y2)},
		{"regr_syy", "(y NUMBER, x NUMBER) DOUBLE", "the sum of the squares of y's distances from its mean", 2, 0, bindMoments(1, squaresOf(0), x1, x2)},
		{"regr_sxy", "(y NUMBER, x NUMBER) DOUBLE", "the sum of the products of their distances from their means", 2, 0, bindMoments(1, crossProducts, x1, y1, xy)},
		{"weighted_sum,wsum", "(x NUMBER, weight NUMBER) DOUBLE", "the total of the unrounded products", 2, 0, bindStatistic(weightedSum, xy)},
		{"weighted_avg,wavg", "(x NUMBER, weight NUMBER) DOUBLE", "the weighted mean", 2, 0, bindStatistic(weightedMean, xy, y1)},
		{"min", "(x T, [n BIGINT]) T", "the least value, or a list of the n least", 1, 1, bindExtreme},
		{"max", "(x T, [n BIGINT]) T", "the greatest value, or a list of the n greatest", 1, 1, bindExtreme},
		{"arg_min,min_by,argmin", "(x T, by ANY, [n BIGINT]) T", "x where by is least, or a list of n", 2, 1, bindArgExtreme},
		{"arg_max,max_by,argmax", "(x T, by ANY, [n BIGINT]) T", "x where by is greatest, or a list of n", 2, 1, bindArgExtreme},
		{"arg_min_null", "(x T, by ANY) T", "arg_min, even if that x is NULL", 2, 0, bindArgExtreme},
		{"arg_max_null", "(x T, by ANY) T", "arg_max, even if that x is NULL", 2, 0, bindArgExtreme},
		{"first,arbitrary", "(x T) T", "x in the first row", 1, 0, bindPosition},
		{"last", "(x T) T", "x in the last row", 1, 0, bindPosition},
		{"any_value", "(x T) T", "the first value that is not NULL", 1, 0, bindPosition},
		{"median", "(x T) T", "the middle value, or the mean of the middle two", 1, 0, bindMedian},
		{"quantile_cont", "(x T, fraction DOUBLE) T", "the quantile, interpolated exactly", 1, 1, bindQuantile(true)},
		{"quantile_disc,quantile,approx_quantile,reservoir_quantile", "(x T, fraction DOUBLE) T", "the least value with at least that fraction of the rows at or below it", 1, 1, bindQuantile(false)},
		{"mad", "(x T) T", "the median distance from the median", 1, 0, bindMad},
		{"mode", "(x T) T", "the most frequent value", 1, 0, bindMode},
		{"approx_top_k", "(x T, n BIGINT) T[]", "the n most frequent values, exactly", 1, 1, bindMostFrequent},
		{"approx_count_distinct", "(x ANY) BIGINT", "count(DISTINCT x), exactly", 1, 0, bindCountDistinct},
		{"histogram", "(x T, [bounds T[]]) MAP(T, BIGINT)", "how often each value occurs, or how many are in the bin that ends at each bound", 1, 1, bindHistogram},
		{"histogram_exact", "(x T, values T[]) MAP(T, BIGINT)", "how often each of the listed values occurs", 1, 1, bindHistogram},
		{"string_agg,group_concat,listagg", "(s VARCHAR, [separator VARCHAR]) VARCHAR", "the values joined, by default with commas", 1, 1, bindStringAgg},
		{"list,array_agg", "(x T) T[]", "the values as a list, NULLs included", 1, 0, bindList},
		{"bool_and,every", "(x BOOLEAN) BOOLEAN", "whether all are true", 1, 0, bindBool},
		{"bool_or", "(x BOOLEAN) BOOLEAN", "whether any is true", 1, 0, bindBool},
		{"bit_and", "(x INTEGER) INTEGER", "the bits that are set in all", 1, 0, bindBitwise},
		{"bit_or", "(x INTEGER) INTEGER", "the bits that are set in any", 1, 0, bindBitwise},
		{"bit_xor", "(x INTEGER) INTEGER", "the bits that are set in an odd number", 1, 0, bindBitwise},
	}
}

// KeepsEnums reports whether an aggregate can take an ENUM as it is, rather than as text. States
// know nothing of its order, so one that needs that is refused, unless its caller has restated it.
func KeepsEnums(name string) (bool, error) {
	if name == "min" || name == "max" || name == "median" || strings.Contains(name, "quantile") {
		return false, fault.New(fault.Unsupported, "%s of an ENUM is not supported; take that of its enum_code", name)
	}
	return strings.HasPrefix(name, "arg_") || slices.Contains([]string{"first", "last", "any_value", "mode", "count", "list"}, name), nil
}
