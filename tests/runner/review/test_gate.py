"""What counts as naming a change and giving a reason."""

import json

import pytest

from gqt.changes import Difference, Edit
from gqt_runner.review import ReviewItem
from gqt_runner.review.gate import draft, rule
from support import REPO
from support.repositories import CASE, SNAPSHOT, draft_in, query_case

HEAD = "## Snapshot changes\n\n"
WHY = "the index was never used"


def plan(source=CASE, query="of_day", sentence="lost", snapshot=SNAPSHOT):
    return ReviewItem("plan", (Difference("plan", sentence),), source, query, snapshot, "sqlite")


def loosening(source=CASE, query="of_day"):
    return ReviewItem.of_edit(Edit("claim", "removed", "no sort", query), source)


def passes(body, *items):
    return not rule(items, body, []).unexplained


@pytest.mark.parametrize(
    "text",
    [
        f"- `{CASE}`: {WHY}",
        f"- {CASE} - {WHY}",
        f"* **{CASE}**: {WHY}",
        f"- [x] ./{CASE}::of_day: {WHY}",
        f"1. of_day: {WHY}",
        f"We dropped the index under `of_day`, since {WHY}.",
        f"As {WHY}, the plan in shop/orders.gqt scans.",
        f"- `{CASE}`\n  - {WHY}",
        f"- `{CASE}`\n\n  {WHY}",
        f"These scan, as {WHY}:\n\n- `{CASE}`",
        f"- `{CASE}`\n\nReason: {WHY}",
        f"### {CASE}\n\n{WHY}",
        f"| case | why |\n|---|---|\n| {CASE} | {WHY} |",
        f"- `{CASE}`: 索引は使われていない",
        f"- `{CASE}`: {WHY}\n\n## Testing\n\nTODO",
    ],
)
def test_a_name_with_a_reason(text):
    assert passes(f"# Title\n\n{HEAD}{text}".replace("\n", "\r\n"), plan(), loosening())


@pytest.mark.parametrize(
    "head", ["# SNAPSHOT CHANGES", "Snapshot changes\n---", "**Snapshot changes:**"]
)
def test_other_ways_to_write_the_heading(head):
    assert passes(f"{head}\n\n- {CASE}: {WHY}", plan())


@pytest.mark.parametrize(
    "body",
    [
        "",
        f"- `{CASE}`: {WHY}",
        f"{HEAD}{WHY}",
        f"{HEAD}## Other\n\n- `{CASE}`: {WHY}",
        f"<!--\n{HEAD}-->\n- `{CASE}`: {WHY}",
        f"```\n{HEAD}```\n- `{CASE}`: {WHY}",
        f"{HEAD}<!-- {CASE}: {WHY} -->",
        f"{HEAD}<!--\n\n- {CASE}: {WHY}",
        f"{HEAD}[//]: # ({CASE}: {WHY})",
        f"{HEAD}- `{CASE}`: <!-- {WHY} -->",
        f"{HEAD}- `{CASE}`: <reason goes here>",
        f"{HEAD}```\n- {CASE}: {WHY}\n```",
        f"{HEAD}~~~\n- {CASE}: {WHY}",
        f"{HEAD}    {CASE}: {WHY}",
        f"{HEAD}- `{CASE}`\n  ```\n  {WHY}\n  ```",
        f"{HEAD}- `{CASE}`: `{WHY}`",
        f"{HEAD}- `{CASE}`",
        f"{HEAD}- {CASE} and {SNAPSHOT}, cases/other.gqt",
        f"{HEAD}- `{CASE}`: n/a",
        f"{HEAD}- `{CASE}`: no changes",
        f"{HEAD}- `{CASE}`: ...",
        f"{HEAD}- `{CASE}`: TODO explain this",
        f"{HEAD}- `{CASE}` Reason: todo, write it later",
        f"{HEAD}These scan now:\n\n- `{CASE}`: TODO",
        f"{HEAD}- `cases/other.gqt`: {WHY}\n- `{CASE}`",
        f"{HEAD}- `cases/other.gqt`\n  - {WHY}\n- `{CASE}`",
        f"{HEAD}`cases/other.gqt`: {WHY}\n\n- `{CASE}`",
        f"{HEAD}| case | the reason given |\n|---|---|\n| {CASE} | |",
        f"{HEAD}- `{CASE}`\n\nFixes the slow page.",
        f"{HEAD}- `{CASE}::of_customer`: {WHY}",
        f"{HEAD}- `old_{CASE}x`, `cases/shop/back_orders.gqt`, `cases/sho`: {WHY}",
        f"{HEAD}In some cases the orders of a shop are slow.",
        f"{HEAD}- `*`: {WHY}",
        (REPO / ".github/pull_request_template.md").read_text(),
        draft([plan()]),
    ],
)
def test_no_reason(body):
    assert not passes(body, plan())


@pytest.mark.parametrize(
    "name",
    ["cases/shop/", "`cases`", "snapshots/shop", "cases/*/*.gqt", "cases/**/shop/*", SNAPSHOT],
)
def test_a_folder_or_glob_covers_snapshots_and_never_a_loosening(name):
    body = f"{HEAD}- {name}: {WHY}"
    assert passes(body, plan())
    ruling = rule([plan(), loosening()], body, [])
    assert ruling.unexplained == [loosening()]


def test_a_name_that_fits_two_cases_covers_a_loosening_in_neither():
    both = loosening(), loosening(f"other/{CASE}")
    for name in ("of_day", "orders.gqt"):
        assert len(rule(both, f"{HEAD}- `{name}`: {WHY}", []).unexplained) == 2
    assert rule(both, f"{HEAD}- `{CASE}`: {WHY}", []).unexplained == [both[1]]


@pytest.mark.parametrize("path", [CASE, SNAPSHOT])
def test_a_misspelt_name_gets_the_nearest_that_lacks_a_reason(path):
    body = f"{HEAD}- `{path}::of_da`: {WHY}"
    assert rule([plan()], body, []).faults == [
        f"`{path}::of_da` matches no change: did you mean `{path}::of_day`?"
    ]
    assert not rule([plan(), plan(query="of_da")], body, []).faults
    assert not rule([plan()], f"{body}\n- `{CASE}`: {WHY}", []).faults


def test_a_looped_query_is_named_by_its_step_or_its_turn():
    step_runs = plan(query="each[1]"), plan(query="each[2]#2")
    assert passes(f"{HEAD}- `each`: {WHY}", *step_runs)
    assert rule(step_runs, f"{HEAD}- `{CASE}::each[1]`: {WHY}", []).unexplained == [step_runs[1]]


def test_a_name_of_several_words_is_not_its_own_reason():
    spaced = plan("cases/big shop/all my orders.gqt")
    assert not passes(f"{HEAD}- cases/big shop/all my orders.gqt:", spaced)
    assert passes(f"{HEAD}- cases/big shop/all my orders.gqt: {WHY}", spaced)


@pytest.mark.parametrize("name", ["a b", "a`b``", "*[x]", "<!--", "a\nb\x1b", "TODO", "##[error]"])
def test_a_draft_passes_once_filled_whatever_the_names(name):
    items = [plan(snapshot=f"s/{name}.json", sentence=name), loosening(f"cases/{name}.gqt")]
    text = draft(items)
    assert len(rule(items, text, []).unexplained) == 2
    assert len(rule(items, text.replace("Reason: TODO", WHY, 1), []).unexplained) == 1
    assert passes(text.replace("Reason: TODO", WHY), *items)


@pytest.mark.parametrize("groups", [1, 500])
def test_the_draft_for_a_thousand_changes_fits_in_a_body(groups):
    items = [
        plan(sentence=str(n % groups), snapshot=f"snapshots/{n % 50}/{n}.sqlite.json")
        for n in range(1000)
    ]
    text = draft(items)
    assert len(text) < 10_000
    assert passes(text.replace("TODO", WHY), *items)


def test_the_visible_words_of_the_repositorys_template_are_no_reason(repo):
    template = f"{HEAD}Say why each one changed:\n\n- `cases/*`: your reason here\n"
    repo.write(".github/PULL_REQUEST_TEMPLATE.md", template)
    repo.drop_index()
    repo.record()
    assert not repo.passes(template)
    assert not repo.passes(template + f"- `{CASE}`\n")
    assert repo.passes(template.replace("your reason here", WHY))


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_the_pasted_output_of_diff_is_no_reason(repo, form):
    repo.drop_index()
    repo.edit(CASE, "no full scan\n", "")
    repo.record()
    assert not repo.passes(HEAD + repo.diff(form))
    repo.git("restore", CASE)
    assert not repo.passes(HEAD + repo.diff(form))


def test_no_change_and_new_snapshots_need_no_body(repo):
    repo.gqt("gate", "--base", "main").passed("gate passed: nothing to explain")
    repo.write("cases/new.gqt", query_case("SELECT 1"))
    repo.record()
    repo.gqt("gate", "--base", "main").passed("1 plan is new", "cases/new.gqt::q")


def test_the_body_comes_from_the_event_a_file_or_standard_input(repo, tmp_path):
    repo.drop_index()
    repo.record()
    gate, body = ("gate", "--base", "main"), f"{HEAD}- {CASE}: {WHY}"
    repo.gqt(*gate).failed("give its body with `--body FILE`")
    repo.gqt(*gate, "--body", "nope.md").failed("nope.md: cannot read the file")
    repo.gqt(*gate, "--body", "-", stdin=body).passed()
    event = tmp_path / "event.json"
    for text, code in ((None, 1), (body, 0)):
        event.write_text(json.dumps({"pull_request": {"body": text}}))
        assert repo.gqt(*gate, env={"GITHUB_EVENT_PATH": str(event)}).code == code


def test_from_red_to_merged(repo, tmp_path):
    body = tmp_path / "body.md"
    body.write_text((REPO / ".github/pull_request_template.md").read_text())
    gate = ("gate", "--base", "main", "--body", body)
    repo.gqt(*gate).passed()

    repo.drop_index()
    repo.pytest().failed("index_probe day -> sequential", f"pending   .gqt/pending/{SNAPSHOT}")
    repo.gqt("accept").passed(f"wrote    {SNAPSHOT}")
    repo.pytest().passed()
    repo.commit()

    failed = repo.gqt(*gate).failed("gate failed: 1 change has no reason")
    body.write_text(draft_in(failed.out))
    repo.gqt(*gate).failed("still has TODO for its reason")
    body.write_text(draft_in(failed.out).replace("TODO", WHY))
    repo.gqt(*gate).passed("gate passed: every change has a reason")

    repo.edit(CASE, "no full scan\n", "")
    again = repo.gqt(*gate).failed("claim removed: no full scan")
    assert f"`{CASE}::of_customer`" in draft_in(again.out)
    assert "of_day" not in draft_in(again.out)
