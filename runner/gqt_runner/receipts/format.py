"""The receipt's file. Its paths are relative to the top of the checkout."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from gqt import GqtError, Location
from gqt.text import Source, parse_json, read_text, validate

FORMAT = 1

CHECKED = "checked"
"""The status of a case or test that was judged and passed. Any other says why it was not."""
NOT_RUN = "it was collected but not run"
SKIPPED = "it was skipped"


class HeldClaim(TypedDict):
    """A claim that held in a Python test, and the call of `check` that made it."""

    claim: str
    engine: str
    file: str
    line: int


@dataclass
class Receipt:
    updated: bool = False
    """Whether the run was allowed to rewrite what it checked."""
    selection: dict[str, list[str]] = field(default_factory=dict)
    """What told pytest where to look and what to leave out. It only explains."""
    files: dict[str, str] = field(default_factory=dict)
    """Git's id for the contents of each file, as the run began."""
    untracked: list[str] = field(default_factory=list)
    cases: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each file, the status of each `<name>.<engine>`."""
    tests: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each module, the status of each test that was collected."""
    uncollected: dict[str, str] = field(default_factory=dict)
    """Why a module or folder that pytest did reach gave no tests."""
    claims: dict[str, list[HeldClaim]] = field(default_factory=dict)
    """By `<module>::<test>`."""
    snapshots: dict[str, str] = field(default_factory=dict)
    """The status of each that was compared."""
    guard: dict[str, bool] | None = None
    """Whether each of the guard's files held. None if the guard was off."""

    def dumps(self) -> str:
        return json.dumps({"format": FORMAT, **vars(self)}, sort_keys=True) + "\n"


def read_receipt(path: Path) -> Receipt:
    if not path.is_file():
        hint = "pytest writes none if it is stopped, or never loads our plugin"
        raise GqtError("there is no such receipt", Location(path), hint)
    text, at = read_text(path), Location(path, 1)
    document = parse_json(text, at)
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise GqtError(f"this receipt has format {version}", at, "upgrade pytest-gqt")
    validate(document, "receipt.schema.json", "receipt", Source(text, at))
    return Receipt(**{key: value for key, value in document.items() if key != "format"})
