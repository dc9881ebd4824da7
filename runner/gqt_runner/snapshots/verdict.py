"""What came of a case on one engine, or of one snapshot of a Python test."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from gqt.failure import Failure

if TYPE_CHECKING:
    from gqt.changes import Change

_MOST_FAILURES = 20


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Literal["passed", "failed", "skipped", "xfailed"]
    failures: list[Failure] = field(default_factory=list)
    reason: str = ""
    """Why it is skipped, or expected to fail."""
    written: bool = False
    tolerated: int = 0
    changes: "Sequence[Change] | None" = None
    """To its snapshot, worst first. None if that was not compared."""
    upgrade: str = ""
    """The old and the new version of the engine, where they differ and the plans do too."""
    note: str = ""
    """What was left unchecked on its engine, for the summary."""

    @property
    def kind(self) -> str:
        """The gravest kind of change, or `unchanged`. Empty if nothing was compared."""
        if not self.changes:
            return "" if self.changes is None else "unchanged"
        return min(self.changes, key=lambda change: change.differences[0].rank).kind

    def message(self) -> str:
        shown = [str(failure) for failure in self.failures[:_MOST_FAILURES]]
        if cut := len(self.failures) - len(shown):
            shown.append(f"... and {cut} more failures in this case")
        return "\n\n".join(shown)
