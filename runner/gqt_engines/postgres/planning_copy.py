"""An application's schema in an empty database of ours, on the application's own server.

Its tables are never analysed, so the planner takes each to fill ten pages. That is too small for
an index to matter, so the settings here price a plan by the rows that it touches, and put a
whole read last.
"""

import atexit
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import psycopg

from gqt import EngineUnavailable, GqtError, Plan, StatementError
from gqt.engine import Catalog
from gqt.plan import WHOLE_READS, scans, walk
from gqt_engines.postgres import explain as plans
from gqt_engines.postgres.address import Address
from gqt_engines.postgres.catalog import Relation, read_relations
from gqt_engines.postgres.cursors import Asking, borrowed_cursor, configure, refusals
from gqt_engines.postgres.databases import OLDEST, OwnDatabases, may_create_databases
from gqt_engines.postgres.driver import Connection, undone
from gqt_engines.postgres.foreign_keys import KeysByTable
from gqt_engines.postgres.schema_dump import Definition, SchemaDump, dump_schema
from gqt_engines.postgres.schema_stamps import SchemaStamps
from gqt_engines.postgres.server import pin_settings
from gqt_engines.postgres.splicing import spliced
from gqt_engines.postgres.tables import as_catalog
from gqt_engines.sql import refuse_several
from gqt_engines.sql.throwaway import run_id

_LOCK_TIMEOUT = "3s"
_LOCKED = "55P03"
_NOTHING_RUNS = (None, "08003", "08006", "57P01", "25P02")
"""The states of a connection that is lost, or whose transaction has failed."""
_COPIES_KEPT = 4
_AT_ONCE = 50
"""Definitions to a transaction. All in one could take more locks than the server has room for."""
_AS_IF_LARGE = {
    **dict.fromkeys(["seq_page_cost", "random_page_cost"], "0.01"),
    **dict.fromkeys(["cpu_tuple_cost", "cpu_index_tuple_cost"], "1"),
    **{
        f"enable_{one}": "off"
        for one in ("seqscan", "hashjoin", "mergejoin", "material", "memoize")
    },
}
# The planner may still walk an index to save a sort, or sort where a walk would stop at a limit.
# So a plan that reads a table whole is sought again with bitmap scans alone, and with no sort.
_NO_WALK = {"enable_indexscan": "off", "enable_indexonlyscan": "off"}
_NO_SORT = {"enable_sort": "off"}
_FEW_VALUED_TYPES = "SELECT oid::regtype::text FROM pg_type WHERE typtype = 'e' OR typname = 'bool'"


class PlanningCopies:
    """One for each different schema. Only those that were last used have a database."""

    def __init__(self) -> None:
        self._stamps = SchemaStamps()
        self._by_stamp: dict[str, PostgresCopy] = {}
        self._by_schema: dict[tuple[Address, SchemaDump], PostgresCopy] = {}
        self._built: dict[PostgresCopy, None] = {}

    def of(
        self,
        connection: Any,
        new: "Callable[[Address, SchemaDump, PlanningCopies], PostgresCopy]",
    ) -> "PostgresCopy":
        with _reading_schema(connection) as cursor:
            stamp = self._stamps.of(connection, cursor)
            if stamp not in self._by_stamp:
                schema = (Address.beside(connection), dump_schema(cursor))
                copy = self._by_schema.setdefault(schema, new(*schema, self))
                self._by_stamp[stamp] = copy
        return self._by_stamp[stamp]

    def make_room_for(self, copy: "PostgresCopy") -> None:
        self._built.pop(copy, None)
        self._built[copy] = None
        for old in list(self._built)[:-_COPIES_KEPT]:
            del self._built[old]
            old.close()

    def close(self) -> None:
        while self._built:
            self._built.popitem()[0].close()


class PostgresCopy:
    def __init__(self, address: Address, schema: SchemaDump, copies: PlanningCopies) -> None:
        self._address, self._schema, self._copies = address, schema, copies
        self._resources = ExitStack()
        self._connection: Connection | None = None
        self._relations: list[Relation] = []
        self._catalog: Catalog = {}
        self._keys: KeysByTable = {}

    def detach(self, connection: Any, text: str, params: Any) -> str:
        return spliced(connection, text, params)

    def explain(self, statement: str) -> Plan:
        refuse_several(statement)
        connection = self._connect()
        with refusals():
            found = [self._plan(connection, statement)]
            for settings in _second_attempts(found[0]):
                if _harm(min(found, key=_harm))[0]:
                    with undone(connection, settings):
                        found.append(self._plan(connection, statement))
        return min(found, key=_harm) if found[1:] else found[0]

    def catalog(self) -> Catalog:
        self._connect()
        return self._catalog

    @contextmanager
    def with_index(self, table: str, keys: Sequence[str]) -> Iterator[str]:
        connection, before = self._connect(), (self._relations, self._catalog, self._keys)
        with refusals(), connection.transaction(force_rollback=True):
            relation = next(one for one in self._relations if one.name == table)
            [(name,)] = connection.execute("SELECT $1::oid::regclass::text", [relation.oid])
            spelled = [
                _quoted(connection, key) if key in relation.columns else f"({key})" for key in keys
            ]
            statement = f"CREATE INDEX ON {name} ({', '.join(spelled)})"
            connection.execute(statement)
            family = {one.relname for one in self._relations if one.root == table}
            changed = read_relations(connection.cursor(), family)
            self._relations = [*(r for r in self._relations if r.relname not in family), *changed]
            self._catalog = {**self._catalog, **_tables(connection, changed)}
            self._keys = {}
            try:
                yield statement
            finally:
                self._relations, self._catalog, self._keys = before

    def close(self) -> None:
        atexit.unregister(self.close)
        self._connection = None
        self._resources.close()

    def _plan(self, connection: Connection, statement: str) -> Plan:
        def relations(names: Collection[str]) -> list[Relation]:
            known = [relation for relation in self._relations if relation.relname in names]
            system = set(names) - {relation.relname for relation in known}
            return [*known, *read_relations(connection.cursor(), system)] if system else known

        cursor, keys = connection.cursor(), self._keys
        return plans.explain(cursor, statement, None, relations, keys=keys, with_native=False)

    def _server(self, resources: ExitStack) -> Address:
        """Where the copy is to be built. `resources` last as long as it does."""
        return self._address

    def _connect(self) -> Connection:
        """It is built again if a test has restarted the server, or has ended every connection."""
        self._copies.make_room_for(self)
        if self._connection is None or not _alive(self._connection):
            self.close()
            with ExitStack() as resources, refusals():
                connection = database_with(self._schema, self._server(resources), resources)
                configure(connection, _AS_IF_LARGE)
                self._relations = read_relations(connection.cursor())
                self._catalog, self._keys = _tables(connection, self._relations), {}
                self._connection, self._resources = connection, resources.pop_all()
            atexit.register(self.close)
        return self._connection


@contextmanager
def _reading_schema(connection: Any) -> Iterator[Asking]:
    try:
        with borrowed_cursor(connection, {"lock_timeout": _LOCK_TIMEOUT, "jit": "off"}) as cursor:
            yield cursor
    except GqtError as error:
        cause, refusal = f"cannot read the schema: {error.cause}", error.__context__
        state = getattr(refusal, "sqlstate", None) or getattr(refusal, "pgcode", None)
        if refusal and state in _NOTHING_RUNS:
            raise StatementError(cause) from None
        hint = "another connection holds an exclusive lock on a table: commit its DDL first"
        raise GqtError(cause, hint=hint if state == _LOCKED else error.hint) from None


def _alive(connection: Connection) -> bool:
    try:
        # The first read takes the server's last words, and the second finds that it has gone.
        connection.pgconn.consume_input()
        connection.pgconn.consume_input()
    except psycopg.OperationalError:
        return False
    return True


def database_with(schema: SchemaDump, address: Address, resources: ExitStack) -> Connection:
    connection = _new_database(address, resources)
    _build(connection, schema)
    return connection


def _new_database(address: Address, resources: ExitStack) -> Connection:
    # A connection to the application's database would keep the tests from dropping it.
    admin = resources.enter_context(address.connect("postgres"))
    if admin.info.server_version < OLDEST * 10_000:
        cause = f"a planning copy needs PostgreSQL {OLDEST} or later"
        raise EngineUnavailable(cause, hint="run the tests on a newer server")
    if not may_create_databases(admin):
        cause = f"cannot make the planning copy: {admin.info.user} may not create databases"
        hint = f"as a superuser, run: ALTER ROLE {_quoted(admin, admin.info.user)} CREATEDB"
        raise EngineUnavailable(cause, hint=hint)
    databases = OwnDatabases(admin, run_id())
    resources.callback(databases.leave)
    name = databases.new_name()
    # From template1, where extensions that only a superuser may create are put for tests.
    admin.execute(f"CREATE DATABASE {name}")
    resources.callback(databases.abandon, name)
    return resources.enter_context(address.connect(name))


def _build(connection: Connection, schema: SchemaDump) -> None:
    building = {"check_function_bodies": "off", "synchronous_commit": "off"}
    pin_settings(connection, building | {"search_path": schema.search_path})
    refused: dict[Definition, str] = {}
    for start in range(0, len(schema.definitions), _AT_ONCE):
        together = schema.definitions[start : start + _AT_ONCE]
        if _refused(connection, [Definition(";\n".join(one.sql for one in together), True)]):
            refused |= _refused(connection, together)
    # One may need another that comes later, as a view does another view.
    while len(again := _refused(connection, refused)) < len(refused):
        refused = again
    if any(definition.needed for definition in refused):
        first = next(iter(refused))
        raise GqtError(
            f"cannot make the planning copy: {refused[first]}",
            hint=f"in: {first.sql[:200]}\n"
            "an extension that only a superuser may create must be in the database template1",
        )


def _refused(connection: Connection, definitions: Collection[Definition]) -> dict[Definition, str]:
    """Run each, and give the server's reason for those that it refuses."""
    refused = {}
    for definition in definitions:
        try:
            with refusals():
                connection.execute(definition.sql)
        except StatementError as error:
            refused[definition] = error.cause
    return refused


def _tables(connection: Connection, relations: Sequence[Relation]) -> Catalog:
    kinds = {kind for (kind,) in connection.execute(_FEW_VALUED_TYPES)}
    few = {r.name: [name for name, kind in r.columns.items() if kind in kinds] for r in relations}
    tables = as_catalog(relations, "")
    return {name: replace(table, few_valued=few[name]) for name, table in tables.items()}


def _second_attempts(plan: Plan) -> Iterator[dict[str, str]]:
    """Forbidding what the plan does not do would give no better one."""
    nodes = list(walk(plan.physical))
    if any(node.get("access") == "index_walk" for node in nodes):
        yield _NO_WALK
    if any(node["node"] == "Sort" for node in nodes):
        yield _NO_SORT


def _harm(plan: Plan) -> tuple[int, int]:
    """The statement's own whole reads, and its sorts."""
    own = [scan for scan in scans(plan.physical) if not scan.get("for")]
    whole_reads = sum(scan.get("access") in WHOLE_READS for scan in own)
    return whole_reads, sum(node["node"] == "Sort" for node in walk(plan.physical))


def _quoted(connection: Connection, name: str) -> str:
    [(quoted,)] = connection.execute("SELECT quote_ident($1)", [name])
    return str(quoted)
