"""How a case or test checks less for having moved."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from gqt.changes import Edit
from gqt_runner.review.trees import FileTree

# The folders that pytest does not enter unless it is told to.
_UNSEARCHED = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")


def config_lost(
    old: FileTree,
    was: str,
    new: FileTree,
    now: str,
    former: str | None = None,
    name: str | None = None,
) -> Iterator[Edit]:
    """What the configuration asks at the old place, and not at the new. The names are a test's."""
    from gqt_runner.review.settings import config_edits

    if new.leaves_unchecked(now, name) and not old.leaves_unchecked(was, former):
        yield Edit("check", "moved to where CI leaves it unchecked")
    before, after = old.project(was), new.project(now)
    if before.root != after.root:
        yield from config_edits(before.config, after.config)


def suite_left(noun: str, old: FileTree, was: str, new: FileTree, now: str) -> Iterator[Edit]:
    """A move can take a file out of pytest's reach, and a case to other fixtures."""
    before, after = old.project(was), new.project(now)
    suite = before.suite((old.root / was).parent)
    fixtures = after.suite((new.root / now).parent).fixtures
    home = f"{old.relative(before.root)}/".lstrip("/")
    project_moved = (
        old.has(f"{home}pyproject.toml")
        and not new.has(f"{home}pyproject.toml")
        and new.root / now == after.root / was.removeprefix(home)
    )
    if not (project_moved or (new.root / now).is_relative_to(suite.cases)):
        yield Edit(noun, "moved out of its suite", f"{old.relative(suite.cases)}/")
    elif not (project_moved or was.endswith(".py")) and fixtures != suite.fixtures:
        yield Edit("fixture", "swapped", f"for one in {new.relative(fixtures)}/")
    for folder in sorted(set(now.split("/")[:-1]) - set(was.split("/")[:-1])):
        if any(fnmatchcase(folder, pattern) for pattern in _UNSEARCHED):
            yield Edit(noun, "hidden from pytest", f"it does not search {folder}/")
