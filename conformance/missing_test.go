package conformance

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/function"
)

// lacking has each of DuckDB's functions that Sumac does not, as patterns, under the reason.
var lacking = map[string]string{
	"DuckDB's own workings": `alias can_cast_implicitly combine combine_aggr constant_or_null create_sort_key finalize get_block_size get_type
		hive_partition_component index_key invoke is_histogram_other_bin make_type parse_duckdb_log_message remap_struct replace_type sleep_ms stats
		sum_no_overflow to_aggregate_state unpivot_list vector_type write_log array_to_string_comma_default json_copy_\w+ arg_m.._nulls_last`,
	"DuckDB's parser and plans":                      `duckdb_format_sql json_deserialize_sql json_serialize_\w+`,
	"catalogs, roles and connections, as of servers": `pg_\w+ has_\w+_privilege inet_\w+ \w+_description format_(pg_)?type map_to_pg_oid in_search_path txid_current version user session_user current_\w+`,
	"there is no BIT type":                           `bit_position bitstring\w* [gs]et_bit`,
	"there is no UHUGEINT; md5_number_lower and md5_number_upper give its halves": `md5_number`,
	"there are no TIMETZ, UNION, VARIANT, GEOMETRY or fixed-size ARRAY types":     `timetz_\w+ union_\w+ variant_\w+ st_\w+ vertex_extract array_cross_product`,
	"the only collations are NOCASE and NOACCENT":                                 `(icu_)?collate_\w+ icu_sort_key`,
	"round(a / b, n) and round(avg(x), n) are exact":                              `decimal_division decimal_average`,
	"CASE says the same": `switch`,
	"it thins a series for a chart, which is the chart's job": `lttb`,
}

func TestEveryFunctionOfDuckDBIsBuiltOrListed(t *testing.T) {
	t.Parallel()
	ours := append(function.Builtins().Names(), "count_star")
	missing := slices.DeleteFunc(duckFunctions(open(t)), func(name string) bool { return slices.Contains(ours, name) })
	unlisted := slices.Clone(missing)
	for reason, patterns := range lacking {
		for pattern := range strings.FieldsSeq(patterns) {
			matches := regexp.MustCompile("^" + pattern + "$").MatchString
			if unlisted = slices.DeleteFunc(unlisted, matches); !slices.ContainsFunc(missing, matches) {
				t.Logf("%s is built now; take it from under %q", pattern, reason)
			}
		}
	}
	if len(unlisted) > 0 {
		t.Errorf("neither built nor listed: %v", unlisted)
	}
}
