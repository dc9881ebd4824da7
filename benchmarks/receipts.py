"""What a receipt adds to a run of 10,000 checks.

Whole runs vary by more than the target, so the CPU time within the plugin is measured as well.
"""

import json
import subprocess

from joins import write_cases
from measuring import PYTEST_GQT, in_turns, project, record, report, report_ratio, run, write

# Times each hook of the writer, and importing it, against the rest of the same process.
_STOPWATCH = """
import functools, os, time
import gqt_runner.pytest_glue

def clock():
    # Git's time counts too.
    return time.process_time() + sum(os.times()[2:4])

start = clock()
from gqt_runner.receipts import ReceiptWriter
spent = clock() - start

def timed(hook):
    @functools.wraps(hook)
    def call(*arguments):
        global spent
        start = clock()
        hook(*arguments)
        spent += clock() - start
    return call

for name, hook in list(vars(ReceiptWriter).items()):
    if name.startswith("pytest_"):
        setattr(ReceiptWriter, name, timed(hook))

def pytest_unconfigure():
    print("share of the receipt:", spent / (clock() - spent))
"""


def compare(files, queries_each, rounds):
    with project() as root:
        write_cases(root, files, queries_each)
        write(root / "stopwatch.py", _STOPWATCH)
        record(root)
        for words in (["init", "-q"], ["add", "."]):
            subprocess.run(["git", *words], cwd=root, check=True)
        passed, option = [f"\n{files} passed"], "--gqt-receipt=.gqt/receipt.json"
        ours, plain = in_turns(
            rounds,
            lambda: run(root, *PYTEST_GQT, "-p", "stopwatch", option, says=passed),
            lambda: run(root, *PYTEST_GQT, says=passed),
        )
        receipt = json.loads((root / ".gqt/receipt.json").read_bytes())
        assert list(receipt["snapshots"].values()) == ["checked"] * files
    name = f"{files * queries_each:,} queries in {files:,} files"
    report_ratio(f"{name}, to no receipt", ours, plain)
    share = float(ours.result.rpartition("share of the receipt:")[2])
    report(f"{name}, CPU in the receipt", 100 * share, "%", most=3)


if __name__ == "__main__":
    compare(1_000, 10, rounds=3)
