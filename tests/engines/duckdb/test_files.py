import duckdb
import pytest

from support.sql_engines import judged, plan_of

ONE_DAY = "SELECT sum(i) FROM events WHERE day = 2"
ANY_DAY = "SELECT sum(i) FROM events WHERE day = 2 OR i < 0"


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files") / "events"
    with duckdb.connect() as connection:
        connection.execute(f"""
            COPY (
                SELECT i % 4 AS day, i, 'x' AS payload, {{'a': i}} AS s, i AS "two words"
                FROM range(400) t(i)
            ) TO '{folder}' (FORMAT parquet, PARTITION_BY day);
            CREATE VIEW events AS FROM read_parquet('{folder}/*/*.parquet')""")
        yield connection


@pytest.mark.parametrize(
    ("sql", "claim", "outcome"),
    [
        (ONE_DAY, "no filter", "Refuted: scan read_parquet: filter reads [read_parquet.day]"),
        (ONE_DAY, "filter reads [day]", "holds"),
        (ONE_DAY, "filter reads [read_parquet.day]", "holds"),
        (ONE_DAY, "filter reads [i]", "Refuted"),
        (ONE_DAY, "columns [day, i]", "holds"),
        (ONE_DAY, "not columns [payload]", "holds"),
        (ONE_DAY, "not columns [paylod]", "CannotJudge"),
        (ONE_DAY, "partitions <= 1", "holds"),
        (ONE_DAY, "partitions <= 0", "Refuted: scan read_parquet: partitions 1 of 4, pruned by"),
        (ONE_DAY, "pruned by day", "holds"),
        (ANY_DAY, "pruned by day", "Refuted: scan read_parquet: not pruned"),
        (ANY_DAY, "partitions <= 1", "CannotJudge"),
        (ANY_DAY, "no filter", "holds"),
        ("SELECT day FROM events WHERE i = 2", "filter reads [i]", "holds"),
        ("SELECT day FROM events WHERE i = 2", "not columns [i]", "Refuted"),
        ("SELECT day FROM events WHERE i IN (1, 7, 99)", "not columns [i]", "Refuted"),
        ("SELECT * FROM events", "not columns [payload]", "Refuted"),
        ("SELECT s.a FROM events", "not columns [s]", "CannotJudge"),
        ("SELECT i FROM events WHERE s.a = 1", "not columns [s]", "CannotJudge"),
        ('SELECT i FROM events WHERE "two words" = 1', "columns [i]", "CannotJudge"),
    ],
)
def test_claims_on_parquet_files(engine, connection, sql, claim, outcome):
    plan = engine.explain_on(connection, sql, None)
    [found] = judged(plan, f"scan read_parquet: {claim}", sql=sql)
    assert found.startswith(outcome)


def test_a_case_can_claim_the_columns_of_a_file_that_it_names(shop, tmp_path):
    (tmp_path / "a.csv").write_text("id,notes\n1,x\n")
    plan = plan_of(shop, f"SELECT id FROM '{tmp_path}/a.csv'")
    claims = (f"scan read_csv_auto: not columns [{name}]" for name in ("notes", "id"))
    assert judged(plan, *claims) == ["holds", "Refuted: scan read_csv_auto: columns [id]"]
