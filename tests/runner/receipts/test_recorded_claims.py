"""`record_claims`, with no receipt."""

from support.pull_requests import MODULE

DAY = "tests/__plans__/test_orders/test_day.sqlite.json"
PAGE = "tests/__plans__/test_orders/test_page.sqlite.json"
NO_RECEIPT = ("--base", "main")


def test_claims_are_kept_beside_plans_or_alone(app):
    claim = {"times": 1, "probes": ["orders.day"]}
    assert app.json(DAY)["claims"] == {"no full scan": claim, "no sort": claim}
    assert (app.json(DAY)["queries"], list(app.json(PAGE)["queries"])) == ({}, ["select orders"])
    assert list(app.json(PAGE)["claims"]) == ["no sort"]
    app.run_here(update="1").passed("5 checked, 0 written")


def test_a_claim_that_goes_fails_the_test_and_then_the_gate(app):
    app.edit(MODULE, "*CLAIMS", "*CLAIMS[:1]")
    for update in ("", "new", "safe"):
        app.run_here(update=update).failed(f"{MODULE}:5: unknown: claim removed: no full scan")
    app.gqt("accept", "--safe").failed()
    app.gqt("accept").passed(DAY, "1 claim was removed")
    app.run_here().passed()
    app.gate(*NO_RECEIPT).failed("claim removed: no full scan")
    app.gate(*NO_RECEIPT, body=f"## Snapshot changes\n{MODULE}::test_day: a tiny table").passed()


def test_a_new_claim_fails_until_any_update_records_it(app):
    app.edit(MODULE, "plans.snapshot\n", "plans.snapshot\n    seen.check('no full scan')\n")
    app.run_here().failed("claim added: no full scan")
    app.run_here(update="new").passed("1 written")
    assert list(app.json(PAGE)["claims"]) == ["no full scan", "no sort"]
    assert app.json(PAGE)["queries"]


def test_a_pending_plan_keeps_the_claims_that_come_after_it(app):
    app.edit(MODULE, "plans.snapshot\n", "plans.snapshot\n    seen.check('no full scan')\n")
    app.edit(MODULE, "SELECT * FROM orders WHERE note", "SELECT id FROM orders WHERE note")
    app.merge()
    app.edit(MODULE, "SELECT id FROM", "SELECT day FROM")
    app.run_here().failed("snapshot differs")
    app.gqt("accept").passed(PAGE)
    app.run_here().passed()


def test_a_claim_in_a_fixtures_teardown_counts(app):
    checking = """
        import pytest

        @pytest.fixture
        def watched(plans, db):
            with plans.capture(db) as seen:
                yield
            seen.check("no full scan")

        def test_a(watched, db):
            db.execute("SELECT * FROM orders WHERE day = 1")
    """
    app.write("tests/test_a.py", checking)
    app.push().passed("claim added: no full scan")


def test_an_eased_claim_is_another_claim(app):
    app.edit(MODULE, 'day = 1")', 'day = 1", prefer_indexes=True)')
    app.run_here().failed("claim removed: no sort", "claim added: no sort (prefer_indexes)")


def test_a_failing_test_records_nothing(app):
    before = app.read(DAY)
    app.drop("day")
    app.run_here(update="1").failed("claim failed")
    assert app.read(DAY) == before


def test_a_damaged_record_is_named_and_written_afresh(app):
    before = app.read(DAY)
    app.edit(DAY, '"times": 1', '"times": "one"')
    app.run_here().failed(DAY, "UPDATE_SNAPSHOTS=1 writes this snapshot afresh")
    app.run_here(update="1").passed("1 written")
    assert app.read(DAY) == before


def test_a_test_that_returns_at_once_orphans_its_claims(app):
    app.edit(MODULE, "def test_day(plans, db):", "def test_day(plans, db):\n    return")
    app.run_here("-k", "day").failed(f"orphaned snapshot {DAY}: its test passed without it")


def test_a_skip_is_seen_across_a_rename(app):
    app.edit(MODULE, "def test_day", "@pytest.mark.skip\ndef test_daily")
    app.move(DAY, DAY.replace("test_day", "test_daily"))
    app.gate(*NO_RECEIPT).failed("test eased: skip")


def test_unchecked_is_watched_in_a_project_with_no_case(app):
    app.write("site/pyproject.toml", "[tool.gqt]\n")
    app.merge()
    app.write("site/pyproject.toml", "[tool.gqt]\nunchecked = ['*']\n")
    app.gate(*NO_RECEIPT).failed("newly left unchecked: *")


def test_a_claim_of_an_empty_capture_is_recorded_too(app):
    cached = """
        def test_a(plans, db):
            with plans.capture(db) as seen:
                pass
            seen.check("statements <= 0")
    """
    app.write("tests/test_a.py", cached)
    app.push().passed("claim added: statements <= 0")
