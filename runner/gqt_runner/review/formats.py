"""Review items as text, Markdown and JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from gqt_runner.review.items import Group, ReviewItem, one_line, overview, verdict

_SCREEN_LINES = 24
_SCREEN_WIDTH = 100
_MOST_SENTENCES = 3
_MOST_NAMES = 50


def as_text(groups: Sequence[Group], *, whole: bool = False) -> str:
    """Unless `whole`, cut to one screen."""
    head = overview(groups)
    if whole or sum(len(group.items) for group in groups) < _SCREEN_LINES:
        lines = [*head, *_text_lines(groups, None)]
        if whole or len(lines) <= _SCREEN_LINES:
            return "\n".join(lines)
    room = _SCREEN_LINES - sum(len(line) // _SCREEN_WIDTH + 1 for line in head) - 2
    shown = groups[:room]
    names = next((n for n in (5, 3, 2) if len(_cut_lines(shown, n)) <= room), 1)
    while len(lines := _cut_lines(shown, names)) > room:
        shown = shown[:-1]
    rest = sum(len(group.items) for group in groups[len(shown) :])
    closing = f"... and {rest:,} more changes. " if rest else ""
    return "\n".join([*head, *lines, "", f"{closing}`gqt diff --all` lists them all."])


def _cut_lines(groups: Sequence[Group], most: int) -> list[str]:
    return [part for line in _text_lines(groups, most) for part in _fitted(line)]


def _text_lines(groups: Sequence[Group], most: int | None) -> Iterator[str]:
    for title, same_kind in groupby(groups, key=lambda group: group.title):
        yield from ("", title)
        for group in same_kind:
            sentences = group.lines[: _MOST_SENTENCES if most else None]
            yield from (f"  {one_line(sentence)}" for sentence in sentences)
            if cut := len(group.sentences) - len(sentences):
                yield f"  ... and {cut:,} more differences"
            for item in group.items[:most]:
                yield f"      {item.name}" + "".join(f": {work}" for work in _own_work(group, item))
                if not most:
                    yield from (f"        also {one_line(s)}" for s in item.lesser_sentences)
            if most and len(group.items) > most:
                yield f"      ... and {len(group.items) - most:,} more"


def _own_work(group: Group, item: ReviewItem) -> list[str]:
    return [item.work] if item.work and len(group.items) > 1 else []


def _fitted(line: str) -> list[str]:
    """Within the screen's width. Both sides of an arrow must show, if need be on a line each."""
    if len(line) > _SCREEN_WIDTH:
        line = re.sub(r" \((?:was|now) using [^()]*\)$", "", line)
    before, arrow, after = line.rpartition(" -> ")
    parts = [before, f"    -> {after}"] if arrow and len(line) > _SCREEN_WIDTH else [line]
    return [one if len(one) <= _SCREEN_WIDTH else one[: _SCREEN_WIDTH - 3] + "..." for one in parts]


def as_markdown(groups: Sequence[Group], *, whole: bool = False, heading: str = "") -> str:
    most = None if whole else _MOST_NAMES
    head, *counts = overview(groups)
    lines = [
        f"**{heading or verdict(groups)}**",
        "",
        head,
        *(part for line in counts for part in ("", code(line))),
    ]
    for title, same_kind in groupby(groups, key=lambda group: group.title):
        lines += ["", f"### {title}", ""]
        for group in same_kind:
            lines.append("- " + _spans(group.lines, most))
            for item in group.items[:most]:
                lesser = [*_own_work(group, item), *item.lesser_sentences]
                also = "" if group.kind == "failed" else _spans(lesser, most)
                lines.append(f"  - {code(item.name)}" + (f", also {also}" if also else ""))
            if most and len(group.items) > most:
                lines.append(f"  - and {len(group.items) - most:,} more")
    return "\n".join(lines)


def _spans(sentences: Sequence[str], most: int | None) -> str:
    spans = [code(sentence) for sentence in sentences[:most]]
    cut = len(sentences) - len(spans)
    return "; ".join(spans) + (f"; and {cut:,} more" if cut else "")


def code(text: str) -> str:
    """A Markdown code span, inside which nothing is markup, a link or a mention."""
    text = one_line(text)
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    gap = " " if "`" in text else ""
    return f"{ticks}{gap}{text}{gap}{ticks}"


def as_json(groups: Sequence[Group]) -> str:
    changes = [
        {
            "snapshot": item.snapshot,
            "query": item.query,
            "direction": item.direction,
            "kind": item.kind,
            "details": [one.sentence for one in item.differences],
            "case": item.source,
            "engine": item.engine,
        }
        for group in groups
        for item in group.items
    ]
    # GitHub's runner obeys `##[` anywhere in a line of a log.
    return json.dumps({"changes": changes}, indent=2).replace("##[", "##\\u005b")
