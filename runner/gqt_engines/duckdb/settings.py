"""The settings that a case may give, and the values that they replace."""

from collections.abc import Mapping

from gqt.engine import check_settings

# The first removes a scan that the fixture's few values cannot match. The second reads the table
# of a top-k query twice, and adds a join that nobody wrote.
DATA_DEPENDENT = "statistics_propagation,late_materialization"

_PINNED = {"threads": 1, "disabled_optimizers": DATA_DEPENDENT, "timezone": "UTC"}
_KNOWN = {
    "threads": int,
    "disabled_optimizers": str,
    "timezone": str,
    "memory_limit": str,
    "index_scan_max_count": int,
    "index_scan_percentage": object,
    "dynamic_or_filter_threshold": int,
    "merge_join_threshold": int,
    "nested_loop_join_threshold": int,
    "perfect_ht_threshold": int,
    "prefer_range_joins": bool,
    "preserve_insertion_order": bool,
    "default_collation": str,
    "default_null_order": str,
    "integer_division": bool,
}


def read_settings(given: Mapping[str, object]) -> dict[str, str]:
    check_settings(given, _KNOWN)
    return {name: str(value) for name, value in {**_PINNED, **given}.items()}
