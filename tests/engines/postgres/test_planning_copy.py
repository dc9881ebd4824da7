"""The planning copy of a database that stands for an application's."""

import secrets
import subprocess
import sys
from contextlib import closing

import pytest

from gqt import EngineUnavailable, GqtError, StatementError
from gqt.plan import scans
from gqt_engines.postgres import PostgresEngine

psycopg = pytest.importorskip("psycopg")

ORDERS = """
CREATE TABLE orders (id int PRIMARY KEY, customer int, note text, paid boolean);
CREATE INDEX by_customer ON orders (customer);
INSERT INTO orders VALUES (1, 1, 'a', true);
ANALYZE orders;
"""
EVERY_KIND = """
CREATE SCHEMA "Odd one";
CREATE EXTENSION pg_trgm;
CREATE TYPE mood AS ENUM ('sad', 'it''s ok');
CREATE DOMAIN feeling AS mood;
CREATE TYPE pair AS (a int, b feeling);
CREATE TYPE floats AS RANGE (subtype = float8);
CREATE COLLATION plain (locale = 'C');
CREATE SEQUENCE tickets;
CREATE TEXT SEARCH CONFIGURATION words (COPY = english);
CREATE FUNCTION folded(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE TABLE "Odd one".people (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text COLLATE plain, bio text, m mood,
    p pair, span floats, EXCLUDE USING gist (span WITH &&));
CREATE INDEX by_folded ON "Odd one".people (folded(bio)) WHERE m = 'sad';
CREATE INDEX by_trigram ON "Odd one".people USING gin (bio gin_trgm_ops);
CREATE INDEX by_words ON "Odd one".people USING gin (to_tsvector('words', bio));
CREATE INDEX by_name ON "Odd one".people (name);
CREATE TABLE events (id int, day date, who int REFERENCES "Odd one".people, PRIMARY KEY (id, day))
    PARTITION BY RANGE (day);
CREATE TABLE events_old PARTITION OF events DEFAULT;
CREATE INDEX by_who ON events (who);
CREATE VIEW z_inner AS SELECT * FROM events;
CREATE VIEW a_outer AS SELECT * FROM z_inner;
CREATE MATERIALIZED VIEW totals AS SELECT who, count(*) FROM events GROUP BY who;
CREATE INDEX totals_who ON totals (who);
CREATE TEMP TABLE scratch (a int);
CREATE INDEX scratch_a ON scratch (a);
SET search_path = public, "Odd one";
"""


@pytest.fixture
def copying():
    engine = PostgresEngine({})
    yield engine
    engine.stop()


@pytest.fixture
def admin(server_url):
    with psycopg.connect(server_url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def app(server_url):
    """What it makes is never committed, so that no other connection can see it."""
    with closing(psycopg.connect(server_url)) as connection:
        connection.execute(ORDERS)
        yield connection


def reads(copy, statement):
    return [(scan["access"], scan["index"]) for scan in scans(copy.explain(statement).physical)]


def databases(admin):
    return {name for (name,) in admin.execute("SELECT datname FROM pg_database")}


def test_it_plans_a_tiny_table_as_a_large_one_and_is_gone_afterwards(copying, app, admin):
    before, copy = databases(admin), copying.copy_of(app)
    assert databases(admin) == before
    by_customer = copy.detach(app, "SELECT * FROM orders WHERE customer = %s ORDER BY id", [1])
    assert reads(copy, by_customer) == [("index_probe", ["by_customer"])]
    assert reads(copy, "SELECT * FROM orders ORDER BY customer LIMIT 5000")[0][1] == ["by_customer"]
    by_note = "SELECT * FROM orders WHERE note = 'a'"
    assert reads(copy, by_note) == [("sequential", None)]
    with copy.with_index("orders", ["note", "lower(note)"]) as index:
        assert index == "CREATE INDEX ON orders (note, (lower(note)))"
        assert reads(copy, by_note)[0][0] == "index_probe"
    assert reads(copy, by_note) == [("sequential", None)]
    assert reads(copy, by_customer) == [("index_probe", ["by_customer"])]
    assert len(databases(admin) - before) == 1
    copying.stop()
    assert databases(admin) == before


def test_it_follows_the_schema_and_not_the_rows(copying, app):
    first = copying.copy_of(app)
    app.execute("TRUNCATE orders; ANALYZE orders")
    assert copying.copy_of(app) is first
    with app.transaction(force_rollback=True):
        app.execute("ALTER TABLE orders RENAME note TO remark")
        assert "remark" in copying.copy_of(app).catalog()["orders"].columns
    assert copying.copy_of(app) is first


def test_it_follows_a_schema_that_was_still_until_then(copying, admin, server_url):
    def columns():
        return set(copying.copy_of(app).catalog()["still"].columns)

    admin.execute("CREATE SCHEMA elsewhere; CREATE TABLE elsewhere.still (z int)")
    admin.execute("CREATE TABLE still (a int)")
    try:
        with closing(psycopg.connect(server_url)) as app, psycopg.connect(server_url) as other:
            first = copying.copy_of(app)
            other.execute("CREATE TABLE late (a int)")
            admin.execute("SELECT pg_current_xact_id()")
            assert copying.copy_of(app) is first
            other.commit()
            assert copying.copy_of(app) is not first
            assert columns() == columns() == {"a"}
            app.execute("SET search_path = elsewhere")
            assert columns() == {"z"}
            app.rollback()
            assert columns() == columns() == {"a"}
            # The first time, making the copy commits.
            for _ in range(2):
                app.execute("ALTER TABLE still RENAME a TO b")
                assert columns() == columns() == {"b"}
                app.rollback()
                app.execute("SELECT pg_stat_force_next_flush()")
                app.rollback()
                assert columns() == {"a"}
            app.execute("INSERT INTO still VALUES (1)")
            admin.execute("SELECT pg_current_xact_id()")
            assert columns() == {"a"}
            app.execute("ALTER TABLE still RENAME a TO c; SELECT pg_stat_force_next_flush()")
            app.commit()
            assert columns() == {"c"}
    finally:
        admin.execute("DROP TABLE IF EXISTS still, late; DROP SCHEMA elsewhere CASCADE")


def test_it_follows_a_suite_to_another_database_and_a_younger_server(copying, admin, server_url):
    from gqt_engines.postgres.address import Address
    from gqt_engines.postgres.cluster import throwaway

    for _ in range(50):
        admin.execute("SELECT pg_current_xact_id()")
    admin.execute("CREATE DATABASE beside")
    try:
        with psycopg.connect(server_url, dbname="beside", autocommit=True) as beside:
            beside.execute("CREATE TABLE only_beside (a int); SELECT pg_stat_force_next_flush()")
            with_table = copying.copy_of(beside)
            with closing(psycopg.connect(server_url)) as app:
                app.execute("SELECT pg_current_xact_id()")
                first = copying.copy_of(app)
                assert first is not with_table
                with (
                    throwaway(secrets.token_hex(8)) as parameters,
                    Address(parameters).connect("postgres") as younger,
                ):
                    assert copying.copy_of(younger) is not first
    finally:
        admin.execute("DROP DATABASE beside")


def test_it_holds_every_kind_of_thing_that_a_plan_depends_on(copying, app):
    app.execute(EVERY_KIND)
    copy = copying.copy_of(app)
    for statement, index in {
        "SELECT nextval('tickets') FROM people WHERE folded(bio) = '' AND m = 'sad'": "by_folded",
        "SELECT (p).b FROM people WHERE bio LIKE '%word%'": "by_trigram",
        "SELECT FROM people WHERE to_tsvector('words', bio) @@ 'word'": "by_words",
        "SELECT FROM people WHERE name = 'a' COLLATE plain": "by_name",
        "SELECT FROM people WHERE span && '[1,2]'": "people_span_excl",
        "SELECT * FROM a_outer WHERE who = 1": "by_who",
        "SELECT * FROM totals WHERE who = 1": "totals_who",
        "SELECT * FROM scratch WHERE a = 1": "scratch_a",
    }.items():
        assert reads(copy, statement) == [("index_probe", [index])], statement
    assert copy.catalog()["people"].few_valued == ["m"]


def test_a_failed_transaction_is_the_statement_s_fault(copying, app):
    with pytest.raises(psycopg.errors.DivisionByZero):
        app.execute("SELECT 1 / 0")
    with pytest.raises(StatementError):
        copying.copy_of(app)


def test_another_connection_s_lock_does_not_hang_it(copying, admin, app, monkeypatch):
    monkeypatch.setattr("gqt_engines.postgres.planning_copy._LOCK_TIMEOUT", "50ms")
    admin.execute("CREATE TABLE held (a int); CREATE VIEW of_held AS SELECT * FROM held")
    try:
        with admin.transaction(), pytest.raises(GqtError, match="exclusive lock") as raised:  # noqa: PT012
            admin.execute("LOCK held")
            copying.copy_of(app)
        assert not isinstance(raised.value, StatementError)
        assert app.execute("SELECT count(*) FROM orders").fetchone() == (1,)
    finally:
        app.rollback()
        admin.execute("DROP TABLE held CASCADE")


def test_a_user_who_may_not_create_databases_is_told_what_to_run(copying, admin, server_url):
    user = f"guest_{secrets.token_hex(4)}"
    admin.execute(f"CREATE ROLE {user} LOGIN")
    with psycopg.connect(server_url, user=user) as guest:
        copy = copying.copy_of(guest)
    with pytest.raises(EngineUnavailable, match=f"ALTER ROLE {user} CREATEDB"):
        copy.catalog()


def test_it_is_made_again_after_a_test_ends_its_connections(copying, app, admin):
    copy = copying.copy_of(app)
    copy.catalog()
    admin.execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname LIKE 'gqt%'"
    )
    assert reads(copy, "SELECT * FROM orders WHERE id = 1")[0][0] == "index_probe"


def test_the_next_run_removes_a_killed_run_s_copy(copying, app, admin, server_url):
    killed = """if True:
        import os, sys, psycopg
        from gqt_engines.postgres import PostgresEngine
        PostgresEngine({}).copy_of(psycopg.connect(sys.argv[1])).catalog()
        os._exit(0)"""
    before = databases(admin)
    subprocess.run([sys.executable, "-c", killed, server_url], check=True)
    [left] = databases(admin) - before
    copying.copy_of(app).catalog()
    assert left not in databases(admin)
