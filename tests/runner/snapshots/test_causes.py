"""The lines of a snapshot's failure that say why a probe was lost."""

CASE = """--- runner
engine: sqlite
--- schema
CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b INTEGER, c TEXT);
CREATE INDEX t_a ON t (a);
CREATE INDEX t_b ON t (b);
--- query name: q
SELECT c FROM t x WHERE {} = 1
UNION ALL SELECT c FROM t y WHERE {} = 2
UNION ALL SELECT c FROM t z WHERE {} = 3
UNION ALL SELECT c FROM t never WHERE a * 2 = 4
"""


def test_each_scan_that_lost_its_probe_has_a_cause_and_no_other_has(project):
    project.write("cases/a.gqt", CASE.format("a", "b", "a"))
    project.update().passed()
    project.write("cases/a.gqt", CASE.format("abs(a)", "b + 1", "a - 1"))
    lines = map(str.strip, project.pytest().failed().out.splitlines())
    assert {line for line in lines if line.startswith("why: ")} == {
        "why: `ABS(a) = 1` tests a function of a, and t_a can serve only the bare column",
        "why: `b + 1 = 2` tests an expression over b, and t_b can serve only the bare column",
        "why: `a - 1 = 3` tests an expression over a, and t_a can serve only the bare column",
    }
