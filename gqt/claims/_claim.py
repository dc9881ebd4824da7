"""Reading a claim, and judging it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gqt.claims import (  # noqa: F401
    _at,
    _document,
    _graph,
    _joins,
    _partitions,
    _scans,
    _statements,
    _types,
    _waste,
    _work,
)
from gqt.claims._evidence import CannotJudge, ClaimNotHeld, Evidence
from gqt.claims._forms import FORMS, Form
from gqt.errors import GqtError, Location, nearest, shorten
from gqt.text import Source

MOST_CHARACTERS = 10_000

_MEASURING = (_document.io, _document.planning_io, _document.rows_scanned)
# The first words of the claims that are about counts, the planner, or one operator that is there.
# Any other says that something is absent, or is so of every scan, and an unknown read could
# refute it. A new form is taken to be of that kind.
_NEED_NO_WHOLE_PLAN = frozenset(
    {
        *("at", "io", "planning", "rows", "work", "statements", "index", "memo", "pass", "not"),
        *("validation", "pipeline", "result", "aggregate", "block", "type", "cast", "filter"),
        *("join", "hash", "contains", "cross", "sort", "rank", "fuse", "hydrate"),
    }
)


@dataclass(slots=True)
class Claim:
    text: str
    at: Location
    form: Form
    arguments: Mapping[str, object]
    engine: str | None = None
    """The one engine for which it is made, or None for all."""

    @property
    def measures(self) -> bool:
        """Whether it is about the work counted in a cold run."""
        return self.form.judge in _MEASURING

    @property
    def counts_statements(self) -> bool:
        """Whether it is about a capture as a whole, and not about any plan."""
        return self.form.judge in (_statements.statements_at_most, _statements.no_repeats)

    @property
    def counts_work(self) -> bool:
        return self.form.judge is _work.work_at_most

    @property
    def wants_probe(self) -> bool:
        return self.form.judge is _scans.probe

    @property
    def needs_run(self) -> bool:
        return self.measures or bool(self.arguments.get("ran"))

    def judge(self, evidence: Evidence) -> ClaimNotHeld | None:
        """None if the claim holds."""
        try:
            if self.counts_statements:
                raise CannotJudge("this claim is about a capture, and not about one plan")
            if evidence.plan.opaque and self.form.judge not in (_at.at_path, _work.work_at_most):
                raise CannotJudge("this plan is a planner's own JSON; use an `at` claim")
            evidence.need(*self.form.needs)
            self.form.judge(evidence, **self.arguments)
            if self.form.opening not in _NEED_NO_WHOLE_PLAN:
                binding = self.arguments.get("binding")
                evidence.need_every_read(binding if isinstance(binding, str) else None)
        except ClaimNotHeld as not_held:
            return not_held
        return None


def parse_claim(line: Source, engine: str | None = None) -> Claim:
    if len(line.text) > MOST_CHARACTERS:
        raise GqtError(f"a claim may have {MOST_CHARACTERS:,} characters", line.at)
    found = _match(line.text)
    if found is None:
        raise GqtError(f"cannot read the claim `{shorten(line.text)}`", line.at, _advice(line.text))
    form, arguments = found
    try:
        if "test" in arguments:
            arguments = {"test": _at.parse_test(arguments["test"], line.at)}
        elif "members" in arguments:
            arguments = arguments | {"members": _graph.parse_members(arguments["members"])}
    except GqtError as error:
        raise GqtError(error.cause, line.at, error.hint) from None
    return Claim(line.text, line.at, form, arguments, engine)


@lru_cache(maxsize=4096)
def _match(text: str) -> tuple[Form, dict[str, Any]] | None:
    for form in FORMS:
        if (arguments := form.match(text)) is not None:
            return form, arguments
    return None


def _advice(text: str) -> str:
    text = text[:300]
    for mended in _mendings(text):
        if _match(mended):
            return f"did you mean `{mended}`?"
    if " #" in text:
        return "a comment needs a line of its own"
    example = nearest(text, [form.example for form in FORMS], cutoff=0)
    return f"the nearest kind of claim is written like `{example}`"


def _mendings(text: str) -> Iterator[str]:
    """The text with a misspelt keyword put right, a colon added, or both."""
    keywords = dict.fromkeys(word for form in FORMS for word in form.keywords)
    words = list(re.finditer(r"\w+", text))[:20]
    respelled = [text, text.rstrip(";.,")]
    for word in words:
        if word[0] not in keywords and (close := nearest(word[0], keywords)):
            respelled.append(text[: word.start()] + close + text[word.end() :])
    yield from respelled
    for variant in respelled:
        for gap in re.finditer(r"(?<=[^\s:]) ", variant):
            yield f"{variant[: gap.start()]}:{variant[gap.start() :]}"
