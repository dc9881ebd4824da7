"""The process that runs cases under one condition, and prints what it saw of each."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypedDict

from gqt import Unsupported
from gqt.case import Case
from gqt.failure import Failure
from gqt.observation import Observation
from gqt.snapshot import Entry
from gqt.text import deep_nesting
from gqt_runner.execution import Runner, judge_case
from gqt_runner.verify.subjects import Subject, Subjects, own_failures, raised_failures


class Job(TypedDict):
    subjects: list[tuple[str, str, str]]
    """The path, name and engine of each."""
    cache: str
    one_core: bool
    search_path: list[str]


class Seen(TypedDict):
    """One run of one subject."""

    entries: dict[str, Entry]
    """A planner's document is as it was before `keep` and `graphs`, with the paths of `strip`."""
    verdict: list[tuple[int | None, str]]
    failures: list[str]
    skipped: str


def seen_of(
    observations: Mapping[str, Observation],
    failures: Sequence[Failure],
    shown: Sequence[Failure],
    skipped: str = "",
) -> Seen:
    verdict = [(one.at.line if one.at else None, str(one.cause)) for one in failures]
    return Seen(
        entries={key: one.entry() for key, one in observations.items()},
        verdict=[(None, "skipped")] if skipped else verdict,
        failures=list(map(str, shown)),
        skipped=skipped,
    )


def _observe(runner: Runner, case: Case, engine: str) -> Seen:
    try:
        with runner.open(case, engine) as run:
            judged = judge_case(run)
        observations, failures = judged.observations, judged.failures
    except Unsupported as error:
        return seen_of({}, [], [], error.cause)
    except Exception as error:
        observations, failures = {}, raised_failures(error, case)
    return seen_of(observations, failures, own_failures(case, failures))


def main(job: Job) -> None:
    # Whatever an engine prints must not get among the observations.
    out = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if job["one_core"]:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    sys.path[:] = job["search_path"]
    with closing(Runner(cache=Path(job["cache"]))) as runner, out, deep_nesting():
        subjects = Subjects(runner)
        for path, name, engine in job["subjects"]:
            case = subjects.case(Subject(Path(path), name, engine))
            print(json.dumps(_observe(runner, case, engine)), file=out, flush=True)


if __name__ == "__main__":
    main(json.load(sys.stdin))
