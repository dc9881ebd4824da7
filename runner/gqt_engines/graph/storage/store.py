"""Commits to a graph's tables.

Lance versions each table by itself. `graph.json` says which versions make up the graph, and is
replaced last, so a write that stops half-way is never seen.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import pyarrow as pa

from gqt import GqtError, Location
from gqt.text import parse_json, read_text
from gqt_engines.graph.compute.arrays import Array, Table, arrow_schema
from gqt_engines.graph.compute.lance_filter import id_filters
from gqt_engines.graph.language.expr import ID
from gqt_engines.graph.language.schema import Entity, Schema
from gqt_engines.graph.storage.view import View, table_path
from gqt_engines.lance import Dataset, failing_as, library, open_table

_MANIFEST = "graph.json"


class Store:
    def __init__(self, folder: Path, schema: Schema) -> None:
        self.folder = folder
        self.schema = schema
        manifest = parse_json(read_text(folder / _MANIFEST), Location(folder / _MANIFEST))
        self.view = View(folder, schema, manifest["versions"])
        self.ids_made: int = manifest["ids_made"]
        """How many rows without a key have been given an id."""
        self.legacy: bool = manifest["legacy"]

    @classmethod
    def create(cls, folder: Path, schema: Schema, *, legacy: bool) -> "Store":
        versions = {}
        for table, entity in schema.tables.items():
            with failing_as(GqtError, f"cannot create the table `{entity.name}`"):
                versions[table] = (
                    library()
                    .write_dataset(
                        arrow_schema(entity.columns).empty_table(),
                        table_path(folder, entity),
                        data_storage_version="legacy" if legacy else None,
                    )
                    .version
                )
        _write_manifest(folder, versions, 0, legacy)
        return cls(folder, schema)

    def writable(self, entity: Entity) -> Dataset:
        """A handle of its own on the graph's version of a table, made the table's latest."""
        dataset = open_table(table_path(self.folder, entity), self.view.versions[entity.table])
        # Lance commits on top of the latest version, which a write that failed may have left.
        if dataset.latest_version != dataset.version:
            dataset.restore()
        return dataset

    def commit(self, changes: Iterable[tuple[Entity, Array, Table]], ids_made: int) -> None:
        """For each type, delete the rows with some ids and then add some rows."""
        versions = {}
        for entity, removed, added in changes:
            if len(removed) or len(added):
                with failing_as(GqtError, f"cannot write the table `{entity.name}`"):
                    versions[entity.table] = _write(self.writable(entity), removed, added)
        self.ids_made = ids_made
        self.publish(versions)

    def publish(self, versions: Mapping[str, int]) -> None:
        """Make these versions of some tables the graph's."""
        every = {**self.view.versions, **versions}
        if every != self.view.versions:
            _write_manifest(self.folder, every, self.ids_made, self.legacy)
            self.view = View(self.folder, self.schema, every)


def _write(dataset: Dataset, removed: Array, added: Table) -> int:
    for where in id_filters(ID, removed):
        dataset.delete(where)
    if len(added):
        dataset.insert(pa.table(added.columns, schema=dataset.schema))
    return int(dataset.version)


def _write_manifest(folder: Path, versions: Mapping[str, int], ids_made: int, legacy: bool) -> None:
    # A private copy's manifest is a hard link to the fixture's, so it must not be written in place.
    fresh = folder / f"{_MANIFEST}.new"
    manifest = {"versions": versions, "ids_made": ids_made, "legacy": legacy}
    fresh.write_text(json.dumps(manifest), encoding="utf-8")
    fresh.replace(folder / _MANIFEST)
