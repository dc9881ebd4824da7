"""Where a project keeps its cases, snapshots and fixtures."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gqt import GqtError, Location
from gqt.case import Options
from gqt_runner.project.config import Config, read_config
from gqt_runner.project.files import write_atomically


@dataclass(frozen=True, slots=True)
class Suite:
    """A tree of cases, with the folders that go with it."""

    cases: Path
    snapshots: Path
    fixtures: Path


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._suites: dict[Path, Suite] = {}

    @cached_property
    def config(self) -> Config:
        return read_config(self.root / "pyproject.toml")

    def keeps_work(self, options: Options) -> bool:
        return self.config.work if options.work is None else options.work

    def engines(self, options: Options) -> tuple[str, ...]:
        return options.engines or (self.config.engine,)

    def suite(self, folder: Path) -> Suite:
        """The suite of the cases in this folder."""
        if folder not in self._suites:
            self._suites[folder] = self._find_suite(folder)
        return self._suites[folder]

    def _find_suite(self, folder: Path) -> Suite:
        config = self.config
        configured = self._path(config.cases)
        cases = self.cases_above(folder)
        home = cases.parent if cases else folder
        fixtures = self._path(config.fixtures) if config.fixtures else home / "fixtures"
        if not config.snapshots:
            return Suite(cases or folder, home / "snapshots", fixtures)
        if configured not in self._up_from(folder):
            cause = f"`snapshots` is set for the cases under {config.cases}, and this is elsewhere"
            raise GqtError(cause, Location(folder), "name their folder as `cases` in [tool.gqt]")
        return Suite(configured, self._path(config.snapshots), fixtures)

    def cases_above(self, folder: Path) -> Path | None:
        """The nearest folder of cases that is or holds this one."""
        configured = self._path(self.config.cases)
        return next(
            (f for f in self._up_from(folder) if f.name == "cases" or f == configured), None
        )

    def has_corpus_in(self, folder: Path) -> bool:
        """Whether a corpus.json here is ours. Away from the cases, it is somebody else's."""
        try:
            return self.cases_above(folder) is not None
        except GqtError:
            # The bad config then fails the corpus.
            return "cases" in folder.parts

    def _up_from(self, folder: Path) -> list[Path]:
        # A folder named `cases` above the project is none of its business.
        return [f for f in (folder, *folder.parents) if f not in self.root.parents]

    def _path(self, relative: str) -> Path:
        return Path(os.path.normpath(self.root / relative))

    def snapshot_path(self, folder: Path, stem: str, engine: str) -> Path:
        """The snapshot of the case, or corpus id, with this name in this folder."""
        suite = self.suite(folder)
        below = folder.parts[len(suite.cases.parts) :]
        return suite.snapshots.joinpath(*below, f"{stem}.{engine}.json")

    def case_folders(self, snapshots: Path, folder: Path) -> list[Path]:
        """The folders whose cases would have their snapshots in `folder`, under `snapshots`."""
        below = folder.relative_to(snapshots)
        roots = {self._path(self.config.cases)}
        if not self.config.snapshots:
            roots |= {snapshots.parent / "cases", snapshots.parent}
        found = (root / below for root in sorted(roots))
        return [one for one in found if self.snapshot_path(one, "", "").parent == folder]

    @property
    def state(self) -> Path:
        """The folder for what is not committed. `make_state` creates it."""
        return self.root / ".gqt"

    @cached_property
    def pending(self) -> Path:
        """The folder of the snapshots that failing runs have left for review."""
        return self.state / "pending"

    def make_state(self) -> Path:
        if not (self.state / ".gitignore").exists():
            write_atomically(self.state / ".gitignore", b"*\n")
        return self.state


def project_root(folder: Path) -> Path:
    """The nearest folder with a pyproject.toml or a .git, else the one that holds `cases`."""

    def marked(start: Path) -> Path | None:
        above = (start, *start.parents)
        return next(
            (f for f in above if (f / "pyproject.toml").exists() or (f / ".git").exists()), None
        )

    beside_cases = next((f.parent for f in (folder, *folder.parents) if f.name == "cases"), None)
    return marked(folder) or beside_cases or marked(Path.cwd()) or Path.cwd()


def checkout_root(folder: Path) -> Path | None:
    return next((f for f in (folder, *folder.parents) if (f / ".git").exists()), None)
