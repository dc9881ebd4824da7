"""The lookups that foreign keys cause, on each engine that shows them."""

import sqlite3
from contextlib import closing

import pytest

from gqt.plan import access_text, scans
from gqt_engines.postgres import PostgresEngine
from gqt_engines.sqlite import SQLiteEngine

DEPOTS = """
CREATE TABLE depots (id integer PRIMARY KEY, code text UNIQUE, name text);
CREATE TABLE shipments (
    id integer PRIMARY KEY, depot int REFERENCES depots ON DELETE CASCADE, weight int);
CREATE INDEX shipments_depot ON shipments (depot, weight);
CREATE TABLE scans (id integer PRIMARY KEY, shipment int REFERENCES shipments ON DELETE SET NULL);
CREATE TABLE photos (scan int REFERENCES scans);
CREATE TABLE signs (code text UNIQUE REFERENCES depots (code) ON UPDATE CASCADE);
CREATE TABLE lamps (sign text REFERENCES signs (code));
INSERT INTO depots VALUES (1, 'a', 'a');
INSERT INTO shipments VALUES (1, 1, 1), (2, 1, 1);
ANALYZE;
"""
OF_CODE = ["lamps (sign): sequential", "signs (code): index_probe code"]


@pytest.fixture(scope="module")
def postgres(server_url):
    import psycopg

    with psycopg.connect(server_url) as connection:
        yield connection


class Database:
    def __init__(self, engine, connection, create):
        self.engine, self.connection, self.create = engine, connection, create

    def scans(self, sql):
        return scans(self.engine.explain_on(self.connection, sql, None).physical)

    def lookups(self, sql):
        return [
            f"{s['table']} ({', '.join(s['key_columns'])}): {access_text(s, indexes=False)}"
            for s in self.scans(sql)
            if s.get("for") == "foreign key"
        ]


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    if request.param == "postgres":
        connection = request.getfixturevalue("postgres")
        yield Database(PostgresEngine({}), connection, connection.execute)
        connection.rollback()
    else:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            yield Database(SQLiteEngine({}), connection, connection.executescript)


def only(engine):
    return pytest.mark.parametrize("database", [engine], indirect=True)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (
            "DELETE FROM depots WHERE id = 1",
            ["scans (shipment): sequential", "shipments (depot): index_probe depot", OF_CODE[1]],
        ),
        ("DELETE FROM scans", ["photos (scan): sequential"]),
        ("DELETE FROM photos", []),
        ("UPDATE depots SET name = code WHERE id = 1", []),
        ("UPDATE depots SET name = CASE WHEN id = 1 THEN 'a' END, CODE = 'b'", OF_CODE),
        (
            "UPDATE depots SET name = coalesce(name, code), (id) = (SELECT 2)",
            ["shipments (depot): index_probe depot"],
        ),
        (
            "INSERT INTO depots VALUES (1, 'a', 'a') ON CONFLICT (id) DO UPDATE SET code = 'b'",
            OF_CODE,
        ),
        ("INSERT INTO depots VALUES (2, 'b', 'b')", []),
    ],
)
def test_a_write_shows_each_lookup_once_however_small_the_tables(database, sql, expected):
    database.create(DEPOTS)
    assert database.lookups(sql) == expected
    own = {scan["table"] for scan in database.scans(sql) if "for" not in scan}
    # SQLite lists searches for an insert too, which run only while some key is violated.
    assert own <= set(sql.split()) or sql.startswith("INSERT")


@pytest.mark.parametrize(
    ("index", "access"),
    [
        ("(b, a)", "index_probe b, a"),
        ("(a, other, b)", "index_probe a"),
        ("(other, a, b)", "sequential"),
        ("(a) WHERE a IS NOT NULL", "index_probe a"),
        ("(a, b) WHERE other > 0", "sequential"),
        ("((a + 0))", "sequential"),
    ],
)
def test_an_index_serves_by_its_leading_columns(database, index, access):
    database.create(f"""
        CREATE TABLE p (a int, b int, PRIMARY KEY (a, b));
        CREATE TABLE c (a int, b int, other int, FOREIGN KEY (a, b) REFERENCES p);
        CREATE INDEX i ON c {index}""")
    assert database.lookups("DELETE FROM p") == [f"c (a, b): {access}"]


def test_a_table_that_refers_to_itself_keeps_its_own_scan(database):
    database.create(
        "CREATE TABLE t (id integer PRIMARY KEY, up int REFERENCES t ON DELETE CASCADE)"
    )
    found = database.scans("DELETE FROM t WHERE id = 1")
    assert [access_text(s, indexes=False) for s in found] == ["index_probe id", "sequential"]


@only("sqlite")
@pytest.mark.parametrize("parent", ["integer", "text", "text COLLATE NOCASE", "real", ""])
@pytest.mark.parametrize("child", ["int", "text", "text COLLATE NOCASE", ""])
def test_types_and_collations_defeat_an_index_just_where_sqlite_says(database, parent, child):
    database.create(f"""
        CREATE TABLE p (k {parent} PRIMARY KEY); CREATE TABLE c (k {child} REFERENCES p);
        CREATE INDEX i ON c (k)""")
    *_, (*_, line) = database.connection.execute("EXPLAIN QUERY PLAN DELETE FROM p")
    access = "index_probe k" if line.startswith("SEARCH c") else "sequential"
    assert database.lookups("DELETE FROM p") == [f"c (k): {access}"]


@only("sqlite")
def test_sqlite_looks_up_for_a_replace_and_only_while_keys_are_enforced(database):
    database.create(DEPOTS)
    assert database.lookups("REPLACE INTO scans VALUES (1, 1)") == ["photos (scan): sequential"]
    database.create("PRAGMA foreign_keys = OFF")
    assert database.lookups("DELETE FROM scans") == []


@only("postgres")
@pytest.mark.parametrize(
    ("parent", "child", "index", "access"),
    [
        ("bigint", "int", "(k)", "index_probe k"),
        ("text", "varchar(9)", "(k varchar_pattern_ops)", "index_probe k"),
        ("int", "int", "USING hash (k)", "index_probe k"),
        ("numeric", "int", "(k)", "sequential"),
        ("text", "text", '(k COLLATE "POSIX")', "sequential"),
    ],
)
def test_types_and_collations_on_postgres(database, parent, child, index, access):
    database.create(f"""
        CREATE TABLE p (k {parent} PRIMARY KEY); CREATE TABLE c (k {child} REFERENCES p);
        CREATE INDEX ON c {index}""")
    assert database.lookups("DELETE FROM p") == [f"c (k): {access}"]


@only("postgres")
@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM p",
        "DELETE FROM p_1",
        "UPDATE v SET renamed = 1",
        "WITH gone AS (DELETE FROM p RETURNING k) SELECT * FROM gone",
        "MERGE INTO p USING (SELECT 1 AS k) s ON s.k = p.k WHEN MATCHED THEN DELETE",
    ],
)
def test_partitions_views_and_nested_writes(database, sql):
    database.create("""
        CREATE TABLE p (k int PRIMARY KEY) PARTITION BY RANGE (k);
        CREATE TABLE p_1 PARTITION OF p DEFAULT;
        CREATE VIEW v AS SELECT k AS renamed FROM p;
        CREATE TABLE c (k int REFERENCES p, day int) PARTITION BY LIST (day);
        CREATE TABLE c_1 PARTITION OF c FOR VALUES IN (1);
        CREATE TABLE c_2 PARTITION OF c DEFAULT;
        CREATE INDEX ON c_1 (k)""")
    assert database.lookups(sql) == ["c (k): index_probe k", "c (k): sequential"]


def test_a_claim_names_the_key_that_has_no_index(judge):
    case = f"""--- runner\nsettings: {{foreign_keys: true}}\n--- schema\n{DEPOTS}
--- query\nDELETE FROM shipments WHERE id = 1\n--- expect plan\nno full scan except shipments\n"""
    said = judge(case).message()
    assert "scans: access sequential, since no index serves its foreign key (shipment)" in said
