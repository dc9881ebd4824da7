"""What a review is shown: items, in groups of the same change, worst first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gqt.changes import Difference, Direction, Edit, change_headline, direction_counts
from gqt.errors import listing, printable
from gqt.failure import Failure
from gqt.snapshot import Entry

# For each kind, worst first: its title, and what the headline says of one and of many.
_HEADINGS = {
    "failed": ("Failed", "check failed", "checks failed"),
    "finding": ("Found by the guard", "finding is new", "findings are new"),
    "loosened": ("Loosened", "", ""),
    "failure": ("Began or stopped failing", "query fails differently", "queries fail differently"),
    "rows": ("Rows changed", "query gives other rows", "queries give other rows"),
    "plan": ("Plan changed", "plan changed", "plans changed"),
    "work": ("Work changed", "query does other work", "queries do other work"),
    "query": ("Query changed", "query was edited", "queries were edited"),
    "cost": ("Only cost changed", "changed only in cost", "changed only in cost"),
    "search": ("Only the search changed", "changed only in search", "changed only in search"),
    "removed": ("Removed", "plan is gone", "plans are gone"),
    "setup": ("Setup changed", "", ""),
    "moved": ("Moved", "", ""),
    "new": ("New", "plan is new", "plans are new"),
}
_ORDER = {kind: position for position, kind in enumerate(_HEADINGS)}


@dataclass(frozen=True, slots=True)
class ReviewItem:
    """One change to one query or file. Paths are relative to the repository."""

    kind: str
    differences: tuple[Difference, ...]
    """Gravest first."""
    source: str | None
    """The case, or other file, that states the query."""
    query: str | None = None
    snapshot: str | None = None
    engine: str | None = None
    old: Entry | None = None
    new: Entry | None = None
    edit: Edit | None = None
    line: int = 0
    """In the source, where that is known without reading it."""
    direction: Direction = Direction.UNKNOWN
    growth: float = 1
    """How many times as much work it does, where that is known."""
    test: str | None = None
    """The Python test whose snapshot it is in."""
    upgrade: str = ""
    """The old and the new version of the engine, where they differ."""
    failure: Failure | None = None
    """In the report of a run, how the run put it."""

    @classmethod
    def of_edit(cls, edit: Edit, source: str | None, snapshot: str | None = None) -> "ReviewItem":
        kind = "loosened" if edit.loosens else "setup"
        said = (Difference(kind, edit.sentence),)
        return cls(kind, said, source, edit.query, snapshot, edit=edit, line=edit.line)

    @property
    def path(self) -> str:
        return self.source or self.snapshot or ""

    @property
    def full_name(self) -> str:
        name = "::".join(filter(None, [self.path, self.test, self.query])) or "the whole run"
        return f"{name} on {self.engine}" if self.engine else name

    @property
    def name(self) -> str:
        return one_line(self.full_name)

    @property
    def headline(self) -> str:
        return change_headline(self.direction, self.differences)

    @property
    def work(self) -> str | None:
        """The change in its work, where it is listed under another kind."""
        said = (one.sentence for one in self.differences if one.field == "work")
        return None if self.kind == "work" else next(said, None)

    @property
    def needs_reason(self) -> bool:
        tightens = self.edit is not None and self.direction is Direction.BETTER
        return self.kind not in ("new", "moved") and not tightens

    @property
    def loosens(self) -> bool:
        return self.kind == "loosened"

    @property
    def sentences(self) -> tuple[str, ...]:
        """Those of its own kind. Equal sentences make two items the same change."""
        return tuple(one.sentence for one in self.differences if one.kind == self.kind)

    @property
    def lesser_sentences(self) -> list[str]:
        lesser = (one.sentence for one in self.differences if one.kind != self.kind)
        return [sentence for sentence in lesser if sentence != self.work]


@dataclass(frozen=True, slots=True)
class Group:
    """Items that changed in the same way."""

    direction: Direction
    kind: str
    sentences: tuple[str, ...]
    items: list[ReviewItem]

    @property
    def title(self) -> str:
        if self.direction is Direction.UNKNOWN or self.kind in ("new", "moved"):
            return _HEADINGS[self.kind][0]
        return self.direction.capitalize()

    @property
    def lines(self) -> list[str]:
        """Its sentences. The first is led by the direction and, for one item, by its work."""
        if self.kind == "failed":
            return list(self.sentences)
        work = self.items[0].work if len(self.items) == 1 else None
        first = "; ".join(filter(None, [work, self.sentences[0]]))
        return [f"{self.direction}: {first}", *self.sentences[1:]]

    @property
    def rank(self) -> tuple[int, float, int, int, int]:
        worst = self.items[0]
        # A false claim comes before what is worse, and any other failure just after it.
        refuted = worst.failure and worst.failure.cause == "claim"
        direction = -1 if refuted else self.direction.rank
        growth = (
            max(worst.growth, 1) if self.direction in (Direction.WORSE, Direction.UNKNOWN) else 1
        )
        return (
            direction,
            -growth,
            _ORDER[self.kind],
            worst.differences[0].severity,
            -len(self.items),
        )


def grouped(items: Iterable[ReviewItem]) -> list[Group]:
    """Worst first."""
    members: defaultdict[tuple[Direction, str, tuple[str, ...]], list[ReviewItem]] = defaultdict(
        list
    )
    for item in sorted(items, key=lambda item: -item.growth):
        members[item.direction, item.kind, item.sentences].append(item)
    return sorted((Group(*key, same) for key, same in members.items()), key=lambda one: one.rank)


def verdict(groups: Sequence[Group]) -> str:
    """The answer to "did a query get worse?"."""
    counts = Counter(item.direction for group in groups for item in group.items)
    if worse := counts[Direction.WORSE]:
        return f"{worse:,} {'change is' if worse == 1 else 'changes are'} worse"
    if unknown := counts[Direction.UNKNOWN]:
        return f"{unknown:,} {'change needs' if unknown == 1 else 'changes need'} a look"
    return "Nothing got worse" if groups else "Nothing changed"


def overview(groups: Sequence[Group]) -> list[str]:
    """The headline, the count of each direction, and any change of an engine's version."""
    items = [item for group in groups for item in group.items if item.kind != "failed"]
    upgrades = sorted({f"{item.engine} {item.upgrade}" for item in items if item.upgrade})
    lines = [headline(groups), direction_counts(item.direction for item in items)]
    lines += [one_line(f"the engine version changed: {listing(upgrades)}")] if upgrades else []
    return list(filter(None, lines))


def headline(groups: Sequence[Group]) -> str:
    """As in `8 plans changed, 6 of them the same way; 1 claim was removed`."""
    parts = []
    for kind, (_, one, many) in _HEADINGS.items():
        own = [group.items for group in groups if group.kind == kind]
        edits = (item.edit for items in own for item in items)
        counts = Counter((edit.noun, edit.verb) for edit in edits if edit)
        parts += [_counted(count, *words) for words, count in counts.items()]
        own = [items for items in own if one and not items[0].edit]
        if not own:
            continue
        total, alike = sum(map(len, own)), max(map(len, own))
        parts.append(f"{total:,} {one if total == 1 else many}")
        if kind == "plan" and alike > 1:
            parts[-1] += f", {'all' if alike == total else f'{alike:,}'} of them the same way"
    return "; ".join(parts) or "no plan or claim changed"


def _counted(count: int, noun: str, verb: str) -> str:
    if count == 1:
        return f"1 {noun} was {verb}"
    plural = {"query": "queries", "corpus": "corpora"}.get(noun, f"{noun}s")
    return f"{count:,} {plural} were {verb}"


def one_line(text: str) -> str:
    return printable(text.replace("\n", "\\n"))


def step_name(key: str) -> str:
    """The key of an entry, less its loop value and its number among repeats."""
    return re.sub(r"(\[[^\[\]]*\])?(#\d+)?$", "", key, count=1)
