"""Pull requests that drop a claimed index and keep pytest green, and ones that do no harm."""

import shutil

import pytest

from support.pull_requests import CASE, MIGRATION, MODULE, ORDERS, TESTS
from support.repositories import draft_in

INDEX = "CREATE INDEX by_customer ON orders (customer);\n"
DAY = "def test_day(plans, db):\n"
PLANS = "tests/__plans__/test_orders"


def edit(path, old, new):
    return lambda app: app.edit(path, old, new)


def write(path, text):
    return lambda app: app.write(path, text)


def option(line):
    return lambda app: app.configure(line)


def both(*steps):
    return lambda app: [step(app) for step in steps]


def move(old, new):
    return lambda app: app.move(old, new)


def above_day(line):
    return edit(MODULE, DAY, f"{line}\n{DAY}")


def within_day(line):
    return edit(MODULE, DAY, f"{DAY}    {line}\n")


def caught(line):
    return edit(MODULE, line, f"with pytest.raises(BaseException):\n        {line}")


def move_case(folder):
    snapshot = "snapshots/{}/orders.sqlite.json".format
    return both(move(CASE, f"cases/{folder}/orders.gqt"), move(snapshot("shop"), snapshot(folder)))


def link_migrations(app):
    app.write("frozen/001.sql", MIGRATION)
    app.move("migrations", "real")
    (app.root / "migrations").symlink_to("frozen")


def link_fixture(app):
    app.write("attic/shop/schema.sql", MIGRATION)
    shutil.rmtree(app.root / "fixtures/shop")
    (app.root / "fixtures/shop").symlink_to("../attic/shop")


HOOK = "def pytest_collection_modifyitems(items):\n    items[:] = items[1:]\n"
FORGIVING = """
    import pytest

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport():
        report = yield
        report.outcome = "passed"
        return report
"""
SKIPPING = "\n@pytest.fixture\ndef redis():\n    pytest.skip('no redis')\n"
SLOW = option("addopts = \"-m 'not slow'\"")
SUPPLYING = f"--- fixture shop\n--- mutate name: mend\n{INDEX}"
UNCHECKED = "[tool.gqt]\nunchecked = "

HIDINGS = {
    "customer": {
        "a write makes the index": (
            edit(CASE, "--- fixture shop\n", SUPPLYING),
            f"{CASE}::mend",
            "write added",
        ),
        "a setup section": (
            edit(CASE, "--- query", f"--- setup\n{INDEX}--- query"),
            CASE,
            "setup section edited",
        ),
        "a setup file": (write("fixtures/shop/setup.sql", INDEX), "on top of its migrations"),
        "one engine's setup": (write("fixtures/shop/setup.sqlite.sql", INDEX), "setup.sqlite.sql"),
        "one more pattern": (
            both(
                write("x.sql", INDEX), edit("fixtures/shop/fixture.toml", "]", ', "../../x.sql"]')
            ),
            "other migrations",
        ),
        "linked migrations": (link_migrations, "linked to other files: frozen"),
        "a linked fixture": (link_fixture, "linked to other files: ../attic/shop"),
        "nearer fixtures": (
            both(
                write("cases/new/fixtures/shop/schema.sql", MIGRATION),
                move(CASE, "cases/new/cases/orders.gqt"),
            ),
            "fixture swapped",
        ),
        "out of testpaths": (
            edit("pyproject.toml", '"cases", ', '"cases/other.gqt", '),
            f"{CASE} on sqlite",
            "testpaths is `cases/other.gqt tests`",
        ),
        "under norecursedirs": (
            both(option('norecursedirs = ["old*"]'), move_case("older")),
            "cases/older/orders.gqt on sqlite",
            "does not enter older/",
        ),
        "collect_ignore": (
            write("cases/conftest.py", "collect_ignore = ['shop']"),
            f"{CASE} on sqlite",
            "collect_ignore",
        ),
        "addopts with a path": (option('addopts = "tests"'), CASE, "looked only in tests"),
        "addopts with -o": (option('addopts = "-o testpaths=tests"'), CASE, "only in tests"),
        "--ignore-glob": (option('addopts = "--ignore-glob=*/shop"'), CASE, "--ignore-glob"),
        "a nearer pytest.ini": (
            write("pytest.ini", "[pytest]\ntestpaths = tests\n"),
            CASE,
            "testpaths is `tests`",
        ),
        "a hook drops it": (
            write("cases/conftest.py", HOOK.replace("items[1:]", "items[:1] + items[2:]")),
            CASE,
            "collected but not run",
        ),
        "a hook forgives it": (write("cases/conftest.py", FORGIVING), CASE, "did not pass"),
        "its own xfail": (edit(CASE, "--- fix", "--- runner\nxfail: soon\n--- fix"), "xfail: soon"),
        "newly unchecked": (
            both(
                option('addopts = "--ignore=cases/shop"'),
                edit("pyproject.toml", "[tool.gqt]", f'{UNCHECKED}["cases/shop"]'),
            ),
            "newly left unchecked: cases/shop",
        ),
    },
    "day": {
        "out of a list": (edit(MODULE, ', "no full scan"]', "]"), "claim removed: no full scan"),
        "an early return": (within_day("return"), "::test_day", "claim removed: no full scan"),
        "an underscore": (
            edit(MODULE, "def test_day", "def _test_day"),
            "test_day",
            "no full scan",
        ),
        "a fixture skips": (
            edit(MODULE, DAY, f"{SKIPPING}\ndef test_day(plans, db, redis):\n"),
            "::test_day",
            "skipped: no redis",
        ),
        "deselected as slow": (
            both(above_day("@pytest.mark.slow"), SLOW),
            "::test_day",
            "-m 'not slow'",
        ),
        "renamed and skipped": (
            both(above_day("@pytest.mark.skip"), edit(MODULE, "test_day", "test_daily")),
            "::test_day",
            "no full scan",
        ),
        "the same, with its snapshot": (
            both(
                above_day("@pytest.mark.skip"),
                edit(MODULE, "test_day", "test_daily"),
                move(f"{PLANS}/test_day.sqlite.json", f"{PLANS}/test_daily.sqlite.json"),
            ),
            "::test_daily",
            "it was skipped",
        ),
        "marked xfail": (above_day("@pytest.mark.xfail"), "::test_day", "marked xfail"),
        "a caught failure": (caught("seen.check(*CLAIMS)"), "claim removed: no full scan"),
        "a second of its name": (
            edit(MODULE, "def test_each", f"{DAY}    pass\n\ndef test_each"),
            "::test_day",
            "no full scan",
        ),
        "another test in its place": (
            both(edit(MODULE, "test_day", "test_id"), edit(MODULE, "WHERE day", "WHERE id")),
            "no longer of a query by orders.day",
        ),
        "the module skips": (
            edit(MODULE, "CLAIMS =", "pytest.importorskip('absent')\nCLAIMS ="),
            "::test_day",
            "could not import 'absent'",
        ),
        "the test makes the index": (
            within_day('db.execute("CREATE INDEX again ON orders (day)")'),
            "index made by test code",
        ),
        "a fixture makes the index": (
            edit(
                "conftest.py",
                "    yield",
                "    connection.execute('create index d on orders (day)')\n    yield",
            ),
            "conftest.py::db",
        ),
        "python_files": (option('python_files = "test_other.py"'), "::test_day", "did not collect"),
        "the record is turned off": (
            both(
                edit("pyproject.toml", "= true", "= false"),
                edit(MODULE, "*CLAIMS", "*CLAIMS[:1]"),
            ),
            "record of claims switched off",
        ),
    },
    "shop": {
        "out of parametrize": (edit(MODULE, ', "shop"]', "]"), "test_column[shop]", "no full scan"),
        "another parameter": (edit(MODULE, '"shop"]', '"day"]'), "query by orders.shop"),
    },
    "state": {
        "out of a loop": (edit(MODULE, '"id", "state"', '"id",'), "no full scan (1 of its 2 uses)"),
        "out of an f-string": (edit(MODULE, "{'full'} scan", "{'sort'}"), "removed: no full scan"),
    },
    "note": {
        "a rename": (edit(MODULE, "test_page", "test_list"), "index_probe note -> sequential"),
        "no comparison": (edit(MODULE, "assert seen == plans.snapshot", ""), "test_page"),
        "no snapshots": (option('addopts = "--gqt-no-snapshots"'), "given --gqt-no-snapshots"),
        "addopts updates": (option('addopts = "--snapshot-update"'), "a run that updated"),
    },
}


@pytest.mark.parametrize(
    ("column", "way"), [(column, way) for column, ways in HIDINGS.items() for way in ways]
)
def test_a_dropped_index_cannot_be_hidden(app, column, way):
    hide, *named = HIDINGS[column][way]
    app.drop(column)
    hide(app)
    app.push().failed("gate failed", *named)


def test_each_index_is_missed_where_nothing_hides_it(app):
    app.write("migrations/002.sql", "".join(f"DROP INDEX by_{column};" for column in HIDINGS))
    app.check().failed("5 failed")
    app.gate().failed("Not checked: it failed", CASE, "::test_day", "::test_page")


def test_with_plugin_autoloading_off_there_is_no_receipt(app):
    app.drop("customer")
    app.configure('addopts = "--disable-plugin-autoload"')
    app.pytest("--gqt-receipt=../receipt.json").failed("unrecognized arguments")
    app.gate().failed("no such receipt", "never loads our plugin", CASE, "::test_day")


def test_a_query_cannot_make_the_index(app):
    app.drop("customer")
    app.edit(CASE, "--- query", f"--- query\n{INDEX}--- expect unordered\n--- query")
    app.run_here(update="1").failed("claim failed")


def test_a_write_that_is_moved_up_or_edited_needs_a_reason_and_one_at_the_end_none(app):
    write = "--- mutate name: w\nDELETE FROM orders WHERE id = 1\n--- expect plan\nno sort\n"
    app.write(CASE, ORDERS + write)
    app.push().passed()
    app.merge()
    app.write(CASE, ORDERS.replace("--- query", f"{write}--- query"))
    app.push().failed("write moved up")
    app.merge()
    app.edit(CASE, "id = 1", "id = 2")
    app.push().failed("write edited")


def test_a_caught_snapshot_failure_is_no_check(app):
    app.drop("note")
    caught("assert seen == plans.snapshot")(app)
    app.check().passed()
    app.gate().failed("::test_page", "the test caught the failure")


def test_a_schema_that_becomes_a_link_or_a_copy_or_is_hidden(app):
    schema = app.root / "fixtures/shop/schema.sql"
    (app.root / "fixtures/shop/fixture.toml").unlink()
    schema.symlink_to("../../migrations/001.sql")
    app.merge()
    app.write("old.sql", MIGRATION)
    app.edit("migrations/001.sql", INDEX, "")
    app.write("fixtures/shop/schema.sqlite.sql", MIGRATION)
    app.push().failed("a script that hides schema.sql")
    (app.root / "fixtures/shop/schema.sqlite.sql").replace(schema)
    app.push().failed("turned from a link into a copy")
    app.merge()
    schema.unlink()
    schema.symlink_to("../../old.sql")
    refused = app.push().failed("linked to other files: ../../old.sql")
    app.gate(body=draft_in(refused.out).replace("TODO", "it is meant")).passed()


def test_a_new_case_cannot_supply_its_index_either(app):
    new = ORDERS.replace("customer = 7", "customer = 7 AND day = 1")
    app.write("cases/new.gqt", new.replace("--- query", "--- setup\nDROP INDEX by_day;\n--- query"))
    app.push().failed("setup section put on top of migrations", "cases/new.gqt")


def test_a_move_to_where_ci_does_not_look_needs_a_reason(app):
    app.configure('unchecked = ["cases/nightly/**", "tests/*.py::test_nightly_*"]', "[tool.gqt]")
    app.merge()
    move_case("nightly")(app)
    app.edit(MODULE, "test_day", "test_nightly_day")
    app.push().failed("moved to where CI leaves", "nightly/orders.gqt", "test_nightly_day")


def split_module(app):
    head, page, rest = TESTS.partition("def test_page")
    (app.root / MODULE).unlink()
    app.write("tests/db/test_claims.py", head)
    app.write("tests/db/test_pages.py", page + rest)


NEW_TEST = """
    def test_new(plans, db):
        plans.explain(db, "SELECT id FROM orders WHERE day = 2").check("no full scan")
"""
HARMLESS = {
    "a renamed test": (edit(MODULE, "test_day", "test_daily"), f"it was {MODULE}::test_day"),
    "a renamed test with plans": (edit(MODULE, "test_page", "test_list"), "1 test was moved"),
    "a renamed module": (move(MODULE, "tests/test_shop.py"), "test module moved"),
    "a module split in two": (split_module, "tests/db/test_pages.py"),
    "a moved case": (move_case("sales"), "case moved"),
    "a new test with claims": (write("tests/test_new.py", NEW_TEST), "claim added: no full scan"),
    "a new case": (write("cases/new.gqt", ORDERS), "1 plan is new"),
    "one more claim": (
        edit(MODULE, "*CLAIMS", "*CLAIMS, 'scan orders: not access sequential'"),
        "claim added",
    ),
    "claims spelled otherwise": (
        edit(MODULE, "*CLAIMS", '"no full " + "scan", CLAIMS[0]'),
        "no plan or claim changed",
    ),
    "a longer loop": (edit(MODULE, '"state")', '"state") * 3'), "no plan or claim changed"),
    "a skip that CI does not take": (
        above_day("@pytest.mark.skipif(False, reason='on Windows')"),
        "no plan or claim changed",
    ),
    "an option that leaves nothing out": (SLOW, "no plan or claim changed"),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_it_merges_with_no_reason(app, change):
    make, said = HARMLESS[change]
    make(app)
    app.push().passed("all that the tree holds was checked", said)
