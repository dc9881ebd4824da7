"""What the benchmarks share: running a process, taking turns, and printing a figure."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# Without cached bytecode, the time would be that of compiling.
_DROPPED = ("PYTHONDONTWRITEBYTECODE", "CI", "UPDATE_SNAPSHOTS", "PYTEST_ADDOPTS")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _DROPPED}
ENVIRONMENT["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

# syrupy is installed with pytest-gqt, so both sides load it. No other plugin is loaded.
PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "syrupy")
PYTEST_GQT = (*PYTEST, "-p", "gqt")

# A child's peak memory starts from its parent's, so the parent must be small.
_LAUNCHER = """
import os, sys, time
start, merged = time.perf_counter(), [(os.POSIX_SPAWN_DUP2, 1, 2)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=merged)
_, status, usage = os.wait4(child, 0)
print(status, time.perf_counter() - start, usage.ru_maxrss, file=sys.stderr)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = 0
    """The peak resident memory, if the work was a process."""
    result: object = None


@contextmanager
def project():
    with tempfile.TemporaryDirectory(prefix="gqt-bench-") as folder:
        write(Path(folder, "pyproject.toml"), "[tool.pytest.ini_options]\n")
        yield Path(folder)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def megabytes(maxrss):
    return maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def run(root, *command, says=(), fails=False):
    """A whole process, which must end as foreseen and print each of `says`."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *command]
    done = subprocess.run(launch, cwd=root, env=ENVIRONMENT, capture_output=True, check=True)
    output, (status, seconds, peak) = done.stdout.decode(), map(float, done.stderr.split())
    if bool(status) != fails or not all(fragment in output for fragment in says):
        ending = "failed" if fails else "passed"
        sys.exit(f"{output[-3000:]}\n{command} should have {ending} and said {says}")
    return Cost(seconds, megabytes(peak), output)


def record(root):
    """Write a project's snapshots, which also builds its fixtures."""
    return run(root, *PYTEST_GQT, "--snapshot-update")


def check(root, engine, cases):
    """A run in which this many cases pass against their snapshots."""
    summary = f"\n{engine}: {cases} checked, 0 written, 0 skipped, 0 orphaned\n"
    return run(root, *PYTEST_GQT, says=[summary, f"\n{cases} passed"])


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return Cost(time.perf_counter() - start, result=result)


def in_turns(rounds, *sides):
    """The median cost of each side. Turns alternate, so that a disturbance falls on all alike."""
    costs = [[] for _ in sides]
    for number in range(rounds):
        step_runs = list(zip(sides, costs, strict=True))
        for side, spent in reversed(step_runs) if number % 2 else step_runs:
            spent.append(side())
    return [
        Cost(
            statistics.median(cost.seconds for cost in spent),
            statistics.median(cost.megabytes for cost in spent),
            spent[-1].result,
        )
        for spent in costs
    ]


def report(work, figure, unit, *, most=None, least=None, detail=""):
    """One line: a figure, and its target if it has one."""
    target = ""
    if most or least:
        met = figure <= most if most else figure >= least
        target = f"{'at most' if most else 'at least'} {most or least}: "
        target += "met" if met else "MISSED"
    shown = f"{figure:,.0f}" if figure >= 100 else f"{figure:.2f}"
    print(f"{work:<52}{shown:>7} {unit:<6} {target:<22}{detail}".rstrip(), flush=True)


def report_ratio(work, ours, theirs, *, most=None):
    detail = f"{ours.seconds:.3f} s against {theirs.seconds:.3f} s"
    report(work, ours.seconds / theirs.seconds, "times", most=most, detail=detail)
