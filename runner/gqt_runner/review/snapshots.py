"""The items between two versions of one snapshot."""

from collections.abc import Iterator
from dataclasses import replace

from gqt.changes import Difference, Edit, compare, renamed_queries
from gqt.snapshot import Snapshot
from gqt_runner.review.items import ReviewItem
from gqt_runner.review.sources import kind_of
from gqt_runner.review.trees import FileTree


def snapshot_items(
    tree: FileTree, source: str | None, path: str, old: Snapshot | None, new: Snapshot | None
) -> Iterator[ReviewItem]:
    """A renamed query is compared with what it was, and so does not pass for a new one."""
    before, after = old.queries if old else {}, new.queries if new else {}
    engine = next((snapshot.engine for snapshot in (new, old) if snapshot), None)
    keys = renamed_queries(before, after)
    renamed = {now: was for was, now in keys.items() if now != was}
    kept = {now: before[was] for was, now in keys.items()}
    kind = kind_of(source) if source and tree.has(source) else None
    changes = kind.compare(tree, source, kept, after) if kind and source else compare(kept, after)
    for change in changes:
        key, differences = change.query, change.differences
        if key in renamed:
            differences += (Difference("moved", f"query renamed: it was {renamed.pop(key)}"),)
        yield ReviewItem(
            change.kind, differences, source, key, path, engine, kept.get(key), after[key]
        )
    for key, was in renamed.items():
        item = moved(Edit("query", "renamed", f"it was {was}", key), source)
        yield replace(item, snapshot=path, engine=engine)
    for key in before:
        if key not in keys:
            gone = (Difference("removed", "the query is gone"),)
            yield ReviewItem("removed", gone, source, key, path, engine, before[key])


def moved(edit: Edit, source: str | None) -> ReviewItem:
    return ReviewItem("moved", (Difference("moved", edit.sentence),), source, edit.query, edit=edit)
