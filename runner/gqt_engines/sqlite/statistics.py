"""Production's statistics, from `sqlite_stat1`. They hold counts, and no values."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from gqt import GqtError, Location
from gqt.engine import Pulled
from gqt.errors import listing
from gqt.statistics import IndexStatistics, Statistics, TableStatistics, label
from gqt_engines.sql import FEW_VALUES, Sizing

_LOCK_TIMEOUT_SECONDS = 3
_MOST_ROWS = 10**15
# A key that this many rows share is taken to have more rows in a larger table, not more values.
_SHARED_KEY = 10
_URL = re.compile(r"sqlite(?:\+\w+)?:///")
_TABLES = """
    SELECT name FROM sqlite_master
    WHERE type = 'table' AND rootpage AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name"""
_INDEXES = """
    SELECT i.name, origin, "unique", partial, sql
    FROM pragma_index_list(?) i LEFT JOIN sqlite_master m ON m.name = i.name ORDER BY i.name"""


class _Index(NamedTuple):
    name: str
    definition: str
    primary: bool
    first_column: str | None


def names_a_database(url: str) -> bool:
    return bool(_URL.match(url)) or ("://" not in url and "=" not in url and Path(url).is_file())


def pull(url: str) -> Pulled:
    path = Path(_URL.sub("", url)).absolute()
    try:
        connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", _LOCK_TIMEOUT_SECONDS, uri=True)
        with closing(connection):
            connection.execute("BEGIN")
            tables = _read(connection)
    except sqlite3.Error as error:
        hint = "run ANALYZE on it first" if "sqlite_stat1" in str(error) else ""
        raise GqtError(f"cannot pull statistics: {error}", Location(path), hint) from None
    notes = ["SQLite does not record how old its statistics are."]
    if never := [name for name, table in tables.items() if "rows" not in table]:
        notes.append(
            f"Empty or never analysed: {listing(never)}. Run ANALYZE there, and pull again."
        )
    return Pulled(sqlite3.sqlite_version, tables, {}, [], notes)


def scale_up(connection: sqlite3.Connection, scale: float) -> Sizing:
    connection.execute("ANALYZE")
    tables = _read(connection)
    for table in tables.values():
        for sized in (table, *table["indexes"].values()):
            if "rows" in sized:
                sized["rows"] = min(sized["rows"] * scale, _MOST_ROWS)
        for index in table["indexes"].values():
            counts = index.get("rows_per_key", ())
            index["rows_per_key"] = [n * scale if n >= _SHARED_KEY else n for n in counts]
    return load_statistics(connection, Statistics("", "", tables))


def load_statistics(connection: sqlite3.Connection, statistics: Statistics) -> Sizing:
    """SQLite itself estimates a table or an index that has no row in `sqlite_stat1`."""
    sizing, rows = fit(connection, statistics)
    connection.execute("ANALYZE sqlite_master")
    kept = "SELECT name FROM sqlite_master WHERE name GLOB 'sqlite_stat[1-4]'"
    for (name,) in connection.execute(kept).fetchall():
        connection.execute(f"DELETE FROM {name}")
    connection.executemany("INSERT INTO sqlite_stat1 VALUES (?, ?, ?)", rows)
    connection.commit()
    return sizing


def fit(
    connection: sqlite3.Connection, statistics: Statistics
) -> tuple[Sizing, list[tuple[str, str | None, str]]]:
    """What the statistics say of this schema, and the rows of `sqlite_stat1` that say it."""
    names = [name for (name,) in connection.execute(_TABLES)]
    sizing = Sizing(ignored=list(statistics.tables.keys() - set(names)))
    rows: list[tuple[str, str | None, str]] = []
    for name in names:
        table = statistics.tables.get(name, {})
        if "rows" not in table:
            sizing.guessed.append(name)
            continue
        sizing.table_rows[name] = round(table["rows"])
        rows.append((name, None, str(round(table["rows"]))))
        indexes = list(_indexes(connection, name))
        matched = sizing.match_indexes(table, {index.name: index.definition for index in indexes})
        for index in indexes:
            found = matched.get(index.name, {})
            if "rows" in found and (counts := found.get("rows_per_key")):
                stat = " ".join(str(round(count)) for count in (found["rows"], *counts))
                rows.append((name, index.name, stat))
                few = counts[0] >= max(table["rows"] / FEW_VALUES, _SHARED_KEY)
                if few and index.first_column:
                    sizing.few_valued.setdefault(name, []).append(index.first_column)
    return sizing, rows


def _read(connection: sqlite3.Connection) -> dict[str, TableStatistics]:
    counts = {
        (table, index): [int(word) for word in str(stat).split() if word.isdecimal()]
        for table, index, stat in connection.execute("SELECT tbl, idx, stat FROM sqlite_stat1")
    }
    tables: dict[str, TableStatistics] = {}
    for (name,) in connection.execute(_TABLES).fetchall():
        indexes: dict[str, IndexStatistics] = {}
        for index in _indexes(connection, name):
            indexes[index.name] = {"definition": index.definition}
            # The key of a table WITHOUT ROWID goes by the table's name.
            if found := counts.get((name, index.name)) or (
                index.primary and counts.get((name, name))
            ):
                indexes[index.name] |= {"rows": found[0], "rows_per_key": list(found[1:])}
        tables[name] = {"indexes": indexes}
        if sizes := [
            *counts.get((name, None), ())[:1],
            *(i["rows"] for i in indexes.values() if "rows" in i),
        ]:
            tables[name]["rows"] = max(sizes)
    return tables


def _indexes(connection: sqlite3.Connection, table: str) -> Iterator[_Index]:
    for name, origin, unique, partial, sql in connection.execute(_INDEXES, [table]).fetchall():
        keys = [
            key for (key,) in connection.execute("SELECT name FROM pragma_index_info(?)", [name])
        ]
        if partial or None in keys:
            definition = " ".join(sql[sql.index("(") :].replace('"', "").split())
        else:
            definition = f"({', '.join(keys)})"
        first = None if partial else keys[0]
        yield _Index(name, label("unique " * unique + definition), origin == "pk", first)
