"""`--stable`: a case or test must give one snapshot and one verdict, whatever the conditions."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gqt import Location
from gqt.changes import Change, compare
from gqt.corpus import AppliedRules
from gqt.errors import listing, shorten
from gqt.failure import Failure
from gqt.plan import render
from gqt.snapshot import Entry
from gqt.text import deep_nesting
from gqt_runner.progress import counted
from gqt_runner.verify.conditions import AS_THEY_ARE, conditions
from gqt_runner.verify.fields import Field, varying
from gqt_runner.verify.noise import Noise
from gqt_runner.verify.observer import Seen
from gqt_runner.verify.report import Report
from gqt_runner.verify.samples import Sample, Sampler, causes
from gqt_runner.verify.subjects import Subject, Subjects

_CHECK = "stable"
_CONTROLS = 6
_MOST_LINES = 20
_SHAPE = {"physical_plan", "inputs", "node", "table", "binding", "access", "index", "mode"}
_PIN = "pin it with a setting, or have the engine leave it out of its plans"
_REPEAT = "make the case give the same rows each time, or keep them out of the snapshot"
_COUNT = "take chance and the clock out of the query and its fixture, or say `work: false`"
_CACHED = "a cache may outlive a test: clear it, or fill it, before the capture begins"
_UNSTABLE = "no rule should strip this: make the planner break its tie the same way each time"


def check_stable(subjects: Subjects, report: Report, rounds: int, folder: Path) -> None:
    if not (subjects.all or subjects.modules):
        return
    sampler = Sampler(subjects, report, rounds, folder)
    for condition in conditions(report):
        sampler.take(condition)
    with deep_nesting():
        # A field that no snapshot keeps may vary, and needs no search for its cause.
        suspects = [
            subject
            for subject, samples in sampler.samples.items()
            if _varies(samples) and any(_Variation(subjects, subject, samples).faults())
        ]
        seeds = {seed for one in suspects for seed in _odd_seeds(sampler.samples[one])}
        controls = [*[AS_THEY_ARE.seed] * _CONTROLS, *sorted(seeds)]
        stage = "looking for what makes some of them vary"
        for seed in counted(stage, controls, len(controls)) if suspects else ():
            sampler.take(replace(AS_THEY_ARE, seed=seed), suspects)
        for subject, samples in sampler.samples.items():
            if samples:
                _report(_Variation(subjects, subject, samples), subject, report)


def _varies(samples: Sequence[Sample]) -> bool:
    return len({sample.text for sample in samples}) > 1


def _odd_seeds(samples: Sequence[Sample]) -> set[int]:
    usual = {sample.text for sample in samples if sample.condition == AS_THEY_ARE}
    return {sample.condition.seed for sample in samples if sample.text not in usual}


def _report(variation: "_Variation", subject: Subject, report: Report) -> None:
    first = variation.seen[0]
    if all(one["skipped"] for one in variation.seen):
        report.unchecked("skipped", first["skipped"], subject)
        return
    if all(one["failures"] for one in variation.seen):
        report.fault(*(Failure(None, text) for text in first["failures"]))
    if any(one["entries"] or not one["failures"] for one in variation.seen):
        report.counts[_CHECK].update(
            {
                "cases compared" if subject.engine else "tests compared": 1,
                "runs": len(variation.seen),
            }
        )
    report.fault(*variation.faults())
    for line in variation.tolerated:
        report.listed("variation that `tolerate` allows", line)


class _Variation:
    """All the samples of one case or test."""

    def __init__(self, subjects: Subjects, subject: Subject, samples: list[Sample]) -> None:
        parsed = {text: json.loads(text) for text in {sample.text for sample in samples}}
        self.seen: list[Seen] = [parsed[sample.text] for sample in samples]
        self.tolerated: list[str] = []
        self._samples, self._subject = samples, subject
        self._on_engine = f" on {subject.engine}" if subject.engine else ""
        self._case = subjects.case(subject) if subject.engine else None
        self._rules = (self._case and self._case.rules) or AppliedRules()
        self._tolerate = subjects.runner.project(subject.path.parent).config.tolerate

    def faults(self) -> Iterator[Failure]:
        if not _varies(self._samples):
            return
        verdicts = [json.dumps(one["verdict"]) for one in self.seen]
        flaky = len(set(verdicts)) > 1
        if flaky:
            yield self._flaky(verdicts)
        if self._case is None:
            yield from self._of_test()
        elif flaky or (self._case.options.snapshot and not self._case.options.xfail):
            for step_run in self._case.step_runs():
                yield from self._of_query(step_run.key, step_run.step.at, may_strip=not flaky)

    def _of_test(self) -> Iterator[Failure]:
        at = Location(self._subject.path, self._subject.line)
        for key in dict.fromkeys(key for one in self.seen for key in one["entries"]):
            sent = [key in one["entries"] for one in self.seen]
            if not all(sent) and not any(one["verdict"] for one in self.seen):
                lines = [f"varies  {listing(causes(self._samples, sent))}"]
                title = f"{key} is sent in only {sum(sent)} of {len(sent)} runs"
                yield Failure(at, title, lines, advice=[_CACHED])
            yield from self._of_query(key, at, may_strip=False)

    def _flaky(self, verdicts: list[str]) -> Failure:
        lines = [f"varies  {listing(causes(self._samples, verdicts))}"]
        xfail = self._case and self._case.options.xfail
        for verdict, count in Counter(verdicts).most_common(2):
            seen = self.seen[verdicts.index(verdict)]
            passes = "every claim holds" if xfail and not seen["verdict"] else ""
            said = "\n".join(seen["failures"][:1]) or seen["skipped"] or passes or "it passes"
            lines += ["", f"in {count} of {len(verdicts)} runs:", *said.split("\n")]
        steps = self._case.steps if self._case else ()
        at = steps[0].at if steps else Location(self._subject.path, self._subject.line)
        return Failure(at, f"the verdict{self._on_engine} is unstable", lines)

    def _of_query(self, key: str, at: Location, *, may_strip: bool) -> Iterator[Failure]:
        having = [n for n, one in enumerate(self.seen) if key in one["entries"]]
        samples = [self._samples[n] for n in having]
        entries = [self.seen[n]["entries"][key] for n in having]
        if len(set(map(json.dumps, entries))) < 2:
            return
        query = _Query(key + self._on_engine, at, samples)
        noise = None
        if all("document" in entry for entry in entries):
            documents = [entry["document"] for entry in entries]
            noise = Noise(documents, self._rules, query.causes)
            entries = [{"document": document} for document in noise.kept()]
        kinds = {change.kind for change in self._changes(entries)}
        # A snapshot lets a small change of work pass, but a count must never vary at all.
        kinds |= {"work"} if len({json.dumps(one.get("work")) for one in entries}) > 1 else set()
        if kinds and kinds <= set(self._tolerate):
            self.tolerated.append(f"{at}: {query.name}: {listing(sorted(kinds))}")
        elif kinds and noise:
            yield self._of_documents(query, noise, list(varying(documents)), may_strip)
        elif kinds:
            fields = list(varying(entries))
            flips = any(map(_is_shape, fields))
            advice = _REPEAT if all(field.location[0] == "rows" for field in fields) else _PIN
            advice = _COUNT if kinds == {"work"} else advice
            yield self._unstable(query, entries) if flips else query.varied(fields, advice)

    def _changes(self, entries: list[Entry]) -> Iterator[Change]:
        """From the first entry to each of the others."""
        distinct = {json.dumps(entry): {"": Entry(query="") | entry} for entry in entries}
        first, *others = distinct.values()
        for other in others:
            yield from compare(first, other, self._rules.sections)

    def _of_documents(
        self, query: "_Query", noise: Noise, fields: list[Field], may_strip: bool
    ) -> Failure:
        offered = noise.rules(fields)
        rules = [rule for rule, _ in offered]
        if not noise.settles(rules):
            failure = self._unstable(query, [{"document": one} for one in noise.kept(rules)])
            others = [field.path for _, covered in offered for field in covered]
            also = [f"these vary too: {listing(others)}"] if others else []
            return replace(failure, advice=[*failure.advice, *also])
        for rule in list(rules):
            if noise.settles(fewer := [other for other in rules if other is not rule]):
                rules = fewer
        failure = query.varied([f for rule, covered in offered if rule in rules for f in covered])
        if may_strip and self._case and self._case.rules:
            advice = "if no plan depends on it, add this to `strip` in the corpus:"
            return replace(failure, advice=[advice, "  " + ", ".join(map(json.dumps, rules))])
        return failure

    def _unstable(self, query: "_Query", entries: list[Entry]) -> Failure:
        texts = [json.dumps(entry) for entry in entries]
        forms = Counter(texts).most_common()
        shown = [entries[texts.index(text)] for text, _ in forms]
        # The two commonest forms may differ in a mere field, where a third has another shape.
        second = next((n for n, one in enumerate(shown) if _flips(shown[0], one)), 1)
        pair = [shown[0], shown[second]]
        sentences = [one.sentence for change in self._changes(pair) for one in change.differences]
        lines = [f"varies  {listing(causes(query.samples, texts))}", *_bounded(sentences)]
        for number, entry, (_, count) in zip((1, 2), pair, (forms[0], forms[second]), strict=True):
            lines += ["", f"form {number}, in {count} of {len(texts)} runs:", *_drawn(entry, pair)]
        title = f"the plan of {query.name} is unstable: it has {len(forms)} forms"
        return Failure(query.at, title, [*lines, ""], advice=[_UNSTABLE])


class _Query:
    """One query of a case, in the samples that got as far as its plan."""

    def __init__(self, name: str, at: Location, samples: list[Sample]) -> None:
        self.name, self.at, self.samples = name, at, samples

    def causes(self, field: Field) -> list[str]:
        return causes(self.samples, field.texts)

    def varied(self, fields: Sequence[Field], advice: str = _PIN) -> Failure:
        lines = [f"{one.path} varies {listing(self.causes(one))}: {one.shown()}" for one in fields]
        return Failure(
            self.at, f"the snapshot of {self.name} varies", _bounded(lines), advice=[advice]
        )


def _flips(one: Entry, other: Entry) -> bool:
    return any(map(_is_shape, varying([one, other])))


def _is_shape(field: Field) -> bool:
    return field.key in _SHAPE and field.location[0] != "rows"


def _drawn(entry: Entry, pair: list[Entry]) -> list[str]:
    """A tree; or the part of a document that holds all in which the pair differs."""
    if "document" not in entry:
        return render(entry["physical_plan"], most=2 * _MOST_LINES)
    places = [field.location[:-1] for field in varying([one["document"] for one in pair])]
    part: Any = entry["document"]
    location = []
    for keys in zip(*places, strict=False):
        if len(set(keys)) > 1:
            break
        part = part[keys[0]]
        location.append(keys[0])
    return [f"{Field(tuple(location), ()).path} = {shorten(json.dumps(part), 2000)}"]


def _bounded(lines: list[str]) -> list[str]:
    cut = len(lines) - _MOST_LINES
    return lines if cut <= 0 else [*lines[:_MOST_LINES], f"... and {cut} more"]
