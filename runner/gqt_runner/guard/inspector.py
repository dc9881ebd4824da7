"""Planning the application's statements on their copies, and tallying what is found."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase

from gqt import GqtError, Plan, StatementError
from gqt.engine import Catalog, PlanningCopy, Table
from gqt.findings import Finding, Kind
from gqt.plan import (
    Node,
    index_names,
    node_name,
    probed_columns,
    scans,
    unknown_reads,
    walk,
)
from gqt_runner.capture import Roles, reason
from gqt_runner.guard.evidence import Evidence, Example, Tally
from gqt_runner.guard.flaws import Flaw, flaws_in, repeat_in
from gqt_runner.guard.likeness import StandIns
from gqt_runner.guard.watcher import Backlog, Sent, Undetached

_VALUE_IN_ERROR = re.compile(r"""'[^']*'|(?<=: )".*"|\d+""")


class _Verdict:
    """On all the statements that have one text and one shape of plan."""

    def __init__(self, plan: Plan | None, catalog: Catalog, error: str = "") -> None:
        self._plan, self.catalog = plan, catalog
        self.of_plan = flaws_in(plan, catalog) if plan else []
        self._repeats: dict[str, Flaw | None] = {}
        if plan and (unknown := unknown_reads(plan.physical)):
            error = f"its plan does not show what {node_name(unknown[0])} reads"
        self._error = _VALUE_IN_ERROR.sub("?", error.partition("\n")[0])

    def flaws(self, sender: str) -> list[Flaw]:
        unplanned = Flaw(Finding(Kind.UNPLANNED, sender=sender, error=self._error))
        return [*self.of_plan, unplanned] if self._error else self.of_plan

    def repeat(self, sender: str) -> Flaw | None:
        if self._plan and sender not in self._repeats:
            self._repeats[sender] = repeat_in(self._plan, self.catalog, sender)
        return self._repeats.get(sender)


class Inspector:
    def __init__(self, roles: Roles, ignore: Sequence[str], tally: Tally) -> None:
        self._roles, self._ignore, self._tally = roles, ignore, tally
        self._of_statement: dict[tuple[PlanningCopy, Hashable], _Verdict] = {}
        self._of_shape: dict[tuple[PlanningCopy, str, Hashable], _Verdict] = {}
        self._unmade: set[PlanningCopy] = set()
        self._fixes: dict[tuple[_Verdict, Finding], tuple[str, str]] = {}
        self.stand_ins = StandIns()

    def inspect(self, backlog: Backlog, test: str) -> None:
        for sent in {**backlog.sent, **backlog.repeated}:
            if sent.copy in self._unmade:
                continue
            try:
                verdict, sender = self._verdict(sent), self._sender(sent)
                for flaw in verdict.flaws(sender) if sent in backlog.sent else ():
                    self._note(flaw, verdict, sent, test)
                if sent in backlog.repeated and (repeat := verdict.repeat(sender)):
                    self._note(repeat, verdict, sent, test, backlog.repeated[sent])
            except Exception as error:
                self._tally.errors.add(reason(error))

    def _verdict(self, sent: Sent) -> _Verdict:
        key = sent.copy, self.stand_ins.get(sent.copy, sent.likeness) or sent.statement
        if key not in self._of_statement:
            self._make(sent.copy)
            self._of_statement[key] = self._judge(sent)
        return self._of_statement[key]

    def _make(self, copy: PlanningCopy) -> None:
        """That a copy cannot be made is no finding, which could be allowed. It is tried once."""
        try:
            copy.catalog()
        except GqtError:
            self._unmade.add(copy)
            raise

    def _judge(self, sent: Sent) -> _Verdict:
        if isinstance(sent.statement, Undetached):
            return _Verdict(None, {}, sent.statement.reason)
        try:
            plan = sent.copy.explain(sent.statement)
        except StatementError as error:
            return _Verdict(None, {}, error.cause)
        shape = sent.copy, sent.query, tuple(map(_shape, walk(plan.physical)))
        if shape not in self._of_shape:
            catalog = _catalog(sent, plan)
            for name in _tables_read(plan) & catalog.keys():
                if not self._ignores(name):
                    self._tally.of(sent.engine).note_indexed(name, _indexed(catalog[name]))
            self._of_shape[shape] = _Verdict(plan, catalog)
        self.stand_ins.offer(sent.copy, sent.likeness, sent.statement, plan)
        return self._of_shape[shape]

    def _note(self, flaw: Flaw, verdict: _Verdict, sent: Sent, test: str, times: int = 0) -> None:
        finding, tally = flaw.finding, self._tally.of(sent.engine)
        if self._ignores(finding.table):
            return
        # A loop is mended where it runs, and a filter where it is written.
        places = [sent.run_at or sent.built_at] if finding.sender else [sent.built_at, sent.run_at]
        lines = [(self._roles.name_of(one.file), one.line) for one in places if one]
        example = Example(tuple(dict.fromkeys(lines)), sent.query, flaw.columns)
        if finding not in tally.findings or example[:2] < tally.findings[finding].example[:2]:
            example = self._with_fix(example, flaw, verdict, sent)
        rows = table.rows if (table := verdict.catalog.get(finding.table)) else None
        tally.add(finding, Evidence(example, set(lines), {test} - {""}, times, rows))

    def _with_fix(self, example: Example, flaw: Flaw, verdict: _Verdict, sent: Sent) -> Example:
        if not flaw.remedies:
            return example
        table = flaw.finding.table
        indexed = _indexed(sent.copy.catalog()[table])
        example = example._replace(unindexed=[one for one in flaw.columns if one not in indexed])
        if (tried := (verdict, flaw.finding)) not in self._fixes:
            self._fixes[tried] = _first_fix(flaw, verdict, sent)
        fix, fix_in_model = self._fixes[tried]
        return example._replace(fix=fix, fix_in_model=fix_in_model)

    def _sender(self, sent: Sent) -> str:
        place = sent.run_at or sent.built_at
        assert place
        return "::".join(filter(None, [self._roles.name_of(place.file), place.name]))

    def _ignores(self, table: str) -> bool:
        return bool(table) and any(fnmatchcase(table, glob) for glob in self._ignore)


def _first_fix(flaw: Flaw, verdict: _Verdict, sent: Sent) -> tuple[str, str]:
    """The first index that removes the finding and brings no other, in SQL and in the model."""
    table, others = flaw.finding.table, {one.finding for one in verdict.of_plan} - {flaw.finding}
    for keys in flaw.remedies:
        with suppress(StatementError), sent.copy.with_index(table, keys) as fix:
            if _findings_now(sent) <= others:
                return fix, sent.orm.index_in_model(table, keys)
    return "", ""


def _findings_now(sent: Sent) -> set[Finding]:
    plan = sent.copy.explain(sent.statement)
    return {flaw.finding for flaw in flaws_in(plan, _catalog(sent, plan))}


def _catalog(sent: Sent, plan: Plan) -> Catalog:
    """The copy's, with the enums that only the ORM knows to be so."""
    tables = dict(sent.copy.catalog())
    for name in _tables_read(plan) & tables.keys():
        few_valued = [*tables[name].few_valued, *sent.orm.enums(name)]
        tables[name] = replace(tables[name], few_valued=few_valued)
    return tables


def _tables_read(plan: Plan) -> set[str]:
    return {scan.get("table") or "" for scan in scans(plan.physical) if not scan.get("for")}


def _indexed(table: Table) -> set[str]:
    return {index.columns[0] for index in table.indexes if index.columns} & set(table.columns)


def _shape(node: Node) -> Hashable:
    how = node.get("binding"), node.get("access"), *index_names(node), *probed_columns(node)
    return node["node"], node.get("table"), node.get("narrow"), *how
