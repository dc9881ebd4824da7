"""`pytest --gqt-report`: a run's failures as a page and, on GitHub, annotations and a summary."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from gqt import GqtError, Location
from gqt.changes import Difference
from gqt.errors import printable
from gqt.failure import Failure
from gqt_runner.project import Project, project_root, write_atomically
from gqt_runner.pytest_glue.outcome import failures_of_report, outcome_of
from gqt_runner.pytest_glue.summary import SummaryLine
from gqt_runner.review import (
    FileTree,
    Pending,
    ReviewItem,
    annotations,
    as_html,
    as_markdown,
    committed,
    grouped,
    one_line,
    repository,
    write_summary,
)
from gqt_runner.snapshots import pending_path

_ADVICE = (
    "If a changed plan is meant, download this run's artifact and give it to `gqt accept`, "
    "or run `gqt update`. Neither mends a failed claim."
)


def write_report(
    session: pytest.Session, reports: Sequence[pytest.TestReport], summary: Sequence[SummaryLine]
) -> list[SummaryLine]:
    """Gives more lines for the summary, among them GitHub's workflow commands."""
    config = session.config
    tree = FileTree(repository(config.rootpath))
    path = config.invocation_params.dir / config.getoption("gqt_report")
    items = [item for report in reports if report.failed for item in _items(tree, config, report)]
    items += [_item(tree, Failure(None, text)) for text, fails in summary if fails]
    if session.exitstatus != pytest.ExitCode.OK and not items:
        text = f"pytest ended with status {session.exitstatus:d}: its output says why"
        items.append(_item(tree, Failure(None, text)))
    # Under xdist the reports come in any order.
    groups = grouped(sorted(items, key=lambda item: (item.name, item.line)))
    ordered = [item for group in groups for item in group.items]
    try:
        write_atomically(path, as_html(groups, "This run, against its snapshots").encode())
        if groups:
            write_summary(f"## The run failed\n\n{_ADVICE}\n\n{as_markdown(groups)}")
    except GqtError as error:
        return [(printable(str(error)), True)]
    commands = annotations(ordered, tree, "Query plan check failed")
    return [(text, False) for text in (one_line(f"report: {Location(path)}"), *commands)]


def _items(
    tree: FileTree, config: pytest.Config, report: pytest.TestReport
) -> Iterator[ReviewItem]:
    source = tree.relative(Path(os.path.normpath(config.rootpath / report.location[0])))
    outcome = outcome_of(report)
    checks = outcome["checks"] if outcome else []
    differing = [Path(one["snapshot"]) for one in checks if one["differs"] and one["snapshot"]]
    changes = [item for snapshot in differing for item in _changes(tree, source, snapshot)]
    engines = (outcome and outcome.get("engines")) or [check["engine"] for check in checks]
    test = Location(tree.root / source, (report.location[1] or 0) + 1)
    yield from changes
    for failure in failures_of_report(report, test):
        if not (changes and failure.cause == "snapshot"):
            yield _item(tree, failure, engines[0] if len(engines) == 1 else None)


def _changes(tree: FileTree, source: str, snapshot: Path) -> list[ReviewItem]:
    """Read from the pending snapshot, which a worker leaves where the controller can find it."""
    path = pending_path(Project(project_root((tree.root / source).parent)), snapshot)
    with suppress(GqtError):
        if path and (new := committed(path)):
            return Pending(tree, source, tree.relative(snapshot), new).items()
    return []


def _item(tree: FileTree, failure: Failure, engine: str | None = None) -> ReviewItem:
    said = [Difference("failed", line) for line in (failure.title, *failure.lines) if line]
    said += [Difference("note", line) for line in (*failure.background, *failure.advice) if line]
    source, line = (tree.relative(failure.at.path), failure.at.line) if failure.at else (None, 0)
    return ReviewItem("failed", tuple(said), source, engine=engine, line=line)
