"""A statement as the application's cursor sends it."""

from dataclasses import dataclass
from typing import Any, Literal

Binding = Literal["client", "numbered"] | None


@dataclass(frozen=True, slots=True)
class Bound:
    """Values, from a psycopg cursor that need not bind them as its connection's others do."""

    values: Any
    binding: Binding
    """Spliced into the text by the client, or given for `$1`. Else they are given for `%s`."""


@dataclass(frozen=True, slots=True)
class Declared(Bound):
    """From a server-side cursor, whose query is planned to give its first rows soon."""

    declaration: str


def values_of(params: Any) -> Any:
    return params.values if isinstance(params, Bound) else params


def as_sent(cursor: Any, query: Any, params: Any) -> tuple[Any, Any]:
    """The text and parameters of a call of `execute`, on a cursor of psycopg or psycopg2."""
    # SQLAlchemy's wrapper of an asyncio cursor.
    cursor = getattr(cursor, "_cursor", cursor)
    classes = {kind.__name__ for kind in type(cursor).__mro__}
    binding: Binding = None
    if "ClientCursorMixin" in classes:
        binding = "client"
    elif "RawCursorMixin" in classes:
        binding = "numbered"
    if hasattr(query, "interpolations"):
        query, params = _template(query, cursor), _values(query)
        binding = "client" if binding == "client" else None
    elif isinstance(query, bytes):
        query = query.decode(getattr(cursor.connection.info, "encoding", "utf-8"))
    elif hasattr(query, "as_string"):
        query = query.as_string(cursor)
    if getattr(cursor, "name", None):
        scroll = "SCROLL " if cursor.scrollable else ""
        return query, Declared(params, binding, f"DECLARE gqt_plan {scroll}CURSOR FOR ")
    return query, Bound(params, binding)


def _template(template: Any, cursor: Any) -> str:
    """A t-string, with a placeholder for each value that psycopg would bind."""
    from psycopg import sql

    pieces = []
    for part in template:
        if isinstance(part, str):
            pieces.append(part.replace("%", "%%"))
        elif hasattr(part.value, "interpolations"):
            pieces.append(_template(part.value, cursor))
        elif part.format_spec in ("i", "l", "q"):
            pieces.append(sql.as_string(type(template)(part), cursor).replace("%", "%%"))
        else:
            pieces.append(f"%{part.format_spec or 's'}")
    return "".join(pieces)


def _values(template: Any) -> list[object]:
    found = []
    for part in template.interpolations:
        if hasattr(part.value, "interpolations"):
            found += _values(part.value)
        elif part.format_spec not in ("i", "l", "q"):
            found.append(part.value)
    return found
