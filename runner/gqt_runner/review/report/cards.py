"""What the page shows of one review item: a line, which opens to the rest."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

from gqt.changes import text_of
from gqt.plan import index_names, scans, total_work
from gqt.snapshot import Entry
from gqt_runner.review.items import ReviewItem
from gqt_runner.review.report.trees import DrawnPlan, drawn_plans
from gqt_runner.review.report.words import Stretch, word_diff

_MOST_SEARCHED = 2_000


@dataclass(frozen=True)
class Card:
    item: ReviewItem
    anchor: str

    @property
    def badge(self) -> str:
        return "failed" if self.item.kind == "failed" else self.item.direction

    @property
    def gist(self) -> str:
        """The headline, less the direction and the work, which have their own places."""
        claim = self.item.failure and self.item.failure.claim
        return f"{self._first_sentence}: {claim}" if claim else self._first_sentence

    @property
    def _first_sentence(self) -> str:
        said = (one.sentence for one in self.item.differences if one.field != "work")
        return next(said, "the same plan does other work")

    @property
    def sentences(self) -> list[str]:
        """Those besides the gist, and besides what is drawn."""
        drawn = ("work", "text", "order of scans")
        said = (
            one for one in self.item.differences if one.field not in drawn and one.kind != "note"
        )
        first = self._first_sentence
        return [one for one in dict.fromkeys(one.sentence for one in said) if one != first]

    @cached_property
    def work(self) -> list[tuple[str, int, str]]:
        """Before and after, each with its count and unit, as far as they were counted."""
        sides = (("before", self.item.old or {}), ("after", self.item.new or {}))
        counts: list[tuple[str, int, str]] = [
            (when, work[unit], unit)
            for when, entry in sides
            if (work := entry.get("work"))
            for unit in ("rows", "steps")
            if unit in work
        ]
        if len(counts) < 2 or counts[0][1] != counts[1][1]:
            return counts
        # A neutral rewrite keeps the stored count, and only the nodes have what was measured.
        trees = (entry.get("physical_plan") for _, entry in sides)
        before, after = (total_work(tree) if tree else 0 for tree in trees)
        unit = counts[0][2]
        if before and after:
            return [("before", before, unit), ("after", after, unit)]
        return [("unchanged, within the tolerance", counts[0][1], unit)]

    @cached_property
    def sql(self) -> list[Stretch]:
        texts = [text_of(entry) for entry in self._entries]
        if len(set(texts)) > 1:
            return word_diff(*texts)
        text = texts[0] if texts else self.item.failure.text if self.item.failure else ""
        return [Stretch("both", text)] if text else []

    @property
    def params(self) -> list[Stretch]:
        texts = [json.dumps(one.get("params", {}), ensure_ascii=False) for one in self._entries]
        return word_diff(texts[0], texts[-1]) if set(texts) - {"{}"} else []

    @property
    def plans(self) -> tuple[DrawnPlan | None, DrawnPlan | None]:
        old, new = ((one or {}).get("physical_plan") for one in (self.item.old, self.item.new))
        return drawn_plans(old, new, self.item.differences)

    @property
    def searched(self) -> str:
        """What a search finds it by, besides its line: its tables, indexes and other sentences."""
        read = [s for one in self._entries if (t := one.get("physical_plan")) for s in scans(t)]
        names = {name for scan in read for name in (scan.get("table"), *index_names(scan)) if name}
        said = " ".join([*self.sentences, *(one.text for one in self.sql)])
        return " ".join([*sorted(names), *dict.fromkeys(said[:_MOST_SEARCHED].split())])

    @property
    def _entries(self) -> list[Entry]:
        return [entry for entry in (self.item.old, self.item.new) if entry]


def anchor_of(item: ReviewItem, taken: set[str]) -> str:
    """It outlasts changes to other items, so a link still works after the next push."""
    subject = repr(
        [item.path, item.test, item.query, item.engine, item.edit and item.edit.sentence]
    )
    anchor = first = f"c-{hashlib.sha256(subject.encode()).hexdigest()[:8]}"
    while anchor in taken:
        anchor = f"{first}-{len(taken)}"
    taken.add(anchor)
    return anchor
