"""What came of a case on one engine, or of one snapshot of a Python test."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from gqt.changes import CHANGE_KINDS, Change
from gqt.failure import Failure

_MOST_FAILURES = 20


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Literal["passed", "failed", "skipped", "xfailed"]
    failures: list[Failure] = field(default_factory=list)
    reason: str = ""
    """Why it is skipped, or expected to fail."""
    written: bool = False
    tolerated: int = 0
    changes: Sequence[Change] | None = None
    """To its snapshot, worst first. None if that was not compared."""
    upgrade: str = ""
    """The old and the new version of the engine, where they differ and the plans do too."""
    note: str = ""
    """What was left unchecked on its engine, for the summary."""

    @property
    def kind(self) -> str:
        """The gravest kind of change, or `unchanged`. Empty if nothing was compared."""
        kinds = (change.kind for change in self.changes or ())
        return (
            "" if self.changes is None else min(kinds, key=CHANGE_KINDS.index, default="unchanged")
        )

    def message(self) -> str:
        shown = [str(failure) for failure in self.failures[:_MOST_FAILURES]]
        if cut := len(self.failures) - len(shown):
            shown.append(f"... and {cut} more failures in this case")
        return "\n\n".join(shown)
