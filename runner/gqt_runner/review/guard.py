"""Changes to what the guard allows, and to what it sees."""

from collections.abc import Iterator
from dataclasses import replace

from gqt import GqtError
from gqt.changes import Direction, Edit, arrow
from gqt.findings import Finding, GoldenFile, parse_golden
from gqt_runner.project import GuardConfig
from gqt_runner.review.items import ReviewItem
from gqt_runner.review.trees import FileTree


def golden_items(old: FileTree, new: FileTree, path: str) -> Iterator[ReviewItem]:
    """However a finding came into the file, by a first recording or by hand, it is a loosening."""
    if not new.has(path):
        # The next update would record whatever it found.
        yield ReviewItem.of_edit(Edit("golden file", "deleted"), path)
        return
    try:
        was, now = (_golden(tree, path).known for tree in (old, new))
    except GqtError as error:
        edit = Edit("golden file", "not readable in both versions", error.cause)
        yield ReviewItem.of_edit(edit, path)
        return
    lines = new.text(path).split("\n")
    for finding in (one for one in now if one not in was):
        line = next((n for n, text in enumerate(lines, 1) if f'"{finding.id}"' in text), 0)
        edit = Edit("finding", "allowed", _named(finding, now[finding]), line=line)
        yield replace(ReviewItem.of_edit(edit, path), direction=Direction.WORSE)
    for finding in (one for one in was if one not in now):
        edit = Edit("finding", "removed", _named(finding), loosens=False)
        yield replace(ReviewItem.of_edit(edit, path), direction=Direction.BETTER)


def guard_edits(old: GuardConfig | None, new: GuardConfig | None) -> Iterator[Edit]:
    """Without a table, the command line may still turn the guard on, with its defaults."""
    if old and not new:
        yield Edit("guard", "switched off", "[tool.gqt.guard] is gone")
        return
    old, new = old or GuardConfig(), new or GuardConfig()
    details = [f"ignore has {glob}" for glob in new.ignore if glob not in old.ignore]
    if new.repeats > old.repeats:
        details.append(f"repeats {old.repeats} -> {new.repeats}")
    # Findings on the tables that it calls small do not fail.
    if new.statistics and new.statistics != old.statistics:
        details.append(f"statistics {arrow(old.statistics, new.statistics)}")
    # Our guess may see less than the globs that it replaces, or more.
    only_widened = old.application and set(old.application) <= set(new.application)
    if old.application != new.application and not only_widened:
        details.append(f"application {arrow(old.application or None, new.application or None)}")
    yield from (Edit("guard", "made to see less", detail) for detail in details)


def _golden(tree: FileTree, path: str) -> GoldenFile:
    return parse_golden(tree.text(path), tree.root / path) if tree.has(path) else GoldenFile()


def _named(finding: Finding, reason: str = "") -> str:
    return f"{finding} ({finding.id})" + (reason and f", because: {reason}")
