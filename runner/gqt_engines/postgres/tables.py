"""Relations as the tables that claims speak of."""

from collections.abc import Iterable, Sequence

from gqt.engine import Catalog, Index, Table
from gqt_engines.postgres.catalog import Relation
from gqt_engines.postgres.wording import Wording

# Up to about this size, reading a table whole costs no more than one probe that finds a few rows.
_TINY_PAGES = 10


def as_catalog(relations: Iterable[Relation], remedy: str) -> Catalog:
    """`remedy` says what to do about a table that is too small to be probed."""
    families: dict[str, list[Relation]] = {}
    for relation in relations:
        families.setdefault(relation.root, []).append(relation)
    return {name: _table(name, family, remedy) for name, family in families.items()}


def _table(name: str, family: Sequence[Relation], remedy: str) -> Table:
    parent = next(relation for relation in family if relation.name == name)
    wording = Wording("", family)
    indexes = {
        index.name: Index(
            index.name,
            [key if key in parent.columns else wording.spell(key) for key in index.keys],
            index.implied,
            wording.spell(index.predicate) if index.predicate else "",
        )
        for relation in family
        for index in relation.indexes
    }
    stored = [relation for relation in family if relation.stored]
    advice = ""
    # A table that was never analysed has -1 rows, and the planner takes it for a larger one.
    if indexes and stored and all(r.rows >= 0 and r.pages <= _TINY_PAGES for r in stored):
        rows = sum(relation.rows for relation in stored)
        advice = (
            f"{name} has only {rows} row{'s' * (rows != 1)}, and PostgreSQL reads so small a table "
            f"whole even where an index fits: {remedy}"
        )
    return Table(list(parent.columns), list(indexes.values()), advice)
