"""Snapshots whose case is gone. They are found from the files, whatever a run selected."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gqt import GqtError, Location
from gqt.snapshot import parse_snapshot
from gqt.text import read_text
from gqt_runner.project import MANIFEST, Listing, Project, check_engine, clear_drafts


@dataclass(frozen=True, slots=True)
class Orphan:
    path: Path
    top: Path
    """The folder that stays, even if deleting it leaves that empty."""
    engine: str
    why: str
    files: Sequence[Path] = ()
    """Those that may hold its case."""

    def __str__(self) -> str:
        return f"orphaned snapshot {Location(self.path)}: {self.why}"


def find_orphans(
    project: Project, snapshots: Path, cases_in: Callable[[Path], Listing]
) -> Iterator[Orphan]:
    for parent, folders, names in os.walk(snapshots):
        folders.sort()
        clear_drafts(Path(parent), names)
        homes = project.case_folders(snapshots, Path(parent))
        corpora = [home / MANIFEST for home in homes if project.has_corpus_in(home)]
        corpora = list(filter(os.path.lexists, corpora))
        for name in sorted(names):
            stem, _, engine = name.removesuffix(".json").rpartition(".")
            if not (stem and name.endswith(".json")):
                continue
            cases = list(filter(os.path.lexists, (home / f"{stem}.gqt" for home in homes)))
            try:
                why = _why_unused(project, [*cases, *corpora], stem, engine, cases_in)
            except GqtError:
                # A case that cannot be read fails by itself, and may well want its snapshot.
                continue
            if why and is_ours(Path(parent, name), engine):
                yield Orphan(Path(parent, name), snapshots, engine, why, [*cases, *corpora])


def _why_unused(
    project: Project,
    files: list[Path],
    stem: str,
    engine: str,
    cases_in: Callable[[Path], Listing],
) -> str | None:
    why, gone = None, "its case is gone"
    for file in files:
        listing = cases_in(file)
        if stem not in listing.names:
            gone = f"`{stem}` is neither a case nor an id in {Location(file)}"
            continue
        options = listing.options(stem)
        if engine not in project.engines(options):
            # A misspelt engine is a mistake in the case, and no reason to delete its snapshot.
            for name in project.engines(options):
                check_engine(name, None)
            why = f"its case does not run on {engine}"
        elif not options.snapshot:
            why = "its case says `snapshot: false`"
        else:
            return None
    return why or gone


def is_ours(path: Path, engine: str) -> bool:
    try:
        return parse_snapshot(read_text(path), path).engine == engine
    except GqtError:
        return False


def delete_orphan(orphan: Orphan) -> None:
    """Delete it, and the folders that this leaves empty."""
    orphan.path.unlink(missing_ok=True)
    with suppress(OSError):
        for folder in orphan.path.parents:
            if folder == orphan.top:
                break
            folder.rmdir()
