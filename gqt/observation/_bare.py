"""A plan with nothing in it that a bound value could have put there.

A planner prints a bound value as it does a literal, and folds it: `IN` of one value becomes `=`,
and `paid = true` becomes `paid`. So no expression is kept, only the columns that it reads. The
literals that were written stay in the statement's text.
"""

import re
from collections.abc import Iterator

from gqt.plan import IndexQuery, Node, Predicate, as_node, conjuncts, joined

_KEPT = frozenset(
    {
        *("node", "table", "binding", "access", "index", "covering", "backward", "virtual"),
        *("join_type", "strategy", "mode", "sorts", "for", "target", "cte", "name", "function"),
        *("key_columns", "references"),
    }
)
_NAME = r'(?:[^\W\d]\w*|"[^"]*")'
_PLAIN_KEY = re.compile(
    rf"(?:(?!(?:true|false|null)\b){_NAME}(?:\.{_NAME})*|(?s:(.+?)))"
    r"(?P<order>(?: asc| desc)?(?: nulls \w+)?)",
    re.IGNORECASE,
)
# The number of a nameless subquery counts the rows of any list of values before it.
_NUMBERED = re.compile(r"\((\w+)-\d+\)")
_EXPRESSION = "<expr>"


def bare_tree(node: Node) -> Node:
    bare = {key: value for key, value in node.items() if key in _KEPT}
    for key in ("binding", "name"):
        if name := bare.get(key):
            bare[key] = _NUMBERED.sub(r"(\1)", str(name))
    if query := node.get("index_query"):
        bare["index_query"] = _searches(query)
    if node.get("keys"):
        bare["keys"] = list(map(_key, node["keys"]))
    tests = [*conjuncts(node.get("filter")), *node.get("conjuncts", ())]
    bare["filters_by"] = sorted({column for test in tests for column in _columns(test)})
    bare["inputs"] = list(map(bare_tree, node.get("inputs") or ()))
    return as_node(bare)


def _key(text: str) -> str:
    found = _PLAIN_KEY.fullmatch(text)
    return _EXPRESSION + found["order"] if found and found[1] else text


def _columns(test: Predicate) -> list[str]:
    if "reads" not in test:
        return [_EXPRESSION]
    return [".".join(filter(None, (read["binding"], read["property"]))) for read in test["reads"]]


def _searches(query: IndexQuery) -> IndexQuery:
    """Each search once, since a list of values may become one search for each."""
    kind = query["kind"]
    if kind == "search":
        index: IndexQuery = {"index": query["index"]} if "index" in query else {}
        return {"kind": kind, **index, "column": query["column"]}
    parts = {repr(part): part for part in map(_searches, _operands(query, kind))}
    return joined(kind, list(parts.values())) or query


def _operands(query: IndexQuery, kind: str) -> Iterator[IndexQuery]:
    pending = [query]
    while pending:
        part = pending.pop()
        if part["kind"] == kind:
            pending += [part["right"], part["left"]]
        else:
            yield part
