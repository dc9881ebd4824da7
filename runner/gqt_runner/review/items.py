"""What a review is shown: items, in groups of the same change, worst first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gqt.changes import Difference, Edit
from gqt.errors import printable
from gqt.snapshot import Entry

# For each kind, worst first: its title, and what the headline says of one and of many.
_HEADINGS = {
    "failed": ("Failed", "check failed", "checks failed"),
    "loosened": ("Loosened", "", ""),
    "failure": ("Began or stopped failing", "query fails differently", "queries fail differently"),
    "rows": ("Rows changed", "query gives other rows", "queries give other rows"),
    "plan": ("Plan changed", "plan changed", "plans changed"),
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

    @classmethod
    def of_edit(cls, edit: Edit, source: str | None, snapshot: str | None = None) -> "ReviewItem":
        kind = "loosened" if edit.loosens else "setup"
        said = (Difference(kind, edit.sentence),)
        return cls(kind, said, source, edit.query, snapshot, edit=edit, line=edit.line)

    @property
    def path(self) -> str:
        return self.source or self.snapshot or ""

    @property
    def name(self) -> str:
        name = f"{self.path}::{self.query}" if self.query else self.path or "the whole run"
        return one_line(f"{name} on {self.engine}" if self.engine else name)

    @property
    def needs_reason(self) -> bool:
        return self.kind not in ("new", "moved")

    @property
    def loosens(self) -> bool:
        return self.kind == "loosened"

    @property
    def sentences(self) -> tuple[str, ...]:
        """Those of its own kind. Equal sentences make two items the same change."""
        return tuple(one.sentence for one in self.differences if one.kind == self.kind)

    @property
    def lesser_sentences(self) -> list[str]:
        return [one.sentence for one in self.differences if one.kind != self.kind]


@dataclass(frozen=True, slots=True)
class Group:
    kind: str
    sentences: tuple[str, ...]
    items: list[ReviewItem]

    @property
    def title(self) -> str:
        return _HEADINGS[self.kind][0]

    @property
    def rank(self) -> tuple[int, int, int]:
        return _ORDER[self.kind], self.items[0].differences[0].severity, -len(self.items)


def grouped(items: Iterable[ReviewItem]) -> list[Group]:
    members: defaultdict[tuple[str, tuple[str, ...]], list[ReviewItem]] = defaultdict(list)
    for item in items:
        members[item.kind, item.sentences].append(item)
    groups = [Group(kind, sentences, same) for (kind, sentences), same in members.items()]
    return sorted(groups, key=lambda group: group.rank)


def headline(groups: Sequence[Group]) -> str:
    """As in `8 plans changed, 6 of them the same way; 1 claim was removed`."""
    parts = []
    for kind, (_, one, many) in _HEADINGS.items():
        own = [group.items for group in groups if group.kind == kind]
        if not own:
            continue
        if not one:
            edits = (item.edit for items in own for item in items)
            counts = Counter((edit.noun, edit.verb) for edit in edits if edit)
            parts += [_counted(count, *words) for words, count in counts.items()]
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
