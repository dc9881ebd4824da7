"""The ways in which a new version of a case checks less than the old one did."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gqt.case import Case, Expect, Loop, Step, content_lines, list_differences, shape_lines, spell
from gqt.changes._pairing import pair_up
from gqt.changes._values import arrow, field_sentences
from gqt.claims import Claim
from gqt.errors import GqtError, listing, shorten
from gqt.text import Source, parse_json

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|\w+|\S""")


@dataclass(frozen=True, slots=True)
class Edit:
    """A change to what a file checks, as opposed to what an engine answers."""

    noun: str
    verb: str
    """With the noun, what a summary counts: `claim`, `removed`."""
    detail: str = ""
    query: str | None = None
    line: int = 0
    """In the new version."""
    loosens: bool = True

    @property
    def sentence(self) -> str:
        return f"{self.noun} {self.verb}" + (f": {self.detail}" if self.detail else "")


def case_edits(
    old: Case, new: Case, old_engines: Sequence[str], new_engines: Sequence[str]
) -> Iterator[Edit]:
    """The engines are given, since a case may leave them to its project."""
    kept = [engine for engine in old_engines if engine in new_engines]
    for engine in old_engines:
        if engine not in kept:
            yield Edit("engine", "removed", engine, line=new.options.place("engine").line)
    yield from _switches(old, new)
    yield from _conditions(old, new, kept)
    before, after = _looped_steps(old), _looped_steps(new)
    pairs = pair_up(before, after, _STEP_SIGNS, lambda one: one.step.body.text)
    yield from _new_writes(before, after, pairs, new)
    for position, was in enumerate(before):
        now = after[pairs[position]] if position in pairs else None
        if now is None or now.step.kind != was.step.kind:
            noun = "query" if was.step.kind == "query" else f"{was.step.kind} step"
            yield Edit(noun, "removed", shorten(_statement(was.step), 80), was.step.label)
            continue
        found = [
            *_loop_edits(was, now),
            *_unseen_edits(was.step, now.step, new),
            *claim_edits(was.step.claims, now.step.claims, kept or old_engines),
            *_expect_edits(was.step.expects, now.step.expects),
        ]
        for edit in found:
            yield replace(edit, query=now.step.label, line=edit.line or now.step.at.line)


def _switches(old: Case, new: Case) -> Iterator[Edit]:
    was, now = old.options, new.options
    if new.skip and not old.skip:
        yield Edit("case", "skipped", new.skip, line=1)
    if now.xfail and not was.xfail:
        yield Edit("case", "marked xfail", now.xfail, line=now.place("xfail").line)
    if was.snapshot and not now.snapshot:
        yield Edit("snapshot", "switched off", "snapshot: false", line=now.place("snapshot").line)
    # Left unsaid, the engine decides, which lies between the two.
    strictness = [False, None, True]
    if strictness.index(now.estimates) < strictness.index(was.estimates):
        detail = f"estimates {arrow(was.estimates, now.estimates)}"
        yield Edit("cost check", "switched off", detail, line=now.place("estimates").line)


def _conditions(old: Case, new: Case, engines: Sequence[str]) -> Iterator[Edit]:
    """A setting or another fixture can force the plan that the planner no longer picks."""
    place = new.options.place
    sentences = [
        sentence
        for engine in engines
        for sentence in field_sentences(
            "settings", old.options.settings_for(engine), new.options.settings_for(engine)
        )
    ]
    for sentence in dict.fromkeys(sentences):
        yield Edit("setting", "changed", sentence, line=place("settings").line)
    for name in ("indexes", "traversal"):
        for sentence in field_sentences(name, getattr(old, name), getattr(new, name)):
            yield Edit("setting", "changed", sentence, line=place(name).line)
    was, now = (case.fixture.text if case.fixture else None for case in (old, new))
    if was != now:
        yield Edit("fixture", "swapped", arrow(was, now), line=_line(new.fixture))
        return
    for name, before, after in (
        ("schema", old.schema, new.schema),
        ("setup", old.setup, new.setup),
    ):
        if _tokens(before.text if before else "") != _tokens(after.text if after else ""):
            yield Edit(f"{name} section", "edited", line=_line(after), loosens=False)
    if _seed(old) != _seed(new):
        yield Edit("seed section", "edited", loosens=False)


def _line(source: Source | None) -> int:
    return source.at.line if source else 0


def _seed(case: Case) -> list[tuple[str, ...]]:
    return [_tokens(line.text) for line in content_lines(Source(case.seed_key, case.options.at))]


def _tokens(text: str) -> tuple[str, ...]:
    """Equal for texts that differ only in the blanks outside quotes."""
    return tuple(_TOKEN.findall(text))


@dataclass(frozen=True, slots=True)
class _Looped:
    step: Step
    loop: Loop | None


def _looped_steps(case: Case) -> list[_Looped]:
    steps = []
    for item in case.items:
        if isinstance(item, Loop):
            steps += [_Looped(step, item) for step in item.steps]
        else:
            steps.append(_Looped(item, None))
    return steps


def _statement(step: Step) -> str:
    return " ".join((step.saved or step.body.text).split())


def _inputs(step: Step) -> Hashable:
    params = _tokens(step.params.text) if isinstance(step.params, Source) else repr(step.params)
    return step.kind, step.mode, _tokens(step.saved or step.body.text), params


def _checks(step: Step) -> Hashable:
    expects = ((kind, one.argument, one.body.text.strip()) for kind, one in step.expects.items())
    return frozenset(expects), frozenset((claim.text, claim.engine) for claim in step.claims)


_STEP_SIGNS: list[Callable[[_Looped], Hashable]] = [
    lambda one: (one.step.label, _inputs(one.step), _checks(one.step)),
    lambda one: (one.step.label, _inputs(one.step)),
    lambda one: _inputs(one.step),
    lambda one: (one.step.kind, one.step.label),
]


def _new_writes(
    before: Sequence[_Looped], after: Sequence[_Looped], pairs: Mapping[int, int], case: Case
) -> Iterator[Edit]:
    """A write that newly comes before an old step can make the index that the step claims."""
    earlier = {now: was for was, now in pairs.items()}
    for position, step in enumerate(one.step for one in after):
        if step.kind not in ("mutate", "load"):
            continue
        followers = [was for now, was in earlier.items() if now > position]
        was = earlier.get(position)
        if not followers:
            continue
        if was is None:
            verb = "added"
        elif min(followers) < was:
            verb = "moved up"
        elif _inputs(before[was].step) != _inputs(step) and _is_shown(step, case):
            verb = "edited"
        else:
            continue
        yield Edit("write", verb, shorten(_statement(step), 80), step.label, step.at.line, False)


def _loop_edits(old: _Looped, new: _Looped) -> Iterator[Edit]:
    if old.loop is None:
        return
    left = set(new.loop.values if new.loop else ())
    if lost := [value for value in old.loop.values if value not in left]:
        detail = f"no longer runs for ${old.loop.variable} = {listing(lost, 5)}"
        yield Edit("loop", "shortened", detail, line=new.loop.at.line if new.loop else 0)


def _is_shown(step: Step, case: Case) -> bool:
    has_entry = step.kind == "query" or step.claims or "snapshot" in step.expects
    return bool(has_entry and case.options.snapshot and not case.options.xfail)


def _unseen_edits(old: Step, new: Step, case: Case) -> Iterator[Edit]:
    """A claim that is made of another statement is another claim."""
    if not _is_shown(new, case) and _inputs(old) != _inputs(new):
        checked = bool(old.claims or old.expects.keys() - {"ok"})
        yield Edit("statement", "edited", "no snapshot shows how", loosens=checked)


def claim_edits(
    old: Sequence[Claim], new: Sequence[Claim], engines: Sequence[str]
) -> Iterator[Edit]:
    """The old claims that are no longer made on each of these engines."""
    old_texts = {_tokens(claim.text) for claim in old}
    lost = []
    for claim in old:
        twins = [one for one in new if _tokens(one.text) == _tokens(claim.text)]
        wanted = [engine for engine in engines if claim.engine in (None, engine)]
        missing = [e for e in wanted if not any(one.engine in (None, e) for one in twins)]
        if missing and twins:
            detail = f"{claim.text} (no longer on {listing(missing)})"
            yield Edit("claim", "narrowed", detail, line=twins[0].at.line)
        elif missing:
            lost.append(claim)
    added = [claim for claim in new if _tokens(claim.text) not in old_texts]
    pairs = pair_up(lost, added, [lambda one: one.text.partition(":")[0]], lambda one: one.text)
    for position, claim in enumerate(lost):
        if position in pairs:
            now = added[pairs[position]]
            yield Edit("claim", "edited", arrow(claim.text, now.text), line=now.at.line)
        else:
            yield Edit("claim", "removed", claim.text)


def _expect_edits(old: Mapping[str, Expect], new: Mapping[str, Expect]) -> Iterator[Edit]:
    if "error" in new and "error" not in old:
        yield Edit("error", "newly expected", new["error"].argument, line=new["error"].at.line)
    for kind, was in old.items():
        # A write must succeed whether or not it says `expect ok`.
        if kind == "ok":
            continue
        if kind not in new:
            yield Edit("expectation", "removed", kind)
            continue
        for detail in _weakenings(kind, was, new[kind]):
            yield Edit("expectation", "edited", f"{kind}: {detail}", line=new[kind].at.line)


def _weakenings(kind: str, old: Expect, new: Expect) -> Iterator[str]:
    ordered = old.argument == "ordered"
    if kind in ("rows", "snapshot") and ordered and new.argument != "ordered":
        yield "ordered -> unordered"
    if kind == "rows":
        for line in list_differences(_rows(old), _rows(new), ordered):
            verb, _, row = line.partition(" ")
            verb = {"missing": "dropped", "unexpected": "added"}.get(verb, verb)
            yield f"{verb} {row.strip()}"
    elif kind == "shape":
        before, after = shape_lines(old.body), shape_lines(new.body)
        if len(before) != len(after) or any(
            now not in (was, replace(was, nullable=False))
            for was, now in zip(before, after, strict=True)
        ):
            yield arrow(list(map(str, before)), list(map(str, after)))
    elif (kind == "error" and old.argument not in new.argument) or (
        kind == "affected" and _tokens(old.argument) != _tokens(new.argument)
    ):
        yield arrow(old.argument, new.argument)


def _rows(expect: Expect) -> list[str]:
    return [spell(_row(line)) for line in content_lines(expect.body)]


def _row(line: Source) -> object:
    try:
        return parse_json(line.text, line.at)
    except GqtError:
        # A row with a loop's variable in it is JSON only once that is filled in.
        return line.text
