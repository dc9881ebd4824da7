"""`--indexes`: each query again with index use switched off."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gqt import GqtError, Plan, Result, Statement
from gqt.case import StepRun
from gqt.claims import Claim, Evidence, Refuted, evidence_of
from gqt.engine import IndexSwitching
from gqt.failure import Failure
from gqt.plan import SCANS, Node, access_text, render, scan_name, scans
from gqt_runner.execution import OpenCase
from gqt_runner.verify.report import Report
from gqt_runner.verify.rows import Comparison, Undetermined
from gqt_runner.verify.subjects import Subjects, step_name
from gqt_runner.verify.usage import Usage

_CHECK = "indexes"
_MOST_NODES = 30
_INDEXED = ("index_probe", "index_walk")
_ABOUT_THE_ENGINE = re.compile(r"(?is)(?:\s|--[^\n]*\n)*(?:pragma|show)\b|.*\bpragma_\w+\s*\(")


def check_indexes(subjects: Subjects, report: Report) -> None:
    usage = Usage(subjects.runner)

    def visit(run: OpenCase, step_run: StepRun) -> None:
        _Step(run, step_run, report).check(usage)

    subjects.each_step_run(_CHECK, report, IndexSwitching, "cannot switch indexes off", visit)
    for line in usage.unused():
        report.listed("indexes that none of these cases uses", line)


class _Step:
    def __init__(self, run: OpenCase, step_run: StepRun, report: Report) -> None:
        self._run, self._step_run, self._report = run, step_run, report
        self._at, self._name = step_run.step.at, step_name(run, step_run)

    def _with(self, statement: Statement) -> Result:
        return self._run.afresh().perform(self._step_run, statement)

    def _without(self, statement: Statement) -> Result:
        session = self._run.can.need(IndexSwitching, "switch indexes off")
        return self._run.afresh().deadline.within(partial(session.run_without_indexes, statement))

    def _unchecked(self, why: str) -> None:
        self._report.unchecked(_CHECK, why, self._at)

    def check(self, usage: Usage) -> None:
        statement = replace(self._run.statement(self._step_run), explain=True)
        reads = not statement.writes
        # A write is only planned. Sent as a read, it cannot change the data.
        statement = replace(
            statement, writes=False, execute=reads, measure=reads and statement.measure
        )
        try:
            indexed = self._with(statement)
        except GqtError:
            if reads:
                raise
            if self._run.claims(self._step_run):
                self._unchecked(f"{self._run.started.name} cannot plan a write without making it")
            return
        evidence = evidence_of(self._run.observe(self._step_run, statement, indexed))
        if evidence is None:
            return
        usage.note(self._run, evidence)
        if self._step_run.step.saved:
            self._unchecked("a saved plan has its access paths fixed")
        elif reads or self._run.claims(self._step_run):
            self._compare(statement, indexed, evidence)

    def _compare(self, statement: Statement, indexed: Result, evidence: Evidence) -> None:
        try:
            plain = self._without(statement)
        except GqtError as error:
            self._unchecked(f"it does not run without indexes: {error.cause}")
            return
        if plain.plan is None:
            self._unchecked("it has no plan without indexes")
            return
        self._check_claims(evidence, replace(evidence, plan=plain.plan))
        if _probes(plain.plan):
            self._unchecked("the engine probes an index even with index use switched off")
        elif indexed.rows is not None:
            self._check_rows(statement, indexed, plain, evidence)

    def _check_rows(
        self, statement: Statement, indexed: Result, plain: Result, evidence: Evidence
    ) -> None:
        language = self._run.started.engine.language
        comparison = Comparison(statement, language, self._without, plain)
        try:
            lines = comparison.differences(indexed, self._with)
        except Undetermined as why:
            self._unchecked(str(why))
            return
        if lines and (_ABOUT_THE_ENGINE.match(statement.text) or _reads_only_the_system(evidence)):
            self._unchecked("the rows differ, but they come from the engine's own tables")
            return
        self._report.counts[_CHECK]["queries compared"] += 1
        if lines:
            assert plain.plan
            lines += _tree("with indexes", evidence.plan) + _tree("without", plain.plan)
            lines += ["", "an access path must not change the rows: mend the planner or the index"]
            title = f"{self._name} gives other rows with indexes than without"
            self._report.fault(Failure(self._at, title, lines))

    def _check_claims(self, indexed: Evidence, plain: Evidence) -> None:
        refutations = []
        for claim in self._run.claims(self._step_run):
            if claim.judge(indexed):
                if claim.wants_probe:
                    self._report.unchecked(_CHECK, "the claim is red with indexes too", claim.at)
            elif isinstance(not_held := claim.judge(plain), Refuted):
                refutations.append(not_held)
                self._report.counts[_CHECK]["index_probe claims that went red"] += claim.wants_probe
            elif claim.wants_probe:
                self._report.fault(self._never_red(claim, plain.plan))
        for scan in scans(indexed.plan.physical):
            if scan.get("access") in _INDEXED and not any(map(_is_about(scan), refutations)):
                line = f"{self._at}: scan {scan_name(scan)}: access {access_text(scan)}"
                heading = "index use that no claim guards"
                self._report.listed(heading, f"{line} ({self._run.started.name})")

    def _never_red(self, claim: Claim, plan: Plan) -> Failure:
        lines = [f"claim   {claim.text}", *_tree("without indexes", plan), ""]
        lines.append("it may miss a lost index: check that the engine reports the plan that runs")
        title = f"claim does not go red on {self._run.started.name} with index use switched off"
        return Failure(claim.at, title, lines)


def _probes(plan: Plan) -> bool:
    return any(scan.get("access") == "index_probe" for scan in scans(plan.physical))


def _is_about(scan: Node) -> Callable[[Refuted], bool]:
    """A refutation that points at no scan, as that of `no sort`, is about the whole plan."""

    def is_about(refuted: Refuted) -> bool:
        names = [scan_name(node) for node in refuted.nodes if node["node"] in SCANS]
        return not names or scan_name(scan) in names

    return is_about


def _reads_only_the_system(evidence: Evidence) -> bool:
    """As a query of `sqlite_master` does, whose rows are about the indexes themselves."""
    read = [scan.get("table") for scan in scans(evidence.plan.physical)]
    if evidence.catalog is None or not read or None in read:
        return False
    return evidence.catalog().keys().isdisjoint(read)


def _tree(heading: str, plan: Plan) -> list[str]:
    return ["", f"{heading}:", *render(plan.physical, most=_MOST_NODES)]
