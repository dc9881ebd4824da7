"""`gqt diff` and `gqt gate`."""

import sys
from collections.abc import Callable
from pathlib import Path

from gqt.text import decode, read_text
from gqt_runner.progress import Stage
from gqt_runner.review import github
from gqt_runner.review.audit import Audit
from gqt_runner.review.diff import find_changes
from gqt_runner.review.formats import as_json, as_markdown, as_text
from gqt_runner.review.git import ListedTree, Versions, versions
from gqt_runner.review.items import Group, grouped
from gqt_runner.review.report import changes_page

_MOST_FAULTS = 10
# A pull request's body holds 65,536 characters, so a longer draft is of no use in a summary.
_MOST_DRAFT = 65_536


def diff_text(base: str, form: str, whole: bool) -> str:
    with Stage("comparing with", base):
        groups = grouped(find_changes(versions(Path.cwd(), base), validate=form == "html"))
    if form == "html":
        return changes_page(groups, base)
    if form == "json":
        return as_json(groups)
    return (as_markdown if form == "markdown" else as_text)(groups, whole=whole)


def run_gate(
    base: str, body_file: Path | None, audit: Callable[[ListedTree], Audit] | None = None
) -> int:
    """Print the ruling, and give the exit code. `audit` reads the receipts, if there are any."""
    body = github.event_body() if body_file is None else _read_body(body_file)
    with Stage("comparing with", base):
        both = versions(Path.cwd(), base)
        audited = audit(both.new) if audit else None
        groups = grouped(find_changes(both, validate=True, with_receipts=bool(audited)))
    if audited:
        audited.report(both.new)
    all_checked = audited is None or audited.passed
    return 0 if _has_reasons(groups, both, body, all_checked) and all_checked else 1


def _has_reasons(groups: list[Group], both: Versions, body: str | None, all_checked: bool) -> bool:
    from gqt_runner.review.gate import draft, rule, template_passages

    items = [item for group in groups for item in group.items]
    ruling = rule(items, body or "", template_passages(both.new))
    print(as_text(groups), end="\n\n")
    if not ruling.unexplained:
        owed = any(item.needs_reason for item in items)
        verdict = "gate passed: " + ("every change has a reason" if owed else "nothing to explain")
        if not all_checked:
            verdict = "gate failed: no change lacks a reason, but the receipts fall short, as above"
        print(verdict)
        github.write_summary(f"## {verdict}\n\n{as_markdown(groups)}")
        return True
    count = len(ruling.unexplained)
    verdict = f"gate failed: {count:,} {'change has' if count == 1 else 'changes have'} no reason"
    faults = ruling.faults[:_MOST_FAULTS]
    if body is None:
        faults = ["there is no pull request here: give its body with `--body FILE`"]
    advice = "Put this in the pull request's body, with a reason for each TODO:"
    section = draft(ruling.unexplained)
    print(verdict, *(f"  {fault}" for fault in faults), sep="\n")
    for command in github.annotations(ruling.unexplained, both.new, "Change without a reason"):
        print(command)
    print("", advice, "", section, sep="\n")
    # No line of a draft is only backticks, so none can close the fence.
    pasteable = f"{advice}\n\n```markdown\n{section}\n```"
    if len(section) > _MOST_DRAFT:
        pasteable = "The log of this step has a draft of the section."
    listed = "\n".join(f"- {fault}" for fault in faults)
    github.write_summary(f"## {verdict}\n\n{listed}\n\n{pasteable}\n\n{as_markdown(groups)}")
    return False


def _read_body(path: Path) -> str:
    return decode(sys.stdin.buffer.read(), path) if str(path) == "-" else read_text(path)
