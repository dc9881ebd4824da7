"""Saved plans: a `Planned` as JSON, with what it assumed of each table."""

import json
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from gqt import StatementError
from gqt.errors import shorten
from gqt_engines.graph.language.values import NOW
from gqt_engines.graph.planner import nodes
from gqt_engines.graph.planner.plan import Planned
from gqt_engines.graph.storage.view import View
from gqt_engines.lance import statistics_row

VERSION = 1
REGENERATE = "regenerate it with `gqt explain CASE --query NAME --save FILE`"

_CHOICES = {
    "access": ("sequential", "index_probe", "id_lookup", "runtime"),
    "mode": ("indexed_scan", "csr"),
}


def save(planned: Planned, view: View) -> str:
    body = _encoded(planned)
    if NOW not in json.dumps(body["plan"]):
        body["values"] = {name: value for name, value in planned.values.items() if name != NOW}
    body["tables"] = {table: _state(table, view) for table in nodes.tables_read(planned.plan)}
    return json.dumps({"bound_plan_version": VERSION, "body": body}, indent=1) + "\n"


def load(text: str, view: View) -> Planned:
    """Refuses a plan of another version, a damaged one, and one whose tables have moved on."""
    try:
        document = json.loads(text)
        if (version := document.get("bound_plan_version")) != VERSION:
            cause = f"the saved plan has bound_plan_version {version}, and not {VERSION}"
            raise StatementError(cause, hint=REGENERATE)
        body = document["body"]
        states = body.pop("tables")
        planned: Planned = _decoded(body, Planned)
        for table in nodes.tables_read(planned.plan):
            _check_state(table, states[table], view)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise damaged(error) from None
    return planned


def damaged(error: Exception) -> StatementError:
    what = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return StatementError(f"the saved plan is damaged: {shorten(what)}", hint=REGENERATE)


def _state(table: str, view: View) -> dict[str, Any]:
    """A version alone would not do: another fixture's table can have the same one."""
    facts = statistics_row(table, view.dataset(table), view.facts(table))["value"]
    columns = view.schema.tables[table].columns
    return {
        "version": view.versions[table],
        "rows": view.row_count(table),
        "columns": {name: str(kind) for name, kind in columns.items()},
        "indexes": json.loads(facts),
    }


def _check_state(table: str, saved: dict[str, Any], view: View) -> None:
    stale = "the saved plan is stale"
    if table not in view.versions:
        raise StatementError(f"{stale}: there is no table `{table}`", hint=REGENERATE)
    for name, now in _state(table, view).items():
        if saved[name] != now:
            change = f" from {saved[name]} to {now}" if isinstance(now, int) else ""
            cause = f"{stale}: the {name} of `{table}` changed{change}"
            raise StatementError(cause, hint=REGENERATE)


def _encoded(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_encoded(item) for item in value]
    if not is_dataclass(value):
        return value
    members = {"node": type(value).__name__} if isinstance(value, nodes.Node) else {}
    for field in sorted(fields(value), key=lambda field: field.name == "inputs"):
        member = getattr(value, field.name)
        if field.name != "line" and (field.default is MISSING or member != field.default):
            members[field.name] = _encoded(member)
    return members


_hints = cache(get_type_hints)


def _decoded(value: Any, hint: Any) -> Any:
    origin, args = get_origin(hint), get_args(hint)
    if hint is Any:
        return tuple(value) if isinstance(value, list) else value
    if origin is UnionType:
        return None if value is None else _decoded(value, args[0])
    if origin is tuple and isinstance(value, list):
        return tuple(_decoded(item, args[0]) for item in value)
    if is_dataclass(hint) and isinstance(value, dict):
        return _decoded_object(dict(value), hint)
    if value in args if origin is Literal else type(value) is (origin or hint):
        return value
    raise ValueError(f"{json.dumps(value)} is not a valid value")


def _decoded_object(members: dict[str, Any], kind: Any) -> Any:
    if kind is nodes.Node:
        name = members.pop("node")
        kind = getattr(nodes, name, None)
        if not (isinstance(kind, type) and issubclass(kind, nodes.Node)):
            raise ValueError(f"there is no node `{name}`")
    hints = _hints(kind)
    for name, value in members.items():
        if name not in hints:
            raise ValueError(f"a {kind.__name__} has no `{name}`")
        if name in _CHOICES and value not in _CHOICES[name]:
            raise ValueError(f"`{name}` takes one of {', '.join(_CHOICES[name])}")
    return kind(**{name: _decoded(value, hints[name]) for name, value in members.items()})
