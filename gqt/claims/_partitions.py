"""Claims about partitions: which of a table's are read, and how rows move between a query's."""

from gqt.claims._evidence import CannotJudge, Evidence, Refuted, every
from gqt.claims._forms import form
from gqt.claims._joins import joins_of
from gqt.claims._scans import SCAN, check_columns, each_scan
from gqt.errors import listing
from gqt.plan import Fact, Node, label, scan_name, walk

_WHOLE = "not partitioned"


@form(SCAN + "partitions~<=~<ceiling:number>", "scan events: partitions <= 2", Fact.PRUNING)
def partitions(evidence: Evidence, table: str, binding: str | None, ceiling: int) -> None:
    def wrong(scan: Node) -> str | None:
        if "pruning" not in scan:
            return _WHOLE
        pruning = scan["pruning"]
        most = pruning.get("read", pruning.get("of"))
        if most is not None and most <= ceiling:
            return None
        if "read" in pruning and not pruning.get("while_running"):
            return _pruning_text(scan)
        cause = f"the plan does not say how many partitions of {scan_name(scan)} are read"
        notes = [f"it is {_pruned_text(scan)}", "claim `pruned by COLUMN` or `rows scanned <= N`"]
        raise CannotJudge(cause, [scan], notes)

    each_scan(evidence.select(evidence.plan.physical, table, binding), wrong)


@form(SCAN + "pruned by <column:name>", "scan events: pruned by day", Fact.PRUNING)
def pruned_by(evidence: Evidence, table: str, binding: str | None, column: str) -> None:
    def wrong(scan: Node) -> str | None:
        if "pruning" not in scan:
            return _WHOLE
        if "by" not in scan["pruning"]:
            raise CannotJudge(f"the plan does not say what prunes {scan_name(scan)}", [scan])
        return None if column in scan["pruning"]["by"] else _pruning_text(scan)

    selected = evidence.select(evidence.plan.physical, table, binding)
    check_columns(evidence, table, [column])
    each_scan(selected, wrong)


def _pruning_text(scan: Node) -> str:
    """`partitions 1 of 4, pruned by day`."""
    counts = [scan["pruning"].get(key) for key in ("read", "of")]
    if counts[0] is None:
        return _pruned_text(scan)
    return (
        f"partitions {' of '.join(str(n) for n in counts if n is not None)}, {_pruned_text(scan)}"
    )


def _pruned_text(scan: Node) -> str:
    pruning = scan["pruning"]
    if "by" not in pruning:
        return "perhaps pruned"
    late = pruning.get("while_running", ())
    columns = [column + " while running" * (column in late) for column in pruning["by"]]
    return f"pruned by {listing(columns)}" if columns else "not pruned"


@form("join <one:name> <other:name>~:~broadcast", "join e u: broadcast", Fact.DISTRIBUTION)
def broadcast(evidence: Evidence, one: str, other: str) -> None:
    every(
        joins_of(evidence, one, other),
        f"join of {one} and {other}",
        lambda join: None if join.get("broadcast") else f"join {one} {other}: no side is broadcast",
    )


@form("shuffles~<=~<ceiling:number>", "shuffles <= 1", Fact.DISTRIBUTION)
def shuffles(evidence: Evidence, ceiling: int) -> None:
    found = [node for node in walk(evidence.plan.physical) if node.get("shuffle")]
    if len(found) > ceiling:
        raise Refuted(f"shuffles = {len(found)}", found)


@form("no unpartitioned window", "no unpartitioned window", Fact.DISTRIBUTION)
def no_unpartitioned_window(evidence: Evidence) -> None:
    if found := [node for node in walk(evidence.plan.physical) if node.get("unpartitioned")]:
        note = "without PARTITION BY, one task gets all of a window's rows"
        raise Refuted(listing(map(label, found), 5), found, [note])
