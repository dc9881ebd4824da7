"""What a verification found, listed and left unchecked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from gqt.errors import listing, printable
from gqt.failure import Failure

CHECKS = ("stable", "indexes", "plans")

_MOST_PLACES = 8


class Report:
    def __init__(self, checks: Sequence[str]) -> None:
        self.checks = checks
        self.counts: dict[str, Counter[str]] = {check: Counter() for check in checks}
        """For each check, how much it has really compared, by the words that say of what."""
        self._faults: dict[str, None] = {}
        self._listed: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._unchecked: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def fault(self, *failures: Failure) -> None:
        """These fail the run."""
        self._faults |= dict.fromkeys(map(str, failures))

    def listed(self, heading: str, line: str) -> None:
        """This is worth a look, and does not fail the run."""
        self._listed[heading][line] = None

    def unchecked(self, check: str, why: str, place: object = "") -> None:
        self._unchecked[f"{check}: {why}"][str(place)] = None

    def close(self, *, each_must_check: bool) -> int:
        """Print it all, and give the exit code."""
        idle = [check for check in self.checks if not self.counts[check].total()]
        checked_nothing = bool(idle) if each_must_check else len(idle) == len(self.checks)
        summary = [f"{check}: {self._counted(check)}" for check in self.checks]
        summary.append(f"findings: {len(self._faults)}")
        if checked_nothing:
            summary.append("a verification that checked nothing does not pass")
        parts = [*self._faults, *self._lists(), "\n".join(summary)]
        print(printable("\n\n".join(parts)))
        return int(bool(self._faults) or checked_nothing)

    def _counted(self, check: str) -> str:
        counts = [f"{what} {count}" for what, count in self.counts[check].items() if count]
        return ", ".join(counts) or "nothing was checked"

    def _lists(self) -> Iterator[str]:
        for heading, lines in self._listed.items():
            yield _indented(heading, lines)
        notes = []
        for why, places in self._unchecked.items():
            notes.append(why)
            if where := listing(filter(None, places), _MOST_PLACES):
                notes.append(f"  {where}")
        if notes:
            yield _indented("not checked", notes)


def _indented(heading: str, lines: Iterable[str]) -> str:
    return "\n".join([f"{heading}:", *(f"  {line}" for line in lines)])
