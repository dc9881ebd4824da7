"""An application's schema in a database of ours, on the application's own server.

These optimizers look at real rows, so an empty copy would not do, and one with made-up values
would give plans that depend on a statement's own. So the copy differs from the schema in two ways:

- No key is unique. A lookup by one is then planned, where it would be run and find nothing.
- Every column outside the primary key may be null, and in all but a few rows it is. So no range
  covers more than those few, whatever its bounds, and an index that fits is always worth using.
"""

import atexit
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace

from gqt import GqtError, Plan, StatementError
from gqt.engine import Catalog
from gqt.plan import WHOLE_READS, scans, walk
from gqt_engines.mysql.borrowed import left_as_found
from gqt_engines.mysql.databases import OwnDatabases
from gqt_engines.mysql.driver import (
    Connection,
    ConnectionLost,
    Refusal,
    ask,
    configure,
    configured,
    cursor_on,
    flavour_on,
    quote_name,
)
from gqt_engines.mysql.explain import explain
from gqt_engines.mysql.flavours import MYSQL
from gqt_engines.mysql.schema import ColumnDefinition, Relation, Schema, SchemaCatalog, read_schema
from gqt_engines.mysql.text import NAME, STRING, in_standard_spelling, unquoted
from gqt_engines.sql import refuse_several

_ROWS, _ROWS_WITH_VALUES = 1000, 40
_ROW = "gqt_row"
"""An invisible column. As the last of a primary key, it keeps the others from being unique."""
_DDL_COUNTS = "SHOW GLOBAL STATUS WHERE Variable_name RLIKE '^Com_(create|alter|drop|rename)_'"
_SESSION = "SELECT @@hostname, @@port, @@socket, DATABASE(), @@sql_mode, @@collation_connection"
# A page is judged by whether an index gives its order, and not by its share of so few rows.
_LIMIT = re.compile(rf"(?is){STRING}|{NAME}|\b(LIMIT\s+(?!0\s*$)\d+(?:\s*(?:,|OFFSET)\s*\d+)?)")
_IS_NULL = re.compile(rf"(?is){STRING}|{NAME}|\b(IS\s+NULL)\b")
_CONSTRAINING = re.compile(
    rf"(?s){STRING}|{NAME}|( NOT NULL| AUTO_INCREMENT| DEFAULT (?:(?! INVISIBLE).)*| CHECK \(.*)"
)


@dataclass(frozen=True, slots=True)
class _Definitions:
    tables: tuple[tuple[str, str], ...]
    """The name of each, and the statement that makes it in the copy."""
    others: tuple[str, ...]
    sql_mode: str
    collation: str


class PlanningCopies:
    """One for each different schema."""

    def __init__(self) -> None:
        self._by_stamp: dict[object, MySqlCopy] = {}
        self._by_schema: dict[object, MySqlCopy] = {}

    def of(self, connection: Connection, connect: Callable[[], Connection]) -> "MySqlCopy":
        try:
            with left_as_found(connection):
                # Reading a schema is slow, and no schema changes unless the server counts DDL.
                [session] = ask(connection, _SESSION)
                stamp = session, tuple(ask(connection, _DDL_COUNTS))
                if stamp not in self._by_stamp:
                    schema = read_schema(connection)
                    definitions = _definitions(connection, schema, *session[-2:])
                    key = session[:3], definitions, _parts_not_copied(schema)
                    copy = self._by_schema.setdefault(key, MySqlCopy(schema, definitions, connect))
                    self._by_stamp[stamp] = copy
        except ConnectionLost as lost:
            raise StatementError(lost.cause) from None
        except Refusal as refusal:
            raise GqtError(f"cannot read the schema: {refusal.cause}") from None
        copy = self._by_stamp[stamp]
        copy.connect, copy.borrowed = connect, connection
        return copy

    def close(self) -> None:
        for copy in self._by_schema.values():
            copy.close()


class MySqlCopy:
    def __init__(
        self, schema: Schema, definitions: _Definitions, connect: Callable[[], Connection]
    ) -> None:
        self.connect = connect
        """Opens one more connection like the application's. DDL would commit on that one."""
        self.borrowed: Connection = None
        self._schema, self._definitions = schema, definitions
        self._resources = ExitStack()
        self._connection: Connection = None

    def detach(self, connection: Connection, text: str, params: object) -> str:
        if params is None:
            return text
        with cursor_on(connection) as cursor:
            return str(cursor.mogrify(text, _with_bytes_as_text(params)))

    def explain(self, statement: str) -> Plan:
        written = in_standard_spelling(statement)
        refuse_several(written)
        one_row = _LIMIT.sub(lambda found: "LIMIT 1" if found[1] else found[0], statement)
        connection = self._connected()
        plan = explain(connection, self._schema, one_row)
        # Most rows here are null, so MariaDB may pass over an index that `IS NULL` could use.
        with_values = _IS_NULL.sub(lambda found: "= '1'" if found[1] else found[0], one_row)
        outer = any(node.get("join_type") in ("left", "anti") for node in walk(plan.physical))
        if with_values != one_row and _whole_reads(plan) and not outer:
            with suppress(Refusal):
                other = explain(connection, self._schema, with_values)
                plan = min(plan, other, key=_whole_reads) if _same_reads(plan, other) else plan
        for scan in scans(plan.physical):
            if "." in (table := scan.get("table") or ""):
                raise StatementError(f"{table} is named with its database, which has no copy")
        assert plan.sql
        return replace(plan, sql=replace(plan.sql, text=written))

    def catalog(self) -> Catalog:
        self._connected()
        return SchemaCatalog(self._schema, "")

    @contextmanager
    def with_index(self, table: str, keys: Sequence[str]) -> Iterator[str]:
        connection, before = self._connected(), self._schema
        relation = before.relations[table]
        name = re.sub(r"\W+", "_", "_".join([table, *keys])).strip("_")[:60] + "_idx"
        parts = ", ".join(_key_part(relation, key) for key in keys)
        statement = f"CREATE INDEX {quote_name(name)} ON {quote_name(table)} ({parts})"
        ask(connection, statement)
        indexed = replace(relation, indexes={**relation.indexes, name: list(keys)})
        self._schema = replace(before, relations={**before.relations, table: indexed})
        try:
            ask(connection, f"ANALYZE TABLE {quote_name(table)}")
            yield statement
        finally:
            self._schema = before
            ask(connection, f"DROP INDEX {quote_name(name)} ON {quote_name(table)}")

    def close(self) -> None:
        atexit.unregister(self.close)
        self._connection = None
        with suppress(Exception):  # Each driver has its own error for a connection that is lost.
            self._resources.close()

    def _connected(self) -> Connection:
        """It is built again if a test has restarted the server, or has ended every connection."""
        if self._connection is not None:
            with suppress(GqtError):
                ask(self._connection, "DO 0")
                return self._connection
        self.close()
        with ExitStack() as resources:
            connection = self.connect()
            # An engine's `creator` may give one connection again and again.
            if connection is self.borrowed:
                cause = "cannot make the planning copy: the engine has only one connection"
                raise GqtError(cause, hint="let its `creator` open a new one each time")
            resources.enter_context(closing(connection))
            connection.autocommit(True)
            databases = OwnDatabases(connection)
            resources.callback(databases.leave)
            name = databases.create(self._definitions.collation)
            ask(connection, f"USE {name}")
            try:
                _build(connection, self._schema, self._definitions)
            except Refusal as refusal:
                raise GqtError(f"cannot make the planning copy: {refusal.cause}") from None
            self._schema = replace(self._schema, database=name)
            self._connection, self._resources = connection, resources.pop_all()
        atexit.register(self.close)
        return self._connection


def _whole_reads(plan: Plan) -> int:
    return sum(scan.get("access") in WHOLE_READS for scan in scans(plan.physical))


def _same_reads(one: Plan, other: Plan) -> bool:
    return len(scans(one.physical)) == len(scans(other.physical))


def _with_bytes_as_text(params: object) -> object:
    """No plan on the copy depends on a value, and raw bytes would not be text."""
    if isinstance(params, dict):
        return {name: _with_bytes_as_text(value) for name, value in params.items()}
    if isinstance(params, list | tuple):
        return tuple(map(_with_bytes_as_text, params))
    if isinstance(params, bytes | bytearray | memoryview):
        return bytes(params).hex()[: len(params)]
    return params


def _key_part(relation: Relation, key: str) -> str:
    if key not in relation.columns:
        return f"({key})"
    # Of a long text or a blob, an index can hold only the beginning.
    return quote_name(key) + "(191)" * relation.columns[key].kind.endswith(("text", "blob"))


def _parts_not_copied(schema: Schema) -> str:
    """What plans show of a schema, though the copy is not given it."""
    tables = schema.relations.values()
    return repr((schema.foreign_keys, [(sorted(t.triggers), sorted(t.unique)) for t in tables]))


def _definitions(connection: Connection, schema: Schema, mode: str, collation: str) -> _Definitions:
    tables = []
    with configured(connection, {"sql_mode": "", "sql_quote_show_create": 1}):
        for name, relation in schema.relations.items():
            [(_, created)] = ask(connection, f"SHOW CREATE TABLE {quote_name(name)}")
            tables.append((name, _loosened(created, relation)))
        types = ask(
            connection,
            "SELECT specific_name, ordinal_position, dtd_identifier"
            " FROM information_schema.parameters"
            " WHERE specific_schema = DATABASE() AND routine_type = 'FUNCTION' ORDER BY 1, 2",
        )
    # What a function reads is in no plan, so its body is of no use.
    others = [
        f"CREATE FUNCTION {quote_name(name)} "
        f"({', '.join(f'p{n} {kind}' for one, n, kind in types if one == name and n)}) "
        f"RETURNS {result} NO SQL RETURN NULL"
        for name, position, result in types
        if not position
    ]
    own = quote_name(schema.database) + "."
    others += [
        f"CREATE VIEW {quote_name(name)} AS {query.replace(own, '')}"
        for name, query in sorted(schema.views.items())
    ]
    # Without unique keys, no column is known to depend on another.
    modes = [one for one in mode.split(",") if one not in ("ONLY_FULL_GROUP_BY", "ANSI")]
    return _Definitions(tuple(tables), tuple(others), ",".join(modes), collation)


def _loosened(created: str, relation: Relation) -> str:
    """SHOW CREATE TABLE gives each column and key a line. Options and partitions follow them."""
    head, *lines = created.split("\n")
    end = next(n for n, line in enumerate(lines) if line.startswith(")"))
    parts = [f"{_ROW} INT NOT NULL DEFAULT 0 INVISIBLE"]
    for line in (line.strip().removesuffix(",") for line in lines[:end]):
        if column := re.match(NAME, line):
            loose = _CONSTRAINING.sub(lambda found: "" if found[1] else found[0], line)
            definition = relation.columns.get(unquoted(column[0]))
            spatial = definition and re.search("geom|point|line|polygon", definition.kind)
            parts.insert(-1, line if spatial else loose)
        elif line.startswith("PRIMARY KEY"):
            keys = re.findall(rf"{NAME}(?:\(\d+\))?(?: DESC)?", line)
            parts.insert(-1, f"PRIMARY KEY ({', '.join(keys)}, {_ROW})")
        elif not line.startswith(("CONSTRAINT", "PERIOD")):
            parts.insert(-1, line.removeprefix("UNIQUE "))
    collation = re.findall(r" (?:DEFAULT CHARSET|COLLATE)=\w+", lines[end].partition("COMMENT=")[0])
    options = "ENGINE=InnoDB STATS_PERSISTENT=1 STATS_AUTO_RECALC=0 STATS_SAMPLE_PAGES=65535"
    return f"{head} {', '.join(parts)}) {options}{''.join(collation)}"


def _build(connection: Connection, schema: Schema, definitions: _Definitions) -> None:
    flavour = flavour_on(connection)
    lax = {"sql_mode": "", "sql_notes": 1, "sql_quote_show_create": 1, "max_error_count": 1024}
    configure(connection, {**flavour.pinned, **flavour.building, **lax})
    for name, statement in definitions.tables:
        ask(connection, statement)
        ask(connection, _filling(schema.relations[name]))
        ask(connection, f"ANALYZE TABLE {quote_name(name)}")
    # A view may need another that comes later. One that stays refused fails the queries of it.
    pending = list(definitions.others)
    while len(refused := [one for one in pending if not _accepted(connection, one)]) < len(pending):
        pending = refused
    # A join that can probe then does so, as it would if its tables were large.
    joins: dict[str, object] = {"optimizer_switch": "materialization=off", "join_cache_level": 0}
    if flavour is MYSQL:
        joins = {"optimizer_switch": "materialization=off,block_nested_loop=off"}
    session = {"sql_mode": definitions.sql_mode, "collation_connection": definitions.collation}
    configure(connection, {**joins, **session})


def _accepted(connection: Connection, statement: str) -> bool:
    with suppress(Refusal):
        ask(connection, statement)
        return True
    return False


def _filling(relation: Relation) -> str:
    values = {_ROW: "n"}
    for name, column in relation.columns.items():
        if name in relation.indexes.get("PRIMARY", ()):
            values[name] = _value(column)
        elif not column.generated:
            values[name] = f"IF(n <= {_ROWS_WITH_VALUES}, {_value(column)}, NULL)"
    return (
        f"INSERT IGNORE INTO {quote_name(relation.name)} ({', '.join(map(quote_name, values))}) "
        f"WITH RECURSIVE gqt_numbers (n) AS "
        f"(SELECT 1 UNION ALL SELECT n + 1 FROM gqt_numbers WHERE n < {_ROWS}) "
        f"SELECT {', '.join(values.values())} FROM gqt_numbers"
    )


def _value(column: ColumnDefinition) -> str:
    """One that differs from row to row, as far as the type lets it."""
    if column.kind in ("date", "datetime", "timestamp"):
        return "DATE '2000-01-01' + INTERVAL n DAY"
    if column.kind == "uuid":
        return "lpad(n, 32, '0')"
    if re.search("geom|point|line|polygon|vector|inet", column.kind):
        return "NULL"
    return "CAST(n AS CHAR)" if column.kind == "json" else "n"
