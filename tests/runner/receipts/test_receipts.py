"""Writing receipts, joining them, and refusing them."""

import json
import shutil

import pytest

from support.pull_requests import CASE, MODULE, ORDERS


def test_three_shards_join_and_two_do_not(app):
    for group in "123":
        shard = ("-p", "pytest_split.plugin", "--splits=3", f"--group={group}")
        app.check(*shard, receipt=f"{group}.json").passed()
    app.gate("--receipt", "../1.json", "../2.json", "../3.json").passed()
    app.gate("--receipt", "../1.json", "--receipt", "../2.json", "../3.json").passed()
    app.gate("--receipt", "../2.json", "../3.json").failed(CASE, "is a shard missing")
    assert app.gate("../1.json").code == 2


def test_xdist_gives_the_receipt_of_a_serial_run(app):
    app.edit(MODULE, "def test_day", "@pytest.mark.xdist_group('db')\ndef test_day")
    app.write("tests/test_absent.py", "import pytest\npytest.importorskip('absent')\n")
    app.check("-k", "not each").passed()
    app.pytest("-k", "not each", "-n2", "--dist=loadgroup", "--gqt-receipt=../xdist.json").passed()
    assert app.read("../xdist.json") == app.read("../receipt.json")
    app.gate().failed("1 check was not made", "::test_each", "-k 'not each'")


def test_engines_join_and_one_may_be_left_out_on_purpose(app):
    app.write(
        "cases/two.gqt", "--- runner\nengines: [sqlite, duckdb]\n" + ORDERS.split("--- ex")[0]
    )
    pytest.importorskip("duckdb")
    app.merge()
    app.check("--gqt-engines=sqlite").passed()
    app.gate().failed("cases/two.gqt on duckdb", "--gqt-engines leaves out duckdb")
    app.check("--gqt-engines=duckdb", "cases", receipt="duckdb.json").passed()
    app.gate("--receipt", "../receipt.json", "../duckdb.json").passed()
    app.configure('unchecked = ["snapshots/**/*.duckdb.json"]', "[tool.gqt]")
    app.check("--gqt-engines=sqlite").passed()
    app.gate(body="## Snapshot changes\npyproject.toml: DuckDB runs nightly").passed()


def test_a_corpus_is_checked_id_by_id(app):
    queries = [{"id": "a", "query": "SELECT 1"}, {"id": "b", "query": "SELECT 2"}]
    app.write("cases/all/corpus.json", json.dumps({"fixture": "shop", "queries": queries}))
    app.push().passed()
    app.check("-k", "not b[sqlite]").passed()
    app.gate().failed("1 check was not made", "cases/all/corpus.json::b on sqlite")


def test_a_cases_own_xfail_is_checked_when_its_claim_is_refuted(app):
    app.write(CASE, f"--- runner\nxfail: the index is coming back\n{ORDERS}")
    app.drop("customer")
    app.merge()
    app.check().passed("1 xfailed")
    app.gate().passed()


def test_an_xfail_mark_is_no_check_even_where_the_test_passes(app):
    app.edit(MODULE, "def test_day", "@pytest.mark.xfail\ndef test_day")
    app.check().passed("1 xpassed")
    app.gate(body=f"## Snapshot changes\n{MODULE}: it is flaky").failed("marked xfail")


def test_spelled_out_claims_are_followed_without_record_claims(app):
    app.edit("pyproject.toml", "record_claims = true", "")
    app.merge()
    app.check().passed()
    app.gate().passed()
    app.edit(MODULE, "    seen.check(*CLAIMS)", "    return\n    seen.check(*CLAIMS)")
    app.check().passed()
    app.gate().failed("::test_day: claim `no sort`, `no full scan`", "never reached this line")


def test_a_caught_claim_is_no_check_though_another_in_its_call_holds(app):
    app.edit("pyproject.toml", "record_claims = true", "")
    app.merge()
    app.drop("day")
    app.edit(
        MODULE, "seen.check(*CLAIMS)", "with pytest.raises(BaseException): seen.check(*CLAIMS)"
    )
    app.push().failed("::test_day", "caught its failure")


def test_a_receipt_holds_for_the_contents_that_its_run_saw(app):
    app.write("cases/new.gqt", ORDERS)
    app.run_here(update="1").passed()
    app.write("_version.py", "")
    app.check("--gqt-receipt=receipt.json").passed("receipt: receipt.json")
    given = ("--receipt", "receipt.json")
    (app.root / "_version.py").unlink()
    app.write("README.md", "Prose.")
    app.write("junit.xml", "<testsuites/>")
    app.commit()
    app.gate(*given).passed()
    for path in (CASE, MODULE, "migrations/001.sql", "snapshots/other.sqlite.json"):
        app.write(path, app.read(path) + "\n")
        app.gate(*given).failed(f"from other file contents: {path} has changed")
        app.git("checkout", path)
    app.drop("day")
    (app.root / "conftest.py").unlink()
    app.gate(*given).failed("conftest.py is gone, migrations/002.sql is new")


def test_a_run_without_git_gives_a_receipt_that_the_checkout_accepts(app):
    app.move(".git", "../git")
    app.check().passed()
    app.move("../git", ".git")
    app.gate().passed()


def test_cases_behind_a_linked_folder_are_known_by_their_real_path(app):
    app.move("cases/shop", "shared")
    (app.root / "cases/shop").symlink_to("../shared")
    shutil.copytree(app.root / "fixtures", app.root / "shared/fixtures")
    app.merge()
    app.check().passed()
    app.gate().passed()


@pytest.mark.parametrize("update", ["1", "new", "safe"])
def test_a_run_that_may_update_is_refused(app, update):
    app.check(update=update).passed("0 written")
    app.gate().failed("from a run that updated")


@pytest.mark.parametrize("option", ["--collect-only", "--setup-only"])
def test_a_run_that_calls_no_test_replaces_the_last_receipt(app, option):
    app.check().passed()
    app.check(option).passed()
    app.gate().failed(CASE, "collected but not run")


@pytest.mark.parametrize(
    ("text", "said"),
    [("", "not valid JSON"), ("[]", "expected object"), ('{"format": 2}', "upgrade pytest-gqt")],
)
def test_a_file_that_is_no_receipt(app, text, said):
    app.write("../receipt.json", text)
    app.gate().failed("Refused: ", said)


def test_a_receipt_that_cannot_be_written_stops_the_run(app):
    app.pytest("--gqt-receipt=cases").failed("--gqt-receipt: cases: cannot write the file")


def test_an_earlier_receipt_is_not_taken_for_a_test_path(app):
    for _ in range(2):
        app.pytest("--gqt-receipt", "../receipt.json").passed("configfile: pyproject.toml")
    app.gate().passed()
