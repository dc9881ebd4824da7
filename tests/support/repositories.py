"""Throwaway git repositories with real snapshots, for the tests of the pull-request gate."""

import json
import os
import shutil
import subprocess
from contextlib import chdir, closing

import pytest

from gqt_runner.execution import Runner
from gqt_runner.project import case_files, cases_in
from gqt_runner.review import commands
from gqt_runner.snapshots import Policy, Update, decide
from support import IN_CI, Project

CASE = "cases/shop/orders.gqt"
SNAPSHOT = "snapshots/shop/orders.sqlite.json"
SETUP = "fixtures/shop/setup.sql"
CLAIM = "scan orders: access index_probe customer"
CONFIG = '[tool.gqt]\nengine = "sqlite"\n[tool.pytest.ini_options]\n'
SCHEMA = """\
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, day INTEGER, note TEXT);
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
"""
INDEXES = """\
CREATE INDEX by_customer ON orders (customer);
CREATE INDEX by_day ON orders (day);
INSERT INTO orders VALUES (1, 7, 1, 'a'), (2, 7, 2, 'b');
"""
ORDERS = f"""\
--- fixture shop

--- query name: of_customer
SELECT id, note FROM orders WHERE customer = 7 ORDER BY note
--- expect ordered
{{"id": 1, "note": "a"}}
{{"id": 2, "note": "b"}}
--- expect plan
{CLAIM}
no full scan

--- query name: of_day
SELECT note FROM orders WHERE day = 1
"""


def query_case(statement, name="q"):
    return f"--- fixture shop\n--- query name: {name}\n{statement}\n"


def program(*names):
    """The first of these programs that is installed. Without one, skip; in CI, fail."""
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        (pytest.fail if IN_CI else pytest.skip)(f"{names[0]} is not installed")
    return found


class Repo(Project):
    def git(self, *words):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", *who, *map(str, words)]
        return subprocess.run(command, cwd=self.root, env=env, check=True, capture_output=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "work", "--allow-empty")

    def rebase(self):
        """Make the working tree the base, with its snapshots recorded."""
        self.record()
        self.commit()
        self.git("branch", "-f", "main")

    def add_shop(self, folder="."):
        self.write(f"{folder}/pyproject.toml", CONFIG)
        self.write(f"{folder}/fixtures/shop/schema.sql", SCHEMA)
        self.write(f"{folder}/{SETUP}", INDEXES)
        self.write(f"{folder}/{CASE}", ORDERS)

    def drop_index(self, column="day", folder="."):
        self.edit(f"{folder}/{SETUP}", f"CREATE INDEX by_{column} ON orders ({column});\n", "")

    def move(self, old, new):
        (self.root / new).parent.mkdir(parents=True, exist_ok=True)
        (self.root / old).rename(self.root / new)

    def record(self, update=Update.ALL):
        """Run every case on sqlite in this process, which is many times faster than pytest."""
        with closing(Runner()) as runner:
            for path in case_files([self.root]):
                snapshot = runner.project(path.parent).snapshot_path(
                    path.parent, path.stem, "sqlite"
                )
                case = cases_in(path).case(path.stem)
                verdict = decide(runner, case, "sqlite", snapshot, Policy(update))
                assert verdict.outcome != "failed" or update is Update.OFF, verdict.message()

    def leave_pending(self):
        self.record(Update.OFF)

    def diff(self, form="text", whole=False, cwd="."):
        with chdir(self.root / cwd):
            return commands.diff_text("main", form, whole)

    def changes(self, cwd="."):
        """Each as (kind, case, query, first sentence)."""
        found = json.loads(self.diff("json", cwd=cwd))["changes"]
        return [(one["kind"], one["case"], one["query"], one["details"][0]) for one in found]

    def loosenings(self):
        return [sentence for kind, *_, sentence in self.changes() if kind == "loosened"]

    def passes(self, body):
        path = self.root.parent / "body.md"
        path.write_bytes(body.encode())
        with chdir(self.root):
            return commands.run_gate("main", path) == 0


def draft_in(output):
    return output[output.rindex("## Snapshot changes") :]
