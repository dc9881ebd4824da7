"""The snapshot format: reading it, and writing it so that a pull request shows it well."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from gqt.errors import GqtError, Location
from gqt.plan import ShortPlan
from gqt.text import Source, deep_nesting, parse_json

FORMAT = 2

_WIDTH = 100
_MOST_INDENT = 80
_HIDDEN = re.compile(r"[\x7f-\xa0\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class StoredWork(TypedDict, total=False):
    """A count in one of two units."""

    rows: int
    steps: int
    tables: Mapping[str, int]
    """How many rows each table held. It is never compared."""


class StoredAtSize(TypedDict, total=False):
    """Of a plan that was made from statistics."""

    cost: float
    tables: Mapping[str, int]
    scaled: bool


class Entry(ShortPlan, total=False):
    """What is kept of one query. `snapshot.schema.json` describes its keys."""

    query: str | list[str]
    params: Mapping[str, object]
    count: int
    work: StoredWork
    at_size: StoredAtSize
    error: str
    rows: Sequence[object]
    document: object
    """A planner's own JSON, in place of a plan in our model."""


class RecordedClaim(TypedDict):
    """A claim that a Python test made."""

    times: int
    """Of how many different captures or statements."""
    probes: list[str]
    """The columns that those probed, as `table.column`. Compared only across a rename."""


class ForeignFile(GqtError):
    """A file that is whole, but is not a snapshot that this version may replace."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    engine: str
    engine_version: str
    queries: dict[str, Entry]
    format: int = FORMAT
    claims: Mapping[str, RecordedClaim] = field(default_factory=dict)

    def dumps(self) -> str:
        lines: list[str] = []
        with deep_nesting():
            _add_lines(lines, self._document(), "", "", "", always_open=3)
        text = "\n".join(lines)
        return _HIDDEN.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"

    def is_spelled_by(self, text: str) -> bool:
        """A quick test, for a passing case: a text that fails it may still mean the same."""
        joined = "".join(map(str.lstrip, text.replace(",\n", ", \n").split("\n")))
        return joined == _encode(self._document())

    def _document(self) -> dict[str, object]:
        return {
            "format": self.format,
            "engine": self.engine,
            "engine_version": self.engine_version,
            **({"claims": dict(sorted(self.claims.items()))} if self.claims else {}),
            "queries": dict(sorted(self.queries.items())),
        }


def parse_snapshot(text: str, path: Path, *, validate: bool = True) -> Snapshot:
    """Without `validate`, which is slow, only the outermost level is checked."""
    at = Location(path, 1)
    with deep_nesting():
        document = parse_json(text, at)
    if not isinstance(document, dict) or len(document.keys() & {"format", "engine", "queries"}) < 2:
        raise ForeignFile("this file is not a pytest-gqt snapshot", at, "move it out of the way")
    version = document.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise ForeignFile(f"this snapshot has format {version}", at, "upgrade pytest-gqt")
    sound = (
        version in (1, FORMAT)
        and "engine" in document
        and isinstance(document.get("queries"), dict)
    )
    if validate or not sound:
        from gqt.text import validate as check

        check(document, "snapshot.schema.json", "snapshot", Source(text, at))
    engine_version, claims = document.get("engine_version", ""), document.get("claims", {})
    return Snapshot(
        document["engine"], engine_version, document["queries"], document["format"], claims
    )


def _add_lines(
    lines: list[str], value: object, indent: str, key: str, comma: str, always_open: int = 0
) -> None:
    """A value on one line if it fits there, and else with each member on its own."""
    if isinstance(value, (dict, list)) and value:
        room = _WIDTH - len(key) - min(len(indent), _WIDTH // 5)
        if always_open or key == '"query": ' or _room_left(value, room) < 0:
            inner = indent + "  " if len(indent) < _MOST_INDENT else indent
            is_object = isinstance(value, dict)
            members = value.items() if isinstance(value, dict) else ((None, v) for v in value)
            lines.append(f"{indent}{key}{'{' if is_object else '['}")
            for number, (name, member) in enumerate(members, 1):
                label = f"{_encode(name)}: " if is_object else ""
                end = "," if number < len(value) else ""
                _add_lines(lines, member, inner, label, end, max(always_open - 1, 0))
            lines.append(f"{indent}{'}' if is_object else ']'}{comma}")
            return
    lines.append(f"{indent}{key}{_encode(value)}{comma}")


def _room_left(value: object, room: int) -> int:
    """Stops counting once the room is used up, so that a large value is not measured whole."""
    if not isinstance(value, (dict, list)):
        return room - len(str(value)) - 4
    if isinstance(value, dict) and "inputs" in value:
        return -1
    for item in value:
        if room < 0:
            break
        room = _room_left(item, room - 1)
        if isinstance(value, dict):
            room = _room_left(value[item], room)
    return room
