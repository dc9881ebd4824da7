"""Reads the index query and the residual out of the text of a Lance 15 scan plan."""

import re
from collections.abc import Sequence

from gqt import PlanningError
from gqt.errors import shorten
from gqt.plan import IndexQuery, Node
from gqt_engines.lance.facts import IndexFact

_NODE_START = re.compile(r"\n {2,}(?=[A-Z][a-z])")
# The second name is that of the legacy file format.
_PROBES = ("ScalarIndexQuery: query=", "MaterializeIndex: query=")
_OPERATOR = re.compile(r"(AND|OR|NOT)\(")
_FLOAT_NOTE = re.compile(r' FieldMetadata \{ inner: \{"lance:[^{}]*\} \}')


def read_probe(text: str, facts: Sequence[IndexFact], mark: str) -> Node | None:
    """A scan's `index_query` and `residual`, or None if the plan uses no index.

    Punctuation that `mark` follows is part of a string. Raises only `PlanningError`.
    """
    nodes = _NODE_START.split(text.removesuffix("\n"))
    probes = [place for place, node in enumerate(nodes) if node.startswith(_PROBES)]
    if not probes:
        return None
    if len(probes) > 1:
        raise _unreadable(text)
    query = nodes[probes[0]].partition("query=")[2]
    residual = _residual(nodes[: probes[0]], mark, legacy=nodes[probes[0]].startswith(_PROBES[1]))
    return {"index_query": _index_query(query, facts, mark), "residual": residual}


def _unreadable(text: str) -> PlanningError:
    return PlanningError(
        f"cannot read this part of Lance's plan: {shorten(text)}",
        hint="check that pylance is of a version that pytest-gqt requires",
    )


def _index_query(text: str, facts: Sequence[IndexFact], mark: str) -> IndexQuery:
    by_name = {fact.name: fact for fact in facts}
    names = "|".join(map(re.escape, by_name))
    leaf = re.compile(rf"\[(.*?)\]@({names})\(\w+\)(?!{mark})", re.DOTALL)
    # No recursion: a chain of ORs nests as deep as it is long.
    unfinished: list[IndexQuery] = []
    at = 0
    while True:
        if operator := _OPERATOR.match(text, at):
            unfinished.append({"kind": operator[1].lower()})
            at = operator.end()
            continue
        found = leaf.match(text, at)
        if found is None or found[2] not in by_name:
            raise _unreadable(text)
        query, at = _search(by_name[found[2]], found[1].replace(mark, "")), found.end()
        while unfinished and text.startswith(")", at):
            parent = unfinished.pop()
            if parent["kind"] != "not" and "left" not in parent:
                raise _unreadable(text)
            parent["input" if parent["kind"] == "not" else "right"] = query
            query, at = parent, at + 1
        if not unfinished and at == len(text):
            return query
        wants_left = unfinished and unfinished[-1] in ({"kind": "and"}, {"kind": "or"})
        if not (wants_left and text.startswith(",", at)):
            raise _unreadable(text)
        unfinished[-1]["left"] = query
        at += 1


def _search(fact: IndexFact, search: str) -> IndexQuery:
    return {
        "kind": "search",
        "index": fact.name,
        "column": fact.column,
        "search": search,
        "family": fact.kind,
    }


def _residual(above: Sequence[str], mark: str, *, legacy: bool) -> str | None:
    """What the nodes above the probe still test, as sorted parts, each in parentheses."""
    if legacy:
        test = next((node for node in above if node.startswith("FilterExec: ")), None)
        if test is None:
            return None
        # `n@2` is the column `n` at its place in the batch, which the projection moves.
        text = re.sub(r"(?<=\w)@\d+", "", test.removeprefix("FilterExec: "))
    else:
        *before, text = re.split(f", refine_filter=(?!{mark})", "".join(above[-1:]))
        if not before:
            raise _unreadable("\n".join(above))
        if text == "--":
            return None
    parts = [part.replace(mark, "") for part in _conjuncts(_FLOAT_NOTE.sub("", text), mark)]
    return " AND ".join(f"({part})" for part in sorted(parts))


def _conjuncts(text: str, mark: str) -> list[str]:
    """The parts that a top-level AND joins, without their own outer parentheses."""
    string = rf'Utf8\(".*?"\)(?=[] ),]|\Z)(?!.?{mark})'
    token = re.compile(rf"{string}|(?:[()]| AND | OR )(?!{mark})", re.DOTALL)
    parts, depth, start, opened_to = [], 0, 0, 0
    for found in token.finditer(text + " AND "):
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if depth > 0:
            continue
        if found[0] == ")" and opened_to <= start:
            opened_to = found.end()
        elif found[0] == " OR ":
            return [text]
        elif found[0] == " AND ":
            part = text[start : found.start()]
            wrapped = part.startswith("(") and opened_to == found.start()
            parts.append(part[1:-1] if wrapped else part)
            start = found.end()
    return parts if start > len(text) else [text]
