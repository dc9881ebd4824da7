"""The lookups that foreign keys cause. No database's EXPLAIN shows them all.

For each row that is deleted, or whose key changes, every table that refers to it is searched.
The catalog says whether an index serves that search, so the size of the table has no part in it.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from gqt.plan import IndexQuery, Node, Predicate, all_of, as_node

_AFTER_ASSIGNMENTS = ("from", "where", "returning", "when", "order", "limit", "on", ";")


@dataclass(frozen=True, slots=True)
class Write:
    table: str
    columns: frozenset[str] | None = None
    """Those that it sets. None if it deletes."""


@dataclass(frozen=True, slots=True)
class ForeignKey:
    table: str
    columns: Sequence[str]
    parent: str
    parent_columns: Sequence[str]
    on_delete: str
    """In capitals, as SQL spells it."""
    on_update: str
    indexes: Sequence[tuple[str, Sequence[str]]]
    """Each index that can serve a lookup, with the columns by which it narrows one."""
    partition_of: str | None = None

    def is_checked_by(self, write: Write) -> bool:
        return write.columns is None or not write.columns.isdisjoint(self.parent_columns)

    def consequence(self, write: Write) -> Write | None:
        action = self.on_delete if write.columns is None else self.on_update
        if action in ("NO ACTION", "RESTRICT"):
            return None
        deletes = action == "CASCADE" and write.columns is None
        return Write(self.table, None if deletes else frozenset(self.columns))


def lookups(
    writes: Iterable[Write], referring_to: Callable[[str], Sequence[ForeignKey]]
) -> list[Node]:
    """One scan for each key that these writes check, or that their cascades do."""
    pending = list(dict.fromkeys(writes))
    found: dict[tuple[str, ...], Node] = {}
    for write in pending:
        for key in referring_to(write.table):
            if key.is_checked_by(write):
                found[(key.table, key.parent, *key.columns)] = _lookup(key)
                if (further := key.consequence(write)) and further not in pending:
                    pending.append(further)
    # The order in which keys were declared is no part of a plan.
    return [found[name] for name in sorted(found)]


def with_lookups(statement: Node, found: Sequence[Node]) -> Node:
    return {"node": "WithForeignKeys", "inputs": [statement, *found]} if found else statement


def _lookup(key: ForeignKey) -> Node:
    table = key.partition_of or key.table
    scan: Node = {"node": "Scan", "table": table, "binding": table, "access": "sequential"}
    scan |= as_node({"for": "foreign key", "partition": key.partition_of and key.table})
    tests: list[Predicate] = [
        {"kind": "sql", "text": f"{column} = ?", "reads": [{"binding": table, "property": column}]}
        for column in key.columns
    ]
    scan |= {"key_columns": list(key.columns), "references": key.parent, "filter": all_of(tests)}
    if not key.indexes:
        return scan
    index, columns = min(key.indexes, key=lambda one: (-len(one[1]), one[0]))
    searches: list[IndexQuery] = [{"kind": "search", "index": index, "column": c} for c in columns]
    rest = " AND ".join(f"{column} = ?" for column in key.columns if column not in columns)
    scan |= {"access": "index_probe", "index": [index], "index_query": all_of(searches)}
    return scan | {"residual": rest or None}


def holds_every_reference(predicate: Sequence[str], columns: Collection[str]) -> bool:
    """Whether a partial index, with these words as its predicate, leaves out only null keys."""
    text = " ".join(word.lower() for word in predicate if word not in "();")
    tests = {f"{c.lower()} {test}" for c in columns for test in ("is not null", "notnull")}
    return tests.issuperset(text.split(" and "))


def assignments(words: Sequence[str]) -> list[set[str]]:
    """For each SET among a statement's words, the columns that it assigns to."""
    return [_assigned(words[n:]) for n, word in enumerate(words) if word.lower() == "set"]


def _assigned(words: Sequence[str]) -> set[str]:
    names, depth, on_the_left = set(), 0, True
    for previous, word in pairwise(words):
        lower = word.lower()
        depth += (lower in ("(", "[", "case")) - (lower in (")", "]", "end"))
        if on_the_left:
            on_the_left = word != "="
            if previous.lower() in ("set", ",", "(") and word != "(":
                names.add(word)
        elif depth < 0 or (
            not depth and lower in _AFTER_ASSIGNMENTS and previous.lower() != "distinct"
        ):
            break
        elif not depth and word == ",":
            on_the_left = True
        # A column may be named `end`.
        depth = max(depth, 0)
    return names
