"""Telling noise in a planner's document from a change of plan, and the rules that strip it.

When in doubt it is a change of plan: a rule that stripped one would hide what the suite is for.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from gqt import Location, Source
from gqt.case import DocumentRules
from gqt.changes import DocumentPlace
from gqt.corpus import ManifestObject, parse_strip
from gqt.text import JsonLocations, find, step_text
from gqt_runner.verify.conditions import HASH_SEED, REVERSE
from gqt_runner.verify.fields import Field
from gqt_runner.verify.samples import BY_CHANCE

Rule = dict[str, str]

_PATH = r"""(?<![\w)])(?:[A-Za-z]:)?[/\\][^\s"',;)\]]+"""
_ADDRESS = r"0x[0-9a-f]+|\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b"
_NUMBER = r"(?<![\w.])\d(?:[\d.:T+-]*\d)?"
_PATTERNS = (_PATH, _ADDRESS, _NUMBER, f"{_PATH}|{_ADDRESS}|{_NUMBER}")
_MACHINE_WORDS = {
    *("ms", "us", "ns", "sec", "secs", "seconds", "millis", "micros", "nanos", "time", "elapsed"),
    *("duration", "timestamp", "pid", "host", "hostname", "locale", "lang", "tz", "timezone"),
    *("zone", "cwd", "cores", "cpus", "threads"),
}
_MANY_VALUES = 10


class Noise:
    """For one query's documents, as the corpus's present rules leave them."""

    def __init__(
        self, documents: list[Any], rules: DocumentRules, causes: Callable[[Field], list[str]]
    ) -> None:
        self._documents, self._rules, self._causes = documents, rules, causes
        paths = rules.sections.get("plan", ())
        self._plans = {m.location for one in documents for p in paths for m in find(p, one)}

    def kept(self, rules: Sequence[Rule] = ()) -> list[Any]:
        """What the snapshots would hold if the corpus had these rules too."""
        strips = [
            parse_strip(
                ManifestObject(rule, JsonLocations(Source(json.dumps(rule), Location(Path()))))
            )
            for rule in rules
        ]
        kept = []
        for document in self._documents:
            box = [deepcopy(document)]
            for strip in strips:
                strip.apply(box)
            kept.append(self._rules.kept(box[0]))
        return kept

    def settles(self, rules: Sequence[Rule]) -> bool:
        return len({json.dumps(document) for document in self.kept(rules)}) == 1

    def rules(self, fields: Sequence[Field]) -> list[tuple[Rule, list[Field]]]:
        """For those fields that are noise, each rule with the fields that it strips."""
        groups: defaultdict[tuple[str, str], list[Field]] = defaultdict(list)
        for field in fields:
            if field.location and (pattern := self._erasing(field)) is not None:
                groups[field.key, pattern].append(field)
        return [
            ({"at": path, **({"matching": pattern} if pattern else {})}, covered)
            for (_, pattern), group in groups.items()
            for path, covered in self._paths(group, erases=bool(pattern)).items()
        ]

    def _erasing(self, field: Field) -> str | None:
        """A pattern for the part that is noise. Empty if all is, and None if it is not noise."""
        texts = all(isinstance(value, str) for value in field.values)
        numbers = all(type(value) in (int, float) for value in field.values)
        measured = self._is_measured(field)
        for pattern in _PATTERNS if texts and measured else ():
            if len(left := {re.sub(pattern, "", value) for value in field.values}) == 1:
                return pattern if left != {""} else ""
        if self._is_aside(field) or (numbers and measured):
            return ""
        return "" if texts and _names_the_machine(field.key) else None

    def _is_measured(self, field: Field) -> bool:
        """A number or path that takes a few values by chance may well say which plan was picked."""
        by_machine = {BY_CHANCE, HASH_SEED, REVERSE}.isdisjoint(self._causes(field))
        many = len(set(field.texts)) >= _MANY_VALUES
        return by_machine or many or _names_the_machine(field.key)

    def _is_aside(self, field: Field) -> bool:
        """Whether the corpus's `sections` put it outside the plan."""
        trail = DocumentPlace.start(self._rules.sections, self._documents[0])
        for key in field.location:
            trail = trail.down(key)
        overlaps = any(
            plan[: len(field.location)] == field.location[: len(plan)] for plan in self._plans
        )
        outside = bool(self._plans) and not overlaps and trail.kind == "plan"
        return outside or trail.kind == "search"

    def _paths(self, fields: list[Field], *, erases: bool) -> dict[str, list[Field]]:
        """The widest paths that take nothing else, since other queries have other trees."""
        by_path: defaultdict[str, list[Field]] = defaultdict(list)
        places = {field.location for field in fields}
        harmless = erases or _names_the_machine(fields[0].key)
        for field in fields:
            last = field.location[-1]
            steps = ("[*]" if isinstance(key, int) else step_text(key) for key in field.location)
            wider = ["$" + "".join(steps)]
            if isinstance(last, str) and len({len(place) for place in places}) > 1:
                wider.insert(0, f"$..{step_text(last).removeprefix('.')}")
            fitting = (
                path
                for path in wider
                if harmless or {m.location for m in find(path, self._documents[0])} <= places
            )
            by_path[next(fitting, field.path)].append(field)
        return by_path


def _names_the_machine(key: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", key)
    return bool(words) and words[-1].lower() in _MACHINE_WORDS
