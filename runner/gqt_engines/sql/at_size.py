"""A session on a database that is planned at production's size, and so can run nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gqt import GqtError, Plan, Result, Statement
from gqt.engine import (
    AtSize,
    Cancelling,
    Capabilities,
    Catalog,
    Cataloging,
    Restarting,
    SizeReporting,
    Versioning,
)
from gqt.errors import listing
from gqt.plan import conjuncts, scans, walk
from gqt.statistics import IndexStatistics, TableStatistics
from gqt_engines.sql.dialect import Dialect
from gqt_engines.sql.script import first_word

FEW_VALUES = 50
"""An index narrows little by a column that has no more."""

_PLANNED = (
    "SELECT",
    "WITH",
    "VALUES",
    "TABLE",
    "(",
    "INSERT",
    "REPLACE",
    "UPDATE",
    "DELETE",
    "MERGE",
)


@dataclass(slots=True)
class Sizing:
    """What came of giving a schema its statistics. It is kept as JSON beside the database."""

    table_rows: dict[str, int] = field(default_factory=dict)
    """By the names that scans have. A table whose size is a guess is not here."""
    masked: dict[str, list[str]] = field(default_factory=dict)
    """By table, the columns whose values the file leaves out."""
    few_valued: dict[str, list[str]] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    guessed: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    unfit: list[str] = field(default_factory=list)

    def notes(self) -> list[str]:
        named = {
            "sizes are estimated for what the statistics lack": self.guessed,
            "statistics are ignored for what the schema lacks": self.ignored,
            "values are ignored that do not fit the schema's type": self.unfit,
        }
        return [f"{what}: {listing(sorted(set(names)))}" for what, names in named.items() if names]

    def match_indexes(
        self, table: TableStatistics, definitions: Mapping[str, str]
    ) -> dict[str, IndexStatistics]:
        """By definition, so that a renamed index keeps its size and a redefined one does not."""
        theirs = table.get("indexes", {})
        by_definition = {index["definition"]: index for index in theirs.values()}
        self.guessed += [name for name, one in definitions.items() if one not in by_definition]
        self.ignored += [
            n for n, one in theirs.items() if one["definition"] not in definitions.values()
        ]
        return {
            name: by_definition[one] for name, one in definitions.items() if one in by_definition
        }

    def described(self, catalog: Catalog) -> Catalog:
        return {
            name: replace(
                table,
                rows=self.table_rows.get(name),
                few_valued=[*table.few_valued, *self.few_valued.get(name, ())],
            )
            for name, table in catalog.items()
        }

    def of(self, plan: Plan, *, scaled: bool = False) -> AtSize:
        costs = (node.get("estimate", {}).get("cost") for node in walk(plan.physical))
        read = {scan.get("table") for scan in scans(plan.physical)}
        return AtSize(
            next((cost for cost in costs if isinstance(cost, int | float)), None),
            {name: rows for name, rows in self.table_rows.items() if name in read},
            list(dict.fromkeys(_compared_with_literals(plan, self.masked))),
            scaled,
        )


def _compared_with_literals(plan: Plan, masked: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for scan in scans(plan.physical):
        table = scan.get("table") or ""
        for test in conjuncts(scan.get("filter")):
            reads = test.get("reads", [])
            of_one_column = len({(read["binding"], read["property"]) for read in reads}) == 1
            if of_one_column and not test.get("text", "").upper().endswith(" NULL"):
                column = reads[0]["property"]
                yield from [f"{table}.{column}"] if column in masked.get(table, ()) else []


class SessionAtSize:
    capabilities = Capabilities(Cancelling, Cataloging, Restarting, SizeReporting, Versioning)

    def __init__(self, dialect: Dialect, sizing: Sizing, version: str, *, scaled: bool) -> None:
        self._dialect, self._sizing, self._version, self._scaled = dialect, sizing, version, scaled

    def run(self, statement: Statement) -> Result:
        if first_word(statement.text) not in _PLANNED:
            raise GqtError(
                "under `statistics` or `scale` nothing is run, and this statement has no plan",
                hint="change the schema under `--- setup`, which comes before the statistics",
            )
        planned = Statement(statement.text, statement.params, execute=False)
        result = self._dialect.read(planned, indexes=True)
        at_size = self._sizing.of(result.plan, scaled=self._scaled) if result.plan else None
        return replace(result, at_size=at_size)

    def size_notes(self) -> list[str]:
        return self._sizing.notes()

    def engine_version(self) -> str:
        return self._version

    def catalog(self) -> Catalog:
        # Advice on a small table is to fill the fixture, which would change nothing here.
        return {name: replace(table, advice="") for name, table in self._dialect.catalog().items()}

    def cancel(self) -> None:
        self._dialect.cancel()

    def restart(self) -> None:
        self._dialect.reconnect()

    def close(self) -> None:
        self._dialect.close()
