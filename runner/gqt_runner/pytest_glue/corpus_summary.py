"""What can be said of a corpus only at the end of a run, from the reports of its queries."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gqt import GqtError, Location
from gqt.errors import listing
from gqt_runner.project import Listing
from gqt_runner.pytest_glue.outcome import Outcome

_HEADINGS = {
    "failure": "failure changed",
    "plan": "plan changed",
    "work": "work changed",
    "query": "query changed",
    "cost": "cost only",
    "search": "search only",
}


@dataclass(slots=True)
class _Tally:
    by_kind: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    through_rules: set[str] = field(default_factory=set)
    """The ids whose documents went through every rule."""
    matched: set[str] = field(default_factory=set)


class CorpusSummary:
    def __init__(self, cases_in: Callable[[Path], Listing]) -> None:
        self._cases_in = cases_in
        self._tallies: defaultdict[str, _Tally] = defaultdict(_Tally)

    def count(self, outcome: Outcome) -> None:
        tally, query = self._tallies[outcome["source"]], outcome["corpus"]
        if kind := outcome["checks"][0]["kind"]:
            tally.by_kind[kind].append(query["name"])
        if query["matched"] is not None:
            tally.through_rules.add(outcome["case"])
            tally.matched.update(query["matched"])

    def lines(self) -> Iterator[str]:
        for path, tally in sorted(self._tallies.items()):
            if tally.by_kind.keys() - {"unchanged", "new"}:
                from gqt.changes import CHANGE_KINDS

                yield f"{Location(Path(path))}:"
                for kind in (
                    kind for kind in (*CHANGE_KINDS, "unchanged") if kind in tally.by_kind
                ):
                    names = sorted(tally.by_kind[kind])
                    yield f"  {_HEADINGS.get(kind, kind)} ({len(names)}): {listing(names)}"
            if tally.through_rules:
                with suppress(GqtError):
                    yield from self._idle_rules(Path(path), tally)

    def _idle_rules(self, path: Path, tally: _Tally) -> Iterator[str]:
        """Not a failure: a rule for errors rightly matches nothing while every query has a plan."""
        from gqt.corpus import Corpus

        corpus = self._cases_in(path)
        assert isinstance(corpus, Corpus)
        if all(name in tally.through_rules or corpus.skip_reason(name) for name in corpus.names):
            for name, at in corpus.rules.names.items():
                if name not in tally.matched:
                    yield f"{at}: warning: {name} matches nothing in this corpus; is it misspelt?"
