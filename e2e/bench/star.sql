-- Three years of a retailer's sales in shops and online, and its refunds, in order of time. Most keys may be NULL.
CREATE MACRO sometimes_null(n, salt, percent, key) AS if(chance(n, salt, percent), NULL, key)::INT;
CREATE MACRO day_of(n, size) AS 730 + n * 1096 // scaled(size);
CREATE MACRO buyer_of(basket) AS if(chance(basket, 1, 30), popular(basket, 2, scaled(500000)), uniform(basket, 3, scaled(500000)));
CREATE MACRO product_of(n) AS popular(n, 4, 40000) * 7919 % 40000;
CREATE MACRO cents_of(product) AS 99 + popular(product, 5, 40000);
CREATE TABLE calendar AS SELECT n::INT AS day_id, DATE '2020-01-02' + n::INT AS calendar_date,
    year(calendar_date)::INT AS yr, quarter(calendar_date)::INT AS qtr, month(calendar_date)::INT AS mon,
    (n // 7)::INT AS week_id, dayname(calendar_date) AS weekday FROM range(3650) t(n);
CREATE TABLE products AS SELECT n::INT AS product_id, 'SKU-' || (1000000 + n) AS sku,
    word(n, 6) || ' ' || word(n, 7) || ' ' || word(n, 8) || ', size ' || uniform(n, 9, 50) AS product_name,
    ['Food', 'Home', 'Garden', 'Clothing', 'Toys', 'Sport', 'Books', 'Tools'][1 + n % 8] AS department,
    if(chance(n, 10, 1), NULL, 'aisle ' || n % 96) AS aisle, 'brand ' || popular(n, 11, 700) AS brand,
    money(cents_of(n)) AS list_price FROM range(40000) t(n);
CREATE TABLE customers AS SELECT n::INT AS customer_id, word(n, 12) || '.' || n || '@mail.example' AS email,
    mostly(n, 13, ['basic', 'silver', 'gold', 'business']) AS tier, 'province ' || popular(n, 14, 40) AS province,
    'town ' || popular(n, 14, 2000) AS town, sometimes_null(n, 15, 6, 1940 + uniform(n, 16, 66)) AS born
    FROM range(scaled(500000)) t(n);
CREATE TABLE shops AS SELECT n::INT AS shop_id, 'shop ' || n AS shop_name, 'province ' || n % 40 AS shop_province,
    ['north', 'east', 'south', 'west'][1 + n % 4] AS territory, mostly(n, 17, ['corner', 'mall', 'outlet']) AS kind
    FROM range(200) t(n);
CREATE TABLE offers AS SELECT n::INT AS offer_id, one_of(n, 18, ['mail', 'radio', 'app', 'poster']) AS medium,
    (5 + 5 * uniform(n, 19, 8))::INT AS percent_off FROM range(500) t(n);
CREATE VIEW shop_sales AS SELECT n AS line_id, n // 6 AS receipt_id,
    sometimes_null(receipt_id, 20, 1, day_of(receipt_id * 6, 6000000)) AS day_id,
    sometimes_null(receipt_id, 21, 20, buyer_of(receipt_id)) AS customer_id,
    sometimes_null(receipt_id, 22, 2, uniform(receipt_id, 23, 200)) AS shop_id, product_of(n)::INT AS product_id,
    sometimes_null(n, 24, 70, popular(n, 25, 500)) AS offer_id, (1 + popular(n, 26, 12))::INT AS units,
    money(cents_of(product_id) * units) AS amount,
    if(offer_id IS NULL, NULL, money(cents_of(product_id) * units * (1 + uniform(offer_id, 19, 8)) // 20)) AS discount,
    money(cents_of(product_id) * units * (50 + uniform(n, 27, 45)) // 100) AS cost
    FROM this_file(6000000);
CREATE VIEW online_sales AS SELECT n + 1000000000 AS line_id, line_id // 3 AS order_id,
    day_of(n, 3000000)::INT AS day_id, sometimes_null(line_id, 28, 3, day_id + popular(line_id, 29, 30)) AS shipped_day_id,
    sometimes_null(order_id, 21, 3, buyer_of(order_id)) AS customer_id, product_of(line_id)::INT AS product_id,
    sometimes_null(line_id, 24, 60, popular(line_id, 25, 500)) AS offer_id, (1 + popular(line_id, 26, 12))::INT AS units,
    money(cents_of(product_id) * units) AS amount, money(popular(line_id, 30, 1500)) AS postage,
    money(cents_of(product_id) * units * (50 + uniform(line_id, 27, 45)) // 100) AS cost
    FROM this_file(3000000);
-- Each refund is of one line of a sale, and one in three of these was online.
CREATE VIEW refunds AS SELECT if(n % 3 = 0, 'online', 'shop') AS channel,
    if(n % 3 = 0, 1000000000 + n * 3, n * 6) + uniform(n, 31, 3) AS line_id,
    sometimes_null(n, 32, 2, day_of(n, 1000000) + popular(n, 33, 60)) AS day_id,
    sometimes_null(n, 34, 10, buyer_of(line_id // if(n % 3 = 0, 3, 6))) AS customer_id,
    product_of(line_id)::INT AS product_id,
    if(chance(n, 35, 8), NULL, mostly(n, 36, ['wrong size', 'broken', 'late', 'unwanted', 'other'])) AS reason,
    money(cents_of(product_id)) AS refunded
    FROM this_file(1000000);
-- 1: a short report on one month
SELECT brand, sum(amount) AS revenue FROM shop_sales s JOIN calendar d ON s.day_id = d.day_id
JOIN products p ON s.product_id = p.product_id WHERE yr = 2024 AND mon = 2 AND department = 'Garden'
GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 50;
-- 2: every dimension, each with a filter
SELECT territory, aisle, count(*) AS n, avg(units) AS units, avg(discount) AS discount, sum(amount - cost) AS margin
FROM shop_sales s JOIN calendar d ON s.day_id = d.day_id JOIN products p ON s.product_id = p.product_id
JOIN customers c ON s.customer_id = c.customer_id JOIN shops h ON s.shop_id = h.shop_id
JOIN offers o ON s.offer_id = o.offer_id
WHERE yr = 2023 AND list_price > 20 AND tier = 'gold' AND kind <> 'outlet' AND medium IN ('app', 'mail')
GROUP BY 1, 2 ORDER BY 1, 2 NULLS LAST;
-- 3: a CTE over both channels, used four times
WITH spending AS (
    SELECT c.customer_id, email, province, yr, channel, sum(amount) AS spent
    FROM (SELECT 'shop' AS channel, customer_id, day_id, amount FROM shop_sales
        UNION ALL SELECT 'online', customer_id, day_id, amount FROM online_sales) s
    JOIN customers c ON s.customer_id = c.customer_id JOIN calendar d ON s.day_id = d.day_id GROUP BY 1, 2, 3, 4, 5)
SELECT a.email, a.province, a.spent - b.spent AS lost, y.spent - x.spent AS gained
FROM spending a JOIN spending b ON a.customer_id = b.customer_id JOIN spending x ON a.customer_id = x.customer_id
JOIN spending y ON a.customer_id = y.customer_id
WHERE a.channel = 'shop' AND a.yr = 2023 AND b.channel = 'shop' AND b.yr = 2024 AND b.spent < a.spent
    AND x.channel = 'online' AND x.yr = 2023 AND y.channel = 'online' AND y.yr = 2024 AND y.spent > x.spent
ORDER BY 4 DESC, 1 LIMIT 100;
-- 4: a CTE with a window, used three times
WITH monthly AS (
    SELECT brand, territory, yr * 12 + mon AS period, sum(amount) AS revenue,
        max(sum(amount)) OVER (PARTITION BY brand, territory) AS best
    FROM shop_sales s JOIN calendar d ON s.day_id = d.day_id JOIN products p ON s.product_id = p.product_id
    JOIN shops h ON s.shop_id = h.shop_id GROUP BY brand, territory, yr * 12 + mon)
SELECT m.brand, m.territory, m.period, m.revenue * 2 - a.revenue - b.revenue AS spike
FROM monthly m JOIN monthly a ON a.brand = m.brand AND a.territory = m.territory AND a.period = m.period - 1
JOIN monthly b ON b.brand = m.brand AND b.territory = m.territory AND b.period = m.period + 1
WHERE m.revenue = m.best ORDER BY 4 DESC, 1, 2, 3 LIMIT 100;
-- 5: a CTE against its own totals
WITH refunders AS (
    SELECT r.customer_id, province, sum(refunded) AS total FROM refunds r JOIN calendar d ON r.day_id = d.day_id
    JOIN customers c ON r.customer_id = c.customer_id WHERE yr >= 2023 GROUP BY 1, 2)
SELECT r.customer_id, r.province, total FROM refunders r
JOIN (SELECT province, sum(total) AS everyone, count(*) AS n FROM refunders GROUP BY 1) t ON r.province = t.province
WHERE total * n > 3 * everyone AND total * 1000 > (SELECT max(total) FROM refunders) ORDER BY 3 DESC, 1 LIMIT 100;
-- 6: a window over a wide rollup
SELECT * FROM (
    SELECT *, rank() OVER (PARTITION BY department ORDER BY revenue DESC) AS place FROM (
        SELECT department, brand, product_name, qtr, territory, sum(amount - coalesce(discount, 0)) AS revenue
        FROM shop_sales s JOIN calendar d ON s.day_id = d.day_id JOIN products p ON s.product_id = p.product_id
        JOIN shops h ON s.shop_id = h.shop_id WHERE yr = 2024
        GROUP BY ROLLUP (department, brand, product_name, qtr, territory)) totals) ranked
WHERE place <= 20 ORDER BY 1 NULLS LAST, place, 2 NULLS LAST, 3 NULLS LAST, 4 NULLS LAST, 5 NULLS LAST;
-- 7: a rollup over three facts
WITH ledger AS (
    SELECT 'shop' AS source, day_id, product_id, amount, amount - cost AS margin FROM shop_sales
    UNION ALL SELECT 'online', day_id, product_id, amount, amount - cost - postage FROM online_sales
    UNION ALL SELECT 'refund', day_id, product_id, -refunded, -refunded FROM refunds)
SELECT source, department, aisle, grouping(aisle) AS is_total, sum(amount) AS revenue, sum(margin) AS margin
FROM ledger l JOIN calendar d ON l.day_id = d.day_id JOIN products p ON l.product_id = p.product_id
WHERE calendar_date BETWEEN DATE '2023-07-01' AND DATE '2024-06-30' GROUP BY ROLLUP (source, department, aisle)
ORDER BY 1 NULLS LAST, 2 NULLS LAST, 3 NULLS LAST, 4;
-- 8: a cube that keeps the sales without a customer or an offer
SELECT tier, medium, kind, grouping(tier) * 4 + grouping(medium) * 2 + grouping(kind) AS level, count(*) AS n,
    sum(amount) AS revenue, sum(discount) AS discount
FROM shop_sales s LEFT JOIN customers c ON s.customer_id = c.customer_id LEFT JOIN offers o ON s.offer_id = o.offer_id
LEFT JOIN shops h ON s.shop_id = h.shop_id GROUP BY CUBE (tier, medium, kind)
ORDER BY 4, 1 NULLS LAST, 2 NULLS LAST, 3 NULLS LAST;
-- 9: running and moving sums over a large aggregate
SELECT * FROM (
    SELECT product_id, week_id, sum(sum(amount)) OVER (PARTITION BY product_id ORDER BY week_id) AS so_far,
        sum(sum(units)) OVER (PARTITION BY product_id ORDER BY week_id ROWS 3 PRECEDING) AS recent_units
    FROM online_sales s JOIN calendar d ON s.day_id = d.day_id WHERE yr = 2024 GROUP BY product_id, week_id) weekly
ORDER BY recent_units DESC, product_id, week_id LIMIT 100;
-- 10: a window over many small partitions
WITH orders AS (SELECT customer_id, order_id, min(day_id) AS day_id, sum(amount) AS total FROM online_sales
    WHERE customer_id IS NOT NULL GROUP BY 1, 2),
gaps AS (SELECT customer_id, total, day_id - lag(day_id) OVER (PARTITION BY customer_id ORDER BY order_id) AS gap FROM orders)
SELECT tier, count(*) AS n, count(gap) AS repeated, avg(gap) AS days_between, avg(total) AS basket
FROM gaps g JOIN customers c ON g.customer_id = c.customer_id GROUP BY 1 ORDER BY 1;
-- 11: each product's share of its aisle
SELECT sku, product_name, aisle, list_price, sum(amount) AS revenue,
    CAST(sum(amount) AS DOUBLE) / CAST(sum(sum(amount)) OVER (PARTITION BY aisle) AS DOUBLE) AS share
FROM online_sales s JOIN products p ON s.product_id = p.product_id JOIN calendar d ON s.shipped_day_id = d.day_id
WHERE yr = 2023 AND qtr = 4 AND department IN ('Toys', 'Books') GROUP BY sku, product_name, aisle, list_price
ORDER BY 5 DESC, 1 LIMIT 100;
-- 12: a fact joined to a fact
SELECT shop_province, reason, count(*) AS n, sum(amount) AS revenue, sum(refunded) AS refunded,
    sum(CASE WHEN r.day_id - s.day_id > 30 THEN 1 ELSE 0 END) AS late
FROM shop_sales s LEFT JOIN refunds r ON s.line_id = r.line_id AND s.product_id = r.product_id
JOIN shops h ON s.shop_id = h.shop_id JOIN calendar d ON s.day_id = d.day_id WHERE yr = 2022
GROUP BY 1, 2 ORDER BY 1, 2 NULLS LAST;
-- 13: sets of customers
WITH days AS (SELECT day_id FROM calendar WHERE yr = 2024),
happy AS (
    (SELECT customer_id FROM shop_sales WHERE day_id IN (SELECT day_id FROM days)
        INTERSECT SELECT customer_id FROM online_sales WHERE day_id IN (SELECT day_id FROM days))
    EXCEPT SELECT customer_id FROM refunds WHERE day_id IN (SELECT day_id FROM days))
SELECT province, count(*) AS n, avg(born) AS born FROM happy h JOIN customers c ON h.customer_id = c.customer_id
GROUP BY 1 ORDER BY 1;
-- 14: a full join of two large aggregates
WITH in_shops AS (SELECT customer_id, yr, sum(amount) AS spent FROM shop_sales s JOIN calendar d ON s.day_id = d.day_id GROUP BY 1, 2),
online AS (SELECT customer_id, yr, sum(amount) AS spent FROM online_sales s JOIN calendar d ON s.day_id = d.day_id GROUP BY 1, 2)
SELECT coalesce(s.yr, o.yr) AS yr, CASE WHEN o.yr IS NULL THEN 'shop' WHEN s.yr IS NULL THEN 'online' ELSE 'both' END AS habit,
    count(*) AS n, sum(coalesce(s.spent, 0) + coalesce(o.spent, 0)) AS spent
FROM in_shops s FULL JOIN online o ON s.customer_id = o.customer_id AND s.yr = o.yr GROUP BY 1, 2 ORDER BY 1, 2;
-- 15: two CTEs, each used in both arms of a union
WITH hits AS (SELECT product_id FROM shop_sales GROUP BY 1 ORDER BY sum(units) DESC, 1 LIMIT 500),
regulars AS (SELECT customer_id FROM shop_sales GROUP BY 1 HAVING count(DISTINCT receipt_id) >= 5)
SELECT 'sold' AS what, mon, sum(amount) AS total FROM online_sales s JOIN calendar d ON s.day_id = d.day_id
WHERE yr = 2024 AND product_id IN (SELECT product_id FROM hits) AND customer_id IN (SELECT customer_id FROM regulars) GROUP BY 2
UNION ALL
SELECT 'refunded', mon, sum(refunded) FROM refunds r JOIN calendar d ON r.day_id = d.day_id
WHERE yr = 2024 AND product_id IN (SELECT product_id FROM hits) AND customer_id IN (SELECT customer_id FROM regulars) GROUP BY 2
ORDER BY 1, 2;
-- 16: a pivot by weekday, against the same week a year before
WITH weeks AS (
    SELECT shop_id, week_id, sum(CASE WHEN weekday = 'Friday' THEN amount END) AS friday,
        sum(CASE WHEN weekday = 'Saturday' THEN amount END) AS saturday,
        sum(CASE WHEN weekday = 'Sunday' THEN amount END) AS sunday, sum(amount) AS whole
    FROM shop_sales s JOIN calendar d ON s.day_id = d.day_id GROUP BY 1, 2)
SELECT shop_name, a.week_id, a.whole - b.whole AS growth, a.friday - b.friday AS friday,
    a.saturday - b.saturday AS saturday, a.sunday - b.sunday AS sunday
FROM weeks a JOIN weeks b ON a.shop_id = b.shop_id AND a.week_id = b.week_id + 52 JOIN shops h ON a.shop_id = h.shop_id
WHERE kind = 'mall' ORDER BY 3 DESC, 1, 2 LIMIT 100;
