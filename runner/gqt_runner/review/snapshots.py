"""The items between two versions of one snapshot."""

from collections.abc import Iterator
from dataclasses import replace

from gqt.changes import Difference, Direction, Edit, compare_snapshots, recorded_claim_edits
from gqt.snapshot import Snapshot
from gqt_runner.review.items import ReviewItem
from gqt_runner.review.sources import kind_of
from gqt_runner.review.trees import FileTree


def snapshot_items(
    tree: FileTree, source: str | None, path: str, old: Snapshot | None, new: Snapshot | None
) -> Iterator[ReviewItem]:
    kind = kind_of(source) if source else None
    sections = kind.sections(tree, source) if kind and source and tree.has(source) else None
    engine = next((snapshot.engine for snapshot in (new, old) if snapshot), None)
    versions = dict.fromkeys(snapshot.engine_version for snapshot in (old, new) if snapshot)
    test = kind.test_of(path) if kind else None
    for edit in recorded_claim_edits(old.claims if old else {}, new.claims if new else {}):
        item = ReviewItem.of_edit(replace(edit, query=test), source, path)
        if not edit.loosens:
            said = (Difference("new", edit.sentence),)
            item = replace(item, kind="new", differences=said, direction=Direction.NEUTRAL)
        yield replace(item, engine=engine)
    for change in compare_snapshots(old, new, sections, guess_renames=True):
        renamed = change.kind == "moved"
        yield ReviewItem(
            change.kind,
            change.differences,
            source,
            change.query,
            path,
            engine,
            change.old,
            change.new,
            Edit("query", "renamed") if renamed else None,
            direction=change.direction,
            growth=change.growth,
            test=test,
            upgrade=" -> ".join(versions) if len(versions) > 1 else "",
        )


def moved(edit: Edit, source: str | None) -> ReviewItem:
    said = (Difference("moved", edit.sentence),)
    return ReviewItem("moved", said, source, edit.query, edit=edit, direction=Direction.NEUTRAL)
