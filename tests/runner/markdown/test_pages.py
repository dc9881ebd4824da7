"""Pages as tests, through pytest itself."""

import pytest

CASE = """```gqt
--- fixture shop
--- query name: lookup
SELECT b FROM t WHERE a = 1
--- expect plan
scan t: access index_probe a
```
"""
FALSE = CASE.replace("WHERE a", "WHERE b")
TREE = "Scan t  index_probe a using by_a\n"
FAILURE = """cases/example.gqt:5: claim failed on sqlite
  claim   scan t: access index_probe a
  found   scan t: access sequential
"""


def output(mark, body=""):
    return f"\n<!-- gqt output: {mark} -->\n```text\n{body}```\n\n"


@pytest.fixture
def project(project):
    project.write("pyproject.toml", "[tool.pytest.ini_options]\n[tool.gqt]\nengine = 'sqlite'\n")
    project.write("fixtures/shop/schema.sql", "CREATE TABLE t (a INTEGER, b INTEGER);")
    project.write("fixtures/shop/setup.sql", "CREATE INDEX by_a ON t (a);")
    return project


def test_blocks_run_only_when_asked_and_fail_at_the_pages_line(project):
    project.write("docs/good.md", CASE + output("plan", TREE))
    project.write("docs/bad.md", "# Title\n\n" + FALSE + "\nSee `src/gone.py`.\n")
    assert project.pytest().code == pytest.ExitCode.NO_TESTS_COLLECTED
    project.pytest("--gqt-docs").failed(
        "docs/bad.md:8: claim failed on sqlite",
        "docs/bad.md:11: the project has no `src/gone.py`",
        "2 failed, 3 passed",
    )


def test_a_stale_count_is_caught_and_refilled(project):
    project.write(
        "cases/graph.gqt",
        """
        --- runner
        engine: graph
        --- schema
        node P { name: String @key }
        --- seed
        {"type": "P", "data": {"name": "a"}}
        --- query
        query q() { match { $p: P { name: "a" } } return { $p.name } }
        """,
    )
    project.write("README.md", "# Memo\n" + output("memo case: cases/graph.gqt"))
    project.update("--gqt-docs", "README.md").passed("1 written")
    true = project.read("README.md")
    project.edit("README.md", "candidates: 3", "candidates: 4")
    project.pytest("--gqt-docs", "README.md").failed(
        "README.md:5: this memo is not what the code prints",
        "-groups: 2, candidates: 4, plans: 2",
        "+groups: 2, candidates: 3, plans: 2",
    )
    assert project.read("README.md") != true
    project.update("--gqt-docs", "README.md").passed()
    assert project.read("README.md") == true


def test_an_update_keeps_every_other_byte_and_follows_the_ci_rule(project):
    def page(tree):
        quoted = "".join(f"> {line}\n" for line in (CASE + output("plan", tree)).splitlines())
        listed = "".join(f"   {line}\n" for line in output("plan", tree).splitlines())
        text = f"\ufeff# Café  \n\n{quoted}\n1. Again:\n{listed}```text\nunmarked\n```\nno end"
        return text.replace("\n", "\r\n").encode()

    project.write("README.md", page("stale\nlines\n"))
    project.update("--gqt-docs", "-n", "2", env={"CI": "true"}).failed("2 written", "CI is set")
    assert (project.root / "README.md").read_bytes() == page(TREE)
    project.update("--gqt-docs", env={"CI": "true"}).passed("0 written")


def test_new_fills_only_empty_blocks(project):
    project.write("README.md", CASE + output("plan") + output("plan", "stale\n"))
    project.pytest("--gqt-docs", env={"UPDATE_SNAPSHOTS": "new"}).failed("1 written", "-stale")
    assert project.read("README.md") == CASE + output("plan", TREE) + output("plan", "stale\n")


def test_a_failure_is_shown_the_same_from_any_folder(project):
    mistake = "```gqt\n--- qeury\n```\n" + output("error as: cases/typo.gqt")
    project.write(
        "docs/a.md", "Text.\n\n" + FALSE + output("failure") + CASE + output("explain") + mistake
    )
    project.update("--gqt-docs").passed("3 written")
    page = project.read("docs/a.md")
    assert FAILURE in page
    assert "lookup on sqlite (cases/example.gqt:2)\n  " + TREE in page
    assert "cases/typo.gqt:1: unknown section" in page
    project.write("docs/a.md", "More text.\n\n" + page)
    project.pytest("--gqt-docs", cwd="docs").passed()


OPEN = "<!-- gqt output: plan -->\n```text\nProse.\n"
REFUSED = {
    "unmarked": (FALSE + output("plan", TREE), "9: no output is taken from a case that fails"),
    "next": (FALSE + CASE + output("failure"), "6: claim failed on sqlite"),
    "passes": (CASE + output("failure"), "9: the page shows a failure, but the case does not"),
    "broken": (CASE.replace("shop", "gone") + output("failure"), "9: the case fails, but not by"),
    "no_memo": (CASE + output("memo"), "3: `lookup` has no memo to show"),
    "no_query": (CASE + output("plan query: lokup"), "9: the case has no query `lokup`"),
    "no_file": (output("plan case: cases/gone.gqt"), "1: there is no case cases/gone.gqt"),
    "no_case": (output("plan"), "1: this output belongs to no case"),
    "no_engine": (CASE + output("plan engine: lance"), "9: the mark must name an engine"),
    "kind": (CASE + output("plna"), "9: unknown output `plna`\n  did you mean `plan`?"),
    "mark": ("<!-- gqt ouptut: plan -->\n", "1: unknown mark `gqt ouptut`"),
    "adrift": (CASE + "<!-- gqt output: plan -->\n\nText.\n", "8: no output block follows"),
    "open": (CASE + "<!-- gqt output: plan -->\n```text\nThe rest.\n", "9: this block is never"),
    "open_to_sh": (CASE + OPEN + "```sh\nls\n```\n", "9: this block is never"),
    "open_to_bare": (CASE + OPEN + "```\nls\n```\n", "13: this block is never"),
    "swallowed": ("```sh\nls\n\n" + FALSE, "1: this block is never"),
    "in_html": (CASE + "<details>" + output("plan") + "```sh\nls\n```\n", "9: no output block"),
    "dashed": ("<!-- GQT-output: plan -->\n```text\n```\n", "1: this output belongs to no case"),
    "folder": (output("plan case: fixtures"), "1: there is no case fixtures"),
    "rows": (CASE[:-4] + "--- expect snapshot\n```\n", "7: a case in a page has no snapshot"),
    "empty": ("Text.\n\n```gqt\n```\n", ""),
    "runner": ("Text.\n\n```gqt\n--- runner\nengnie: x\n```\n", "5: unknown key"),
}


def test_an_update_approves_no_false_claim_and_no_mistake(project):
    for name, (text, _) in REFUSED.items():
        project.write(f"{name}.md", text)
    project.write("latin.md", "é".encode("latin-1"))
    before = {name: project.read(f"{name}.md") for name in REFUSED}
    ran = project.update("--gqt-docs").failed("0 written", "latin.md:1: the file is not UTF-8")
    ran.says(*(f"\n{name}.md:{message}" for name, (_, message) in REFUSED.items()))
    assert {name: project.read(f"{name}.md") for name in REFUSED} == before


def test_wrong_rows_get_no_advice_that_is_only_for_files(project):
    project.write("README.md", CASE[:-4] + '--- expect unordered\n{"b": 1}\n```\n' + output("plan"))
    ran = project.pytest("--gqt-docs").failed("README.md:7: wrong rows", "2 failed")
    assert "--rows" not in ran.out
