"""Claims about the types of results, aggregates and expressions."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gqt.claims._evidence import Evidence, Misnamed, Refuted, bracketed, field, guess
from gqt.claims._forms import form
from gqt.plan import Fact, walk

_SIGNATURE = (
    "~:~<func:count|sum|avg|min|max>(~{<distinct:distinct> }<input:type>~)"
    "~<accumulator:count|exact_integer|float64|extremum> <overflow:round_to_nearest|error>"
    "~->~<result:type>"
)


@form("result columns~[~<columns:text>~]", "result columns [isbn: String, n: I64?]", Fact.TYPES)
def result_columns(evidence: Evidence, columns: str) -> None:
    node = evidence.plan.physical
    while node["node"] in ("Sort", "Limit", "Page") and node.get("inputs"):
        node = node["inputs"][0]
    if node["node"] not in ("Projection", "Aggregate", "MetadataCount"):
        raise Refuted(f"the result comes from {node['node']}", [node])
    if field(node, "columns") != [re.sub(r"\s*:\s*", ": ", c.strip()) for c in columns.split(",")]:
        raise Refuted(f"result columns {bracketed(node['columns'])}", [node])


def _signature(entry: Mapping[str, object]) -> str:
    argument = f"{'distinct ' if entry.get('distinct') else ''}{entry['input']}"
    arithmetic = f"{entry['accumulator']} {entry['overflow']}"
    return f"{entry['func']}({argument}) {arithmetic} -> {entry['result']}"


def _aggregates(
    entries: list[Mapping[str, object]], subject: str, wanted: Mapping[str, object]
) -> None:
    if not entries:
        raise Refuted(f"no {subject}")
    for entry in entries:
        if _signature(entry) != _signature(wanted):
            raise Refuted(f"{subject}: {_signature(entry)}")


@form(
    "aggregate <column:name>" + _SIGNATURE,
    "aggregate newest: max(I32) extremum error -> I32?",
    Fact.TYPES,
)
def aggregate(evidence: Evidence, column: str, **wanted: object) -> None:
    entries = [e for node in evidence.nodes("Aggregate") for e in field(node, "aggregates") if e]
    _aggregates([e for e in entries if e["column"] == column], f"aggregate {column}", wanted)


@form(
    "block aggregate <text:text>" + _SIGNATURE,
    "block aggregate avg($b.rating): avg(F64?) float64 round_to_nearest -> F64?",
    Fact.TYPES,
)
def block_aggregate(evidence: Evidence, text: str, **wanted: object) -> None:
    entries = [one for node in evidence.nodes("AntiJoin") if (one := node.get("aggregate"))]
    _aggregates([e for e in entries if e.get("gq") == text], f"block aggregate {text}", wanted)


def _expressions(evidence: Evidence) -> Iterator[dict[str, Any]]:
    """Every node of every typed tree in the physical plan."""
    stack: list[tuple[object, bool]] = [
        (value, key.startswith("typed_"))
        for node in walk(evidence.plan.physical)
        for key, value in node.items()
        if key != "inputs"
    ]
    while stack:
        value, typed = stack.pop()
        if isinstance(value, list):
            stack += [(item, typed) for item in value]
        elif isinstance(value, dict):
            if typed and "op" in value:
                yield value
            stack += [(item, typed or key.startswith("typed_")) for key, item in value.items()]


def _no_such(evidence: Evidence, text: str) -> Misnamed:
    known = {expression["gq"] for expression in _expressions(evidence)}
    return Misnamed(f"the plan has no expression `{text}`", notes=[guess(text, sorted(known))])


def _types(evidence: Evidence, text: str) -> set[str]:
    return {e["type"] for e in _expressions(evidence) if e["op"] != "cast" and e["gq"] == text}


def _casts(evidence: Evidence, text: str) -> set[str]:
    return {
        f"{child['type']} -> {expression['type']}"
        for expression in _expressions(evidence)
        for child in (expression["args"] if expression["op"] == "cast" else ())
        if child["gq"] == text
    }


@form("type <text:text>~:~<wanted:type>", "type $b.year: I32", Fact.TYPES)
def type_is(evidence: Evidence, text: str, wanted: str) -> None:
    found = _types(evidence, text)
    if not found:
        raise _no_such(evidence, text)
    if found != {wanted}:
        raise Refuted(f"type {text}: {', '.join(sorted(found))}")


@form("cast <text:text>~:~<source:type>~->~<target:type>", "cast $b.year: I32 -> F64", Fact.TYPES)
def cast(evidence: Evidence, text: str, source: str, target: str) -> None:
    found = _casts(evidence, text)
    if f"{source} -> {target}" not in found:
        raise Refuted(f"cast {text}: {', '.join(sorted(found))}" if found else f"no cast {text}")


@form("no cast <text:text>", "no cast $b.year", Fact.TYPES)
def no_cast(evidence: Evidence, text: str) -> None:
    if found := _casts(evidence, text):
        raise Refuted(f"cast {text}: {', '.join(sorted(found))}")
    if not _types(evidence, text) and not evidence.mentions(text):
        raise _no_such(evidence, text)
