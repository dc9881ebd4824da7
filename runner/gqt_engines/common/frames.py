"""Names for what a frame reads, which are the same in every run and directory."""

import re
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

UNNAMED_FILES = "files"
UNNAMED_ROWS = "memory"

_RANDOM = re.compile(r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{16,}")
_WITHIN_A_TABLE = re.compile(rf"[=*?\[{{]|^(?:part-|data_)\d|{_RANDOM.pattern}.*\.")
_EXTENSIONS = re.compile(r"(?:\.(?:parquet|pq|csv|tsv|n?d?jsonl?|orc|avro|gz|zst|snappy))+$")


class Files(NamedTuple):
    table: str
    within: str
    """Which of the table's files, as in `/day=2/*.parquet`. Empty for them all."""


def files_at(paths: Iterable[str]) -> Files:
    """A table is named by its file, or by the folder above its partitions and parts."""
    split = [_split(path) for path in paths]
    folders = {folder for folder, _ in split}
    if len(folders) > 1:
        split = [(folder.parent, f"/{folder.name}{rest}") for folder, rest in split]
    names = sorted({_name(folder) for folder, _ in split})
    within = sorted({_RANDOM.sub("<id>", rest) for _, rest in split})
    return Files("_".join(names) or UNNAMED_FILES, ",".join(within))


def is_generated(name: str) -> bool:
    return bool(_RANDOM.search(name))


def _split(path: str) -> tuple[Path, str]:
    folder, rest = Path(re.sub(r"^file:", "", path)), ""
    while _WITHIN_A_TABLE.search(folder.name):
        folder, rest = folder.parent, f"/{folder.name}{rest}"
    return folder, rest


def _name(path: Path) -> str:
    name = _EXTENSIONS.sub("", path.name)
    if not name or is_generated(name) or _is_from_tempfile(path, name):
        return UNNAMED_FILES
    # pytest numbers its temporary folders, and links to the last of each name.
    for end in range(len(name.rstrip("0123456789")), len(name)):
        if (path.parent / f"{name[:end]}current").is_symlink():
            return name[:end]
    return name


def _is_from_tempfile(path: Path, name: str) -> bool:
    """With a prefix of the user's own, only its place and its private mode give it away."""
    if re.fullmatch(r"tmp\w{8}", name):
        return True
    beside = path.parent == Path(tempfile.gettempdir()) and len(name) >= 8
    return beside and path.exists() and not path.stat().st_mode & 0o077


def with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a plan's document, with each string in it changed."""
    if isinstance(value, dict):
        return {key: with_strings(member, change) for key, member in value.items()}
    if isinstance(value, list):
        return [with_strings(member, change) for member in value]
    return change(value) if isinstance(value, str) else value
