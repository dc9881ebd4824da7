"""Seeds, generated rows and data files into a graph."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from gqt import Batches, Location, Record
from gqt.errors import suggest
from gqt_engines.common import jsonl_records
from gqt_engines.common.arrow import read_file, time_as_written
from gqt_engines.graph.compute.arrays import Array, Table, arrow_schema, arrow_type, flat
from gqt_engines.graph.language.expr import DST, ID, SRC
from gqt_engines.graph.language.schema import Entity, Schema
from gqt_engines.graph.language.types import STRING, Type
from gqt_engines.graph.language.values import Unfit, stored
from gqt_engines.graph.storage.constraints import commit_checked
from gqt_engines.graph.storage.draft import Draft, Violation
from gqt_engines.graph.storage.store import Store


def load_batches(store: Store, batches: Batches, mode: str, *, fixture: bool = False) -> None:
    """One commit for each batch. `replace` empties a table in the first batch that has it."""
    replaced: set[str] = set()
    for batch in batches:
        draft = Draft(store)
        for entity, records in _by_type(batch, store.schema):
            if mode == "replace" and entity.table not in replaced:
                replaced.add(entity.table)
                draft.remove(entity, flat(draft.rows(entity, [])[ID]))
            places = [record.at for record in records]
            draft.add(entity, _from_records(entity, records), places, upsert=mode == "upsert")
        commit_checked(draft, fixture=fixture)


def load_files(store: Store, files: Mapping[str, Path]) -> None:
    """One commit for all of them. An edge's file has `from` and `to`; any may have `@id`."""
    try:
        _load_files(store, files, by_line=False)
    except Violation:
        # Finding the line of each row of a CSV file is slow, so it waits until one is needed.
        _load_files(store, files, by_line=True)


def _load_files(store: Store, files: Mapping[str, Path], *, by_line: bool) -> None:
    entities = {**store.schema.edges, **store.schema.nodes}
    draft = Draft(store)
    for name, path in sorted(files.items()):
        if name not in entities:
            cause = f"the schema has no node or edge type `{name}`"
            raise Violation(cause, Location(path), suggest(name, entities))
        entity = entities[name]
        if path.suffix.lower() == ".jsonl":
            records = [_with_identity(entity, record) for record in jsonl_records(path)]
            places = [record.at for record in records]
            draft.add(entity, _from_records(entity, records), places, upsert=False)
        else:
            draft.add(entity, *_from_file(entity, path, by_line=by_line), upsert=False)
    commit_checked(draft, fixture=True)


def _by_type(batch: Sequence[Record], schema: Schema) -> Iterator[tuple[Entity, list[Record]]]:
    groups: dict[tuple[str, bool], list[Record]] = {}
    for record in batch:
        groups.setdefault((record.table, record.ends is not None), []).append(record)
    for (name, is_edge), records in groups.items():
        entity = schema.edge(name) if is_edge else schema.nodes.get(name)
        if entity is None:
            hint = suggest(name, schema.edges if is_edge else schema.nodes)
            if not is_edge and schema.edge(name):
                hint = f'write an edge as {{"edge": "{name}", "from": ..., "to": ...}}'
            cause = f"unknown {'edge' if is_edge else 'node'} type '{name}'"
            raise Violation(cause, records[0].at, hint)
        yield entity, records


def _with_identity(entity: Entity, record: Record) -> Record:
    data = dict(record.data)
    ends = (data.pop("from", None), data.pop("to", None)) if entity.ends else None
    return replace(record, id=data.pop("@id", None), ends=ends, data=data)


def _from_records(entity: Entity, records: Sequence[Record]) -> Table:
    for record in records:
        if not record.data.keys() <= entity.properties.keys():
            name = next(name for name in record.data if name not in entity.properties)
            cause = f"type `{entity.name}` has no property `{name}`"
            raise Violation(cause, record.at, suggest(name, entity.properties))
    given = {ID: [record.id for record in records]}
    for side, column in enumerate((SRC, DST) if entity.ends else ()):
        given[column] = [record.ends[side] if record.ends else None for record in records]
    given |= {name: [record.data.get(name) for record in records] for name in entity.properties}
    places = [record.at for record in records]
    return pa.table({name: _column(entity, name, given[name], places) for name in entity.columns})


def _column(entity: Entity, name: str, values: Sequence[Any], places: Sequence[Location]) -> Array:
    kind, cells = entity.columns[name], []
    for value, place in zip(values, places, strict=True):
        try:
            cells.append(stored(value, kind))
        except Unfit as error:
            raise Violation(f"{entity.name}.{name}: {error}", place) from None
    return pa.array(cells, arrow_type(kind))


def _from_file(entity: Entity, path: Path, *, by_line: bool) -> tuple[Table, list[Location]]:
    """The rows, and the place of each."""
    ends = {"from": STRING, "to": STRING} if entity.ends else {}
    columns = {"@id": Type("String", nullable=True), **ends, **entity.properties}
    # In one column Arrow reads times with a zone or times without. A seed may have both.
    is_csv = path.suffix.lower() == ".csv"
    times = [name for name, kind in columns.items() if is_csv and kind.is_a("DateTime")]
    columns |= {name: replace(columns[name], base="String") for name in times}
    fields = (time_as_written(f) if f.name in times else f for f in arrow_schema(columns))
    rows, locate = read_file(path, pa.schema(fields))
    places = [*map(locate, range(len(rows)))] if by_line else [Location(path)] * len(rows)
    for name in times:
        cells = _column(entity, name, rows[name].to_pylist(), places)
        rows = rows.set_column(rows.column_names.index(name), name, cells)
    return rows.rename_columns(list(entity.columns)), places
