"""Telling which old thing became which new one, so that a new name hides no change."""

import difflib
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")

_ALIKE = 0.6
_MOST_COMPARISONS = 10_000
_MOST_WORDS = 2_000


def pair_up(
    old: Sequence[T],
    new: Sequence[T],
    signs: Iterable[Callable[[T], Hashable]],
    text: Callable[[T], str] | None = None,
) -> dict[int, int]:
    """For each old position, its new one: by each sign in turn, and last by likeness of `text`."""
    pairs: dict[int, int] = {}
    before, after = dict(enumerate(old)), dict(enumerate(new))
    for sign in signs:
        if not (before and after):
            return pairs
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for position, one in after.items():
            waiting[sign(one)].append(position)
        for position, one in list(before.items()):
            if queue := waiting.get(sign(one)):
                pairs[position] = queue.popleft()
                del before[position], after[pairs[position]]
    if text and 0 < len(before) * len(after) <= _MOST_COMPARISONS:
        was, now = (
            {position: text(one).split()[:_MOST_WORDS] for position, one in side.items()}
            for side in (before, after)
        )
        pairs |= _most_alike(was, now)
    return pairs


def _most_alike(old: Mapping[int, list[str]], new: Mapping[int, list[str]]) -> dict[int, int]:
    scores = []
    for now, words in new.items():
        matcher = difflib.SequenceMatcher(None, [], words)
        for was in old:
            matcher.set_seq1(old[was])
            scores.append((-matcher.quick_ratio(), was, now))
    pairs: dict[int, int] = {}
    for score, was, now in sorted(scores):
        if -score >= _ALIKE and was not in pairs and now not in pairs.values():
            pairs[was] = now
    return pairs
