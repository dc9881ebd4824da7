"""The claims that held in one test, however it spelled them."""

from collections import defaultdict
from collections.abc import Sequence

from gqt import Location
from gqt.claims import Claim
from gqt.observation import Observation
from gqt.plan import probed_columns, scans
from gqt.snapshot import RecordedClaim


class HeldClaims:
    def __init__(self) -> None:
        self.versions: dict[str, str] = {}
        """Of each engine on which a claim held."""
        self.refuted: set[Location] = set()
        """The calls of `check` that failed, if only once, and though the test caught it."""
        self._places: set[tuple[str, str, Location]] = set()
        self._uses: defaultdict[tuple[str, str], list[Sequence[Observation]]] = defaultdict(list)

    def add(
        self,
        claim: Claim,
        eased_by: Sequence[str],
        statements: Sequence[Observation],
        engine: str,
        version: str,
    ) -> None:
        """A claim that is made under an easier condition is another claim."""
        text = " ".join(claim.text.split()) + (f" ({', '.join(eased_by)})" if eased_by else "")
        self.versions[engine] = version
        self._places.add((text, engine, claim.at))
        self._uses[text, engine].append(statements)

    @property
    def places(self) -> list[tuple[str, str, Location]]:
        """Each claim of a call that never failed, with its engine and that call."""
        return [place for place in self._places if place[2] not in self.refuted]

    def recorded(self, engine: str) -> dict[str, RecordedClaim]:
        """To check the same plans again is no further use, so a loop's length does not show."""
        return {
            text: RecordedClaim(times=len(set(map(_plans, uses))), probes=_probes(uses))
            for (text, on), uses in sorted(self._uses.items())
            if on == engine
        }


def _plans(statements: Sequence[Observation]) -> frozenset[str]:
    return frozenset(repr({**seen.entry(), "count": None, "work": None}) for seen in statements)


def _probes(uses: Sequence[Sequence[Observation]]) -> list[str]:
    plans = (seen.plan for statements in uses for seen in statements if seen.plan)
    read = (scan for plan in plans for scan in scans(plan.physical))
    return sorted({f"{s.get('table')}.{column}" for s in read for column in probed_columns(s)})
