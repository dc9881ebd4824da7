"""The guard's files: the golden ones, and what the last run found."""

import json
from pathlib import Path

from gqt import GqtError, Location
from gqt.findings import GoldenFile, engine_of_golden, golden_name, parse_golden
from gqt.text import read_text
from gqt_runner.guard.evidence import Tally
from gqt_runner.project import Project, write_atomically

_LAST_RUN = "findings.json"
_FORMAT = 1


def golden_path(project: Project, engine: str) -> Path:
    return project.root / golden_name(engine)


def golden_engines(project: Project) -> list[str]:
    names = (path.name for path in project.root.glob(golden_name("*")))
    return sorted(filter(None, map(engine_of_golden, names)))


def read_golden(project: Project, engine: str) -> GoldenFile | None:
    path = golden_path(project, engine)
    return parse_golden(read_text(path), path) if path.exists() else None


def write_golden(project: Project, engine: str, golden: GoldenFile) -> None:
    write_atomically(golden_path(project, engine), golden.text().encode())


def write_last_run(project: Project, tally: Tally) -> None:
    document = {"format": _FORMAT, **tally.as_data()}
    write_atomically(project.make_state() / _LAST_RUN, json.dumps(document).encode())


def read_last_run(project: Project) -> Tally:
    path, tally = project.state / _LAST_RUN, Tally()
    if not path.exists():
        off = "`gqt init --guard` turns it on, and `gqt update` then records today's findings"
        hint = "run `pytest` first" if project.config.guard else off
        raise GqtError("the guard has not run here", hint=hint)
    try:
        document = json.loads(read_text(path))
        if document["format"] != _FORMAT:
            raise ValueError
        tally.add_data(document)
    except (ValueError, LookupError, TypeError):
        hint = "run the tests under the guard again"
        raise GqtError("cannot read what the last run found", Location(path), hint) from None
    return tally
