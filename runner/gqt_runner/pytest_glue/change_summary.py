"""The changes of a whole run: how many go in each direction, and the worst of them."""

from collections.abc import Iterator
from pathlib import Path

from gqt import Location
from gqt.errors import listing, shorten
from gqt_runner.pytest_glue.outcome import Check

_MOST_SHOWN = 10


def change_summary(checks: list[Check]) -> Iterator[str]:
    changed = [check for check in checks if check["kind"] != "new" or check["differs"]]
    if not any(check["changes"] for check in changed):
        return
    from gqt.changes import Direction, direction_counts

    worse = sorted(
        (-growth, check["snapshot"] or "", query, headline)
        for check in changed
        for direction, growth, query, headline in check["changes"]
        if direction == Direction.WORSE
    )
    for _, snapshot, query, headline in worse[:_MOST_SHOWN]:
        yield f"{shorten(headline)}  ({Location(Path(snapshot))}::{query})"
    yield "changes: " + direction_counts(one[0] for check in changed for one in check["changes"])
    if upgrades := {f"{one['engine']} {one['upgrade']}" for one in changed if one["upgrade"]}:
        yield f"the engine version changed: {listing(sorted(upgrades))}"
    if any(one["differs"] and Direction(one["changes"][0][0]).is_safe for one in changed):
        yield "UPDATE_SNAPSHOTS=safe takes those that are no worse, and leaves the rest to read"
