"""Why a probe that a snapshot holds is lost, though its index is still there."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gqt.changes import Change
from gqt.claims import evidence_of
from gqt.observation import Observation
from gqt.plan import probed_columns, scan_name, scans

_MOST_CHANGES = 5


def lost_probe_causes(changes: Sequence[Change], seen: Mapping[str, Observation]) -> list[str]:
    """Lines for a failure. They name their query only where several changed."""
    harmful = [one for one in changes if not one.direction.is_safe and one.query in seen]
    lines = (
        f"why{f' ({change.query})' * (len(changes) > 1)}: {cause}"
        for change in harmful[:_MOST_CHANGES]
        for cause in _causes(change, seen[change.query])
    )
    return list(dict.fromkeys(lines))


def _causes(change: Change, seen: Observation) -> Iterator[str]:
    if (evidence := evidence_of(seen)) is None:
        return
    for column, names in _lost_probes(change).items():
        now = [scan for scan in scans(evidence.plan.physical) if scan_name(scan) in names]
        yield from evidence.why_not_probed(now, column)


def _lost_probes(change: Change) -> dict[str, set[str]]:
    """For each column, the names of the scans that no longer probe it. There may be thousands."""
    lost = defaultdict(set)
    for difference in change.differences:
        old, new = difference.old, difference.new
        if old and new and difference.field == "access":
            for column in probed_columns(old):
                if column not in probed_columns(new):
                    lost[column].add(scan_name(new))
    return lost
