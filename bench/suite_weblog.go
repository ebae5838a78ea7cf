package main

import (
	"fmt"
	"strings"
)

var weblogSuites = []*suite{
	{name: "weblog", title: "Web analytics over 10M page views of 100 columns, in memory", meanTarget: 3.5, target: 1.2, run: func(b *bench) error {
		return b.race([]table{pageViews(b.rows)}, weblogQueries("views")...)
	}},
	{name: "weblog-file", title: "The same from a Parquet file", meanTarget: 3.5, target: 1.2, run: func(b *bench) error {
		t := pageViews(b.rows)
		if err := b.generate(t); err != nil {
			return err
		}
		return b.race(nil, weblogQueries("read_parquet("+quote(b.path(t))+")")...)
	}},
}

// pageViews is a month of a log, roughly in order of time. Visitors, sites, pages and
// phrases follow Zipf's law, and a visitor keeps an address, a region and a screen.
func pageViews(rows int) table {
	zipf := func(stream, n int) string {
		return fmt.Sprintf("floor(pow(%d, unit(i, %d)))::BIGINT", max(2, n), stream)
	}
	var flags strings.Builder
	for c := range 80 {
		fmt.Fprintf(&flags, ", (CASE WHEN hash(i, %[1]d) %% %[2]d = 0 THEN hash(%[1]d, i) %% %[3]d ELSE 0 END)::SMALLINT AS flag%[1]d", c, 2+c%17*3, 2+c%5*c)
	}
	return table{name: "views", rows: rows, sql: fmt.Sprintf(`SELECT scatter(i) AS view_id, scatter(-who - 2) AS visitor, site::INTEGER AS site, ts, ts::DATE AS day,
		(hash(who, 1) %% 2000000000)::INTEGER AS ip, floor(pow(5000, (hash(who, 2) %% 1000) / 1000))::INTEGER AS region,
		[1366, 1920, 1280, 1536, 390, 2560, 1024][1 + (hash(who, 3) %% 7)::INTEGER]::SMALLINT AS width,
		CASE WHEN hash(who, 4) %% 16 = 0 THEN 'phone ' || hash(who, 5) %% 150 ELSE '' END AS device,
		'https://' || CASE WHEN page %% 3 = 0 THEN 'www.' ELSE '' END || 'site' || page %% 997 || '.example/' || md5(page::VARCHAR) || repeat('/item', page %% 9) AS url,
		'Page ' || page %% 500009 || ' about ' || ['gardens', 'engines', 'Maps', 'recipes', 'football'][1 + page %% 5] || ', and what to know before you begin' AS title,
		CASE WHEN source %% 5 = 0 THEN '' ELSE 'http://from' || source %% 3001 || '.example/' || md5((-source)::VARCHAR) END AS referrer,
		CASE WHEN searched THEN 'how to ' || md5(words::VARCHAR)[:4 + words %% 20] ELSE '' END AS phrase,
		(CASE WHEN searched THEN 1 + floor(pow(unit(i, 8), 4) * 40) ELSE 0 END)::SMALLINT AS engine,
		(CASE WHEN pick(i, 9, 150) = 1 THEN pick(i, 10, 18) ELSE 0 END)::SMALLINT AS campaign,
		pick(i, 11, 15) = 1 AS reload, pick(i, 12, 14) = 1 AS outbound, pick(i, 13, 9)::SMALLINT AS channel, scatter(page) AS url_hash, round(exp(gauss(i, 14)), 3) AS seconds%s
		FROM (SELECT i, CASE WHEN pick(i, 16, 2) = 1 THEN %s ELSE pick(i, 17, %d) END AS who, %s AS site, %s AS page, %s AS source, %s AS words, pick(i, 6, 8) = 1 AS searched,
			TIMESTAMP '2025-07-01' + to_seconds(i * 2592000 // %[8]d + pick(i, 7, 600)) AS ts FROM range(%[8]d) t(i))`,
		flags.String(), zipf(0, rows/5), max(1, rows/5), zipf(1, 3000), zipf(2, rows), zipf(3, rows/2), zipf(4, rows), rows)}
}

// weblogQueries break every tie, so that all engines must keep the same rows.
func weblogQueries(from string) (queries []query) {
	add := func(name string, keys int, columns, rest string) {
		queries = append(queries, query{name: name, keys: keys, sql: "SELECT " + columns + " FROM " + from + " " + rest})
	}
	top := func(name, keys, more, where string, offset int) {
		var names []string
		for key := range strings.SplitSeq(keys, "; ") {
			names = append(names, key[strings.LastIndex(key, " ")+1:])
		}
		list := strings.Join(names, ", ")
		add(name, len(names), strings.ReplaceAll(keys, ";", ",")+", "+more,
			fmt.Sprintf("%s GROUP BY %s ORDER BY n DESC, %[2]s LIMIT 10 OFFSET %d", where, list, offset))
	}
	const count, visitors, searched = "count(*) AS n", "count(DISTINCT visitor) AS n", "WHERE phrase <> ''"
	const week = "WHERE site = 2 AND day BETWEEN DATE '2025-07-08' AND DATE '2025-07-14' AND NOT reload"
	var shifted []string
	for c := range 90 {
		shifted = append(shifted, fmt.Sprintf("sum(width::BIGINT + %d) AS s%[1]d", c))
	}
	add("count of a flag", 0, count, "WHERE campaign <> 0")
	add("sums and a mean", 0, "sum(campaign) AS s, count(*) AS n, avg(width) AS w", "")
	add("mean of an id", 0, "avg(visitor) AS a", "")
	add("visitors", 0, visitors, "")
	add("phrases", 0, "count(DISTINCT phrase) AS n", "")
	add("first and last day", 0, "min(day) AS lo, max(day) AS hi", "")
	add("one visitor", 1, "view_id", "WHERE visitor = 1234567890123456789 OR ip = 7")
	add("ninety sums", 0, strings.Join(shifted, ", "), "")
	top("campaigns", "campaign", count, "WHERE campaign <> 0", 0)
	top("visitors by region", "region", visitors, "", 0)
	top("regions in full", "region", "sum(campaign) AS s, count(*) AS n, avg(width) AS w, count(DISTINCT visitor) AS u", "", 0)
	top("visitors by device", "device", visitors, "WHERE device <> ''", 0)
	top("by device and width", "width; device", visitors, "WHERE device <> ''", 0)
	top("top phrases", "phrase", count, searched, 0)
	top("visitors by phrase", "phrase", visitors, searched, 0)
	top("engine and phrase", "engine; phrase", count, searched, 0)
	top("top visitors", "visitor", count, "", 0)
	top("visitor and phrase", "visitor; phrase", count, "", 0)
	top("visitor, minute, phrase", "visitor; extract(minute FROM ts) AS m; phrase", count, "", 0)
	top("visitor and URL", "visitor; url", "sum(width) AS n", "", 0)
	top("engine and address", "engine; ip", "count(*) AS n, sum(flag1) AS s, avg(width) AS w", searched, 0)
	top("view and address", "view_id; ip", "count(*) AS n, sum(flag1) AS s, avg(width) AS w", "", 0)
	top("top URLs", "url", count, "", 0)
	top("computed keys", "ip; ip - 1 AS a; ip - 2 AS b", count, "", 0)
	add("LIKE", 0, count, "WHERE url LIKE '%site99%'")
	top("LIKE, by phrase", "phrase", "min(url) AS u, count(*) AS n", searched+" AND url LIKE '%site99%'", 0)
	top("two LIKEs", "phrase", "min(title) AS t, count(*) AS n, count(DISTINCT visitor) AS u", searched+" AND title LIKE '%Maps%' AND url NOT LIKE '%www%'", 0)
	add("whole rows", 1, "*", "WHERE url LIKE '%site99%' ORDER BY ts, view_id LIMIT 10")
	add("earliest phrases", 1, "phrase", searched+" ORDER BY ts, phrase LIMIT 10")
	add("least phrases", 1, "phrase", searched+" ORDER BY phrase LIMIT 10")
	add("slowest views", 1, "view_id, url, seconds", "ORDER BY seconds DESC, view_id LIMIT 10")
	top("length of URLs", "site", "avg(length(url)) AS l, count(*) AS n", "WHERE url <> ''", 0)
	top("referring hosts", `regexp_replace(referrer, '^https?://(?:www\.)?([^/]+)/.*$', '\1') AS host`, "avg(length(referrer)) AS l, count(*) AS n", "WHERE referrer <> ''", 0)
	queries[len(queries)-1].noPolars = true // its SQL has no regexp_replace
	top("a week's URLs", "url", count, week, 0)
	top("a week's titles", "title", count, week+" AND title <> ''", 0)
	top("a week's links", "url", count, week+" AND outbound", 100)
	top("a week's routes", "channel; engine; CASE WHEN engine = 0 THEN referrer ELSE '' END AS source; url", count, week, 1000)
	top("a week's hashes", "url_hash; day", count, week+" AND channel IN (1, 6)", 100)
	add("by the minute", 1, "date_trunc('minute', ts) AS m, count(*) AS n", week+" GROUP BY m ORDER BY m LIMIT 10 OFFSET 1000")
	queries[len(queries)-1].noPolars = true // nor date_trunc
	add("p99 by hour", 1, "extract(hour FROM ts) AS h, quantile_cont(seconds, 0.99) AS p", "GROUP BY h")
	return queries
}
