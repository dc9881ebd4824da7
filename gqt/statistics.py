"""A database's statistics, as a file that `statistics.schema.json` describes."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from gqt.errors import GqtError, Location
from gqt.text import Source, deep_nesting, parse_json, read_text, validate

FORMAT = 1

_MOST_BYTES = 200_000_000
_MOST_KEYS = 8
_PULL_AGAIN = "write it again with `gqt statistics pull`"
_LITERAL = re.compile(r"'(?:[^']|'')*'")
_NO_TEXT = re.compile(r"[\x00\ud800-\udfff]")

ColumnStatistics = dict[str, Any]
"""By the names that PostgreSQL's `pg_stats` has, and `masked` if values were left out."""


class Measure(TypedDict):
    keys: list[str]
    value: float


class CommonRow(TypedDict):
    values: list[str | None]
    frequency: float
    base_frequency: float


class GroupStatistics(TypedDict, total=False):
    """Of several columns or expressions together."""

    keys: list[str]
    distinct: list[Measure]
    dependencies: list[Measure]
    common: list[CommonRow]


class Distribution(TypedDict, total=False):
    columns: dict[str, ColumnStatistics]
    expressions: dict[str, ColumnStatistics]
    groups: list[GroupStatistics]


class IndexStatistics(TypedDict, total=False):
    definition: str
    rows: float
    pages: int
    rows_per_key: list[float]


class TableStatistics(Distribution, total=False):
    rows: float
    """Absent if the table was never analysed."""
    pages: int
    visible_pages: int
    indexes: dict[str, IndexStatistics]
    with_children: Distribution


@dataclass(frozen=True, slots=True)
class Statistics:
    engine: str
    engine_version: str
    tables: Mapping[str, TableStatistics]
    settings: Mapping[str, str] = field(default_factory=dict)
    at: Location | None = None

    def dumps(self) -> str:
        document = {
            "format": FORMAT,
            "engine": self.engine,
            "engine_version": self.engine_version,
            "settings": self.settings,
            "tables": self.tables,
        }
        return _spelled(document, "") + "\n"


@dataclass(frozen=True, slots=True)
class Mask:
    """Which values a pull may write, beyond the default. Columns are named as `table.column`."""

    keep: Sequence[str] = ()
    hide: Sequence[str] = ()
    keep_values: bool = False


def label(definition: str) -> str:
    """An expression or index as the file names it: a digest stands for its literals."""
    bare = _LITERAL.sub("?", definition)
    digest = hashlib.sha256(definition.encode()).hexdigest()[:8]
    return definition if bare == definition else f"{bare} #{digest}"


def read_statistics(path: Path) -> Statistics:
    """The file is not trusted: what passes here has the shape that a planner counts on."""
    at = Location(path, 1)
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise GqtError(f"the file is larger than {_MOST_BYTES // 10**6} MB", at, _PULL_AGAIN)
    text = read_text(path)
    with deep_nesting():
        document = parse_json(text, at)
        version = document.get("format") if isinstance(document, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise GqtError(f"these statistics have format {version}", at, "upgrade pytest-gqt")
        if _NO_TEXT.search("".join(_strings(document))):
            raise GqtError("the file holds a NUL or half a character", at, _PULL_AGAIN)
        validate(_thinned(document), "statistics.schema.json", "statistics file", Source(text, at))
    for name, table in document["tables"].items():
        for fault in (*_faults(table), *_faults(table.get("with_children", {}))):
            raise GqtError(f"in `{name}`, {fault}", Location(path), _PULL_AGAIN)
    version, settings = document.get("engine_version", ""), document.get("settings", {})
    return Statistics(document["engine"], version, document["tables"], settings, Location(path))


def _faults(distribution: Distribution) -> Iterator[str]:
    """What a schema cannot say. A planner reads past the end of a list that is too short."""
    columns = (
        *distribution.get("columns", {}).items(),
        *distribution.get("expressions", {}).items(),
    )
    for name, column in columns:
        if len(column.get("most_common_vals", ())) != len(column.get("most_common_freqs", ())):
            yield f"`{name}` has not one frequency for each common value"
        # After those of the elements come the lowest, the highest and that of null.
        elements = len(column.get("most_common_elems", ()))
        if elements and len(column["most_common_elem_freqs"]) - elements not in (2, 3):
            yield f"`{name}` has not one frequency for each common element"
    for group in distribution.get("groups", ()):
        keys, dependencies = group["keys"], group.get("dependencies", ())
        if (
            any(set(one["keys"]) - set(keys) for one in (*group.get("distinct", ()), *dependencies))
            or any(one["value"] > 1 for one in dependencies)
            or any(len(row["values"]) != len(keys) for row in group.get("common", ()))
        ):
            yield f"the statistics of ({', '.join(keys)}) do not fit those keys"


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _strings(member)


def _thinned(value: Any) -> Any:
    """Long lists of one type, cut to what the schema could refuse. It takes seconds otherwise."""
    if isinstance(value, dict):
        return {key: _thinned(member) for key, member in value.items()}
    if not isinstance(value, list):
        return value
    kinds = set(map(type, value)) if len(value) > _MOST_KEYS else {object}
    if kinds == {str}:
        return value[: _MOST_KEYS + 1]
    return [min(value), max(value)] if kinds <= {int, float} else list(map(_thinned, value))


def _spelled(value: object, indent: str) -> str:
    """Sorted, with a line for each statistic, so that a diff shows which of them moved."""
    inner = indent + "  "
    if isinstance(value, Mapping) and value:
        lines = (
            f"{inner}{_spelled(key, '')}: {_spelled(value[key], inner)}" for key in sorted(value)
        )
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _spelled(one, inner) for one in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
