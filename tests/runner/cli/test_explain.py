"""The claims that `gqt explain` suggests, and writes with `--write`."""

import pytest

from support import require

HEAD = (
    "--- runner\nengine: sqlite\nsnapshot: false\n--- schema\n"
    "CREATE TABLE t (a INTEGER PRIMARY KEY, b TEXT, c TEXT);\nCREATE INDEX i ON t (b);\n"
)
BY_B = "--- query name: by_b\nSELECT a FROM t WHERE b = 'x'\n"


def written(project, text, *options):
    path = project.write("cases/a.gqt", "")
    path.write_bytes(text.encode())
    project.gqt("explain", "cases/a.gqt", "--write", *options).passed("wrote ")
    return path.read_bytes().decode()


def without_ceilings(text):
    return "".join(line for line in text.splitlines(True) if not line.startswith("work <= "))


@pytest.mark.parametrize(("mark", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_write_adds_claims_to_queries_that_have_none_and_keeps_every_byte(project, mark, ending):
    def case(first, last):
        text = (
            f"{HEAD}--- query name: one\nSELECT a FROM t WHERE b = :b  \n"
            f'--- params\n{{"b": "x"}}\n--- expect unordered\n{first}\n# The next one is claimed.\n'
            "--- query name: two\nSELECT c FROM t\n--- expect plan\nno sort\n"
            "--- query name: wrong\nSELECT d FROM t\n--- expect error: no such column\n"
            f"--- query name: last\nSELECT c FROM t WHERE a = 1{last}"
        )
        return mark + text.replace("\n", ending)

    claims = "--- expect plan\nscan t: access index_probe {}\nno full scan\nno unindexed filter\n"
    after = written(project, case("", ""))
    assert without_ceilings(after) == case(claims.format("b"), "\n" + claims.format("a"))
    project.pytest().passed()
    assert written(project, after) == after


def test_written_claims_stop_a_regression_and_survive_a_new_alias(project):
    after = written(project, HEAD + BY_B)
    project.write("cases/a.gqt", after.replace("a FROM t WHERE b", "a, c FROM t u WHERE u.b"))
    project.pytest().passed()
    project.write("cases/a.gqt", after.replace("WHERE b", "WHERE lower(b)"))
    project.pytest().failed("tests a function of b, and i can serve only the bare column")


def test_a_step_in_a_loop_gets_what_holds_in_every_turn(project):
    loop = "--- foreach $n 5 5000\n--- query name: q\nSELECT a FROM t ORDER BY b LIMIT :n\n"
    loop += '--- params\n{"n": ${n}}\n--- endloop\n'
    assert written(project, HEAD + loop, "--query", "q[5]") == HEAD + loop
    assert "no full scan" not in written(project, HEAD + loop)
    assert "no full scan" in written(project, HEAD + loop.replace("5000", "50"))
    project.pytest().passed()


def test_engines_that_differ_get_sections_of_their_own(project):
    require("duckdb")
    head = HEAD.replace("engine: sqlite", "engines: [sqlite, duckdb]")
    query = "--- query name: q\nSELECT t.a FROM t JOIN t u ON u.b = t.c\n"
    shared, *own = written(project, head + query).split("--- expect plan")[1:]
    assert "no cross join" in shared
    assert own[0].startswith(" engine: sqlite\n")
    project.pytest().passed()


def test_a_claim_on_a_capture_is_a_mistake_in_a_case(project):
    project.write("cases/a.gqt", HEAD + BY_B + "--- expect plan\nno repeats\nstatements <= 1\n")
    project.gqt("check", "cases").failed("a.gqt:10:", "a.gqt:11:", "`plans.capture(...)`")


def test_a_snapshot_that_lost_a_probe_says_why(project):
    case = HEAD.replace("snapshot: false\n", "") + BY_B
    project.write("cases/a.gqt", case)
    project.gqt("update").passed()
    project.write("cases/a.gqt", case.replace("WHERE b = 'x'", "WHERE b = 'x' OR c = 'y'"))
    project.pytest().failed("has an OR, and no index serves its test of c")
