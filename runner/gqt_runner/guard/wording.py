"""A finding as it is shown."""

import re
from pathlib import Path

from gqt import Location
from gqt.errors import listing, shorten
from gqt.failure import Failure
from gqt.findings import Finding, GoldenFile, Kind
from gqt_runner.guard.evidence import Evidence, SourceLine

# An ORM lists every column, and names the table of each.
_COLUMN_LIST = re.compile(r"(?<=SELECT )(DISTINCT )?(?:(?!\bSELECT\b|\bFROM\b).){60,}?(?= FROM )")
_NEEDLESS_QUOTES = re.compile(r'"([a-z_][a-z0-9_]*)"')
_MOST_SENDERS = 3
_ADVICE = {
    Kind.REPEAT: "fetch or change the rows together: a join, eager loading, or one IN (...)",
    Kind.UNPLANNED: "nothing is known of how it reads its tables",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def spelled(line: SourceLine) -> str:
    return str(Location(Path(line[0]), line[1]))


def failure_of(finding: Finding, evidence: Evidence, golden: GoldenFile, root: Path) -> Failure:
    example, known = evidence.example, finding in golden.known
    (file, line), *runners = example.senders
    lines = [f"run by {spelled(one)}" for one in runners]
    if others := sorted(evidence.senders - set(example.senders)):
        lines.append(f"also from {listing(map(spelled, others), _MOST_SENDERS)}")
    if evidence.rows is not None:
        lines.append(f"{finding.table} has {counted(evidence.rows, 'row')} in production")
    if evidence.times:
        lines.append(f"sent {evidence.times:,} times in one call")
    if tests := sorted(evidence.tests):
        more = f", and {counted(len(tests) - 1, 'more test')}" if tests[1:] else ""
        lines.append(f"sent by {tests[0]}{more}")
    query = _short(example.query, finding.table)
    lines.append(query)
    if lost := [one for one in example.unindexed if one in golden.indexed.get(finding.table, ())]:
        lines.append(f"{finding.table} has lost the index that it had on {listing(lost)}")
    advice = [f"this index removes it: {example.fix}", example.fix_in_model] if example.fix else []
    advice.append(_ADVICE.get(finding.kind, ""))
    if not known:
        advice.append(f'if it is meant: gqt allow {finding.id} --reason "..."')
    elif golden.known[finding]:
        advice.append(f"allowed: {golden.known[finding]}")
    title = f"{finding}  ({'known' if known else 'new'}: {finding.id})"
    at = Location(root / file, line)
    return Failure(
        at, title, lines, "finding", advice=list(filter(None, advice)), text=example.query
    )


def _short(query: str, table: str) -> str:
    query = _NEEDLESS_QUOTES.sub(r"\1", _COLUMN_LIST.sub(r"\1...", query))
    if table and " JOIN " not in query and query.count(" FROM ") <= 1:
        query = query.replace(f"{table}.", "")
    return shorten(query, 400)
