"""A project with migrations, cases and Python tests, and its CI, all run in this process."""

import io
import os
import sys
from contextlib import chdir, redirect_stdout
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from gqt_runner.cli.app import app
from support import Ran
from support.repositories import Repo

CONFIG = """\
[tool.gqt]
engine = "sqlite"
record_claims = true

[tool.pytest.ini_options]
testpaths = ["cases", "tests"]
pythonpath = ["."]
markers = ["slow"]
"""
MIGRATION = """\
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INT, day INT, shop INT, note TEXT, state INT);
CREATE INDEX by_customer ON orders (customer);
CREATE INDEX by_day ON orders (day);
CREATE INDEX by_shop ON orders (shop);
CREATE INDEX by_note ON orders (note);
CREATE INDEX by_state ON orders (state);
"""
CASE = "cases/shop/orders.gqt"
ORDERS = """\
--- fixture shop
--- query name: of_customer
SELECT note FROM orders WHERE customer = 7
--- expect plan
scan orders: access index_probe customer
"""
CONFTEST = """\
import pathlib, sqlite3, pytest

@pytest.fixture
def db(request):
    connection = sqlite3.connect(":memory:")
    for path in sorted(request.config.rootpath.glob("migrations/*.sql")):
        connection.executescript(path.read_text())
    yield connection
    connection.close()
"""
MODULE = "tests/test_orders.py"
TESTS = """\
import pytest

CLAIMS = ["no sort", "no full scan"]

def test_day(plans, db):
    seen = plans.explain(db, "SELECT note FROM orders WHERE day = 1")
    seen.check(*CLAIMS)

@pytest.mark.parametrize("column", ["id", "shop"])
def test_column(plans, db, column):
    seen = plans.explain(db, f"SELECT * FROM orders WHERE {column} = 1")
    seen.check("no full scan")

def test_page(plans, db):
    with plans.capture(db) as seen:
        db.execute("SELECT * FROM orders WHERE note = 'a'")
    seen.check("no sort")
    assert seen == plans.snapshot

def test_each(plans, db):
    for name in ("id", "state"):
        plans.explain(db, f"SELECT day FROM orders WHERE {name} = 1").check(f"no {'full'} scan")
"""
_PLUGINS = ("-p", "gqt", "-p", "syrupy", "-p", "no:cacheprovider", "-p", "no:unraisableexception")


class Application(Repo):
    def start_project(self):
        self.git("init", "-qb", "work", "--template=")
        self.write("pyproject.toml", CONFIG)
        self.write("migrations/001.sql", MIGRATION)
        self.write("fixtures/shop/fixture.toml", 'schema = ["../../migrations/*.sql"]\n')
        self.write(CASE, ORDERS)
        self.write("cases/other.gqt", "--- fixture shop\n--- query name: one\nSELECT 1\n")
        self.write("conftest.py", CONFTEST)
        self.write(MODULE, TESTS)
        self.write("tests/test_other.py", "def test_other():\n    assert 1 + 1 == 2\n")
        self.merge()

    def merge(self):
        """Make the working tree the base, with its snapshots recorded."""
        self.run_here(update="1").passed()
        self.commit()
        self.git("branch", "-f", "main")

    def drop(self, column):
        self.write("migrations/002.sql", f"DROP INDEX by_{column};\n")

    def configure(self, line, table="[tool.pytest.ini_options]"):
        self.edit("pyproject.toml", table, f"{table}\n{line}")

    def run_here(self, *args, update=""):
        """pytest, in this process, which is many times faster."""
        ours = ("CI", "GITHUB_", "PYTEST_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "UPDATE_SNAPSHOTS": update, "COLUMNS": "200"}
        with (
            chdir(self.root),
            patch.dict(os.environ, env, clear=True),
            patch.object(sys, "path", list(sys.path)),
            patch.object(sys, "dont_write_bytecode", True),
            redirect_stdout(io.StringIO()) as out,
        ):
            before = dict(sys.modules)
            code = pytest.main([*_PLUGINS, "--assert=plain", "--capture=sys", *args])
            for name, module in list(sys.modules.items()):
                if str(vars(module).get("__file__")).startswith(str(self.root)):
                    del sys.modules[name]
            sys.modules.update(before)
        return Ran(code, out.getvalue())

    def check(self, *args, receipt="receipt.json", **how):
        return self.run_here(f"--gqt-receipt={self.root.parent / receipt}", *args, **how)

    def gate(self, *receipts, body=""):
        """`receipts` are the command's own words. Without any, it is given that of `check`."""
        words = ["gate", "--base", "main", "--body", "-"]
        with chdir(self.root):
            done = CliRunner().invoke(
                app,
                [*words, *(receipts or ["--receipt", "../receipt.json"])],
                input=body,
                env={name: None for name in os.environ if name.startswith("GITHUB_")},
                catch_exceptions=False,
            )
        return Ran(done.exit_code, done.output)

    def push(self, *args):
        """As an author would: update, and commit. CI's tests pass, and this gives its gate."""
        self.run_here(*args, update="1").passed()
        self.commit()
        self.check(*args).passed()
        return self.gate()
