dayofweek(time) = date_part('dow', time) + 1
dayname(time) = date_format(time, 'EEE')
date_diff | datediff(unit: unit, earlier, later) = qc_whole_units(unit, earlier, later)
to_date(text: time, pattern: pattern) = CAST(text AS DATE)
to_date(text, pattern: pattern) = CAST(qc_parse_time(text, pattern, 'java or postgres') AS DATE)
to_timestamp(text, pattern: pattern) = CAST(qc_parse_time(text, pattern, 'java or postgres') AS TIMESTAMP(6) WITH TIME ZONE)

split(text, pattern) = qc_regexp_split(text, pattern, 0)
split(text, pattern, parts) = qc_regexp_split(text, pattern, parts)
regexp_extract(text, pattern) = qc_regexp_extract(text, pattern, 1, '')
regexp_extract_all(text, pattern) = qc_regexp_extract_all(text, pattern, 1)
-- Without braces, `$1x` would be the group of the name `1x`.
regexp_replace(text, pattern, replacement) =
  regexp_replace(text, pattern, regexp_replace(replacement, '\$(\d+)', '$${$1}', 'g'), 'g')

log(n) = CASE WHEN n > 0 THEN ln(n) END
typeof(value) = replace(replace(lower(qc_type_name(arrow_typeof(value))), 'varchar', 'string'), 'integer', 'int')
element_at(entries: map, key) = array_element(map_extract(entries, key), 1)
array_remove(items, item) = array_remove_all(items, item)

avg(value: fraction) = avg(CAST(value AS DOUBLE))
max_by(value, key) OVER = get_field(max(CASE WHEN key IS NOT NULL THEN row(key, value) END), 'c1')
min_by(value, key) OVER = get_field(min(CASE WHEN key IS NOT NULL THEN row(key, value) END), 'c1')
max_by(value, key) = first_value(value ORDER BY key DESC) FILTER (WHERE key IS NOT NULL)
min_by(value, key) = first_value(value ORDER BY key) FILTER (WHERE key IS NOT NULL)
listagg(value: text) = string_agg(value, '')
skewness(value) = qc_statistic(array_agg(value), 'skewness_pop')
kurtosis(value) = qc_statistic(array_agg(value), 'kurtosis_pop')
