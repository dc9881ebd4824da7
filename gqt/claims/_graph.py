"""Claims about the operators of a graph plan."""

import json
import re
from collections.abc import Sequence

from gqt.claims._evidence import CannotJudge, Evidence, bracketed, every, field, some
from gqt.claims._forms import form
from gqt.claims._scans import SCAN, each_scan
from gqt.errors import GqtError
from gqt.plan import Fact, Node, scan_name

_MODES = "csr|indexed_scan"
_MEMBER = re.compile(r'\s*(\w+|"(?:[^"\\]|\\["\\])*")\s+(out|in|both)\s*')


def _ran(evidence: Evidence, nodes: Sequence[Node], subject: str, side: str) -> None:
    def wrong(node: Node) -> str | None:
        found = evidence.plan.ran.get(node.get("id", -1))
        if found is None:
            raise CannotJudge(f"the run does not report which side of {subject} ran", [node])
        return None if found == side else f"{subject} ran {found}"

    every(nodes, subject, wrong)


def _members(expand: Node) -> list[tuple[str, str]]:
    return [(one["edge_type"], one["direction"]) for one in field(expand, "edges")["members"]]


def _expands(evidence: Evidence, src: str, dst: str) -> list[Node]:
    return [n for n in evidence.nodes("Expand") if (n.get("src"), n.get("dst")) == (src, dst)]


@form(
    f"expand <src:name> {{<edge:name> }}<dst:name>~:~mode <mode:{_MODES}>{{ ran <ran:{_MODES}>}}",
    "expand $a Knows $b: mode csr",
    Fact.GRAPH,
)
def expand_mode(
    evidence: Evidence, src: str, edge: str | None, dst: str, mode: str, ran: str | None
) -> None:
    nodes = _expands(evidence, src, dst)
    if edge:
        nodes = [n for n in nodes if _members(n)[0][0] == edge and n["edges"]["kind"] == "named"]
    subject = " ".join(filter(None, ["expand", f"${src}", edge, f"${dst}"]))
    every(
        nodes,
        subject,
        lambda n: None if field(n, "mode") == mode else f"{subject}: mode {n['mode']}",
    )
    if ran:
        _ran(evidence, nodes, subject, ran)


def parse_members(text: str | None) -> list[tuple[str, str]]:
    members = []
    for item in text.split(",") if text else ():
        if not (found := _MEMBER.fullmatch(item)):
            raise GqtError(f"cannot read the edge `{item.strip()}`", hint="write `Knows out`")
        name = json.loads(found[1], strict=False) if found[1].startswith('"') else found[1]
        members.append((name, found[2]))
    return members


@form(
    "expand <src:name> <dst:name>~:~selection <kind:named|alternation|wildcard>"
    "~[~{<members:text>}~]",
    "expand $a $b: selection alternation [Wrote out, Cites in]",
    Fact.GRAPH,
)
def expand_selection(
    evidence: Evidence, src: str, dst: str, kind: str, members: list[tuple[str, str]]
) -> None:
    def wrong(node: Node) -> str | None:
        if (_members(node), node["edges"]["kind"]) == (members, kind):
            return None
        return f"selection {node['edges']['kind']} {bracketed(map(' '.join, _members(node)))}"

    every(_expands(evidence, src, dst), f"expand ${src} ${dst}", wrong)


@form("hash join <binding:name>{ ran <ran:hash_join|id_lookup>}", "hash join $b", Fact.GRAPH)
def hash_join(evidence: Evidence, binding: str, ran: str | None) -> None:
    nodes = [node for node in evidence.nodes("HashJoin") if node.get("binding") == binding]
    every(nodes, f"hash join ${binding}", lambda _: None)
    if ran:
        _ran(evidence, nodes, f"hash join ${binding}", ran)


@form(
    "anti join <binding:name>~:~<strategy:correlated|key_set>",
    "anti join $a: correlated",
    Fact.GRAPH,
)
def anti_join(evidence: Evidence, binding: str, strategy: str) -> None:
    def wrong(node: Node) -> str | None:
        # A planner that names no strategy has only the correlated one.
        found = node.get("strategy", "correlated")
        return None if found == strategy else f"anti join ${binding}: {found}"

    nodes = [node for node in evidence.nodes("AntiJoin") if node.get("outer_var") == binding]
    every(nodes, f"anti join ${binding}", wrong)


@form(
    "contains join <haystack:name> contains <needle:name>",
    "contains join $b.blurb contains $a.handle",
    Fact.GRAPH,
)
def contains_join(evidence: Evidence, haystack: str, needle: str) -> None:
    def wrong(node: Node) -> str | None:
        found = (field(node, "haystack").lstrip("$"), field(node, "needle").lstrip("$"))
        return None if found == (haystack, needle) else f"${found[0]} contains ${found[1]}"

    some(evidence.nodes("ContainsJoin"), "contains join", wrong)


@form(
    "cross join <haystack:name> contains <needle:name>",
    "cross join $b.blurb contains $a.handle",
    Fact.GRAPH,
)
def cross_join(evidence: Evidence, haystack: str, needle: str) -> None:
    def wrong(node: Node) -> str | None:
        filters = node.get("filters") or []
        found = f"${haystack} contains ${needle}" in filters
        return None if found else f"cross join with filters {bracketed(filters)}"

    some(evidence.nodes("CrossJoin"), "cross join", wrong)


def _tiebreak(evidence: Evidence, kind: str, key: str, keys: Sequence[str]) -> None:
    wanted = [f"${name}" if "." in name else f"${name}.@id" for name in keys]
    nodes = evidence.nodes(kind)
    for node in nodes:
        field(node, key)
    some(
        nodes,
        kind,
        lambda n: None if n.get(key) == wanted else f"tiebreak {bracketed(field(n, key))}",
    )


@form("sort no tiebreak", "sort no tiebreak", Fact.GRAPH)
@form("sort tiebreak~[~<keys:names>~]", "sort tiebreak [$a, $b]", Fact.GRAPH)
def sort_tiebreak(evidence: Evidence, keys: Sequence[str] = ()) -> None:
    _tiebreak(evidence, "Sort", "tiebreak", keys)


@form("rank fuse no row tiebreak", "rank fuse no row tiebreak", Fact.GRAPH)
@form("rank fuse row tiebreak~[~<keys:names>~]", "rank fuse row tiebreak [$a]", Fact.GRAPH)
def fusion_tiebreak(evidence: Evidence, keys: Sequence[str] = ()) -> None:
    _tiebreak(evidence, "RankFuse", "row_tiebreak", keys)


@form(
    "fuse <binding:name>~:~arms~[~{<arms:names>}~]{ per outer <per_row:row>}",
    "fuse $b: arms [bm25, nearest]",
    Fact.GRAPH,
)
def fuse(evidence: Evidence, binding: str, arms: list[str] | None, per_row: str | None) -> None:
    def wrong(node: Node) -> str | None:
        partitioned = node.get("partition") is not None
        if (node.get("target"), node.get("arms"), partitioned) == (
            binding,
            arms or [],
            bool(per_row),
        ):
            return None
        return f"fuse ${node.get('target')}: arms {node.get('arms')}"

    some(evidence.nodes("Fuse"), "Fuse (an operator of GQ 3)", wrong)


@form(
    "hydrate <binding:name>~:~columns~[~<columns:names>~]",
    "hydrate $b: columns [blurb]",
    Fact.HYDRATION,
)
def hydrate(evidence: Evidence, binding: str, columns: list[str]) -> None:
    def wrong(node: Node) -> str | None:
        found = {entry["binding"]: entry["columns"] for entry in field(node, "bindings")}
        if set(found.get(binding, ())) == set(columns):
            return None
        return ", ".join(f"hydrate ${name}: columns {bracketed(c)}" for name, c in found.items())

    some(evidence.nodes("HydrateColumns"), "HydrateColumns", wrong)


@form(SCAN + "no runtime filter", "scan Book as $b: no runtime filter", Fact.GRAPH)
@form(SCAN + "runtime filter <column:name>", "scan Book as $b: runtime filter blurb", Fact.GRAPH)
def runtime_filter(
    evidence: Evidence, table: str, binding: str | None, column: str | None = None
) -> None:
    def wrong(scan: Node) -> str | None:
        found = (scan.get("runtime_filter") or {}).get("column")
        if found == column:
            return None
        return f"runtime filter {found}" if found else "no runtime filter"

    each_scan(evidence.select(evidence.plan.physical, table, binding), wrong)


@form(
    SCAN + "ranked <kind:nearest|bm25>{ fetch <fetch:number>}{ nprobes <nprobes:number>}"
    "{ diagnostics <diagnostics:present>}",
    "scan Book as $b: ranked nearest fetch 5",
    Fact.GRAPH,
)
def ranked(
    evidence: Evidence,
    table: str,
    binding: str | None,
    kind: str,
    fetch: int | None,
    nprobes: int | None,
    diagnostics: str | None,
) -> None:
    selected = evidence.select(evidence.plan.physical, table, binding)

    def require(candidates: list[Node], key: str, wanted: object) -> None:
        def wrong(scan: Node) -> str | None:
            ranking = scan.get("ranked") or {}
            # A null `nprobes` means no cap, which a claim writes as 0.
            found = ranking.get(key) or (0 if key == "nprobes" and key in ranking else None)
            fact = f"ranked with {key} {found}" if ranking else "not ranked"
            return None if found == wanted else f"scan {scan_name(scan)}: {fact}"

        some(candidates, "scan", wrong)

    require(selected, "kind", kind)
    of_kind = [scan for scan in selected if (scan.get("ranked") or {}).get("kind") == kind]
    for key, wanted in (("fetch", fetch), ("nprobes", nprobes)):
        if wanted is not None:
            require(of_kind, key, wanted)
    if diagnostics:
        raise CannotJudge("no engine here reports vector-search diagnostics", of_kind)
