"""The settings that a case may give, and the values that they replace."""

from collections.abc import Mapping
from dataclasses import dataclass

from gqt import GqtError
from gqt.engine import check_settings

PINNED = {
    # Parallel plans depend on the machine, and on how many workers happen to be free.
    "max_parallel_workers_per_gather": "0",
    "max_parallel_maintenance_workers": "0",
    "jit": "off",
    "work_mem": "4MB",
    "hash_mem_multiplier": "2",
    "synchronize_seqscans": "off",
    # VACUUM does not mark pages visible until their commit is flushed.
    "synchronous_commit": "local",
    "search_path": "public",
    "timezone": "UTC",
    "datestyle": "ISO, MDY",
    "intervalstyle": "postgres",
    "extra_float_digits": "1",
    "bytea_output": "hex",
    "quote_all_identifiers": "off",
    "statement_timeout": "0",
    "idle_session_timeout": "0",
}

_METHODS = (
    "async_append bitmapscan distinct_reordering gathermerge group_by_reordering hashagg hashjoin "
    "incremental_sort indexonlyscan indexscan material memoize mergejoin nestloop parallel_append "
    "parallel_hash partition_pruning partitionwise_aggregate partitionwise_join "
    "presorted_aggregate self_join_elimination seqscan sort tidscan"
)
_OTHERS = (
    "constraint_exclusion cpu_index_tuple_cost cpu_operator_cost cpu_tuple_cost "
    "default_statistics_target effective_cache_size from_collapse_limit geqo geqo_effort geqo_seed "
    "geqo_threshold hash_mem_multiplier jit join_collapse_limit max_parallel_workers_per_gather "
    "min_parallel_index_scan_size min_parallel_table_scan_size parallel_setup_cost "
    "parallel_tuple_cost plan_cache_mode random_page_cost recursive_worktable_factor search_path "
    "seq_page_cost timezone work_mem"
)
_PARAMETERS = [*(f"enable_{method}" for method in _METHODS.split()), *_OTHERS.split()]
_NOT_OF_PRODUCTION = (
    "default_statistics_target",
    "jit",
    "plan_cache_mode",
    "search_path",
    "timezone",
)
OF_PRODUCTION = [name for name in _PARAMETERS if name not in _NOT_OF_PRODUCTION]
"""The settings that a file of statistics carries."""


@dataclass(frozen=True, slots=True)
class Settings:
    locale: str
    parameters: Mapping[str, str]
    """The server's own parameters. It checks their values when a connection is made."""
    role: str | None = None
    """Who runs a case's queries and writes. The fixture is not loaded as that role."""

    @classmethod
    def read(cls, given: Mapping[str, object]) -> "Settings":
        # A name with a dot belongs to an extension.
        names = [*_PARAMETERS, *(name for name in given if "." in name)]
        check_settings(given, {"locale": str, "role": str} | dict.fromkeys(names, object))
        for name, value in given.items():
            if not isinstance(value, str | int | float):
                raise GqtError(f"the setting `{name}` takes one value, not {value!r}")
        parameters = {name: str(value) for name, value in given.items()}
        # In the plain C locale any index serves LIKE 'a%', which few real databases can count on.
        locale, role = parameters.pop("locale", "C.UTF-8"), parameters.pop("role", None)
        return cls(locale, parameters, role)

    @property
    def generic_plans(self) -> bool:
        return self.parameters.get("plan_cache_mode", "").lower() == "force_generic_plan"
