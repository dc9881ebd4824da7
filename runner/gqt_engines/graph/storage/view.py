"""The tables of a graph at one set of versions."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from gqt import GqtError
from gqt_engines.graph.compute.arrays import Table
from gqt_engines.graph.language.schema import Entity, Schema
from gqt_engines.lance import (
    Dataset,
    IndexFact,
    Meter,
    failing_as,
    index_facts,
    open_table,
    scanner,
)

T = TypeVar("T")


def table_path(folder: Path, entity: Entity) -> Path:
    return folder / ("edges" if entity.ends else "nodes") / f"{entity.name}.lance"


@dataclass(frozen=True)
class View:
    """Tables are named as plans name them, `node:Person`, and opened when they are first needed."""

    folder: Path
    schema: Schema
    versions: Mapping[str, int]
    indexes: bool = True
    """False hides every index, from the planner and from Lance."""
    meter: Meter | None = None
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something that follows from these versions, made once. A failure is not kept."""
        if key not in self._kept:
            self._kept[key] = make()
        made: T = self._kept[key]
        return made

    def dataset(self, table: str) -> Dataset:
        def opened() -> Dataset:
            path = table_path(self.folder, self.schema.tables[table])
            return (self.meter.open if self.meter else open_table)(path, self.versions[table])

        return self.keep(("dataset", table), opened)

    def facts(self, table: str) -> list[IndexFact]:
        if not self.indexes:
            return []
        return self.keep(("facts", table), lambda: index_facts(self.dataset(table)))

    def row_count(self, table: str) -> int:
        return self.keep(("rows", table), lambda: int(self.dataset(table).count_rows()))

    def read(
        self,
        table: str,
        columns: Sequence[str],
        where: str | None = None,
        *,
        indexes: bool = True,
        **options: Any,
    ) -> Table:
        if self.meter:
            options["scan_stats_callback"] = self.meter.scanned
        dataset, indexes = self.dataset(table), indexes and self.indexes
        with failing_as(GqtError, f"cannot read the table `{self.schema.tables[table].name}`"):
            return scanner(dataset, columns, where or None, indexes=indexes, **options).to_table()
