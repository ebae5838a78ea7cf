package function

import "github.com/sumac/sumac/internal/agg"

// The functions that are computed elsewhere.

func (r *Registry) addAggregates() {
	for _, d := range agg.Builtins() {
		r.add(Aggregate, d.Names, d.Signature, d.Description).Aggregate = d
	}
}

func (r *Registry) addWindows() {
	r.add(Window, "row_number", "() BIGINT", "the row's place in its partition, from 1")
	r.add(Window, "rank", "() BIGINT", "the place of the first row that ties with this one")
	r.add(Window, "dense_rank,rank_dense", "() BIGINT", "the rank, without gaps after ties")
	r.add(Window, "percent_rank", "() DOUBLE", "(rank - 1) / (rows - 1)")
	r.add(Window, "cume_dist", "() DOUBLE", "the share of the rows that come before this one or tie with it")
	r.add(Window, "ntile", "(n BIGINT) BIGINT", "which of n nearly equal parts of the partition holds the row")
	r.add(Window, "allocate", "(total DECIMAL, weight NUMBER) DECIMAL", "the row's part of the partition's total, by weight; the parts add up to it exactly")
	r.add(Window, "fill", "(x NUMBER) T", "x, or where that is NULL, its value on the line through the nearest two rows that have one")
	r.add(Window, "lag", "(x T, [n BIGINT], [default T]) T", "x in the row n before")
	r.add(Window, "lead", "(x T, [n BIGINT], [default T]) T", "x in the row n after")
	r.add(Window, "first_value", "(x T) T", "x in the frame's first row")
	r.add(Window, "last_value", "(x T) T", "x in the frame's last row")
	r.add(Window, "nth_value", "(x T, n BIGINT) T", "x in the frame's nth row")
}

func (r *Registry) addPlanned() {
	r.add(Planned, "nextval", "(sequence VARCHAR) BIGINT", "the next number of a sequence")
	r.add(Planned, "current_setting", "(name VARCHAR) T", "the value of a setting of the session")
	r.add(Planned, "currval", "(sequence VARCHAR) BIGINT", "the last number that the session took from a sequence")
	r.add(Planned, "setval", "(sequence VARCHAR, n BIGINT, [taken BOOLEAN]) BIGINT", "n; the sequence goes on after it, or from it if it is not taken")
	r.add(Planned, "getvariable", "(name VARCHAR) T", "the value that SET VARIABLE gave, or NULL")
	r.add(Planned, "grouping", "(key ANY, ...) BIGINT", "a bit for each key, set where the grouping set lacks it")
	r.add(Planned, "unnest", "(list T[]) T", "a row for each element")
	r.add(Planned, "generate_subscripts", "(list T[], dimension BIGINT) BIGINT", "a row for each place in the list, from 1; the dimension is 1")
	r.add(Planned, "regexp_split_to_table", "(s VARCHAR, pattern VARCHAR) VARCHAR", "a row for each part of s between matches")
	r.add(Planned, "percentile_cont", "(fraction DOUBLE) DOUBLE", "quantile_cont, of the key in WITHIN GROUP (ORDER BY key)")
	r.add(Planned, "percentile_disc", "(fraction DOUBLE) T", "quantile_disc, of the key in WITHIN GROUP (ORDER BY key)")
}
