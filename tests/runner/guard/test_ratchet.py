"""A guarded SQLAlchemy project through its life: recording, failing, allowing and review."""

import json
import os
from contextlib import chdir

import pytest
from typer.testing import CliRunner

from gqt import GqtError
from gqt_runner.cli.app import app
from support import Ran
from support.pull_requests import Application

GOLDEN = "gqt-guard.sqlite.json"
SHOP = """\
from sqlalchemy import Column, Index, Integer, MetaData, Table, Text, select, text

metadata = MetaData()
orders = Table(
    "orders",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("customer", Integer, index=True),
    Column("day", Integer),
    Column("note", Text),
)


def of_customer(db, customer):
    return db.execute(select(orders).where(orders.c.customer == customer).order_by("day")).all()


def with_note(db, note):
    return db.execute(select(orders).where(orders.c.note == note)).all()


def of_day(db, day):
    return db.execute(select(orders).where(orders.c.day == day)).all()


def of_each(db, customers):
    return [of_customer(db, customer) for customer in customers]


def late():
    return select(orders).where(orders.c.day > 9)


def raw(db, sql):
    return db.execute(text(sql)).all()
"""
CONFTEST = """\
import pytest
import shop
from sqlalchemy import create_engine


@pytest.fixture
def db():
    engine = create_engine("sqlite://")
    with engine.connect() as connection:
        shop.metadata.create_all(connection)
        yield connection
    engine.dispose()
"""
TESTS = """\
import pytest
import shop


def test_customer(db):
    for customer in range(5):
        shop.of_customer(db, customer)
    assert not db.execute(shop.orders.select().where(shop.orders.c.day == 1)).all()


def test_note(db):
    shop.with_note(db, "a")


@pytest.mark.skip
def test_skipped():
    pass
"""


class Guarded(Application):
    def add_test(self, body):
        lines = "".join(f"    {line}\n" for line in body.split("\n"))
        self.write("tests/test_new.py", f"import pytest, shop\ndef test_new(db):\n{lines}")

    def command(self, *words):
        with chdir(self.root):
            try:
                done = CliRunner().invoke(app, words, catch_exceptions=False)
            except GqtError as error:
                return Ran(2, str(error))
        return Ran(done.exit_code, done.stdout)

    def findings(self):
        return json.loads(self.command("findings", "--format", "json").out)["findings"]

    def new_id(self):
        [new] = [one["id"] for one in self.findings() if not one["known"]]
        return new

    def review(self):
        return self.command("diff", "--base", "main")

    def gate_alone(self):
        self.write("../body.md", "")
        return self.command("gate", "--base", "main", "--body", "../body.md")


@pytest.fixture
def unrecorded(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GITHUB_")]:
        monkeypatch.delenv(name)
    project = Guarded(tmp_path / "project")
    project.write(
        "pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ["."]\n[tool.gqt.guard]\n'
    )
    project.write("shop.py", SHOP)
    project.write("tests/conftest.py", CONFTEST)
    project.write("tests/test_shop.py", TESTS)
    return project


@pytest.fixture
def shop(unrecorded):
    unrecorded.git("init", "-qb", "work", "--template=")
    unrecorded.merge()
    return unrecorded


def test_only_a_whole_passing_run_records_and_only_the_application_s_findings(unrecorded):
    project = unrecorded
    project.run_here().failed("shop.py:19: full scan of orders, by note =", "no file of known")
    project.run_here("-k", "note", update="1").failed("nothing was recorded", "1 of 3 tests ran")
    project.add_test("assert False")
    project.run_here("--tb=no", update="1").failed(
        "nothing was recorded, since the run did not pass"
    )
    project.add_test("pass")
    project.run_here("tests/test_shop.py", update="1").failed("it left out tests/test_new.py")
    assert not (project.root / GOLDEN).exists()
    project.run_here("tests", update="1").passed("recorded 1 finding", "6 statements checked")
    [finding] = project.findings()
    assert finding == {
        "id": finding["id"],
        "kind": "full scan",
        "table": "orders",
        "columns": ["note"],
        "known": True,
        "senders": ["shop.py:19"],
        "tests": ["tests/test_shop.py::test_note"],
        "fix": "CREATE INDEX orders_note_idx ON orders (note)",
    }
    assert json.loads(project.read(GOLDEN))["findings"] == [
        {"id": finding["id"], "kind": "full scan", "table": "orders", "by": ["note ="]}
    ]


def test_a_finding_stays_known_when_all_but_its_cause_changes(shop):
    shop.edit("shop.py", '    Column("day"', '    Column("more", Text),\n    Column("day"')
    shop.edit(
        "shop.py",
        "select(orders).where(orders.c.note == note)",
        "select(orders.c.id).where(orders.c.note.in_([note]))",
    )
    shop.edit("tests/test_shop.py", "test_note", "test_renamed")
    shop.run_here().passed("1 known, 0 new, 0 gone")


def test_a_lost_index_fails_under_any_update_and_is_named(shop):
    recorded = shop.read(GOLDEN)
    shop.edit("shop.py", ", index=True", "")
    for update in ("1", "safe", "new"):
        shop.run_here(update=update).failed(
            "shop.py:15: full scan of orders, by customer =",
            "sent by tests/test_shop.py::test_customer",
            "FROM orders WHERE customer = ? ORDER BY day",
            "orders has lost the index that it had on customer",
            "this index removes it: CREATE INDEX orders_customer_day_idx ON orders (customer, day)",
            'Index("ix_orders_customer_day", "customer", "day")',
            "after the first recording, an update never adds a finding",
        )
    assert shop.read(GOLDEN) == recorded


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("shop.of_day(db, 1)", "shop.py:23: full scan of orders, by day ="),
        ("db.execute(shop.late())", "shop.py:31: full scan of orders, by day in a range"),
        (
            "shop.of_each(db, [1, 2, 3])",
            "shop.py:15: repeat on orders, by customer = ?, in shop.py::of_customer",
        ),
        (
            "with pytest.raises(Exception): shop.raw(db, 'SELECT 1 FROM nowhere')",
            "shop.py:35: unplanned statement, in shop.py::raw: no such table: nowhere",
        ),
        (
            "shop.of_customer(db, 1)\n"
            "db.exec_driver_sql('DROP INDEX ix_orders_customer')\n"
            "shop.of_customer(db, 1)",
            "full scan of orders, by customer =",
        ),
    ],
)
def test_a_new_finding_fails_even_a_partial_run(shop, body, said):
    shop.add_test(body)
    shop.run_here("-k", "test_new").failed(said, "1 new, 0 gone", "1 passed")


@pytest.mark.parametrize(
    "body",
    [
        "shop.of_each(db, [1, 2]); shop.of_each(db, [1, 2])",
        "db.execute(shop.late().where(shop.orders.c.note == 'a'))",
        "db.exec_driver_sql('CREATE TABLE more (id INTEGER PRIMARY KEY)')\n"
        "shop.raw(db, 'SELECT * FROM more WHERE id = 1')",
        "shop.raw(db, \"SELECT name FROM sqlite_master WHERE type = 'table'\")",
    ],
)
def test_these_are_no_findings(shop, body):
    shop.add_test(body)
    shop.run_here().passed("1 known, 0 new")


@pytest.mark.parametrize("days", ["5, 6", "6, 5"])
def test_findings_are_those_of_every_value(shop, days):
    index = "db.exec_driver_sql('CREATE INDEX fifth ON orders (day) WHERE day = 5')"
    shop.add_test(f"{index}\nfor day in ({days}): shop.of_day(db, day)")
    shop.run_here().failed("full scan of orders, by day =")
    shop.add_test(f"{index}\nshop.of_day(db, 5)")
    shop.run_here().passed()


def test_a_finding_that_is_gone_passes_and_only_a_whole_update_removes_it(shop):
    shop.edit("shop.py", 'Column("note", Text)', 'Column("note", Text, index=True)')
    recorded = shop.read(GOLDEN)
    shop.run_here().passed("gone: full scan of orders, by note =")
    for partial in (["-k", "customer"], ["--ignore=tests/other.py"], ["--setup-only"]):
        assert "gone:" not in shop.run_here(*partial, update="1").passed().out
    assert shop.read(GOLDEN) == recorded
    shop.run_here(update="1").passed("removed 1 finding")
    shop.review().passed("finding removed: full scan of orders, by note =")
    shop.gate_alone().passed()
    shop.write("shop.py", SHOP)
    shop.run_here(update="1").failed("1 new")


def test_allowing_takes_a_reason_and_is_a_loosening(shop):
    shop.add_test("shop.of_day(db, 1)")
    shop.run_here().failed()
    new = shop.new_id()
    assert "only with a reason" in shop.command("allow", new).out
    assert "had no finding `000000`" in shop.command("allow", "000000", "--reason", "a").out
    shop.command("allow", new, "--reason", "a nightly job").passed("allowed full scan")
    shop.command("findings").passed(f"(known: {new})", "allowed: a nightly job")
    shop.run_here(update="1").passed("2 known")
    shop.gate_alone().failed("finding allowed: full scan of orders, by day =", "a nightly job")
    shop.command("allow", "--remove", new).passed()
    shop.run_here().failed(f"(new: {new})")


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ('ignore = ["ord*"]', "shop.of_day(db, 1)"),
        ("repeats = 4", "shop.of_each(db, [1, 2, 3])"),
        ('application = ["shop.py"]', "import other; other.run(db)"),
    ],
)
def test_config_that_sees_less_is_a_loosening(shop, line, body):
    shop.write(
        "other.py", "def run(db):\n    db.exec_driver_sql('DELETE FROM orders WHERE day = 1')\n"
    )
    shop.add_test(body)
    shop.run_here().failed("1 new")
    shop.configure(line, "[tool.gqt.guard]")
    shop.run_here().passed("0 new")
    shop.gate_alone().failed("guard made to see less: " + line.split()[0])


def test_removing_the_guard_or_its_file_is_a_loosening(shop):
    shop.edit("pyproject.toml", "[tool.gqt.guard]", "")
    (shop.root / GOLDEN).unlink()
    shop.gate_alone().failed("guard switched off", "golden file deleted")
    assert "gqt guard" not in shop.run_here().passed().out


def test_a_guard_that_saw_nothing_fails_a_whole_run_only(shop):
    shop.configure('application = ["src"]', "[tool.gqt.guard]")
    recorded = shop.read(GOLDEN)
    shop.run_here(update="1").failed("saw no statement", "left out: 9 statements")
    shop.run_here("-k", "note").passed()
    assert shop.read(GOLDEN) == recorded


def test_a_broken_golden_file_is_named_and_never_overwritten(shop):
    shop.edit(GOLDEN, '  "findings"', '<<<<<<< ours\n  "findings"')
    shop.run_here(update="1").failed(f"{GOLDEN}:3: merge-conflict marker")
    assert "<<<<<<<" in shop.read(GOLDEN)


def test_the_report_and_the_receipt_have_the_guard(shop):
    shop.check().passed()
    shop.gate().passed()
    shop.add_test("shop.of_day(db, 1)")
    shop.check("--gqt-report=../report.html").failed()
    assert "full scan of orders, by day =" in shop.read("../report.html")
    shop.gate().failed(GOLDEN)


def test_a_new_finding_is_annotated_at_its_sender(shop):
    shop.add_test("shop.of_day(db, 1)")
    ran = shop.pytest("--gqt-report=../report.html", env={"GITHUB_ACTIONS": "true"})
    ran.failed("::error file=shop.py,line=23,")


def test_two_commands_guard_a_project_and_xdist_records_the_same(shop):
    recorded = shop.read(GOLDEN)
    (shop.root / GOLDEN).unlink()
    shop.edit("pyproject.toml", "[tool.gqt.guard]", "")
    shop.command("init", "--guard").passed("gqt update", ".github/workflows/gqt.yml")
    assert not (shop.root / "cases").exists()
    shop.update("-n2").passed("recorded 1 finding", "6 statements checked")
    assert shop.read(GOLDEN) == recorded


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_the_last_line_of_a_run_that_the_guard_fails_says_so_in_red(unrecorded, workers):
    last = unrecorded.pytest(workers, "--color=yes").failed().out.splitlines()[-1]
    assert last.startswith("\x1b[31m")
    assert "1 failed" in last


def test_the_advice_before_a_first_recording_fits_the_config(unrecorded):
    project = unrecorded
    project.command("findings").failed("run `pytest` first")
    project.edit("pyproject.toml", "[tool.gqt.guard]", "")
    project.command("findings").failed("`gqt init --guard` turns it on")
    project.run_here("--gqt-guard").failed("`gqt update --gqt-guard` records")
    project.command("init", "--guard").passed()
    project.run_here().failed("`gqt update` records")


def test_an_update_that_has_nothing_to_record_says_so(unrecorded):
    project, nothing = unrecorded, "nothing was recorded"
    project.edit("pyproject.toml", "[tool.gqt.guard]", "")
    project.gqt("update").passed(nothing, "`gqt init --guard`")
    assert nothing not in project.run_here(update="1").passed().out
    assert nothing not in project.gqt("update", "--gqt-guard").passed().out
    project.write("cases/a.gqt", "--- runner\nengine: sqlite\n--- query\nSELECT 1\n")
    assert nothing not in project.gqt("update").passed().out
