"""Claims that hold of a plan, to paste into a case."""

from collections.abc import Iterator
from pathlib import Path

from gqt.claims._claim import parse_claim
from gqt.claims._evidence import Evidence, bracketed
from gqt.errors import GqtError, Location
from gqt.plan import Fact, Plan, join_order, probed_columns, scan_name, walk
from gqt.text import Source


def true_claims(evidence: Evidence) -> list[str]:
    """Claims worth making about this plan. Each has been judged, and holds."""
    holding = []
    for text in dict.fromkeys(() if evidence.plan.opaque else _proposals(evidence.plan)):
        try:
            claim = parse_claim(Source(text, Location(Path())))
        except GqtError:
            continue
        if claim.judge(evidence) is None:
            holding.append(text)
    return holding


def _proposals(plan: Plan) -> Iterator[str]:
    order = join_order(plan.physical)
    for scan in order:
        subject = f"scan {scan_name(scan)}:"
        if scan.get("access") == "index_probe":
            for column in probed_columns(scan):
                spelled = column if column.isidentifier() else f'"{column}"'
                yield f"{subject} access index_probe {spelled}"
        else:
            yield f"{subject} access {scan.get('access')}"
        yield f"{subject} covering"
        yield f"{subject} columns {bracketed(scan.get('projection') or ())}"
    for node in walk(plan.physical):
        if node["node"] == "Expand":
            yield f"expand ${node.get('src')} ${node.get('dst')}: mode {node.get('mode')}"
        elif node["node"] == "HashJoin" and Fact.GRAPH in plan.shows:
            yield f"hash join ${node.get('binding')}"
    names = [scan.get("binding") or scan_name(scan) for scan in order]
    if len(names) > 1 and Fact.GRAPH not in plan.shows:
        yield f"join order {bracketed(names)}"
        yield from (
            f"join {names[0]} {names[1]}: {way}" for way in ("hash", "merge", "nested_loop")
        )
    yield from ("no full scan", "no sort")
