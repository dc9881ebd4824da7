"""`pytest --gqt-report`: a run's failures as a page and, on GitHub, annotations and a summary."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from gqt import GqtError, Location
from gqt.changes import Difference, Direction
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
    as_markdown,
    committed,
    grouped,
    kind_of,
    one_line,
    repository,
    run_page,
    write_summary,
)
from gqt_runner.snapshots import pending_path

_ADVICE = (
    "If a changed plan is meant, download this run's artifact and give it to `gqt accept`. "
    "With `--safe` it takes only what is no worse. It never mends a failed claim."
)


def write_report(
    session: pytest.Session, reports: Sequence[pytest.TestReport], of_run: Sequence[Failure]
) -> list[SummaryLine]:
    """Gives more lines for the summary, among them GitHub's workflow commands."""
    config = session.config
    tree = FileTree(repository(config.rootpath))
    path = config.invocation_params.dir / config.getoption("gqt_report")
    items = [item for report in reports if report.failed for item in _items(tree, config, report)]
    items += [_item(tree, failure) for failure in of_run]
    if session.exitstatus != pytest.ExitCode.OK and not items:
        text = f"pytest ended with status {session.exitstatus:d}: its output says why"
        items.append(_item(tree, Failure(None, text)))
    # Under xdist the reports come in any order.
    groups = grouped(sorted(items, key=lambda item: (item.name, item.line)))
    ordered = [item for group in groups for item in group.items]
    try:
        write_atomically(path, run_page(groups).encode())
        if groups:
            write_summary(f"{as_markdown(groups, heading='The run failed')}\n\n{_ADVICE}")
    except GqtError as error:
        return [(printable(str(error)), True)]
    commands = annotations(ordered, tree, "Query plan check failed")
    return [(text, False) for text in (one_line(f"report: {Location(path)}"), *commands)]


def _items(
    tree: FileTree, config: pytest.Config, report: pytest.TestReport
) -> Iterator[ReviewItem]:
    source = tree.relative(Path(os.path.normpath(config.rootpath / report.location[0])))
    test = Location(tree.root / source, (report.location[1] or 0) + 1)
    outcome = outcome_of(report)
    checks = outcome["checks"] if outcome else []
    differing = [Path(one["snapshot"]) for one in checks if one["differs"] and one["snapshot"]]
    engines = (outcome and outcome.get("engines")) or [check["engine"] for check in checks]
    for failure in failures_of_report(report, test):
        item = _item(tree, failure, engines[0] if len(engines) == 1 else None)
        if source.endswith(".py"):
            item = replace(item, test=report.nodeid.partition("::")[2])
        if failure.cause == "snapshot" and differing:
            yield from _changes(tree, source, differing.pop(0), failure, item) or [item]
        else:
            yield item


def _changes(
    tree: FileTree, source: str, snapshot: Path, failure: Failure, failed: ReviewItem
) -> list[ReviewItem]:
    """Read from the pending snapshot, which a worker leaves where the controller can find it."""
    path = pending_path(Project(project_root((tree.root / source).parent)), snapshot)
    with suppress(GqtError):
        if path and (new := committed(path)) and (kind := kind_of(source)):
            lines = kind.lines(tree, source)
            items = [
                replace(one, failure=failure, line=lines.get(one.query or "", failed.line))
                for one in Pending(tree, source, tree.relative(snapshot), new).items()
            ]
            if snapshot.exists():
                return items
            # A plan that nothing was compared with is no harmless new one.
            said = failed.differences
            return [
                replace(one, kind="failed", differences=said, direction=failed.direction)
                for one in items
            ]
    return []


def _item(tree: FileTree, failure: Failure, engine: str | None = None) -> ReviewItem:
    found = failure.cause == "finding"
    kind, direction = ("finding", Direction.WORSE) if found else ("failed", Direction.UNKNOWN)
    said = [Difference(kind, line) for line in (failure.title, *failure.lines) if line]
    said += [Difference("note", line) for line in (*failure.background, *failure.advice) if line]
    source, line = (tree.relative(failure.at.path), failure.at.line) if failure.at else (None, 0)
    item = ReviewItem(kind, tuple(said), source, failure.query or None, engine=engine, line=line)
    return replace(item, direction=direction, failure=failure)
