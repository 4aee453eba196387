-- A web shop, in DuckDB's SQL: skewed values, text keys, sparse ids, and filters that keep most rows.
CREATE MACRO even(n, salt, size) AS (hash(n, salt) % size)::BIGINT;
CREATE MACRO skewed(n, salt, size) AS floor(pow(even(n, salt, 1000000) / 1e6, 4) * size)::BIGINT;
CREATE TABLE countries AS SELECT 'c' || n AS country, 'zone ' || n % 6 AS zone FROM range(120) t(n);
CREATE TABLE days AS SELECT DATE '2000-01-01' + n::INT AS day, year(day) AS year, month(day) AS month FROM range(15000) t(n);
CREATE TABLE users AS SELECT n * 7919 AS user_id, 'user-' || n AS login, 'c' || skewed(n, 1, 120) AS country,
    if(even(n, 2, 20) = 0, 'closed', 'active') AS state, 18 + skewed(n, 3, 70) AS age FROM range(1000000) t(n);
CREATE TABLE items AS SELECT n AS item_id, 'sku-' || n AS sku, 'kind ' || skewed(n, 4, 40) AS kind,
    1 + skewed(n, 5, 5000) AS price FROM range(200000) t(n);
CREATE TABLE views AS SELECT n AS view_id, DATE '2024-01-01' + (n // 11000)::INT AS day,
    skewed(n, 6, 1000000) * 7919 AS user_id, 'sku-' || skewed(n, 7, 200000) AS sku,
    if(even(n, 8, 50) = 0, 500, 200) AS status, even(n, 9, 9000) AS millis FROM range(8000000) t(n);
CREATE TABLE sales AS SELECT n AS sale_id, DATE '2024-01-01' + (n // 5500)::INT AS day,
    skewed(n, 10, 1000000) * 7919 AS user_id, skewed(n, 11, 200000) AS item_id, 1 + even(n, 12, 5) AS units
    FROM range(4000000) t(n);
CREATE TABLE refunds AS SELECT sale_id, item_id, 'reason ' || skewed(sale_id, 13, 9) AS reason
    FROM sales WHERE even(sale_id, 14, 10) = 0;
-- 1
SELECT kind, month, sum(units * price) AS revenue FROM sales JOIN items USING (item_id) JOIN days USING (day)
WHERE year = 2025 GROUP BY 1, 2 ORDER BY 1, 2;
-- 2
SELECT zone, count(*) AS n FROM views JOIN users USING (user_id) JOIN countries USING (country)
WHERE state = 'active' AND status = 200 GROUP BY 1 ORDER BY 1;
-- 3
SELECT kind, sum(millis) AS waited FROM items JOIN views USING (sku) JOIN users USING (user_id)
WHERE country = 'c0' AND kind <> 'kind 3' GROUP BY 1 ORDER BY 1;
-- 4
SELECT reason, kind, count(*) AS n FROM sales s JOIN items i ON s.item_id = i.item_id
JOIN refunds r ON r.sale_id = s.sale_id AND r.item_id = s.item_id GROUP BY 1, 2 ORDER BY 1, 2;
-- 5
SELECT count(*) FROM users u WHERE state = 'active' AND NOT EXISTS (SELECT 1 FROM sales s WHERE s.user_id = u.user_id);
-- 6
SELECT count(*) FROM users u WHERE country = 'c90' AND EXISTS (SELECT 1 FROM views v WHERE v.user_id = u.user_id);
-- 7
SELECT login, bought FROM users LEFT JOIN (SELECT user_id, sum(units) AS bought FROM sales GROUP BY 1) USING (user_id)
WHERE state = 'closed' ORDER BY 2 DESC NULLS LAST, 1 LIMIT 10;
-- 8
SELECT count(*) FROM sales s JOIN items i USING (item_id)
WHERE kind = 'kind 0' AND units > (SELECT avg(units) FROM sales o WHERE o.item_id = i.item_id);
-- 9
SELECT country, sum(millis) AS waited, max(sku) AS sku FROM users JOIN views USING (user_id)
WHERE age = 18 AND state = 'active' GROUP BY 1 ORDER BY 1;
-- 10
SELECT v.day, count(*) AS n FROM views v JOIN sales s ON v.user_id = s.user_id AND v.day = s.day
JOIN users u ON u.user_id = s.user_id WHERE age > 80 AND v.status = 500 GROUP BY 1 ORDER BY 1;
-- 11
SELECT zone, count(reason) AS refunded, count(*) AS n FROM countries JOIN users USING (country) JOIN sales USING (user_id)
LEFT JOIN refunds USING (sale_id) GROUP BY 1 ORDER BY 1;
-- 12
SELECT v.day, sku, millis FROM views v JOIN users USING (user_id) WHERE login = 'user-654321' ORDER BY 1, 2, 3;
