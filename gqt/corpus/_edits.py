"""The ways in which a new version of a corpus checks less, or otherwise, than the old one did."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from gqt.case import Case
from gqt.changes import Edit, arrow, deltas
from gqt.corpus._corpus import Corpus
from gqt.errors import GqtError

# Each can hide a change from the snapshots, or pass it off as a lesser one.
_RULES = ("strip", "keep", "sections", "search_time", "graphs", "input")
_MOST_DETAILS = 10


def corpus_edits(
    old: Corpus, new: Corpus, case_edits: Callable[[Case, Case], Iterable[Edit]]
) -> Iterator[Edit]:
    yield from _rule_edits(old, new)
    kept = [name for name in old.names if name in new.names]
    yield from (Edit("query", "removed", query=name) for name in old.names if name not in new.names)
    by_edit: defaultdict[Edit, dict[str, int]] = defaultdict(dict)
    for name in kept:
        yield from _skip_edits(old, new, name)
        try:
            cases = old.unskipped(name), new.unskipped(name)
        except GqtError:
            if old.skip_reason(name):
                continue
            raise
        for edit in case_edits(*cases):
            by_edit[replace(edit, query=None, line=0)][name] = edit.line
    # What the manifest says of every query is one edit, and not one for each.
    for edit, lines in by_edit.items():
        if len(lines) == len(kept) > 1:
            yield edit
            continue
        for name, line in lines.items():
            # The line may be one of the query's own file.
            yield replace(edit, query=name, line=line if new.place(name) else 0)


def _rule_edits(old: Corpus, new: Corpus) -> Iterator[Edit]:
    before, after = old.manifest.top, new.manifest.top
    for key in _RULES:
        was, now = ({key: top.fields[key]} if key in top.fields else {} for top in (before, after))
        line = after.place(key).line if now else 0
        for delta in deltas(was, now, {})[:_MOST_DETAILS]:
            detail = delta.difference().sentence.removeprefix("$.")
            yield Edit("corpus rule", "changed", detail, line=line)


def _skip_edits(old: Corpus, new: Corpus, name: str) -> Iterator[Edit]:
    was, now = old.skip_reason(name), new.skip_reason(name)
    if was != now:
        place = new.place(name)
        verb = "skipped" if was is None else "given another skip_reason" if now else "unskipped"
        detail = f"skip_reason {arrow(was, now)}"
        yield Edit("query", verb, detail, name, place.line if place else 0, loosens=was is None)
