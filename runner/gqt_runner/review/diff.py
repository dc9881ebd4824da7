"""Every item between the merge base and the working tree."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace

from gqt import GqtError
from gqt.changes import Direction, Edit, pair_up
from gqt.findings import engine_of_golden
from gqt.snapshot import Snapshot, parse_snapshot
from gqt.text import decode
from gqt_runner import PLANS_FOLDER
from gqt_runner.project import Config
from gqt_runner.review.git import ListedTree, Versions
from gqt_runner.review.guard import golden_items
from gqt_runner.review.items import ReviewItem, step_name
from gqt_runner.review.moves import config_lost, suite_left
from gqt_runner.review.python_tests import eased_test, new_indexes
from gqt_runner.review.renamed_tests import lost_probes, name_of_test, renamed_snapshots
from gqt_runner.review.snapshots import moved, snapshot_items
from gqt_runner.review.sources import SOURCE_KINDS, SourceKind, kind_of, source_of
from gqt_runner.review.trees import FileTree

_CONFIG_SUFFIXES = (".toml", ".ini", ".cfg")


def find_changes(
    versions: Versions, *, validate: bool = False, with_receipts: bool = False
) -> list[ReviewItem]:
    """Validating is slow. Without it, only a snapshot that cannot be compared is validated."""
    return _Diff(versions, validate, with_receipts).items()


class _Diff:
    def __init__(self, versions: Versions, validate: bool, with_receipts: bool) -> None:
        self._versions, self._with_receipts = versions, with_receipts
        self._old, self._new, self._touched = versions.old, versions.new, set(versions.touched)
        self._validate = validate
        self._moved_to: set[str] = set()
        self._compared: tuple[set[str], set[str]] = set(), set()
        """The old and the new snapshots that were reached through their source."""

    def items(self) -> list[ReviewItem]:
        old, new = self._old, self._new
        files = sorted(path for path in self._touched if path.endswith(".json"))
        old.fetch([*files, *filter(kind_of, self._touched)])
        found = list(self._settings())
        gone = []
        for kind in SOURCE_KINDS:
            for was, now in self._source_pairs(kind):
                if now is None:
                    gone.append((kind, was))
                else:
                    self._moved_to.add(now)
                    found += self._source(kind, was, now)
        found += self._renamed_tests(files)
        for kind, was in gone:
            if not (was.endswith(".py") and self._lives_on(kind, was)):
                found.append(ReviewItem.of_edit(Edit(kind.noun, "deleted"), was))
        found += self._supplied()
        for path in files:
            if _is_golden(path):
                found += golden_items(old, new, path)
                continue
            here, there = (None if path in done else path for done in self._compared)
            found += self._snapshot(source_of(new, path) or source_of(old, path), here, there)
        found += _unexplained_removals(found, new)
        return _with_doubts(found)

    def _settings(self) -> Iterator[ReviewItem]:
        old, new = self._old, self._new
        for path in sorted(path for path in self._touched if path.endswith(_CONFIG_SUFFIXES)):
            from gqt_runner.review import settings

            folder, name = path[: path.rfind("/") + 1], path.rpartition("/")[2]
            edits: list[Edit] = []
            if name == "fixture.toml":
                edits += settings.migration_edits(old, new, path)
            elif name in settings.PYTEST_FILES and (
                self._has_guard(folder) or self._keeps_sources(folder)
            ):
                # No receipt shows that the guard has lost sight of tests that are not collected.
                if self._has_guard(folder) or not self._is_witnessed(path, path):
                    edits += settings.pytest_edits(old, new, path)
                if name == "pyproject.toml":
                    edits += settings.config_edits(_config(old, path), new.project(path).config)
            elif name == "pyproject.toml" and old.has(path):
                edits += settings.unchecked_edits(_config(old, path), _config(new, path))
            yield from (ReviewItem.of_edit(edit, path) for edit in edits)

    def _supplied(self) -> Iterator[ReviewItem]:
        from gqt_runner.review import supplied

        versions = self._versions
        yield from (ReviewItem.of_edit(e, path) for path, e in supplied.fixture_edits(versions))
        for path in versions.touched:
            if path.endswith(".gqt") and not self._old.has(path) and path not in self._moved_to:
                edits = supplied.new_case_edits(self._new, path)
            elif path.endswith(".py") and self._records_claims(path, path):
                edits = new_indexes(self._old, self._new, path)
            else:
                continue
            yield from (ReviewItem.of_edit(edit, path) for edit in edits)

    def _renamed_tests(self, files: list[str]) -> Iterator[ReviewItem]:
        """A test is known by what its snapshot holds, in whichever module it is now."""
        old, new = self._old, self._new
        files = [path for path in files if PLANS_FOLDER in path.split("/")]
        before, after = (
            {p: one for p in files if p not in done and (one := _readable(tree, p))}
            for tree, done in zip((old, new), self._compared, strict=True)
        )
        for was, now in renamed_snapshots(before, after):
            self._compared[0].add(was)
            self._compared[1].add(now)
            here, there = source_of(old, was), source_of(new, now)
            name, former = name_of_test(now), name_of_test(was)
            edit = Edit("test", "moved", f"it was {here or was}::{former}", name)
            yield replace(moved(edit, there), snapshot=now, engine=after[now].engine)
            edits = list(lost_probes(before[was], after[now]))
            if here and there:
                edits += config_lost(old, here, new, there, former, name)
                if not self._is_witnessed(here, there):
                    edits += eased_test(old, here, former, new, there, name)
                    edits += suite_left("test", old, here, new, there) if here != there else ()
            elif here:
                edits.append(Edit("snapshot", "moved away from its test", was))
            if new.leaves_unchecked(now) and not old.leaves_unchecked(was):
                edits.append(Edit("snapshot", "moved to where CI does not check it", now))
            yield from (ReviewItem.of_edit(replace(e, query=name), there, now) for e in edits)
            yield from self._snapshot(there, was, now)

    def _records_claims(self, was: str, now: str) -> bool:
        return _config(self._old, was).record_claims and _config(self._new, now).record_claims

    def _is_witnessed(self, was: str, now: str) -> bool:
        """Whether receipts show all that pytest leaves out here, which then needs no guess."""
        return self._with_receipts and self._records_claims(was, now)

    def _is_needless_guess(self, edit: Edit, was: str, now: str) -> bool:
        """What is read from a module's source is a guess at what its snapshots hold."""
        if not (was.endswith(".py") and self._records_claims(was, now)):
            return False
        return edit.noun == "claim" or (self._with_receipts and edit.detail != "prefer_indexes")

    def _lives_on(self, kind: SourceKind, source: str) -> bool:
        """Whether each test of a module that is gone has moved to another."""
        snapshots = set(kind.snapshots(self._old, source).values())
        recorded = _config(self._old, source).record_claims
        return recorded and bool(snapshots) and snapshots <= self._compared[0]

    def _same(self, was: str, now: str) -> bool:
        return _words(self._old, was) == _words(self._new, now)

    def _has_guard(self, folder: str) -> bool:
        return any(path.startswith(folder) and _is_golden(path) for path in self._old.paths)

    def _keeps_sources(self, folder: str) -> bool:
        new = self._new
        kept = (path for path in self._old.paths if path.startswith(folder) and new.has(path))
        return any(kind.has_plans(new, path) for path in kept if (kind := kind_of(path)))

    def _source_pairs(self, kind: SourceKind) -> Iterator[tuple[str, str | None]]:
        """Each old source that may have changed, with where it is now."""
        old, new = self._old, self._new
        reconfigured = any(path.endswith("pyproject.toml") for path in self._touched)
        sources = sorted(filter(kind.is_source, old.paths))
        kept = [
            path
            for path in sources
            if new.has(path)
            and (
                path in self._touched
                or (reconfigured and _config(old, path) != _config(new, path))
                or not self._touched.isdisjoint(kind.inputs(old, path))
            )
        ]
        old.fetch(kept)
        yield from ((path, path) for path in kept if kind.has_plans(old, path))
        gone = [
            (path, _words(old, path))
            for path in sources
            if not new.has(path) and kind.has_plans(old, path)
        ]
        added = [
            (path, _words(new, path))
            for path in sorted(filter(kind.is_source, self._touched))
            if gone and not old.has(path) and kind.has_plans(new, path)
        ]
        signs: list[Callable[[tuple[str, str]], Hashable]] = [
            lambda file: (file[0].rpartition("/")[2], file[1]),
            lambda file: file[1],
        ]
        pairs = pair_up(gone, added, signs, lambda file: file[1])
        for position, (path, _) in enumerate(gone):
            yield path, added[pairs[position]][0] if position in pairs else None

    def _source(self, kind: SourceKind, was: str, now: str) -> Iterator[ReviewItem]:
        old, new = self._old, self._new
        try:
            edits = list(kind.edits(old, was, new, now))
            edits = [edit for edit in edits if not self._is_needless_guess(edit, was, now)]
            before, after = kind.snapshots(old, was), kind.snapshots(new, now)
            if was != now:
                edits += config_lost(old, was, new, now)
                if not (was.endswith(".py") and self._is_witnessed(was, now)):
                    edits += suite_left(kind.noun, old, was, new, now)
        except GqtError as error:
            if was != now or not self._same(was, now) or _config(old, was) != _config(new, now):
                line = error.at.line if error.at else 0
                edit = Edit(kind.noun, "not readable in both versions", error.cause, line=line)
                yield ReviewItem.of_edit(edit, now)
            return
        if was != now:
            yield moved(Edit(kind.noun, "moved", f"it was {was}"), now)
        yield from (ReviewItem.of_edit(edit, now) for edit in edits)
        places = [(before[key], after[key]) for key in before if key in after]
        places = [(here, there) for here, there in places if here != there]
        old.fetch(here for here, _ in places)
        for here, there in places:
            self._compared[0].add(here)
            self._compared[1].add(there)
            yield from self._snapshot(now, here, there)

    def _snapshot(self, source: str | None, was: str | None, now: str | None) -> list[ReviewItem]:
        path = now or was
        if path is None:
            return []
        try:
            try:
                return self._compare(source, path, was, now, self._validate)
            except (LookupError, TypeError, AttributeError, ValueError):
                return self._compare(source, path, was, now, validate=True)
        except GqtError as error:
            if source or _readable(self._old, was) or _readable(self._new, now):
                edit = Edit("snapshot", "not readable in both versions", error.cause)
                return [ReviewItem.of_edit(edit, source, path)]
            return []

    def _compare(
        self, source: str | None, path: str, was: str | None, now: str | None, validate: bool
    ) -> list[ReviewItem]:
        before, after = _read(self._old, was, validate), _read(self._new, now, validate)
        return list(snapshot_items(self._new, source, path, before, after))


def _read(tree: ListedTree, path: str | None, validate: bool) -> Snapshot | None:
    if path is None or not tree.has(path):
        return None
    place = tree.root / path
    return parse_snapshot(decode(tree.data(path), place), place, validate=validate)


def _readable(tree: ListedTree, path: str | None) -> Snapshot | None:
    with suppress(GqtError):
        return _read(tree, path, validate=True)
    return None


def _words(tree: FileTree, path: str) -> str:
    try:
        return tree.text(path)
    except GqtError as error:
        return error.cause


def _config(tree: FileTree, path: str) -> Config:
    try:
        return tree.project(path).config
    except GqtError:
        return Config()


def _is_golden(path: str) -> bool:
    return engine_of_golden(path.rpartition("/")[2]) is not None


def _with_doubts(found: list[ReviewItem]) -> list[ReviewItem]:
    """A new query in a file that lost a claim may be the one that the claim was about."""
    lost_claims = {
        one.path for one in found if one.edit and one.edit.noun == "claim" and one.loosens
    }
    return [
        replace(one, direction=Direction.UNKNOWN)
        if one.kind == "new" and one.path in lost_claims
        else one
        for one in found
    ]


def _unexplained_removals(found: list[ReviewItem], new: FileTree) -> Iterator[ReviewItem]:
    """A plan that is no longer recorded would come back as `new`, which needs no reason."""
    loosened = {(one.path, one.query) for one in found if one.loosens}
    told = set()
    for one in found:
        if one.kind != "removed" or not one.snapshot or (one.path, None) in loosened:
            continue
        if (one.path, step_name(one.query or "")) in loosened:
            continue
        if not new.has(one.snapshot):
            if one.snapshot not in told:
                told.add(one.snapshot)
                edit = Edit("snapshot", "deleted", one.snapshot)
                yield ReviewItem.of_edit(edit, one.source, one.snapshot)
        else:
            edit = Edit("plan", "taken out of its snapshot", query=one.query)
            yield ReviewItem.of_edit(edit, one.source, one.snapshot)
