"""Where a test's snapshots are: `__plans__/<module>/<test>[@<which>].<engine>.json`.

They are kept out of `__snapshots__`, where syrupy deletes the files that it does not know.
"""

import hashlib
import re
from pathlib import Path

import pytest

from gqt_runner import PLANS_FOLDER

_UNSAFE = re.compile(r"[^\w.,=+\[\]-]")
_MOST_BYTES = 100


def folder_of(module: Path) -> Path:
    return module.parent / PLANS_FOLDER / module.stem


def owner(item: pytest.Item) -> str:
    """The test as its snapshots name it."""
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return _safe(".".join([*classes, item.name]))


def stem_of(item: pytest.Item, index: int | str) -> Path:
    """The path of a snapshot, without its engine. `index` is syrupy's: a count, or a name."""
    which = _safe(index) if isinstance(index, str) else str(index + 1)
    return folder_of(item.path) / (owner(item) + f"@{which}" * (index != 0))


def owner_and_engine(snapshot: Path) -> tuple[str, str]:
    stem, _, engine = snapshot.stem.rpartition(".")
    return stem.partition("@")[0], engine


def _safe(name: str) -> str:
    """A name that every file system takes, and that no other name becomes."""
    safe = _UNSAFE.sub("_", name).encode()[:_MOST_BYTES].decode(errors="ignore")
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()
    return safe if safe == name else f"{safe}-{digest[:8]}"
