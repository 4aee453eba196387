date_diff(unit: unit, earlier, later) = qc_whole_units(unit, earlier, later)
date_format(time, pattern: '%') = date_format(time, qc_chrono_pattern(pattern, 'mysql'))
date_trunc(unit: days, time: date) = CAST(date_trunc(unit, time) AS DATE)
millisecond(time) = date_part('millisecond', time) % 1000
to_unixtime(time: time) = date_part('epoch', CAST(time AS TIMESTAMPTZ))

regexp_extract(text, pattern) = qc_regexp_extract(text, pattern, 0, NULL)
regexp_extract(text, pattern, n) = qc_regexp_extract(text, pattern, n, NULL)
-- Without braces, `$1x` would be the group of the name `1x`.
regexp_replace(text, pattern, replacement) =
  regexp_replace(text, pattern, regexp_replace(replacement, '\$(\d+)', '$${$1}', 'g'), 'g')
split_part(text, separator, n) = array_element(qc_split(text, separator, 0), n)
substr(text, start) = "substr"(text,
  CASE WHEN start > 0 THEN start WHEN start >= -character_length(text) THEN character_length(text) + start + 1
  WHEN start < 0 THEN character_length(text) + 1 END)
substr(text, start, count) = "substr"(text,
  CASE WHEN start > 0 THEN start WHEN start >= -character_length(text) THEN character_length(text) + start + 1
  WHEN start < 0 THEN character_length(text) + 1 END, count)
md5(bytes: binary) = digest(bytes, 'md5')
concat(first: text, rest...) = CASE WHEN qc_all_known(first, rest) THEN concat(first, rest) END
greatest(values...) = CASE WHEN qc_all_known(values) THEN greatest(values) END
least(values...) = CASE WHEN qc_all_known(values) THEN least(values) END

typeof(value) = lower(qc_type_name(arrow_typeof(value)))
json_extract(json, path) = qc_json(json, path, 'lax')
element_at(entries: map, key) = array_element(map_extract(entries, key), 1)
array_remove(items, item) = array_remove_all(items, item)
array_sort(items) = array_sort(items, 'ASC', 'NULLS LAST')
array_position(items, item) = CASE WHEN qc_all_known(items, item) THEN coalesce(array_position(items, item), 0) END

max_by(value, key) OVER = get_field(max(CASE WHEN key IS NOT NULL THEN row(key, value) END), 'c1')
min_by(value, key) OVER = get_field(min(CASE WHEN key IS NOT NULL THEN row(key, value) END), 'c1')
max_by(value, key) = first_value(value ORDER BY key DESC) FILTER (WHERE key IS NOT NULL)
min_by(value, key) = first_value(value ORDER BY key) FILTER (WHERE key IS NOT NULL)
listagg(value: text) = string_agg(value, '')
skewness(value) = qc_statistic(array_agg(value), 'skewness_pop')
