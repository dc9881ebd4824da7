"""The kinds of file that state queries and have snapshots.

To bring another kind under diff, gate, review, accept and the reports, subclass `SourceKind` and
list it in `SOURCE_KINDS`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial

from gqt import GqtError
from gqt.case import Case, case_options, parse_case
from gqt.changes import Edit, Sections, arrow, case_edits
from gqt.corpus import corpus_edits
from gqt_runner import PLANS_FOLDER
from gqt_runner.project import MANIFEST, Project, mentions_plans
from gqt_runner.review.corpora import read_corpus, read_sections
from gqt_runner.review.git import ListedTree
from gqt_runner.review.trees import FileTree, folders_above


class SourceKind(ABC):
    """A `source` is the path of a file of this kind. One that cannot be read raises `GqtError`."""

    noun: str

    @abstractmethod
    def is_source(self, path: str) -> bool:
        """Told from the name alone."""

    @abstractmethod
    def snapshots(self, tree: FileTree, source: str) -> dict[str, str]:
        """The paths at which it keeps snapshots, each under a key that outlasts a move."""

    @abstractmethod
    def source_of(self, tree: FileTree, snapshot: str) -> str | None:
        """The file whose snapshot this would be. It is asked for each changed one, so be quick."""

    @abstractmethod
    def edits(self, old: FileTree, was: str, new: FileTree, now: str) -> Iterator[Edit]:
        """How the source checks less than it did. Its text may be the same, and its config not."""

    @abstractmethod
    def lines(self, tree: FileTree, source: str) -> Mapping[str, int]:
        """The line of each query, by the key of its entry."""

    def test_of(self, snapshot: str) -> str | None:
        """Where one file holds many tests, the one whose snapshot this is."""
        return None

    def has_plans(self, tree: FileTree, source: str) -> bool:
        """False for a file that only has the name of a source."""
        return True

    def targets(self, tree: FileTree, source: str, name: str) -> list[str]:
        """Where the pending snapshot of this name may go. `gqt accept` writes nowhere else."""
        return list(self.snapshots(tree, source).values())

    def inputs(self, tree: FileTree, source: str) -> list[str]:
        """Other files whose change means that the source must be looked at again."""
        return []

    def is_for_engine(self, snapshot: str, engine: str) -> bool:
        """Whether a snapshot that was made on this engine belongs at this path."""
        return snapshot.endswith(f".{engine}.json")

    def sections(self, tree: FileTree, source: str) -> Sections | None:
        """Those of the planner's own documents that its snapshots hold."""
        return None


class CaseSources(SourceKind):
    noun = "case"

    def is_source(self, path: str) -> bool:
        return path.endswith(".gqt")

    def snapshots(self, tree: FileTree, source: str) -> dict[str, str]:
        path, project = tree.root / source, tree.project(source)
        return {
            engine: tree.relative(project.snapshot_path(path.parent, path.stem, engine))
            for engine in project.engines(case_options(tree.text(source), path))
        }

    def source_of(self, tree: FileTree, snapshot: str) -> str | None:
        folder, _, name = snapshot.rpartition("/")
        stem = name.removesuffix(".json").rpartition(".")[0]
        cases = (f"{home}{stem}.gqt" for home in case_folders(tree, folder))
        return next(filter(tree.has, cases), None)

    def edits(self, old: FileTree, was: str, new: FileTree, now: str) -> Iterator[Edit]:
        return _edits(old.project(was), new.project(now), _read(old, was), _read(new, now))

    def lines(self, tree: FileTree, source: str) -> Mapping[str, int]:
        return {step_run.key: step_run.step.at.line for step_run in _read(tree, source).step_runs()}


def _edits(old: Project, new: Project, before: Case, after: Case) -> Iterator[Edit]:
    engines = old.engines(before.options), new.engines(after.options)
    yield from case_edits(before, after, *engines)
    said = before.options.work, after.options.work
    if said != (None, None) and old.keeps_work(before.options) > new.keeps_work(after.options):
        line = after.options.place("work").line
        yield Edit("count of work", "switched off", f"work {arrow(*said)}", line=line)
    own = before.options.timeout_ms, after.options.timeout_ms
    limit = own[0] or old.config.timeout_ms
    raised = own[1] or new.config.timeout_ms
    if any(own) and raised > limit:
        line = after.options.place("timeout_ms").line
        yield Edit("time limit", "raised", f"timeout_ms {limit} -> {raised}", line=line)


def _read(tree: FileTree, source: str) -> Case:
    return parse_case(tree.text(source), tree.root / source)


@lru_cache(maxsize=256)
def case_folders(tree: FileTree, folder: str) -> list[str]:
    """The folders, each with its closing slash, whose cases keep snapshots in this one."""
    project, homes = tree.project(f"{folder}/"), []
    for above in folders_above(f"{folder}/"):
        with suppress(GqtError):
            if project.config.snapshots or f"/{above}".endswith("/snapshots/"):
                homes += project.case_folders(tree.root / above, tree.root / folder)
    return [f"{tree.relative(home)}/".lstrip("/") for home in homes]


class CorpusSources(SourceKind):
    noun = "corpus"

    def is_source(self, path: str) -> bool:
        return path.rpartition("/")[2] == MANIFEST

    def has_plans(self, tree: FileTree, source: str) -> bool:
        return tree.project(source).has_corpus_in((tree.root / source).parent)

    def snapshots(self, tree: FileTree, source: str) -> dict[str, str]:
        return _corpus_snapshots(tree, source)

    def source_of(self, tree: FileTree, snapshot: str) -> str | None:
        files = (home + MANIFEST for home in case_folders(tree, snapshot.rpartition("/")[0]))
        return next((file for file in files if tree.has(file) and self.has_plans(tree, file)), None)

    def inputs(self, tree: FileTree, source: str) -> list[str]:
        with suppress(GqtError):
            return [tree.relative(file) for file in read_corpus(tree, source).query_files]
        return []

    def edits(self, old: FileTree, was: str, new: FileTree, now: str) -> Iterator[Edit]:
        of_cases = partial(_edits, old.project(was), new.project(now))
        return corpus_edits(read_corpus(old, was), read_corpus(new, now), of_cases)

    def lines(self, tree: FileTree, source: str) -> Mapping[str, int]:
        corpus = read_corpus(tree, source)
        return {name: place.line for name in corpus.names if (place := corpus.place(name))}

    def sections(self, tree: FileTree, source: str) -> Sections | None:
        return read_sections(tree, source)


@lru_cache(maxsize=16)
def _corpus_snapshots(tree: FileTree, source: str) -> dict[str, str]:
    corpus, project = read_corpus(tree, source), tree.project(source)
    folder = (tree.root / source).parent
    return {
        f"{name}.{engine}": tree.relative(project.snapshot_path(folder, name, engine))
        for name in corpus.names
        for engine in project.engines(corpus.options(name))
    }


class PythonTestSources(SourceKind):
    noun = "test module"

    def is_source(self, path: str) -> bool:
        return path.endswith(".py")

    def has_plans(self, tree: FileTree, source: str) -> bool:
        with suppress(GqtError):
            if mentions_plans(tree.text(source)):
                return True
        return bool(self.snapshots(tree, source))

    def snapshots(self, tree: FileTree, source: str) -> dict[str, str]:
        folder = _plans_folder(source)
        paths = (path for path in _plans_files(tree) if path.startswith(folder))
        return {path.removeprefix(folder): path for path in paths}

    def test_of(self, snapshot: str) -> str | None:
        return snapshot.rpartition("/")[2].rsplit(".", 2)[0]

    def targets(self, tree: FileTree, source: str, name: str) -> list[str]:
        """Only pytest can list a module's tests, so any plain name in its own folder will do."""
        return [] if "\\" in name else [_plans_folder(source) + name.rpartition("/")[2]]

    def source_of(self, tree: FileTree, snapshot: str) -> str | None:
        found = re.fullmatch(rf"(.*/)?{PLANS_FOLDER}/([^/]+)/[^/]+", snapshot)
        module = f"{found[1] or ''}{found[2]}.py" if found else None
        return module if module and tree.has(module) else None

    def edits(self, old: FileTree, was: str, new: FileTree, now: str) -> Iterator[Edit]:
        from gqt_runner.review.python_tests import module_edits

        return module_edits(old, was, new, now)

    def lines(self, tree: FileTree, source: str) -> Mapping[str, int]:
        """The tests of one module may all have the same keys."""
        return {}


def _plans_folder(module: str) -> str:
    home, slash, name = module.rpartition("/")
    return f"{home}{slash}{PLANS_FOLDER}/{name.removesuffix('.py')}/"


@lru_cache(maxsize=2)
def _plans_files(tree: FileTree) -> list[str]:
    paths = tree.paths if isinstance(tree, ListedTree) else ()
    return [path for path in paths if PLANS_FOLDER in path and path.endswith(".json")]


SOURCE_KINDS: list[SourceKind] = [CaseSources(), CorpusSources(), PythonTestSources()]


def kind_of(path: str) -> SourceKind | None:
    return next((kind for kind in SOURCE_KINDS if kind.is_source(path)), None)


def source_of(tree: FileTree, snapshot: str) -> str | None:
    return next(filter(None, (kind.source_of(tree, snapshot) for kind in SOURCE_KINDS)), None)
