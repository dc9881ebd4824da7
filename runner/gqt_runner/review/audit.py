"""What the gate says of receipts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from gqt_runner.review import github
from gqt_runner.review.formats import code
from gqt_runner.review.items import ReviewItem, one_line
from gqt_runner.review.trees import FileTree

_MOST_FOR_A_CAUSE = 20
_ADVICE = (
    "No reason in the body covers these. Have CI check them, or delete them, or list them under "
    "`unchecked` in [tool.gqt]."
)


@dataclass(frozen=True, slots=True)
class Audit:
    refusals: list[str]
    """For each receipt that cannot be used, why."""
    unchecked: list[ReviewItem]
    """The first sentence of each is the likely cause, and the second what is not checked."""

    @property
    def passed(self) -> bool:
        return not (self.refusals or self.unchecked)

    def report(self, tree: FileTree) -> None:
        if self.passed:
            print("receipts: all that the tree holds was checked", end="\n\n")
            return
        text, markdown = [], []
        for heading, entries in self._sections():
            text += ["", one_line(heading), *(f"    {one_line(entry)}" for entry in entries)]
            markdown += [f"- {code(heading)}", *(f"  - {code(entry)}" for entry in entries)]
        advice = ["", _ADVICE] * bool(self.unchecked and not self.refusals)
        print(self.verdict, *text, *advice, "", sep="\n")
        for command in github.annotations(self.unchecked, tree, "Not checked"):
            print(command)
        github.write_summary("\n".join([f"## {self.verdict}", "", *markdown, *advice]))

    @property
    def verdict(self) -> str:
        refused, unchecked = len(self.refusals), len(self.unchecked)
        parts = [
            f"{count:,} {one if count == 1 else many}"
            for count, one, many in (
                (refused, "receipt is refused", "receipts are refused"),
                (unchecked, "check was not made", "checks were not made"),
            )
            if count
        ]
        return f"gate failed: {'; '.join(parts)}"

    def _sections(self) -> Iterator[tuple[str, list[str]]]:
        for refusal in self.refusals:
            heading, *hints = refusal.split("\n")
            yield f"Refused: {heading}", [hint.strip() for hint in hints]
        by_cause = defaultdict(list)
        for item in self.unchecked:
            cause, what = (one.sentence for one in item.differences)
            by_cause[cause].append(f"{item.name}: {what}")
        for cause, entries in by_cause.items():
            if cut := len(entries[_MOST_FOR_A_CAUSE:]):
                entries[_MOST_FOR_A_CAUSE:] = [f"... and {cut:,} more"]
            yield f"Not checked: {cause}", entries
