"""The guard's file, given what the guard tells the run's state."""

import pytest

from gqt_runner.receipts import ReceiptWriter

FILE = "gqt-guard.sqlite.json"


@pytest.fixture
def guarded(app, monkeypatch):
    """Runs pytest, with these verdicts in place of the guard's."""
    app.write(FILE, "{}")
    app.commit()
    app.git("branch", "-f", "main")
    start = ReceiptWriter.__init__

    def check(verdicts, *args, **how):
        def told(writer, config, state):
            state.guard_files = {app.root / f: held for f, held in verdicts.items()}
            start(writer, config, state)

        with monkeypatch.context() as patch:
            patch.setattr(ReceiptWriter, "__init__", told)
            app.check(*args, **how).passed()

    return check


def test_it_is_checked_only_by_a_guard_that_compared_it_and_passed(app, guarded):
    app.check().passed()
    app.gate().failed(FILE, "no run had the guard on")
    guarded({})
    app.gate().failed(FILE, "saw no statement")
    guarded({FILE: False})
    app.gate().failed(FILE, "the guard failed")
    guarded({FILE: True})
    app.gate().passed()


def test_every_collected_test_must_run_under_it_in_some_shard(app, guarded):
    both = ("--receipt", "../receipt.json", "../rest.json")
    guarded({FILE: True}, "-k", "not test_other")
    app.check("-k", "test_other", receipt="rest.json").passed()
    app.gate(*both).failed("not every test ran under the guard", "test_other.py::test_other")
    guarded({}, "-k", "test_other", receipt="rest.json")
    app.gate(*both).passed()


def test_an_option_that_hides_tests_from_it_needs_a_reason(app, guarded):
    app.configure('addopts = "--ignore=tests/test_other.py"')
    guarded({FILE: True})
    app.gate().failed("addopts has --ignore=tests/test_other.py")
