"""Comparing two versions of a snapshot, in which keys, formats and engine versions may differ."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

from gqt.changes._at_size import with_stored_cost
from gqt.changes._entries import compare
from gqt.changes._format_1_sqlite import spelled_alike
from gqt.changes._model import Change, Difference, Direction
from gqt.changes._pairing import pair_up
from gqt.changes._query_text import skeleton_of, text_of
from gqt.changes._sections import Sections
from gqt.changes._work import with_stored_count
from gqt.snapshot import Entry, Snapshot, in_format_1

_Keyed = tuple[str, Entry]


def _family(key: str) -> str:
    """A key less its number, which goes by position and so passes to another query."""
    return key.rpartition("#")[0] or key


# From the surest sign that two entries are of one query to the weakest.
_SIGNS: list[Callable[[_Keyed], Hashable]] = [
    lambda one: (one[0], text_of(one[1])),
    lambda one: (text_of(one[1]), json.dumps(one[1].get("params"))),
    lambda one: (_family(one[0]), skeleton_of(one[1])),
    lambda one: one[0],
]


def compare_snapshots(
    old: Snapshot | None,
    new: Snapshot | None,
    sections: Sections | None = None,
    *,
    guess_renames: bool = False,
) -> list[Change]:
    """Worst first. A renamed query is compared with what it was, so a name hides no change.

    With `guess_renames`, so is one that was also edited, as an unnamed one is by any edit.
    """
    before, after = old.queries if old else {}, new.queries if new else {}
    if old and new and old.format != new.format:
        if old.engine == "sqlite":
            before, after = dict(before), dict(after)
            older, newer = (before, after) if old.format < new.format else (after, before)
            for key in older.keys() & newer.keys():
                older[key], newer[key] = spelled_alike(older[key], newer[key])
        before, after = ({k: in_format_1(e) for k, e in one.items()} for one in (before, after))
    sure = _old_keys(before, after, guess=False)
    old_keys = _old_keys(before, after, guess=True) if guess_renames else sure
    kept = {key: before[was] for key, was in old_keys.items()}
    lost = {key: before[key] for key in before.keys() - old_keys.values()}
    # A key that is gone from one entry may have passed to another.
    kept |= {f"{key} (gone)" if key in after else key: lost[key] for key in sorted(lost)}
    upgraded = bool(old and new and old.engine_version != new.engine_version)
    changes = {one.query: one for one in compare(kept, after, sections, upgraded=upgraded)}
    for key, was in old_keys.items():
        if key != was and not (changes and _family(key) == _family(was)):
            changes[key] = _renamed(changes.get(key), key, was, after[key], key in sure)
    return sorted(changes.values(), key=lambda change: change.rank)


def _old_keys(old: Mapping[str, Entry], new: Mapping[str, Entry], *, guess: bool) -> dict[str, str]:
    """For each new key whose query was there before, its old key, which is most often the same."""
    if old.keys() == new.keys() and all("#" not in key for key in old):
        return {key: key for key in old}
    before, after = list(old.items()), list(new.items())
    pairs = pair_up(before, after, _SIGNS, (lambda one: text_of(one[1])) if guess else None)
    return {after[b][0]: before[a][0] for a, b in pairs.items()}


def _renamed(change: Change | None, key: str, was: str, entry: Entry, sure: bool) -> Change:
    moved = Difference("moved", f"query renamed: it was {was}")
    if change is None:
        return Change(key, (moved,), Direction.NEUTRAL, old=entry, new=entry)
    direction = change.direction if sure or not change.direction.is_safe else Direction.UNKNOWN
    return replace(change, differences=(*change.differences, moved), direction=direction)


def snapshot_to_store(old: Snapshot | None, new: Snapshot, changes: Sequence[Change]) -> Snapshot:
    """`new`, with the stored work or cost of each query that has none but neutral changes."""
    stored = dict(old.queries) if old else {}
    for change in changes:
        stored[change.query] = (change.direction is Direction.NEUTRAL and change.old) or {}
    queries = {key: with_stored_count(stored.get(key, {}), one) for key, one in new.queries.items()}
    queries = {key: with_stored_cost(stored.get(key, {}), one) for key, one in queries.items()}
    return replace(new, queries=queries)
