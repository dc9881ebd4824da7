"""Claims about how many statements a capture saw. Their judges are given those, and no plan."""

from collections import Counter
from collections.abc import Sequence

from gqt.claims._evidence import Misnamed, Refuted, guess
from gqt.claims._exceptions import names_of
from gqt.claims._forms import form
from gqt.observation import Observation
from gqt.plan import scans

INSERTING = ("insert", "replace")

_MOST_SHOWN = 5


@form("statements~<=~<ceiling:number>", "statements <= 3")
def statements_at_most(sent: Sequence[Observation], ceiling: int) -> None:
    if (total := sum(one.count for one in sent)) > ceiling:
        raise Refuted(f"statements = {total}", notes=_origins(sent))


@form("no repeats{ except <allowed:names>}", "no repeats except settings")
def no_repeats(sent: Sequence[Observation], allowed: list[str] | None) -> None:
    known = {name for one in sent for names in _names(one) for name in names}
    known |= {name for one in sent if one.catalog for name in one.catalog()}
    for name in allowed or ():
        if name not in known:
            raise Misnamed(f"the schema has no table `{name}`", notes=[guess(name, known)])
    repeats = [
        one
        for one in repeated(sent)
        if not (read := _names(one)) or any(names.isdisjoint(allowed or ()) for names in read)
    ]
    if repeats:
        counts = _counts(repeats)
        many = f"{len(counts)} statements were" if len(counts) > 1 else "a statement was"
        times = "up to " * (len(counts) > 1) + f"{max(counts.values())} times"
        raise Refuted(f"{many} sent {times}", notes=_origins(repeats))


def repeated(sent: Sequence[Observation]) -> list[Observation]:
    """Those whose text was sent more than once. One that only inserts rows is left out."""
    counts = _counts(sent)
    return [
        one for one in sent if counts[one.text] > 1 and (_names(one) or one.verb not in INSERTING)
    ]


def _counts(sent: Sequence[Observation]) -> Counter[str]:
    """One text may have had several plans."""
    return sum((Counter({one.text: one.count}) for one in sent), Counter())


def _names(seen: Observation) -> list[set[str]]:
    return [names_of(scan) for scan in scans(seen.plan.physical)] if seen.plan else []


def _origins(sent: Sequence[Observation]) -> list[str]:
    most_sent = sorted(sent, key=lambda one: -one.count)
    lines = [line for one in most_sent[:_MOST_SHOWN] for line in one.origin()]
    return lines + [f"... and {len(sent) - _MOST_SHOWN} more"] * (len(sent) > _MOST_SHOWN)
