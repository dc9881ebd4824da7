"""What `plans.capture` and `plans.explain` give."""

import re
from collections.abc import Sequence

from gqt import GqtError, Location, Plan, Source
from gqt.claims import Claim, capture_failures, parse_claim, suggested_claims, suggested_counts
from gqt.errors import shorten, suggest
from gqt.failure import Failure
from gqt.observation import Observation
from gqt.plan import render
from gqt_runner.capture.failing import fail, reported
from gqt_runner.capture.recorder import CapturedStatement, Recorder
from gqt_runner.capture.selection import Selection
from gqt_runner.capture.senders import caller

_MOST_SHOWN = 5

MARK = "<gqt plans of "
"""How the `repr` of either class begins."""


class Checkable:
    def __init__(self, recorder: Recorder, selection: Selection) -> None:
        self._recorder, self._selection = recorder, selection

    def _observations(self) -> list[Observation]:
        raise NotImplementedError

    def _judged_on(self, claim: Claim) -> list[Observation]:
        if claim.counts_statements:
            cause = f"`{claim.text}` is about a whole capture, and this is one statement"
            raise GqtError(cause, hint="check it on what `plans.capture` gives")
        return self._observations()

    def check(self, *claims: str) -> None:
        """Fail the test unless each claim holds. A string may have one claim on each line.

        A claim about a table must hold for every statement that reads it, and at least one must.
        """
        with reported():
            at = caller()
            if not all(isinstance(text, str) for text in claims):
                raise GqtError("a claim is a string", hint="to give a list, write `check(*claims)`")
            lines = [line.strip() for text in claims for line in text.splitlines()]
            parsed = [parse_claim(Source(line, at)) for line in lines if line and line[0] != "#"]
            if not parsed:
                raise GqtError("no claim to check", hint='give one, such as "no full scan"')
            recorder, failures = self._recorder, []
            for claim in parsed:
                statements = self._judged_on(claim)
                if found := capture_failures(claim, statements, recorder.name):
                    failures += found
                    recorder.held.refuted.add(at)
                else:
                    eased_by = self._eased_by()
                    recorder.held.add(claim, eased_by, statements, recorder.name, recorder.version)
            fail(failures)

    def suggest(self) -> list[str]:
        """Claims that hold, and would fail if the statements got worse. Nothing is run for them."""
        with reported():
            return suggested_claims(self._observations())

    def _eased_by(self) -> list[str]:
        """What lets a claim hold here that might otherwise fail. It is recorded with the claim."""
        options = {"prefer_indexes": self._recorder.prefer_indexes, "stable": self._recorder.stable}
        return [*(name for name, on in options.items() if on), *self._selection.words()]


def contents(checkable: Checkable) -> tuple[Recorder, list[Observation]]:
    return checkable._recorder, checkable._observations()


class Planned(Checkable):
    """One statement and its plan. It can be compared with `plans.snapshot`, and printed."""

    def __init__(self, recorder: Recorder, selection: Selection, seen: Observation) -> None:
        super().__init__(recorder, selection)
        self._statement = seen

    def _observations(self) -> list[Observation]:
        return [self._statement]

    @property
    def sql(self) -> str:
        """The text, with `?` for each bound value and `?, ...` for a list of them."""
        return self._statement.text

    @property
    def plan(self) -> Plan:
        assert self._statement.plan
        return self._statement.plan

    @property
    def count(self) -> int:
        """How many times it was sent."""
        return self._statement.count

    @property
    def senders(self) -> Sequence[Location]:
        """The lines of the application that sent it, the most frequent first."""
        return [sender.lines[-1] for sender in self._statement.senders if sender.lines]

    def __str__(self) -> str:
        return "\n".join([*self._statement.origin(), "", *render(self.plan.physical)])

    def __repr__(self) -> str:
        return f"{MARK}{self.sql}>"


class Capture(Checkable):
    """The statements sent within a block. It can be compared with `plans.snapshot`, and printed."""

    def matching(
        self, *, table: str | None = None, sql: str | re.Pattern[str] | None = None
    ) -> "Capture":
        """The statements that read or write `table`, and whose text holds `sql` in any case."""
        with reported():
            part = Capture(self._recorder, self._selection.matching(table, sql))
            known = {name for one in self._recorder.statements() for name in one.catalog}
            # `statements <= 0` would hold of a misspelled table.
            if table and known and table not in known and not part._sent():
                raise GqtError(f"there is no table `{table}`", hint=suggest(table, sorted(known)))
            return part

    def _statements(self) -> list[CapturedStatement]:
        return list(filter(self._selection.keeps, self._recorder.statements()))

    def _require_ended(self) -> None:
        if not self._recorder.finished:
            cause = "the capture has not ended, and later statements would go unchecked"
            raise GqtError(cause, hint="move this line after the `with` block")

    def _observations(self) -> list[Observation]:
        self._require_ended()
        statements, engine = self._statements(), self._recorder.name
        if not statements and (every := self._recorder.statements()):
            cause = (
                f"nothing to check: no statement is left by {', '.join(self._selection.words())}"
            )
            texts = [shorten(" ".join(one.outline.lines)) for one in every[:_MOST_SHOWN]]
            raise GqtError(cause, hint="\n".join(["among those sent are", *texts]))
        if not statements:
            hint = (
                "is this the connection that the application uses? does it answer from a cache?\n"
                "a lazy query must be read inside the block"
            )
            raise GqtError(f"nothing to check: no statement read a table on {engine}", hint=hint)
        unplanned = [
            [*f"because {captured.error}".split("\n"), *captured.observation().origin()]
            for captured in statements
            if captured.plan is None
        ][:_MOST_SHOWN]
        fail([Failure(caller(), f"cannot plan a statement on {engine}", one) for one in unplanned])
        return [captured.observation() for captured in statements]

    def _sent(self) -> list[Observation]:
        """Those that only insert rows too. None of them needs a plan to be counted."""
        self._require_ended()
        sent = [*self._recorder.statements(), *self._recorder.inserts()]
        return [captured.observation() for captured in sent if self._selection.keeps(captured)]

    def _judged_on(self, claim: Claim) -> list[Observation]:
        if not claim.counts_statements:
            return self._observations()
        # An empty capture is most often of the wrong connection, unless the claim says it is meant.
        sent = self._sent()
        return sent if sent or claim.arguments.get("ceiling") == 0 else self._observations()

    def suggest(self) -> list[str]:
        """Claims that hold, and would fail if the statements got worse. Nothing is run for them."""
        with reported():
            sent = self._sent()
            on_plans = super().suggest() if self._statements() else []
            return [*on_plans, *suggested_counts(sent)]

    @property
    def statements(self) -> Sequence[Planned]:
        """Each different statement once, in the order in which they were first sent."""
        with reported():
            return [Planned(self._recorder, self._selection, seen) for seen in self._observations()]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.statements))

    def __repr__(self) -> str:
        return f"{MARK}a capture on {self._recorder.name}>"
