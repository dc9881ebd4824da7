"""What differs between the claims that a Python test made before, and those that it makes now."""

from collections.abc import Iterator, Mapping

from gqt.changes._cases import Edit
from gqt.changes._model import Change, Difference, Direction
from gqt.snapshot import RecordedClaim

_LOST, _GAINED = ("removed", Direction.UNKNOWN), ("new", Direction.NEUTRAL)


def recorded_claim_edits(
    old: Mapping[str, RecordedClaim], new: Mapping[str, RecordedClaim]
) -> Iterator[Edit]:
    """Those that loosen come first."""
    counts = {
        text: [side[text]["times"] if text in side else 0 for side in (old, new)]
        for text in sorted({*old, *new})
    }
    for text, (was, now) in counts.items():
        if now < was:
            yield Edit(
                "claim", "removed", f"{text} ({was - now} of its {was} uses)" if now else text
            )
    for text, (was, now) in counts.items():
        if now > was:
            detail = f"{text} ({now} uses, was {was})" if was else text
            yield Edit("claim", "added", detail, loosens=False)


def recorded_claim_changes(
    old: Mapping[str, RecordedClaim], new: Mapping[str, RecordedClaim]
) -> list[Change]:
    """As a run shows them. To lose a claim is never safe."""
    return [
        Change("claims", (Difference(kind, edit.sentence),), direction=direction)
        for edit in recorded_claim_edits(old, new)
        for kind, direction in [_LOST if edit.loosens else _GAINED]
    ]
