array | list_value | list_pack() = make_array()
array | list_value | list_pack(items...) = make_array(items)
size | array_size(items: map) = CAST(cardinality(items) AS BIGINT)
size | array_size(items) = CAST(array_length(items) AS BIGINT)
array_upper(items, dimension) = CAST(nullif(array_length(items, dimension), 0) AS BIGINT)
array_lower(items, dimension) = CASE WHEN array_length(items, dimension) > 0 THEN 1 END
element_at(items: list, n) = array_element(items, n)
get(items, n) = array_element(items, CASE WHEN n >= 0 THEN n + 1 END)
trim_array(items, n) = array_slice(items, 1, CAST(array_length(items) AS BIGINT) - n)
list_select(items, positions) = array_transform(positions, qc_position -> array_element(items, qc_position))
list_median(items) = qc_statistic(items, 'median')
list_mode(items) = qc_mode(items, false)
array_histogram | list_histogram(items) = qc_histogram(items)
list_dot_product | list_inner_product | array_dot_product | array_inner_product(a, b) = inner_product(a, b)
list_cosine_similarity | array_cosine_similarity(a, b) = 1 - cosine_distance(a, b)
try_element_at(items: list, n) = array_element(items, n)
try_element_at(items, key) = array_element(map_extract(items, key), 1)
contains(items: list, item) = array_has(items, item)
reverse(items: list) = array_reverse(items)
list_min(items) = array_min(items)
list_count(items) = array_length(array_compact(items))
list_unique(items) = array_length(array_distinct(array_compact(items)))
list_aggregate | list_aggr(items, name: 'sum') = array_sum(items)
list_aggregate | list_aggr(items, name: 'avg') = array_avg(items)
list_aggregate | list_aggr(items, name: 'min') = array_min(items)
list_aggregate | list_aggr(items, name: 'max') = array_max(items)
list_aggregate | list_aggr(items, name: 'median') = qc_statistic(items, 'median')
list_aggregate | list_aggr(items, name: 'count') = array_length(array_compact(items))
sort_array(items) = array_sort(items, 'ASC', 'NULLS FIRST')
sort_array(items, ascends: true) = array_sort(items, 'ASC', 'NULLS FIRST')
sort_array(items, ascends: false) = array_sort(items, 'DESC', 'NULLS LAST')
list_reverse_sort | array_reverse_sort(items) = array_sort(items, 'DESC', 'NULLS LAST')
zip(lists...) = arrays_zip(lists)
sequence(first: time, last) =
  generate_series(first, last, CASE WHEN first <= last THEN INTERVAL '1 day' ELSE INTERVAL '-1 day' END)
sequence(first, last) = generate_series(first, last, CASE WHEN first <= last THEN 1 ELSE -1 END)
-- Each is counted from the first, so that the ends of months do not drift to the 28th.
sequence(first: date, last, step) = array_filter(
  array_transform(
  generate_series(0, CAST(array_length(generate_series(first, last, step)) AS BIGINT)),
  qc_step -> CAST(first + qc_scale_interval(step, qc_step, 1) AS DATE)),
  qc_day -> qc_day BETWEEN least(first, last) AND greatest(first, last))
sequence(first: time, last, step) = array_filter(
  array_transform(
  generate_series(0, CAST(array_length(generate_series(first, last, step)) AS BIGINT)),
  qc_step -> first + qc_scale_interval(step, qc_step, 1)),
  qc_time -> qc_time BETWEEN least(first, last) AND greatest(first, last))
sequence(first, last, step) = generate_series(first, last, step)
generate_subscripts(items, dimension) = unnest(generate_series(1, CAST(array_length(items, dimension) AS BIGINT)))
explode(items) = unnest(items)
explode_outer(items) = unnest_outer(items)

transform | apply | list_apply | array_apply(items, function) = array_transform(items, function)
filter(items, function) = array_filter(items, function)
exists(items, function) = array_any_match(items, function)
none_match(items, function) = NOT array_any_match(items, function)
all_match | forall(items, function) = NOT array_any_match(array_transform(items, function), qc_holds -> NOT qc_holds)
reduce | aggregate(items, start, function) = qc_reduce(items, start, function)
reduce | aggregate(items, start, function, finish) =
  array_element(array_transform(make_array(qc_reduce(items, start, function)), finish), 1)
list_reduce | array_reduce | reduce(items, function) = qc_reduce(array_pop_front(items), array_element(items, 1), function)

map_contains | map_contains_key(entries, key) = array_has(map_keys(entries), key)
map_concat(a, b) = CASE WHEN qc_all_known(a, b) THEN qc_last_entries(array_concat(map_entries(a), map_entries(b))) END
split_to_map(text, between_entries, after_key) = str_to_map(text, between_entries, after_key)
struct_extract(fields, name) = get_field(fields, name)
