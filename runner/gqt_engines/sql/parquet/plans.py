"""The parts of a plan that DataFusion and Spark spell alike."""

from collections.abc import Iterable
from dataclasses import replace

from gqt import Fact, Plan
from gqt.plan import Node, Predicate, Pruning, scans
from gqt_engines.sql import without_clock

SHOWS = frozenset({Fact.ACCESS, Fact.COLUMNS, Fact.FILTERS, Fact.JOINS, Fact.SORTS, Fact.PRUNING})

_MIRRORED = {"left": "right", "right": "left", "semi": "right semi", "anti": "right anti"}
_MIRRORED |= {after: before for before, after in _MIRRORED.items()}


def predicate(text: str, reads: Iterable[tuple[str | None, str]]) -> Predicate:
    """One conjunct, with the binding and name of each column in it."""
    columns = dict.fromkeys(reads)
    return {
        "kind": "sql",
        "text": text,
        "reads": [{"binding": binding, "property": name} for binding, name in columns],
    }


def pruning(read: int | None, planned: Iterable[str], running: Iterable[str]) -> Pruning:
    """From the columns that prune when planning and when running. The driver adds the total."""
    late = set(running)
    found: Pruning = {} if read is None else {"read": read}
    found["by"] = sorted(late.union(planned))
    return found | {"while_running": sorted(late)} if late else found


def probe_first(join: Node) -> None:
    """Turn a join that builds on its left input round, since plans give the probing side first."""
    join["inputs"][:2] = join["inputs"][1::-1]
    join["join_type"] = _MIRRORED.get(join["join_type"], join["join_type"])


def without_todays_values(plan: Plan, written: str) -> Plan:
    plan = replace(plan, document=without_clock(plan.document, written))
    for scan in scans(plan.physical):
        # Tomorrow, other partitions would match.
        if "pruning" in scan and "<clock>" in scan.get("partition_filter", ""):
            scan["pruning"].pop("read", None)
    return plan
