"""Claims about how tables are read."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from gqt.claims._evidence import (
    CannotJudge,
    Evidence,
    Misnamed,
    Refuted,
    bracketed,
    every,
    field,
    guess,
    some,
)
from gqt.claims._exceptions import check_exceptions, names_of
from gqt.claims._forms import form
from gqt.errors import listing
from gqt.plan import (
    ACCESSES,
    WHOLE_READS,
    Fact,
    Node,
    Predicate,
    access_text,
    conjuncts,
    index_names,
    node_name,
    probe_leaves,
    scan_name,
    scans,
    table_name,
    walk,
)

SCAN = "scan <table:name>{ as <binding:name>}~:~"
_PLAIN_ACCESSES = "|".join(access for access in ACCESSES if access != "index_probe")
_FAMILIES = "btree|bitmap|label_list|ngram|zonemap"


def each_scan(selected: list[Node], wrong: Callable[[Node], str | None]) -> None:
    """Every scan complies. `wrong` gives what is so instead, in the words of a claim."""

    def as_claim(scan: Node) -> str | None:
        fact = wrong(scan)
        return fact and f"scan {scan_name(scan)}: {fact}"

    every(selected, "scan", as_claim)


def _accesses(selected: list[Node], right: Callable[[Node], bool]) -> None:
    for scan in selected:
        field(scan, "access")
    if not (selected and all(map(right, selected))):
        each_scan(selected, lambda scan: None if right(scan) else f"access {access_text(scan)}")


def _need_access(evidence: Evidence, access: str) -> None:
    if access in ("id_lookup", "runtime"):
        evidence.need(Fact.GRAPH)
    elif access != "sequential":
        evidence.need(Fact.INDEXES)


@form(
    SCAN + f"access index_probe <column:name>{{ <family:{_FAMILIES}>}}{{ using <index:name>}}",
    "scan orders as o: access index_probe customer_id",
    Fact.ACCESS,
    Fact.INDEXES,
)
def probe(
    evidence: Evidence,
    table: str,
    binding: str | None,
    column: str,
    family: str | None,
    index: str | None,
) -> None:
    if index:
        evidence.need(Fact.INDEX_NAMES)

    def right(scan: Node) -> bool:
        if scan["access"] == "index_probe":
            field(scan, "index_query")
        leaves = [leaf for leaf in probe_leaves(scan) if _is_key(leaf["column"], column)]
        if index:
            if any("index" not in leaf for leaf in leaves):
                field(scan, "index")
            leaves = [
                leaf for leaf in leaves if index in index_names(leaf if "index" in leaf else scan)
            ]
        if family and any("family" not in leaf for leaf in leaves):
            raise CannotJudge("the plan does not say of which family the index is", [scan])
        in_family = any(family in (None, leaf.get("family")) for leaf in leaves)
        return scan["access"] == "index_probe" and in_family

    selected = evidence.select(evidence.plan.physical, table, binding)
    try:
        _accesses(selected, right)
    except Refuted as refuted:
        check_columns(evidence, table, [column] if column.isidentifier() else [], "rowid")
        refuted.notes += filter(None, _why_no_probe(evidence, refuted.nodes, table, column, index))
        raise


def _is_key(key: str, claimed: str) -> bool:
    """`<expr>` is SQLite's word for any expression. The first release cut its last character."""
    return key == claimed or (claimed in ("<expr>", "<expr") and not key.isidentifier())


def _why_no_probe(
    evidence: Evidence, wrong: Sequence[Node], table: str, column: str, index: str | None
) -> Iterator[str]:
    entry = evidence.tables().get(table)
    if entry is None:
        return
    names = [one.name for one in entry.indexes]
    has = f"it has: {listing(names)}" if names else "it has none"
    serving = [one.name for one in entry.indexes if column in one.columns]
    if index and index not in names:
        yield f"{table} has no index named {index} ({has})"
    elif not serving:
        yield f"{table} has no index on {column} ({has})"
    else:
        indexes = listing(serving)
        yield f"{table} has {indexes} on {column}, but this plan does not use it as claimed"
        yield from evidence.why_not_probed(wrong, column) or [entry.advice]


@form(SCAN + f"access <access:{_PLAIN_ACCESSES}>", "scan orders: access sequential", Fact.ACCESS)
def access_is(evidence: Evidence, table: str, binding: str | None, access: str) -> None:
    _need_access(evidence, access)
    selected = evidence.select(evidence.plan.physical, table, binding)
    _accesses(selected, lambda scan: scan["access"] == access)


@form(
    SCAN + f"not access <access:{'|'.join(ACCESSES)}>",
    "scan orders: not access sequential",
    Fact.ACCESS,
)
def access_is_not(evidence: Evidence, table: str, binding: str | None, access: str) -> None:
    _need_access(evidence, access)
    selected = evidence.select(evidence.plan.physical, table, binding)
    _accesses(selected, lambda scan: scan["access"] != access)


@form(SCAN + "access hash_join", "scan Book as $b: access hash_join", Fact.GRAPH)
def built_for_a_hash_join(evidence: Evidence, table: str, binding: str | None) -> None:
    joined = {node.get("binding") for node in evidence.nodes("HashJoin")}
    selected = evidence.select(evidence.plan.physical, table, binding)
    _accesses(selected, lambda scan: scan.get("binding") in joined or scan["access"] == "hash_join")


@form(SCAN + "covering", "scan orders: covering", Fact.COVERING)
def covering(evidence: Evidence, table: str, binding: str | None) -> None:
    selected = evidence.select(evidence.plan.physical, table, binding)
    each_scan(
        selected,
        lambda scan: None if scan.get("covering") else f"{access_text(scan)}, reading the table",
    )


@form("no full scan{ except <allowed:names>}", "no full scan except countries", Fact.ACCESS)
def no_full_scan(evidence: Evidence, allowed: list[str] | None) -> None:
    reads = [(scan, names_of(scan)) for scan in scans(evidence.plan.physical)]
    # An adjacency is built from the whole edge table, though no Scan node says so.
    reads += [(node, _edges_of(node)) for node in evidence.nodes("Expand")]
    check_exceptions(evidence, allowed or (), {name for _, names in reads for name in names})
    whole = [
        node
        for node, names in reads
        if names.isdisjoint(allowed or ())
        and (node.get("mode") == "csr" or ("mode" not in node and _reads_whole(node)))
    ]
    if whole and evidence.plan.sql:
        stopped = {id(read.scan) for read in evidence.reads() if read.limit is not None}
        whole = [node for node in whole if id(node) not in stopped]
    if whole:
        notes = dict.fromkeys(note for node in whole for note in _why_whole(evidence, node))
        raise Refuted(listing(map(_whole_read, whole), 5), whole, notes)


def _why_whole(evidence: Evidence, node: Node) -> list[str]:
    entry = evidence.tables().get(table_name(node.get("table") or ""))
    # The size of a table has no part in whether an index serves its foreign key.
    if entry is None or not entry.indexes or "key_columns" in node:
        return []
    return evidence.why_not_probed([node]) or [entry.advice]


def _reads_whole(scan: Node) -> bool:
    return field(scan, "access") in WHOLE_READS


def _whole_read(node: Node) -> str:
    if "mode" in node:
        return f"{node_name(node)}: mode csr, which reads every edge"
    read = f"scan {scan_name(node)}: access {access_text(node)}"
    if columns := node.get("key_columns"):
        return f"{read}, since no index serves its foreign key ({', '.join(columns)})"
    return f"{read}, for a {node.get('for')}" if "for" in node else read


def _edges_of(expand: Node) -> set[str]:
    edges = expand.get("edges")
    return {member["edge_type"] for member in edges.get("members", ())} if edges else set()


@form("no scan <table:name>{ as <binding:name>}", "no scan Author as $a")
def no_scan(evidence: Evidence, table: str, binding: str | None) -> None:
    evidence.check_table(table)
    known = evidence.tables() if evidence.catalog else None
    if table not in known if known is not None else not evidence.mentions(table):
        raise Misnamed(f"`{table}` is not a table of the schema or the query")
    if binding and not evidence.mentions(binding):
        raise Misnamed(f"the query has no `{binding}`")
    if found := evidence.matching(evidence.plan.logical, table, binding):
        raise Refuted(f"scan {scan_name(found[0])}", found)
    # A traversal reads its edge tables, though no Scan says so. A node type hides an edge type.
    walks = [
        node
        for node in evidence.nodes("Expand")
        if table in _edges_of(node) and binding in (None, node.get("edge_binding"))
    ]
    if walks and not (evidence.catalog and f"node:{table}" in evidence.catalog()):
        raise Refuted(f"{node_name(walks[0])}, which reads {table}", walks)
    if Fact.GRAPH not in evidence.plan.shows:
        _check_spelling(evidence, table, binding)


def _check_spelling(evidence: Evidence, table: str, binding: str | None) -> None:
    """The table may be read under a name that the plan spells otherwise than the query does."""
    name = table.rpartition(".")[2]
    for scan in scans(evidence.plan.logical):
        its_table, its_binding = table_name(scan.get("table") or ""), scan.get("binding") or ""
        if its_table != table and (evidence.catalog or its_table.lower() != table.lower()):
            continue
        if not binding or its_binding.lower() == binding.lower():
            raise Refuted(f"scan {scan_name(scan)}", [scan])
        # The alias of a view or a subquery is on no scan, though its tables are read.
        given = rf"(?<!\w){re.escape(name)}[\"`\]\s]+(?:as\s+)?[\"`\[]?{re.escape(binding)}(?!\w)"
        if binding != name and not re.search(given, evidence.query, re.IGNORECASE):
            cause = f"the query does not give {table} the alias `{binding}`"
            raise Misnamed(cause, [scan], [f"it reads {scan_name(scan)}"])


def check_columns(evidence: Evidence, table: str, columns: Iterable[str], *hidden: str) -> None:
    entry = evidence.tables().get(table)
    for column in columns:
        if entry and column not in (*entry.columns, *hidden):
            cause = f"{table} has no column `{column}`"
            raise Misnamed(cause, notes=[guess(column, entry.columns)])


def _projections(selected: list[Node], right: Callable[[set[str]], bool]) -> None:
    def wrong(scan: Node) -> str | None:
        columns = field(scan, "projection")
        if columns is None:
            return "every column"
        return None if right(set(columns)) else f"columns {bracketed(columns)}"

    each_scan(selected, wrong)


@form(SCAN + "columns~[~<columns:names>~]", "scan orders: columns [id, total]", Fact.COLUMNS)
def columns_are(evidence: Evidence, table: str, binding: str | None, columns: list[str]) -> None:
    selected = evidence.select(evidence.plan.logical, table, binding)
    check_columns(evidence, table, columns)
    _projections(selected, lambda read: read == set(columns))


@form(SCAN + "not columns~[~<columns:names>~]", "scan orders: not columns [notes]", Fact.COLUMNS)
def columns_lack(evidence: Evidence, table: str, binding: str | None, columns: list[str]) -> None:
    selected = evidence.select(evidence.plan.logical, table, binding)
    check_columns(evidence, table, columns)
    _projections(selected, lambda read: read.isdisjoint(columns))
    unknown = set(columns).difference(*(scan.get("known_columns", ()) for scan in selected))
    if table not in evidence.tables() and not all(map(evidence.mentions, unknown)):
        raise CannotJudge("the engine has no catalog in which to look these columns up")


def _reads(predicates: Iterable[Predicate | None], node: Node) -> list[str]:
    names = set()
    for part in (part for predicate in predicates for part in conjuncts(predicate)):
        if "reads" not in part or any(not read["binding"] for read in part["reads"]):
            raise CannotJudge("the plan does not say whose columns this filter reads", [node])
        names |= {".".join(filter(None, (r["binding"], r.get("property")))) for r in part["reads"]}
    return sorted(names)


def _filter_fact(scan: Node) -> str:
    if not field(scan, "filter"):
        return "no filter"
    return f"filter reads {bracketed(_reads([scan['filter']], scan))}"


@form(
    SCAN + "filter reads~[~<reads:names>~]", "scan orders as o: filter reads [o.day]", Fact.FILTERS
)
def pushed_filter(evidence: Evidence, table: str, binding: str | None, reads: list[str]) -> None:
    def wrong(scan: Node) -> str | None:
        # In SQL a bare name is a column of this scan. In a graph it is a whole variable.
        owner = "" if Fact.GRAPH in evidence.plan.shows else scan.get("binding") or table
        names = {f"{owner}.{name}" if owner and "." not in name else name for name in reads}
        fact = _filter_fact(scan)
        spellings = (f"filter reads {bracketed(sorted(set(each)))}" for each in (reads, names))
        return None if fact in spellings else fact

    each_scan(evidence.select(evidence.plan.logical, table, binding), wrong)


@form(SCAN + "no filter", "scan orders: no filter", Fact.FILTERS)
def no_pushed_filter(evidence: Evidence, table: str, binding: str | None) -> None:
    selected = evidence.select(evidence.plan.logical, table, binding)
    each_scan(selected, lambda scan: _filter_fact(scan) if field(scan, "filter") else None)


@form("filter reads~[~<reads:names>~]", "filter reads [a.born, b.year]", Fact.FILTERS)
def residual_filter(evidence: Evidence, reads: list[str]) -> None:
    def wrong(node: Node) -> str | None:
        found = _reads(field(node, "conjuncts"), node)
        return None if set(found) == set(reads) else f"filter reads {bracketed(found)}"

    filters = [node for node in walk(evidence.plan.logical) if node["node"] == "Filter"]
    some(filters, "Filter above the scans", wrong)


_COVERAGE = "index <index:name> on <table:name>~:~coverage "


@form(_COVERAGE + "<extent:full|partial|none>", "index a_idx on t: coverage full", Fact.COVERAGE)
def coverage_extent(evidence: Evidence, index: str, table: str, extent: str) -> None:
    for covered, total in _coverages(evidence, index, table):
        found = "none" if not covered else "full" if covered == total else "partial"
        if found != extent:
            raise Refuted(f"index {index} on {table}: coverage {found}, {covered} of {total}")


@form(
    _COVERAGE + "<covered:number> of <total:number>",
    "index a_idx on t: coverage 1 of 2",
    Fact.COVERAGE,
)
def coverage_count(evidence: Evidence, index: str, table: str, covered: int, total: int) -> None:
    for found in _coverages(evidence, index, table):
        if found != (covered, total):
            raise Refuted(f"index {index} on {table}: coverage {found[0]} of {found[1]}")


def _coverages(evidence: Evidence, index: str, table: str) -> list[tuple[int, int]]:
    tables = {
        table_name(name): facts for name, facts in sorted(evidence.plan.index_facts().items())
    }
    if table not in tables:
        evidence.check_table(table)
        raise Refuted(f"the query does not read {table}", notes=[f"it reads {listing(tables)}"])
    facts = [fact for fact in tables[table] if fact["name"] == index]
    if not facts:
        has = listing(fact["name"] for fact in tables[table]) or "none"
        raise Refuted(f"{table} has no index named {index} (it has: {has})")
    counts = [count for fact in facts if (count := fact.get("coverage")) is not None]
    if len(counts) < len(facts):
        raise CannotJudge(f"the coverage of {index} is unknown")
    return [(count["covered"], count["total"]) for count in counts]
