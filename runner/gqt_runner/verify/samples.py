"""Running the cases in new processes, and telling from the samples what made a value vary."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from gqt import Location
from gqt_runner.execution import Failure
from gqt_runner.verify.conditions import AS_THEY_ARE, HASH_SEED, REVERSE, Condition, Elsewhere
from gqt_runner.verify.report import Report, progress
from gqt_runner.verify.subjects import Subject, Subjects

BY_CHANCE = "from run to run, with nothing changed"
_AGAIN = "when it runs again in one process"
_ALONE = "without the other cases"
_TAIL_LINES = 15


@dataclass(frozen=True, slots=True)
class Sample:
    """One run of one case."""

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
        homes = [(self._subjects.root(one), one.path.parent) for one in self.samples]
        roots = (root if home.is_relative_to(root) else home for root, home in homes)
        return Elsewhere(roots, self._folder)

    def take(self, condition: Condition, subjects: list[Subject], *, control: bool = False) -> None:
        order = subjects[::-1] if condition.reverse else subjects
        runs = [(subject, number) for number in range(self._rounds) for subject in order]
        stage = "stable, looking for the cause" if control else f"stable, {condition.name}"
        waiting = iter(runs)
        with tempfile.TemporaryFile(dir=self._folder) as log:
            lines = self._observations(condition, [subject for subject, _ in runs], log)
            for line in progress(stage, lines, len(runs)):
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
        job = {
            "cases": [[str(place(one.path)), one.name, one.engine] for one in subjects],
            "cache": str(cache),
            "one_core": condition.one_core,
            "search_path": sys.path,
        }
        env = {
            **os.environ,
            **condition.env,
            "PYTHONHASHSEED": str(condition.seed),
            "PWD": str(cwd),
        }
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


def causes(samples: Sequence[Sample], values: Sequence[Hashable]) -> list[str]:
    """The conditions under which a value varied, given what it was in each sample.

    The first runs differ in their hash seeds as well as in their conditions. The controls repeat
    those seeds alone, and the first seed several times.
    """
    first: dict[tuple[Condition, int], Any] = {}
    controls: dict[tuple[int, int], Any] = {}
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
