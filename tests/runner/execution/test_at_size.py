"""Cases whose fixture has statistics.json or a scale, from the pull to the gate."""

import sqlite3
from contextlib import closing

import pytest

from gqt import GqtError
from gqt.statistics import Mask
from gqt_runner.cli.statistics import pull_statistics
from support import require
from support.pull_requests import Application

SCHEMA = """
CREATE TABLE orders (id int PRIMARY KEY, customer int, kind int, email text);
CREATE INDEX by_customer ON orders (customer);
CREATE INDEX by_kind ON orders (kind);
"""
FILL = """
INSERT INTO orders WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
SELECT i, i % 5000, i % 2, 'user' || i FROM n;
ANALYZE;
"""
CASE = """\
--- fixture shop
--- query name: of_customer
SELECT id FROM orders WHERE customer = 7 AND kind = 1 AND email = 'user7'
"""
STATISTICS = "fixtures/shop/statistics.json"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    require("postgres")
    from support.production import production

    folder = tmp_path_factory.mktemp("pulled")
    with production(SCHEMA, FILL) as url:
        pull_statistics(url, folder / "postgres", Mask())
    with closing(sqlite3.connect(folder / "shop.db")) as connection:
        connection.executescript(SCHEMA + FILL)
    pull_statistics(f"sqlite:///{folder}/shop.db", folder / "sqlite", Mask())
    return folder


def shop_on(engine, files, tmp_path):
    shop = Application(tmp_path / "project")
    shop.write(
        "pyproject.toml",
        f'[tool.gqt]\nengine = "{engine}"\nwork = true\n[tool.pytest.ini_options]\n',
    )
    shop.write("migrations/001.sql", SCHEMA)
    shop.write("fixtures/shop/fixture.toml", 'schema = ["../../migrations/*.sql"]\n')
    shop.write(STATISTICS, (files / engine).read_bytes())
    shop.write("cases/orders.gqt", CASE)
    return shop


@pytest.fixture
def shop(files, tmp_path):
    return shop_on("sqlite", files, tmp_path)


def test_dropping_an_index_is_worse_by_the_estimate(files, tmp_path):
    shop = shop_on("postgres", files, tmp_path)
    shop.run_here(update="1").passed("work is left out, since nothing is run under `statistics`")
    shop.drop("customer")
    shop.run_here(update="safe").failed(
        "worse: estimated cost ",
        "where orders has 20,000 rows in production",
        "orders.email is compared with a literal",
        "statistics are ignored for what the schema lacks: by_customer",
    )


def test_sqlite_picks_the_index_that_production_does(shop):
    shop.write(
        "cases/orders.gqt", f"{CASE}--- expect plan\nscan orders: access index_probe customer\n"
    )
    shop.run_here(update="1").passed()
    shop.drop("customer")
    shop.run_here().failed("claim failed", "orders has 20,000 rows in production")
    (shop.root / "migrations/002.sql").unlink()
    (shop.root / STATISTICS).unlink()
    shop.run_here().failed("found   scan orders: access index_probe kind")


@pytest.mark.parametrize("section", ["--- expect unordered\n", "--- expect plan\nwork <= 100\n"])
def test_rows_and_work_cannot_be_judged(shop, section):
    shop.write("cases/orders.gqt", CASE + section)
    shop.run_here(update="1").failed("cannot judge", "nothing is run under `statistics`")


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_a_scale_multiplies_the_fixtures_rows(engine, files, tmp_path):
    shop = shop_on(engine, files, tmp_path)
    (shop.root / STATISTICS).unlink()
    shop.edit("fixtures/shop/fixture.toml", "schema", "scale = 500\nschema")
    shop.write("fixtures/shop/setup.sql", FILL.replace("20000", "40"))
    shop.write("cases/orders.gqt", f"{CASE}--- expect plan\nno full scan\n")
    shop.run_here(update="1").passed()
    entry = shop.json(f"snapshots/orders.{engine}.json")["queries"]["of_customer"]
    assert entry["at_size"]["tables"] == {"orders": 20_000}


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (STATISTICS, '"format": 1', '"format": 2', "have format 2"),
        (STATISTICS, '"rows": 20000', '"rows": -1', "not a valid statistics file"),
        (STATISTICS, '"sqlite"', '"postgres"', "from postgres, and the case runs on sqlite"),
        ("fixtures/shop/fixture.toml", "schema", "scale = 0\nschema", "must be from 1"),
        ("fixtures/shop/fixture.toml", "schema", "scale = 9\nschema", "has both"),
    ],
)
def test_a_mistake_names_its_file(shop, path, old, new, message):
    shop.edit(path, old, new)
    shop.run_here().failed(path, message)


def test_an_engine_that_cannot_plan_at_size_refuses(project, judge):
    require("duckdb")
    project.write("fixtures/shop/schema.sql", SCHEMA)
    project.write("fixtures/shop/fixture.toml", "scale = 9\n")
    assert "cannot plan from `statistics` or a `scale`" in judge(CASE, "duckdb").message()


def test_a_refreshed_file_is_a_change_of_setup(shop):
    shop.git("init", "-qb", "work", "--template=")
    shop.merge()
    shop.edit(STATISTICS, '"rows": 20000', '"rows": 20001')
    shop.push().failed(STATISTICS, "given other statistics")


def test_a_pull_from_what_is_no_database_writes_nothing(tmp_path):
    for url in (f"sqlite:///{tmp_path}/missing.db", "oracle://scott:tiger@/db"):
        with pytest.raises(GqtError) as raised:
            pull_statistics(url, tmp_path / "statistics.json", Mask())
        assert "tiger" not in str(raised.value)
    assert list(tmp_path.iterdir()) == []
