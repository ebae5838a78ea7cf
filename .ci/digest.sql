-- Queries whose output must be the same bytes on every CPU. They aim at what
-- differs between machines: vector kernels, fused multiply-add, transcendental
-- functions, float-to-integer conversion, and the sign and payload of NaN.

CREATE TABLE seed AS
SELECT range AS i,
       (range * range % 1000003 * 7919 + range) % 1000003 AS a,
       (range * range % 999983 * 104729 + range * 31) % 999983 AS b
FROM range(150000);

CREATE TABLE t AS
SELECT i, a % 7 AS few, b % 5003 AS many, a * 9000000000000 - b AS sparse,
       'key ' || CAST(a % 211 AS VARCHAR) AS label,
       CAST(a % 200 - 100 AS TINYINT) AS tiny,
       CAST(a - b AS INTEGER) AS n,
       CASE WHEN b % 13 > 0 THEN a / 9973 END AS x,
       (b - 500000) / 7 AS y,
       CAST(b / 977 AS FLOAT) AS f,
       CAST((a - b) / 100 AS DECIMAL(15, 2)) AS price,
       (a - 500000) / 3 * pow(10, b % 30 - 15) AS decades,
       (a - 500000) / 3 * pow(2, b % 2040 - 1070) AS whole,
       CASE a % 50021 WHEN 1 THEN CAST('NaN' AS DOUBLE) WHEN 2 THEN CAST('Infinity' AS DOUBLE)
            WHEN 3 THEN CAST('-Infinity' AS DOUBLE) ELSE (b % 3 - 1) * 0e0 END AS odd,
       DATE '2020-01-01' + CAST(a % 2000 AS INTEGER) AS day,
       to_timestamp(1600000000 + a * 97) AS at_time
FROM seed;

-- Sums and moments, with no key and under each way of grouping.
SELECT count(*), count(x), sum(tiny), sum(n), sum(sparse), sum_wrap(sparse), sum(price), sum(f), sum(x), sum(y),
       sum(decades), sum(whole), sum(odd), avg(x), avg(sparse), avg(price), avg(day), avg(at_time) FROM t;
SELECT min(tiny), max(n), min(sparse), min(f), max(x), min(whole), max(whole), min(odd), max(odd), min(label) FROM t;
SELECT stddev(x), var_pop(y), stddev(decades), stddev_pop(whole), var_samp(sparse), stddev(price), corr(x, y),
       covar_samp(x, decades), regr_slope(y, x), regr_intercept(y, x), regr_r2(n, f), skewness(x), kurtosis(y) FROM t;
SELECT sum(x + 1.3), avg(y), min(y), max(x), first(x), last(y) FROM t WHERE n > 1000 AND x < 70 AND tiny <> 3;
SELECT few, sum(x), avg(y), stddev(x), sum(decades), sum(whole), sum(price), corr(x, y), min(odd), max(odd),
       weighted_sum(x, y), weighted_avg(y, f), product(1 + y / 1e9) FROM t GROUP BY few;
SELECT many, count(x), sum(x), avg(n), stddev(y), sum(whole), sum(odd), round(avg(price), 2), product(x) FROM t GROUP BY many;
SELECT label, few, sum(decades), var_samp(f), arg_max(i, y), first(x), bit_xor(n), bool_or(x > 100) FROM t GROUP BY ALL;
SELECT count(*), sum(s), stddev(m) FROM (SELECT sparse, sum(x) AS s, avg(y) AS m FROM t GROUP BY sparse);
SELECT odd, count(*) FROM t GROUP BY odd;
SELECT few, tiny > 0 AS up, sum(x), avg(price) FILTER (WHERE n > 0) FROM t GROUP BY CUBE (few, up);
PIVOT (SELECT few, tiny % 3 AS part, x FROM t) ON part USING avg(x) GROUP BY few;

-- Aggregates that hold values.
SELECT few, median(x), quantile_cont(whole, [0.01, 0.333, 0.99]), quantile_disc(price, 0.9), mad(y), mode(tiny),
       count(DISTINCT many), sum(DISTINCT x), max(decades, 3) FROM t GROUP BY few;
SELECT label, string_agg(CAST(n AS VARCHAR), ' ' ORDER BY y) FROM t WHERE i < 2000 GROUP BY label;

-- Scalars. Each row is printed, so that one wrong bit shows.
SELECT x * y + f, x * x - y * y, sqrt(x), exp(x - 50), ln(x + 1e-9), log(x + 1), pow(x, y / 1e4), sin(y), cos(y), tan(y),
       atan2(x, y), asin(f / 1100), round(y, 3), floor(decades), n / (tiny + 200), price * price, odd * 0, -odd,
       try_cast(decades AS INTEGER), try_cast(whole AS BIGINT), try_cast(odd AS HUGEINT), try_cast(decades AS DECIMAL(30, 9)),
       CAST(sparse AS DOUBLE), CAST(price AS FLOAT) FROM t WHERE i % 37 = 0;
SELECT date_trunc('month', timezone('Europe/Paris', at_time)) AS m, sum(price), avg(epoch(at_time)), max(strftime(day, '%d %b %Y'))
FROM t WHERE label LIKE '%1%' GROUP BY m;

-- Order, joins and windows.
SELECT i, whole FROM t ORDER BY odd DESC, whole LIMIT 100 OFFSET 70000;
SELECT d.label, sum(t.x), count(*) FROM t JOIN (SELECT i, label FROM t WHERE i < 5003) d ON t.many = d.i GROUP BY d.label;
SELECT i, sum(decades) OVER (PARTITION BY few ORDER BY i), stddev(x) OVER (ORDER BY i ROWS 99 PRECEDING),
       percent_rank() OVER (ORDER BY y) FROM t QUALIFY i % 499 = 0;

-- Writers and readers.
COPY (SELECT label, label || ', "quoted"' AS note, n, price, x, whole, day FROM t) TO 'rows.csv';
COPY (SELECT label, n, price, x, whole, day FROM t WHERE i < 20000) TO 'rows.jsonl';
COPY (FROM t) TO 'rows.parquet';
SELECT note, sum(n), sum(price), sum(x), sum(whole), max(day) FROM 'rows.csv' GROUP BY note;
SELECT label, sum(n), sum(price), sum(x), sum(whole), max(day) FROM 'rows.jsonl' GROUP BY label;
SELECT label, sum(sparse), sum(price), sum(f), sum(whole), max(at_time) FROM 'rows.parquet' WHERE x > 9 GROUP BY label;
