"""Running the cases in new processes, and telling from the samples what made a value vary."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import IO, TYPE_CHECKING

from gqt import Location
from gqt.failure import Failure
from gqt_runner.progress import counted
from gqt_runner.verify.conditions import AS_THEY_ARE, HASH_SEED, REVERSE, Condition, Elsewhere
from gqt_runner.verify.report import Report
from gqt_runner.verify.subjects import Subject, Subjects

if TYPE_CHECKING:
    from gqt_runner.verify.observer import Job
    from gqt_runner.verify.pytest_observer import TestJob

BY_CHANCE = "from run to run, with nothing changed"
_AGAIN = "when it runs again in one process"
_ALONE = "without the other cases"
_TAIL_LINES = 15


@dataclass(frozen=True, slots=True)
class Sample:
    """One run of one case or test."""

    condition: Condition
    round: int
    control: bool
    """Whether it is among the later runs, of only the cases that varied and with no condition."""
    text: str
    """What the observer printed."""


class Sampler:
    def __init__(self, subjects: Subjects, report: Report, rounds: int, folder: Path) -> None:
        self._subjects, self._report, self._rounds, self._folder = subjects, report, rounds, folder
        self.samples: dict[Subject, list[Sample]] = {subject: [] for subject in subjects.all}

    @cached_property
    def _elsewhere(self) -> Elsewhere:
        paths = {*(one.path for one in self._subjects.all), *self._subjects.modules}
        homes = ((self._subjects.runner.project(path.parent).root, path.parent) for path in paths)
        roots = (root if home.is_relative_to(root) else home for root, home in homes)
        return Elsewhere(roots, self._folder)

    def take(self, condition: Condition, suspects: list[Subject] | None = None) -> None:
        """Run everything under the condition or, as a control, only the suspects."""
        control = suspects is not None
        if cases := [one for one in suspects or self._subjects.all if one.engine]:
            self._take_cases(condition, cases, control)
        tests = [one for one in suspects or () if not one.engine]
        modules = sorted({one.path for one in tests}) if control else self._subjects.modules
        by_project = defaultdict(list)
        for module in modules:
            by_project[self._subjects.runner.project(module.parent).root].append(module)
        runs = [(root, number) for root in by_project for number in range(self._rounds)]
        stage = f"running the Python tests {condition.name}"
        for root, number in runs if control or not runs else counted(stage, runs, len(runs)):
            for subject, text in self._of_tests(condition, root, by_project[root], tests):
                sample = Sample(condition, number, control, sys.intern(text))
                self.samples.setdefault(subject, []).append(sample)

    def _of_tests(
        self, condition: Condition, root: Path, modules: list[Path], only: list[Subject]
    ) -> Iterator[tuple[Subject, str]]:
        """pytest runs a test once in a process, so each round has its own."""
        job_file, out = self._folder / "job.json", self._folder / "seen.jsonl"
        job: TestJob = {
            "tests": [(os.path.relpath(one.path, root), one.name) for one in only],
            "engines": self._subjects.engines,
            "one_core": condition.one_core,
            "reverse": condition.reverse,
            "out": str(out),
        }
        job_file.write_text(json.dumps(job))
        out.write_text("")
        cwd = self._elsewhere.of(root) if condition.moved else root
        command = [sys.executable, "-m", "pytest", "-p", f"{__package__}.pytest_observer"]
        command += ["--gqt-no-snapshots", "--maxfail=0", "-o", f"cache_dir={self._folder}/pytest"]
        command += ["-n0"] if find_spec("xdist") else []
        command += [os.path.relpath(module, root) for module in modules]
        env = _environment(condition, cwd) | {"GQT_VERIFY_JOB": str(job_file)}
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, errors="replace")
        # The others are for all passed, some failed, and none was found.
        if done.returncode not in (0, 1, 5):
            tail = (done.stdout + done.stderr).splitlines()[-_TAIL_LINES:]
            title = f"pytest ended with status {done.returncode} {condition.name}"
            self._report.fault(Failure(Location(modules[0]), title, tail))
        for module, name, line, text in map(json.loads, out.read_text().splitlines()):
            yield Subject(root / module, name, "", line), text

    def _take_cases(self, condition: Condition, subjects: list[Subject], control: bool) -> None:
        order = subjects[::-1] if condition.reverse else subjects
        runs = [(subject, number) for number in range(self._rounds) for subject in order]
        stage = f"running the cases {condition.name}"
        waiting = iter(runs)
        with tempfile.TemporaryFile(dir=self._folder) as log:
            lines = self._observations(condition, [subject for subject, _ in runs], log)
            for line in lines if control else counted(stage, lines, len(runs)):
                subject, number = next(waiting)
                # Most samples of a case are equal, and so are held once.
                self.samples[subject].append(Sample(condition, number, control, sys.intern(line)))
            if unfinished := next(waiting, None):
                log.seek(0)
                tail = log.read().decode(errors="replace").splitlines()[-_TAIL_LINES:]
                title = f"the process died in {unfinished[0].name} on {unfinished[0].engine}"
                self._report.fault(Failure(Location(unfinished[0].path), title, tail))
                why = f"the process that ran the cases {condition.name} died"
                for subject, _ in (unfinished, *waiting):
                    self._report.unchecked("stable", why, subject)

    def _observations(
        self, condition: Condition, subjects: list[Subject], log: IO[bytes]
    ) -> Iterator[str]:
        place: Callable[[Path], Path] = self._elsewhere.of if condition.moved else Path
        cache = self._folder / ("rebuilt-elsewhere" if condition.moved else "rebuilt")
        cwd = place(Path.cwd())
        if condition.moved and cwd == Path.cwd():
            cwd = place(subjects[0].path.parent)
        job: Job = {
            "subjects": [(str(place(one.path)), one.name, one.engine) for one in subjects],
            "cache": str(cache),
            "one_core": condition.one_core,
            "search_path": sys.path,
        }
        env = _environment(condition, cwd)
        command = [sys.executable, "-P", "-m", "gqt_runner.verify.observer"]
        with subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
        ) as process:
            assert process.stdin
            assert process.stdout
            with process.stdin:
                process.stdin.write(json.dumps(job).encode())
            yield from (line.decode() for line in process.stdout if line.endswith(b"\n"))
        shutil.rmtree(cache, ignore_errors=True)


def _environment(condition: Condition, cwd: Path) -> dict[str, str]:
    return {**os.environ, **condition.env, "PYTHONHASHSEED": str(condition.seed), "PWD": str(cwd)}


def causes(samples: Sequence[Sample], values: Sequence[Hashable]) -> list[str]:
    """The conditions under which a value varied, given what it was in each sample.

    The first runs differ in their hash seeds as well as in their conditions. The controls repeat
    those seeds alone, and the first seed several times.
    """
    first: dict[tuple[Condition, int], Hashable] = {}
    controls: dict[tuple[int, int], Hashable] = {}
    for sample, value in zip(samples, values, strict=True):
        if not sample.control:
            first[sample.condition, sample.round] = value
        elif controls.setdefault((sample.condition.seed, sample.round), value) != value:
            return [BY_CHANCE]
    found = []
    for (condition, number), value in first.items():
        usual = first.get((AS_THEY_ARE, number), value)
        control = controls.get((AS_THEY_ARE.seed, number), usual)
        if value != usual:
            by_seed = control != controls.get((condition.seed, number), control) == value
            found.append(HASH_SEED if by_seed else condition.name)
        if usual != control:
            found.append(_ALONE)
        if usual != first.get((AS_THEY_ARE, 0), usual):
            found.append(_AGAIN)
    # One cause, state that outlives a case, gives all three.
    if REVERSE in found:
        found = [name for name in found if name not in (_ALONE, _AGAIN)]
    return list(dict.fromkeys(found)) or [HASH_SEED]
