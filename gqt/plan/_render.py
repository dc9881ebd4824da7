"""Plans in words and as trees."""

import json
from collections.abc import Collection

from gqt.errors import shorten
from gqt.plan._model import SCANS, index_names, probe_leaves, table_name
from gqt.plan._shapes import Memo, Node
from gqt.plan._short import short_fields

_NAMING = {"node", "table", "binding", "access", "index", "index_query", "covering"}
_UNNAMED = ("join_type", "mode", "keys", "exprs", "filters", "condition", "rows")
_QUIET = {
    *("columns", "aggregates", "alternatives", "fallback", "estimate", "projection"),
    *("src", "dst", "src_type", "dst_type", "edges", "min_hops", "max_hops"),
}
_MOST_INDENT = 90


def scan_name(scan: Node) -> str:
    """A scan as a claim names it: `orders as o`, `Person as $p`."""
    table, binding = scan.get("table") or "?", scan.get("binding")
    if not binding or binding == table:
        return table_name(table)
    return f"{table_name(table)} as {'' if table == table_name(table) else '$'}{binding}"


def probed_columns(scan: Node) -> list[str]:
    return list(dict.fromkeys(leaf["column"] for leaf in probe_leaves(scan)))


def access_text(scan: Node, *, indexes: bool = True) -> str:
    """How a scan reads: `sequential`, `index_probe customer_id using orders_customer`."""
    words = [scan.get("access", "unknown access"), ", ".join(probed_columns(scan))]
    if indexes and index_names(scan):
        words.append("using " + ", ".join(index_names(scan)))
    return " ".join(filter(None, words))


def node_name(node: Node) -> str:
    """What a sentence calls a node."""
    if node["node"] in SCANS:
        return scan_name(node)
    if node["node"] == "Expand" and "src" in node:
        members = edges.get("members", ()) if (edges := node.get("edges")) else ()
        types = "|".join(member["edge_type"] for member in members)
        hops = (node.get("min_hops", 1), node.get("max_hops", 1))
        bounds = "" if hops == (1, 1) else f"{{{hops[0]},{hops[1]}}}"
        return f"Expand ${node['src']} {types}{bounds} ${node.get('dst')}"
    subject = scan_name(node) if node.get("table") else node.get("binding")
    return f"{node['node']} {subject}" if subject else node["node"]


def value_text(value: object) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(map(value_text, value)) + "]"
    if isinstance(value, str):
        return value.replace("\n", "\\n")
    return json.dumps(value, ensure_ascii=False)


def label(node: Node) -> str:
    """One line for a node of a plan or of a snapshot."""
    return shorten(whole_label(node))


def whole_label(node: Node, also: Collection[str] = ()) -> str:
    """Uncut, and with the fields in `also` even if they are such as a label leaves out."""
    fields = short_fields(node, estimates="estimate" in also)
    head, details = node_name(node), []
    if node["node"] in SCANS:
        head = f"{node['node']} {head}"
        details += [access_text(node)] if "access" in node else []
        details += ["covering"] if node.get("covering") else []
    else:
        head = " ".join([head, *(value_text(fields.pop(k)) for k in _UNNAMED if k in fields)])
    if "index_query" in also and (searches := [s.get("search") for s in probe_leaves(node)]):
        fields["index_query"] = list(filter(None, searches)) or fields["index_query"]
    for key, value in fields.items():
        if (key not in _NAMING and key not in _QUIET) or (key in also and key != "access"):
            details.append(key if value is True else f"{key} {value_text(value)}")
    return "  ".join([head, *details])


def render(root: Node, marked: Collection[Node] = (), most: int | None = None) -> list[str]:
    """The tree's lines, pointing at the marked nodes. Past `most`, those near the first mark."""
    marks = {id(node) for node in marked}
    rows: list[tuple[str, Node]] = []
    stack = [(root, "", "")]
    while stack:
        node, branch, trunk = stack.pop()
        rows.append((branch, node))
        if len(trunk) > _MOST_INDENT:
            trunk = "..." + trunk[-_MOST_INDENT + 3 :]
        for position, child in enumerate(reversed(node.get("inputs") or ())):
            twig, rest = ("├─ ", "│  ") if position else ("└─ ", "   ")
            stack.append((child, trunk + twig, trunk + rest))
    first = 0
    if most and len(rows) > most:
        here = next((n for n, (_, node) in enumerate(rows) if id(node) in marks), 0)
        first = max(0, min(here - most // 2, len(rows) - most))
    shown = rows[first : first + (most or len(rows))]
    lines = [b + label(n) + ("        <-- here" if id(n) in marks else "") for b, n in shown]
    if len(shown) < len(rows):
        lines.append(f"(nodes {first + 1} to {first + len(shown)} of {len(rows)})")
    return lines


def render_memo(memo: Memo) -> list[str]:
    """Each group with its candidates; `*` marks the chosen ones."""
    plans = memo["plans"] if memo["complete"] else f"more than {memo['plans']}"
    lines = [f"groups: {memo['groups']}, candidates: {memo['candidates']}, plans: {plans}"]
    for group in memo.get("listing", ()):
        lines.append(f"G{group['group']}  {group['expression']}")
        for candidate in group["candidates"]:
            notes = [f"from {candidate['origin']}"]
            if candidate["reads"]:
                notes.append("reads " + " ".join(f"G{read}" for read in candidate["reads"]))
            if candidate.get("cost") is not None:
                notes.append(f"cost {candidate['cost']:g}")
            mark = "*" if candidate.get("chosen") else " "
            lines.append(f"  {mark} {candidate['name']}  ({', '.join(notes)})")
    return lines
