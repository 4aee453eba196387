count_if | countif(condition) = count(CASE WHEN condition THEN 1 END)
count_star() = count(1)
count(a, b) = count(CASE WHEN a IS NOT NULL AND b IS NOT NULL THEN row(a, b) END)
count(a, b, c) = count(CASE WHEN a IS NOT NULL AND b IS NOT NULL AND c IS NOT NULL THEN row(a, b, c) END)
count(a, b, c, d) =
  count(CASE WHEN a IS NOT NULL AND b IS NOT NULL AND c IS NOT NULL AND d IS NOT NULL THEN row(a, b, c, d) END)
approx_count_distinct(value) = approx_distinct(value)
approx_count_distinct | approx_distinct(value, error) = approx_distinct(value)
every(condition) = bool_and(condition)
some(condition) = bool_or(condition)
bitwise_and_agg(n) = bit_and(n)
bitwise_or_agg(n) = bit_or(n)
grouping_id(keys...) = grouping(keys)

arbitrary(value) = any_value(value)
first(value, ignores_nulls: true) OVER = first_value(value) IGNORE NULLS
last(value, ignores_nulls: true) OVER = last_value(value) IGNORE NULLS
first(value, ignores_nulls: true) = first_value(value) FILTER (WHERE value IS NOT NULL)
last(value, ignores_nulls: true) = last_value(value) FILTER (WHERE value IS NOT NULL)
first(value, ignores_nulls: false) = first_value(value)
last(value, ignores_nulls: false) = last_value(value)
first(value) = first_value(value)
last(value) = last_value(value)

-- An aggregate that has a window cannot have an order of its own.
max_by | arg_max | argmax(value, key) OVER =
  get_field(max(CASE WHEN key IS NOT NULL AND value IS NOT NULL THEN row(key, value) END), 'c1')
min_by | arg_min | argmin(value, key) OVER =
  get_field(min(CASE WHEN key IS NOT NULL AND value IS NOT NULL THEN row(key, value) END), 'c1')
max_by | arg_max | argmax(value, key) =
  first_value(value ORDER BY key DESC) FILTER (WHERE key IS NOT NULL AND value IS NOT NULL)
min_by | arg_min | argmin(value, key) =
  first_value(value ORDER BY key) FILTER (WHERE key IS NOT NULL AND value IS NOT NULL)
max_by | arg_max | argmax(value, key, n) = array_slice(array_agg(value ORDER BY key DESC) FILTER (WHERE key IS NOT NULL), 1, n)
min_by | arg_min | argmin(value, key, n) = array_slice(array_agg(value ORDER BY key) FILTER (WHERE key IS NOT NULL), 1, n)
arg_max_null(value, key) = first_value(value ORDER BY key DESC) FILTER (WHERE key IS NOT NULL)
arg_min_null(value, key) = first_value(value ORDER BY key) FILTER (WHERE key IS NOT NULL)
max(value, n) = array_slice(array_agg(value ORDER BY value DESC) FILTER (WHERE value IS NOT NULL), 1, n)
min(value, n) = array_slice(array_agg(value ORDER BY value) FILTER (WHERE value IS NOT NULL), 1, n)

variance(value) = var_samp(value)
std(value) = stddev(value)
weighted_avg | wavg(value, weight) =
  sum(CAST(value AS DOUBLE) * weight) / nullif(sum(CASE WHEN value IS NOT NULL THEN weight END), 0)
sem(value) = stddev_pop(value) / sqrt(count(value))
mad(value) = qc_statistic(array_agg(value), 'mad')
skewness(value) = qc_statistic(array_agg(value), 'skewness')
kurtosis(value) = qc_statistic(array_agg(value), 'kurtosis')
kurtosis_pop(value) = qc_statistic(array_agg(value), 'kurtosis_pop')
entropy(value) = coalesce(qc_statistic(map_values(qc_histogram(array_agg(value))), 'entropy'), 0)
product(value) = array_product(array_agg(CAST(value AS DOUBLE)))
geomean | geometric_mean(value) = exp(avg(ln(CAST(value AS DOUBLE))))
approx_percentile | approx_quantile | percentile_approx(value, fraction) = approx_percentile_cont(value, fraction)
percentile_approx(value, fraction, accuracy) = approx_percentile_cont(value, fraction)
percentile(value, fraction) = percentile_cont(value, fraction)
percentile_disc | quantile | quantile_disc(value, fraction) = qc_percentile(array_agg(value), fraction, false)
percentile_disc(value, fraction, is_descending: true) = qc_percentile(array_agg(value), fraction, true)
mode(value) = qc_mode(array_agg(value), false)
mode(value, is_descending: true) = qc_mode(array_agg(value), true)
histogram(value) = qc_histogram(array_agg(value))

list(value) = array_agg(value)
collect_list(value) = coalesce(array_agg(value) FILTER (WHERE value IS NOT NULL), make_array())
collect_set(value) = coalesce(array_agg(DISTINCT value) FILTER (WHERE value IS NOT NULL), make_array())
map_agg(key, value) = qc_first_entries(array_agg(row(key, value)) FILTER (WHERE key IS NOT NULL))
-- DataFusion's has no sliding frames.
listagg | group_concat | string_agg(value, separator) OVER =
  CASE WHEN count(value) > 0 THEN array_to_string(array_agg(value), coalesce(separator, '')) END
listagg | group_concat | string_agg(value: text) = string_agg(value, ',')
listagg | group_concat | string_agg(value) = string_agg(CAST(value AS TEXT), ',')
listagg | group_concat(value: text, separator) = string_agg(value, separator)
listagg | group_concat(value, separator) = string_agg(CAST(value AS TEXT), separator)
string_agg(value: integer, separator) = string_agg(CAST(value AS TEXT), separator)
