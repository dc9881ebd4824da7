"""Every item between the merge base and the working tree."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase

from gqt import GqtError
from gqt.changes import Direction, Edit, pair_up
from gqt.snapshot import Snapshot, parse_snapshot
from gqt.text import decode
from gqt_runner.project import Config
from gqt_runner.review.git import ListedTree, Versions
from gqt_runner.review.items import ReviewItem, step_name
from gqt_runner.review.snapshots import moved, snapshot_items
from gqt_runner.review.sources import SOURCE_KINDS, SourceKind, kind_of, source_of
from gqt_runner.review.trees import FileTree

# The folders that pytest does not enter unless it is told to.
_UNSEARCHED = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")
_CONFIG_SUFFIXES = (".toml", ".ini", ".cfg")


def find_changes(versions: Versions, *, validate: bool = False) -> list[ReviewItem]:
    """Validating is slow. Without it, only a snapshot that cannot be compared is validated."""
    return _Diff(versions, validate).items()


class _Diff:
    def __init__(self, versions: Versions, validate: bool) -> None:
        self._old, self._new, self._touched = versions.old, versions.new, set(versions.touched)
        self._validate = validate
        self._compared: tuple[set[str], set[str]] = set(), set()
        """The old and the new snapshots that were reached through their source."""

    def items(self) -> list[ReviewItem]:
        old, new = self._old, self._new
        files = sorted(path for path in self._touched if path.endswith(".json"))
        old.fetch([*files, *filter(kind_of, self._touched)])
        found: list[ReviewItem] = [*self._settings(), *self._migrated_setups()]
        for kind in SOURCE_KINDS:
            for was, now in self._source_pairs(kind):
                found += self._source(kind, was, now)
        for path in files:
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
            elif name in settings.PYTEST_FILES and self._keeps_sources(folder):
                edits += settings.pytest_edits(old, new, path)
                if name == "pyproject.toml":
                    edits += settings.config_edits(_config(old, path), new.project(path).config)
            yield from (ReviewItem.of_edit(edit, path) for edit in edits)

    def _migrated_setups(self) -> Iterator[ReviewItem]:
        """An index that is added there hides a migration that drops it, and no plan changes."""
        old, new = self._old, self._new
        for path in sorted(path for path in self._touched if path.endswith(".sql")):
            folder, _, name = path.rpartition("/")
            migrated = name.startswith("setup.") and old.has(f"{folder}/fixture.toml")
            if migrated and new.has(path) and not (old.has(path) and self._same(path, path)):
                edit = Edit("fixture", "changed on top of its migrations", loosens=False)
                yield ReviewItem.of_edit(edit, path)

    def _same(self, was: str, now: str) -> bool:
        return _words(self._old, was) == _words(self._new, now)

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

    def _source(self, kind: SourceKind, was: str, now: str | None) -> Iterator[ReviewItem]:
        old, new = self._old, self._new
        if now is None:
            yield ReviewItem.of_edit(Edit(kind.noun, "deleted"), was)
            return
        try:
            edits = list(kind.edits(old, was, new, now))
            before, after = kind.snapshots(old, was), kind.snapshots(new, now)
            if was != now:
                edits += self._edits_of_move(kind, was, now)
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

    def _edits_of_move(self, kind: SourceKind, was: str, now: str) -> Iterator[Edit]:
        """A move can take a file out of pytest's reach, or into a project that tolerates more."""
        from gqt_runner.review.settings import config_edits

        old, new = self._old, self._new
        before, after = old.project(was), new.project(now)
        suite = before.suite((old.root / was).parent).cases
        home = f"{old.relative(before.root)}/".lstrip("/")
        project_moved = (
            old.has(f"{home}pyproject.toml")
            and not new.has(f"{home}pyproject.toml")
            and new.root / now == after.root / was.removeprefix(home)
        )
        if not (project_moved or (new.root / now).is_relative_to(suite)):
            yield Edit(kind.noun, "moved out of its suite", f"{old.relative(suite)}/")
        for folder in sorted(set(now.split("/")[:-1]) - set(was.split("/")[:-1])):
            if any(fnmatchcase(folder, pattern) for pattern in _UNSEARCHED):
                yield Edit(kind.noun, "hidden from pytest", f"it does not search {folder}/")
        if before.root != after.root:
            yield from config_edits(before.config, after.config)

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
            if source or _is_snapshot(self._old, was) or _is_snapshot(self._new, now):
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


def _is_snapshot(tree: ListedTree, path: str | None) -> bool:
    with suppress(GqtError):
        return _read(tree, path, validate=True) is not None
    return False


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
