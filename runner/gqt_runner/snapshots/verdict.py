"""What came of a case on one engine, or of one snapshot of a Python test."""

from dataclasses import dataclass, field
from typing import Literal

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
    kind: str = ""
    """The gravest kind of change to its snapshot, or `unchanged`. Empty if it was not compared."""

    def message(self) -> str:
        shown = [str(failure) for failure in self.failures[:_MOST_FAILURES]]
        if cut := len(self.failures) - len(shown):
            shown.append(f"... and {cut} more failures in this case")
        return "\n\n".join(shown)
