"""Whether two results of one query agree, as far as the query determines its rows.

Equal results need no more thought. For others the query runs again without its limit, once with
ties broken upwards and once downwards. Where both runs have passed the same rows, a run of ties
ends. A result is right if each of its rows is one of those that tie for its position.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from gqt import GqtError, Result, Statement
from gqt.case import canonical, list_differences, spell
from gqt.errors import shorten
from gqt_runner.verify.windows import Window, window_of

Way = Callable[[Statement], Result]
"""One way to run a statement."""

_MOST_ROWS = 200_000
_RELATIVE, _RELATIVE_F32, _ABSOLUTE = 1e-11, 1e-5, 1e-9
_LONG_FRACTION = re.compile(r"(?<![\w.])\d+\.\d{7,}")


class Undetermined(Exception):
    """The results differ, and may both be right. The argument says why."""


class Comparison:
    """Holds other results of a statement against the one that `way` gave."""

    def __init__(self, statement: Statement, language: str, way: Way, result: Result) -> None:
        self._statement = replace(statement, execute=True, explain=False, measure=False)
        self._window = window_of(statement, language)
        self._way, self._result = way, result
        self._asked: dict[str, Result] = {}

    def differences(self, other: Result, other_way: Way | None = None) -> list[str]:
        """What is wrong with `other`, in lines. With `other_way`, rows past a limit count too."""
        window = self._window
        lines = self._plain(self._result, other, ordered=window.ordered)
        if not lines:
            return []
        try:
            self._check_repeatable()
            if window.inner_cut:
                return self._past_inner_limits(other_way)
            if len(other.rows or ()) != len(self._result.rows or ()):
                return self._miscounted(other)
            return self._as_determined(other, other_way, lines)
        except GqtError as error:
            cause = "the rows differ, and the query that would tell whether they may fails"
            raise Undetermined(f"{cause}: {error.cause}") from None

    def _plain(self, one: Result, other: Result, *, ordered: bool = False) -> list[str]:
        expected, found = _spelled([one, other], self._window)
        return list(list_differences(expected, found, ordered))

    def _check_repeatable(self) -> None:
        window = self._window
        if window.volatile:
            raise Undetermined("the rows differ, but the query reads the clock or draws lots")
        # Under a limit, a parallel plan may rightly give other rows each time.
        if not window.limited and self._plain(self._result, self._way(self._statement)):
            raise Undetermined("the query gives other rows each time that it runs")

    def _miscounted(self, other: Result) -> list[str]:
        counts = f"{len(other.rows or ())} rows, not {len(self._result.rows or ())}"
        return [counts, *self._plain(self._result, other)]

    def _past_inner_limits(self, other_way: Way | None) -> list[str]:
        text = self._window.never_cut
        if text and other_way and not self._window.open_values:
            lines = self._plain(self._ask(text), self._run(other_way, text))
            if lines:
                return ["with every limit taken away:", *lines]
        raise Undetermined("the rows differ, but a limit in a subquery may leave them open")

    def _as_determined(self, other: Result, other_way: Way | None, plain: list[str]) -> list[str]:
        window = self._window
        if window.open_values:
            raise Undetermined(f"the rows differ, but {window.open_values}")
        if window.ordered and not window.tiebroken:
            return plain
        if not window.limited and (lines := self._plain(self._result, other)):
            return lines
        if window.limited and other_way:
            whole = self._ask(window.uncut)
            if lines := self._plain(whole, self._run(other_way, window.uncut)):
                return ["with the limit taken away:", *lines]
        return self._misplaced(other) or self._misplaced(self._result)

    def _misplaced(self, result: Result) -> list[str]:
        window = self._window
        if window.tiebroken is None:
            rows, whole = _spelled([result, self._ask(window.uncut)], window)
            strays = list((Counter(rows) - Counter(whole)).elements())
            return list(list_differences([], strays, ordered=False))
        if window.offset is None:
            raise Undetermined("the rows differ, and the offset is not a plain number")
        up, down = (self._ask(window.tiebroken(result.columns, way)) for way in (False, True))
        rows, upwards, downwards = _spelled([result, up, down], window)
        ties = list(_ties(upwards, downwards, up.rows or ()))[window.offset :]
        for number, row in enumerate(rows):
            if number >= len(ties) or not ties[number][row]:
                return [f"row {number + 1} is {shorten(row, 500)}, which cannot stand there"]
            ties[number][row] -= 1
        return []

    def _ask(self, text: str) -> Result:
        if text not in self._asked:
            self._asked[text] = self._run(self._way, text)
        return self._asked[text]

    def _run(self, way: Way, text: str) -> Result:
        result = way(replace(self._statement, text=self._window.capped(text, _MOST_ROWS + 1)))
        if len(result.rows or ()) > _MOST_ROWS:
            cause = f"the rows differ, and there are over {_MOST_ROWS:,} to choose them from"
            raise Undetermined(cause)
        return result


def _ties(
    upwards: list[str], downwards: list[str], cells: Sequence[Sequence[Any]]
) -> Iterator[Counter[str]]:
    """For each position, the rows that tie for it. Positions in one run share the counter."""
    tied: Counter[str] = Counter()
    balance: Counter[str] = Counter()
    for position, (up, down) in enumerate(zip(upwards, downwards, strict=False)):
        tied[up] += 1
        yield tied
        for row, change in ((up, 1), (down, -1)):
            balance[row] += change
            if not balance[row]:
                del balance[row]
        if not balance and not any(map(_nearly_equal, *_neighbours(cells, position))):
            tied = Counter()


def _neighbours(cells: Sequence[Sequence[Any]], position: int) -> Sequence[Sequence[Any]]:
    return cells[position : position + 2] if position + 1 < len(cells) else ((), ())


def _nearly_equal(one: Any, other: Any) -> bool:
    """Unequal values that may yet tie: under a collation, or as sums taken in another order."""
    if isinstance(one, str) and isinstance(other, str):
        return one != other and one.casefold() == other.casefold()
    floats = isinstance(one, float) and isinstance(other, float)
    return floats and one != other and math.isclose(one, other, rel_tol=_RELATIVE)


def _spelled(results: Sequence[Result], window: Window) -> list[list[str]]:
    """Each result's rows as text, in which floats that are close across them all are one."""
    first = results[0].columns
    names = [column.name for column in first]
    labels = [name if names.count(name) == 1 else f"{name}#{n}" for n, name in enumerate(names, 1)]
    rows = [row for result in results for row in result.rows or ()]
    snapped = [
        _snapped([row[n] for row in rows if n < len(row)], window, column.type)
        for n, column in enumerate(first)
    ]

    def text(row: Sequence[Any]) -> str:
        if len(row) != len(labels):
            return spell(canonical(list(row)))
        cells = zip(labels, row, snapped, strict=True)
        return spell({label: _cell(cell, same, window.sums) for label, cell, same in cells})

    return [[text(row) for row in result.rows or ()] for result in results]


def _cell(value: Any, snapped: dict[float, float], sums: bool) -> Any:
    if isinstance(value, float):
        return canonical(snapped[value]) if math.isfinite(value) else str(value)
    if sums and isinstance(value, str):
        # A sum may have been made into text, as JSON is.
        return _LONG_FRACTION.sub(lambda found: f"{float(found[0]):.11g}", value)
    return canonical(value)


def _snapped(values: list[Any], window: Window, shape: str | None) -> dict[float, float]:
    """For each float, the least of the run of close ones that it is in."""
    floats = sorted({one for one in values if isinstance(one, float) and math.isfinite(one)})
    relative = _RELATIVE_F32 if window.sums and shape == "F32" else _RELATIVE
    # A sum whose terms cancel out is off by much more than its own size.
    absolute = _ABSOLUTE if window.sums else 0.0
    least = {one: one for one in floats[:1]}
    for before, value in pairwise(floats):
        close = math.isclose(before, value, rel_tol=relative, abs_tol=absolute)
        least[value] = least[before] if close else value
    return least
