"""Claims about joins and sorts, on any engine."""

from itertools import pairwise, product

from gqt.claims._evidence import CannotJudge, Evidence, Refuted, bracketed, every, guess
from gqt.claims._forms import form
from gqt.errors import listing
from gqt.plan import (
    JOIN_METHODS,
    Fact,
    Node,
    join_order,
    label,
    meeting_point,
    scan_name,
    scans,
    table_name,
    walk,
)


def _named(evidence: Evidence, name: str) -> list[Node]:
    """The scans that have this alias or, failing that, this table."""
    root = evidence.plan.physical
    joined = [scan for scan in scans(root) if "for" not in scan]
    found = [scan for scan in joined if scan.get("binding") == name]
    found = found or [scan for scan in joined if table_name(scan.get("table") or "") == name]
    if found:
        return found
    if evidence.mentions(name) and (unnamed := [s for s in scans(root) if not s.get("binding")]):
        raise CannotJudge(f"the plan does not say which scan is `{name}`", unnamed)
    evidence.need_every_read()
    names = [scan.get("binding") or scan_name(scan) for scan in scans(root)]
    notes = [f"the query reads {listing(map(scan_name, scans(root)))}", guess(name, names)]
    raise Refuted(f"no scan of {name}", notes=notes)


def _joins(node: Node) -> bool:
    return "Join" in node["node"] or node.get("access") == "id_lookup"


def joins_of(evidence: Evidence, one: str, other: str) -> list[Node]:
    """The joins that bring a scan of the one together with a scan of the other."""
    pairs = product(_named(evidence, one), _named(evidence, other))
    points = [meeting_point(evidence.plan.physical, a, b) for a, b in pairs if a is not b]
    return [node for node in points if _joins(node)]


@form(
    "join <one:name> <other:name>~:~<method:hash|merge|nested_loop>", "join c o: hash", Fact.JOINS
)
def join_method(evidence: Evidence, one: str, other: str, method: str) -> None:
    def wrong(node: Node) -> str | None:
        found = JOIN_METHODS.get(node["node"]) or node.get("access") or node["node"]
        return None if found == method else f"join {one} {other}: {found}"

    every(joins_of(evidence, one, other), f"join of {one} and {other}", wrong)


@form("join order~[~<names:names>~]", "join order [c, o]", Fact.JOINS)
def joined_in_order(evidence: Evidence, names: list[str]) -> None:
    root = evidence.plan.physical
    listed = []
    for name in names:
        found = _named(evidence, name)
        if len(found) > 1:
            raise CannotJudge(f"`{name}` is read {len(found)} times", found)
        listed += found
    if len({id(scan) for scan in listed}) < max(len(names), 2):
        raise Refuted("an order needs two or more different tables")
    for (name, one), (next_name, other) in pairwise(zip(names, listed, strict=True)):
        if not _joins(meeting_point(root, one, other)):
            raise Refuted(f"no join of {name} and {next_name}", [one, other])
    name_of = {id(scan): name for name, scan in zip(names, listed, strict=True)}
    order = [name_of[id(scan)] for scan in join_order(root) if id(scan) in name_of]
    if order != names:
        raise Refuted(f"join order {bracketed(order)}", listed)


@form("no sort", "no sort", Fact.SORTS)
def no_sort(evidence: Evidence) -> None:
    sorts = [n for n in walk(evidence.plan.physical) if n["node"] == "Sort" or n.get("sorts")]
    if sorts:
        raise Refuted(listing(map(label, sorts), 5), sorts)
