-- Thirty days of page views, in order of time. A few sites, pages and visitors have most of them.
CREATE VIEW hits AS
WITH visits AS (
    SELECT n, n - n % 64 + uniform(n, 1, 16) AS visit, popular(visit, 2, scaled(4000000)) AS visitor,
        popular(visit, 3, 2000) AS site_number, popular(n, 4, scaled(300000)) * 2000 + site_number AS page,
        popular(visit, 5, scaled(1000000)) AS source, popular(visitor, 6, 5000) AS town,
        mostly(visitor, 7, ['Chrome', 'Safari', 'Firefox', 'Edge', 'Opera', 'Crawler']) AS browser_name,
        mostly(visitor, 8, ['Android', 'Windows', 'iOS', 'macOS', 'Linux']) AS system_name,
        140 - popular(visitor, 9, 60) AS release, word(page, 10) AS topic, word(page, 11) AS subject,
        chance(visit, 12, 15) AS searched, chance(visit, 13, 10) AS advertised, chance(n, 14, 2) AS bought,
        TIMESTAMP '2025-03-01' + to_milliseconds(n * 2592000000 // scaled(10000000)) AS moment
    FROM this_file(10000000))
SELECT n AS hit_id, moment AS hit_time, moment::DATE AS hit_date, 'site-' || site_number AS site,
    uniform(visitor, 15, 1e18) AS visitor_id, uniform(visit, 16, 1e18) AS visit_id, uniform(n, 17, 1e18) AS request_id,
    if(chance(visitor, 18, 30), visitor, NULL) AS account_id,
    uniform(if(chance(visit, 19, 70), visitor, visit), 20, 4e9) AS address,
    'https://site-' || site_number || '.example/' || topic || '/' || subject || '-' || page
        || if(advertised, '?campaign=' || popular(visit, 21, 300), '') AS url,
    topic AS section, topic || ' ' || subject || ' and ' || word(page, 22) || ' | Shop ' || site_number AS title,
    if(chance(visit, 23, 35), '', 'https://' || mostly(source, 24, ['search', 'social', 'news', 'mail', 'video'])
        || popular(source, 25, 3000) || '.example/' || word(source, 26) || '?id=' || source) AS referrer,
    if(searched, word(source, 27) || ' ' || word(source, 28) || ' ' || word(source, 29), '') AS search_terms,
    if(searched, 1 + popular(visit, 30, 12), 0)::SMALLINT AS search_engine,
    if(advertised, 'campaign ' || popular(visit, 21, 300), NULL) AS campaign,
    if(advertised, mostly(visit, 31, ['banner', 'email', 'social', 'affiliate']), NULL) AS medium,
    'Mozilla/5.0 (' || system_name || '; build ' || popular(visitor, 32, 40) || ') ' || browser_name || '/' || release
        AS user_agent,
    browser_name AS browser, release::SMALLINT AS browser_version, system_name AS platform,
    if(system_name IN ('Android', 'iOS'), 'model ' || popular(visitor, 33, 400), '') AS device,
    system_name IN ('Android', 'iOS') AS is_mobile, browser_name = 'Crawler' AS is_robot,
    mostly(visitor, 34, [1920, 390, 1366, 412, 1536, 2560, 768])::SMALLINT AS screen_width,
    mostly(visitor, 34, [1080, 844, 768, 915, 864, 1440, 1024])::SMALLINT AS screen_height,
    (320 + uniform(visit, 35, 1600))::SMALLINT AS window_width,
    mostly(visitor, 36, ['en', 'es', 'de', 'fr', 'pt', 'ja', 'pl', 'tr']) AS locale,
    'country ' || town // 30 AS country, (town // 5)::INT AS region_id, 'town ' || town AS city,
    (town % 24 * 60 - 660)::SMALLINT AS utc_offset, popular(visitor, 37, 20000)::INT AS network_id,
    if(chance(n, 38, 93), 'GET', 'POST') AS method, mostly(visitor, 39, ['h2', 'h3', 'http/1.1']) AS protocol,
    if(chance(n, 40, 94), 200, mostly(n, 41, [304, 404, 302, 500, 503]))::SMALLINT AS status,
    mostly(n, 42, ['hit', 'miss', 'stale']) AS cache_result, 'edge-' || uniform(visit, 43, 48) AS server,
    (300 + popular(page, 44, 2000000))::INT AS bytes_sent, popular(n, 45, 300)::INT AS dns_ms,
    popular(n, 46, 900)::INT AS connect_ms, (5 + popular(n, 47, 8000))::INT AS server_ms,
    if(chance(n, 48, 80), 40 + popular(n, 49, 20000), NULL)::INT AS render_ms,
    popular(n, 50, 1800)::INT AS seconds_on_page, uniform(n, 51, 101)::SMALLINT AS scrolled_percent,
    chance(n, 52, 12) AS is_reload, chance(visit, 53, 25) AS is_new_visitor,
    uniform(visitor, 54, 4)::SMALLINT AS experiment, if(bought, n * 31, NULL) AS order_id,
    if(bought, money(199 + popular(n, 55, 90000)), NULL) AS order_total
FROM visits;
-- 1: a filter on one narrow column
SELECT count(*) AS n, sum(bytes_sent) AS sent FROM hits WHERE status >= 500;
-- 2: many aggregates, no groups
SELECT min(hit_time) AS earliest, max(hit_time) AS latest, avg(dns_ms) AS dns, avg(connect_ms) AS connecting,
    avg(server_ms) AS serving, avg(render_ms) AS rendering, count(account_id) AS signed_in, sum(order_total) AS revenue
FROM hits;
-- 3: distinct numbers
SELECT count(DISTINCT visitor_id) AS visitors FROM hits WHERE NOT is_robot;
-- 4: distinct long text
SELECT count(DISTINCT url) AS pages FROM hits;
-- 5: a distinct count in skewed groups
SELECT country, count(DISTINCT visitor_id) AS visitors FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 15;
-- 6: two distinct counts beside plain aggregates
SELECT hit_date, count(*) AS n, count(DISTINCT visit_id) AS visits, count(DISTINCT account_id) AS accounts,
    avg(seconds_on_page) AS stay
FROM hits GROUP BY 1 ORDER BY 1;
-- 7: few groups of short text
SELECT platform, browser, protocol, count(*) AS n, avg(render_ms) AS rendering FROM hits GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
-- 8: groups of text that is mostly empty
SELECT search_terms, count(*) AS n, count(order_id) AS orders FROM hits WHERE search_terms <> ''
GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20;
-- 9: many groups of long text
SELECT url, count(*) AS n, sum(seconds_on_page) AS stay FROM hits GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 10;
-- 10: many groups of numbers
SELECT visitor_id, count(*) AS n, max(hit_time) AS last_seen FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- 11: a unique key, in no order
SELECT request_id, count(*) AS n, sum(bytes_sent) AS sent FROM hits GROUP BY 1 ORDER BY 2 DESC, 3 DESC, 1 LIMIT 10;
-- 12: a nearly unique key of a number, text and a time
SELECT address, section, date_trunc('hour', hit_time) AS hour_start, count(*) AS n FROM hits
GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3 LIMIT 10;
-- 13: a pattern within long text
SELECT count(*) AS n FROM hits WHERE url LIKE '%/kettle-%';
-- 14: several patterns, then groups
SELECT site, min(title) AS first_title, count(DISTINCT visit_id) AS visits FROM hits
WHERE title ILIKE '%Winter%' AND referrer LIKE 'https://social%' AND url NOT LIKE '%campaign=%'
GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 10;
-- 15: groups of computed text
SELECT split_part(referrer, '/', 3) AS host, count(*) AS n, avg(length(title)) AS title_length FROM hits
WHERE referrer <> '' GROUP BY 1 HAVING count(*) > 20 ORDER BY 2 DESC, 1 LIMIT 25;
-- 16: whole rows, by a column in no order
SELECT * FROM hits ORDER BY server_ms DESC, hit_id LIMIT 10;
-- 17: whole rows, the latest that match a pattern
SELECT * FROM hits WHERE url LIKE '%/tent/repair-%' ORDER BY hit_time DESC, hit_id LIMIT 10;
-- 18: top-k by text
SELECT title, hit_id FROM hits WHERE status = 404 ORDER BY title, hit_id LIMIT 10;
-- 19: a few rows that no statistics can find
SELECT hit_time, url, referrer, user_agent FROM hits WHERE network_id = 7777 AND is_reload ORDER BY hit_id;
-- 20: a later page of one site's report for a week
SELECT title, count(*) AS n FROM hits
WHERE site = 'site-0' AND hit_date BETWEEN DATE '2025-03-10' AND DATE '2025-03-16' AND NOT is_robot
GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20 OFFSET 40;
-- 21: groups of groups
SELECT pages, count(*) AS visits, count(spent) AS buying, sum(spent) AS revenue
FROM (SELECT visit_id, count(*) AS pages, sum(order_total) AS spent FROM hits GROUP BY 1) v GROUP BY 1 ORDER BY 1;
