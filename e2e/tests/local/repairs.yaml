# One entry for each fault of DataFusion's, which its first case shows. The other cases are of the same kind.
#
#   repair      where it is repaired, under worker-image/engine/src
#   report      upstream's, where one is known
#   datafusion  what DataFusion gives for the first case: its rows, or a part of its error
#   sql         where $LAKE is the directory of the tables in test_repairs.py
#   rows        the right ones: PostgreSQL's, or DuckDB's where PostgreSQL lacks the syntax or has the fault too.
#               Those for Spark's patterns follow Java's rules. They are sorted as text unless `ordered`, and
#               instants are in UTC
#   refusal     a part of our error, in place of rows

- name: difference against an interval
  repair: repairs/coercion/common_type.rs
  datafusion: ['false']
  cases:
    - sql: SELECT timestamp '2024-01-10' - timestamp '2024-01-01' > interval '1 day'
      rows: ['true']
    - sql: SELECT id FROM events WHERE us - timestamp '2024-01-01' <= interval '7 days'
      rows: ['1', '2']
    - sql: >-
        SELECT id, ns - ms = interval '0 seconds', us - timestamp '2024-01-01' BETWEEN interval '1 day' AND interval '1
        month' FROM events
      rows: [1 | true | false, 2 | true | true, 3 | true | false]
    - sql: SELECT a.id, b.id FROM events a JOIN events b ON b.ms > a.ms AND b.ms - a.ms < interval '7 days'
      rows: [1 | 2]
    - sql: SELECT id FROM late
      rows: ['2', '3']

- name: date plus hours
  repair: repairs/coercion/arithmetic.rs
  report: https://github.com/apache/datafusion/issues/19527
  datafusion: ['2024-02-01']
  cases:
    - sql: SELECT date '2024-01-31' + interval '36 hours'
      rows: ['2024-02-01T12:00:00']
    - sql: SELECT d - interval '1 second', interval '90 minutes' + d, d + interval '1 month' FROM events
      rows:
        - 2023-12-31T23:59:59 | 2024-01-01T01:30:00 | 2024-02-01
        - 2024-01-01T23:59:59 | 2024-01-02T01:30:00 | 2024-02-02
        - 2024-03-29T23:59:59 | 2024-03-30T01:30:00 | 2024-04-30
    - sql: SELECT id FROM events WHERE us < d + interval '13 hours'
      rows: ['2', '3']
    - sql: CREATE TABLE z (due timestamp); INSERT INTO z SELECT date '2024-01-31' + interval '36 hours'; SELECT * FROM z
      rows: ['2024-02-01T12:00:00']

- name: at time zone
  repair: repairs/functions/zones.rs
  report: https://github.com/apache/datafusion/pull/25165
  datafusion: ['2024-01-01']
  cases:
    - sql: SELECT (timestamptz '2024-01-01 02:00:00+00' AT TIME ZONE 'America/New_York')::date
      rows: ['2023-12-31']
    - sql: >-
        SELECT utc AT TIME ZONE 'Asia/Tokyo', chicago AT TIME ZONE 'Asia/Kolkata', ms AT TIME ZONE 'Europe/Berlin' FROM
        events
      rows:
        - 2024-01-02T08:00:00 | 2024-01-02T04:30:00 | 2024-01-01T22:00:00
        - 2024-01-02T21:00:00 | 2024-01-02T17:30:00 | 2024-01-02T11:00:00
        - 2024-03-30T21:05:09 | 2024-03-30T17:35:09 | 2024-03-30T11:05:09
    - sql: SELECT (us AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo')::date, count(*) FROM events GROUP BY 1
      rows: [2024-01-02 | 2, 2024-03-30 | 1]
    - sql: SELECT to_timestamp(0) AT TIME ZONE 'America/New_York'
      zone: Asia/Tokyo
      rows: ['1969-12-31T19:00:00']
    - sql: SELECT us AT TIME ZONE g FROM events, t
      refusal: AT TIME ZONE takes the zone's name in single quotes

- name: zoneless beside an instant
  repair: repairs/coercion/zones.rs
  report: https://github.com/apache/datafusion/issues/13212
  datafusion: []
  cases:
    - sql: SELECT id FROM events WHERE us = arrow_cast('2024-01-02T03:00:00Z', 'Timestamp(Nanosecond, Some("UTC"))')
      zone: Asia/Tokyo
      rows: ['2']
    - sql: SELECT id FROM events WHERE us = timestamptz '2024-01-02T03:00:00Z'
      zone: Asia/Tokyo
      rows: ['2']
    - sql: SELECT us > utc, ns - chicago, utc::timestamp FROM events
      zone: America/New_York
      rows:
        - true | 4:00:00 | 2024-03-30T08:05:09
        - true | 5:00:00 | 2024-01-01T18:00:00
        - true | 5:00:00 | 2024-01-02T07:00:00
    - sql: SELECT id FROM events WHERE utc = '2024-01-02 13:00:00'
      zone: Europe/Berlin
      rows: ['2']

- name: fields in the session's zone
  repair: repairs/coercion/zones.rs
  datafusion: [2024-01-01 | 23 | 2024-01-01, 2024-01-02 | 12 | 2024-01-02, 2024-03-30 | 12 | 2024-03-30]
  cases:
    - sql: SELECT utc::date, extract(hour FROM utc), date_trunc('day', utc) FROM events
      zone: Asia/Tokyo
      rows:
        - 2024-01-02 | 21 | 2024-01-01T15:00:00
        - 2024-01-02 | 8 | 2024-01-01T15:00:00
        - 2024-03-30 | 21 | 2024-03-29T15:00:00
    - sql: SELECT chicago::date, extract(minute FROM chicago), to_char(chicago, 'HH24:MI') FROM events
      zone: Asia/Kolkata
      rows: ['2024-01-02 | 30 | 04:30', '2024-01-02 | 30 | 17:30', '2024-03-30 | 35 | 17:35']
    - sql: SELECT utc + interval '1 day', utc + interval '24 hours' FROM events WHERE id = 3
      zone: Europe/Berlin
      rows: ['2024-03-31T11:05:09 | 2024-03-31T12:05:09']
    - sql: SELECT id FROM events WHERE utc::date = date '2024-01-02'
      zone: Asia/Tokyo
      rows: ['1', '2']
    - sql: SELECT day, count(*) FROM days GROUP BY day
      zone: Asia/Tokyo
      rows: [2024-01-02 | 2, 2024-03-30 | 1]
    - sql: SELECT extract(hour FROM chicago) FROM events
      rows: ['12', '12', '23']

- name: seconds since 1970
  repair: repairs/to_timestamp.rs
  datafusion: ['1969-12-31T15:00:00']
  cases:
    - sql: SELECT to_timestamp(0)
      zone: Asia/Tokyo
      rows: ['1970-01-01']
    - sql: SELECT extract(hour FROM to_timestamp(i * 3600)) FROM t
      zone: Asia/Tokyo
      rows: ['10', '11', '12', '13', '14']

- name: year 9999
  repair: repairs/syntax/far_timestamps.rs
  report: https://github.com/apache/datafusion/issues/8336
  datafusion: Overflow converting 9999-12-31
  cases:
    - sql: SELECT timestamp '9999-12-31'
      rows: ['9999-12-31']
    - sql: SELECT id FROM periods WHERE ends = '9999-12-31'
      rows: ['2']
    - sql: SELECT id FROM periods WHERE ends < timestamp '9999-12-31 00:00:00' AND day::timestamp(6) <= ends
      rows: ['1']
    - sql: SELECT count(*) FROM events WHERE ns < '9999-12-31' AND ns BETWEEN date '0001-01-01' AND date '9999-12-31'
      rows: ['3']
    - sql: SELECT e.id, p.id FROM events e JOIN periods p ON e.ns < p.ends AND e.ns < p.day
      rows: [1 | 1, 1 | 2, 2 | 2, 3 | 2]
    - sql: SELECT date_trunc('month', ends), extract(year FROM ends), to_char(ends, 'YYYY') FROM periods
      rows: [2024-01-01 | 2024 | 2024, 9999-12-01 | 9999 | 9999]
    - sql: SELECT coalesce(nullif(us, timestamp '2024-01-02 12:00:00'), '9999-12-31') FROM events
      rows: ['2024-01-01T23:00:00', '2024-03-30T12:05:09', '9999-12-31']
    - sql: CREATE TABLE z (ends timestamp); INSERT INTO z VALUES ('9999-12-31'), ('2024-01-01'); SELECT * FROM z
      rows: ['2024-01-01', '9999-12-31']

- name: a year that nanoseconds lack
  repair: repairs/coercion/common_type.rs
  report: https://github.com/apache/datafusion/issues/25135
  datafusion: []
  cases:
    - sql: SELECT id FROM events WHERE extract(year FROM ns) < 9999
      rows: ['1', '2', '3']
    - sql: SELECT id FROM events WHERE extract(year FROM ns) BETWEEN 1000 AND 3000
      rows: ['1', '2', '3']

- name: repeated hour
  repair: repairs/functions/zones.rs
  report: https://github.com/apache/datafusion/issues/25084
  datafusion: Cannot cast timezone to different timezone
  cases:
    - sql: SELECT timestamp '2024-11-03 01:30:00' AT TIME ZONE 'America/New_York'
      rows: ['2024-11-03T06:30:00']
    - sql: SELECT timestamptz '2024-10-27 02:30:00'
      zone: Europe/Berlin
      rows: ['2024-10-27T01:30:00']
    - sql: >-
        SELECT date_trunc('hour', timestamptz '2024-10-27 00:30:00+00'), date_trunc('hour', timestamptz '2024-10-27
        01:30:00+00')
      zone: Europe/Berlin
      rows: ['2024-10-27 | 2024-10-27T01:00:00']

- name: skipped hour
  repair: repairs/functions/zones.rs
  report: https://github.com/apache/arrow-rs/issues/11039
  datafusion: error computing timezone offset
  cases:
    - sql: SELECT timestamptz '2024-03-10 02:30:00'
      zone: America/New_York
      rows: ['2024-03-10T07:30:00']
    - sql: SELECT (us + interval '14 hours') AT TIME ZONE 'Europe/Berlin' FROM events
      rows: ['2024-01-02T12:00:00', '2024-01-03T01:00:00', '2024-03-31T01:05:09']
    - sql: SELECT timestamptz '2024-03-30 02:30:00' + interval '1 day'
      zone: Europe/Berlin
      rows: ['2024-03-31T01:30:00']

- name: date of text with an offset
  repair: repairs/functions/cast.rs
  datafusion: ['2024-03-06']
  cases:
    - sql: SELECT '2024-03-05 23:00:00-05'::date
      rows: ['2024-03-05']

- name: fields of a difference
  repair: repairs/functions/cast.rs
  datafusion: ['201']
  cases:
    - sql: SELECT extract(hour FROM timestamp '2024-01-10' - timestamp '2024-01-01 15:00:00')
      rows: ['9']
    - sql: >-
        SELECT extract(day FROM us - timestamp '2024-01-01'), extract(minute FROM us - timestamp '2024-01-01') FROM
        events
      rows: [0 | 0, 1 | 0, 89 | 5]

- name: seconds in a year
  repair: repairs/functions/epoch.rs
  datafusion: ['31104000']
  cases:
    - sql: SELECT extract(epoch FROM interval '1 year')
      rows: ['31557600']

- name: order of intervals
  repair: repairs/functions/comparable.rs
  datafusion: [true | false]
  cases:
    - sql: SELECT interval '36 hours' < interval '1 day', interval '24 hours' = interval '1 day'
      rows: [false | true]
    - sql: >-
        SELECT max(v), count(DISTINCT v) FROM (VALUES (interval '1 day'), (interval '36 hours'), (interval '24 hours'))
        q(v)
      rows: ['1 day, 12:00:00 | 2']
    - sql: SELECT greatest(interval '1 month', interval '45 days')
      rows: ['45 days, 0:00:00']

- name: negated interval
  repair: repairs/syntax/expressions.rs
  datafusion: ['-1 day, 2:00:00']
  cases:
    - sql: SELECT -interval '1 day 2 hours'
      rows: ['-2 days, 22:00:00']

- name: number as an interval
  repair: repairs/coercion/casts.rs
  datafusion: ['30 days, 0:00:00']
  cases:
    - sql: SELECT '1'::interval
      rows: ['0:00:01']

- name: coarser timestamps
  repair: repairs/functions/cast.rs
  datafusion: ['2024-01-01T00:00:00.777000']
  cases:
    - sql: SELECT timestamp '2024-01-01 00:00:00.7779'::timestamp(3)
      rows: ['2024-01-01T00:00:00.778000']

- name: shared column of an outer join
  repair: names/planner.rs
  report: https://github.com/apache/datafusion/issues/22881
  datafusion: ['NULL']
  cases:
    - sql: SELECT g FROM (SELECT 'a' g) a RIGHT JOIN (SELECT 'b' g) b USING (g)
      rows: [b]
    - sql: SELECT i, t.i, u.i FROM t FULL JOIN u USING (i)
      rows:
        - 1 | 1 | 1
        - 1 | 1 | 1
        - 2 | 2 | NULL
        - 3 | 3 | 3
        - 4 | 4 | NULL
        - 5 | 5 | NULL
        - 7 | NULL | 7
        - NULL | NULL | NULL
    - sql: SELECT i, g, y FROM t NATURAL RIGHT JOIN u
      rows: [1 | a | 10, 1 | a | NULL, 3 | b | 5, 7 | c | 20, NULL | NULL | 1]
    - sql: SELECT i FROM t FULL JOIN u USING (i) WHERE i > 4 ORDER BY i DESC
      ordered: true
      rows: ['7', '5']
    - sql: SELECT g, count(*) FROM t RIGHT JOIN u USING (g) GROUP BY g HAVING g > 'a'
      rows: [b | 2, c | 1]
    - sql: SELECT i FROM t JOIN u USING (i) WHERE i > 1
      rows: ['3']
    - sql: >-
        SELECT * FROM staff FULL JOIN (SELECT 5 team, 1 a) p USING (team) FULL JOIN (SELECT 5 team, 2 b UNION ALL SELECT
        6, 3) q USING (team)
      rows:
        - 1 | 7 | NULL | NULL
        - 2 | 8 | NULL | NULL
        - 3 | 9 | NULL | NULL
        - 4 | 5 | NULL | NULL
        - 5 | NULL | 1 | 2
        - 6 | NULL | NULL | 3
    - sql: SELECT i, g FROM merged WHERE y = 20
      rows: [7 | c]

- name: natural join without a shared column
  repair: names/planner.rs
  datafusion: []
  cases:
    - sql: SELECT * FROM (VALUES (1)) a(x) NATURAL LEFT JOIN (SELECT 2 AS y WHERE false) b
      rows: [1 | NULL]

- name: NOT IN under OR
  repair: repairs/subqueries
  report: https://github.com/apache/datafusion/issues/8241
  datafusion: ['1']
  cases:
    - sql: SELECT 1 FROM (VALUES (1)) v(id) WHERE id = 99 OR id NOT IN (SELECT x FROM (VALUES (2), (NULL)) w(x))
      rows: []
    - sql: SELECT i, i IN (SELECT i FROM u), i NOT IN (SELECT i FROM u WHERE i > 0) FROM t
      rows: [1 | true | false, 2 | NULL | true, 3 | true | false, 4 | NULL | true, 5 | NULL | true]
    - sql: SELECT i FROM t WHERE (x NOT IN (SELECT y FROM u WHERE y > 0)) IS NOT TRUE
      rows: ['1', '2', '4', '5']

- name: NOT IN of a constant
  repair: repairs/subqueries
  report: https://github.com/apache/datafusion/issues/25340
  datafusion: ['1', '2', '3', '4', '5']
  cases:
    - sql: SELECT i FROM t WHERE 3 NOT IN (SELECT y FROM u)
      rows: []

- name: ALL over the same table
  repair: repairs/subqueries
  report: https://github.com/apache/datafusion/issues/25258
  datafusion: ['1', '2', '3', '4', '5']
  cases:
    - sql: SELECT i FROM t WHERE i >= ALL (SELECT i FROM t)
      rows: ['5']
    - sql: SELECT i FROM t WHERE i > ANY (SELECT i FROM t)
      rows: ['2', '3', '4', '5']
    - sql: SELECT i, x <> ALL (SELECT y FROM u WHERE u.g = t.g) FROM t
      rows: [1 | false, 2 | false, 3 | true, 4 | NULL, 5 | true]

- name: correlated NOT IN
  repair: repairs/subqueries
  report: https://github.com/apache/datafusion/issues/25336
  datafusion: []
  cases:
    - sql: SELECT team FROM staff s WHERE s.badge NOT IN (SELECT badge FROM awards a WHERE a.team < s.team)
      rows: ['1', '3']
    - sql: SELECT team FROM staff s WHERE s.badge NOT IN (SELECT badge FROM awards a WHERE a.team = s.team)
      rows: ['1', '2', '4']

- name: count of no rows
  repair: repairs/subqueries/lift.rs
  report: https://github.com/apache/datafusion/issues/24960
  datafusion: []
  cases:
    - sql: SELECT team FROM staff s WHERE 0 IN (SELECT count(*) FROM awards a WHERE a.team = s.team)
      rows: ['2', '4']
    - sql: SELECT i FROM t WHERE EXISTS (SELECT max(y) FROM u WHERE u.i = t.i)
      rows: ['1', '2', '3', '4', '5']
    - sql: SELECT i FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.i = t.i HAVING count(*) = 0)
      rows: ['2', '4', '5']
    - sql: SELECT i, (SELECT count(*) FROM u WHERE u.i < t.i) FROM t
      rows: [1 | 0, 2 | 2, 3 | 2, 4 | 3, 5 | 3]
    - sql: SELECT t.i, m, c FROM t JOIN LATERAL (SELECT max(y) m, 'c' c FROM u WHERE u.i = t.i) l ON true
      rows: [1 | 10 | c, 2 | NULL | c, 3 | 5 | c, 4 | NULL | c, 5 | NULL | c]

- name: correlation below a window or OFFSET
  repair: repairs/subqueries/lift.rs
  datafusion: ['1', '3']
  cases:
    - sql: SELECT i FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.i = t.i OFFSET 1)
      rows: ['1']
    - sql: SELECT t.i, y, r FROM t, LATERAL (SELECT y, row_number() OVER (ORDER BY y) r FROM u WHERE u.i = t.i) l
      rows: [1 | 10 | 1, 1 | NULL | 2, 3 | 5 | 1]
    - sql: SELECT i, (SELECT y FROM u WHERE u.g = t.g ORDER BY y LIMIT 1) FROM t
      rows: [1 | 10, 2 | 10, 3 | 5, 4 | 5, 5 | NULL]
    - sql: SELECT (SELECT y FROM u WHERE u.i = t.i) FROM t
      refusal: more than one row
    - sql: SELECT i FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.i = t.i LIMIT 1)
      rows: ['1', '3']
    - sql: >-
        SELECT i FROM t a WHERE EXISTS (SELECT 1 FROM u WHERE u.i = a.i AND EXISTS (SELECT 1 FROM staff WHERE team =
        a.i))
      rows: ['1', '3']

- name: correlation below an outer join
  repair: repairs/subqueries/lift.rs
  report: https://github.com/apache/datafusion/issues/25507
  datafusion: []
  cases:
    - sql: >-
        SELECT i FROM t WHERE EXISTS (SELECT 1 FROM staff LEFT JOIN (SELECT * FROM u WHERE u.i = t.i) q ON q.i = team
        WHERE q.i IS NULL)
      rows: ['1', '2', '3', '4', '5']

- name: correlated grouping sets
  repair: repairs/subqueries/lift.rs
  report: https://github.com/apache/datafusion/issues/25519
  datafusion: ['1', '3']
  cases:
    - sql: SELECT i FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.i = t.i GROUP BY ROLLUP (u.i))
      refusal: a correlated subquery cannot have ROLLUP

- name: EXCEPT ALL
  repair: repairs/set_operations.rs
  report: https://github.com/apache/datafusion/issues/12956
  datafusion: []
  cases:
    - sql: VALUES (7), (7) EXCEPT ALL VALUES (7)
      rows: ['7']
    - sql: SELECT g FROM t EXCEPT ALL SELECT g FROM u
      rows: [b]

- name: INTERSECT ALL
  repair: repairs/set_operations.rs
  report: https://github.com/apache/datafusion/issues/12955
  datafusion: ['NULL', a, a, b, b]
  cases:
    - sql: SELECT g FROM t INTERSECT ALL SELECT g FROM u
      rows: ['NULL', a, a, b]

- name: window built on another
  repair: repairs/syntax/windows.rs
  datafusion: [1 | 1, 2 | 2, 3 | 3, 4 | 4, 5 | 5]
  cases:
    - sql: SELECT i, count(*) OVER (w ORDER BY i) FROM t WINDOW w AS (PARTITION BY g)
      rows: [1 | 1, 2 | 2, 3 | 1, 4 | 2, 5 | 1]
    - sql: SELECT i, sum(i) OVER v FROM t WINDOW w AS (PARTITION BY g), v AS (w ORDER BY i DESC)
      rows: [1 | 3, 2 | 2, 3 | 7, 4 | 4, 5 | 5]
    - sql: SELECT i FROM t WINDOW w AS (PARTITION BY g) QUALIFY row_number() OVER (w ORDER BY i) = 1
      rows: ['1', '3', '5']
    - sql: SELECT count(*) OVER (nope ORDER BY i) FROM t
      refusal: the window nope is not defined

- name: windows in opposite orders
  repair: repairs/aggregates/mod.rs
  datafusion: ['[1] | [2, 1]', '[2, 1] | [2]']
  cases:
    - sql: SELECT array_agg(i) OVER (ORDER BY i), array_agg(i) OVER (ORDER BY i DESC) FROM t WHERE i < 3
      rows: ['[1, 2] | [2]', '[1] | [2, 1]']

- name: order of a running max
  repair: repairs/aggregates/mod.rs
  datafusion: ['NULL', '10', '20', '20', '30']
  cases:
    - sql: SELECT max(x) OVER (ORDER BY i % 4, i) m FROM t ORDER BY m
      ordered: true
      rows: ['10', '20', '20', '30', 'NULL']

- name: default of lag
  repair: repairs/coercion/operators.rs
  datafusion: [1 | 0, 2 | 1, 3 | 2, 4 | 3, 5 | 4]
  cases:
    - sql: SELECT i, lag(i, 1, 0.5) OVER (ORDER BY i) FROM t
      rows: [1 | 0.5, 2 | 1, 3 | 2, 4 | 3, 5 | 4]

- name: division of a rank
  repair: repairs/coercion/arithmetic.rs
  datafusion: ['0.5', '1', '1.5', '2', '2.5']
  cases:
    - sql: SELECT row_number() OVER (ORDER BY i) / 2 FROM t
      rows: ['0', '1', '1', '2', '2']

- name: sliding sum of floats
  repair: repairs/aggregates/sliding.rs
  datafusion: [1 | 1e+20, 2 | 1e+20, 3 | 0, 4 | 0]
  cases:
    - sql: >-
        SELECT i, sum(v) OVER (ORDER BY i ROWS 1 PRECEDING) FROM (VALUES (1, 1e20::float8), (2, 1), (3, 1), (4, 1)) q(i,
        v)
      rows: [1 | 1e+20, 2 | 1e+20, 3 | 2, 4 | 2]
    - sql: SELECT i, avg(v) OVER (ORDER BY i ROWS 1 PRECEDING) FROM (VALUES (1, 'NaN'::float8), (2, 1), (3, 1)) q(i, v)
      rows: [1 | NaN, 2 | NaN, 3 | 1]

- name: SIMILAR TO
  repair: repairs/functions/similar_to.rs
  report: https://github.com/apache/datafusion/issues/22263
  datafusion: ['false']
  cases:
    - sql: SELECT 'Hello' SIMILAR TO 'H%'
      rows: ['true']
    - sql: SELECT i, s SIMILAR TO 'ell', s SIMILAR TO '(H|a)_+', s NOT SIMILAR TO '%\%', s SIMILAR TO 'a.b' FROM t
      rows:
        - 1 | false | true | true | false
        - 2 | false | true | true | false
        - 3 | false | false | true | false
        - 4 | NULL | NULL | NULL | NULL
        - 5 | false | false | false | false
    - sql: SELECT i FROM greetings
      rows: ['1']

- name: regular expression as LIKE
  repair: repairs/coercion/operators.rs
  report: https://github.com/apache/datafusion/issues/24379
  datafusion: [1 | true, 2 | true, 3 | true, 4 | false, 5 | true]
  cases:
    - sql: SELECT i, s ~ '.*' FROM t
      rows: [1 | true, 2 | true, 3 | true, 4 | NULL, 5 | true]
    - sql: SELECT s, s ~* '^a_$', s ~ 'a\\b' FROM (VALUES ('ab'), ('a\b')) v(s)
      rows: [a\b | false | true, ab | false | false]

- name: PostgreSQL's patterns
  repair: repairs/patterns/postgres.rs
  datafusion: [YYYY-MM]
  cases:
    - sql: SELECT to_char(date '2024-03-05', 'YYYY-MM')
      rows: [2024-03]
    - sql: SELECT to_char(us, 'Dy, DD Mon YYYY HH12:MI:SS AM'), to_char(d, 'FMMonth FMDDth "of" IYYY-IW Q') FROM events
      rows:
        - Mon, 01 Jan 2024 11:00:00 PM | January 1st of 2024-01 1
        - Sat, 30 Mar 2024 12:05:09 PM | March 30th of 2024-13 1
        - Tue, 02 Jan 2024 12:00:00 PM | January 2nd of 2024-01 1
    - sql: SELECT to_char(timestamp '2024-03-05 07:08:09.123456', 'yyyy-mm-dd"T"hh24:mi:ss.MS US DDD D DAY')
      rows: ['2024-03-05T07:08:09.123 123456 065 3 TUESDAY  ']
    - sql: SELECT to_char(date '2024-03-05', 'RM')
      refusal: RM is not supported

- name: Spark's patterns
  repair: repairs/patterns/java.rs
  datafusion: [yyyy-MM-dd]
  cases:
    - sql: SELECT date_format(timestamp '2024-03-05 17:08:09', 'yyyy-MM-dd')
      rows: ['2024-03-05']
    - sql: >-
        SET qc.extensions = spark; SELECT date_format(us, 'EEE, d MMM yy h:mm:ss a'), to_char(d, 'yyyy/MM/dd') FROM
        events WHERE id = 3
      rows: ['Sat, 30 Mar 24 12:05:09 PM | 2024/03/30']
    - sql: >-
        SET qc.extensions = spark; SELECT date_format(timestamp '2024-03-05 17:08:09.5', 'yyyy-MM-dd''T''HH:mm:ss.SSS')
      rows: ['2024-03-05T17:08:09.500']
    - sql: SET qc.extensions = spark; SELECT date_format(date '2024-03-05', 'YYYY')
      refusal: YYYY is not supported

- name: integer overflow
  repair: repairs/functions/arithmetic.rs
  report: https://github.com/apache/datafusion/issues/17539
  datafusion: ['-1794967296']
  cases:
    - sql: SELECT 50000::int * 50000::int
      refusal: Arithmetic overflow
    - sql: SELECT i + 9223372036854775807 FROM t
      refusal: Arithmetic overflow
    - sql: SELECT -9223372036854775807 - i FROM t
      refusal: Arithmetic overflow
    - sql: SELECT 50000::int * 50000::bigint
      rows: ['2500000000']

- name: overflow of a sum
  repair: repairs/aggregates/coding.rs
  datafusion: ['-9223372036854775808']
  cases:
    - sql: SELECT sum(v) FROM (VALUES (9223372036854775807), (1)) q(v)
      refusal: a sum overflows Int64
    - sql: SELECT g, sum(9223372036854775800 + i) FROM t GROUP BY g
      refusal: a sum overflows Int64
    - sql: SELECT sum(v) FROM (VALUES (9223372036854775807), (1), (-2)) q(v)
      rows: ['9223372036854775806']

- name: last digit of a decimal
  repair: repairs/functions/arithmetic.rs
  datafusion: ['0.6666']
  cases:
    - sql: SELECT round(2::decimal(10, 0) / 3::decimal(10, 0), 4)
      rows: ['0.6667']
    - sql: SELECT round(avg(d), 6) FROM prices
      rows: ['1.666667']

- name: literal cast to a decimal
  repair: repairs/syntax/expressions.rs
  datafusion: ['1']
  cases:
    - sql: SELECT 1.005::decimal(10, 2)
      rows: ['1.01']

- name: type of a rounded decimal
  repair: repairs/coercion/calls.rs
  datafusion: []
  cases:
    - sql: SELECT round(avg(n), 2) FROM (VALUES (2.70::decimal(12, 2))) v(n) INTERSECT SELECT 2.70::decimal(12, 2)
      rows: ['2.7']
    - sql: SELECT d FROM prices WHERE d < (SELECT round(avg(d), 2) FROM prices)
      rows: ['1.01', '1.25']

- name: FLOAT(53)
  repair: repairs/coercion/zones.rs
  datafusion: ['16777216']
  cases:
    - sql: SELECT 16777217::float(53)
      rows: ['16777217']

- name: logarithm
  repair: repairs/coercion/calls.rs
  datafusion: ['2']
  cases:
    - sql: SELECT floor(log(1000.0::float8))
      rows: ['3']

- name: scalar subquery without a row
  repair: repairs/coercion/operators.rs
  datafusion: ['0']
  cases:
    - sql: SELECT count(*) FROM t WHERE (SELECT count(*) FROM u HAVING count(*) < 0) IS NULL
      rows: ['5']
    - sql: SELECT coalesce((SELECT 9 FROM u WHERE i > 99), 7)
      rows: ['7']

- name: date plus days in a zone
  repair: repairs/coercion/calls.rs
  datafusion: ['0']
  cases:
    - sql: SELECT extract(hour FROM (date '2024-01-01' + interval '29 hours') AT TIME ZONE 'America/New_York')
      rows: ['10']
    - sql: SELECT extract(hour FROM (date '2024-01-01' + interval '1 day') AT TIME ZONE 'America/New_York')
      rows: ['5']

- name: bin of a far year
  repair: repairs/functions/date_bin.rs
  datafusion: ['0']
  cases:
    - sql: SELECT count(date_bin(interval '1 hour', '9999-12-31 10:30:00'::timestamp(6)))
      refusal: timestamp out of range

- name: determination of a constant
  repair: repairs/syntax/expressions.rs
  datafusion: ['0']
  cases:
    - sql: SELECT count(*) FROM (SELECT regr_r2(1, i) AS r FROM t) q WHERE r = 1
      rows: ['1']
    - sql: SELECT count(b) FROM (SELECT bit_xor(x) OVER (ORDER BY i ROWS 0 PRECEDING) AS b FROM t) q
      rows: ['4']
    - sql: SELECT count(*) FROM t WHERE (x, g) IS NOT NULL
      rows: ['3']
    - sql: SELECT regr_r2(1, i) FILTER (WHERE (SELECT REGR_R2(1, y) FROM u) > 0) FROM t
      refusal: compute that in a CTE
    - sql: SELECT count(x ^ x) FROM t
      rows: ['4']
    - sql: SELECT count(*) FROM t WHERE lpad(g, -i, '*') = ''
      rows: ['4']

- name: difference across zones
  repair: repairs/differences.rs
  datafusion: Cannot coerce
  cases:
    - sql: >-
        SELECT count(*) WHERE from_unixtime(7200, 'Asia/Tokyo') - (timestamp '1970-01-01' AT TIME ZONE 'UTC')
        = interval '2 hours'
      rows: ['1']
    - sql: SELECT count(*) WHERE from_unixtime(7200, 'UTC') - timestamptz '1970-01-01 00:00:00Z' = interval '2 hours'
      rows: ['1']

- name: number beside a quoted literal
  repair: repairs/coercion/common_type.rs
  datafusion: ['9']
  cases:
    - sql: SELECT max(CASE WHEN i < 3 THEN x ELSE '9' END) FROM t
      rows: ['10']

- name: cast dropped from a comparison
  repair: repairs/coercion/casts.rs
  report: https://github.com/apache/datafusion/issues/23095
  datafusion: []
  cases:
    - sql: SELECT d FROM prices WHERE d::decimal(12, 1) = 2.7::decimal(12, 1)
      rows: ['2.74']
    - sql: SELECT d FROM prices WHERE d::int = 1
      rows: ['1.01', '1.25']

- name: grouped min and max of floats
  repair: repairs/aggregates/coding.rs
  report: https://github.com/apache/datafusion/issues/24432
  datafusion: [1 | 2 | 2, 2 | -inf | -1.79769313486232e+308]
  cases:
    - sql: >-
        SELECT g, min(v), max(v) FROM (VALUES (1, 1::float8), (1, 'NaN'::float8), (1, 2), (2, '-Infinity'::float8)) q(g,
        v) GROUP BY g
      rows: [1 | 1 | NaN, 2 | -inf | -inf]

- name: NaN with a sign
  repair: repairs/functions/comparable.rs
  datafusion: [false | false]
  cases:
    - sql: SELECT -v > 0, -v = v FROM (VALUES ('NaN'::float8)) q(v)
      rows: [true | true]

- name: negative zero
  repair: repairs/functions/comparable.rs
  datafusion: [-0 | 1 | 1, 0 | 2 | 1]
  cases:
    - sql: SELECT v, rank() OVER (ORDER BY v), count(*) OVER (PARTITION BY v) FROM (VALUES ('-0'::float8), (0)) q(v)
      rows: [-0 | 1 | 2, 0 | 1 | 2]
    - sql: SELECT -f IN (0, 7, 8, 9), nullif(-f, 0), CASE -f WHEN 0 THEN 1 END FROM t WHERE i = 5
      rows: [true | NULL | 1]

- name: two IN lists
  repair: repairs/coercion/in_lists.rs
  report: https://github.com/apache/datafusion/pull/24258
  datafusion: ['5']
  cases:
    - sql: SELECT i FROM t WHERE x IN (10, 20) AND x NOT IN (10, NULL)
      rows: []
    - sql: SELECT i FROM t WHERE NOT (x IN (1, 2, 3, 4) AND x IN (5, 6, 7, 8))
      rows: ['1', '2', '3', '5']

- name: CASE in an IN list
  repair: repairs/coercion/in_lists.rs
  datafusion: [1 | false, 2 | false, 3 | false, 4 | false, 5 | false]
  cases:
    - sql: SELECT i, 1 IN (7, 8, 9, CASE WHEN i > 1 THEN 5 ELSE i END) FROM t
      rows: [1 | true, 2 | false, 3 | false, 4 | false, 5 | false]
    - sql: SELECT i FROM t WHERE 0 NOT IN (1, (SELECT count(y) FROM u WHERE u.i = t.i))
      rows: ['1', '3']
    - sql: SELECT v FROM (SELECT CASE WHEN i > 3 THEN f WHEN i < 2 THEN f END v FROM t) q WHERE v IN (v, v)
      rows: ['0', '1.5']

- name: ANY of an array with NULL
  repair: repairs/syntax/expressions.rs
  datafusion: ['false']
  cases:
    - sql: SELECT 1 = ANY (ARRAY[2, NULL])
      rows: ['NULL']
    - sql: SELECT i FROM t WHERE NOT (i = ANY (ARRAY[1, x]))
      rows: ['2', '3', '5']

- name: rows with NULL
  repair: repairs/syntax/expressions.rs
  datafusion: [true | true, true | true]
  cases:
    - sql: SELECT (1, k) = (1, k), (1, k) < (1, 2) FROM (VALUES (NULL::bigint), (1)) v(k)
      rows: [NULL | NULL, true | true]
    - sql: SELECT i FROM t WHERE (x, g) NOT IN ((10, 'a'), (5, 'b'))
      rows: ['3', '5']

- name: precedence of IS DISTINCT FROM
  repair: sql/dialect.rs
  datafusion: ['true']
  cases:
    - sql: SELECT a IS DISTINCT FROM b AND c FROM (VALUES (true, false, false)) v(a, b, c)
      rows: ['false']
    - sql: SELECT t.i, y FROM t JOIN u ON t.g IS NOT DISTINCT FROM u.g AND y < 6
      rows: [3 | 5, 4 | 5, 5 | 1]

- name: precedence on bits
  repair: sql/dialect.rs
  datafusion: ['1']
  cases:
    - sql: SELECT 1 | 2 & 0
      rows: ['0']

- name: a constant key of a map
  repair: repairs/map_keys.rs
  datafusion: Invalid comparison operation
  cases:
    - sql: SELECT m[1], m[2] FROM (SELECT map([column1::int], [7]) AS m FROM (VALUES (1)))
      rows: [7 | NULL]
    - sql: SELECT m['a'] FROM (SELECT map([column1::varchar], [7]) AS m FROM (VALUES ('a')))
      rows: ['7']

- name: underscores in a number
  repair: sql/parse.rs
  datafusion: ['1']
  cases:
    - sql: SELECT 1_000
      rows: ['1000']

- name: NULL in one of a join's keys
  repair: repairs/null_keys.rs
  datafusion: ['7']
  cases:
    - sql: SELECT count(*) FROM t a JOIN t b ON (a.g IS NOT DISTINCT FROM b.g) WHERE a.x = b.x
      rows: ['6']
    - sql: SELECT count(*) FROM t a JOIN t b ON a.x = b.x JOIN t c ON (c.g IS NOT DISTINCT FROM a.g)
      rows: ['11']

- name: constant that a join pads
  repair: repairs/padded_constants.rs
  datafusion: [1 | NULL | 1, 2 | ab | 2, 3 | NULL | 1]
  cases:
    - sql: >-
        SELECT k, c, row_number() OVER (PARTITION BY c ORDER BY k) FROM (VALUES (1), (2), (3)) v(k) LEFT JOIN (SELECT j,
        'ab' c FROM (VALUES (2)) w(j)) q ON j = k
      rows: [1 | NULL | 1, 2 | ab | 1, 3 | NULL | 2]
    - sql: SELECT t.i, u.g FROM t LEFT JOIN u ON t.i = u.i AND u.g = 'b' ORDER BY u.g, t.i LIMIT 1
      ordered: true
      rows: [3 | b]

- name: constant that a subtotal pads
  repair: repairs/grouping_sets.rs
  datafusion: [a | 1, a | 2, NULL | NULL, a | NULL]
  cases:
    - sql: SELECT g, i FROM t WHERE g = 'a' GROUP BY ROLLUP (g, i) ORDER BY g NULLS FIRST, i
      ordered: true
      rows: [NULL | NULL, a | 1, a | 2, a | NULL]

- name: join's filter on the wrong column
  repair: repairs/pushdown.rs
  datafusion: []
  cases:
    - sql: >-
        SELECT n FROM (SELECT n FROM digits WHERE s = '10') d JOIN (SELECT a.n AS one, b.n AS other FROM numbers a JOIN
        numbers b ON a.n = b.n + 500 GROUP BY a.n, b.n) q ON n = other
      rows: ['10']

- name: join's filter below a limit
  repair: repairs/pushdown.rs
  datafusion: ['710']
  cases:
    - sql: >-
        SELECT q.n FROM (SELECT n + 700 AS m FROM digits WHERE s = '10') d JOIN (SELECT n, x FROM numbers LIMIT 100) q
        ON m = q.n
      settings: {datafusion.execution.parquet.pushdown_filters: 'true'}
      rows: []

- name: join's filter on negative zero
  repair: repairs/pushdown.rs
  datafusion: ['1']
  cases:
    - sql: SELECT b.id FROM zeros a JOIN zeros b ON a.v = b.v WHERE a.id = 1
      settings: {datafusion.execution.parquet.pushdown_filters: 'true'}
      rows: ['1', '2']

- name: projection below a sort-merge join
  repair: repairs/pushdown.rs
  datafusion: []
  cases:
    - sql: SELECT t.i, t.s, u.i AS j, u.g FROM t JOIN u ON t.i = u.i AND t.g >= u.g
      settings: {datafusion.execution.target_partitions: '2', datafusion.optimizer.prefer_hash_join: 'false'}
      rows: [1 | Hello | 1 | a, 1 | Hello | 1 | a, 3 |  | 3 | b]

- name: filter below a total
  repair: repairs/totals.rs
  datafusion: ['0']
  cases:
    - sql: SELECT count(*) FROM t HAVING 5 > (SELECT max(y) FROM u WHERE y > 99)
      rows: []
    - sql: SELECT c FROM (SELECT 'a' s, count(*) c FROM t) q WHERE s = 'b'
      rows: []
    - sql: SELECT 0 FROM t HAVING min(i) = 10 AND min(i) = -3
      rows: []

- name: sort key that an outer query has too
  repair: repairs/syntax/queries.rs
  datafusion: does not support logical expression ScalarSubquery
  cases:
    - sql: SELECT i FROM t WHERE i < (SELECT b.i FROM u a, u b WHERE b.i < 7 ORDER BY i DESC LIMIT 1)
      rows: ['1', '2']
    - sql: SELECT i FROM t WHERE EXISTS (SELECT b.* FROM u a, u b ORDER BY i DESC LIMIT 1)
      refusal: ORDER BY i is ambiguous

- name: sort key within another
  repair: repairs/pushdown.rs
  datafusion: Error evaluating filter predicate
  cases:
    - sql: >-
        SELECT v FROM (SELECT n AS k, x AS v, n / 500 AS half FROM numbers) q ORDER BY k - k + half DESC, k DESC LIMIT
        1
      settings: {datafusion.execution.target_partitions: '1', datafusion.execution.parquet.pushdown_filters: 'true'}
      rows: ['99.9']

- name: summer time after 2099
  repair: repairs/functions/zones.rs
  datafusion: ['13']
  cases:
    - sql: SELECT extract(hour FROM timestamptz '2200-07-01 12:00:00+00')
      zone: Europe/Berlin
      rows: ['14']
    - sql: >-
        SELECT extract(hour FROM ends AT TIME ZONE 'UTC' - interval '6 months'), date_trunc('quarter', ends AT TIME ZONE
        'UTC') FROM periods WHERE id = 2
      zone: Europe/Berlin
      rows: ['1 | 9999-09-30T22:00:00']

- name: one time in two zones
  repair: repairs/common_expressions.rs
  datafusion: ['0 | 0']
  cases:
    - sql: >-
        SELECT extract(hour FROM CASE WHEN i = 1 THEN timestamp '2024-01-10' END), extract(hour FROM CASE WHEN i = 1 THEN
        timestamptz '2024-01-10 00:00:00+00' END) FROM t WHERE x = 10 AND f < 2
      zone: Asia/Tokyo
      rows: ['0 | 9']
    - sql: SELECT DISTINCT ON (g) timestamp '2024-01-10' a, timestamptz '2024-01-10 00:00:00+00'::text b FROM t WHERE i = 1
      zone: Asia/Tokyo
      rows: ['2024-01-10 | 2024-01-10T09:00:00+09:00']

- name: remainder of a decimal by 1
  repair: repairs/coercion/arithmetic.rs
  datafusion: ['0']
  cases:
    - sql: SELECT n % 1::decimal(5,2) FROM (SELECT coalesce(d, 0::decimal(12,2)) n FROM prices WHERE d > 2) q
      rows: ['0.74']

- name: NULL peers in a later batch
  repair: repairs/null_peers.rs
  datafusion: ['3', '6']
  cases:
    - sql: >-
        SELECT DISTINCT count(*) OVER (ORDER BY nullif(n - n, 0) RANGE BETWEEN 3 PRECEDING AND 1 PRECEDING) FROM steps
      settings: {datafusion.execution.batch_size: '3'}
      rows: ['6']

- name: limit below a sort-merge join
  repair: repairs/top_k.rs
  datafusion: ['998', '999']
  cases:
    - sql: >-
        SELECT n FROM numbers WHERE n > 997 UNION SELECT n FROM numbers WHERE n > 998 EXCEPT SELECT n FROM numbers ORDER
        BY n NULLS FIRST LIMIT 2
      settings: {datafusion.execution.target_partitions: '2', datafusion.optimizer.prefer_hash_join: 'false'}
      rows: []
    - sql: SELECT n, 'a' tag FROM numbers UNION ALL SELECT greatest(n, 999), 'b' FROM numbers ORDER BY 1 DESC, 2 LIMIT 2
      rows: [999 | a, 999 | b]

- name: equal intervals in a group
  repair: repairs/interval_keys.rs
  datafusion: ['1', '1']
  cases:
    - sql: SELECT count(*) FROM (VALUES (interval '1 day'), (interval '24 hours')) v(i) GROUP BY i
      rows: ['2']
    - sql: SELECT interval '1 day' UNION SELECT interval '24 hours'
      rows: ['1 day, 0:00:00']
    - sql: >-
        SELECT span, count(*) FROM (SELECT CASE WHEN i < 3 THEN interval '1 day' ELSE interval '24 hours' END span FROM
        t) q GROUP BY ROLLUP (span)
      rows: ['1 day, 0:00:00 | 5', NULL | 5]
    - sql: >-
        SELECT cardinality(array_agg(DISTINCT CASE WHEN i < 3 THEN interval '1 month' ELSE interval '30 days' END))
        FROM t
      rows: ['1']

- name: range frame past the largest integer
  repair: repairs/coercion/nodes.rs
  datafusion: ['2', '2']
  cases:
    - sql: >-
        SELECT count(*) OVER (ORDER BY n RANGE BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING) FROM (VALUES
        (9223372036854775807), (NULL)) v(n)
      rows: ['1', '2']
    - sql: >-
        SELECT n, count(*) OVER (ORDER BY n RANGE BETWEEN 5 PRECEDING AND 3 PRECEDING) FROM (SELECT CAST(n AS INT
        UNSIGNED) n FROM steps) q
      rows: [0 | 0, 1 | 0, 2 | 0, 3 | 1, 4 | 2, 5 | 3]
    - sql: >-
        SELECT count(*) OVER (ORDER BY ts RANGE BETWEEN CURRENT ROW AND interval '100 years' FOLLOWING) FROM (VALUES
        (timestamp '2200-01-01'), (NULL)) v(ts)
      refusal: out of range
    - sql: >-
        SELECT id, count(*) OVER (ORDER BY ns DESC RANGE BETWEEN CURRENT ROW AND interval '1 day' FOLLOWING),
        count(*) OVER (ORDER BY ns DESC) FROM events
      rows: [1 | 1 | 3, 2 | 2 | 2, 3 | 1 | 1]

- name: key of one table among the keys of a group
  repair: repairs/unique_keys.rs
  datafusion: ['2']
  cases:
    - sql: >-
        SELECT count(*) FROM (SELECT k FROM (SELECT k, g, s FROM (SELECT i k FROM u WHERE i < 5 GROUP BY i) a CROSS JOIN t
        GROUP BY k, g, s) b GROUP BY k, g) c
      rows: ['6']
    - sql: SELECT k, n FROM (SELECT i k FROM t WHERE i < 2 GROUP BY i) a, steps GROUP BY k, n ORDER BY k, n DESC
      ordered: true
      rows: [1 | 5, 1 | 4, 1 | 3, 1 | 2, 1 | 1, 1 | 0]
    - sql: SELECT k, n FROM (SELECT DISTINCT i k FROM t WHERE i < 2) a, steps GROUP BY k, n ORDER BY k, n DESC
      ordered: true
      rows: [1 | 5, 1 | 4, 1 | 3, 1 | 2, 1 | 1, 1 | 0]
    - sql: >-
        SELECT k, n FROM (SELECT i k FROM t WHERE i < 2 GROUP BY i UNION ALL SELECT 1 WHERE false) a, steps GROUP BY k, n
        ORDER BY k, n DESC
      ordered: true
      rows: [1 | 5, 1 | 4, 1 | 3, 1 | 2, 1 | 1, 1 | 0]
    - sql: >-
        SELECT count(*) FROM (SELECT k FROM (SELECT k, g, s FROM (SELECT DISTINCT i k FROM u WHERE i < 5) a CROSS JOIN t
        GROUP BY k, g, s) b GROUP BY k, g) c
      rows: ['6']
    - sql: SELECT DISTINCT k, n FROM (SELECT i k FROM t WHERE i < 2 GROUP BY i) a, steps ORDER BY k, n DESC
      ordered: true
      rows: [1 | 5, 1 | 4, 1 | 3, 1 | 2, 1 | 1, 1 | 0]
    - sql: >-
        WITH b AS (SELECT k, n FROM (SELECT i k FROM t WHERE i < 3 GROUP BY i) a, steps GROUP BY k, n) SELECT k, count(*)
        FROM b GROUP BY k
      rows: [1 | 6, 2 | 6]
    - sql: SELECT count(*) OVER (ORDER BY k) FROM (SELECT i k FROM t WHERE i < 2 GROUP BY i) a, t GROUP BY k, g
      rows: ['3', '3', '3']
    - sql: SELECT k, count(*) FROM (SELECT i k, unnest(array_agg(y)) FROM u WHERE i = 1 GROUP BY i) a GROUP BY k
      rows: [1 | 2]
    - sql: SELECT k, total FROM (SELECT i k, sum(y) total FROM u WHERE i = 3 GROUP BY i) a GROUP BY k
      rows: [3 | 5]

- name: cast of a key among the keys of a group
  repair: repairs/unique_keys.rs
  datafusion: ['2']
  cases:
    - sql: >-
        SELECT count(*) FROM (SELECT k::boolean FROM (SELECT n k, max(n) m FROM steps GROUP BY n) a GROUP BY k::boolean,
        m) b
      rows: ['6']
    - sql: >-
        WITH a AS (SELECT n k, max(n) m FROM steps WHERE n > 2 GROUP BY n) SELECT k::boolean, m FROM a GROUP BY 1, 2 ORDER
        BY 1, 2 DESC
      ordered: true
      rows: [true | 5, true | 4, true | 3]
    - sql: SELECT k::boolean, count(*) FROM (SELECT n k, max(n) m FROM steps GROUP BY n) a GROUP BY 1
      rows: [false | 1, true | 5]
    - sql: >-
        SELECT count(*) FROM (SELECT 1 FROM (SELECT utc k, max(id) m FROM events GROUP BY utc) a GROUP BY (k AT TIME ZONE
        'Asia/Tokyo')::date, m) b
      rows: ['3']

- name: peers after unnest
  repair: repairs/unique_keys.rs
  datafusion: ['1', '2', '3', '4']
  cases:
    - sql: >-
        SELECT count(*) OVER (ORDER BY k) FROM (SELECT k, unnest(ARRAY[2, 1]) FROM (SELECT i k FROM t WHERE i < 3 GROUP
        BY i) a) b
      rows: ['2', '2', '4', '4']

- name: unique keys after unnest
  repair: repairs/unique_keys.rs
  report: https://github.com/apache/datafusion/pull/24787
  datafusion: ['1', '1', '2', '2', '3', '3', '4', '4', '5', '5']
  cases:
    - sql: SELECT DISTINCT k FROM (SELECT k, unnest(ARRAY[2, 1]) v FROM (SELECT i k FROM t GROUP BY i) a) b
      rows: ['1', '2', '3', '4', '5']

- name: days between dates in a filter
  repair: repairs/coercion/arithmetic.rs
  datafusion: Only intervals with the same data type
  cases:
    - sql: SELECT id, count(*) FROM events WHERE d - date '2024-01-01' > 5 GROUP BY id
      rows: [3 | 1]
    - sql: SELECT id, day - date '2024-01-01' FROM periods WHERE 0 = day - day
      rows: [1 | 1, 2 | 2913173]

- name: ordered subquery
  repair: repairs/ordered.rs
  report: https://github.com/apache/datafusion/issues/15886
  datafusion: ['0', '1']
  cases:
    - sql: SELECT * FROM (SELECT n FROM numbers ORDER BY x DESC) q LIMIT 2
      ordered: true
      rows: ['999', '998']
    - sql: SELECT i FROM ranked LIMIT 2
      ordered: true
      rows: ['5', '4']
    - sql: SELECT i FROM ranked WHERE x > 0
      ordered: true
      rows: ['5', '3', '2', '1']
    - sql: SELECT array_agg(i) FROM ranked
      rows: ['[5, 4, 3, 2, 1]']
    - sql: SELECT i, row_number() OVER () FROM ranked
      rows: [1 | 5, 2 | 4, 3 | 3, 4 | 2, 5 | 1]

- name: OFFSET in a subquery
  repair: repairs/ordered.rs
  report: https://github.com/apache/datafusion/pull/24958
  datafusion: []
  cases:
    - sql: SELECT i FROM (SELECT i, x FROM t ORDER BY i LIMIT 2 OFFSET 2) q ORDER BY i
      ordered: true
      rows: ['3', '4']
    - sql: SELECT g, count(*) FROM (SELECT g, i FROM t ORDER BY i DESC OFFSET 3) q GROUP BY g
      rows: [a | 2]

- name: TABLESAMPLE
  repair: repairs/sample.rs
  report: https://github.com/apache/datafusion/issues/13563
  datafusion: ['false']
  cases:
    - sql: SELECT count(*) < 500 FROM numbers TABLESAMPLE SYSTEM (1)
      rows: ['true']
    - sql: SELECT count(*) BETWEEN 350 AND 650 FROM numbers q TABLESAMPLE BERNOULLI (50)
      rows: ['true']
    - sql: SELECT count(*), count(DISTINCT n) FROM numbers TABLESAMPLE (7 ROWS)
      rows: [7 | 7]
    - sql: SELECT count(*) FROM numbers TABLESAMPLE (100 PERCENT)
      rows: ['1000']
    - sql: SELECT count(*) FROM (SELECT n FROM numbers) q TABLESAMPLE SYSTEM (0)
      rows: ['0']
    - sql: SELECT n FROM numbers TABLESAMPLE SYSTEM (1) REPEATABLE (7)
      refusal: REPEATABLE, SEED, BUCKET or OFFSET is not supported
    - sql: SELECT n FROM numbers TABLESAMPLE SYSTEM (101)
      refusal: a sample cannot be 101 percent
    - sql: SELECT n FROM numbers TABLESAMPLE (5)
      refusal: PERCENT or ROWS

- name: cast of a footer's bounds
  repair: repairs/functions/cast.rs
  report: https://github.com/apache/datafusion/issues/25221
  datafusion: [10 | 2]
  cases:
    - sql: SELECT min(CAST(s AS int)), max(CAST(s AS int)) FROM digits
      rows: [2 | 10]
    - sql: SELECT min(n::text), max(n::text) FROM digits
      rows: [10 | 2]
    - sql: SELECT id FROM events WHERE us::time = time '12:00:00'
      rows: ['2']

- name: NaN outside a footer's bounds
  repair: repairs/statistics.rs
  report: https://github.com/apache/datafusion/issues/15812
  datafusion: ['6', '6', '6']
  cases:
    - sql: SELECT x FROM nans WHERE x = 6
      rows: ['6', '6']
    - sql: SELECT x FROM nans WHERE x > 50
      rows: [NaN]
    - sql: SELECT x FROM nans WHERE x <> 6
      rows: [NaN]
    - sql: SELECT min(x), max(x) FROM nans
      rows: [6 | NaN]

- name: bounds of another type
  repair: repairs/statistics.rs
  datafusion: ['7']
  cases:
    - sql: SELECT max(v) FROM drifting
      rows: ['900']
    - sql: SELECT v FROM drifting WHERE v > 100
      rows: ['900']

- name: row group without bounds
  repair: repairs/statistics.rs
  report: https://github.com/apache/datafusion/issues/25226
  datafusion: []
  cases:
    - sql: SELECT length(s) FROM notes WHERE s > 'y'
      rows: ['5000']
    - sql: SELECT length(max(s)) FROM notes
      rows: ['5000']

- name: column in another case
  repair: tables/files/schema.rs
  datafusion: ['20']
  cases:
    - sql: >-
        CREATE EXTERNAL TABLE z (unitcost BIGINT) STORED AS PARQUET LOCATION '$LAKE/costs/'; SELECT sum(unitcost) FROM z
      refusal: unitCost

- name: rows skipped for a min
  repair: repairs/mod.rs
  report: https://github.com/apache/datafusion/issues/24816
  datafusion: [0 | false]
  cases:
    - sql: SELECT min(n), max(n + 1) = 6 FROM steps
      settings: {datafusion.execution.target_partitions: '2'}
      rows: [0 | true]
    - sql: SELECT min(n), max(n + 1) FROM steps
      settings: {datafusion.optimizer.enable_dynamic_filter_pushdown: 'true'}
      rows: [0 | 6]

- name: field beside a recomputed column
  repair: repairs/mod.rs
  report: https://github.com/apache/datafusion/issues/25414
  datafusion: [1 | 5, 2 | 6]
  cases:
    - sql: SELECT a, p['b'] FROM (SELECT -a AS a, p FROM points WHERE a > 0) q
      rows: [-1 | 5, -2 | 6]

- name: DELETE and UPDATE of every row
  repair: repairs/row_changes.rs
  report: https://github.com/apache/datafusion/issues/24654
  datafusion: []
  cases:
    - sql: CREATE TABLE z AS VALUES (1), (2); DELETE FROM z WHERE false; SELECT * FROM z
      rows: ['1', '2']
    - sql: CREATE TABLE z AS VALUES (1), (2); UPDATE z SET column1 = 0 WHERE 1 = 2; SELECT * FROM z
      rows: ['1', '2']
    - sql: CREATE TABLE z AS VALUES (1), (2); UPDATE z SET column1 = column1 * 10 WHERE column1 + 1 = 3; SELECT * FROM z
      rows: ['1', '20']
    - sql: CREATE TABLE z AS VALUES (1), (2); DELETE FROM z WHERE column1 = 1; SELECT * FROM z
      rows: ['2']
    - sql: CREATE TABLE z AS VALUES (1), (2); DELETE FROM z WHERE column1 IN (SELECT 1)
      refusal: without a subquery, a join or LIMIT
    - sql: CREATE TABLE z AS VALUES (1), (2); UPDATE z SET column1 = 0 WHERE EXISTS (SELECT 1 FROM t WHERE i = 9)
      refusal: without a subquery, a join or LIMIT
    - sql: CREATE TABLE z AS VALUES (1), (2); DELETE FROM z LIMIT 1
      refusal: without a subquery, a join or LIMIT
    - sql: CREATE TABLE z AS VALUES (1), (2); UPDATE z SET column1 = 1, column1 = 2
      refusal: setting a column twice

- name: EXPLAIN that deletes
  repair: session/explain.rs
  report: https://github.com/apache/datafusion/issues/24656
  datafusion: []
  cases:
    - sql: CREATE TABLE z AS VALUES (1), (2); EXPLAIN DELETE FROM z; SELECT * FROM z
      refusal: a DELETE or an UPDATE cannot be explained

- name: VALUES within an INSERT
  repair: repairs/syntax/queries.rs
  datafusion: ['100']
  cases:
    - sql: CREATE TABLE z (a int); INSERT INTO z SELECT v * 100 FROM (VALUES (1.25)) q(v); SELECT * FROM z
      rows: ['125']

- name: WITH ROLLUP
  repair: repairs/syntax/queries.rs
  datafusion: [NULL | 1, a | 2, b | 2]
  cases:
    - sql: SELECT g, count(*) FROM t GROUP BY g WITH ROLLUP
      rows: [NULL | 1, NULL | 5, a | 2, b | 2]
    - sql: SELECT g, x FROM t GROUP BY g, x WITH CUBE
      rows:
        - NULL | 10
        - NULL | 20
        - NULL | 20
        - NULL | 30
        - NULL | NULL
        - NULL | NULL
        - NULL | NULL
        - a | 10
        - a | NULL
        - b | 30
        - b | NULL
        - b | NULL
    - sql: SELECT g FROM t GROUP BY g WITH TOTALS
      refusal: WITH TOTALS is not supported

- name: positions
  repair: repairs/syntax/queries.rs
  datafusion: [a]
  cases:
    - sql: SELECT DISTINCT ON (1) g FROM u
      rows: ['NULL', a, b, c]
    - sql: SELECT i FROM t ORDER BY (1) DESC
      ordered: true
      rows: ['5', '4', '3', '2', '1']

- name: REPLACE in upper case
  repair: repairs/syntax/queries.rs
  datafusion: [10 | 10, 2 | 2]
  cases:
    - sql: SELECT * REPLACE (n + 100 AS N) FROM digits
      rows: [10 | 110, 2 | 102]

- name: type of a recursive column
  repair: repairs/coercion/nodes.rs
  datafusion: ['2024-01-01', '2024-01-02', '2024-01-03']
  cases:
    - sql: >-
        WITH RECURSIVE r(d, n) AS (SELECT date '2024-01-01', 1 UNION ALL SELECT d + interval '36 hours', n + 1 FROM r
        WHERE n < 3) SELECT d FROM r
      refusal: cast its start
    - sql: WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n * 2.6 FROM r WHERE n < 5) SELECT * FROM r
      refusal: cast its start

- name: random CTE used twice
  repair: repairs/syntax/ignored.rs
  datafusion: ['false']
  cases:
    - sql: WITH c AS (SELECT random() r) SELECT a.r = b.r FROM c a, c b
      refusal: c is random

- name: ignored clauses
  repair: repairs/syntax/ignored.rs
  datafusion: ['1', '2', '3', '4', '5']
  cases:
    - sql: SELECT i FROM t PREWHERE i > 3
      refusal: PREWHERE is not supported
    - sql: SELECT i FROM t START WITH i = 1 CONNECT BY i = x
      refusal: CONNECT BY is not supported
    - sql: SELECT i FROM t FOR JSON AUTO
      refusal: FOR XML or FOR JSON is not supported
    - sql: SELECT i FROM t SETTINGS max_rows = 1
      refusal: SETTINGS (use SET) is not supported
    - sql: SELECT i FROM t FORMAT JSON
      refusal: FORMAT is not supported
    - sql: SELECT i INTO z FROM t UNION ALL SELECT 1
      refusal: SELECT INTO within a set operation
    - sql: WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 5 LIMIT 2) SELECT * FROM r
      refusal: on the UNION of a recursive query
    - sql: SELECT * ILIKE '%g%' FROM t
      refusal: "* ILIKE is not supported"
    - sql: SELECT count(u.*) FROM t LEFT JOIN u ON t.i = u.i
      refusal: count(table.*) over an outer join
    - sql: SELECT count(DISTINCT *) FROM t
      refusal: DISTINCT * in an aggregate
    - sql: SELECT covar_pop(DISTINCT i, x) FROM t
      refusal: DISTINCT in an aggregate of two columns
    - sql: SELECT array_agg(x ORDER BY 1) FROM t
      refusal: a position in an aggregate's ORDER BY
    - sql: SELECT percentile_cont(x, 0.25 ORDER BY i) FROM t
      refusal: a percentile in the order of another column
    - sql: SELECT abs(x) FILTER (WHERE i > 1) FROM t
      refusal: abs is neither an aggregate nor a window function
    - sql: SELECT round(sum(x)) OVER (PARTITION BY g) FROM t GROUP BY g
      refusal: round is neither an aggregate nor a window function
    - sql: SELECT round(2)(f) FROM t
      refusal: a second list of arguments
    - sql: SELECT trim('xya', 'x', 'y')
      refusal: trim with a third argument
    - sql: SELECT * FROM generate_series(5, 6) WITH ORDINALITY
      rows: [5 | 1, 6 | 2]
    - sql: SELECT * FROM generate_series.more(5, 6)
      refusal: a table function in a schema
    - sql: SELECT * FROM t, LATERAL generate_series(stop => 6, start => 5)
      refusal: a named argument of a table function
    - sql: SELECT * FROM t PARTITION (p0)
      refusal: PARTITION after a table
    - sql: SELECT * FROM (SELECT 1) z(a double)
      refusal: a type in an alias's list of columns
    - sql: CREATE TABLE z (a int, b int GENERATED ALWAYS AS (a * 2) STORED)
      refusal: a column with GENERATED
    - sql: SELECT 2 UNION ALL SELECT 1 ORDER BY ALL
      settings: {datafusion.sql_parser.dialect: duckdb}
      ordered: true
      rows: ['1', '2']
    - sql: SELECT * FROM t FOR SYSTEM_TIME AS OF '2024-01-01'
      settings: {datafusion.sql_parser.dialect: bigquery}
      refusal: only a Delta or Iceberg table has versions
    - sql: SELECT AS STRUCT i FROM t
      settings: {datafusion.sql_parser.dialect: bigquery}
      refusal: SELECT AS STRUCT or AS VALUE
    - sql: SELECT i, g EXCLUDE g FROM t
      settings: {datafusion.sql_parser.dialect: redshift}
      refusal: EXCLUDE after a list of columns
    - sql: SELECT * FROM t[0].a
      settings: {datafusion.sql_parser.dialect: redshift}
      refusal: a path after a table
    - sql: CREATE VIEW v (a Int64) AS SELECT 1
      settings: {datafusion.sql_parser.dialect: clickhouse}
      refusal: a type in a view's list of columns
