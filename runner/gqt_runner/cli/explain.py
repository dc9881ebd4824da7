"""`gqt explain`, as text or as a page."""

import sys
from contextlib import closing
from pathlib import Path

from gqt import GqtError, Location
from gqt.errors import printable
from gqt.text import deep_nesting
from gqt_runner.execution import Runner
from gqt_runner.explaining import Explanation, Request, explain_file
from gqt_runner.project import absolute


def print_explanations(path: Path, request: Request, *, as_page: bool) -> int:
    """Gives the exit code."""
    path, failed, drawn = absolute(path), False, []
    with closing(Runner()) as runner:
        for one in explain_file(runner, path, request):
            failed = failed or isinstance(one, GqtError)
            if as_page and isinstance(one, Explanation):
                drawn.append(one)
            else:
                print(printable(str(one)), end="\n\n", file=sys.stderr if as_page else sys.stdout)
    if as_page:
        print(_page(str(Location(path)), drawn))
    return int(failed)


def _page(case: str, explanations: list[Explanation]) -> str:
    from gqt_runner.review import ReviewItem, plans_page

    if any(one.seen.plan and one.seen.plan.opaque for one in explanations):
        raise GqtError("a planner's own JSON cannot be drawn as a tree", hint="leave out --html")
    with deep_nesting():
        items = [
            ReviewItem("new", (), case, one.key, engine=one.engine, new=one.seen.entry())
            for one in explanations
        ]
        return plans_page(items, case)
