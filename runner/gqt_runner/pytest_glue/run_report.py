"""`pytest --gqt-report`: a run's failures as a page and, on GitHub, annotations and a summary."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from gqt import GqtError, Location
from gqt.changes import Difference
from gqt.errors import printable
from gqt_runner.project import Project, project_root, write_atomically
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
    session: pytest.Session, failed: Sequence[pytest.TestReport], summary: Sequence[SummaryLine]
) -> list[SummaryLine]:
    """Gives more lines for the summary, among them GitHub's workflow commands."""
    config = session.config
    tree = FileTree(repository(config.rootpath))
    path = config.invocation_params.dir / config.getoption("gqt_report")
    items = [item for report in failed for item in _items(tree, config, report)]
    items += [_failure(None, 0, None, [text]) for text, fails in summary if fails]
    if session.exitstatus != pytest.ExitCode.OK and not items:
        text = f"pytest ended with status {session.exitstatus:d}: its output says why"
        items.append(_failure(None, 0, None, [text]))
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
    """The facts on a case's report are those of `CaseItem.gqt_annotate`."""
    facts = report.__dict__.get("gqt", {})
    source = tree.relative(Path(os.path.normpath(config.rootpath / report.location[0])))
    if facts.get("differs") and (changes := _changes(tree, source, Path(facts["differs"]))):
        yield from changes
    elif facts.get("failures"):
        for place, line, text in facts["failures"]:
            yield _failure(tree.relative(Path(place)), line, facts["engine"], text)
    else:
        # pytest marks the lines that say what went wrong.
        text = report.longreprtext
        cause = re.findall(r"(?m)^E {3}(.*)", text) or text.split("\n")
        line = (report.location[1] or 0) + 1
        yield _failure(source, line, None, [f"{report.head_line} failed", *cause])


def _changes(tree: FileTree, source: str, snapshot: Path) -> list[ReviewItem]:
    """Read from the pending snapshot, which a worker leaves where the controller can find it."""
    path = pending_path(Project(project_root((tree.root / source).parent)), snapshot)
    with suppress(GqtError):
        if path and (new := committed(path)):
            return Pending(tree, source, tree.relative(snapshot), new).items()
    return []


def _failure(source: str | None, line: int, engine: str | None, text: list[str]) -> ReviewItem:
    """The first lines of a failure say what happened, and the rest show where."""
    lines = [one for one in text if one.strip()]
    said = tuple(Difference("failed" if n < 3 else "note", one) for n, one in enumerate(lines))
    return ReviewItem("failed", said, source, engine=engine, line=line)
