"""What `information_schema` says of a connection's database."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from gqt.engine import Index, Table
from gqt_engines.mysql.driver import Connection, ask, flavour_on
from gqt_engines.mysql.flavours import MYSQL
from gqt_engines.mysql.text import NAME, unquoted
from gqt_engines.sql import ForeignKey

# Below about this many rows, reading a table whole may cost no more than a probe.
_FEW_ROWS = 500
_HERE = "FROM information_schema.{} WHERE {}_schema = DATABASE()"
_TABLES = f"""SELECT table_name, table_rows, engine {_HERE.format("tables", "table")}
    AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"""
_COLUMNS = f"""SELECT table_name, column_name, data_type, column_type, collation_name,
    is_nullable, extra {_HERE.format("columns", "table")} ORDER BY ordinal_position"""
_INDEXES = f"""SELECT table_name, index_name, non_unique, column_name, {{}}
    {_HERE.format("statistics", "table")} ORDER BY seq_in_index"""
_PARTITIONS = f"""SELECT table_name, partition_expression, subpartition_expression
    {_HERE.format("partitions", "table")} AND partition_name IS NOT NULL"""
_KEY_COLUMNS = f"""SELECT table_name, constraint_name, referenced_table_name, column_name,
    referenced_column_name {_HERE.format("key_column_usage", "table")}
    AND referenced_table_schema = DATABASE() ORDER BY ordinal_position"""
_KEY_RULES = f"""SELECT table_name, constraint_name, delete_rule, update_rule
    {_HERE.format("referential_constraints", "constraint")}"""
_VIEWS = f"SELECT table_name, view_definition {_HERE.format('views', 'table')}"
_TRIGGERS = f"SELECT event_object_table, event_manipulation {_HERE.format('triggers', 'trigger')}"
_FUNCTIONS = (
    f"SELECT routine_name {_HERE.format('routines', 'routine')} AND routine_type = 'FUNCTION'"
)


@dataclass(frozen=True, slots=True)
class ColumnDefinition:
    kind: str
    """`varchar`."""
    full_type: str
    """`varchar(50)`."""
    collation: str | None
    """None unless it holds text."""
    nullable: bool
    generated: bool

    @property
    def few_valued(self) -> bool:
        return self.kind == "enum" or self.full_type in ("tinyint(1)", "bit(1)")


@dataclass(slots=True)
class Relation:
    name: str
    rows: int
    """As the statistics have it."""
    storage: str
    columns: dict[str, ColumnDefinition] = field(default_factory=dict)
    indexes: dict[str, list[str]] = field(default_factory=dict)
    """The keys of each: names of columns, and the text of expressions."""
    unique: set[str] = field(default_factory=set)
    partitions: int = 0
    partitioned_by: Sequence[str] = ()
    triggers: set[str] = field(default_factory=set)
    """The verbs that set one off."""


@dataclass(frozen=True, slots=True)
class Schema:
    database: str
    relations: Mapping[str, Relation]
    foreign_keys: Sequence[ForeignKey]
    views: Mapping[str, str]
    """The query of each, as the server has rewritten it."""
    functions: Collection[str]

    def referring_to(self, table: str) -> list[ForeignKey]:
        return [key for key in self.foreign_keys if key.parent == table]


class SchemaCatalog(dict[str, Table]):
    """A catalog that keeps what it was made from."""

    def __init__(self, schema: Schema, remedy: str) -> None:
        """`remedy` says what to do about a table that is too small to be probed, if any can be."""
        super().__init__(
            (name, _table(relation, schema, remedy)) for name, relation in schema.relations.items()
        )
        self.schema = schema


def read_schema(connection: Connection) -> Schema:
    [(database,)] = ask(connection, "SELECT DATABASE()")
    relations = {
        name: Relation(name, rows or 0, storage or "")
        for name, rows, storage in sorted(ask(connection, _TABLES))
    }

    def about_tables(query: str) -> list[tuple[Relation, tuple]]:  # type: ignore[type-arg]
        return [(relations[r[0]], r[1:]) for r in ask(connection, query) if r[0] in relations]

    for table, (name, kind, full_type, collation, nullable, extra) in about_tables(_COLUMNS):
        generated = bool(re.search("(VIRTUAL|STORED) GENERATED", extra or ""))
        table.columns[name] = ColumnDefinition(
            kind, full_type, collation, nullable == "YES", generated
        )
    has_expressions = flavour_on(connection) is MYSQL
    indexes = _INDEXES.format("expression" if has_expressions else "NULL")
    for table, (index, repeats, column, expression) in about_tables(indexes):
        table.indexes.setdefault(index, []).append(column or _spelled(expression))
        if not int(repeats):
            table.unique.add(index)
    for table, expressions in about_tables(_PARTITIONS):
        named = map(unquoted, re.findall(NAME, " ".join(filter(None, expressions))))
        table.partitions += 1
        # `PARTITION BY KEY ()` names no column, and means the primary key.
        table.partitioned_by = list(dict.fromkeys(named)) or table.indexes.get("PRIMARY", [])
    for table, (verb,) in about_tables(_TRIGGERS):
        table.triggers.add(verb)
    views = {name: query or "" for name, query in ask(connection, _VIEWS)}
    functions = {name.lower() for (name,) in ask(connection, _FUNCTIONS)}
    return Schema(database or "", relations, _foreign_keys(connection, relations), views, functions)


def _spelled(expression: str) -> str:
    """The server gives it escaped once more, and with a character set on each string."""
    plain = re.sub(r"\b_\w+(?=')", "", re.sub(r"\\(.)", r"\1", expression))
    return plain.replace("`", "")


def _foreign_keys(connection: Connection, relations: Mapping[str, Relation]) -> list[ForeignKey]:
    pairs: defaultdict[tuple[str, str, str], list[tuple[str, str]]] = defaultdict(list)
    for table, name, parent, column, referred in ask(connection, _KEY_COLUMNS):
        pairs[table, name, parent].append((column, referred))
    rules = {row[:2]: row[2:] for row in ask(connection, _KEY_RULES)} if pairs else {}
    keys = []
    for (table, name, parent), both in sorted(pairs.items()):
        columns, referred = map(list, zip(*both, strict=True))
        indexes = relations[table].indexes.items()
        serving = [(index, columns) for index, its in indexes if its[: len(columns)] == columns]
        on_delete, on_update = rules.get((table, name), ("RESTRICT", "RESTRICT"))
        keys.append(ForeignKey(table, columns, parent, referred, on_delete, on_update, serving))
    return keys


def _table(relation: Relation, schema: Schema, remedy: str) -> Table:
    # InnoDB refuses to drop the index of a foreign key.
    own = [key.indexes for key in schema.foreign_keys if key.table == relation.name]
    implied = relation.unique | {serving[0][0] for serving in own if len(serving) == 1}
    indexes = [
        Index(name, keys, name in implied) for name, keys in sorted(relation.indexes.items())
    ]
    advice = ""
    if remedy and indexes and relation.rows < _FEW_ROWS:
        advice = (
            f"{relation.name} has only about {relation.rows} row{'s' * (relation.rows != 1)}, and "
            f"so small a table may be read whole even where an index fits: {remedy}"
        )
    few_valued = [name for name, column in relation.columns.items() if column.few_valued]
    return Table(list(relation.columns), indexes, advice, few_valued)
