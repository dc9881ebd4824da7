"""The differences between two JSON documents, each with its path and its section's kind."""

import json
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gqt.changes._aligning import Pair, PairingKeys, align, equal_ends
from gqt.changes._model import CHANGE_KINDS, TOLERABLE, Difference
from gqt.changes._sections import DocumentPlace, Key, Sections, members, outline
from gqt.changes._values import arrow
from gqt.errors import shorten
from gqt.text import deep_nesting, fingerprint, same

# How much of a value is looked at to tell which other value it is a version of.
_DEPTH, _WIDTH = 5, 24
# An input may lie as deep in its node as in {"Filter": {"inputs": [...]}}.
_INPUT_DEPTH, _MOST_INPUTS = 3, 4


@dataclass(frozen=True, slots=True)
class Delta:
    verb: Literal["changed", "added", "removed", "inserted", "dropped"]
    """`inserted` and `dropped` are said of a node whose input stays in the tree."""
    kind: str
    at: DocumentPlace
    """In the new document, unless the value is gone."""
    old: object = None
    new: object = None

    def difference(self) -> Difference:
        if self.verb == "changed":
            sentence = f"{self.at}: {arrow(_text(self.old), _text(self.new))}"
            return Difference(self.kind, sentence, field="" if self.at.in_section else "no section")
        value = self.new if self.verb in ("added", "inserted") else self.old
        return Difference(self.kind, f"{self.at}: {self.verb} {shorten(_text(value))}")


@dataclass(frozen=True, slots=True)
class _PlacedValue:
    """A value at its place in one of the two documents."""

    value: Any
    at: DocumentPlace

    def down(self, key: Key) -> "_PlacedValue":
        return _PlacedValue(self.value[key], self.at.down(key))

    @property
    def kind(self) -> str:
        return "failure" if self.at.holds_failure(self.value) else self.at.kind

    def outline(self, depth: int = _DEPTH, *, numbers: bool = True) -> Hashable:
        return outline(self.value, self.at, depth, _WIDTH, numbers=numbers)


def deltas(old: object, new: object, sections: Sections) -> list[Delta]:
    """Only unequal values are looked into, so the time goes by the size of the change."""
    found: list[Delta] = []
    with deep_nesting():
        if old != new or not same(old, new):
            before, after = (
                _PlacedValue(one, DocumentPlace.start(sections, one)) for one in (old, new)
            )
            _compare(before, after, found)
    return found


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _compare(old: _PlacedValue, new: _PlacedValue, found: list[Delta]) -> None:
    if isinstance(old.value, dict) and isinstance(new.value, dict):
        if not _compare_across_a_node(old, new, found):
            keys = dict.fromkeys([*old.value, *new.value])
            pairs = [(k if k in old.value else None, k if k in new.value else None) for k in keys]
            _compare_members(old, new, pairs, found)
    elif isinstance(old.value, list) and isinstance(new.value, list):
        _compare_members(old, new, _element_pairs(old, new), found)
    else:
        kind = min(old.kind, new.kind, key=CHANGE_KINDS.index)
        found.append(Delta("changed", kind, new.at, old.value, new.value))


def _compare_members(
    old: _PlacedValue,
    new: _PlacedValue,
    pairs: Sequence[tuple[Key | None, Key | None]],
    found: list[Delta],
) -> None:
    for one, other in pairs:
        if one is not None and other is not None:
            # `!=` stops at the first difference, where `same` would spell both values whole.
            if old.value[one] != new.value[other] or not same(old.value[one], new.value[other]):
                _compare(old.down(one), new.down(other), found)
        elif other is not None:
            added = new.down(other)
            found.append(Delta("added", added.kind, added.at, new=added.value))
        elif one is not None:
            removed = old.down(one)
            found.append(Delta("removed", removed.kind, removed.at, old=removed.value))


def _element_pairs(old: _PlacedValue, new: _PlacedValue) -> list[Pair]:
    """Which element of one list is which of the other. Equal ends are left out."""
    before, after = old.value, new.value
    if len(before) == len(after) == 1:
        return [(0, 0)]
    head, tail = equal_ends(before, after)
    if fingerprint(before[:head]) != fingerprint(after[:head]):
        head = 0
    if tail and fingerprint(before[-tail:]) != fingerprint(after[-tail:]):
        tail = 0
    was, now = range(head, len(before) - tail), range(head, len(after) - tail)
    exact: PairingKeys = (lambda i: fingerprint(before[i]), lambda j: fingerprint(after[j]))
    but_costs: PairingKeys = (lambda i: old.down(i).outline(), lambda j: new.down(j).outline())
    but_numbers: PairingKeys = (
        lambda i: old.down(i).outline(numbers=False),
        lambda j: new.down(j).outline(numbers=False),
    )
    # Like nodes whose costs moved could match each other exactly, as if they had changed places.
    if was == now and all(before[n] == after[n] or but_costs[0](n) == but_costs[1](n) for n in was):
        return list(align(was, now, []))
    return list(align(was, now, [exact, but_costs, but_numbers]))


def _compare_across_a_node(old: _PlacedValue, new: _PlacedValue, found: list[Delta]) -> bool:
    """If one is the other with a node put on top, that is one delta, and not one at every level."""
    if old.at.kind in TOLERABLE or _own_fields(old) == _own_fields(new):
        return False
    if below := _input_like(new, old):
        found.append(Delta("inserted", new.at.kind, new.at, new=_without(new.value, below.value)))
        new = below
    elif below := _input_like(old, new):
        found.append(Delta("dropped", old.at.kind, old.at, old=_without(old.value, below.value)))
        old = below
    else:
        return False
    _compare(old, new, found)
    return True


def _own_fields(node: _PlacedValue) -> Hashable:
    return node.outline(1)


def _input_like(node: _PlacedValue, wanted: _PlacedValue) -> _PlacedValue | None:
    alike = (one for one in _inputs(node, _INPUT_DEPTH) if one.value.keys() == wanted.value.keys())
    return next((one for one in alike if one.outline() == wanted.outline()), None)


def _inputs(node: _PlacedValue, depth: int) -> Iterator[_PlacedValue]:
    """The objects a little way below."""
    if depth and len(node.value) <= (_MOST_INPUTS if isinstance(node.value, list) else _WIDTH):
        for key, member in members(node.value):
            if isinstance(member, (dict, list)) and member:
                below = node.down(key)
                yield from [below] if isinstance(member, dict) else []
                yield from _inputs(below, depth - 1)


def _without(value: object, inner: object, depth: int = _INPUT_DEPTH) -> object:
    if value is inner:
        return "..."
    if depth and isinstance(value, dict):
        return {key: _without(member, inner, depth - 1) for key, member in value.items()}
    if depth and isinstance(value, list):
        return [_without(member, inner, depth - 1) for member in value]
    return value
