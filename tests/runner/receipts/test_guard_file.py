"""The golden file of the guard."""

import shutil

import pytest

from support.pull_requests import Application

FILE = "gqt-guard.sqlite.json"
SHOP = """
    from sqlalchemy import create_engine, text

    def orders_by(column):
        with create_engine("sqlite://").connect() as connection:
            connection.execute(text("CREATE TABLE orders (id INTEGER PRIMARY KEY, day, note)"))
            return connection.execute(text(f"SELECT * FROM orders WHERE {column} = 1")).all()
"""
TESTS = """
    from shop import orders_by

    def test_day():
        assert orders_by("day") == []

    def test_sum():
        assert 1 + 1 == 2
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = Application(tmp_path_factory.mktemp("guarded"))
    app.git("init", "-qb", "work", "--template=")
    app.write("pyproject.toml", "[tool.gqt]\nrecord_claims = true\n[tool.pytest.ini_options]\n")
    app.write(".gitignore", "__pycache__\n")
    app.write("shop.py", SHOP)
    app.write("tests/test_shop.py", TESTS)
    app.update("--gqt-guard").passed()
    app.commit()
    app.git("branch", "main")
    return app.root


@pytest.fixture
def app(recorded, tmp_path):
    application = Application(tmp_path / "repo")
    shutil.copytree(recorded, application.root, dirs_exist_ok=True)
    return application


def test_shards_join_if_every_collected_test_ran_under_the_guard(app):
    app.pytest("--gqt-guard", "-k", "day", "--gqt-receipt=../1.json").passed()
    app.pytest("-k", "sum", "--gqt-receipt=../off.json").passed()
    app.gate("--receipt", "../off.json").failed(FILE, "no run had the guard on")
    unguarded = app.gate("--receipt", "../1.json", "../off.json")
    unguarded.failed("not every test ran under the guard", "test_shop.py::test_sum")
    app.pytest("--gqt-guard", "-k", "sum", "--gqt-receipt=../2.json").passed()
    app.gate("--receipt", "../2.json").failed(FILE, "saw no statement")
    app.gate("--receipt", "../1.json", "../2.json").passed()


def test_a_new_finding_leaves_the_file_unchecked(app):
    app.edit("tests/test_shop.py", '"day"', '"note"')
    app.pytest("--gqt-guard", "--gqt-receipt=../receipt.json").failed("full scan")
    app.gate().failed(FILE, "the guard failed")


def test_an_option_that_hides_tests_from_the_guard_needs_a_reason(app):
    app.configure('addopts = "--ignore=tests/slow"')
    app.gate("--receipt", "../absent.json").failed("addopts has --ignore=tests/slow")
