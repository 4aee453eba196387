# What analysts type on each engine, roughly the most used first. `Case` in cases.py has the keys.

# Trino
- engine: trino
  sql: SELECT id, date_diff('day', created_at, shipped_at) FROM orders
  duckdb: SELECT id, date_sub('day', created_at, shipped_at) FROM orders
  extension: trino
- engine: trino
  sql: SELECT id, date_add('day', 7, order_date) FROM orders
  duckdb: SELECT id, order_date + 7 FROM orders
- engine: trino
  sql: SELECT date_trunc('month', order_date), sum(amount) FROM orders GROUP BY 1
- engine: trino
  sql: SELECT id, date_format(ts, '%Y-%m-%d %H:%i:%s') FROM events
  duckdb: SELECT id, strftime(ts, '%Y-%m-%d %H:%M:%S') FROM events
  extension: trino
- engine: trino
  sql: SELECT id, date_parse(day_text, '%d/%m/%Y') FROM events
  duckdb: SELECT id, strptime(day_text, '%d/%m/%Y') FROM events
- engine: trino
  sql: SELECT id, json_extract_scalar(payload, '$.user.plan') FROM events
  duckdb: SELECT id, json_extract_string(payload, '$.user.plan') FROM events
- engine: trino
  sql: SELECT c.id, t.tag FROM customers c CROSS JOIN UNNEST(c.tags) AS t (tag)
- engine: trino
  sql: SELECT approx_distinct(customer_id) FROM orders
  duckdb: SELECT count(DISTINCT customer_id) FROM orders
- engine: trino
  sql: SELECT approx_percentile(salary, 0.5) FROM employees WHERE dept = 'eng'
  duckdb: SELECT quantile_disc(salary, 0.5) FROM employees WHERE dept = 'eng'
- engine: trino
  sql: SELECT id, cardinality(tags) FROM customers
  duckdb: SELECT id, len(tags) FROM customers
- engine: trino
  sql: SELECT id, element_at(attrs, 'tier') FROM customers
  duckdb: SELECT id, attrs['tier'] FROM customers
  extension: trino
- engine: trino
  sql: SELECT id, try_cast(raw AS integer) FROM events
- engine: trino
  sql: SELECT id, if(amount > 100, 'large', 'small') FROM orders
- engine: trino
  sql: SELECT customer_id, count_if(status = 'paid') FROM orders GROUP BY 1
- engine: trino
  sql: SELECT customer_id, max_by(status, created_at) FROM orders GROUP BY 1
- engine: trino
  sql: SELECT id, from_unixtime(unix) FROM events
  duckdb: SELECT id, to_timestamp(unix) FROM events
- engine: trino
  sql: SELECT id, to_unixtime(ts) FROM events
  duckdb: SELECT id, epoch(ts) FROM events
- engine: trino
  sql: SELECT id, date(created_at) FROM orders
- engine: trino
  sql: SELECT id FROM orders WHERE order_date >= DATE '2024-03-31' - INTERVAL '30' DAY
- engine: trino
  sql: SELECT id FROM customers WHERE regexp_like(email, '^[a-z]+@shop')
  duckdb: SELECT id FROM customers WHERE regexp_matches(email, '^[a-z]+@shop')
- engine: trino
  sql: SELECT id, regexp_extract(email, '@(.+)$', 1) FROM customers
- engine: trino
  sql: SELECT id, split_part(email, '@', 2) FROM customers
- engine: trino
  sql: SELECT id, split(csv, ',')[1] FROM events
- engine: trino
  sql: SELECT id FROM customers WHERE contains(tags, 'vip')
- engine: trino
  sql: SELECT id, array_join(tags, ', ') FROM customers
  duckdb: SELECT id, CASE WHEN tags = [] THEN '' ELSE array_to_string(tags, ', ') END FROM customers
- engine: trino
  sql: SELECT customer_id, array_agg(id ORDER BY created_at DESC) FROM orders GROUP BY 1
- engine: trino
  sql: SELECT year(order_date), month(order_date), count(*) FROM orders GROUP BY 1, 2
- engine: trino
  sql: SELECT id, day_of_week(order_date) FROM orders
  duckdb: SELECT id, isodow(order_date) FROM orders
- engine: trino
  sql: SELECT id, format_datetime(ts, 'yyyy-MM-dd HH:mm') FROM events
  duckdb: SELECT id, strftime(ts, '%Y-%m-%d %H:%M') FROM events
- engine: trino
  sql: SELECT id, arbitrary(name) FROM customers GROUP BY id
  duckdb: SELECT id, any_value(name) FROM customers GROUP BY id
- engine: trino
  sql: SELECT id, try(CAST(raw AS bigint)) FROM events
  duckdb: SELECT id, try_cast(raw AS bigint) FROM events
- engine: trino
  sql: SELECT id, transform(scores, x -> x * 2) FROM events
  duckdb: SELECT id, [x * 2 FOR x IN scores] FROM events
- engine: trino
  sql: SELECT id, filter(scores, x -> x > 2) FROM events
  duckdb: SELECT id, [x FOR x IN scores IF x > 2] FROM events
- engine: trino
  sql: SELECT c.id, t.tag, t.n FROM customers c CROSS JOIN UNNEST(c.tags) WITH ORDINALITY AS t (tag, n)
- engine: trino
  sql: SELECT id, k, v FROM customers CROSS JOIN UNNEST(attrs) AS t (k, v)
  duckdb: SELECT id, unnest(map_keys(attrs)), unnest(map_values(attrs)) FROM customers
- engine: trino
  sql: SELECT id, sku, qty FROM orders CROSS JOIN UNNEST(lines) AS t (sku, qty)
  duckdb: SELECT id, unnest(lines, recursive := true) FROM orders
- engine: trino
  sql: SELECT c.id, t.tag FROM customers c LEFT JOIN UNNEST(c.tags) AS t (tag) ON true
- engine: trino
  sql: SELECT d FROM UNNEST(sequence(DATE '2024-01-01', DATE '2024-01-05', INTERVAL '1' DAY)) AS t (d)
  duckdb: SELECT d FROM UNNEST(generate_series(DATE '2024-01-01', DATE '2024-01-05', INTERVAL '1' DAY)) AS t (d)
- engine: trino
  sql: SELECT id, CAST(json_extract(payload, '$.n') AS integer) FROM events
- engine: trino
  sql: SELECT id, json_array_length(json_extract(payload, '$.items')) FROM events
- engine: trino
  sql: SELECT id, CAST(json_extract(payload, '$.ids') AS array(bigint)) FROM events
  duckdb: SELECT id, CAST(json_extract(payload, '$.ids') AS bigint[]) FROM events
- engine: trino
  sql: SELECT id, json_extract_scalar(json_parse(payload), '$.items[0].sku') FROM events
  duckdb: SELECT id, payload ->> '$.items[0].sku' FROM events
- engine: trino
  sql: SELECT dept, min_by(name, hired) FROM employees GROUP BY dept
- engine: trino
  sql: SELECT dept, map_agg(name, salary) FROM employees GROUP BY dept
  duckdb: SELECT dept, map(list(name), list(salary)) FROM employees GROUP BY dept
- engine: trino
  sql: SELECT histogram(status) FROM orders
- engine: trino
  sql: SELECT dept, listagg(name, ',') WITHIN GROUP (ORDER BY name) FROM employees GROUP BY dept
  duckdb: SELECT dept, string_agg(name, ',' ORDER BY name) FROM employees GROUP BY dept
- engine: trino
  sql: SELECT array_sort(array_distinct(array_agg(status))) FROM orders
- engine: trino
  sql: SELECT id, element_at(scores, -1) FROM events
  duckdb: SELECT id, scores[-1] FROM events
- engine: trino
  sql: SELECT id, reduce(scores, 0, (s, x) -> s + x, s -> s) FROM events
  duckdb: SELECT id, if(scores = [], 0, list_sum(scores)) FROM events
- engine: trino
  sql: SELECT id FROM customers WHERE any_match(tags, t -> t LIKE 'v%')
  duckdb: SELECT id FROM customers WHERE len([t FOR t IN tags IF t LIKE 'v%']) > 0
- engine: trino
  sql: SELECT id, map_keys(attrs) FROM customers
- engine: trino
  sql: SELECT id, address.city FROM customers
- engine: trino
  sql: SELECT id, strpos(email, '@') FROM customers
- engine: trino
  sql: SELECT id, lpad(CAST(id AS varchar), 5, '0') FROM orders
- engine: trino
  sql: SELECT id, substr(name, -3) FROM customers
  extension: trino
- engine: trino
  sql: SELECT id, regexp_replace(phone, '[^0-9]', '') FROM customers
  duckdb: SELECT id, regexp_replace(phone, '[^0-9]', '', 'g') FROM customers
  extension: trino
- engine: trino
  sql: SELECT id, concat(name, ' ', email) FROM customers
  duckdb: SELECT id, name || ' ' || email FROM customers
  extension: trino
- engine: trino
  sql: SELECT product, greatest(jan, feb) FROM monthly
  duckdb: SELECT product, if(jan + feb IS NULL, NULL, greatest(jan, feb)) FROM monthly
  extension: trino
- engine: trino
  sql: SELECT id, format('%s earns %d', name, salary) FROM employees
  duckdb: SELECT id, printf('%s earns %d', name, salary) FROM employees
  extension: trino
- engine: trino
  sql: SELECT id, url_extract_host(url) FROM events
  duckdb: SELECT id, split_part(url, '/', 3) FROM events
- engine: trino
  sql: SELECT id, url_extract_parameter(url, 'id') FROM events
  duckdb: SELECT id, nullif(regexp_extract(url, '[?&]id=([^&]*)', 1), '') FROM events
- engine: trino
  sql: SELECT id, from_iso8601_timestamp(replace(ts_text, ' ', 'T') || 'Z') FROM events
  duckdb: SELECT id, ts FROM events
- engine: trino
  sql: SELECT id, last_day_of_month(order_date) FROM orders
  duckdb: SELECT id, last_day(order_date) FROM orders
- engine: trino
  sql: SELECT hour(ts), count(*) FROM events GROUP BY 1
- engine: trino
  sql: SELECT id, week(order_date) FROM orders
- engine: trino
  sql: SELECT id, date_diff('month', hired, DATE '2024-06-20') FROM employees
  duckdb: SELECT id, date_sub('month', hired, DATE '2024-06-20') FROM employees
  extension: trino
- engine: trino
  sql: SELECT id, parse_datetime(day_text, 'dd/MM/yyyy') FROM events
  duckdb: SELECT id, strptime(day_text, '%d/%m/%Y') FROM events
- engine: trino
  sql: SELECT id, to_iso8601(order_date) FROM orders
  duckdb: SELECT id, order_date::text FROM orders
- engine: trino
  sql: SELECT status, round(100.0 * count(*) / sum(count(*)) OVER (), 1) FROM orders GROUP BY 1
- engine: trino
  sql: SELECT id, lag(bonus) IGNORE NULLS OVER (ORDER BY id) FROM employees
  duckdb: SELECT id, lag(bonus IGNORE NULLS) OVER (ORDER BY id) FROM employees
- engine: trino
  sql: SELECT id FROM orders ORDER BY id OFFSET 2 LIMIT 3
  ordered: true
- engine: trino
  sql: SELECT name FROM employees ORDER BY salary DESC FETCH FIRST 5 ROWS WITH TIES
  duckdb: SELECT name FROM employees QUALIFY rank() OVER (ORDER BY salary DESC) <= 5
- engine: trino
  sql: SELECT Email, "first name" FROM contacts
- engine: trino
  sql: SELECT id, slice(scores, 2, 2) FROM events
  duckdb: SELECT id, scores[2:3] FROM events
- engine: trino
  sql: SELECT id, map_filter(counts, (k, v) -> v > 1) FROM events
  duckdb: SELECT id, map_from_entries([e FOR e IN map_entries(counts) IF e.value > 1]) FROM events
- engine: trino
  sql: SELECT id, CAST(ROW(name, salary) AS ROW(who varchar, pay bigint)) FROM employees
  duckdb: SELECT id, CAST(ROW(name, salary) AS STRUCT(who varchar, pay bigint)) FROM employees
- engine: trino
  sql: SELECT id, regexp_extract_all(phone, '\d+') FROM customers
- engine: trino
  sql: SELECT id FROM customers WHERE arrays_overlap(tags, ARRAY['vip', 'b2b'])
  duckdb: SELECT id FROM customers WHERE list_has_any(tags, ARRAY['vip', 'b2b'])
- engine: trino
  sql: SELECT id, to_hex(md5(to_utf8(email))) FROM customers
  duckdb: SELECT id, upper(md5(email)) FROM customers
  refusal: Function 'to_hex' requires
- engine: trino
  sql: SELECT a.id, b.id FROM employees a JOIN employees b ON levenshtein_distance(a.name, b.name) <= 2 AND a.id < b.id
  duckdb: SELECT a.id, b.id FROM employees a JOIN employees b ON levenshtein(a.name, b.name) <= 2 AND a.id < b.id

# Spark
- engine: spark
  sql: SELECT id, datediff(shipped_at, created_at) FROM orders
  duckdb: SELECT id, shipped_at::date - created_at::date FROM orders
- engine: spark
  sql: SELECT id, date_add(order_date, 30) FROM orders
  duckdb: SELECT id, order_date + 30 FROM orders
- engine: spark
  sql: SELECT id, date_sub(order_date, 7) FROM orders
  duckdb: SELECT id, order_date - 7 FROM orders
- engine: spark
  sql: SELECT date_format(order_date, 'yyyy-MM'), count(*) FROM orders GROUP BY 1
  duckdb: SELECT strftime(order_date, '%Y-%m'), count(*) FROM orders GROUP BY 1
- engine: spark
  sql: SELECT id, to_date(day_text, 'dd/MM/yyyy') FROM events
  duckdb: SELECT id, strptime(day_text, '%d/%m/%Y') FROM events
  extension: spark
- engine: spark
  sql: SELECT id, to_date(ts) FROM events
  duckdb: SELECT id, date(ts) FROM events
- engine: spark
  sql: SELECT id, to_timestamp(ts_text, 'yyyy-MM-dd HH:mm:ss') FROM events
  duckdb: SELECT id, ts FROM events
  extension: spark
- engine: spark
  sql: SELECT id, tag FROM customers LATERAL VIEW explode(tags) t AS tag
  duckdb: SELECT id, unnest(tags) FROM customers
- engine: spark
  sql: SELECT id, explode(tags) AS tag FROM customers
  duckdb: SELECT id, unnest(tags) AS tag FROM customers
- engine: spark
  sql: SELECT id, get_json_object(payload, '$.user.id') FROM events
  duckdb: SELECT id, json_extract_string(payload, '$.user.id') FROM events
- engine: spark
  sql: SELECT dept, sort_array(collect_list(bonus)) FROM employees GROUP BY dept
  duckdb: SELECT dept, list_sort([b FOR b IN list(bonus) IF b IS NOT NULL]) FROM employees GROUP BY dept
- engine: spark
  sql: SELECT customer_id, size(collect_set(status)) FROM orders GROUP BY customer_id
  duckdb: SELECT customer_id, count(DISTINCT status) FROM orders GROUP BY customer_id
- engine: spark
  sql: SELECT id, size(tags) FROM customers WHERE tags IS NOT NULL
  duckdb: SELECT id, len(tags) FROM customers WHERE tags IS NOT NULL
- engine: spark
  sql: SELECT id FROM customers WHERE array_contains(tags, 'vip')
- engine: spark
  sql: SELECT id, nvl(coupon, 'none') FROM orders
  duckdb: SELECT id, coalesce(coupon, 'none') FROM orders
- engine: spark
  sql: SELECT id, CAST(id AS STRING) FROM orders
- engine: spark
  sql: SELECT `First Name` FROM contacts
  duckdb: SELECT "First Name" FROM contacts
- engine: spark
  sql: SELECT email FROM contacts WHERE ID < 3
- engine: spark
  sql: SELECT id FROM customers WHERE email RLIKE '^[a-c].*com$'
  duckdb: SELECT id FROM customers WHERE regexp_matches(email, '^[a-c].*com$')
- engine: spark
  sql: SELECT id, regexp_extract(url, 'id=([0-9]+)', 1) FROM events
  extension: spark
- engine: spark
  sql: SELECT id, regexp_replace(name, '[aeiou]', '*') FROM customers
  duckdb: SELECT id, regexp_replace(name, '[aeiou]', '*', 'g') FROM customers
  extension: spark
- engine: spark
  sql: SELECT id, split(email, '@')[1] FROM customers
  duckdb: SELECT id, split(email, '@')[2] FROM customers
  extension: spark
  differs: "`a[1]`"
- engine: spark
  sql: SELECT id, unix_timestamp(ts) FROM events
  duckdb: SELECT id, epoch(ts) FROM events
- engine: spark
  sql: SELECT id, from_unixtime(unix, 'yyyy-MM-dd') FROM events
  duckdb: SELECT id, strftime(ts, '%Y-%m-%d') FROM events
  extension: spark
- engine: spark
  sql: SELECT id, add_months(signup_date, 1) FROM customers
  duckdb: SELECT id, signup_date + INTERVAL 1 MONTH FROM customers
- engine: spark
  sql: SELECT id, trunc(order_date, 'MM') FROM orders
  duckdb: SELECT id, date_trunc('month', order_date) FROM orders
- engine: spark
  sql: SELECT date_trunc('WEEK', created_at), count(*) FROM orders GROUP BY 1
- engine: spark
  sql: SELECT id, year(ts), quarter(ts), dayofmonth(ts) FROM events
- engine: spark
  sql: SELECT id, dayofweek(order_date) FROM orders
  duckdb: SELECT id, dayofweek(order_date) + 1 FROM orders
  extension: spark
- engine: spark
  sql: SELECT id, weekofyear(order_date) FROM orders
- engine: spark
  sql: SELECT id, last_day(order_date) FROM orders
- engine: spark
  sql: SELECT id, months_between(DATE '2024-06-15', hired) FROM employees WHERE id = 1
  duckdb: SELECT id, date_diff('month', hired, DATE '2024-06-15') FROM employees WHERE id = 1
- engine: spark
  sql: SELECT id, concat_ws('-', name, country) FROM customers
- engine: spark
  sql: SELECT id, concat_ws(',', tags) FROM customers WHERE id IN (1, 2, 5)
  duckdb: SELECT id, array_to_string(tags, ',') FROM customers WHERE id IN (1, 2, 5)
- engine: spark
  sql: SELECT percentile_approx(salary, 0.5) FROM employees WHERE dept = 'eng'
  duckdb: SELECT quantile_disc(salary, 0.5) FROM employees WHERE dept = 'eng'
- engine: spark
  sql: SELECT dept, percentile(salary, 0.25) FROM employees GROUP BY dept
  duckdb: SELECT dept, quantile_cont(salary, 0.25) FROM employees GROUP BY dept
- engine: spark
  sql: SELECT approx_count_distinct(status) FROM orders
  duckdb: SELECT count(DISTINCT status) FROM orders
- engine: spark
  sql: SELECT id, first(name) FROM employees GROUP BY id
- engine: spark
  sql: SELECT id, last(bonus, true) OVER (ORDER BY id) FROM employees
  duckdb: SELECT id, last_value(bonus IGNORE NULLS) OVER (ORDER BY id) FROM employees
- engine: spark
  sql: SELECT c.id FROM customers c LEFT ANTI JOIN orders o ON o.customer_id = c.id
  duckdb: SELECT c.id FROM customers c ANTI JOIN orders o ON o.customer_id = c.id
- engine: spark
  sql: SELECT c.id FROM customers c LEFT SEMI JOIN orders o ON o.customer_id = c.id
  duckdb: SELECT c.id FROM customers c SEMI JOIN orders o ON o.customer_id = c.id
- engine: spark
  sql: SELECT /*+ BROADCAST(c) */ o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer_id
- engine: spark
  sql: SELECT id FROM employees WHERE bonus <=> NULL
  duckdb: SELECT id FROM employees WHERE bonus IS NOT DISTINCT FROM NULL
- engine: spark
  sql: SELECT id, tag FROM customers LATERAL VIEW OUTER explode(tags) t AS tag
  duckdb: SELECT id, tag FROM customers LEFT JOIN unnest(tags) t (tag) ON true
- engine: spark
  sql: SELECT id, pos, tag FROM customers LATERAL VIEW posexplode(tags) t AS pos, tag
  duckdb: SELECT id, n - 1, tag FROM customers, unnest(tags) WITH ORDINALITY t (tag, n)
- engine: spark
  sql: SELECT id, k, v FROM customers LATERAL VIEW explode(attrs) t AS k, v
  duckdb: SELECT id, unnest(map_keys(attrs)), unnest(map_values(attrs)) FROM customers
- engine: spark
  sql: SELECT id, inline(lines) FROM orders
  duckdb: SELECT id, unnest(lines, recursive := true) FROM orders
- engine: spark
  sql: SELECT id, from_json(payload, 'device STRING, n INT').n FROM events
  duckdb: SELECT id, (payload ->> 'n')::int FROM events
- engine: spark
  sql: SELECT id, to_json(named_struct('name', name, 'pay', salary)) FROM employees
  duckdb: >-
    SELECT id, to_json({'name': name, 'pay': salary}) FROM employees
- engine: spark
  sql: SELECT id, struct(name, salary) FROM employees
  duckdb: SELECT id, struct_pack(name, salary) FROM employees
- engine: spark
  sql: SELECT id, array(salary, bonus) FROM employees
  duckdb: SELECT id, list_value(salary, bonus) FROM employees
- engine: spark
  sql: SELECT id, attrs['tier'] FROM customers
- engine: spark
  sql: SELECT id, map('pay', salary, 'extra', bonus) FROM employees
  duckdb: >-
    SELECT id, MAP {'pay': salary, 'extra': bonus} FROM employees
- engine: spark
  sql: SELECT * FROM (SELECT dept, manager_id, salary FROM employees) PIVOT (sum(salary) FOR dept IN ('eng', 'sales'))
- engine: spark
  sql: SELECT * FROM monthly UNPIVOT (sales FOR month IN (jan, feb, mar))
- engine: spark
  sql: SELECT product, stack(2, 'jan', jan, 'feb', feb) AS (month, sales) FROM monthly
  duckdb: SELECT product, unnest(['jan', 'feb']), unnest([jan, feb]) FROM monthly
- engine: spark
  sql: SELECT status, customer_id, count(*) FROM orders GROUP BY status, customer_id WITH ROLLUP
  duckdb: SELECT status, customer_id, count(*) FROM orders GROUP BY ROLLUP (status, customer_id)
- engine: spark
  sql: SELECT * EXCEPT (bonus, hired) FROM employees
  duckdb: SELECT * EXCLUDE (bonus, hired) FROM employees
- engine: spark
  sql: SELECT salary * 12 AS yearly, yearly + 100 AS total FROM employees
- engine: spark
  sql: SELECT id FROM orders WHERE status = "paid"
  duckdb: SELECT id FROM orders WHERE status = 'paid'
  extension: spark
  refusal: No field named paid
- engine: spark
  sql: SELECT id, concat(name, ':', country) FROM customers
  duckdb: SELECT id, name || ':' || country FROM customers
  extension: spark
- engine: spark
  sql: SELECT id, substring_index(email, '@', -1) FROM customers
  duckdb: SELECT id, split_part(email, '@', -1) FROM customers
- engine: spark
  sql: SELECT id, instr(email, '@') FROM customers
- engine: spark
  sql: SELECT id, locate('a', name) FROM customers
  duckdb: SELECT id, instr(name, 'a') FROM customers
- engine: spark
  sql: SELECT initcap(name) FROM customers WHERE id = 2
  duckdb: SELECT 'Bob Stone' FROM customers WHERE id = 2
- engine: spark
  sql: SELECT id, sha2(email, 256) FROM customers
  duckdb: SELECT id, sha256(email) FROM customers
- engine: spark
  sql: SELECT id, format_number(amount * 100, 2) FROM orders
  duckdb: SELECT id, format('{:,.2f}', amount * 100) FROM orders
- engine: spark
  sql: SELECT id, format_string('%s-%03d', name, id) FROM employees
  duckdb: SELECT id, printf('%s-%03d', name, id) FROM employees
- engine: spark
  sql: SELECT id, nvl2(coupon, 1, 0) FROM orders
  duckdb: SELECT id, if(coupon IS NULL, 0, 1) FROM orders
- engine: spark
  sql: SELECT id FROM orders WHERE isnull(amount)
  duckdb: SELECT id FROM orders WHERE amount IS NULL
- engine: spark
  sql: SELECT id, int(raw) FROM events WHERE id IN (1, 3, 5)
  duckdb: SELECT id, raw::int FROM events WHERE id IN (1, 3, 5)
- engine: spark
  sql: SELECT id, try_divide(salary, bonus) FROM employees
  duckdb: SELECT id, salary / nullif(bonus, 0) FROM employees
- engine: spark
  sql: SELECT id, timestampdiff(HOUR, created_at, shipped_at) FROM orders
  duckdb: SELECT id, date_sub('hour', created_at, shipped_at) FROM orders
- engine: spark
  sql: SELECT id, from_utc_timestamp(ts, 'America/New_York') FROM events
  duckdb: SELECT id, timezone('America/New_York', timezone('UTC', ts)) FROM events
- engine: spark
  sql: SELECT id, created_at + INTERVAL 2 HOURS FROM orders
- engine: spark
  sql: SELECT id, aggregate(scores, 0L, (acc, x) -> acc + x) FROM events
  duckdb: SELECT id, if(scores = [], 0, list_sum(scores)) FROM events
- engine: spark
  sql: SELECT id FROM events WHERE exists(scores, x -> x > 5)
  duckdb: SELECT id FROM events WHERE list_max(scores) > 5
- engine: spark
  sql: SELECT id, lines.sku FROM orders
  duckdb: SELECT id, [l.sku FOR l IN lines] FROM orders
- engine: spark
  sql: SELECT id, array_max(scores) FROM events
  duckdb: SELECT id, list_max(scores) FROM events
- engine: spark
  sql: SELECT id, parse_url(url, 'HOST') FROM events
  duckdb: SELECT id, split_part(url, '/', 3) FROM events

# PostgreSQL
- engine: postgres
  sql: SELECT created_at::date, count(*) FROM orders GROUP BY 1
- engine: postgres
  sql: SELECT date_trunc('week', created_at)::date AS week, sum(amount) FROM orders GROUP BY week
- engine: postgres
  sql: SELECT id, to_char(created_at, 'Mon DD, YYYY') FROM orders
  duckdb: SELECT id, strftime(created_at, '%b %d, %Y') FROM orders
- engine: postgres
  sql: SELECT id, extract(epoch FROM shipped_at - created_at) / 3600 FROM orders
- engine: postgres
  sql: SELECT id, extract(dow FROM order_date) FROM orders
- engine: postgres
  sql: SELECT id FROM orders WHERE created_at > now() - interval '100 years'
- engine: postgres
  sql: SELECT id, DATE '2024-06-01' - order_date FROM orders
- engine: postgres
  sql: SELECT id, order_date + 7 FROM orders
- engine: postgres
  sql: SELECT id FROM customers WHERE name ILIKE 'ann%'
- engine: postgres
  sql: SELECT status, count(*) FILTER (WHERE amount > 50) FROM orders GROUP BY status
- engine: postgres
  sql: SELECT dept, string_agg(name, ', ' ORDER BY name) FROM employees GROUP BY dept
- engine: postgres
  sql: SELECT DISTINCT ON (customer_id) customer_id, id FROM orders ORDER BY customer_id, created_at DESC
- engine: postgres
  sql: SELECT status, round(avg(amount)::numeric, 1) FROM orders GROUP BY status
- engine: postgres
  sql: SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY amount) FROM orders
- engine: postgres
  sql: SELECT id, payload::jsonb ->> 'device' FROM events
  duckdb: SELECT id, payload ->> 'device' FROM events
  extension: json
- engine: postgres
  sql: SELECT id, payload::json -> 'user' ->> 'plan' FROM events
  extension: json
- engine: postgres
  sql: SELECT sum((payload::jsonb ->> 'n')::int) FROM events
  duckdb: SELECT sum((payload ->> 'n')::int) FROM events
  extension: json
- engine: postgres
  sql: SELECT d::date FROM generate_series('2024-01-01'::date, '2024-01-07'::date, '1 day') AS d
  duckdb: SELECT d::date FROM generate_series('2024-01-01'::date, '2024-01-07'::date, interval '1 day') AS t (d)
- engine: postgres
  sql: SELECT n, count(o.id) FROM generate_series(1, 8) n LEFT JOIN orders o ON o.customer_id = n GROUP BY n
  duckdb: SELECT n, count(o.id) FROM generate_series(1, 8) t (n) LEFT JOIN orders o ON o.customer_id = n GROUP BY n
- engine: postgres
  sql: SELECT id, unnest(tags) FROM customers
- engine: postgres
  sql: SELECT id FROM customers WHERE 'vip' = ANY (tags)
- engine: postgres
  sql: SELECT id FROM orders WHERE status = ANY (ARRAY['paid', 'open'])
- engine: postgres
  sql: SELECT array_agg(DISTINCT status ORDER BY status) FROM orders
- engine: postgres
  sql: SELECT id, salary::float8 / nullif(bonus, 0) FROM employees
- engine: postgres
  sql: SELECT id, age(DATE '2024-06-20', hired) FROM employees WHERE id = 1
  duckdb: SELECT id, age(TIMESTAMP '2024-06-20', hired::timestamp) FROM employees WHERE id = 1
- engine: postgres
  sql: SELECT id, extract(year FROM age(TIMESTAMP '2024-06-20', hired)) FROM employees
- engine: postgres
  sql: SELECT id, to_date(day_text, 'DD/MM/YYYY') FROM events
  duckdb: SELECT id, strptime(day_text, '%d/%m/%Y') FROM events
- engine: postgres
  sql: SELECT id, to_timestamp(ts_text, 'YYYY-MM-DD HH24:MI:SS') FROM events
  duckdb: SELECT id, ts FROM events
- engine: postgres
  sql: SELECT id, to_timestamp(unix) FROM events
- engine: postgres
  sql: SELECT id, ts AT TIME ZONE 'UTC' AT TIME ZONE 'Europe/Berlin' FROM events
- engine: postgres
  sql: SELECT id FROM customers WHERE email ~* '^b.*org'
  duckdb: SELECT id FROM customers WHERE regexp_matches(email, '^b.*org', 'i')
- engine: postgres
  sql: SELECT id, regexp_replace(phone, '\D', '', 'g') FROM customers
- engine: postgres
  sql: SELECT id, substring(email FROM '@(.*)$') FROM customers
  duckdb: SELECT id, split_part(email, '@', 2) FROM customers
- engine: postgres
  sql: SELECT id, substring(name FROM 1 FOR 3) FROM customers
- engine: postgres
  sql: SELECT id, position('@' IN email) FROM customers
- engine: postgres
  sql: SELECT id, left(name, 1) || '. ' || split_part(name, ' ', 2) FROM customers
- engine: postgres
  sql: SELECT 'order ' || id FROM orders
- engine: postgres
  sql: SELECT id, trim(BOTH ' ' FROM phone) FROM customers
- engine: postgres
  sql: SELECT id, string_to_array(csv, ',') FROM events
- engine: postgres
  sql: SELECT id, array_to_string(tags, '|') FROM customers WHERE id IN (1, 2, 5)
- engine: postgres
  sql: SELECT id, array_length(tags, 1) FROM customers WHERE id IN (1, 2, 4, 5)
- engine: postgres
  sql: SELECT id FROM customers WHERE tags @> ARRAY['vip']
- engine: postgres
  sql: SELECT id FROM customers WHERE tags && ARRAY['new', 'b2b']
- engine: postgres
  sql: SELECT customer_id, bool_or(status = 'open'), every(amount > 20) FROM orders GROUP BY 1
  duckdb: SELECT customer_id, bool_or(status = 'open'), bool_and(amount > 20) FROM orders GROUP BY 1
- engine: postgres
  sql: SELECT sum((status = 'paid')::int) FROM orders
- engine: postgres
  sql: SELECT id, sum(amount) OVER w FROM orders WINDOW w AS (PARTITION BY customer_id ORDER BY created_at)
- engine: postgres
  sql: >-
    SELECT id, sum(amount) OVER (ORDER BY order_date RANGE BETWEEN INTERVAL '30 days' PRECEDING AND CURRENT ROW) FROM
    orders
- engine: postgres
  sql: SELECT id, ntile(4) OVER (ORDER BY salary, id) FROM employees
- engine: postgres
  sql: SELECT mode() WITHIN GROUP (ORDER BY status) FROM orders
- engine: postgres
  sql: SELECT percentile_disc(0.9) WITHIN GROUP (ORDER BY salary) FROM employees
- engine: postgres
  sql: SELECT percentile_cont(ARRAY[0.25, 0.75]) WITHIN GROUP (ORDER BY salary) FROM employees
- engine: postgres
  sql: >-
    WITH RECURSIVE r AS (SELECT id, 1 AS depth FROM employees WHERE manager_id IS NULL UNION ALL SELECT e.id, depth + 1
    FROM employees e JOIN r ON e.manager_id = r.id) SELECT * FROM r
- engine: postgres
  sql: WITH big AS MATERIALIZED (SELECT * FROM orders WHERE amount > 100) SELECT count(*) FROM big
- engine: postgres
  sql: >-
    SELECT c.id, o.id FROM customers c LEFT JOIN LATERAL (SELECT id FROM orders WHERE customer_id = c.id ORDER BY
    created_at DESC LIMIT 1) o ON true
- engine: postgres
  sql: SELECT id, ARRAY(SELECT o.id FROM orders o WHERE o.customer_id = c.id ORDER BY o.id) FROM customers c
- engine: postgres
  sql: >-
    SELECT id FROM orders WHERE (customer_id, created_at) IN (SELECT customer_id, max(created_at) FROM orders GROUP BY
    1)
- engine: postgres
  sql: SELECT id, tag, n FROM customers, unnest(tags) WITH ORDINALITY AS t (tag, n)
- engine: postgres
  sql: SELECT id, regexp_split_to_table(csv, ',') FROM events
  duckdb: SELECT id, unnest(split(csv, ',')) FROM events
- engine: postgres
  sql: >-
    SELECT id, payload::jsonb #>> '{user,plan}' FROM events
  duckdb: SELECT id, payload ->> '$.user.plan' FROM events
  extension: json
- engine: postgres
  sql: >-
    SELECT id FROM events WHERE payload::jsonb @> '{"device": "ios"}'
  duckdb: SELECT id FROM events WHERE (payload ->> 'device') = 'ios'
  extension: json
- engine: postgres
  sql: SELECT id, item ->> 'sku' FROM events, jsonb_array_elements(payload::jsonb -> 'items') AS item
  duckdb: SELECT id, unnest(payload ->> '$.items[*].sku') FROM events
  extension: json
- engine: postgres
  sql: SELECT id, jsonb_array_length(payload::jsonb -> 'ids') FROM events
  duckdb: SELECT id, json_array_length(payload -> 'ids') FROM events
  extension: json
- engine: postgres
  sql: SELECT id, json_extract_path_text(payload::json, 'user', 'id') FROM events
  duckdb: SELECT id, payload ->> '$.user.id' FROM events
- engine: postgres
  sql: SELECT id, json_build_object('name', name, 'pay', salary) ->> 'pay' FROM employees
  duckdb: SELECT id, json_object('name', name, 'pay', salary) ->> 'pay' FROM employees
  extension: json
- engine: postgres
  sql: SELECT dept, json_array_length(json_agg(name)) FROM employees GROUP BY dept
  duckdb: SELECT dept, count(*) FROM employees GROUP BY dept
- engine: postgres
  sql: SELECT id, to_char(amount, 'FM9,990.00') FROM orders
  duckdb: SELECT id, format('{:,.2f}', amount) FROM orders
- engine: postgres
  sql: SELECT id, format('%s (%s)', name, id) FROM employees
  duckdb: SELECT id, name || ' (' || id || ')' FROM employees
- engine: postgres
  sql: SELECT id, width_bucket(salary, 0, 250, 5) FROM employees
  duckdb: SELECT id, salary // 50 + 1 FROM employees
- engine: postgres
  sql: SELECT id, date_part('quarter', order_date) FROM orders
- engine: postgres
  sql: SELECT id, (date_trunc('month', order_date) + interval '1 month' - interval '1 day')::date FROM orders
- engine: postgres
  sql: SELECT id, hired + bonus * interval '1 day' FROM employees
- engine: postgres
  sql: SELECT avg(shipped_at - created_at) FROM orders WHERE id <= 103
- engine: postgres
  sql: SELECT make_date(2024, id::int, 1) FROM employees
- engine: postgres
  sql: SELECT date_bin('6 hours', ts, TIMESTAMP '2024-01-01'), count(*) FROM events GROUP BY 1
  duckdb: SELECT time_bucket(INTERVAL 6 HOUR, ts), count(*) FROM events GROUP BY 1
- engine: postgres
  sql: SELECT id FROM events WHERE ts::time BETWEEN '09:00' AND '17:00'
- engine: postgres
  sql: SELECT id FROM customers WHERE name ILIKE ANY (ARRAY['ann%', '%wu'])
  duckdb: SELECT id FROM customers WHERE name ILIKE 'ann%' OR name ILIKE '%wu'
- engine: postgres
  sql: SELECT id, (regexp_match(url, 'id=(\d+)'))[1] FROM events
  duckdb: SELECT id, nullif(regexp_extract(url, 'id=(\d+)', 1), '') FROM events
- engine: postgres
  sql: SELECT dept, grouping(dept), sum(salary) FROM employees GROUP BY ROLLUP (dept)
- engine: postgres
  sql: SELECT id, bonus FROM employees ORDER BY bonus DESC NULLS LAST, id FETCH FIRST 4 ROWS ONLY
  ordered: true
- engine: postgres
  sql: >-
    SELECT c.id, c.name, count(o.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id WHERE c.active IS NOT
    FALSE GROUP BY 1, 2

# DuckDB
- engine: duckdb
  sql: SELECT status, customer_id, sum(amount) FROM orders GROUP BY ALL
- engine: duckdb
  sql: SELECT dept, name FROM employees WHERE dept IS NOT NULL ORDER BY ALL
  ordered: true
- engine: duckdb
  sql: FROM employees
- engine: duckdb
  sql: FROM orders SELECT id, amount WHERE amount > 100
- engine: duckdb
  sql: SELECT * EXCLUDE (bonus, hired) FROM employees
- engine: duckdb
  sql: SELECT * REPLACE (upper(name) AS name) FROM employees
- engine: duckdb
  sql: SELECT * RENAME (name AS who) FROM employees
- engine: duckdb
  sql: SELECT id FROM orders QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY created_at DESC) = 1
- engine: duckdb
  sql: SELECT status, count() FROM orders GROUP BY status
- engine: duckdb
  sql: SELECT id, name, FROM employees
- engine: duckdb
  sql: SELECT id, salary * 12 AS yearly FROM employees WHERE yearly > 1400
- engine: duckdb
  sql: SELECT salary + 10 AS raised, raised * 2 AS doubled FROM employees
- engine: duckdb
  sql: SELECT email, "first name" FROM contacts
- engine: duckdb
  sql: SELECT id, strftime(ts, '%Y-%m-%d %H:%M') FROM events
- engine: duckdb
  sql: SELECT id, strptime(day_text, '%d/%m/%Y') FROM events
- engine: duckdb
  sql: SELECT id, try_strptime(raw, '%Y-%m-%d') FROM events
- engine: duckdb
  sql: SELECT id, date_diff('day', order_date, DATE '2024-06-01') FROM orders
- engine: duckdb
  sql: SELECT id, datediff('month', order_date, DATE '2024-06-01') FROM orders
- engine: duckdb
  sql: SELECT id, order_date + INTERVAL 3 DAY FROM orders
- engine: duckdb
  sql: SELECT id, date_add(order_date, INTERVAL 1 MONTH) FROM orders
- engine: duckdb
  sql: SELECT id, hired + INTERVAL (bonus) DAY FROM employees
- engine: duckdb
  sql: SELECT time_bucket(INTERVAL '15 minutes', ts), count(*) FROM events GROUP BY 1
- engine: duckdb
  sql: SELECT id, epoch(ts) FROM events
- engine: duckdb
  sql: SELECT id, epoch_ms(unix * 1000) FROM events
- engine: duckdb
  sql: SELECT dayname(order_date), count(*) FROM orders GROUP BY 1
- engine: duckdb
  sql: SELECT id, monthname(order_date) FROM orders
- engine: duckdb
  sql: SELECT customer_id, arg_max(id, created_at) FROM orders GROUP BY 1
- engine: duckdb
  sql: SELECT dept, arg_min(name, hired) FROM employees GROUP BY 1
- engine: duckdb
  sql: SELECT dept, list(name ORDER BY name) FROM employees GROUP BY 1
- engine: duckdb
  sql: SELECT dept, first(name ORDER BY hired) FROM employees GROUP BY 1
- engine: duckdb
  sql: SELECT id, any_value(name) FROM employees GROUP BY 1
- engine: duckdb
  sql: SELECT median(amount) FROM orders
- engine: duckdb
  sql: SELECT quantile_cont(amount, 0.75) FROM orders
- engine: duckdb
  sql: SELECT quantile_disc(salary, [0.25, 0.5, 0.75]) FROM employees
- engine: duckdb
  sql: SELECT mode(status) FROM orders
- engine: duckdb
  sql: SELECT countif(amount > 100) FROM orders
- engine: duckdb
  sql: SELECT dept, max(salary, 2) FROM employees GROUP BY 1
- engine: duckdb
  sql: SELECT group_concat(name, '; ' ORDER BY id) FROM employees
- engine: duckdb
  sql: PIVOT (SELECT customer_id, status, amount FROM orders) ON status USING sum(amount)
- engine: duckdb
  sql: PIVOT orders ON status IN ('paid', 'open') USING count(*) GROUP BY customer_id
- engine: duckdb
  sql: UNPIVOT monthly ON jan, feb, mar INTO NAME month VALUE sales
- engine: duckdb
  sql: SELECT max(COLUMNS(*)) FROM monthly
- engine: duckdb
  sql: SELECT COLUMNS('^(id|sal)') FROM employees
- engine: duckdb
  sql: SELECT id, name FROM employees UNION ALL BY NAME SELECT country, id FROM customers
- engine: duckdb
  sql: SELECT t.id, q.bid FROM trades t ASOF JOIN quotes q ON t.symbol = q.symbol AND t.ts >= q.ts
- engine: duckdb
  sql: SELECT t.id, q.bid FROM trades t ASOF LEFT JOIN quotes q USING (symbol, ts)
- engine: duckdb
  sql: SELECT c.id FROM customers c ANTI JOIN orders o ON o.customer_id = c.id
- engine: duckdb
  sql: SELECT * FROM range(5)
- engine: duckdb
  sql: SELECT unnest(generate_series(1, 3))
- engine: duckdb
  sql: SELECT id, unnest(lines, recursive := true) FROM orders
- engine: duckdb
  sql: SELECT id, l.sku FROM orders, unnest(lines) AS t (l)
- engine: duckdb
  sql: SELECT id, address.* FROM customers
- engine: duckdb
  sql: >-
    SELECT id, {'name': name, 'pay': salary} FROM employees
- engine: duckdb
  sql: SELECT id, struct_pack(who := name, pay := salary) FROM employees
- engine: duckdb
  sql: SELECT id, len(tags) FROM customers
- engine: duckdb
  sql: SELECT id FROM customers WHERE list_contains(tags, 'new')
- engine: duckdb
  sql: >-
    SELECT id, list_transform(scores, lambda x: x + 1) FROM events
- engine: duckdb
  sql: SELECT id, list_filter(scores, x -> x > 2) FROM events
  duckdb: >-
    SELECT id, list_filter(scores, lambda x: x > 2) FROM events
- engine: duckdb
  sql: SELECT id, [x * 10 FOR x IN scores IF x > 1] FROM events
- engine: duckdb
  sql: SELECT id, list_sum(scores) FROM events
- engine: duckdb
  sql: SELECT id, list_aggregate(scores, 'avg') FROM events
- engine: duckdb
  sql: SELECT id, list_sort(list_distinct(scores)) FROM events
- engine: duckdb
  sql: SELECT id, scores[1:2] FROM events
- engine: duckdb
  sql: SELECT id, name[1:3] FROM customers
- engine: duckdb
  sql: SELECT id, string_split(csv, ',') FROM events
- engine: duckdb
  sql: SELECT id FROM customers WHERE regexp_matches(email, '\d+@')
- engine: duckdb
  sql: SELECT id, regexp_extract(email, '[a-z]+') FROM customers
- engine: duckdb
  sql: SELECT id FROM customers WHERE contains(email, 'shop')
- engine: duckdb
  sql: SELECT id, name.lower().replace(' ', '_') FROM customers
- engine: duckdb
  sql: SELECT id, format('{} has {}', name, salary) FROM employees
- engine: duckdb
  sql: SELECT id, printf('%.1f', salary * 1.5) FROM employees
- engine: duckdb
  sql: SELECT id, salary // 7 FROM employees
- engine: duckdb
  sql: SELECT id, salary ** 2 FROM employees
- engine: duckdb
  sql: SELECT id, ifnull(bonus, 0) FROM employees
- engine: duckdb
  sql: SELECT id, payload ->> '$.user.plan' FROM events
  extension: json
- engine: duckdb
  sql: SELECT id, json_extract_string(payload, '$.items[0].sku') FROM events
- engine: duckdb
  sql: SELECT id, json_keys(payload) FROM events
- engine: duckdb
  sql: SELECT id, strip_accents(name) FROM customers
- engine: duckdb
  sql: >-
    SELECT pay: salary, who: name FROM employees
- engine: duckdb
  sql: SELECT id FROM orders WHERE status IN ['paid', 'open']
