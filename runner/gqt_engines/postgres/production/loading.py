"""Making a database plan at another size. Only for a throwaway cluster: it writes the catalogs."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from gqt import GqtError, StatementError
from gqt.statistics import Distribution, Statistics, TableStatistics, label
from gqt_engines.postgres.catalog import read_relations
from gqt_engines.postgres.cursors import configure, json_answer, refusals
from gqt_engines.postgres.driver import Connection
from gqt_engines.postgres.production.columns import ColumnWriter
from gqt_engines.postgres.production.files import MOST_PAGES, lengthen_files
from gqt_engines.postgres.production.groups import write_group
from gqt_engines.postgres.production.heights import PAGE_ROOM, height_of, raise_empty_index
from gqt_engines.postgres.production.layout import (
    OWN_SCHEMA,
    SPELLING,
    IndexLayout,
    TableLayout,
    read_layout,
)
from gqt_engines.postgres.settings import OF_PRODUCTION
from gqt_engines.sql import FEW_VALUES, Sizing

_ROWS_OF_NEW_TABLE = 100_000
_ROW_HEADER = 28
_USUAL_WIDTH = 8
_FILE = "SELECT current_setting('data_directory') || '/' || pg_relation_filepath($1::oid)"
_RESIZE = """
    UPDATE pg_class SET reltuples = $2::float8, relpages = $3, relallvisible = $4
    WHERE oid = $1::oid"""
_OWN_RELATIONS = f"""relkind IN ('r', 'm', 'i') AND relnamespace IN (
    SELECT oid FROM pg_namespace WHERE {OWN_SCHEMA})"""


def scale_up(connection: Connection, scale: float) -> Sizing:
    """For a database whose tables have been analysed."""
    largest = f"SELECT coalesce(max(relpages), 0) FROM pg_class WHERE {_OWN_RELATIONS}"
    if connection.execute(largest).fetchall()[0][0] * scale > MOST_PAGES:
        raise GqtError(
            "at this scale a table is larger than PostgreSQL allows", hint="lower `scale`"
        )
    connection.execute(
        "UPDATE pg_class SET reltuples = reltuples * $1, relpages = relpages * $1, "
        f"relallvisible = relallvisible * $1 WHERE reltuples > 0 AND {_OWN_RELATIONS}",
        [float(scale)],
    )
    lengthen_files(connection)
    return Sizing(_table_rows(connection, unknown=set()))


def load_statistics(connection: Connection, statistics: Statistics) -> Sizing:
    try:
        with refusals():
            return _Load(connection, statistics).run()
    except GqtError as error:
        hint = error.hint or "write the file again with `gqt statistics pull`"
        raise GqtError(f"cannot load the statistics: {error.cause}", statistics.at, hint) from None


class _Load:
    def __init__(self, connection: Connection, statistics: Statistics) -> None:
        self._connection, self._statistics = connection, statistics
        self._writer = ColumnWriter(connection)
        self._sizing = Sizing()

    def run(self) -> Sizing:
        connection, theirs, sizing = self._connection, self._statistics.tables, self._sizing
        with connection.transaction():
            # No trigger of the schema's is to hear of this.
            configure(connection, SPELLING | {"session_replication_role": "replica"}, local=True)
            tables = read_layout(connection)
            self._empty(tables)
            for table in tables:
                self._raise_indexes(table)
            sizing.ignored += theirs.keys() - {table.name for table in tables}
            new_indexes = [(t, index) for t in tables for index in self._load_table(t)]
            lengthen_files(connection)
            for table, index in new_indexes:
                self._guess_index(table, index)
            lengthen_files(connection)
        unknown = {t.oid for t in tables if "rows" not in theirs.get(t.name, {})}
        sizing.table_rows = _table_rows(connection, unknown)
        roots = {relation.oid: relation.root for relation in read_relations(connection.cursor())}
        for table in tables:
            columns = theirs.get(table.name, {}).get("columns", {})
            root = roots[table.oid]
            hidden = (name for name, column in columns.items() if "masked" in column)
            sizing.masked[root] = sorted({*sizing.masked.get(root, ()), *hidden})
            if columns:
                few = [name for name, one in columns.items() if 0 < one["n_distinct"] <= FEW_VALUES]
                # In every partition.
                sizing.few_valued[root] = [n for n in sizing.few_valued.get(root, few) if n in few]
        self._check_settings()
        return sizing

    def _empty(self, tables: Sequence[TableLayout]) -> None:
        """The planner reads the ends of an index, and would see rows that migrations made."""
        if stored := [table.sql for table in tables if table.kind == "r"]:
            self._connection.execute(f"TRUNCATE {', '.join(stored)} CASCADE")
        oids = [oid for t in tables for oid in (t.oid, *(index["oid"] for index in t.indexes))]
        self._connection.execute(
            "DELETE FROM pg_statistic WHERE starelid = ANY ($1::oid[])", [oids]
        )
        self._connection.execute("DELETE FROM pg_statistic_ext_data")

    def _raise_indexes(self, table: TableLayout) -> None:
        """Straight after TRUNCATE, which gives each index a file that the server has not read."""
        found = self._statistics.tables.get(table.name, {"rows": _ROWS_OF_NEW_TABLE})
        described = found.get("columns", {}) | found.get("expressions", {})
        pages = {
            one["definition"]: one.get("pages", 0) for one in found.get("indexes", {}).values()
        }
        for index in table.indexes:
            if table.kind == "r" and index["definition"].startswith("btree "):
                names = (
                    label(key["sql"]) if key["computed"] else key["name"] for key in index["keys"]
                )
                entry = _entry_bytes(
                    sum(described.get(name, {}).get("avg_width", _USUAL_WIDTH) for name in names)
                )
                size = pages.get(
                    label(index["definition"]), found.get("rows", 0) * entry / PAGE_ROOM
                )
                [(path,)] = self._connection.execute(_FILE, [index["oid"]])
                raise_empty_index(Path(path), height_of(size, entry))

    def _load_table(self, table: TableLayout) -> list[IndexLayout]:
        """Gives the indexes that production lacks."""
        found = self._statistics.tables.get(table.name)
        if found is None:
            self._sizing.guessed.append(table.name)
            self._resize(table, self._guess_table(table))
            return list(table.indexes)
        self._resize(table, found)
        self._describe(table, found, inherited=False)
        self._describe(table, found.get("with_children", {}), inherited=True)
        definitions = {index["name"]: label(index["definition"]) for index in table.indexes}
        matched = self._sizing.match_indexes(found, definitions)
        for index in table.indexes:
            if known := matched.get(index["name"]):
                size = [known.get("rows", -1), known.get("pages", 0), 0]
                self._connection.execute(_RESIZE, [index["oid"], *size])
        return [index for index in table.indexes if index["name"] not in matched]

    def _resize(self, table: TableLayout, found: TableStatistics) -> None:
        size = [found.get("rows", -1), found.get("pages", 0), found.get("visible_pages", 0)]
        self._connection.execute(_RESIZE, [table.oid, *size])

    def _describe(self, table: TableLayout, distribution: Distribution, *, inherited: bool) -> None:
        numbers = {column["name"]: column["number"] for column in table.columns}
        for name, column in distribution.get("columns", {}).items():
            if name not in numbers:
                self._sizing.ignored.append(f"{table.root}.{name}")
            elif not self._writer.write(table.oid, numbers[name], inherited, column):
                self._sizing.unfit.append(f"{table.root}.{name}")
        expressions = distribution.get("expressions", {})
        for index in () if inherited else table.indexes:
            for key in index["keys"]:
                column = expressions.get(label(key["sql"]), {}) if key["computed"] else {}
                if column and not self._writer.write(index["oid"], key["number"], False, column):
                    self._sizing.unfit.append(index["name"])
        for group in table.groups:
            write_group(self._connection, self._writer, table, group, distribution, inherited)

    def _estimate(self, query: str) -> tuple[float, int]:
        """Its rows, and the width of one."""
        plan = json_answer(self._connection.cursor(), f"EXPLAIN (FORMAT JSON) {query}")[0]["Plan"]
        return plan["Plan Rows"], plan["Plan Width"]

    def _guess_table(self, table: TableLayout) -> TableStatistics:
        if not table.stored:
            return {}
        _, width = self._estimate(f"SELECT * FROM ONLY {table.sql}")
        pages = math.ceil(_ROWS_OF_NEW_TABLE * (width + _ROW_HEADER) / PAGE_ROOM)
        return {"rows": _ROWS_OF_NEW_TABLE, "pages": pages, "visible_pages": pages}

    def _guess_index(self, table: TableLayout, index: IndexLayout) -> None:
        """As a B-tree, in which a repeated key adds only 6 bytes."""
        keys = ", ".join(key["sql"] for key in index["keys"])
        rest = f"{keys} FROM ONLY {table.sql} WHERE {index['predicate'] or 'true'}"
        rows, width = self._estimate(f"SELECT {rest}")
        entry = _entry_bytes(width)
        size = rows * entry
        if index["deduplicates"]:
            size = min(size, self._estimate(f"SELECT DISTINCT {rest}")[0] * entry + 6 * rows)
        pages = 1 + math.ceil(size / (0.9 * PAGE_ROOM))
        # A BRIN index has an entry for each 128 pages of its table, and none for a row.
        pages = 2 + pages // 1000 if index["definition"].startswith("brin") else pages
        self._connection.execute(_RESIZE, [index["oid"], rows, min(pages, MOST_PAGES), 0])

    def _check_settings(self) -> None:
        """Only the planner's are taken, and of those only what this version has."""
        asked = "SELECT name FROM pg_settings WHERE name = ANY ($1)"
        known = {name for (name,) in self._connection.execute(asked, [OF_PRODUCTION])}
        settings = {k: v for k, v in self._statistics.settings.items() if k in known}
        try:
            with refusals(), self._connection.transaction(force_rollback=True):
                configure(self._connection, settings)
        except StatementError as error:
            raise GqtError(error.cause) from None
        self._sizing.settings = settings


def _entry_bytes(width: float) -> int:
    """Of a B-tree: a header and the keys, padded, and a pointer."""
    return 8 * math.ceil((8 + width) / 8) + 4


def _table_rows(connection: Connection, unknown: set[int]) -> dict[str, int]:
    """A partitioned table has the rows of its known partitions, if those are the most of it."""
    rows: dict[str, int] = {}
    lead: Counter[str] = Counter()
    for relation in read_relations(connection.cursor()):
        if relation.stored:
            lead[relation.root] += -relation.pages if relation.oid in unknown else relation.pages
        if relation.stored and relation.oid not in unknown:
            rows[relation.root] = rows.get(relation.root, 0) + max(relation.rows, 0)
    return {name: count for name, count in rows.items() if lead[name] >= 0}
