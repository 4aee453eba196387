json | json_parse | parse_json(value) = qc_json(value, '$', 'strict')
json_format(json) = json
to_json | to_jsonb | row_to_json | array_to_json(value) = qc_to_json(value)
json_valid(text) = CASE WHEN text IS NOT NULL THEN qc_json(text, '$', 'lax') IS NOT NULL END
json_extract | json_query(json, path) = qc_json(json, path, 'strict')
json_extract_string(json, path) = qc_json_text(qc_json(json, path, 'strict'))
get_json_object(json, path) = qc_json_text(qc_json(json, path, 'lax'))
json_extract_scalar | json_value(json, path) = qc_json_scalar(qc_json(json, path, 'lax'))
json_extract_path | jsonb_extract_path(json, keys...) = qc_json(json, qc_json_path(keys), 'strict')
json_extract_path_text | jsonb_extract_path_text(json, keys...) = qc_json_text(qc_json(json, qc_json_path(keys), 'strict'))
json_exists(json, path) = CASE WHEN json IS NOT NULL THEN qc_json(json, path, 'strict') IS NOT NULL END
json_typeof | jsonb_typeof(json) = qc_json_kind(qc_json(json, '$', 'strict'))

json_array_length | jsonb_array_length(json) = CAST(array_length(qc_json_items(qc_json(json, '$', 'strict'))) AS BIGINT)
json_array_length(json, path) = CAST(array_length(qc_json_items(qc_json(json, path, 'strict'))) AS BIGINT)
json_array_get(json, n) = qc_json_text(qc_json(json, '$[' || CAST(n AS TEXT) || ']', 'lax'))
json_array_contains(json, value) = array_has(qc_json_items(qc_json(json, '$', 'lax')), qc_to_json(value))
json_array_elements | jsonb_array_elements(json) = unnest(qc_json_items(qc_json(json, '$', 'strict')))
json_array_elements_text | jsonb_array_elements_text(json) =
  unnest(array_transform(qc_json_items(qc_json(json, '$', 'strict')), qc_item -> qc_json_text(qc_item)))
json_each | jsonb_each(json) =
  unnest(qc_json_labels(qc_json(json, '$', 'strict')), qc_json_values(qc_json(json, '$', 'strict')))
json_each_text | jsonb_each_text(json) = unnest(qc_json_labels(qc_json(json, '$', 'strict')),
  array_transform(qc_json_values(qc_json(json, '$', 'strict')), qc_item -> qc_json_text(qc_item)))
json_size(json, path) = CASE WHEN qc_json(json, path, 'lax') IS NOT NULL
  THEN coalesce(CAST(array_length(qc_json_labels(qc_json(json, path, 'lax'))) AS BIGINT), 0) END
json_keys(json) = qc_json_keys(qc_json(json, '$', 'strict'))
json_keys(json, path) = qc_json_keys(qc_json(json, path, 'strict'))
jsonb_object_keys(json) = unnest(qc_json_keys(qc_json(json, '$', 'strict')))

json_object | json_build_object | jsonb_build_object() = '{}'
json_array | json_build_array | jsonb_build_array() = '[]'
json_object | json_build_object | jsonb_build_object(pairs...) = qc_json_object(pairs)
json_array | json_build_array | jsonb_build_array(items...) = qc_json_array(items)
json_agg | jsonb_agg | json_group_array(value) = qc_to_json(array_agg(value))
json_object_agg | jsonb_object_agg | json_group_object(key, value) =
  qc_to_json(qc_first_entries(array_agg(row(CAST(key AS TEXT), value)) FILTER (WHERE key IS NOT NULL)))
