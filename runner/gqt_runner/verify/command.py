"""Running the checks that were asked for, and giving the exit code."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from gqt import GqtError
from gqt_runner.execution import Runner
from gqt_runner.project import check_engine
from gqt_runner.verify.indexes import check_indexes
from gqt_runner.verify.plans import check_plans
from gqt_runner.verify.report import CHECKS, Report
from gqt_runner.verify.stable import check_stable
from gqt_runner.verify.subjects import Subjects


def verify_paths(
    paths: list[Path], asked: Sequence[str], engines: str | None, rounds: int, most_plans: int
) -> int:
    """With no check in `asked`, all of them run."""
    names = None if engines is None else [name.strip() for name in engines.split(",")]
    for name in names or ():
        check_engine(name, None)
    report = Report(asked or CHECKS)
    with tempfile.TemporaryDirectory(prefix="gqt-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve()
        with closing(Runner(cache=folder / "cache")) as runner:
            subjects = Subjects(runner)
            if not subjects.find(paths, names, report):
                raise GqtError("there is no .gqt file or corpus in " + ", ".join(map(str, paths)))
            if "indexes" in report.checks:
                check_indexes(subjects, report)
            if "plans" in report.checks:
                check_plans(subjects, report, most_plans)
        if "stable" in report.checks:
            check_stable(subjects, report, rounds, folder)
    return report.close(each_must_check=bool(asked))
