"""Changes as the lines of a failure."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gqt.changes._model import Change, Direction
from gqt.plan import render

_MOST_SENTENCES = 60
_MOST_TREES = 3
_MOST_NODES = 30


def change_lines(changes: Sequence[Change]) -> list[str]:
    """Every query's sentences up to a bound, then the first few new plans with their marks."""
    lines: list[str] = []
    shown = 0
    for change in changes:
        if shown < _MOST_SENTENCES:
            sentences = [one.sentence for one in change.differences[: _MOST_SENTENCES - shown]]
            lines += [
                f"{change.direction}: {change.query} ({change.kind})",
                *(f"  {text}" for text in sentences),
            ]
            shown += len(sentences)
    if cut := sum(len(change.differences) for change in changes) - shown:
        lines.append(f"... and {cut:,} more differences, which the pending snapshot holds")
    for change in [change for change in changes if change.kind == "plan"][:_MOST_TREES]:
        if tree := (change.new or {}).get("physical_plan"):
            marked = [one.new for one in change.differences if one.new and one.kind == "plan"]
            lines += ["", f"{change.query} is now:", *render(tree, marked, _MOST_NODES)]
    return lines


def direction_counts(directions: Iterable[str]) -> str:
    """As in `2 worse, 1 neutral`."""
    counts = Counter(directions)
    return ", ".join(f"{counts[one]:,} {one}" for one in Direction if counts[one])
