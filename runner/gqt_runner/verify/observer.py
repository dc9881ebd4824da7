"""The process that runs cases under one condition, and prints what it saw of each."""

import json
import os
import sys
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gqt import Result, Statement, Unsupported
from gqt.case import Case, StepRun
from gqt.text import deep_nesting
from gqt_runner.execution import Failure, OpenCase, Runner, judge_case, kept_of
from gqt_runner.verify.subjects import Subject, Subjects, own_failures, raised_failures


@dataclass(frozen=True, slots=True)
class _Recording(OpenCase):
    """Keeps the plan of a step that fails too, which a snapshot would not."""

    entries: dict[str, Any] = field(default_factory=dict)

    def perform(self, step_run: StepRun, statement: Statement) -> Result:
        result = OpenCase.perform(self, step_run, statement)
        if result.plan and result.plan.opaque:
            # Before `keep` and `graphs`, so that its paths are those that `strip` sees.
            self.entries[step_run.key] = {"document": deepcopy(result.plan.document)}
        elif result.plan and statement.explain:
            self.entries[step_run.key] = kept_of(self, step_run, statement, result)
        return result


def _observe(runner: Runner, case: Case, engine: str) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    failures: list[Failure] = []
    try:
        with runner.open(case, engine) as run:
            recording = _Recording(case, run.started, run.session, run.deadline, entries=entries)
            failures = judge_case(recording).failures
    except Unsupported as error:
        return {"entries": {}, "verdict": ["skipped"], "failures": [], "skipped": error.cause}
    except Exception as error:
        failures = raised_failures(error, case)
    return {
        "entries": entries,
        "verdict": [[one.at and one.at.line, one.cause] for one in failures],
        "failures": list(map(str, own_failures(case, failures))),
        "skipped": "",
    }


def main(job: dict[str, Any]) -> None:
    # Whatever an engine prints must not get among the observations.
    out = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if job["one_core"]:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    sys.path[:] = job["search_path"]
    with closing(Runner(cache=Path(job["cache"]))) as runner, out, deep_nesting():
        subjects = Subjects(runner)
        for path, name, engine in job["cases"]:
            case = subjects.case(Subject(Path(path), name, engine))
            print(json.dumps(_observe(runner, case, engine)), file=out, flush=True)


if __name__ == "__main__":
    main(json.load(sys.stdin))
