import pytest

SCHEMA = "--- schema\nCREATE TABLE t (a INT);\n"
FALSE = "--- query\nSELECT a FROM t\n--- expect plan\nno full scan\n"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


def lines(verdict):
    return [failure.at.line for failure in verdict.failures if failure.at]


def test_a_failed_query_hides_no_later_one_and_a_failed_write_ends_the_case(judge):
    wrong_query, wrong_write = "--- query\nSELECT b\n", "--- mutate\nDELETE FROM u\n"
    assert lines(judge(SCHEMA + wrong_query + FALSE + wrong_write + FALSE)) == [4, 8, 10]


@pytest.mark.parametrize(
    ("steps", "says"),
    [
        ("--- query\nSELECT 1\n--- expect error: boom\n", "but the statement succeeded"),
        ("--- query\nSELECT b\n--- expect error: boom\n", "found    no such column: b"),
        ("--- mutate\nDELETE FROM t\n--- expect affected: rows=1\n", "found    rows=0"),
        ("--- mutate\nDELETE FROM t\n--- expect unordered\n", "gives no rows"),
        ("--- mutate\nDELETE FROM t WHERE a = 1\n--- expect plan\nno full scan\n", "claim failed"),
        ("--- query\nSELECT 1\n--- params\n{a: 1}\n", "a.gqt:6: params are not valid JSON"),
        ("--- query\nSELECT 1\n--- expect plan engine: sqlit\nno sort\n", "did you mean `sqlite`?"),
        ("--- query saved: plan.json\n", "plan.json: cannot read the file"),
        (
            "--- loop $n 0 2\n--- query\nSELECT 0 a\n"
            '--- expect unordered\n{"a": ${n}}\n--- endloop\n',
            "$n = 1",
        ),
    ],
)
def test_each_expect_can_fail(judge, steps, says):
    verdict = judge(SCHEMA + steps)
    assert verdict.outcome == "failed"
    assert says in verdict.message()


def test_a_claim_for_another_engine_is_left_to_it(judge):
    steps = FALSE.replace("expect plan", "expect plan engine: duckdb")
    assert judge("--- runner\nengines: [sqlite, duckdb]\n" + SCHEMA + steps).outcome == "passed"


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        (FALSE, "xfailed"),
        (FALSE.replace("no full scan", "no sort"), "failed"),
        (FALSE + '--- expect unordered\n{"a": 1}\n', "failed"),
        (FALSE.replace("no full scan", "scan tt: covering"), "failed"),
        (FALSE.replace("no full scan", "memo plans 1"), "failed"),
    ],
)
def test_xfail_expects_a_refuted_claim_and_nothing_else(judge, steps, outcome):
    assert judge("--- runner\nxfail: no index yet\n" + SCHEMA + steps).outcome == outcome


def test_a_hung_query_is_stopped_and_is_no_expected_error(judge):
    verdict = judge(
        f"--- runner\ntimeout_ms: 50\n--- query\n{ENDLESS}\n--- expect error: interrupt\n"
    )
    assert "a.gqt:3: timed out: the case has used its 50 ms" in verdict.message()


@pytest.mark.parametrize(
    ("runner", "says"),
    [
        ("settings: {automatic_indx: false}", "a.gqt:2: unknown setting `automatic_indx`"),
        ("settings: {sqlite: {automatic_index: 3}}", "takes bool values"),
        ("indexes: false", "a.gqt:2: `indexes: false` is for graphs"),
    ],
)
def test_an_option_is_never_ignored(judge, runner, says):
    assert says in judge(f"--- runner\n{runner}\n--- query\nSELECT 1\n").message()


def test_a_setting_reaches_the_engine(judge):
    join = "--- query\nSELECT * FROM t x, t y WHERE x.a = y.a\n"
    join += "--- expect plan\nscan t: access sequential"
    assert judge(SCHEMA + join).outcome == "failed"
    assert (
        judge("--- runner\nsettings: {automatic_index: false}\n" + SCHEMA + join).outcome
        == "passed"
    )


@pytest.mark.parametrize(
    ("step", "says"),
    [
        ("DROP TABLE t\n--- expect plan\nno full scan", "goes under `--- mutate`"),
        ('SELECT a FROM t WHERE a = ?\n--- params\n{"a": 1}', "write a parameter as `:a`"),
        ("SELECT a, a FROM t\n--- expect unordered", "a.gqt:5: two columns are named `a`"),
    ],
)
def test_a_mistake_in_a_query_gets_its_next_step(judge, step, says):
    assert says in judge(f"--- schema\nCREATE TABLE t (a);\n--- query\n{step}\n").message()


def test_a_misspelt_note_in_a_graphs_schema_is_no_unknown_one(judge):
    query = "--- query\nquery q() { match { $t: T } return { $t.a } }"
    case = "--- schema\nnode T { a: I64 @indx }\n" + query
    assert "did you mean `@index`?" in judge(case, "graph").message()
    assert judge(case.replace("@indx", "@owner"), "graph").outcome == "passed"
