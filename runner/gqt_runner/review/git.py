"""The merge base and the working tree, as git sees them."""

import os
import shlex
import subprocess
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from gqt import GqtError, Location
from gqt.errors import suggest
from gqt.text import decode
from gqt_runner.review.trees import FileTree

_LINK = "120000"
_WHOLE_HISTORY = "on GitHub, give actions/checkout `fetch-depth: 0`"


class ListedTree(FileTree):
    """The working tree, less what git ignores, since that never reaches a pull request."""

    def __init__(self, root: Path, paths: Collection[str]) -> None:
        super().__init__(root)
        self.paths = paths

    def has(self, path: str) -> bool:
        return path in self.paths

    def link(self, path: str) -> str | None:
        """What the file points at, if it is a link."""
        file = os.path.join(self.root, path)
        return os.readlink(file) if self.has(path) and os.path.islink(file) else None

    def data(self, path: str) -> bytes:
        try:
            with open(os.path.join(self.root, path), "rb", buffering=0) as file:
                return file.read()
        except OSError as error:
            cause = f"cannot read the file: {error.strerror}"
            raise GqtError(cause, Location(self.root / path)) from None

    def text(self, path: str) -> str:
        return decode(self.data(path), self.root / path)


class CommittedTree(ListedTree):
    def __init__(self, root: Path, commit: str, listing: dict[str, str]) -> None:
        super().__init__(root, listing)
        self._commit, self._listing = commit, listing
        self._read: dict[str, bytes] = {}

    def fetch(self, paths: Iterable[str]) -> None:
        """Read many files with one process."""
        wanted = [path for path in paths if path in self._listing and path not in self._read]
        if not wanted:
            return
        asked = os.fsencode("".join(f"{self._object(path)}\n" for path in wanted))
        answer = git_output(
            self.root, "cat-file", "--batch", "--buffer", "--follow-symlinks", feed=asked
        )
        position = 0
        for path in wanted:
            start = answer.index(b"\n", position) + 1
            size = answer[position:start].split()[-1]
            if not size.isdigit():
                cause = "git does not have this file as it was at the base"
                raise GqtError(cause, Location(self.root / path), "run `git fetch --refetch`")
            self._read[path] = answer[start : start + int(size)]
            position = start + int(size) + 1

    def link(self, path: str) -> str | None:
        if not self._listing.get(path, "").startswith(_LINK):
            return None
        return os.fsdecode(
            git_output(self.root, "cat-file", "blob", self._listing[path].split()[2])
        )

    def _object(self, path: str) -> str:
        mode, _, name = self._listing[path].split()
        return f"{self._commit}:{path}" if mode == _LINK else name

    def data(self, path: str) -> bytes:
        self.fetch([path])
        return self._read[path]


@dataclass(frozen=True, slots=True)
class Versions:
    old: CommittedTree
    new: ListedTree
    touched: list[str]
    """The paths whose content may differ, sorted."""


def versions(folder: Path, base: str) -> Versions:
    where = git_output(folder, "rev-parse", "--is-shallow-repository", "--show-toplevel")
    shallow, _, top = os.fsdecode(where).removesuffix("\n").partition("\n")
    root = Path(top)
    if shallow == "true":
        cause = "this is a shallow clone, so the merge base cannot be trusted"
        raise GqtError(cause, hint=f"run `git fetch --unshallow`\n{_WHOLE_HISTORY}")
    commit = _merge_base(root, base)
    # Each walks the whole tree, so they run side by side.
    running = [
        _start(root, "ls-tree", "-r", "-z", commit),
        _start(root, "ls-files", "-z", "--others", "--exclude-standard"),
        _start(root, "diff", "-z", "--name-status", "--no-renames", commit, "--"),
    ]
    tree, untracked, changed = (os.fsdecode(_finish(one)).split("\0")[:-1] for one in running)
    listing = {path: facts for facts, _, path in (line.partition("\t") for line in tree)}
    status = dict(zip(changed[1::2], changed[::2], strict=True)) | dict.fromkeys(untracked, "A")
    deleted = {path for path, letter in status.items() if letter == "D"}
    # What a link points at can change while the link does not.
    links = [path for path, facts in listing.items() if facts.startswith(_LINK)]
    new = ListedTree(root, (listing.keys() | status.keys()) - deleted)
    return Versions(CommittedTree(root, commit, listing), new, sorted({*status, *links}))


def _merge_base(root: Path, base: str) -> str:
    try:
        return git_output(root, "merge-base", "--end-of-options", base, "HEAD").decode().strip()
    except GqtError as error:
        branch = base.removeprefix("origin/")
        fetch = shlex.join(["git", "fetch", "origin", f"{branch}:refs/remotes/origin/{branch}"])
        hint = f"run `{fetch}`, and give `--base origin/{branch}`\n{_WHOLE_HISTORY}"
        if branch == base and not git_output(root, "remote"):
            listed = git_output(root, "for-each-ref", "--format=%(refname:short)", "refs/heads")
            branches = listed.decode(errors="replace").split()
            hint = suggest(base, branches) if error.hint and base not in branches else ""
        cause = f"cannot find where this branch left `{base}`"
        raise GqtError(cause, hint=f"{error.hint or 'they share no history'}\n{hint}") from None


def git_output(folder: Path, *words: str, feed: bytes = b"") -> bytes:
    return _finish(_start(folder, *words), feed)


def _start(folder: Path, *words: str) -> "subprocess.Popen[bytes]":
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(["git", *words], cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe)
    except OSError as error:
        raise GqtError(f"cannot run git: {error.strerror}", hint="install git") from None


def _finish(process: "subprocess.Popen[bytes]", feed: bytes = b"") -> bytes:
    out, complaint = process.communicate(feed)
    if process.returncode:
        hint = complaint.decode(errors="replace").strip()
        raise GqtError("changes are read from git, which failed", hint=hint)
    return out
