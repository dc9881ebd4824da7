"""What differs between MySQL and MariaDB, apart from the shape of their plans."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from gqt import EngineUnavailable


@dataclass(frozen=True)
class Flavour:
    name: str
    """That of its engine."""
    title: str
    oldest: tuple[int, int]
    program: str
    package: str
    collation: str
    pinned: Mapping[str, object]
    """Session variables that a server's owner may have tuned, at the values that they ship with."""
    building: Mapping[str, object]
    """More of them, for while a fixture is loaded."""
    tunable: tuple[str, ...]
    """The variables that a case may set, besides those that are pinned."""

    @property
    def url_variable(self) -> str:
        return f"GQT_{self.name.upper()}_URL"

    def checked_version(self, banner: str, where: str) -> str:
        """The number in a server's `version()`, if it is one that this engine can plan on."""
        other = flavour_of(banner)
        if other is not self:
            hint = f"their plans differ: use the engine `{other.name}`, with {other.url_variable}"
            raise EngineUnavailable(f"{where} is {other.title}, not {self.title}", hint=hint)
        version = version_in(banner)
        if version < self.oldest:
            found, oldest = (".".join(map(str, one)) for one in (version, self.oldest))
            cause = f"{where} is {self.title} {found}, which is older than {oldest}"
            raise EngineUnavailable(cause, hint="use a newer server")
        return ".".join(map(str, version))


_PINNED = {
    "time_zone": "+00:00",
    "default_storage_engine": "InnoDB",
    "eq_range_index_dive_limit": 200,
    "join_buffer_size": 262144,
    "optimizer_search_depth": 62,
    "sql_safe_updates": 0,
    "wait_timeout": 2_000_000,
}
MYSQL = Flavour(
    "mysql",
    "MySQL",
    (8, 4),
    "mysqld",
    "conda install mysql-server, or brew install mysql",
    "utf8mb4_0900_ai_ci",
    _PINNED
    | {
        "sql_mode": "ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,"
        "ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION",
        "max_execution_time": 0,
        "sort_buffer_size": 262144,
        "explain_json_format_version": 1,
        "information_schema_stats_expiry": 0,
    },
    # With more threads, how full an index's pages are would depend on the machine.
    {"cte_max_recursion_depth": 10**8, "innodb_ddl_threads": 1, "innodb_parallel_read_threads": 1},
    ("optimizer_switch", "range_optimizer_max_mem_size", "cte_max_recursion_depth"),
)
MARIADB = Flavour(
    "mariadb",
    "MariaDB",
    (10, 11),
    "mariadbd",
    "apt install mariadb-server, or brew install mariadb",
    "utf8mb4_general_ci",
    _PINNED
    | {
        "sql_mode": "STRICT_TRANS_TABLES,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION",
        "max_statement_time": 0,
        "sort_buffer_size": 2097152,
        "join_cache_level": 2,
        "optimizer_use_condition_selectivity": 4,
        "use_stat_tables": "PREFERABLY_FOR_QUERIES",
    },
    {"max_recursive_iterations": 10**8},
    ("optimizer_switch", "max_recursive_iterations"),
)


def flavour_of(banner: str) -> Flavour:
    return MARIADB if "mariadb" in banner.lower() else MYSQL


def version_in(banner: str) -> tuple[int, ...]:
    """MariaDB may greet a driver as `5.5.5-10.11.6-MariaDB`."""
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", banner.removeprefix("5.5.5-"))
    return tuple(map(int, found.groups())) if found else (0, 0, 0)
