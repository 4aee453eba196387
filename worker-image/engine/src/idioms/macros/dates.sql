year(time) = date_part('year', time)
quarter(time) = date_part('quarter', time)
month(time) = date_part('month', time)
week | weekofyear | week_of_year(time) = date_part('week', time)
day | dayofmonth | day_of_month(time) = date_part('day', time)
dayofyear | day_of_year | doy(time) = date_part('doy', time)
dayofweek | weekday(time) = date_part('dow', time)
day_of_week | dow | isodow(time) = (date_part('dow', time) + 6) % 7 + 1
isoyear | year_of_week | yow(time) = date_part('isoyear', time)
yearweek(time) = date_part('isoyear', time) * 100 + date_part('week', time)
decade(time) = date_part('year', time) / 10
century(time) = (date_part('year', time) + 99) / 100
millennium(time) = (date_part('year', time) + 999) / 1000
hour(time) = date_part('hour', time)
minute(time) = date_part('minute', time)
second(time) = date_part('second', time)
millisecond(time) = date_part('millisecond', time)
microsecond(time) = date_part('microsecond', time)
dayname(time) = date_format(time, 'EEEE')
monthname(time) = date_format(time, 'MMMM')

date | from_iso8601_date(value) = CAST(value AS DATE)
from_iso8601_timestamp(value) = CAST(value AS TIMESTAMPTZ)
curdate() = current_date()
localtimestamp() = CAST(now() AS TIMESTAMP)
clock_timestamp | statement_timestamp | transaction_timestamp | get_current_timestamp() = now()
make_timestamp(micros) = CAST(to_timestamp_micros(micros) AT TIME ZONE 'UTC' AS TIMESTAMP(6))
make_timestamp(years, months, days, hours, minutes, seconds) =
  CAST(make_date(years, months, days) AS TIMESTAMP(6))
  + qc_scale_interval(INTERVAL '1 second', hours * 3600 + minutes * 60 + seconds, 1)
timezone(zone, time) = time AT TIME ZONE zone
at_timezone | with_timezone(time, zone) = time AT TIME ZONE zone
convert_timezone(source, target, time) = (CAST(time AS TIMESTAMP(6)) AT TIME ZONE source) AT TIME ZONE target
convert_timezone(target, time) = CAST(time AS TIMESTAMP(6) WITH TIME ZONE) AT TIME ZONE target
date_from_unix_date(days) = CAST(CAST(days AS INT) AS DATE)
parse_duration(text) = CAST(text AS INTERVAL)
-- A period that lacks an end begins at the other.
qc_overlaps(a, b, c, d) = CASE WHEN least(a, b) = least(c, d) THEN nullif(qc_all_known(a, b, c, d), false)
  WHEN least(a, b) > least(c, d) THEN least(a, b) < greatest(c, d) OR CASE WHEN qc_all_known(a, b, c, d) THEN false END
  WHEN least(a, b) < least(c, d) THEN least(c, d) < greatest(a, b) OR CASE WHEN qc_all_known(a, b, c, d) THEN false END END

last_day | last_day_of_month(time) =
  CAST(time AS DATE) - (date_part('day', CAST(time AS DATE)) - 1) + INTERVAL '1 month' - 1
add_months(time, n) = CAST(CAST(time AS DATE) + qc_scale_interval(INTERVAL '1 month', n, 1) AS DATE)
trunc(time, unit: days) = CAST(date_trunc(unit, CAST(time AS DATE)) AS DATE)
time_bucket(width, time: date) = CAST(date_bin(width, CAST(time AS TIMESTAMP), qc_bucket_origin(width)) AS DATE)
time_bucket(width, time) = date_bin(width, time, qc_bucket_origin(width))
time_bucket(width, time, origin) = date_bin(width, time, origin)

date_add | dateadd(time, n: interval) = time + n
date_add | dateadd(time, n) = CAST(time AS DATE) + n
date_sub(time, n: interval) = time - n
date_sub(time, n) = CAST(time AS DATE) - n
date_add | dateadd | timestampadd(unit: days, n, time: date) = CAST(time + qc_scale_interval(qc_unit(unit), n, 1) AS DATE)
date_add | dateadd | timestampadd(unit: unit, n, time: text) = CAST(time AS TIMESTAMP) + qc_scale_interval(qc_unit(unit), n, 1)
date_add | dateadd | timestampadd(unit: unit, n, time) = time + qc_scale_interval(qc_unit(unit), n, 1)

-- DuckDB's `date_diff` counts the starts of a unit that lie between two times, and its `date_sub` whole units.
date_diff | datediff(later, earlier) = qc_date_diff('day', earlier, later)
date_diff | datediff(unit: unit, earlier, later) = qc_date_diff(unit, earlier, later)
date_sub | datesub | timestampdiff(unit: unit, earlier, later) = qc_whole_units(unit, earlier, later)
months_between(later, earlier) = round(qc_months_between(later, earlier), 8)
age(time) = qc_age(current_date(), time)
age(later, earlier) = qc_age(later, earlier)

to_years(n) = qc_scale_interval(INTERVAL '1 year', n, 1)
to_months(n) = qc_scale_interval(INTERVAL '1 month', n, 1)
to_weeks(n) = qc_scale_interval(INTERVAL '7 days', n, 1)
to_days(n) = qc_scale_interval(INTERVAL '1 day', n, 1)
to_hours(n) = qc_scale_interval(INTERVAL '1 hour', n, 1)
to_minutes(n) = qc_scale_interval(INTERVAL '1 minute', n, 1)
to_seconds(n) = qc_scale_interval(INTERVAL '1 second', n, 1)
to_milliseconds(n: interval) = CAST(round(date_part('epoch', n) * 1000) AS BIGINT)
to_milliseconds(n) = qc_scale_interval(INTERVAL '1 millisecond', n, 1)

epoch(time) = date_part('epoch', time)
epoch_ms(value: integer) = CAST(to_timestamp_millis(value) AT TIME ZONE 'UTC' AS TIMESTAMP(6))
epoch_ms(value: instant) =
  CAST(floor(CAST(CAST(CAST(value AS TIMESTAMP(6) WITH TIME ZONE) AS BIGINT) AS DECIMAL(22, 0)) / 1000) AS BIGINT)
epoch_ms(value) = CAST(floor(CAST(CAST(CAST(value AS TIMESTAMP(6)) AS BIGINT) AS DECIMAL(22, 0)) / 1000) AS BIGINT)
epoch_us(time: instant) = CAST(CAST(time AS TIMESTAMP(6) WITH TIME ZONE) AS BIGINT)
epoch_us(time) = CAST(CAST(time AS TIMESTAMP(6)) AS BIGINT)
unix_timestamp() = to_unixtime(now())
unix_timestamp | to_unix_timestamp(time) = to_unixtime(CAST(time AS TIMESTAMPTZ))
unix_timestamp | to_unix_timestamp(time: text, pattern) = to_unixtime(CAST(qc_parse_time(time, pattern, 'java') AS TIMESTAMPTZ))
unix_timestamp | to_unix_timestamp(time, pattern) = to_unixtime(CAST(time AS TIMESTAMPTZ))
timestamp_seconds(n) = to_timestamp(n)
timestamp_millis(n) = to_timestamp_millis(n)
timestamp_micros(n) = to_timestamp_micros(n)
-- No zone has these letters in its name.
from_unixtime(n, pattern: 'yy') = date_format(from_unixtime(n), pattern)
from_unixtime(n, pattern: 'HH') = date_format(from_unixtime(n), pattern)
from_unixtime(n: fraction) = to_timestamp(n)

strftime(time: time, pattern) = date_format(time, qc_chrono_pattern(pattern, 'c'))
strftime(pattern, time: time) = date_format(time, qc_chrono_pattern(pattern, 'c'))
strftime(time, pattern) = date_format(time, qc_chrono_pattern(pattern, 'c'))
-- chrono has no `%i`.
date_format(time, pattern: '%i') = date_format(time, qc_chrono_pattern(pattern, 'mysql'))
format_datetime(time, pattern) = date_format(time, replace(pattern, 'Y', 'y'))
to_iso8601(time: date) = date_format(time, 'yyyy-MM-dd')
to_iso8601(time: instant) = date_format(time, 'yyyy-MM-dd''T''HH:mm:ss.SSSXXX')
to_iso8601(time) = date_format(time, '%Y-%m-%dT%H:%M:%S%.3f')
strptime(text, pattern) = qc_parse_time(text, pattern, 'c')
try_strptime(text, pattern) = qc_try_parse_time(text, pattern, 'c')
date_parse | str_to_date(text, pattern) = qc_parse_time(text, pattern, 'mysql')
parse_datetime(text, pattern) = CAST(qc_parse_time(text, replace(pattern, 'Y', 'y'), 'java') AS TIMESTAMP(6) WITH TIME ZONE)
to_date(text: time, pattern: pattern) = CAST(text AS DATE)
to_date(text, pattern: pattern) = CAST(qc_parse_time(text, pattern, 'postgres or java') AS DATE)
to_timestamp(text, pattern: pattern) = CAST(qc_parse_time(text, pattern, 'postgres or java') AS TIMESTAMP(6) WITH TIME ZONE)
try_to_timestamp(text) = TRY_CAST(text AS TIMESTAMPTZ)
try_to_timestamp(text, pattern) = CAST(qc_try_parse_time(text, pattern, 'java') AS TIMESTAMP(6) WITH TIME ZONE)
