"""The guard with production's statistics, on both engines."""

import json
import sqlite3
from contextlib import chdir, closing

import pytest

from gqt.statistics import Mask
from gqt_runner.cli.statistics import pull_statistics
from gqt_runner.guard.commands import findings_text
from support import require
from support.pull_requests import Application

SCHEMA = """
CREATE TABLE countries (id int PRIMARY KEY, name text);
CREATE TABLE customers (id int PRIMARY KEY, name text);
CREATE TABLE orders (id int PRIMARY KEY, status text, note text);
CREATE INDEX orders_status ON orders (status);
"""
UPTO = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) SELECT i"
FILL = f"""
INSERT INTO countries {UPTO.format(999)}, 'c' || i FROM n;
INSERT INTO customers {UPTO.format(1000)}, 'c' || i FROM n;
INSERT INTO orders {UPTO.format(20000)},
    CASE WHEN i < 150 THEN 'new' ELSE 'done' END, 'n' || i FROM n;
ANALYZE;
"""
SHOP = """
from sqlalchemy import text

def ask(db, sql, times=1):
    for _ in range(times):
        db.execute(text(sql))
"""
TESTS = """
import shop
from sqlalchemy import create_engine

def test_it():
    engine = create_engine({url!r})
    with engine.connect() as db:
        for statement in {schema!r}.split(";"):
            db.exec_driver_sql(statement)
        for asked in {asked!r}:
            shop.ask(db, *asked)
    engine.dispose()
"""


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    require("postgres")
    from gqt_engines.postgres.address import Address
    from support.production import production, run_script

    path = tmp_path_factory.mktemp("postgres") / "production.json"
    with production(SCHEMA, FILL) as url:
        pull_statistics(url, path, Mask())
        # `reader` may create no database, so a copy on the tests' server would fail.
        run_script(url, "CREATE DATABASE tests OWNER reader")
        tests = (
            Address.parse(url)
            .url("tests")
            .replace("postgresql://gqt@", "postgresql+psycopg://reader@")
        )
        yield tests, path.read_text()


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sqlite")
    with closing(sqlite3.connect(folder / "shop.db")) as connection:
        connection.executescript(SCHEMA + FILL)
    pull_statistics(str(folder / "shop.db"), folder / "production.json", Mask())
    return "sqlite://", (folder / "production.json").read_text()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


def guarded(tmp_path, database, *asked):
    app = Application(tmp_path / "project")
    app.write(
        "pyproject.toml",
        '[tool.gqt.guard]\nstatistics = "production.json"\n'
        '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    )
    app.write("production.json", database[1])
    app.write("shop.py", SHOP)
    schema = SCHEMA + "CREATE TABLE gifts (id int PRIMARY KEY, name text)"
    app.write("tests/test_it.py", TESTS.format(url=database[0], schema=schema, asked=asked))
    return app


def findings(app):
    with chdir(app.root):
        return json.loads(findings_text(as_json=True))["findings"]


def test_findings_are_ranked_by_rows_and_those_on_small_tables_do_not_fail(tmp_path, database):
    by_name = [
        (f"SELECT * FROM {t} WHERE name = 'a'",) for t in ("countries", "customers", "gifts")
    ]
    app = guarded(tmp_path, database, *by_name, ("SELECT * FROM orders WHERE note = 'a'",))

    app.run_here().failed(
        "0 known, 3 new",
        "orders has 20,000 rows in production",
        "too small to fail, with 999 rows in production: full scan of countries",
    )
    assert [one["table"] for one in findings(app)] == ["gifts", "orders", "customers", "countries"]
    assert all(one["fix"] for one in findings(app))

    app.run_here(update="1").passed("recorded 3 findings")
    app.edit("production.json", '"rows": 999', '"rows": 5000')
    app.run_here().failed("full scan of countries", "3 known, 1 new")


def test_a_repeat_fails_on_a_small_table(tmp_path, database):
    app = guarded(tmp_path, database, ("SELECT * FROM countries WHERE id = 1", 5))
    app.run_here().failed("repeat on countries", "1 new")


def test_statistics_say_that_a_text_is_weak(tmp_path, database):
    app = guarded(
        tmp_path, database, ("SELECT * FROM orders WHERE status = 'done' AND note = 'a'",)
    )
    app.run_here().failed("weak probe of orders, by note =")


def test_a_rare_value_is_not_weak(tmp_path, postgres):
    app = guarded(tmp_path, postgres, ("SELECT * FROM orders WHERE status = 'new' AND note = 'a'",))
    app.run_here().passed("0 new")


def test_a_bad_file_stops_the_run(tmp_path, sqlite, capsys):
    app = guarded(tmp_path, (sqlite[0], '{"format": 1}'))
    assert app.run_here().code == pytest.ExitCode.USAGE_ERROR
    assert "production.json:1: not a valid statistics file" in capsys.readouterr().err


def test_the_gate_shows_a_refreshed_file(tmp_path, sqlite):
    app = guarded(tmp_path, sqlite, ("SELECT * FROM orders WHERE id = 1",))
    app.git("init", "-qb", "work", "--template=")
    app.merge()
    app.edit("production.json", '"rows": 20000', '"rows": 20')
    app.push().failed("production.json", "given other statistics")
