"""Settings that change how a query runs, and must not change its rows."""

from random import Random

from harness.sql import Client

RULES = ["order_joins", "narrow_by_keys", "share_aggregates"]
# The setting of each quicker way to run an operator, and the metric that shows it at work.
SHORTCUTS = {
    "filter_probe_rows": "probe_rows_skipped",
    "group_sorted_runs": "rows_in_sorted_runs",
    "subtotals_from_groups": "groups_for_subtotals",
    "batch_window_partitions": "rows_in_small_partitions",
}
SETTINGS = {
    "execution.target_partitions": ["2", "3", "4"],
    "execution.batch_size": ["7", "8192"],
    "execution.parquet.pushdown_filters": ["false", "true"],
    "optimizer.hash_join_single_partition_threshold": ["0", "1048576"],
    "optimizer.hash_join_single_partition_threshold_rows": ["0", "131072"],
    "optimizer.prefer_existing_sort": ["false", "true"],
    "optimizer.prefer_hash_join": ["true", "true", "false"],
    "optimizer.repartition_file_min_size": ["1", "1", "1048576"],
}
# With these, even tiny tables are distributed, and planned by our rules.
AS_IF_LARGE = {"distributed.file_scan_config_bytes_per_partition": 1, "qc.optimize_from_rows": 0}
OPTIONAL = [
    *(f"qc.{name}" for name in [*RULES, *SHORTCUTS, "expression_kernels", "prune_filtered_tables", "cache_columns"]),
    "datafusion.execution.collect_statistics",
    *(
        f"datafusion.execution.parquet.{name}"
        for name in [
            "pruning",
            "enable_page_index",
            "bloom_filter_on_read",
            "pushdown_filters",
            "schema_force_view_types",
        ]
    ),
    *(
        f"datafusion.optimizer.{name}"
        for name in [
            "enable_distinct_aggregation_soft_limit",
            "enable_dynamic_filter_pushdown",
            "enable_leaf_expression_pushdown",
            "enable_round_robin_repartition",
            "enable_sort_pushdown",
            "enable_topk_aggregation",
            "enable_topk_repartition",
            "enable_window_limits",
            "join_reordering",
            "repartition_aggregations",
            "repartition_file_scans",
            "repartition_joins",
            "repartition_sorts",
            "repartition_windows",
        ]
    ),
]


def drawn(random: Random) -> dict[str, str]:
    settings = {f"datafusion.{key}": random.choice(values) for key, values in SETTINGS.items()}
    # In a third of the cases, a join of more than a few rows spills.
    spills = settings["datafusion.execution.target_partitions"] == "3"
    # In another third, every scan counts as wide.
    is_wide = settings["datafusion.execution.target_partitions"] == "4"
    settings |= {"qc.filter_in_scan_from_columns": "0"} if is_wide else {}
    return settings | ({"qc.max_join_bytes": "1500"} if spills else {})


def without(client: Client, *rules: str) -> Client:
    return client.with_settings({f"qc.{rule}": "false" for rule in rules})
