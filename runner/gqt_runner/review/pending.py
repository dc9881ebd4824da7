"""Reading pending snapshots, from a project or from CI's artifact, and vetting each."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from gqt import GqtError, Location
from gqt.snapshot import ForeignFile, Snapshot, parse_snapshot
from gqt.text import decode, parse_json, read_text
from gqt_runner.project import Project, absolute, checkout_root, is_foreign, project_root
from gqt_runner.review.items import ReviewItem
from gqt_runner.review.snapshots import snapshot_items
from gqt_runner.review.sources import kind_of
from gqt_runner.review.trees import FileTree
from gqt_runner.snapshots import SOURCE_SUFFIX, input_digest, source_digest

_MIRROR = ".gqt/pending/"
_MOST_BYTES = 2**28

Files = Mapping[str, Callable[[], bytes]]


@dataclass(frozen=True, slots=True)
class Pending:
    """A valid snapshot of a case that is as it was."""

    tree: FileTree
    source: str
    target: str
    snapshot: Snapshot

    @property
    def path(self) -> Path:
        return self.tree.root / self.target

    @property
    def project(self) -> Project:
        return self.tree.project(self.source)

    def items(self) -> list[ReviewItem]:
        old = committed(self.path)
        return list(snapshot_items(self.tree, self.source, self.target, old, self.snapshot))


def committed(path: Path) -> Snapshot | None:
    """The snapshot at this path: None if there is none, or it is damaged and may be replaced."""
    try:
        return parse_snapshot(read_text(path), path)
    except ForeignFile:
        raise
    except GqtError:
        return None


def repository(folder: Path) -> Path:
    """The top of the checkout or, outside git, of the project."""
    return checkout_root(folder) or project_root(folder)


def pending_snapshots(folder: Path, artifact: Path | None) -> Iterator[Pending | GqtError]:
    """Those of the artifact, else of the projects at and under `folder`. An error refuses one."""
    tree, project = FileTree(repository(folder)), project_root(folder)
    if artifact is None:
        top, files = tree.root, _local_files(tree, project)
    else:
        top = absolute(artifact)
        files = _folder_files(top) if top.is_dir() else _zip_files(top)
    for name in sorted(files):
        if name.endswith(".json"):
            try:
                yield _vetted(tree, project, name, files, top / name)
            except GqtError as error:
                yield error


def _local_files(tree: FileTree, project: Path) -> Files:
    files = {}
    for parent, folders, _ in os.walk(project):
        if ".gqt" in folders:
            mirror = Path(parent, _MIRROR)
            for name, read in _folder_files(mirror).items():
                files[tree.relative(mirror / name)] = read
        folders[:] = [name for name in folders if not is_foreign(Path(parent, name))]
    return files


def _folder_files(folder: Path) -> Files:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes for path in paths}


def _zip_files(path: Path) -> Files:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError):
        hint = "give the artifact that CI uploaded, or the folder that it unpacks to"
        raise GqtError("this is neither a folder nor a zip file", Location(path), hint) from None
    members = (one for one in archive.infolist() if not one.filename.startswith("__MACOSX/"))
    return {one.filename: partial(_unzipped, archive, one, path) for one in members}


def _unzipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> bytes:
    at = Location(path / member.filename)
    if member.file_size > _MOST_BYTES:
        raise GqtError("this is too large to be a snapshot", at)
    try:
        return archive.read(member)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise GqtError(f"cannot unpack it: {error}", at, "download the artifact again") from None


def _vetted(tree: FileTree, project: Path, name: str, files: Files, path: Path) -> Pending:
    """The target is picked from those of the case, so a name in an artifact can lead nowhere."""
    at = Location(path)
    case, others, digest, inputs = _note(name, files, path)
    source = _find_source(tree, project, name, case)
    kind = kind_of(source) if source else None
    if not (source and kind):
        raise GqtError(f"its case, {case}, is not here", at, "check out the branch that it is from")
    root = tree.project(source).root
    sources = [tree.root / source, *(Path(os.path.normpath(root / other)) for other in others)]
    present = all(one.is_file() and one.is_relative_to(tree.root) for one in sources)
    if not present or source_digest(*sources) != digest:
        raise GqtError(f"{source} has changed since", at, "run the case again, here or in CI")
    for other, was in inputs.items():
        input_path = Path(os.path.normpath(root / other))
        # What lies outside the checkout is not the same in CI anyway.
        if input_path.is_relative_to(tree.root) and input_digest(input_path) != was:
            raise GqtError(f"{other} has changed since", at, "run the case again, here or in CI")
    home = tree.relative(root)
    targets = [
        target
        for target in kind.targets(tree, source, name)
        if f"/{name}".endswith(target.removeprefix(home) if home else f"/{target}")
    ]
    if not targets or not (tree.root / targets[0]).resolve().is_relative_to(tree.root.resolve()):
        raise GqtError(f"this is not where {source} keeps a snapshot", at)
    snapshot = parse_snapshot(decode(files[name](), path), path)
    if not kind.is_for_engine(targets[0], snapshot.engine):
        raise GqtError(f"it is a snapshot on {snapshot.engine}, which its name does not say", at)
    committed(tree.root / targets[0])
    return Pending(tree, source, targets[0], snapshot)


def _note(name: str, files: Files, path: Path) -> tuple[str, list[str], str, dict[str, str]]:
    """The case, the other files that hold its queries, their digest, and those of its inputs."""
    if read := files.get(name + SOURCE_SUFFIX):
        with suppress(GqtError, KeyError, TypeError):
            note = parse_json(decode(read(), path), Location(path))
            case, others = str(note["case"]), list(map(str, note.get("files", ())))
            return case, others, str(note["sha256"]), {**note.get("inputs", {})}
    raise GqtError(f"no {SOURCE_SUFFIX} file beside it says which case it is of", Location(path))


def _find_source(tree: FileTree, project: Path, name: str, case: str) -> str | None:
    """What stands before `.gqt/pending/` is its project, perhaps inside a folder of the zip's."""
    before, mirrored, _ = name.partition(_MIRROR)
    folders = PurePosixPath(before).parts if mirrored else ()
    homes = [PurePosixPath(*folders[start:]) for start in range(len(folders))]
    homes += [PurePosixPath()] if mirrored else []
    for path in (home / case for home in (*homes, PurePosixPath(tree.relative(project)))):
        if not path.is_absolute() and ".." not in path.parts and tree.has(str(path)):
            return str(path)
    return None
