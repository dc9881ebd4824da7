"""Carries out the index statements, on the tables of `lance` and of `graph`.

    if statement := parse_index_statement(text):
        return apply_index_statement(statement, {"Person": path}, may_write=True)

Lance ignores a name that it does not know and says nothing of what it did. So names are checked
first, and a result comes from comparing each index before and after.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gqt import Column, Result, StatementError
from gqt_engines.lance import facts
from gqt_engines.lance.index_sql import IndexStatement, parse_index_statement
from gqt_engines.lance.names import find, matching
from gqt_engines.lance.tables import Dataset, failing_as, open_table

__all__ = ["IndexStatement", "apply_index_statement", "parse_index_statement", "refuse_write"]

_LISTING = (
    Column("name", "String"),
    Column("fields", "[String]"),
    Column("index_type", "String"),
    Column("segments", "[I64]"),
    Column("coverage", "String"),
)
_CHANGES = (
    Column("index_name", "String"),
    Column("change", "String"),
    Column("fragments_indexed", "I64"),
    Column("segments", "[I64]"),
    Column("coverage", "String"),
)


@dataclass(frozen=True, slots=True)
class _State:
    """One index at one version."""

    fact: facts.IndexFact
    columns: list[str]
    segments: dict[str, set[int]]
    """By uuid, oldest first, the table's fragments that each is known to cover."""

    @property
    def covered(self) -> set[int]:
        return set().union(*self.segments.values())

    @property
    def summary(self) -> list[object]:
        """The cells `segments` and `coverage`."""
        if self.fact.covered is None:
            return [None, "unknown"]
        coverage = "full" if self.fact.full else "partial" if self.fact.covered else "none"
        return [[len(fragments) for fragments in self.segments.values()], coverage]


def refuse_write(action: str) -> StatementError:
    """The error for a statement that writes, where `Statement.writes` is false."""
    return StatementError(f"{action} writes, and a query must not", hint="put it under --- mutate")


def apply_index_statement(
    statement: IndexStatement, tables: Mapping[str, Path], *, may_write: bool
) -> Result:
    """Run the statement on one of `tables`. Handles opened before a write do not see it.

    `may_write` is `Statement.writes`. A `StatementError` leaves the table as it was.
    """
    if statement.writes and not may_write:
        raise refuse_write(statement.action)
    table = find(statement.table, tables, "the fixture has no table")
    dataset = open_table(tables[table])
    before = _states(dataset)
    if statement.action == "SHOW INDEXES":
        rows = [[name, old.columns, old.fact.kind, *old.summary] for name, old in before.items()]
        return Result(columns=_LISTING, rows=rows)
    with failing_as(StatementError, f"{statement.action} on `{table}` failed"):
        if statement.action == "OPTIMIZE":
            rows = _compact(dataset, before)
        elif statement.action == "CREATE INDEX":
            rows = _create(statement, table, dataset, before)
        else:
            rows = _drop_or_optimize(statement, table, dataset, before)
    return Result(columns=_CHANGES, rows=rows)


def _states(dataset: Dataset) -> dict[str, _State]:
    by_name = {fact.name: fact for fact in facts.index_facts(dataset)}
    live = set(dataset.fragment_ids())
    return {
        index.name: _State(
            by_name[index.name],
            list(index.field_names),
            {s.uuid: live & (facts.segment_fragments(s) or set()) for s in index.segments},
        )
        for index in facts.user_indexes(dataset)
    }


def _create(
    statement: IndexStatement, table: str, dataset: Dataset, before: Mapping[str, _State]
) -> list[list[object]]:
    assert statement.index is not None
    column = find(statement.column, dataset.schema.names, f"`{table}` has no column")
    name = matching(statement.index, before) or statement.index
    if name in before and before[name].columns != [column]:
        cause = f"the index `{name}` exists, on `{before[name].fact.column}`"
        raise StatementError(cause, hint="drop it first, or choose another name")
    dataset.create_scalar_index(column, statement.kind, name, train=statement.train)
    new = _states(dataset)[name]
    return [[name, "replaced" if name in before else "created", len(new.covered), *new.summary]]


def _drop_or_optimize(
    statement: IndexStatement, table: str, dataset: Dataset, before: Mapping[str, _State]
) -> list[list[object]]:
    names = list(before)
    if statement.index is not None:
        names = [find(statement.index, before, f"`{table}` has no index")]
    if not names:
        return [[None, "no indexes", None, None, None]]
    if statement.action == "DROP INDEX":
        dataset.drop_index(names[0])
        return [[names[0], "dropped", 0, [], "none"]]
    dataset.optimize.optimize_indices(
        index_names=names, num_indices_to_merge=statement.num_indices_to_merge
    )
    after = _states(dataset)
    return [_optimized(name, before[name], after[name]) for name in names]


def _optimized(name: str, old: _State, new: _State) -> list[object]:
    indexed = len(new.covered - old.covered)
    if indexed:
        change = "extended"
    elif len(new.segments) < len(old.segments):
        change = "merged"
    else:
        change = "unchanged" if new.segments == old.segments else "rewritten"
    return [name, change, indexed, *new.summary]


def _compact(dataset: Dataset, before: Mapping[str, _State]) -> list[list[object]]:
    fragments = set(dataset.fragment_ids())
    # With more threads, new fragments are numbered in the order in which their tasks end.
    dataset.optimize.compact_files(num_threads=1)
    now = set(dataset.fragment_ids())
    removed, added = fragments - now, now - fragments
    summary = f"compacted fragments: {len(removed)} into {len(added)}" if removed else "unchanged"
    rows: list[list[object]] = [[None, summary, None, None, None]]
    for name, new in _states(dataset).items():
        change = "remapped" if new.covered & added else "invalidated"
        touched = before[name].covered & removed
        rows.append([name, change if touched else "unchanged", 0, *new.summary])
    return rows
