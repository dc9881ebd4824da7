"""Whose code a frame runs: the application's, a test's, a library's, or nobody's of interest."""

import os
import sys
from collections.abc import Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath
from types import CodeType, FrameType


class Role(Enum):
    APPLICATION = auto()
    TEST = auto()
    """A test, fixture or factory of the project's own."""
    HARNESS = auto()
    """A library that runs tests or makes their rows."""
    MIGRATION = auto()
    """Whatever builds, fills or empties the test database."""
    LIBRARY = auto()
    PLUMBING = auto()
    """The standard library, an ORM, a driver, or us."""


# A module goes by the longest of these names that it is, or is in.
_MODULES = {
    module: role
    for role, modules in {
        Role.PLUMBING: [
            *sys.stdlib_module_names,
            *("gqt", "gqt_runner", "gqt_engines", "syrupy", "asgiref", "anyio"),
            *("sqlalchemy", "sqlmodel", "psycopg", "psycopg2", "asyncpg"),
            *("django.db", "django.dispatch", "django.utils", "django.test"),
        ],
        Role.HARNESS: [
            *("_pytest", "pluggy", "pytest_django", "unittest.case", "django.test.testcases"),
            *("factory", "model_bakery", "polyfactory", "mixer"),
        ],
        Role.MIGRATION: [
            *("alembic", "sqlalchemy.sql.ddl", "sqlalchemy.engine.reflection"),
            *("django.db.migrations", "django.db.backends.base.creation"),
            *("django.db.backends.base.schema", "django.core.management.commands.migrate"),
            *("django.core.management.commands.flush", "django.core.management.commands.loaddata"),
        ],
    }.items()
    for module in modules
}
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_INSTALLED = {"site-packages", "dist-packages"}
_TEST_FILES = ("test_*.py", "*_test.py", "*_tests.py", "conftest.py")
_TEST_NAMES = {"test", "tests", "testing", "factories"}
"""Of a folder, or of a module."""


class Roles:
    def __init__(
        self, root: Path | None = None, application: Sequence[str] = (), tests: Sequence[str] = ()
    ) -> None:
        """`application` has globs of paths from `root`, and `tests` more names of test files."""
        self._root, self._globs, self._test_files = root, application, (*_TEST_FILES, *tests)
        self._of_code: dict[int, tuple[Role, CodeType]] = {}
        """Equal code may be in two files, so it goes by id, and is kept so that the id lasts."""
        self.known_plumbing: set[int] = set()
        """The ids of such code as `of` has met, for loops that cannot afford to call it."""
        self.of_file, self.name_of = cache(self._by_path), cache(self._name_of)

    def of(self, frame: FrameType) -> Role:
        known = self._of_code.get(id(frame.f_code))
        if known is None:
            known = self._of_code[id(frame.f_code)] = self._by_module(frame), frame.f_code
            if known[0] is Role.PLUMBING:
                self.known_plumbing.add(id(frame.f_code))
        return known[0]

    def _by_module(self, frame: FrameType) -> Role:
        module, role = frame.f_globals.get("__name__") or "", self.of_file(frame.f_code.co_filename)
        # A project may call a module of its own `factory`, or `code`.
        if role in (Role.APPLICATION, Role.TEST) and not module.startswith(("gqt.", "gqt_")):
            return Role.TEST if "pytest" in frame.f_globals else role
        while module and module not in _MODULES:
            module = module.rpartition(".")[0]
        return _MODULES.get(module, role)

    def _by_path(self, file: str) -> Role:
        if file.startswith(("<", _STANDARD_LIBRARY)) and not _installed(file):
            return Role.PLUMBING
        path = PurePosixPath(Path(os.path.relpath(file, self._root)).as_posix())
        globs = [glob for glob in self._globs if _matches(path, glob)]
        if not globs and _installed(file):
            return Role.LIBRARY
        # A glob that spells out a folder called `testing` means it.
        spelled = {part for glob in globs for part in glob.split("/")}
        if not _TEST_NAMES.isdisjoint({*path.parent.parts, path.stem} - spelled):
            return Role.TEST
        if any(fnmatchcase(path.name, pattern) for pattern in self._test_files):
            return Role.TEST
        return Role.APPLICATION if globs or not self._globs else Role.LIBRARY

    def _name_of(self, file: str) -> str:
        """What a file is called on every machine."""
        parts = Path(file).parts
        if within := [n for n, part in enumerate(parts, 1) if part in _INSTALLED]:
            return "/".join(parts[within[-1] :])
        return Path(os.path.relpath(file, self._root)).as_posix()


def _installed(file: str) -> bool:
    return not _INSTALLED.isdisjoint(Path(file).parts)


def _matches(path: PurePosixPath, glob: str) -> bool:
    """`*` crosses folders, `**/` may be none, and a folder stands for all that is in it."""
    pattern = PurePosixPath(glob.replace("**/", "*")).as_posix()
    return any(fnmatchcase(str(one), pattern) for one in (path, *path.parents))
