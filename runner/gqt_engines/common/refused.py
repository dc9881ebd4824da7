"""Finding the row that an engine refused, when it says only that it refused some rows."""

from collections.abc import Callable
from typing import Any

from gqt import GqtError, Location, StatementError

Place = Callable[[int], Location]
"""Where each row of an Arrow table was written."""


def at_its_row(
    error: StatementError, rows: Any, place: Place, write: Callable[[Any], object]
) -> GqtError:
    """The error of `write(rows)`, at the first row that is refused.

    Halves are written in turn, and those that are taken stay: a duplicate needs the row before it.
    So this is for a build that is given up.
    """
    start, end = 0, len(rows)
    while start < end:
        count = max((end - start) // 2, 1)
        try:
            write(rows.slice(start, count))
            start += count
        except StatementError as refusal:
            if count == 1:
                return refusal.placed(place(start))
            end = start + count
    return at_its_file(error, place)


def at_its_file(error: StatementError, place: Place) -> GqtError:
    """For when the row is unknown. The line of the first would point at a row that is right."""
    return error.placed(Location(place(0).path))
