"""What a case or a Python test has observed, and the snapshot that is made of it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from gqt import Location
from gqt.case import Case
from gqt.observation import Observation
from gqt.snapshot import RecordedClaim, Snapshot
from gqt_runner.project import Project
from gqt_runner.snapshots.pending import Origin


@dataclass(frozen=True, slots=True)
class Observed:
    """All that one snapshot is made from."""

    source: Origin
    engine: str
    engine_version: str
    observations: Mapping[str, Observation]
    """By the keys of their entries."""
    at: Location
    """Where a failure is shown that is of no one step."""
    namesakes: Callable[[], Iterable[Path]] = tuple
    """Other snapshots, whose paths may differ from this one's only in letter case."""
    claims: Mapping[str, RecordedClaim] | None = None
    """Those that a Python test has made, if its project records them."""
    unfinished: bool = False
    """Whether the test may make more claims, so that the stored ones stand for now."""

    def snapshot(self) -> Snapshot:
        entries = {key: seen.entry() for key, seen in self.observations.items()}
        for entry in entries.values():
            if self.source.rules and "document" in entry:
                entry["document"] = self.source.rules.kept(entry["document"])
        return Snapshot(self.engine, self.engine_version, entries, claims=self.claims or {})

    def inputs(self, project: Project) -> list[Path]:
        """Besides its source, the files whose edit makes a pending snapshot stale, and fixtures."""
        home = self.source.path.parent
        if isinstance(self.source, Case):
            named = self.source.fixture
            return [project.suite(home).fixtures / named.text] if named else []
        senders = (one for seen in self.observations.values() for one in seen.senders)
        files = {sender.lines[-1].path for sender in senders if sender.lines}
        files |= {folder / "conftest.py" for folder in (home, *home.parents)}
        ours = (file for file in files if file.is_relative_to(project.root))
        return sorted(file for file in ours if "site-packages" not in file.parts)
