"""What a scan says of its partitions, checked against those that the server really reads."""

import pytest

from gqt.plan import scans
from gqt_engines.postgres import PostgresEngine
from gqt_engines.postgres.explain import native_nodes
from support.sql_engines import fixture_of, judged, opened, plan_of, rows_of, scan_of


def partitioned(name, key, bounds):
    parts = [f"CREATE TABLE {name}_{n} PARTITION OF {name} {b};" for n, b in enumerate(bounds)]
    return f"""
        CREATE TABLE {name} (id int, day int, land text) PARTITION BY {key}; {" ".join(parts)}"""


QUARTERS = [f"FOR VALUES FROM ({n}) TO ({n + 100})" for n in range(0, 400, 100)]
PAIRS = [f"FOR VALUES FROM ({n}, 0) TO ({n + 100}, 0)" for n in range(0, 400, 100)]
TABLES = {
    "ranged": ("RANGE (day)", QUARTERS),
    "hashed": ("HASH (day)", [f"FOR VALUES WITH (MODULUS 4, REMAINDER {n})" for n in range(4)]),
    "lowered": ("LIST (lower(land))", ["FOR VALUES IN ('a')", "DEFAULT"]),
    "paired": ("RANGE (day, id)", PAIRS),
    "nested": ("RANGE (day)", [QUARTERS[0] + " PARTITION BY LIST (land)", *QUARTERS[1:]]),
}
LAKE = fixture_of(
    "".join(partitioned(name, *how) for name, how in TABLES.items())
    + """
    CREATE TABLE nested_a PARTITION OF nested_0 FOR VALUES IN ('a');
    CREATE TABLE nested_b PARTITION OF nested_0 FOR VALUES IN ('b');
    CREATE TABLE days AS SELECT 150 AS day;
    CREATE FUNCTION today() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 150; END';"""
    + "".join(
        f"""INSERT INTO {name} SELECT i, i % 400, chr(97 + i % 2) FROM generate_series(1, 8000) i;
        CREATE INDEX ON {name} (day);"""
        for name in TABLES
    )
)
LATEST = "(SELECT max(day) FROM days)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lake")


@pytest.fixture(scope="module")
def lake(engine, folder):
    with opened(engine, LAKE, folder) as session:
        yield session


@pytest.mark.parametrize(
    ("rest", "read", "by", "while_running"),
    [
        ("ranged t WHERE day = 150", 1, ["day"], False),
        ("ranged t WHERE day = 1 OR day = 150", 2, ["day"], False),
        ("ranged t WHERE day = today()", 1, ["day"], False),
        ("ranged t WHERE day + 0 = 150", 4, [], False),
        ("ranged t WHERE day = 150 OR id = 1", 4, [], False),
        ("ranged t WHERE day = id", 4, [], False),
        (f"ranged t WHERE day = {LATEST}", 4, ["day"], True),
        (f"ranged t WHERE {LATEST} + 1 > day", 4, ["day"], True),
        (f"ranged t WHERE day > 100 AND day <= {LATEST}", 3, ["day"], True),
        (f"ranged t WHERE day = {LATEST} OR id = 1", 4, [], False),
        (f"ranged t WHERE day = {LATEST} + (random() * 0)::int", 4, [], False),
        (f"ranged t WHERE day::numeric = {LATEST}", 4, [], False),
        (f"ranged t WHERE day <> {LATEST}", 4, [], False),
        ("ranged t JOIN days d ON d.day = t.day", 4, ["day"], True),
        ("ranged t JOIN days d ON d.day = t.day + 0", 4, [], False),
        (f"hashed t WHERE day = {LATEST}", 4, ["day"], True),
        (f"hashed t WHERE day < {LATEST}", 4, [], False),
        ("lowered t WHERE lower(land) = 'a'", 1, ["land"], False),
        ("lowered t WHERE land = 'a'", 2, [], False),
        ("paired t WHERE day = 100 AND id = 5", 1, ["day", "id"], False),
        ("paired t WHERE day > 250 AND id = 5", 2, ["day"], False),
        ("nested t WHERE land = 'a'", 4, ["land"], False),
        ("nested t WHERE day = 5 AND land = 'a'", 1, ["day", "land"], False),
        ("nested t WHERE day = 150 AND land = 'a'", 1, ["day"], False),
    ],
)
def test_pruning_is_what_the_server_does(lake, rest, read, by, while_running):
    sql = f"SELECT t.id FROM {rest}"
    ours = [scan for scan in scans(plan_of(lake, sql).physical) if scan["binding"] == "t"]
    total = {"lowered": 2, "nested": 5}.get(rest.split()[0], 4)
    expected = {"read": read, "of": total, "by": by}
    expected |= {"while_running": by} if while_running else {}
    assert [scan["pruning"] for scan in ours] == [expected] * read

    [[[answer]]] = rows_of(lake, f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}")
    ran = [n for n in native_nodes([answer["Plan"]]) if n.get("Alias", "").startswith("t")]
    assert any(node["Actual Loops"] == 0 for node in ran) == while_running


def test_claims_on_partitions(lake):
    plan = plan_of(lake, "SELECT id FROM ranged WHERE day < 150")
    claims = ("partitions <= 2", "partitions <= 1", "pruned by day", "pruned by id", "pruned by dy")
    assert judged(plan, *(f"scan ranged: {c}" for c in claims), catalog=lake.catalog) == [
        "holds",
        "Refuted: scan ranged: partitions 2 of 4, pruned by day",
        "holds",
        "Refuted: scan ranged: partitions 2 of 4, pruned by day",
        "Misnamed: ranged has no column `dy`",
    ]
    assert "pruning" not in scan_of(lake, "SELECT day FROM days")


def test_nothing_prunes_when_pruning_is_off(lake, folder):
    engine = PostgresEngine({"enable_partition_pruning": False})
    with opened(engine, LAKE, folder) as session:
        plan = plan_of(session, f"SELECT id FROM ranged WHERE day = {LATEST}")
    assert judged(plan, "scan ranged: pruned by day") == [
        "Refuted: scan ranged: partitions 4 of 4, not pruned"
    ]
