import pytest

from support import REPO

HEAD = "--- runner\nengine: sqlite\n--- schema\nCREATE TABLE t (a INTEGER PRIMARY KEY, b TEXT);\n"


@pytest.mark.parametrize("arguments", [(), ("--engine", "sqlite"), ("--engine", "lance")])
def test_init_gives_a_project_that_passes_and_overwrites_nothing(project, arguments):
    project.gqt("init", *arguments).passed("wrote  cases/first.gqt")
    project.gqt("run", "-q").passed("1 checked, 0 written")
    project.gqt("init").failed("cases/first.gqt: this exists already")


def test_run_has_pytests_arguments_and_exit_codes(project):
    project.write("cases/a.gqt", HEAD + "--- query\nSELECT 1\n")
    assert project.gqt("run", "-k", "nothing").code == 5
    assert project.gqt("run", "cases").code == 1
    project.gqt("update", "-q", "cases").passed("1 written")


def test_check_lists_every_mistake_and_runs_nothing(project):
    project.write("cases/a.gqt", HEAD + "--- query\nSELECT 1\n--- expect plan\nno srot\nno scn t\n")
    project.write("cases/b.gqt", HEAD + "--- seed\n{\n--- query\nx\n--- expect unordered\n[1]\n")
    project.write("cases/c.gqt", "--- runner\nengine: sqlit\n--- query\nSELECT 1\n")
    project.write("cases/d.gqt", "--- schema\nnode P {}\n--- query\nquery q() {\n  mtch\n}\n")
    places = ("a.gqt:8:", "a.gqt:9:", "b.gqt:6:", "b.gqt:10:", "c.gqt:2:", "d.gqt:5:")
    project.gqt("check", "cases").failed(*places, "mistakes: 6")
    assert not (project.root / ".gqt").exists()
    project.gqt("check", "case").failed("did you mean `cases`?")
    project.gqt("check", REPO / "cases").passed("mistakes: 0")


def test_explain_prints_claims_that_pass_when_pasted(project):
    case = (
        HEAD
        + "--- mutate\nCREATE INDEX i ON t (b)\n"
        + "--- query name: q\nSELECT a FROM t WHERE b = ''\n"
    )
    project.write("cases/a.gqt", case)
    out = (
        project.gqt("explain", "cases/a.gqt").passed("Scan t  index_probe b using i  covering").out
    )
    project.write("cases/a.gqt", case + out[out.index("--- expect plan") :])
    project.pytest("--gqt-no-snapshots").passed()
    project.gqt("explain", "cases/a.gqt", "--native").passed("SEARCH t USING COVERING INDEX i")
    project.gqt("explain", "cases/a.gqt", "--query", "qq").failed("did you mean `q`?")
    project.gqt("explain", "cases/a.gqt", "--save", "p.json").failed("cannot save plans")


def test_update_rows_refills_rows_and_shapes_and_keeps_every_other_byte(project):
    def saved(rows, shape):
        text = (
            f"{HEAD}--- query\nSELECT 1 a, '$' || '{{' b  \n"
            f"--- expect unordered\n# kept\n{rows}\n\n"
            f"--- query\nSELECT 2.0 a\n--- expect shape{shape}"
        )
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()

    case = project.write("cases/a.gqt", saved('{"a": 9}\n{"c": 8}', ""))
    project.gqt("update").failed("the result has no column `c`")
    project.gqt("update", "--rows").passed()
    assert case.read_bytes() == saved('{"a": 1, "b": "\\u0024{"}', "\na: F64\n")
    project.pytest().passed()


def test_update_rows_writes_nothing_beside_a_false_claim(project):
    case = (
        HEAD
        + "--- query\nSELECT count(b) n FROM t\n--- expect unordered\n"
        + "--- expect plan\nno full scan\n"
    )
    project.write("cases/a.gqt", case)
    project.gqt("update", "--rows").failed("claim failed")
    assert project.read("cases/a.gqt") == case


def test_a_case_that_names_no_engine_is_told_once_how_to_name_one(project):
    project.write("fixtures/shop/schema.sql", "CREATE TABLE t (a INTEGER);")
    project.write("cases/a.gqt", "--- fixture shop\n--- query\nSELECT a FROM t\n")
    for command in (["run", "-rN"], ["check"], ["explain", "cases/a.gqt"]):
        ran = project.gqt(*command).failed("no schema for graph", "`--- runner`", "[tool.gqt]")
        assert ran.out.count("names no engine") == 1
