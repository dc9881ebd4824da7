"""Which snapshot of a Python test became which, so that a new name hides no change."""

import json
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass

from gqt.changes import Edit, pair_up
from gqt.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class _Stored:
    path: str
    snapshot: Snapshot

    def whole(self) -> str:
        return json.dumps([self.snapshot.engine, self.snapshot.queries, self.snapshot.claims])

    def texts(self) -> str:
        return json.dumps([entry["query"] for entry in self.snapshot.queries.values()])

    def words(self) -> str:
        return " ".join([self.texts(), *self.snapshot.claims])


_SIGNS: list[Callable[[_Stored], Hashable]] = [
    lambda one: (one.path, one.whole()),
    # Before the path: pytest numbers some parameters, so one more renames those after it.
    _Stored.whole,
    lambda one: one.path,
    lambda one: (one.path.rpartition("/")[2], one.words()),
    _Stored.words,
]


def renamed_snapshots(
    old: Mapping[str, Snapshot], new: Mapping[str, Snapshot]
) -> Iterator[tuple[str, str]]:
    """The old and the new path of each that lives on under another, on the same engine."""
    for engine in sorted({snapshot.engine for snapshot in old.values()}):
        before, after = (
            [_Stored(path, one) for path, one in side.items() if one.engine == engine]
            for side in (old, new)
        )
        for was, now in sorted(pair_up(before, after, _SIGNS, _Stored.words).items()):
            if before[was].path != after[now].path:
                yield before[was].path, after[now].path


def lost_probes(old: Snapshot, new: Snapshot) -> Iterator[Edit]:
    """With no plans to compare, any new test that says `no full scan` would pass for the old."""
    for text, claim in old.claims.items() if not old.queries else ():
        if text in new.claims and (lost := set(claim["probes"]) - set(new.claims[text]["probes"])):
            detail = f"{text} (no longer of a query by {', '.join(sorted(lost))})"
            yield Edit("claim", "made of other statements", detail)


def name_of_test(snapshot: str) -> str:
    """From `<test>[@<which>].<engine>.json`."""
    return snapshot.rpartition("/")[2].rsplit(".", 2)[0].partition("@")[0]
