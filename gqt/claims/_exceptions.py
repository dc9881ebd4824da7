"""The names after `except`."""

from collections.abc import Collection, Iterable

from gqt.claims._evidence import Evidence, Misnamed, guess
from gqt.plan import Node, table_name


def names_of(scan: Node) -> set[str]:
    """Those by which an exception can name a scan."""
    own = {table_name(scan.get("table") or ""), scan.get("binding") or ""}
    return own.union(scan.get("inherits", ())) - {""}


def check_exceptions(evidence: Evidence, allowed: Iterable[str], known: Collection[str]) -> None:
    """Refuse a name that is not in `known`, the schema or the query."""
    for name in allowed:
        if name not in known and name not in evidence.tables() and not evidence.mentions(name):
            cause = f"neither the schema nor the query has `{name}`"
            raise Misnamed(cause, notes=[guess(name, [*known, *evidence.tables()])])
