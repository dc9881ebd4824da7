"""The golden file: JSON with one finding on each line, so that it reads and merges well."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gqt.errors import GqtError, Location
from gqt.findings._model import Finding, Kind

_FORMAT = 1
_NAME = re.compile(r"gqt-guard\.([\w-]+)\.json")
_MEND = "mend it, or restore it from git"


def golden_name(engine: str) -> str:
    return f"gqt-guard.{engine}.json"


def engine_of_golden(name: str) -> str | None:
    """None if no golden file has this name."""
    found = _NAME.fullmatch(name)
    return found[1] if found else None


@dataclass(frozen=True, slots=True)
class GoldenFile:
    known: Mapping[Finding, str] = field(default_factory=dict)
    """Each with the reason for which it was allowed. Those of the first recording have none."""
    indexed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By table, the columns that began an index. It allows nothing, and only explains a finding."""

    def text(self) -> str:
        findings = (_line(one, self.known[one]) for one in sorted(self.known, key=lambda f: f.rank))
        indexed = (f"{_json(name)}: {_json(keys)}" for name, keys in sorted(self.indexed.items()))
        return (
            f'{{\n  "format": {_FORMAT},\n'
            f'  "findings": [{_lines(findings)}],\n  "indexed": {{{_lines(indexed)}}}\n}}\n'
        )


def parse_golden(text: str, path: Path) -> GoldenFile:
    try:
        document = json.loads(text)
        if document["format"] != _FORMAT:
            cause = f"this golden file has format {document['format']}, and we read {_FORMAT}"
            raise GqtError(cause, Location(path), "upgrade pytest-gqt")
        known = {_finding(one): str(one.get("reason", "")) for one in document["findings"]}
        indexed = {table: list(keys) for table, keys in document.get("indexed", {}).items()}
    except json.JSONDecodeError as error:
        at = Location(path, error.lineno)
        raise GqtError(f"not valid JSON: {error.msg}", at, _MEND) from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        what = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise GqtError(f"not a golden file of the guard: {what}", Location(path), _MEND) from None
    return GoldenFile(known, indexed)


def _finding(stored: Mapping[str, str]) -> Finding:
    """Its `id` is there to be read and searched for. What it stands for is the other fields."""
    table, sender, error = (str(stored.get(key, "")) for key in ("table", "in", "error"))
    return Finding(
        Kind(stored["kind"]), table, tuple(map(str, stored.get("by", ()))), sender, error
    )


def _line(finding: Finding, reason: str) -> str:
    fields = {
        "id": finding.id,
        "kind": finding.kind,
        "table": finding.table,
        "by": finding.by,
        "in": finding.sender,
        "error": finding.error,
        "reason": reason,
    }
    return _json({key: value for key, value in fields.items() if value})


def _lines(items: Iterable[str]) -> str:
    text = ",".join(f"\n    {item}" for item in items)
    return text and text + "\n  "


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
