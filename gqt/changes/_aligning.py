"""Aligning two lists, in about linear time however long and repetitive they are."""

import difflib
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import compress, count, zip_longest
from operator import ne

Pair = tuple[int | None, int | None]
"""Positions in the old and the new list. An added or removed element has only one."""

PairingKeys = tuple[Callable[[int], Hashable], Callable[[int], Hashable]]
"""For a position in each list, a value that is equal for elements that belong together."""

_MOST_COMPARISONS = 250_000


def align(old: range, new: range, signs: Sequence[PairingKeys]) -> Iterator[Pair]:
    """Pairs by the first sign, what lies between those by the next, and the rest by position."""
    if not (old and new and signs) or len(old) == len(new) == 1:
        yield from zip_longest(old, new)
        return
    of_old, of_new = signs[0]
    done_old = done_new = 0
    for one, other in _common(list(map(of_old, old)), list(map(of_new, new))):
        if one > done_old or other > done_new:
            yield from align(old[done_old:one], new[done_new:other], signs[1:])
        yield old[one], new[other]
        done_old, done_new = one + 1, other + 1
    yield from align(old[done_old:], new[done_new:], signs[1:])


def equal_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many elements are equal at the start, and how many more at the end."""
    shorter = min(len(old), len(new))
    head = next(compress(count(), map(ne, old, new)), shorter)
    tail = next(compress(count(), map(ne, reversed(old), reversed(new))), shorter)
    return head, min(tail, shorter - head)


def _common(old: list[Hashable], new: list[Hashable]) -> list[tuple[int, int]]:
    """The positions of a long common subsequence, by patience sorting."""
    head, tail = equal_ends(old, new)
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    middle: list[tuple[int, int]] = []
    if anchors := _anchors(before, after):
        start_old = start_new = 0
        for one, other in [*anchors, (len(before), len(after))]:
            if one > start_old and other > start_new:
                between = _common(before[start_old:one], after[start_new:other])
                middle += [(start_old + i, start_new + j) for i, j in between]
            middle.append((one, other))
            start_old, start_new = one + 1, other + 1
        middle.pop()
    elif len(before) * len(after) <= _MOST_COMPARISONS:
        blocks = difflib.SequenceMatcher(None, before, after, False).get_matching_blocks()
        middle = [(i + n, j + n) for i, j, size in blocks for n in range(size)]
    return [
        *((n, n) for n in range(head)),
        *((head + i, head + j) for i, j in middle),
        *((len(old) - n, len(new) - n) for n in range(tail, 0, -1)),
    ]


def _anchors(old: list[Hashable], new: list[Hashable]) -> list[tuple[int, int]]:
    """The most values that stand once in each list, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    positions = {value: j for j, value in enumerate(new) if in_new[value] == in_old[value] == 1}
    ends: list[int] = []
    earlier: dict[int, int | None] = {}
    twins = {positions[value]: i for i, value in enumerate(old) if value in positions}
    for j in twins:
        length = bisect(ends, j)
        earlier[j] = ends[length - 1] if length else None
        ends[length : length + 1] = [j]
    chain = []
    last = ends[-1] if ends else None
    while last is not None:
        chain.append((twins[last], last))
        last = earlier[last]
    return chain[::-1]
