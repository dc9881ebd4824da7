"""`gqt verify --indexes` on real SQL engines, with faults planted in their indexed runs."""

import json
from dataclasses import replace

import pytest

from gqt_engines.sql import SqlSession
from support import require

# Read through `by_shelf`, a shelf's items come in the order of `weight`: the table's, reversed.
ITEMS = [
    (1, 1, 6, "a", 1e16),
    (2, 1, 5, "A", 0.1),
    (3, 1, 4, "b", 0.2),
    (4, 1, 3, "b", 0.3),
    (5, 1, 2, "c", -0.6),
    (6, 1, 1, "c", 1e-3),
    (7, 2, 9, "d", 7.0),
]
COLUMNS = ("id", "shelf", "weight", "kind", "price")


def case(*steps, engine="sqlite"):
    rows = (dict(zip(COLUMNS, item, strict=True)) for item in ITEMS)
    seed = "\n".join(json.dumps({"type": "items", "data": row}) for row in rows)
    return f"""--- runner
engine: {engine}
--- schema
CREATE TABLE items (
  id INTEGER PRIMARY KEY, shelf INTEGER, weight INTEGER, kind TEXT, price DOUBLE PRECISION);
--- seed
{seed}
--- setup
CREATE INDEX by_shelf ON items (shelf, weight);
""" + "\n".join(step if step.startswith("---") else f"--- query\n{step}" for step in steps)


def plant(monkeypatch, fault):
    """Runs that may use indexes return `fault(rows)`."""
    run = SqlSession.run

    def faulty(self, statement):
        result = run(self, statement)
        return replace(result, rows=fault(list(result.rows))) if result.rows else result

    monkeypatch.setattr(SqlSession, "run", faulty)


SHELF = "FROM items WHERE shelf = 1"
OPEN = [
    f"SELECT id {SHELF}",
    f"SELECT id {SHELF} LIMIT 2",
    f"SELECT id {SHELF} LIMIT 2 OFFSET 1; -- no order by",
    f"SELECT id {SHELF} ORDER BY kind",
    f"SELECT id {SHELF} ORDER BY kind LIMIT 3",
    f"SELECT * {SHELF} ORDER BY kind DESC LIMIT 1, 2",
    f'SELECT id {SHELF} ORDER BY kind LIMIT 2 OFFSET :skip\n--- params\n{{"skip": 3}}',
    f"SELECT kind {SHELF} ORDER BY kind COLLATE NOCASE LIMIT 1",
    f"SELECT id, id {SHELF} UNION ALL SELECT 9, 9 LIMIT 2",
]


@pytest.mark.parametrize("query", OPEN)
def test_rows_that_are_rightly_open_are_no_finding(project, verify, monkeypatch, query):
    project.write("cases/a.gqt", case(query))
    ran = verify("indexes").passed("queries compared 1")
    assert "not checked" not in ran.out
    # The two runs do differ, so it is the comparison that let them pass.
    monkeypatch.setattr(
        "gqt_runner.verify.rows.Comparison.differences",
        lambda self, other, _: ["differ"] * (other.rows != self._result.rows),
    )
    verify("indexes").failed("differ")


@pytest.mark.parametrize("query", OPEN)
@pytest.mark.parametrize(
    "fault",
    [lambda rows: rows[:-1], lambda rows: [*rows[:-1], tuple(77 for _ in rows[0])]],
    ids=["dropped", "wrong"],
)
def test_a_dropped_or_wrong_row_is_a_finding_even_so(project, verify, monkeypatch, query, fault):
    project.write("cases/a.gqt", case(query))
    plant(monkeypatch, fault)
    verify("indexes").failed("cases/a.gqt:16: q_", "other rows with indexes than without")


def test_a_row_from_outside_the_ties_is_a_finding(project, verify, monkeypatch):
    project.write("cases/a.gqt", case(f"SELECT id {SHELF} ORDER BY kind LIMIT 3"))
    plant(monkeypatch, lambda rows: [*rows[:2], (5,)] if len(rows) == 3 else rows)
    verify("indexes").failed('row 3 is {"id": 5}, which cannot stand there')


def test_a_row_lost_beyond_an_open_limit_is_a_finding(project, verify, monkeypatch):
    project.write("cases/a.gqt", case(f"SELECT id {SHELF} LIMIT 2"))
    plant(monkeypatch, lambda rows: [row for row in rows if row != (3,)])
    verify("indexes").failed("with the limit taken away", 'missing    {"id": 3}')


def test_the_wrong_order_is_a_finding(project, verify, monkeypatch):
    project.write("cases/a.gqt", case(f"SELECT id {SHELF} ORDER BY weight"))
    plant(monkeypatch, lambda rows: rows[::-1])
    verify("indexes").failed('row 1 is {"id": 1}, which cannot stand there')


def test_a_sum_may_be_off_by_its_rounding_and_no_more(project, verify, monkeypatch):
    project.write("cases/a.gqt", case(f"SELECT sum(price * 1e6) AS s {SHELF} AND id IN (2, 3, 4)"))
    plant(monkeypatch, lambda rows: [(rows[0][0] * (1 + 1e-14),)])
    verify("indexes").passed("queries compared 1")
    plant(monkeypatch, lambda rows: [(rows[0][0] + 0.01,)])
    verify("indexes").failed("600000.01")


@pytest.mark.parametrize(("total", "code"), [("0.600000000000001", 0), ("0.600000001", 1)])
def test_a_sum_within_a_value_may_be_off_too(project, verify, monkeypatch, total, code):
    project.write("cases/a.gqt", case(f"SELECT json_array(sum(price)) {SHELF} AND id IN (2, 3, 4)"))
    plant(monkeypatch, lambda rows: [(f"[{total}]",)])
    assert verify("indexes").code == code


@pytest.mark.parametrize(
    ("query", "why"),
    [
        (f"SELECT id FROM (SELECT id {SHELF} LIMIT 2)", "a limit in a subquery"),
        (f"SELECT (SELECT id {SHELF} LIMIT 1) AS id", "a limit in a subquery"),
        (f"SELECT group_concat(id) AS ids {SHELF}", "`group_concat` depends on the order"),
        (f"SELECT random() AS r {SHELF} LIMIT 2", "draws lots"),
        (f"SELECT hex(randomblob(8)) AS r {SHELF}", "draws lots"),
        (f"SELECT id {SHELF} ORDER BY kind LIMIT 1 OFFSET 1 + 1", "not a plain number"),
        ("SELECT id FROM items INDEXED BY by_shelf WHERE shelf = 1", "does not run without"),
        (f"SELECT id, sum(id) OVER (ORDER BY shelf ROWS 1 PRECEDING) {SHELF}", "`ROWS` depends"),
        ("SELECT name FROM sqlite_master", "the engine's own tables"),
        ("SELECT name FROM pragma_index_list('items')", "the engine's own tables"),
        ("PRAGMA index_list(items)", "the engine's own tables"),
    ],
)
def test_what_cannot_be_compared_is_said_and_is_not_green(project, verify, query, why):
    project.write("cases/a.gqt", case(query))
    verify("indexes").failed(why, "    cases/a.gqt:16", "findings: 0", "checked nothing")


def test_a_row_lost_under_an_inner_limit_is_a_finding(project, verify, monkeypatch):
    project.write("cases/a.gqt", case(f"WITH s AS (SELECT id {SHELF} LIMIT 5) SELECT id FROM s"))
    plant(monkeypatch, lambda rows: [row for row in rows if row != (3,)])
    verify("indexes").failed("with every limit taken away", 'missing    {"id": 3}')


def test_rowids_are_the_same_without_indexes(project, verify):
    steps = ["--- mutate\nDELETE FROM items WHERE id = 1\n--- expect ok", f"SELECT rowid {SHELF}"]
    project.write("cases/a.gqt", case(*steps))
    verify("indexes").passed("queries compared 1")


def test_steps_after_a_write_are_verified_on_the_written_state(project, verify, monkeypatch):
    write = "--- mutate\nINSERT INTO items (id, shelf) VALUES (8, 1)\n--- expect affected: rows=1"
    project.write("cases/a.gqt", case(f"SELECT id {SHELF}", write, f"SELECT id AS n {SHELF}"))
    verify("indexes").passed("queries compared 2")
    plant(monkeypatch, lambda rows: [row for row in rows if row != (8,)])
    verify("indexes").failed("cases/a.gqt:21:", 'missing    {"n": 8}', "findings: 1")


PROBE = "--- expect plan\nscan items: access index_probe shelf"


def test_probe_claims_go_red_on_reads_and_writes(project, verify):
    write = f"--- mutate\nDELETE {SHELF}\n--- expect affected: rows=6"
    project.write("cases/a.gqt", case(f"SELECT id {SHELF}", PROBE, write, PROBE))
    ran = verify("indexes").passed("index_probe claims that went red 2")
    assert "no claim guards" not in ran.out


def test_a_probe_claim_that_cannot_go_red_is_a_finding(project, verify, monkeypatch):
    project.write("cases/a.gqt", case(f"SELECT id {SHELF}", PROBE))
    monkeypatch.setattr(SqlSession, "run_without_indexes", SqlSession.run)
    verify("indexes").failed("cases/a.gqt:19: claim does not go red on sqlite", "even with index")


def test_unused_indexes_and_unguarded_use_are_listed_and_pass(project, verify):
    join = "SELECT b.id FROM items a JOIN items b ON b.id = a.weight WHERE a.shelf = 1"
    claim = "--- expect plan\nscan items as a: access index_probe shelf"
    text = case(join, claim).replace(
        "--- setup", "--- setup\nCREATE INDEX by_kind ON items (kind);"
    )
    project.write("cases/a.gqt", text)
    ran = verify("indexes").passed(
        "none of these cases uses:\n  cases/a.gqt: by_kind on items (kind) (sqlite)\n\n",
        "no claim guards:\n  cases/a.gqt:17: scan items as b: access index_probe id",
    )
    assert "scan items as a" not in ran.out
    project.write("cases/a.gqt", text + "\nno full scan")
    assert "no claim guards" not in verify("indexes").passed().out


def test_a_case_that_fails_anyway_is_a_finding(project, verify):
    project.write("cases/a.gqt", case("SELECT id FROM items", PROBE))
    verify("indexes").failed("claim failed on sqlite", "red with indexes too")
    project.edit("cases/a.gqt", "engine: sqlite", "engine: sqlite\nxfail: known")
    verify("indexes").passed("red with indexes too")


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "lance"])
def test_ties_are_found_on_the_other_engines(project, verify, monkeypatch, engine):
    require(engine)
    text = case(f"SELECT id, kind {SHELF} ORDER BY kind DESC LIMIT 1", engine=engine)
    if engine == "lance":
        index = "ALTER TABLE items CREATE INDEX by_shelf USING btree (shelf)"
        text = text.replace("CREATE INDEX by_shelf ON items (shelf, weight)", index)
        text = text.replace(" PRIMARY KEY", "")
    project.write("cases/a.gqt", text)

    def answer(swap):
        def with_indexes(self, statement):
            result = self._without(statement)
            return (
                replace(result, rows=[swap[result.rows[0][0]]]) if len(result.rows) == 1 else result
            )

        monkeypatch.setattr("gqt_runner.verify.indexes._Step._with", with_indexes)

    answer({5: (6, "c"), 6: (5, "c")})
    verify("indexes").passed("queries compared 1")
    answer({5: (4, "b"), 6: (4, "b")})
    verify("indexes").failed("cannot stand there")
