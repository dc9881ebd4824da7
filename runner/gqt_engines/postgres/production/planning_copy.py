"""The guard's planning copy under statistics, in a cluster of ours.

A test's values are not production's, so they must not decide whether an index is used. Plans
still come from the schema as if it were large. A second database, which has the statistics, says
how large each table is and how many rows a probe finds.
"""

from contextlib import ExitStack, suppress

from gqt import Plan, StatementError
from gqt.engine import Catalog
from gqt.plan import Node, probe_leaves, scans
from gqt.statistics import Statistics
from gqt_engines.postgres.address import Address
from gqt_engines.postgres.cluster import throwaway
from gqt_engines.postgres.cursors import json_answer, refusals
from gqt_engines.postgres.planning_copy import PlanningCopies, PostgresCopy, database_with
from gqt_engines.postgres.production.loading import load_statistics
from gqt_engines.postgres.schema_dump import SchemaDump
from gqt_engines.sql import FEW_VALUES, quote_name
from gqt_engines.sql.throwaway import run_id


class CopyAtSize(PostgresCopy):
    def __init__(
        self, address: Address, schema: SchemaDump, copies: PlanningCopies, statistics: Statistics
    ) -> None:
        super().__init__(address, schema, copies)
        self._statistics = statistics

    def explain(self, statement: str) -> Plan:
        plan = super().explain(statement)
        for scan in scans(plan.physical):
            if self._finds_few_rows(scan):
                scan["narrow"] = True
        return plan

    def catalog(self) -> Catalog:
        tables = super().catalog()
        return self._sizing.described(tables)

    def _server(self, resources: ExitStack) -> Address:
        address = Address(resources.enter_context(throwaway(run_id())))
        self._at_size = database_with(self._schema, address, resources)
        self._sizing = load_statistics(self._at_size, self._statistics)
        return address

    def _finds_few_rows(self, scan: Node) -> bool:
        """A value may be rare in a column that has few, such as the status `pending`."""
        table, searches = scan.get("table") or "", [one["search"] for one in probe_leaves(scan)]
        rows = self._sizing.table_rows.get(table)
        if not (rows and searches) or scan.get("for"):
            return False
        relation = next(one for one in self._relations if one.name == table)
        alias = quote_name(scan.get("binding") or relation.relname)
        joiner = " OR " if (scan["index_query"] or {}).get("kind") == "or" else " AND "
        query = (
            f"SELECT FROM {relation.sql} {alias} WHERE {joiner.join(f'({s})' for s in searches)}"
        )
        # A search by another table's column is refused.
        with suppress(StatementError), refusals():
            [answer] = json_answer(self._at_size.cursor(), f"EXPLAIN (FORMAT JSON) {query}")
            return bool(answer["Plan"]["Plan Rows"] < rows / FEW_VALUES)
        return False
