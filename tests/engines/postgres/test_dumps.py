"""What `pg_dump` writes loads as a schema, in our own cluster and on a server of someone else's."""

import os
import re
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from gqt import GqtError
from gqt_engines.postgres import PostgresEngine, cluster
from gqt_engines.postgres.address import Address
from support import IN_CI
from support.sql_engines import fixture_of, opened, rows_of, write

APPLICATION = r"""
CREATE ROLE "Shop Owner"; CREATE ROLE clerk;
CREATE EXTENSION pg_trgm; CREATE EXTENSION citext;
CREATE SCHEMA audit AUTHORIZATION "Shop Owner";
CREATE TYPE mood AS ENUM ('calm', 'it''s; odd');
CREATE TABLE users (id serial PRIMARY KEY, email citext NOT NULL, note text, begin date, m mood);
CREATE INDEX users_note ON users USING gin (note gin_trgm_ops);
CREATE TABLE audit.log (id int GENERATED ALWAYS AS IDENTITY, user_id int);
CREATE TABLE pay (m int NOT NULL, user_id int REFERENCES users, amount numeric)
    PARTITION BY LIST (m);
CREATE TABLE pay_1 PARTITION OF pay FOR VALUES IN (1);
CREATE FUNCTION logged() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN /* ; */ INSERT INTO audit.log (user_id) VALUES (new.id); RETURN new; END $$;
CREATE TRIGGER logged AFTER INSERT OR UPDATE OF begin ON users
    FOR EACH ROW EXECUTE FUNCTION logged();
CREATE FUNCTION sign_of(begin int) RETURNS int LANGUAGE sql
    BEGIN ATOMIC SELECT CASE WHEN begin > 0 THEN 1 END; END;
CREATE PROCEDURE nothing() LANGUAGE sql BEGIN ATOMIC END;
CREATE FUNCTION total() RETURNS numeric LANGUAGE sql AS 'SELECT sum(amount) FROM public.pay';
CREATE VIEW emails AS SELECT id, email FROM users GROUP BY id;
CREATE RULE both_ways AS ON DELETE TO emails DO INSTEAD (DELETE FROM pay; DELETE FROM users);
INSERT INTO users (email, note) VALUES ('a@b', E'\\.\n\\connect x\r\n''/*\té'), ('c@d', NULL);
INSERT INTO pay VALUES (1, 1, 1234567890123456789.12);
CREATE MATERIALIZED VIEW totals AS SELECT total();
ALTER TABLE users ENABLE ROW LEVEL SECURITY, OWNER TO "Shop Owner";
CREATE POLICY everyone ON users USING (true);
CREATE POLICY clerks ON users TO clerk, pg_monitor USING (id IN (SELECT user_id FROM pay));
CREATE POLICY owners ON users FOR UPDATE TO "Shop Owner" USING (true);
GRANT SELECT (email), UPDATE ON users TO clerk;
GRANT ALL ON pay TO clerk; REVOKE TRUNCATE ON pay FROM clerk;
REVOKE ALL ON FUNCTION sign_of FROM PUBLIC;
ALTER DEFAULT PRIVILEGES FOR ROLE "Shop Owner" GRANT SELECT ON TABLES TO clerk;
COMMENT ON TABLE users IS 'OWNER TO nobody; /*';
CREATE PUBLICATION everything FOR ALL TABLES;
GRANT CONNECT ON DATABASE shop TO clerk;
COMMENT ON DATABASE shop IS 'the shop';
ALTER DATABASE shop SET work_mem = '1MB';
"""
OPTIONS = ["", "--schema-only --clean", "--create --clean --inserts", "--clean --if-exists -C -s"]
OPTIONS += ["--quote-all-identifiers --use-set-session-authorization --column-inserts"]
SERVER_WIDE = """
    SELECT rolname::text FROM pg_roles UNION ALL SELECT setconfig::text FROM pg_db_role_setting
    UNION ALL SELECT concat(datname, datacl) FROM pg_database WHERE datname !~ '^gqt_' ORDER BY 1
"""


@contextmanager
def new_server(programs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cluster, "_programs", lambda: programs)
        with cluster.throwaway(secrets.token_hex(8)) as parameters:
            patch.undo()
            yield Address(parameters)


@pytest.fixture(scope="module", params=["installed", "newer"])
def dumps(request):
    newer = os.environ.get("NEWER_POSTGRES")
    if request.param == "newer" and not newer:
        (pytest.fail if IN_CI else pytest.skip)("NEWER_POSTGRES names no folder with an initdb")
    programs = Path(newer) if request.param == "newer" else cluster._programs()
    with new_server(programs) as address:
        with address.connect() as admin:
            admin.execute("CREATE DATABASE shop")
        with address.connect("shop") as shop:
            shop.execute(APPLICATION)
        command = [programs / "pg_dump", address.url("shop")]
        return {o: subprocess.check_output([*command, *o.split()]).decode() for o in OPTIONS}


@pytest.fixture(scope="module")
def host(server_url):
    """A server that has a database named as the dumped one, and a user with only CREATEDB."""
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE shop")
        admin.execute("CREATE ROLE visitor LOGIN CREATEDB")
        yield admin


@pytest.fixture
def guest(host, server_url, monkeypatch, request):
    user = getattr(request, "param", "visitor")
    monkeypatch.setenv("GQT_POSTGRES_URL", server_url.replace("gqt@", f"{user}@"))
    before = host.execute(SERVER_WIDE).fetchall()
    engine = PostgresEngine({})
    yield engine
    engine.stop()
    assert host.execute(SERVER_WIDE).fetchall() == before


def assert_whole(engine, dump, folder):
    with opened(engine, fixture_of(dump), folder, writes=True) as session:
        if "Data for Name" in dump:
            notes = rows_of(session, "SELECT note FROM users ORDER BY id")
            assert notes == [["\\.\n\\connect x\r\n'/*\té"], [None]]
            assert rows_of(session, "SELECT total::text FROM totals") == [
                ["1234567890123456789.12"]
            ]
        [[number]] = write(session, "INSERT INTO users (email) VALUES ('X@y') RETURNING id").rows
        assert rows_of(session, "SELECT id FROM emails WHERE email = 'x@Y'") == [[number]]
        assert rows_of(session, "SELECT count(*), sign_of(3) FROM audit.log") == [[number, 1]]
        assert "users_note" in [index.name for index in session.catalog()["users"].indexes]
        policies = "SELECT policyname, ARRAY(SELECT unnest(roles::text[]) ORDER BY 1)"
        return dict(rows_of(session, f"{policies} FROM pg_policies"))


@pytest.mark.parametrize("options", OPTIONS)
def test_a_dump_loads_in_our_own_cluster(engine, dumps, options, tmp_path):
    policies = assert_whole(engine, dumps[options], tmp_path)
    assert policies["clerks"] == ["clerk", "pg_monitor"]
    assert policies["owners"] == ["Shop Owner", "gqt"]


@pytest.mark.parametrize(
    ("guest", "options"), [("visitor", OPTIONS[0]), ("gqt", OPTIONS[2])], indirect=["guest"]
)
def test_a_guest_loads_a_dump_and_leaves_the_server_as_it_was(guest, dumps, options, tmp_path):
    by_hand = "CREATE ROLE extra; GRANT pg_monitor TO visitor; GRANT SELECT ON users TO extra;"
    policies = assert_whole(guest, dumps[options] + by_hand, tmp_path)
    assert policies.pop("owners") in (["visitor"], ["gqt"])
    assert policies == {"everyone": ["public"], "clerks": ["pg_monitor"]}


def test_a_dump_with_crlf_takes_rows_from_files(dumps, project, judge):
    project.write("fixtures/f/schema.sql", dumps[OPTIONS[1]].replace("\n", "\r\n").encode())
    project.write("fixtures/f/users.csv", "id,email\n7,a\n")
    project.write("fixtures/f/pay.csv", "m,user_id\n1,7\n")
    case = '--- fixture f\n--- query\nSELECT user_id FROM pay\n--- expect unordered\n{"user_id": 7}'
    assert judge(case, "postgres").message() == ""


def test_a_drop_is_run_once_there_is_something_to_drop(engine, tmp_path):
    script = """CREATE TABLE t (a int); CREATE INDEX i ON t (a);
        SELECT pg_catalog.set_config('search_path', '', false); DROP INDEX public.i;"""
    with opened(engine, fixture_of(script), tmp_path) as session:
        assert not session.catalog()["t"].indexes


@pytest.mark.parametrize("settings", [{}, {"role": "keeper"}], ids=["as-owner", "as-role"])
def test_the_policy_of_a_dumps_owner_applies(host, server_url, monkeypatch, tmp_path, settings):
    dump = """SELECT pg_catalog.set_config('search_path', '', false);
        CREATE TABLE public.t (id int);
        ALTER TABLE public.t OWNER TO keeper;
        ALTER TABLE ONLY public.t FORCE ROW LEVEL SECURITY;
        INSERT INTO public.t VALUES (1), (2);
        CREATE POLICY first ON public.t TO keeper USING (id = 1);
        ALTER TABLE public.t ENABLE ROW LEVEL SECURITY;"""
    if settings:
        host.execute("CREATE ROLE keeper ROLE visitor")
        monkeypatch.setenv("GQT_POSTGRES_URL", server_url.replace("gqt@", "visitor@"))
    engine = PostgresEngine(settings)
    try:
        with opened(engine, fixture_of(dump), tmp_path) as session:
            assert rows_of(session, "SELECT id FROM t") == [[1]]
    finally:
        engine.stop()


def test_two_fixtures_may_create_one_role(engine, tmp_path):
    for option, inherits in (("NOINHERIT", False), ("INHERIT IN ROLE pg_monitor", True)):
        with opened(engine, fixture_of(f"CREATE ROLE twice {option}"), tmp_path) as session:
            query = "SELECT rolinherit FROM pg_roles WHERE rolname = 'twice'"
            assert rows_of(session, query) == [[inherits]]


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("\\i more.sql", "schema.sql:2: `\\i` is a command of psql"),
        ("\\restrict k \\i more.sql", "schema.sql:2: `\\restrict` is a command of psql"),
        ("\\connect a\n\\connect b", "schema.sql:3: the script goes on in a second database"),
        ("COPY t FROM stdin;\n1\nx\n\\.\n", "schema.sql:4: invalid input syntax"),
        ("COPY t FROM stdin;\n1\n\\.\nSELECT\nb", 'schema.sql:6: column "b"'),
        ("-- Dumped from database version 99.1\nNEW", "the dump is of PostgreSQL 99"),
    ],
)
def test_what_cannot_load_is_refused_at_its_line(engine, tmp_path, rest, message):
    with pytest.raises(GqtError, match=re.escape(message)):
        opened(engine, fixture_of(f"CREATE TABLE t (a int);\n{rest}"), tmp_path).__enter__()


def test_a_clone_is_dropped_though_a_superusers_process_is_in_it(guest, host, server_url, tmp_path):
    """As an autovacuum worker is, which leaves when it is asked to."""
    with opened(guest, fixture_of(""), tmp_path, writes=True) as session:
        [[name]] = rows_of(session, "SELECT current_database()")
        other = psycopg.connect(server_url, dbname=name, autocommit=True)
        other.execute("SET idle_session_timeout = 500")
    other.close()
    assert not host.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount
