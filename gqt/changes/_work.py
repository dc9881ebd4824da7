"""Measured work before and after, and the tolerance within which it has not changed."""

from dataclasses import dataclass
from typing import Literal

from gqt.changes._model import Difference, Direction
from gqt.plan import LITTLE_WORK, Node
from gqt.snapshot import Entry
from gqt.text import same

_FACTOR = 2
# About the least that reading one row takes.
_PER_ROW = {"rows": 1, "steps": 3}
# Reading a smaller table whole can stay within the tolerance.
_LARGE_TABLE = 500


@dataclass(frozen=True, slots=True)
class WorkPair:
    old: int
    new: int
    unit: Literal["rows", "steps"]
    table_rows: dict[str, int]

    @classmethod
    def of(cls, old: Entry, new: Entry) -> "WorkPair | None":
        """None unless both have a count, and in one unit."""
        before, after = old.get("work", {}), new.get("work", {})
        unit: Literal["rows", "steps"] = "rows" if "rows" in after else "steps"
        if unit not in before or unit not in after:
            return None
        return cls(before[unit], after[unit], unit, dict(after.get("tables", {})))

    @property
    def direction(self) -> Direction:
        less, more = sorted((self.old, self.new))
        if more <= _FACTOR * less or more - less <= LITTLE_WORK[self.unit]:
            return Direction.NEUTRAL
        return Direction.WORSE if self.new > self.old else Direction.BETTER

    @property
    def growth(self) -> float:
        return max(self.new, 1) / max(self.old, 1)

    def is_large(self, table: str | None) -> bool:
        return self.table_rows.get(table or "", 0) >= _LARGE_TABLE

    def half_of(self, table: str | None) -> float:
        """The work of reading half of this table."""
        return self.table_rows.get(table or "", 0) * _PER_ROW[self.unit] / 2


def work_differences(old: Entry, new: Entry) -> list[Difference]:
    if pair := WorkPair.of(old, new):
        sentence = f"{pair.old:,} -> {pair.new:,} {pair.unit} of work"
        changed = pair.direction is not Direction.NEUTRAL
        return [Difference("work", sentence, field="work")] if changed else []
    if "work" in new and "work" not in old:
        return [Difference("work", f"its work is counted now: {_count(new)}", field="first count")]
    if "work" in old:
        return [Difference("work", f"its work, {_count(old)}, is not counted so any more")]
    return []


def _count(entry: Entry) -> str:
    work = entry["work"]
    return f"{work['rows']:,} rows" if "rows" in work else f"{work['steps']:,} steps"


def without_work(entry: Entry) -> Entry:
    if "work" not in entry:
        return entry
    bare = entry.copy()
    del bare["work"]
    if "physical_plan" in bare:
        bare["physical_plan"] = _without_shares(bare["physical_plan"])
    return bare


def _without_shares(node: Node) -> Node:
    bare = node.copy()
    bare.pop("work", None)
    if "inputs" in bare:
        bare["inputs"] = list(map(_without_shares, bare["inputs"]))
    return bare


def with_stored_count(old: Entry, new: Entry) -> Entry:
    """Were a count within the tolerance stored, work could grow for ever in small steps."""
    pair = WorkPair.of(old, new)
    if pair is None or pair.direction is not Direction.NEUTRAL:
        return new
    if same(without_work(old), without_work(new)):
        return old
    work = new["work"].copy()
    work[pair.unit] = pair.old
    return {**new, "work": work}
