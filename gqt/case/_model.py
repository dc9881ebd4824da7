"""A parsed case, and its steps as they run once loops are unrolled."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Protocol

from gqt.case._options import Options
from gqt.claims import Claim
from gqt.engine import Batches
from gqt.errors import GqtError, Location
from gqt.text import Source, parse_json

_GQ_NAME = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/|\bquery\s+(\w+)\s*\(', re.DOTALL)
_GQ_START = re.compile(r"\s*(?://|/\*|query\b|set\b|reset\b)")


@dataclass(frozen=True, slots=True)
class Expect:
    """An `--- expect` section."""

    at: Location
    argument: str
    body: Source


@dataclass(slots=True)
class Step:
    kind: Literal["query", "mutate", "load", "restart"]
    at: Location
    body: Source
    name: str | None = None
    saved: str | None = None
    """The file of a saved plan, relative to the case."""
    params: Source | Mapping[str, object] | None = None
    batches: Batches = ()
    mode: Literal["insert", "upsert", "replace"] = "insert"
    expects: dict[str, Expect] = field(default_factory=dict)
    """By kind: `rows`, `shape`, `snapshot`, `ok`, `affected` or `error`."""
    claims: list[Claim] = field(default_factory=list)
    sent: str | None = None
    """What the engine is given in place of the body: a corpus's `input`, filled in."""

    @property
    def label(self) -> str:
        """The step's name, else its GQ name, else a hash of its text."""
        if self.name:
            return self.name
        text = self.saved or self.body.text
        if _GQ_START.match(text) and (names := list(filter(None, _GQ_NAME.findall(text)))):
            return str(names[-1])
        return "q_" + hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:8]


@dataclass(slots=True)
class Loop:
    at: Location
    variable: str
    values: list[str]
    steps: list[Step] = field(default_factory=list)


@dataclass(slots=True)
class StepRun:
    """One run of a step."""

    step: Step
    key: str
    """The name of its entry in the snapshot."""
    loop: tuple[str, str] | None = None
    """The loop's variable and its value."""

    def filled(self, source: Source) -> Source:
        if self.loop is None:
            return source
        variable, value = self.loop
        return Source(source.text.replace(f"${{{variable}}}", value), source.at)

    def params(self) -> Mapping[str, object]:
        given = self.step.params
        if not isinstance(given, Source):
            return given or {}
        values = parse_json(self.filled(given).text, given.at, "params are not valid JSON")
        if values is not None and not isinstance(values, dict):
            raise GqtError("params rejected: they must be one JSON object", given.at)
        return values or {}


class DocumentRules(Protocol):
    """What a corpus does to a plan that is a planner's own JSON."""

    sections: Mapping[str, Sequence[str]]
    matched: set[str]
    finished: bool

    def stripped(self, printed: object) -> Any: ...

    def kept(self, stripped: object) -> object: ...


@lru_cache(maxsize=1)
def _parent_of(path: Path) -> Path:
    """Each `path.parent` is a new path, which is slow to make and to look things up by."""
    return path.parent


@dataclass(slots=True)
class Case:
    path: Path
    options: Options
    traversal: Literal["auto", "indexed", "csr"] | None = None
    fixture: Source | None = None
    """The name of its fixture."""
    schema: Source | None = None
    seed: Batches | None = None
    seed_key: str = ""
    """The seed as written, for the fixture's cache key."""
    setup: Source | None = None
    items: list[Step | Loop] = field(default_factory=list)
    skip: str | None = None
    """Why it cannot run here."""
    files: list[Path] = field(default_factory=list)
    """The files besides `path` that hold its queries."""
    rules: DocumentRules | None = None

    @property
    def folder(self) -> Path:
        return _parent_of(self.path)

    @property
    def steps(self) -> list[Step]:
        return [
            s for item in self.items for s in (item.steps if isinstance(item, Loop) else [item])
        ]

    @property
    def writes(self) -> bool:
        return any(step.kind in ("mutate", "load") for step in self.steps)

    @property
    def indexes(self) -> bool:
        """Whether a graph's indexes are built."""
        if self.options.indexes is not None:
            return self.options.indexes
        if not self.options.environments:
            return True
        searches = r"\b(?:nearest|bm25|rrf|match_terms|search|fuzzy|match_text)\s*\("
        return bool(self.traversal) or any(re.search(searches, s.body.text) for s in self.steps)

    def step_runs(self) -> Iterator[StepRun]:
        seen: dict[str, int] = {}
        for step, loop in self._unrolled():
            key = f"{step.label}[{loop[1]}]" if loop else step.label
            seen[key] = seen.get(key, 0) + 1
            yield StepRun(step, key if seen[key] == 1 else f"{key}#{seen[key]}", loop)

    def _unrolled(self) -> Iterator[tuple[Step, tuple[str, str] | None]]:
        for item in self.items:
            if isinstance(item, Loop):
                yield from ((s, (item.variable, v)) for v in item.values for s in item.steps)
            else:
                yield item, None
