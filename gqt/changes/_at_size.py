"""Estimated cost before and after, for plans made from statistics. It is weaker proof than work."""

from collections.abc import Sequence
from dataclasses import dataclass

from gqt.changes._model import Difference, Direction
from gqt.errors import listing
from gqt.snapshot import Entry, StoredAtSize

_FACTOR = 2
# About two probes of an index.
_MARGIN = 20
_SAME_SIZE = 1.25
_MOST_TABLES = 4


@dataclass(frozen=True, slots=True)
class CostPair:
    old: float
    new: float
    same_tables: bool
    """Whether the tables that both read kept their size, so that the plans made the difference."""

    @classmethod
    def of(cls, old: Entry, new: Entry) -> "CostPair | None":
        before, after = old.get("at_size", {}), new.get("at_size", {})
        if "cost" not in before or "cost" not in after:
            return None
        were, are = before.get("tables", {}), after.get("tables", {})
        sizes = (sorted((were[name], are[name])) for name in were.keys() & are.keys())
        same_tables = all(more <= less * _SAME_SIZE for less, more in sizes)
        return cls(before["cost"], after["cost"], same_tables)

    @property
    def direction(self) -> Direction:
        less, more = sorted((self.old, self.new))
        if more <= _FACTOR * less or more - less <= _MARGIN:
            return Direction.NEUTRAL
        return Direction.WORSE if self.new > self.old else Direction.BETTER

    @property
    def growth(self) -> float:
        return max(self.new, 1) / max(self.old, 1)


def size_differences(old: Entry, new: Entry, others: Sequence[Difference]) -> list[Difference]:
    """A cost within the tolerance is no change, but it is shown beside one to the plan."""
    if ("at_size" in old) != ("at_size" in new):
        if "at_size" in old:
            return [Difference("plan", "it is not planned from statistics any more")]
        return [Difference("cost", "it is planned from statistics now")]
    pair = CostPair.of(old, new)
    moved = pair and pair.direction is not Direction.NEUTRAL
    if "at_size" not in new or not (moved or any(one.kind == "plan" for one in others)):
        return []
    cost = f"estimated cost {pair.old:,.0f} -> {pair.new:,.0f}" if pair else ""
    sentence = ", where ".join(filter(None, [cost, table_sizes(new["at_size"])]))
    return [Difference("cost", sentence, field="at size")] if sentence else []


def table_sizes(at_size: StoredAtSize) -> str:
    """As in `orders has 500,000 rows in production`."""
    tables = sorted(at_size.get("tables", {}).items(), key=lambda table: (-table[1], table[0]))
    sizes = listing((f"{name} has {rows:,} rows" for name, rows in tables), _MOST_TABLES)
    return sizes and sizes + (" at this scale" if at_size.get("scaled") else " in production")


def without_size(entry: Entry) -> Entry:
    bare = entry.copy()
    bare.pop("at_size", None)
    return bare


def with_stored_cost(old: Entry, new: Entry) -> Entry:
    """Were a cost within the tolerance stored, it could grow for ever in small steps."""
    pair = CostPair.of(old, new)
    if pair is None or pair.direction is not Direction.NEUTRAL:
        return new
    return {**new, "at_size": {**new["at_size"], "cost": pair.old}}
