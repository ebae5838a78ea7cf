package agg

import "github.com/sumac/sumac/internal/wide"

var registry = map[string]definition{
	"count":          {1, 0, bindCount},
	"count_if":       {1, 0, bindCountIf},
	"sum":            {1, 0, bindSum},
	"sum_wrap":       {1, 0, bindSumWrap},
	"avg":            {1, 0, bindAvg},
	"product":        {1, 0, bindProduct},
	"var_samp":       {1, 0, bindVariance(sample, wide.Ratio)},
	"var_pop":        {1, 0, bindVariance(population, wide.Ratio)},
	"stddev_samp":    {1, 0, bindVariance(sample, wide.Root)},
	"stddev_pop":     {1, 0, bindVariance(population, wide.Root)},
	"skewness":       {1, 0, bindMoments(3, skewness, x1, x2, x3)},
	"kurtosis":       {1, 0, bindMoments(4, kurtosis, x1, x2, x3, x4)},
	"covar_samp":     {2, 0, bindCovariance(sample)},
	"covar_pop":      {2, 0, bindCovariance(population)},
	"corr":           {2, 0, bindMoments(1, correlation, x1, y1, xy, y2, x2)},
	"regr_r2":        {2, 0, bindMoments(1, determination, x1, y1, xy, y2, x2)},
	"regr_slope":     {2, 0, bindMoments(1, slope, x1, y1, xy, y2)},
	"regr_intercept": {2, 0, bindMoments(1, intercept, x1, y1, xy, y2)},
	"weighted_sum":   {2, 0, bindStatistic(weightedSum, xy)},
	"weighted_avg":   {2, 0, bindStatistic(weightedMean, xy, y1)},
	"min":            {1, 1, bindExtreme},
	"max":            {1, 1, bindExtreme},
	"arg_min":        {2, 1, bindArgExtreme},
	"arg_max":        {2, 1, bindArgExtreme},
	"first":          {1, 0, bindPosition},
	"last":           {1, 0, bindPosition},
	"any_value":      {1, 0, bindPosition},
	"bool_and":       {1, 0, bindBool},
	"bool_or":        {1, 0, bindBool},
	"bit_and":        {1, 0, bindBitwise},
	"bit_or":         {1, 0, bindBitwise},
	"bit_xor":        {1, 0, bindBitwise},
}

var aliases = map[string]string{
	"countif": "count_if", "mean": "avg", "favg": "avg", "fsum": "sum", "kahan_sum": "sum", "sumkahan": "sum",
	"prod": "product", "variance": "var_samp", "stddev": "stddev_samp", "wavg": "weighted_avg", "wsum": "weighted_sum",
	"min_by": "arg_min", "argmin": "arg_min", "max_by": "arg_max", "argmax": "arg_max",
	"arbitrary": "first", "every": "bool_and",
}
