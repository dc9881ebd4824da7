"""How a table scan reaches its rows. An index that Lance can use is probed, however unselective."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from gqt_engines.graph.compute.lance_filter import lance_filter
from gqt_engines.graph.language.values import NOW
from gqt_engines.graph.planner.context import Context
from gqt_engines.graph.planner.memo import Candidate, Group, Memo
from gqt_engines.graph.planner.nodes import Scan
from gqt_engines.graph.planner.rules import key_to_id
from gqt_engines.lance import decide_access

_PASS = ("scan_access",)


def scan_access(group: Group, memo: Memo) -> Iterator[Candidate]:
    scan, context = group.expression, memo.context
    if not isinstance(scan, Scan) or scan.inputs:
        return
    if scan.ranked or scan.searches:
        kind = scan.ranked.call.op if scan.ranked else "search"
        reason = {"nearest": "nearest", "bm25": "full_text", "search": "search_filter"}[kind]
        yield Candidate("runtime", "scan_access", at_run_time(scan, reason), (), None, _PASS)
        return
    rows = context.view.row_count(scan.table)
    yield Candidate("sequential", "implement", replace(scan, access="sequential"), (), rows, _PASS)
    narrowed = key_to_id.narrowed(scan, context)
    asked = _as_lance_would(narrowed, context)
    if narrowed is not scan:
        name = "index_probe" if asked.access == "index_probe" else "narrowed"
        yield Candidate(name, "key_to_id", asked, (), 0, ("key_to_id", *_PASS))
    elif asked.access == "index_probe":
        yield Candidate("index_probe", "scan_access", asked, (), 0, _PASS)


def at_run_time(scan: Scan, reason: str) -> Scan:
    """For a scan whose whole filter is not known until the plan runs."""
    return replace(scan, access="runtime", companions={"reason": reason})


def _as_lance_would(scan: Scan, context: Context) -> Scan:
    view = context.view
    render = partial(lance_filter, scan.filter, context.values) if scan.filter else None
    dataset, facts = view.dataset(scan.table), view.facts(scan.table)
    fields = dict(decide_access(dataset, facts, scan.projection, render).fields)
    if any(part.name == NOW for conjunct in scan.filter for part in conjunct.walk()):
        # Lance prints the clock's value, which would make every run's plan another.
        fields = json.loads(json.dumps(fields).replace(str(context.values[NOW]), "now()"))
    return replace(scan, access=str(fields.pop("access")), companions=fields)
