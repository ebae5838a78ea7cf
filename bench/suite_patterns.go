package main

import "fmt"

var patternsSuite = &suite{name: "patterns", title: "LIKE and regular expressions, on distinct lines and on repeated URLs", target: 1.2, run: runPatterns}

func runPatterns(b *bench) error {
	rows := b.rows / 5
	t := table{
		name: "x", rows: rows, widths: map[string]int{"line": 110, "url": 4, "shop": 2},
		sql: fmt.Sprintf(`SELECT url, pick(i, 1, 1000) AS shop,
			'10.' || pick(i, 2, 250) || '.' || pick(i, 3, 250) || ' user=' || md5(i::VARCHAR)[:8] || ' "GET ' || url || '" ' ||
				['ok', 'ok', 'slow request', 'upstream timed out'][pick(i, 4, 4)] || ' ' || round(unit(i, 5) * 9, 3) AS line
			FROM (SELECT i, 'https://' || CASE WHEN page %% 3 = 0 THEN 'www.' ELSE '' END || 'site' || page %% 997 || '.example/' || md5(page::VARCHAR) AS url
				FROM (SELECT i, floor(pow(%d, unit(i, 0)))::BIGINT AS page FROM range(%d) r(i)))`, rows, rows),
	}
	count := func(condition string) string { return "SELECT count(*) AS n FROM x WHERE " + condition }
	const host = `regexp_replace(url, '^https?://(?:www\.)?([^/]+)/.*$', '\1')`
	queries := []query{
		{name: "LIKE one word", sql: count("line LIKE '%site99%'")},
		{name: "LIKE two words", sql: count("line NOT LIKE '%www%timed out%'")},
		{name: "ILIKE", sql: count("line ILIKE '%Slow%'")},
		{name: "LIKE on URLs", sql: count("url LIKE '%abc%'")},
		{name: "match", sql: count(`regexp_matches(line, 'site\d+5\.example/[a-f]{3}')`)},
		{name: "match without a literal", sql: count(`regexp_matches(line, '[a-f]{4}\d{4}')`)},
		{name: "extract the end", sql: `SELECT sum(length(regexp_extract(line, '([\d.]+)$', 1))) AS n FROM x`},
		{name: "extract a field", sql: `SELECT max(regexp_extract(line, '(\w+)=(\w+)', 2)) AS s FROM x`},
		{name: "replace all", sql: `SELECT sum(length(regexp_replace(line, '\d+', '#', 'g'))) AS n FROM x`},
		{name: "group by host", keys: 1, sql: "SELECT " + host + " AS host, count(*) AS n FROM x GROUP BY 1"},
		{name: "host of a few rows", keys: 1, sql: "SELECT " + host + " AS host, count(*) AS n FROM x WHERE shop = 7 GROUP BY 1"},
	}
	for i := range queries {
		queries[i].noPolars = true
	}
	return b.race([]table{t}, queries...)
}
