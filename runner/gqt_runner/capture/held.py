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
        self.places: set[tuple[str, str, Location]] = set()
        """Each claim, with its engine and the call that made it."""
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
        self.places.add((text, engine, claim.at))
        self._uses[text, engine].append(statements)

    def recorded(self, engine: str) -> dict[str, RecordedClaim]:
        """To check the same plans again is no further use, so a loop's length does not show."""
        return {
            text: RecordedClaim(times=len(set(map(_plans, uses))), probes=_probes(uses))
            for (text, on), uses in sorted(self._uses.items())
            if on == engine
        }


def _plans(statements: Sequence[Observation]) -> frozenset[str]:
    return frozenset(repr({**seen.entry(), "count": None}) for seen in statements)


def _probes(uses: Sequence[Sequence[Observation]]) -> list[str]:
    plans = (seen.plan for statements in uses for seen in statements if seen.plan)
    read = (scan for plan in plans for scan in scans(plan.physical))
    return sorted({f"{s.get('table')}.{column}" for s in read for column in probed_columns(s)})
