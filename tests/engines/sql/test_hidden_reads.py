"""Reads that an engine's plan hides or disguises. No claim of their absence may hold."""

import secrets
from contextlib import suppress

import pytest

from support import require
from support.production import run_script


@pytest.fixture(autouse=True)
def _one_server(request, monkeypatch):
    """Each case would otherwise start a cluster of its own."""
    with suppress(pytest.skip.Exception):
        monkeypatch.setenv("GQT_POSTGRES_URL", request.getfixturevalue("server_url"))


def outcomes(judge, engine, schema, query, claims, runner=""):
    """Those of the claims that do not hold, each as `false` or `unjudged`."""
    require(engine)
    head = f"--- runner\n{runner}\n" if runner else ""
    text = f"{head}--- schema\n{schema}\n--- query\n{query}\n--- expect plan\n" + "\n".join(claims)
    failures = [str(failure) for failure in judge(text, engine).failures if failure.at]
    assert all("claim   " in failure for failure in failures), failures
    return {
        claim: "unjudged" if "cannot judge" in failure else "false"
        for claim in claims
        for failure in failures
        if f"claim   {claim}\n" in failure
    }


def series(count):
    return f"WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < {count})"


SHOP = f"""
CREATE TABLE orders (id INTEGER PRIMARY KEY, shop INT, day INT, note TEXT);
CREATE TABLE shops (id INTEGER PRIMARY KEY, region INT);
CREATE INDEX by_shop ON orders (shop, day);
CREATE INDEX by_note ON orders (day % 2, LOWER( "note" ) DESC);
{series(9000)} INSERT INTO orders SELECT i, 1 + i % 10, i, i FROM s;
{series(2000)} INSERT INTO shops SELECT i, i % 50 FROM s;
ANALYZE;
"""


def test_a_bloom_filter_reads_its_table_whole(judge):
    query = "SELECT o.id FROM orders o CROSS JOIN shops s ON s.id = o.shop WHERE s.region = 3"
    claims = ["no full scan except orders", "join order [o, s]"]
    assert outcomes(judge, "sqlite", SHOP, query, claims) == {claims[0]: "false"}


def test_a_subquery_under_an_or_is_a_scan(judge):
    query = "SELECT * FROM orders WHERE id = 1 OR id IN (SELECT id FROM shops)"
    assert outcomes(judge, "sqlite", SHOP, query, ["no full scan"]) == {"no full scan": "false"}


def test_a_skip_scan_is_a_walk(judge):
    claims = ["scan orders: access index_walk", "no full scan"]
    query = "SELECT * FROM orders WHERE day = 5"
    assert outcomes(judge, "sqlite", SHOP, query, claims) == {"no full scan": "false"}


def test_a_probe_of_an_expression_names_it(judge):
    keys = ("day % 2", "lower(note)", "<expr>", "upper(note)")
    claims = [f'scan orders: access index_probe "{key}"' for key in keys]
    query = "SELECT * FROM orders WHERE day % 2 = 1 AND lower(note) BETWEEN '71' AND '72'"
    assert outcomes(judge, "sqlite", SHOP, query, claims) == {claims[-1]: "false"}


@pytest.mark.parametrize("engine", ["sqlite", "postgres", "duckdb"])
@pytest.mark.parametrize("source", ["orders O", "(SELECT * FROM orders) O"])
def test_an_alias_hides_no_scan(judge, engine, source):
    schema, claims = "CREATE TABLE orders (id int);", ["no scan orders as O"]
    assert outcomes(judge, engine, schema, f"SELECT * FROM {source}", claims).keys() == set(claims)


@pytest.mark.parametrize(
    ("engine", "source"),
    [
        ("sqlite", "json_each('[1]') j, (VALUES (1), (2))"),
        ("postgres", "unnest(ARRAY[1], ARRAY[2]) u, generate_series(1, 2), (VALUES (1), (2)) v"),
        ("duckdb", "range(2), json_each('[1]'), duckdb_tables(), (VALUES (1), (2)) v"),
    ],
)
def test_harmless_leaves_leave_absence_judgeable(judge, engine, source):
    query = f"WITH c AS MATERIALIZED (SELECT 1) SELECT 1 FROM c, c d, {source}"
    assert not outcomes(judge, engine, "CREATE TABLE t (id int);", query, ["no scan t", "no sort"])


@pytest.mark.parametrize(
    "source", ["f()", "ROWS FROM (generate_series(1, 2), f())", "ts_stat('SELECT v FROM t')"]
)
def test_a_function_in_from_may_read_any_table(judge, source):
    schema = """CREATE TABLE t (v tsvector);
        CREATE FUNCTION f() RETURNS SETOF t LANGUAGE sql VOLATILE AS 'SELECT * FROM t';"""
    found = outcomes(judge, "postgres", schema, f"SELECT * FROM {source} x", ["no scan t"])
    assert found == {"no scan t": "unjudged"}


def test_a_child_table_counts_as_its_ancestors(judge):
    schema = """CREATE TABLE events (id int PRIMARY KEY); CREATE TABLE recent () INHERITS (events);
        CREATE INDEX ON recent (id); CREATE TABLE today () INHERITS (recent);
        INSERT INTO today VALUES (1);"""
    claims = [
        "scan events as e: not access sequential",
        "no scan today",
        "no full scan except events",
    ]
    query, off = "SELECT * FROM events e WHERE id = 7", "settings: {enable_seqscan: off}"
    assert outcomes(judge, "postgres", schema, query, claims, off) == dict.fromkeys(
        claims[:2], "false"
    )


def test_rows_under_a_lossy_bitmap_are_counted(judge):
    schema = """CREATE TABLE log AS SELECT i AS at FROM generate_series(1, 50000) i;
        CREATE INDEX ON log USING brin (at) WITH (pages_per_range = 4);"""
    claims = ["scan log: access index_probe at", "rows scanned <= 4999", "rows scanned <= 6000"]
    query = "SELECT count(*) FROM log WHERE at BETWEEN 1 AND 5000"
    assert outcomes(judge, "postgres", schema, query, claims) == {claims[1]: "false"}


USERS = """
CREATE TABLE users AS SELECT i AS id, 'u' || i AS email FROM generate_series(1, 5000) i;
CREATE INDEX ON users (lower(email));
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_users ON users USING (id > 1);
"""
FORCED = USERS + "ALTER TABLE users FORCE ROW LEVEL SECURITY;"


def test_a_policy_applies_to_a_role_and_under_force_to_the_owner(judge, server_url):
    # `lower` is not leakproof, so it may not run before the policy does.
    query, claims = "SELECT id FROM users WHERE lower(email) = 'u7'", ["no full scan"]
    assert not outcomes(judge, "postgres", USERS, query, claims)
    assert outcomes(judge, "postgres", FORCED, query, claims) == {"no full scan": "false"}
    role = f"app_{secrets.token_hex(4)}"
    # On a server that is not ours, a fixture makes no role.
    run_script(server_url, f"CREATE ROLE {role}")
    granted = f"{USERS} GRANT SELECT ON users TO {role};"
    found = outcomes(judge, "postgres", granted, query, claims, f"settings: {{role: {role}}}")
    assert found == {"no full scan": "false"}


def test_a_write_is_under_the_policy_and_leaves_no_role(judge):
    require("postgres")
    steps = """--- mutate\nDELETE FROM users WHERE id < 4\n--- expect affected: rows=2
--- query\nSELECT count(*) AS n FROM pg_roles WHERE rolname LIKE 'gqt_owner%'
--- expect unordered\n{"n": 1}"""
    assert judge(f"--- schema\n{FORCED}\n{steps}", "postgres").message() == ""
    missing = f"--- runner\nsettings: {{role: nobody}}\n--- schema\n{USERS}\n--- query\nSELECT 1"
    assert "there is no role `nobody`" in judge(missing, "postgres").message()


@pytest.mark.parametrize(("mode", "false"), [("auto", 0), ("force_generic_plan", 2)])
def test_a_generic_plan_cannot_use_a_partial_index(judge, mode, false):
    schema = """CREATE TABLE t (n, b, s) AS SELECT i, i < 900, 'a' FROM generate_series(1, 5000) i;
        CREATE INDEX ON t (n) WHERE b;"""
    query = """SELECT n FROM t WHERE n = ANY(:n) AND b = :b AND s <> :s
--- params\n{"n": [7], "b": true, "s": "it's"}"""
    claims, runner = ["no full scan", "rows scanned <= 9"], f"settings: {{plan_cache_mode: {mode}}}"
    found = outcomes(judge, "postgres", schema, query, claims, runner)
    assert list(found.values()) == ["false"] * false


def test_a_write_to_a_view_through_its_trigger_has_a_plan(judge):
    schema = """CREATE TABLE t (id int); CREATE VIEW v AS SELECT id + 1 AS n FROM t;
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'begin return new; end';
        CREATE TRIGGER g INSTEAD OF UPDATE ON v FOR EACH ROW EXECUTE FUNCTION f();"""
    found = outcomes(judge, "postgres", schema, "UPDATE v SET n = 1", ["no sort", "no scan t"])
    assert found == {"no scan t": "false"}


def test_an_engine_that_raises_on_a_plan_fails_the_step_at_its_line(judge, monkeypatch):
    monkeypatch.setattr("gqt_engines.sqlite.plans.parse_loop", lambda *_: {}["Node Type"])
    said = judge("--- schema\nCREATE TABLE t (n int);\n--- query\nSELECT n FROM t\n").message()
    assert "a.gqt:3: the sqlite engine could not handle this statement: KeyError" in said
