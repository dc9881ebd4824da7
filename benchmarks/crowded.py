"""Cases that need half of their budget, under `-n 8` beside 8 busy processes.

python benchmarks/crowded.py [ENGINE...]

Twenty such cases must pass, and one that never ends must be stopped.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from gqt import Statement
from gqt_runner.execution import Runner, read_case

CASES = 20
BUSY = 8
ROWS = {"sqlite": 1_500_000, "duckdb": 60_000, "postgres": 2_000_000, "datafusion": 60_000}
COUNT = (
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < {}) "
    "SELECT max(n) AS n FROM r"
)


def write_case(path, engine, rows, budget):
    runner = f"--- runner\nengine: {engine}\nsnapshot: false\ntimeout_ms: {budget}\n"
    steps = f'--- query\n{COUNT.format(rows)}\n--- expect unordered\n{{"n": {rows}}}\n'
    path.write_text(f"{runner}--- schema\nCREATE TABLE t (a INT);\n{steps}")
    return path


def needed_ms(root, engine):
    """The CPU time of the query, in this process and in those that serve it."""
    case = read_case(write_case(root / "calibration", engine, ROWS[engine], 600_000))
    with closing(Runner()) as runner, runner.open(case, engine) as run:
        servers = psutil.Process().children(recursive=True)
        if engine == "postgres":
            backend = run.session.run(Statement("SELECT pg_backend_pid()")).rows[0][0]
            servers = [psutil.Process(backend)]

        def clock():
            return time.process_time() + sum(sum(one.cpu_times()[:2]) for one in servers)

        times = []
        for _ in range(3):
            before = clock()
            run.session.run(Statement(COUNT.format(ROWS[engine])))
            times.append(clock() - before)
    return round(statistics.median(times) * 1000)


def measure(root, engine):
    (root / "pyproject.toml").touch()
    needed = needed_ms(root, engine)
    for number in range(CASES):
        write_case(root / f"half{number}.gqt", engine, ROWS[engine], 2 * needed)
    write_case(root / "hung.gqt", engine, 10**15, 2 * needed)
    command = [sys.executable, "-m", "pytest", "-n", "8", "-rA", "--durations=0", "-vv"]
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(BUSY)]
    try:
        out = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout
    finally:
        for process in busy:
            process.kill()
            process.wait()
    passed = len(re.findall(r"(?m)^PASSED half", out))
    stopped = bool(re.search(r"hung.gqt:\d+: timed out", out))
    took = statistics.median(map(float, re.findall(r"(?m)^([\d.]+)s call +half", out)))
    print(
        f"{engine}: {passed} of {CASES} passed, needing {needed} ms of {2 * needed} ms and taking "
        f"{took * 1000 / needed:.1f} times as long on {os.cpu_count()} cores; "
        f"the hung case was {'stopped' if stopped else 'not stopped'}",
        flush=True,
    )
    return passed == CASES and stopped


def main():
    results = []
    for engine in sys.argv[1:] or ROWS:
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(Path(folder), engine))
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
