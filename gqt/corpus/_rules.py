"""From the document that a planner prints to the one that its snapshot holds."""

from pathlib import Path
from typing import Any

from gqt.changes import DocumentPlace, Sections, members
from gqt.corpus._graphs import Graph
from gqt.corpus._manifest import ManifestObject
from gqt.corpus._strip import parse_strip
from gqt.errors import GqtError, Location
from gqt.plan import rounded
from gqt.text import JsonLocations, Source, compile_path, find

_MOST_DEPTH = 8000


class ManifestRules:
    """What a manifest says about its documents."""

    def __init__(self, top: ManifestObject) -> None:
        self.names: dict[str, Location] = {}
        """Everything that could match nothing, in words."""
        sections, clock = top.part("sections"), top.part("search_time")
        self._paths: dict[str, str] = {}
        self.sections: Sections = {
            kind: self._note(f"the `{kind}` section", sections.strings(kind))
            for kind in sections.fields
        }
        self._clock = {
            key: self._note("the `search_time` path", clock.strings(key))[0] for key in clock.fields
        }
        self._keep = self._note("the `keep` path", top.strings("keep"))
        self._strips = [parse_strip(rule) for rule in top.parts("strip")]
        self._graphs = [Graph(graph) for graph in top.parts("graphs")]
        self.names |= {strip.name: strip.at for strip in self._strips}
        for graph in self._graphs:
            self.names |= graph.rules

    def _note(self, what: str, paths: list[Source]) -> list[str]:
        for path in paths:
            compile_path(path.text, path.at)
            self.names[f"{what} {path.text}"] = path.at
            self._paths[f"{what} {path.text}"] = path.text
        return [path.text for path in paths]

    def stripped(self, printed: object, matched: set[str]) -> Any:
        """The document on which claims are judged. `matched` gains the names that apply to it."""
        box = [_canonical(printed, _MOST_DEPTH)]
        matched |= {n for n, path in self._paths.items() if compile_path(path).find_one(box[0])}
        self._check_clock(printed)
        matched |= {strip.name for strip in self._strips if strip.apply(box)}
        return box[0]

    def kept(self, stripped: object, matched: set[str]) -> object:
        """What the snapshot holds of it. This uses the document up."""
        for graph in self._graphs:
            graph.rename(stripped, DocumentPlace.start(self.sections, stripped), matched)
        wanted: dict[Any, Any] = {}
        for match in (match for path in self._keep for match in find(path, stripped)):
            branch = wanted
            for key in match.location:
                branch = branch.setdefault(key, {})
            branch[None] = True
        # With none of it there, as when no plan was found, an empty snapshot would check nothing.
        return _pruned(stripped, wanted) if wanted else stripped

    def _check_clock(self, document: object) -> None:
        if not self._clock:
            return
        spent, limits = (self._numbers(self._clock[key], document) for key in ("spent", "limit"))
        # Several searches have a budget each, or else all must keep within the least.
        if len(limits) != len(spent):
            limits = [min(limits)] * len(spent) if limits else []
        for used, limit in zip(spent, limits, strict=False):
            if used >= limit:
                cause = f"the search used up its time: {self._clock['spent']} is {used} of {limit}"
                hint = (
                    "its plan depends on the speed of this machine, so it cannot be a snapshot\n"
                    "give it more time or a budget of evaluations, or add a `skip_reason`"
                )
                raise GqtError(cause, hint=hint)

    def _numbers(self, path: str, document: object) -> list[float]:
        values: list[Any] = [m.value for m in find(path, document) if m.value is not None]
        if any(type(value) not in (int, float) for value in values):
            at = self.names[f"the `search_time` path {path}"]
            raise GqtError(f"`search_time` needs a number at {path}, and finds another value", at)
        return values


class AppliedRules:
    """The rules as one case applies them, noting which of them matched."""

    def __init__(self, rules: ManifestRules | None = None) -> None:
        self._rules = rules or ManifestRules(
            ManifestObject({}, JsonLocations(Source("{}", Location(Path()))))
        )
        self.sections = self._rules.sections
        self.matched: set[str] = set()
        self.finished = False
        """Whether a document has been through every rule."""

    def stripped(self, printed: object) -> Any:
        return self._rules.stripped(printed, self.matched)

    def kept(self, stripped: object) -> object:
        document = self._rules.kept(stripped, self.matched)
        self.finished = True
        return document


def _canonical(value: object, room: int) -> Any:
    """A copy with sorted keys, since a hash map prints them in any order, and rounded floats."""
    if isinstance(value, float):
        return rounded(value)
    if not room:
        raise GqtError(f"the document is nested more than {_MOST_DEPTH:,} deep")
    if isinstance(value, dict):
        return {key: _canonical(value[key], room - 1) for key in sorted(value)}
    if isinstance(value, list):
        return [_canonical(item, room - 1) for item in value]
    return value


def _pruned(value: object, wanted: dict[Any, Any]) -> object:
    if None in wanted:
        return value
    kept = {key: _pruned(member, wanted[key]) for key, member in members(value) if key in wanted}
    return kept if isinstance(value, dict) else list(kept.values())
