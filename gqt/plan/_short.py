"""The short form of a plan that snapshots keep: nothing in it varies from run to run."""

import math
from functools import lru_cache

from gqt.plan._model import Plan, conjuncts
from gqt.plan._shapes import Node, Predicate, ShortPlan, as_node

_LEADING = ("node", "table", "binding", "access", "index", "index_query")
_LEFT_OUT = frozenset(
    {"id", "version", "versions", "inputs", "properties", "frontier_estimate", "work"}
)
# What only claims need.
_LEFT_OUT |= {"advice", "converted", "hashed", "inherits", "may_read", "shuffle", "known_columns"}


def short_plan(plan: Plan, *, estimates: bool, work: bool = False) -> ShortPlan:
    """The physical tree with the passes, index facts and memo counts that the engine has."""
    short: ShortPlan = {"physical_plan": _tree(plan.physical, estimates, work)}
    document = plan.parts
    if document.get("passes"):
        short["passes"] = list(document["passes"])
    if "statistics" in document and (facts := plan.index_facts()):
        short["index_facts"] = dict(sorted(facts.items()))
    if memo := document.get("memo"):
        short["memo"] = {
            "groups": memo["groups"],
            "candidates": memo["candidates"],
            "plans": memo["plans"],
            "complete": memo["complete"],
        }
    return short


def _tree(node: Node, estimates: bool, work: bool) -> Node:
    short = as_node(short_fields(node, estimates=estimates))
    if work and "work" in node:
        short["work"] = node["work"]
    if inputs := node.get("inputs"):
        short["inputs"] = [_tree(child, estimates, work) for child in inputs]
    return short


def short_fields(node: Node, *, estimates: bool = True) -> dict[str, object]:
    """A node's own fields, less those that are empty. A short node is its own short form."""
    short: dict[str, object] = {}
    for key in _kept_keys(*node):
        value = node.get(key)
        if key == "filter" and isinstance(value, dict):
            value = [_text(part) for part in conjuncts(node["filter"])]
        if value or (value == 0 and value is not False):
            short[key] = value if isinstance(value, str) else _plain(value)
    if short.pop("conjuncts", None):
        short["filters"] = _plain([_text(part) for part in node["conjuncts"]])
    if node["node"] == "Page" and short.get("bytes") == 0:
        del short["bytes"]
    if estimates and (estimate := _estimate(node)):
        short["estimate"] = _plain(estimate)
    return short


@lru_cache(maxsize=1024)
def _kept_keys(*keys: str) -> list[str]:
    """In the order in which a snapshot has them. The estimate comes last, and only if asked for."""
    others = {*keys} - {*_LEADING, "estimate"} - _LEFT_OUT
    rest = sorted(key for key in others if not key.startswith("typed_"))
    return [*(key for key in _LEADING if key in keys), *rest]


def _text(predicate: Predicate) -> str | Predicate:
    return predicate.get("text", predicate)


def _estimate(node: Node) -> dict[str, object]:
    estimate = dict(node.get("estimate") or {})
    rows = (node.get("properties") or {}).get("rows")
    if isinstance(rows, dict) and "known" in rows:
        estimate["rows"] = rows["known"]
    if node.get("frontier_estimate") is not None:
        estimate["frontier"] = node.get("frontier_estimate")
    return estimate


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {
            key: item if isinstance(item, str) else _plain(item)
            for key, item in value.items()
            if not key.startswith("typed_")
        }
    if isinstance(value, (list, tuple)):
        return [item if isinstance(item, str) else _plain(item) for item in value]
    return rounded(value) if isinstance(value, float) else value


def rounded(number: float) -> float | str:
    """12 significant digits, since the last few depend on the order of summation."""
    return float(f"{number:.12g}") + 0.0 if math.isfinite(number) else str(number)
