"""`gqt findings` and `gqt allow`. They read what the last run left, and need no database."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gqt import GqtError, Location
from gqt.errors import printable, suggest
from gqt.findings import Finding, GoldenFile
from gqt_runner.guard.evidence import Evidence, Tally
from gqt_runner.guard.store import (
    golden_engines,
    golden_path,
    read_golden,
    read_last_run,
    write_golden,
)
from gqt_runner.guard.wording import counted, failure_of, spelled
from gqt_runner.project import Project, project_root


class _Found(NamedTuple):
    engine: str
    finding: Finding
    evidence: Evidence
    golden: GoldenFile

    @property
    def known(self) -> bool:
        return self.finding in self.golden.known


def findings_text(*, as_json: bool) -> str:
    """By production's rows where those are known, then new ones first, then by kind and tests."""
    project = _project()
    tally = read_last_run(project)
    sized = any(
        one.rows is not None for of in tally.engines.values() for one in of.findings.values()
    )
    found = sorted(
        _found(project, tally),
        key=lambda one: (
            -tally.engines[one.engine].weight(one.finding) if sized else 0,
            one.known,
            one.finding.rank[0],
            -len(one.evidence.tests),
            one.finding.rank,
        ),
    )
    if as_json:
        return json.dumps({"findings": list(map(_as_json, found))}, indent=2)
    parts = []
    for one in found:
        failure = failure_of(one.finding, one.evidence, one.golden, project.root)
        engine = [f"on {one.engine}"] if len(tally.engines) > 1 else []
        parts.append(str(replace(failure, lines=[*engine, *failure.lines])))
    parts += [printable(f"the guard could not check: {error}") for error in sorted(tally.errors)]
    new = sum(not one.known for one in found)
    return "\n\n".join([*parts, f"{counted(len(found), 'finding')} in the last run, {new:,} new"])


def allow(id: str, reason: str) -> None:
    """On each engine on which the last run met it."""
    project = _project()
    if not reason.strip(". \t\n"):
        hint = f'say why it is meant: gqt allow {id} --reason "the table has ten rows"'
        raise GqtError("a finding is allowed only with a reason", hint=hint)
    found = _found(project, read_last_run(project))
    if not (chosen := [one for one in found if one.finding.id == id]):
        hint = "if CI found it, first run the test that it names, under the guard"
        others = suggest(id, (one.finding.id for one in found if not one.known))
        raise GqtError(f"the last run had no finding `{id}`", hint=f"{others}\n{hint}")
    for engine, finding, _, golden in chosen:
        known = {**golden.known, finding: reason.strip()}
        _rewrite(project, engine, replace(golden, known=known), f"allowed {finding}")


def disallow(id: str) -> None:
    project, ids = _project(), set()
    for engine in golden_engines(project):
        golden = read_golden(project, engine) or GoldenFile()
        ids |= {finding.id for finding in golden.known}
        if dropped := next((one for one in golden.known if one.id == id), None):
            known = {one: reason for one, reason in golden.known.items() if one != dropped}
            _rewrite(project, engine, replace(golden, known=known), f"removed {dropped}")
    if id not in ids:
        raise GqtError(f"no golden file has a finding `{id}`", hint=suggest(id, sorted(ids)))


def _project() -> Project:
    return Project(project_root(Path.cwd()))


def _found(project: Project, tally: Tally) -> list[_Found]:
    goldens = {engine: read_golden(project, engine) or GoldenFile() for engine in tally.engines}
    return [
        _Found(engine, finding, evidence, goldens[engine])
        for engine, of_engine in sorted(tally.engines.items())
        for finding, evidence in of_engine.findings.items()
    ]


def _as_json(found: _Found) -> dict[str, object]:
    finding, evidence, example = found.finding, found.evidence, found.evidence.example
    senders = dict.fromkeys([*example.senders, *sorted(evidence.senders)])
    return {
        "id": finding.id,
        "kind": finding.kind,
        "table": finding.table or None,
        "columns": list(example.columns),
        "known": found.known,
        "senders": list(map(spelled, senders)),
        "tests": sorted(evidence.tests),
        "fix": example.fix or None,
    }


def _rewrite(project: Project, engine: str, golden: GoldenFile, what: str) -> None:
    write_golden(project, engine, golden)
    print(printable(f"{Location(golden_path(project, engine))}: {what}"))
