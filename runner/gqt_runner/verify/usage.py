"""Which of a fixture's indexes the cases use."""

import json
import re
from collections.abc import Iterator

from gqt import Location
from gqt.claims import Evidence
from gqt.engine import Index
from gqt.plan import Node, index_names, probe_leaves, probed_columns, scans, table_name
from gqt_runner.execution import OpenCase, Runner


class Usage:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._used: dict[str, bool] = {}
        """By the line that names an index with its table, fixture and engine."""

    def note(self, run: OpenCase, evidence: Evidence) -> None:
        if evidence.catalog is None:
            return
        read = scans(evidence.plan.physical)
        for table, entry in evidence.catalog().items():
            own = [scan for scan in read if scan.get("table") in (table, None)]
            for index in entry.indexes:
                if not index.implied:
                    what = f"{index.name} on {table_name(table)} ({', '.join(index.columns)})"
                    line = f"{self._fixture(run)}: {what} ({run.started.name})"
                    used = any(_uses(scan, index) for scan in own)
                    self._used[line] = self._used.get(line, False) or used

    def unused(self) -> Iterator[str]:
        return (line for line, used in sorted(self._used.items()) if not used)

    def _fixture(self, run: OpenCase) -> Location:
        case, home = run.case, run.case.path.parent
        if case.fixture is None:
            return Location(case.path)
        return Location(self._runner.project(home).suite(home).fixtures / case.fixture.text)


def _uses(scan: Node, index: Index) -> bool:
    by_search = [name for search in probe_leaves(scan) for name in index_names(search)]
    if named := [*index_names(scan), *by_search]:
        return index.name in named
    if scan.get("access") == "runtime":
        # The index is picked as the plan runs, among those on the columns that it searches by.
        searched = json.dumps({k: v for k, v in scan.items() if k not in ("projection", "inputs")})
        return any(re.search(rf"\b{re.escape(column)}\b", searched) for column in index.columns)
    return not set(index.columns).isdisjoint(probed_columns(scan))
