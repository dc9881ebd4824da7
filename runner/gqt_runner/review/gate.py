"""`gqt gate`: which items a pull request leaves unexplained, and a draft that names them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from gqt.errors import nearest
from gqt_runner.review.body import PLACEHOLDER, TITLE, Passage, neighbours, section
from gqt_runner.review.formats import code
from gqt_runner.review.git import ListedTree
from gqt_runner.review.items import (
    Group,
    ReviewItem,
    grouped,
    one_line,
    overview,
    step_name,
)

_TEMPLATE = re.compile(r"(?i)(?:\.github/|docs/)?pull_request_template(?:/.*|\.md|\.txt)?")
_CASE_LIKE = re.compile(r"\.(?:gqt|json)\b")
_MOST_NAMES = 10
_MOST_ITEMS = 20


@dataclass(frozen=True, slots=True)
class Ruling:
    unexplained: list[ReviewItem]
    faults: list[str]
    """What is wrong with the body, for its author."""


def template_passages(tree: ListedTree) -> list[Passage]:
    paths = filter(_TEMPLATE.fullmatch, tree.paths)
    return [passage for path in paths for passage in section(tree.text(path)) or ()]


def rule(items: Sequence[ReviewItem], body: str, template: Sequence[Passage]) -> Ruling:
    owed = [item for item in items if item.needs_reason]
    found = section(body)
    if found is None:
        return Ruling(owed, [f'the body has no "{TITLE}" heading'] if owed else [])
    passages = [passage for passage in found if passage not in template]
    names, echoes = _Names(owed), _echoes(items)
    known = [[name for name in passage.names if names.meant(name)] for passage in passages]
    explained: set[int] = set()
    doubts: list[tuple[set[int], str]] = []
    for position, passage in enumerate(passages):
        if not known[position]:
            continue
        # A neighbour that names a case of its own gives the reason for that one.
        others = (
            other
            for other in neighbours(passages, position)
            if not any(names.meant(name) or _CASE_LIKE.search(name) for name in other.names)
        )
        has_reason = passage.explains([*known[position], *echoes]) or (
            not passage.unfilled and any(other.explains(echoes) for other in others)
        )
        for name in known[position]:
            if has_reason:
                explained |= names.covered(name)
                fault = "does not cover a loosening: name its case by the whole path"
            elif passage.unfilled:
                fault = f"still has {PLACEHOLDER} for its reason"
            else:
                fault = "has no reason: write a few words beside it, outside code and comments"
            doubts.append((names.meant(name), f"{code(name)} {fault}"))
    faults = dict.fromkeys(fault for meant, fault in doubts if meant - explained)
    unexplained = [one for n, one in enumerate(owed) if n not in explained]
    misspelt = _misspelt(passages, _Names(items), unexplained) if unexplained else ()
    return Ruling(unexplained, [*faults, *misspelt])


def _misspelt(
    passages: Sequence[Passage], names: "_Names", unexplained: Sequence[ReviewItem]
) -> Iterator[str]:
    written = dict.fromkeys(name for passage in passages for name in passage.names)
    of_cases = (name for name in written if "::" in name or _CASE_LIKE.search(name))
    wanted = {
        one_line(name)
        for item in unexplained
        for path in filter(None, (item.path, None if item.loosens else item.snapshot))
        for name in (path, "::".join(filter(None, (path, item.test, item.query))))
    }
    for name in [name for name in of_cases if not names.meant(name)][:_MOST_NAMES]:
        if close := nearest(name, wanted, cutoff=0.8):
            yield f"{code(name)} matches no change: did you mean {code(close)}?"


def _echoes(items: Sequence[ReviewItem]) -> list[str]:
    """What `gqt diff` prints. Pasted into the body, it says what changed, and not why."""
    groups = grouped(items)
    said = {one.sentence for item in items for one in item.differences}
    said |= {f"{group.title} {group.sentences[0]}" for group in groups}
    said |= {f"on {item.engine}" for item in items if item.engine}
    said |= {
        line for group in groups for line in (group.lines[0], f"{group.title} {group.lines[0]}")
    }
    said |= {item.headline for item in items}
    return [*overview(groups), *map(one_line, said)]


class _Names:
    """What a name in the body stands for, as positions among the items."""

    def __init__(self, items: Sequence[ReviewItem]) -> None:
        self._items = items
        self._by_case: defaultdict[str, set[int]] = defaultdict(set)
        self._wider: defaultdict[str, set[int]] = defaultdict(set)
        for position, item in enumerate(items):
            queries = {item.query, step_name(item.query)} if item.query else set()
            queries |= {item.test, f"{item.test}::{item.query}"} if item.test else set()
            for name in (*_spellings(item.path, queries), *queries):
                self._by_case[one_line(name)].add(position)
            for path in filter(None, (item.source, item.snapshot)):
                for name in (*_spellings(path, queries), *_folders(path)):
                    self._wider[one_line(name)].add(position)

    def meant(self, name: str) -> set[int]:
        name = name.removeprefix("./")
        if exact := self._by_case.get(name, set()) | self._wider.get(name.rstrip("/"), set()):
            return exact
        if not (re.search(r"[*?\[]", name) and re.search(r"[\w/]", name)):
            return set()
        patterns = {name, name.replace("**/", "")}
        return {
            position
            for spelling, positions in self._wider.items()
            if any(fnmatchcase(spelling, pattern) for pattern in patterns)
            for position in positions
        }

    def covered(self, name: str) -> set[int]:
        """A loosening is covered only by a name that points at its case and at no other."""
        name = name.removeprefix("./")
        own = {n: self._items[n] for n in self._by_case.get(name, ())}
        if len({item.path for item in own.values()}) > 1:
            whole = {n: one_line(item.path) for n, item in own.items()}
            own = {n: own[n] for n, path in whole.items() if f"{name}::".startswith(f"{path}::")}
        return {n for n in self.meant(name) if n in own or not self._items[n].loosens}


def _spellings(path: str, queries: set[str]) -> Iterator[str]:
    """The path and each tail of it, with and without a suffix, and with and without a query."""
    parts = path.split("/")
    for start in range(len(parts)):
        tail = "/".join(parts[start:])
        for name in (tail, posixpath.splitext(tail)[0]):
            yield name
            yield from (f"{name}::{query}" for query in queries)


def _folders(path: str) -> Iterator[str]:
    parts = path.split("/")[:-1]
    for end in range(len(parts)):
        yield from ("/".join(parts[start : end + 1]) for start in range(end + 1))


def draft(items: Sequence[ReviewItem]) -> str:
    """A section that passes once each placeholder is replaced by a reason.

    A changed plan is named by its snapshot, so that its reason covers no later loosening.
    """
    groups = grouped(items)
    loosened = [group for group in groups if group.kind == "loosened"]
    others = [group for group in groups if group.kind != "loosened"]
    lines = [f"## {TITLE}", ""]
    for group in (*loosened, *others[:_MOST_ITEMS]):
        lines += _item(group.items, _gist(group))
    if rest := [item for group in others[_MOST_ITEMS:] for item in group.items]:
        lines += _item(rest, f"{len(rest):,} other changes")
    return "\n".join(lines)


def _gist(group: Group) -> str:
    more = len(group.sentences) - 1
    return group.lines[0] + (f", and {more} more" if more else "")


def _item(items: Sequence[ReviewItem], gist: str) -> list[str]:
    paths = [one.path if one.loosens else one.snapshot or one.path for one in items]
    queries = [f"::{one.query}" if one.query else "" for one in items]
    names = list(dict.fromkeys(map(str.__add__, paths, queries)))
    if len(names) > _MOST_NAMES:
        names = list(dict.fromkeys(paths))
    while len(names) > _MOST_NAMES and not items[0].loosens:
        depth = max(name.rstrip("/").count("/") for name in names)
        if not depth:
            break
        names = list(dict.fromkeys(_shortened(name, depth) for name in names))
    lines = [*map(code, names), f"({code(gist)})", f"Reason: {PLACEHOLDER}"]
    return [f"- {lines[0]}", *(f"  {line}" for line in lines[1:])]


def _shortened(name: str, depth: int) -> str:
    parts = name.rstrip("/").split("/")
    return "/".join(parts[:depth]) + "/" if len(parts) > depth else name
