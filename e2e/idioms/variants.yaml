# The corners of the syntax that we add to DataFusion's.
- sql: SELECT t.id, q.bid FROM trades t ASOF JOIN quotes q ON t.symbol = q.symbol AND t.ts >= q.ts
- sql: SELECT t.id, q.bid FROM trades t ASOF LEFT JOIN quotes q ON t.symbol = q.symbol AND t.ts > q.ts
- sql: SELECT t.id, q.ts FROM trades t ASOF LEFT JOIN quotes q ON q.symbol = t.symbol AND q.ts >= t.ts
- sql: SELECT t.id, q.ts FROM trades t ASOF JOIN quotes q ON t.ts < q.ts
- sql: SELECT * FROM trades ASOF LEFT JOIN quotes USING (symbol, ts)
- sql: SELECT t.id, q.bid FROM trades t ASOF JOIN quotes q MATCH_CONDITION (t.ts >= q.ts) ON t.symbol = q.symbol
  duckdb: SELECT t.id, q.bid FROM trades t ASOF LEFT JOIN quotes q ON t.symbol = q.symbol AND t.ts >= q.ts
- sql: >-
    SELECT a.id, b.id, c.name FROM orders a ASOF LEFT JOIN orders b ON a.customer_id = b.customer_id AND a.shipped_at >
    b.shipped_at LEFT JOIN customers c ON c.id = b.customer_id
  duckdb: >-
    SELECT a.id, b.id, c.name FROM orders a LEFT JOIN orders b ON b.id = (SELECT arg_max(id, shipped_at) FROM orders WHERE
    customer_id = a.customer_id AND shipped_at < a.shipped_at) LEFT JOIN customers c ON c.id = b.customer_id
- sql: SELECT o.id, e.id FROM orders o ASOF JOIN events e ON o.order_date <= e.ts WHERE o.id > 103
- sql: SELECT count(*) FROM trades t ASOF JOIN quotes q ON t.symbol = q.symbol AND t.ts >= q.ts
- sql: SELECT * FROM (SELECT dept, manager_id, salary FROM employees) PIVOT (sum(salary) AS s, count(*) AS n FOR manager_id IN (1, 2 AS two))
- sql: SELECT paid, open FROM (SELECT status, amount FROM orders) PIVOT (max(amount) FOR status IN ('paid', 'open'))
- sql: SELECT * FROM monthly UNPIVOT INCLUDE NULLS (sales FOR month IN (jan AS 'January', feb, mar))
- sql: SELECT * FROM monthly UNPIVOT ((a, b) FOR pair IN ((jan, feb) AS 'first', (feb, mar) AS 'second')) WHERE a > 0 AND b > 0
- sql: WITH long AS (UNPIVOT monthly ON jan, feb) SELECT name, sum(value) FROM long GROUP BY ALL
- sql: SELECT c.id, t.tag, t.n FROM customers c LEFT JOIN UNNEST(c.tags) WITH ORDINALITY t(tag, n) ON true
  duckdb: >-
    SELECT c.id, t.tag, t.n FROM customers c LEFT JOIN (SELECT id, unnest(tags) tag, generate_subscripts(tags, 1) n FROM
    customers) t USING (id)
- sql: SELECT e.id, s FROM events e LEFT JOIN UNNEST(scores) t(s) ON s > 2
  duckdb: SELECT e.id, s FROM events e LEFT JOIN (SELECT id, unnest(scores) s FROM events) t ON e.id = t.id AND s > 2
- sql: SELECT e.id, s FROM events e JOIN UNNEST(scores) t(s) ON s > e.id
- sql: SELECT id, tag FROM customers, UNNEST(tags) AS tag
  duckdb: SELECT id, unnest(tags) FROM customers
- sql: SELECT id, a, b FROM events, UNNEST(scores, split(csv, ',')) t(a, b)
  duckdb: SELECT id, unnest(scores), unnest(split(csv, ',')) FROM events
- sql: SELECT id, k, v FROM events CROSS JOIN UNNEST(counts) t(k, v)
  duckdb: SELECT id, unnest(map_keys(counts)), unnest(map_values(counts)) FROM events
- sql: SELECT id, sku, qty, n FROM orders CROSS JOIN UNNEST(lines) WITH ORDINALITY t(sku, qty, n)
  duckdb: SELECT id, unnest(lines, recursive := true), generate_subscripts(lines, 1) FROM orders
- sql: SELECT id, pos, tag FROM customers LATERAL VIEW OUTER posexplode(tags) t AS pos, tag
  duckdb: >-
    SELECT id, pos, tag FROM customers LEFT JOIN (SELECT id, generate_subscripts(tags, 1) - 1 pos, unnest(tags) tag FROM
    customers) USING (id)
- sql: SELECT id, a, b FROM events, UNNEST(scores) x(a), UNNEST(scores) y(b) WHERE a < b
- sql: SELECT id, (SELECT sum(s) FROM UNNEST(scores) t(s)) FROM events
- sql: SELECT id FROM customers WHERE EXISTS (SELECT 1 FROM UNNEST(tags) t(tag) WHERE tag LIKE 'v%')
- sql: SELECT id, n FROM employees, UNNEST([salary, bonus]) t(n)
- sql: SELECT id, n FROM employees, generate_series(1, manager_id) t(n) WHERE id < 7
- sql: SELECT d FROM generate_series((SELECT min(ts) FROM quotes), (SELECT max(ts) FROM quotes), INTERVAL 5 MINUTE) t(d)
- sql: SELECT id, (SELECT max(v) FROM (VALUES (salary), (bonus * 5)) t(v)) FROM employees
- sql: SELECT id, k, v FROM employees, LATERAL (VALUES ('pay', salary), ('extra', bonus)) t(k, v)
- sql: SELECT id, (manager_id, bonus) NOT IN (SELECT manager_id, bonus + 10 FROM employees WHERE id > 3) FROM employees
  duckdb: >-
    SELECT id, (SELECT CASE WHEN bool_or(m) THEN false WHEN count(m) = count(*) THEN true END FROM (SELECT e.manager_id =
    x.manager_id AND e.bonus = x.bonus + 10 AS m FROM employees x WHERE x.id > 3)) FROM employees e
- sql: SELECT id, ARRAY(SELECT o.id FROM orders o WHERE o.customer_id = c.id ORDER BY o.id DESC) FROM customers c
- sql: SELECT name FROM employees e ORDER BY (SELECT count(*) FROM employees x WHERE x.manager_id = e.id) DESC, id
  ordered: true
- sql: SELECT id, salary FROM employees ORDER BY 2 DESC FETCH FIRST 5 ROWS WITH TIES
  duckdb: SELECT id, salary FROM employees WHERE salary >= 110
- sql: SELECT id FROM employees ORDER BY id OFFSET 2 ROWS FETCH NEXT 3 ROWS ONLY
  ordered: true
- sql: SELECT TOP 2 id FROM employees ORDER BY id DESC
  duckdb: VALUES (10), (9)
  ordered: true
- sql: SELECT * FROM monthly ORDER BY ALL DESC
  ordered: true
- sql: SELECT id, name FROM employees UNION ALL SELECT id, name FROM customers ORDER BY ALL LIMIT 5
  ordered: true
- sql: SELECT salary * 2 AS a, a + 1 AS b, b * a FROM employees WHERE b > 200
- sql: SELECT salary + 1 AS salary, salary FROM employees
- sql: SELECT dept, sum(salary) AS total, total / count(*) > 100 FROM employees GROUP BY dept
- sql: SELECT id, address.* FROM customers
- sql: SELECT c.address.* EXCLUDE (zip) FROM customers c
  duckdb: SELECT address.city FROM customers
- sql: SELECT id, lines[1].sku, o.lines[2].qty FROM orders o
- sql: SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM events WHERE c.address.city = 'Boston' AND user_id = c.id)
- sql: SELECT ts::date, ts, ts FROM events ORDER BY ts
  ordered: true
- sql: SELECT min(ts::date), min(ts), count(DISTINCT ts::date), count(DISTINCT ts) FROM events
- sql: SELECT ts::date, ts, count(*) FROM events GROUP BY 1, 2
- sql: SELECT dept, 3 * sum(salary) FROM employees GROUP BY 1 ORDER BY 2
  ordered: true
- sql: SELECT DISTINCT year(hired) FROM employees ORDER BY year(hired)
  ordered: true
- sql: SELECT count(DISTINCT dept, manager_id) FROM employees
  duckdb: SELECT count(DISTINCT (dept, manager_id)) FROM employees WHERE dept IS NOT NULL AND manager_id IS NOT NULL
- sql: SELECT lower(email) AS email, id FROM contacts ORDER BY email, id
  ordered: true
- sql: WITH a AS (SELECT email, id FROM contacts) SELECT a.email, c.email FROM a JOIN customers c ON a.id = c.id
- sql: SELECT * EXCLUDE (email) FROM contacts JOIN employees USING (id)
- sql: SELECT id FROM contacts c WHERE EXISTS (SELECT 1 FROM customers x WHERE x.email = c.email)
- sql: SELECT count(*) AS "Total", email FROM contacts GROUP BY email HAVING total > 0 ORDER BY total, email
  ordered: true
- sql: WITH RECURSIVE r(n) AS (SELECT min(id) FROM contacts UNION ALL SELECT n + 1 FROM r WHERE n < 4) SELECT n FROM r
- sql: SELECT * RENAME (jan AS first) FROM monthly
- sql: SELECT id, hired + bonus * INTERVAL '1 day', hired - INTERVAL (id) MONTH FROM employees
- sql: SELECT INTERVAL '1 month' * 1.5, INTERVAL '1 day' / 3, -2 * INTERVAL '90 minutes'
  duckdb: SELECT INTERVAL '1 month 15 days', INTERVAL '8 hours', INTERVAL '-3 hours'
- sql: SELECT id, (shipped_at - created_at) / 2 FROM orders
- sql: SELECT 'no ' || id + 1 || '.', id + 1 || 'th' FROM employees
- sql: SELECT id FROM events WHERE payload ->> 'device' = 'ios' AND 'pro' = payload -> 'user' ->> 'plan'
  duckdb: SELECT id FROM events WHERE (payload ->> 'device') = 'ios'
  extension: json
- sql: "SELECT payload ->> 'device' || '!', payload #>> '{user,id}' FROM events"
  duckdb: SELECT (payload ->> 'device') || '!', payload ->> '$.user.id' FROM events
  extension: json
- sql: "SELECT id, list_transform(scores, lambda x : x + id), list_filter(scores, x -> x > 1 AND x < 8) FROM events"
  duckdb: "SELECT id, list_transform(scores, lambda x : x + id), list_filter(scores, lambda x: x > 1 AND x < 8) FROM events"
- sql: SELECT id, reduce(scores, 0, (s, x) -> s + x * 0.5 + id) FROM events
  duckdb: SELECT id, CASE WHEN scores = [] THEN 0 ELSE list_sum(scores) * 0.5 + id * len(scores) END FROM events
- sql: SELECT id, transform(lines, l -> l.qty * 2) FROM orders
  duckdb: "SELECT id, list_transform(lines, lambda l: l.qty * 2) FROM orders"
- sql: SELECT id, arg_max(name, id) OVER (PARTITION BY dept), mode(dept) OVER (), count_if(bonus > 9) OVER (ORDER BY id) FROM employees
- sql: SELECT date_diff('month', order_date, shipped_at), date_diff('hour', created_at, shipped_at), date_diff('week', order_date, DATE '2024-02-03'), date_sub('month', order_date, DATE '2024-02-29') FROM orders
- sql: SELECT age(DATE '2024-03-01', signup_date) FROM customers
- sql: SELECT id FROM customers WHERE name ILIKE ANY ('ann%', '%wu')
  duckdb: VALUES (1), (4), (8)
- sql: SELECT c.id FROM customers c ANTI JOIN orders o ON o.customer_id = c.id
- sql: SELECT id, email FROM contacts UNION ALL BY NAME SELECT email, id FROM customers
- sql: SELECT name FROM customers c WHERE EXISTS (SELECT 1 FROM contacts x WHERE lower(x.email) = c.email)
- sql: SELECT any_value(bonus ORDER BY salary DESC, id), any_value(dept ORDER BY salary) FROM employees
- sql: SELECT id FROM events WHERE ts >= '2024-02-28 10:00' AND ts < TIMESTAMP '2024-03-02 10:00'
- sql: SELECT id FROM events WHERE id = ANY ('{1, 2, NULL}'::int[])
  duckdb: VALUES (1), (2)
- sql: SELECT * FROM generate_series('2024-01-01'::date, '2024-03-01', '1 month')
  duckdb: SELECT * FROM generate_series('2024-01-01'::date, '2024-03-01'::date, INTERVAL 1 MONTH)
- sql: SELECT to_json(m) FROM monthly m
- sql: SELECT id, transform_values(counts, (k, v) -> v + id), zip_with(scores, scores, (a, b) -> a * b) FROM events
  duckdb: SELECT id, map(map_keys(counts), [v + id FOR v IN map_values(counts)]), [a * a FOR a IN scores] FROM events
- sql: SELECT * FROM (SELECT 1 AS asof) a JOIN (SELECT 1 AS x) b ON x = a.asof JOIN (SELECT 1 AS y) AS asof ON y = x
  duckdb: SELECT 1, 1, 1
- sql: SELECT * FROM (SELECT 1) AS array(b)
  duckdb: SELECT 1
- sql: SET TIME ZONE 'America/New_York'; SELECT epoch_ms(TIMESTAMP '2024-01-01'), epoch_us(TIMESTAMPTZ '2024-01-01')
  duckdb: SELECT 1704067200000, 1704085200000000

# Less common syntax
- engine: trino
  sql: SELECT id, CAST(ROW(name, country) AS ROW(name VARCHAR, country VARCHAR)) AS who FROM customers
  duckdb: 'SELECT id, {''name'': name, ''country'': country} AS who FROM customers'
- engine: trino
  sql: SELECT id, created_at + INTERVAL '1 12' DAY TO HOUR AS due FROM orders
  duckdb: SELECT id, created_at + INTERVAL 36 HOUR AS due FROM orders
- engine: spark
  sql: SELECT id, pos, tag FROM customers LATERAL VIEW OUTER posexplode(tags) t AS pos, tag
  duckdb: SELECT id, pos, tag FROM customers LEFT JOIN LATERAL (SELECT generate_subscripts(tags, 1) - 1 AS pos, unnest(tags)
    AS tag) ON true
- engine: spark
  sql: SELECT id, device, n FROM events LATERAL VIEW json_tuple(payload, 'device', 'n') j AS device, n
  duckdb: SELECT id, payload->>'device', payload->>'n' FROM events
- engine: spark
  sql: 'SELECT id, from_json(payload, ''user STRUCT<id: INT, plan: STRING>'').user.plan AS plan FROM events'
  duckdb: SELECT id, payload->>'$.user.plan' AS plan FROM events
- engine: spark
  sql: SELECT id, transform(scores, (x, i) -> x * i) AS weighted FROM events
  duckdb: 'SELECT id, list_transform(scores, lambda x, i: x * (i - 1)) AS weighted FROM events'
- engine: spark
  sql: SELECT id, overlay(email PLACING '***' FROM 2 FOR 3) AS masked FROM customers
  duckdb: SELECT id, left(email, 1) || '***' || substr(email, 5) AS masked FROM customers
- engine: spark
  sql: SELECT id, sha2(concat_ws('|', name, email), 256) AS row_hash FROM customers
  duckdb: SELECT id, sha256(concat_ws('|', name, email)) AS row_hash FROM customers
- engine: spark
  sql: SELECT id, decode(status, 'paid', 1, 'shipped', 2, 0) AS stage FROM orders
  duckdb: SELECT id, CASE status WHEN 'paid' THEN 1 WHEN 'shipped' THEN 2 ELSE 0 END AS stage FROM orders
- engine: spark
  sql: SELECT id, created_at + INTERVAL 2 DAYS 3 HOURS AS promise FROM orders
  duckdb: SELECT id, created_at + INTERVAL '2 days 3 hours' AS promise FROM orders
- engine: spark
  sql: SELECT * FROM (SELECT customer_id, status, amount FROM orders) PIVOT (sum(amount) AS total, max(amount) AS top
    FOR status IN ('paid' AS p, 'shipped' AS s))
  duckdb: SELECT customer_id, sum(amount) FILTER (status = 'paid'), max(amount) FILTER (status = 'paid'), sum(amount)
    FILTER (status = 'shipped'), max(amount) FILTER (status = 'shipped') FROM orders GROUP BY 1
- engine: spark
  sql: SELECT * FROM monthly UNPIVOT INCLUDE NULLS (units FOR mon IN (jan AS January, feb AS February, mar AS March))
  duckdb: SELECT * FROM monthly UNPIVOT INCLUDE NULLS (units FOR mon IN (jan AS 'January', feb AS 'February', mar AS
    'March'))
- engine: spark
  sql: SELECT id FROM customers MINUS SELECT customer_id FROM orders
  duckdb: SELECT id FROM customers EXCEPT SELECT customer_id FROM orders
- engine: spark
  sql: SELECT /*+ REPARTITION(4) */ id, status FROM orders DISTRIBUTE BY status SORT BY id
  duckdb: SELECT /*+ REPARTITION(4) */ id, status FROM orders
- engine: postgres
  sql: SELECT id FROM orders WHERE (created_at, shipped_at) OVERLAPS (TIMESTAMP '2024-01-01', TIMESTAMP '2024-02-15')
    AND shipped_at IS NOT NULL
  duckdb: SELECT id FROM orders WHERE created_at < TIMESTAMP '2024-02-15' AND shipped_at > TIMESTAMP '2024-01-01' AND
    shipped_at IS NOT NULL
- engine: postgres
  sql: SELECT id FROM orders WHERE amount BETWEEN SYMMETRIC 200 AND 50
  duckdb: SELECT id FROM orders WHERE amount BETWEEN 50 AND 200
- engine: postgres
  sql: SELECT id, extract(isoyear FROM order_date) AS y, extract(isodow FROM order_date) AS d, extract(decade FROM order_date)
    AS decade FROM orders
- engine: postgres
  sql: SELECT id, (regexp_match(email, '^([^@]+)@(.+)$'))[2] AS domain FROM customers
  duckdb: SELECT id, regexp_extract(email, '^([^@]+)@(.+)$', 2) AS domain FROM customers
- engine: postgres
  sql: 'SELECT id, payload::jsonb #>> ''{items,0,sku}'' AS first_sku FROM events'
  duckdb: SELECT id, payload->>'$.items[0].sku' AS first_sku FROM events
- engine: postgres
  sql: SELECT e.id, kv.key, kv.value FROM events e, jsonb_each_text(e.payload::jsonb -> 'user') AS kv
  duckdb: SELECT id, k, (payload->'user')->>k FROM (SELECT id, payload, unnest(json_keys(payload, '$.user')) k FROM events)
- engine: postgres
  sql: SELECT id, jsonb_typeof(payload::jsonb -> 'device') AS t FROM events
  duckdb: SELECT id, replace(lower(json_type(payload, '$.device')), 'varchar', 'string') AS t FROM events
- engine: postgres
  sql: SELECT id, sum(v::int) FROM events, jsonb_array_elements_text(payload::jsonb -> 'ids') AS v GROUP BY id
  duckdb: SELECT id, sum(v::int) FROM events, unnest(json_extract_string(payload, '$.ids[*]')) t(v) GROUP BY id
- engine: postgres
  sql: TABLE monthly
- engine: duckdb
  sql: SELECT max(COLUMNS('jan|feb|mar')) FROM monthly
- engine: duckdb
  sql: SELECT product, coalesce(COLUMNS(* EXCLUDE product), 0) FROM monthly
- engine: duckdb
  sql: 'SELECT total: sum(amount), n: count(), status FROM orders GROUP BY status'
- engine: duckdb
  sql: PIVOT orders ON status IN ('paid', 'shipped') USING sum(amount) AS total, count(*) AS n GROUP BY customer_id
- engine: duckdb
  sql: PIVOT (SELECT year(hired) AS y, dept, salary FROM employees WHERE dept IS NOT NULL) ON dept USING max(salary)
- engine: duckdb
  sql: UNPIVOT monthly ON COLUMNS(* EXCLUDE product) INTO NAME mon VALUE units
- engine: duckdb
  sql: 'SELECT id, list_reduce(scores, lambda a, b: a * b) AS product FROM events WHERE len(scores) > 0'
- engine: duckdb
  sql: SELECT id FROM customers WHERE name ^@ 'Ann' OR suffix(email, '.edu')
- engine: duckdb
  sql: SELECT id, try_strptime(day_text, ['%Y-%m-%d', '%d/%m/%Y'])::DATE AS d FROM events
- engine: duckdb
  sql: SELECT id, epoch_us(ts) AS micros, make_timestamp(unix * 1_000_000) AS back FROM events
- engine: duckdb
  sql: SELECT id, string_agg(kind, '>') OVER (PARTITION BY user_id ORDER BY ts ROWS 2 PRECEDING) AS trail FROM events
- engine: trino
  sql: SELECT map_agg(status, n)['paid'] AS paid FROM (SELECT status, count(*) AS n FROM orders GROUP BY status)
  duckdb: SELECT map(list(status), list(n))['paid'] AS paid FROM (SELECT status, count(*) AS n FROM orders GROUP BY status)
- engine: spark
  sql: SELECT * FROM (SELECT customer_id, status, amount FROM orders) PIVOT (sum(amount) FOR status IN ('paid', 'shipped',
    'open'))
- engine: postgres
  sql: SELECT payload::jsonb ->> 'device' AS device, count(*) FROM events GROUP BY 1
  duckdb: SELECT payload::json ->> 'device' AS device, count(*) FROM events GROUP BY 1
- engine: postgres
  sql: SELECT id, (payload::json -> 'user' ->> 'id')::int AS account FROM events WHERE (payload::json ->> 'n')::int >
    0
- engine: duckdb
  sql: SELECT country, count(*) FILTER (active) AS active_n, string_agg(name, ', ' ORDER BY id) AS names FROM customers
    GROUP BY country
- engine: duckdb
  sql: PIVOT orders ON status USING sum(amount) GROUP BY customer_id
- engine: duckdb
  sql: UNPIVOT monthly ON jan, feb, mar INTO NAME month VALUE sales
- engine: duckdb
  sql: 'SELECT id, list_sort(list_filter(scores, lambda x: x > 1)) AS kept FROM events'
- engine: duckdb
  sql: SELECT payload->>'$.device' AS device, avg((payload->>'$.n')::INT) AS avg_n FROM events GROUP BY ALL
- engine: duckdb
  sql: SELECT min(COLUMNS(*)) FROM monthly
- engine: duckdb
  sql: 'SELECT printf(''%s: %.2f'', status, amount) AS line FROM orders WHERE amount IS NOT NULL'
