"""The indexes that a schema asks for, and the index statements on a graph's tables."""

from gqt import GqtError, Result
from gqt_engines.graph.language.schema import Entity
from gqt_engines.graph.storage.store import Store
from gqt_engines.graph.storage.view import table_path
from gqt_engines.lance import (
    Dataset,
    IndexStatement,
    apply_index_statement,
    failing_as,
    find,
    open_table,
    quote_column,
)


def implied_columns(entity: Entity) -> list[str]:
    """The columns that are indexed for what they are, without an `@index`."""
    system = [name for name in entity.columns if name not in entity.properties]
    return system + list(entity.key if len(entity.key) == 1 else ())


def build_indexes(store: Store) -> None:
    """An empty table gets none. Later writes neither build an index nor extend one."""
    versions = {}
    for table, entity in store.schema.tables.items():
        if not store.view.row_count(table):
            continue
        asked = [rule.columns for rule in entity.rules_of("index") if not entity.ends]
        single = [columns[0] for columns in asked if len(columns) == 1]
        dataset = store.writable(entity)
        for column in dict.fromkeys(implied_columns(entity) + single):
            with failing_as(GqtError, f"cannot index `{entity.name}.{column}`"):
                _build(dataset, entity, column)
        versions[table] = dataset.version
    store.publish(versions)


def _build(dataset: Dataset, entity: Entity, column: str) -> None:
    kind = entity.columns[column]
    if kind.dimensions:
        if dataset.count_rows(f"{quote_column(column)} IS NOT NULL"):
            dataset.create_index(column, "IVF_FLAT", num_partitions=1, metric="l2")
    elif kind.scalar:
        text = kind.base == "String" and not kind.domain and column in entity.properties
        dataset.create_scalar_index(column, "INVERTED" if text else "BTREE")


def maintain(store: Store, statement: IndexStatement, *, may_write: bool) -> Result:
    """Run an index statement on the table of the type that it names."""
    # As in a mutation, a name that is both a node's and an edge's means the node.
    entities = {**store.schema.edges, **store.schema.nodes}
    entity = entities[find(statement.table, entities, "the schema has no type")]
    path = table_path(store.folder, entity)
    writes = statement.writes and may_write
    if writes:
        store.writable(entity)
    result = apply_index_statement(statement, {entity.name: path}, may_write=may_write)
    if writes:
        store.publish({entity.table: open_table(path).version})
    return result
