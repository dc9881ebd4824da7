"""Suites of SQLite queries, against pytest with syrupy, with as many to an item on each side."""

import json

from joins import write_cases, write_test
from measuring import PYTEST, check, in_turns, project, record, report, report_ratio, run


def compare(files, queries_each, rounds, most=None, unlike=False):
    queries = files * queries_each
    with project() as cases, project() as test:
        write_cases(cases, files, queries_each, unlike)
        record(cases)
        kept = (json.loads(path.read_bytes()) for path in cases.glob("snapshots/*/*.json"))
        assert sum(len(snapshot["queries"]) for snapshot in kept) == queries
        write_test(test, files, queries_each, unlike)
        run(test, *PYTEST, "--snapshot-update")
        passed = [f"\n{files} snapshots passed", f"\n{files} passed"]
        ours, theirs = in_turns(
            rounds, lambda: check(cases, "sqlite", files), lambda: run(test, *PYTEST, says=passed)
        )
    work = f"{queries:,} {'unlike ' if unlike else ''}queries in {files:,} files, to syrupy"
    report_ratio(work, ours, theirs, most=most)
    return ours


if __name__ == "__main__":
    large = compare(1_000, 10, rounds=21, most=1.4)
    report("10,000 queries, peak memory", large.megabytes, "MB", most=300)
    compare(1_000, 10, rounds=5, unlike=True)
    compare(2_000, 1, rounds=5, most=1.2)
