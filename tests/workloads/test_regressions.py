"""Directions and safe updates, on the public pairs of regressions and harmless edits."""

from contextlib import closing

import pytest

from gqt_runner.execution import Runner, read_case
from gqt_runner.snapshots import Policy, Update, decide
from support import require
from support.regressions import pairs, write_fixture

LOST_INDEX_OR_PRUNING = {
    *("function_on_column", "weak_probe_remains", "limit_must_sort", "materialized_cte"),
    *("join_loses_its_index", "pruning_lost", "cascade_without_an_index"),
}


def judged(project, *, work, two_rows=False, backwards=False):
    """For each pair, its direction and whether a safe update took it."""
    require("postgres")
    write_fixture(project)
    project.write("pyproject.toml", "[tool.gqt]\n" + "work = true\n" * work)
    found = {}
    with closing(Runner()) as runner:

        def verdict(pair, text, update):
            case = read_case(project.write(f"cases/{pair.name}.gqt", text))
            snapshot = project.root / f"snapshots/{pair.name}.{pair.engine}.json"
            return decide(runner, case, pair.engine, snapshot, Policy(update))

        for pair in pairs(two_rows=two_rows):
            first, second = (pair.after, pair.before) if backwards else (pair.before, pair.after)
            recorded = verdict(pair, first, Update.ALL)
            assert recorded.written, recorded.message()
            safe = verdict(pair, second, Update.SAFE)
            assert safe.changes is not None, safe.message()
            direction = safe.changes[0].direction if safe.changes else "unchanged"
            assert safe.written == (direction in ("neutral", "better"))
            found[pair.label, pair.name, pair.engine] = direction
    assert len(found) == 47
    return found


def others(found, label, *directions):
    return {key: way for key, way in found.items() if key[0] == label and way not in directions}


def test_with_work_every_regression_is_worse_and_harmless_edits_are_taken(project):
    found = judged(project, work=True)
    assert not others(found, "worse", "worse")
    assert not others(found, "neutral", "neutral", "better", "unchanged")


def test_with_work_every_regression_is_a_gain_when_read_backwards(project):
    assert not others(judged(project, work=True, backwards=True), "worse", "better")


@pytest.mark.parametrize(("work", "two_rows"), [(False, False), (True, True)])
def test_without_telling_work_no_regression_is_taken(project, work, two_rows):
    found = judged(project, work=work, two_rows=two_rows)
    # On two rows a planner may have used no index to begin with.
    assert not others(found, "worse", "worse", "unknown", *["unchanged"] * two_rows)
    for (_, name, engine), direction in found.items():
        if name in LOST_INDEX_OR_PRUNING and not two_rows:
            assert direction == "worse", (name, engine)
        if name == "index_renamed":
            assert direction in ("neutral", *["unchanged"] * two_rows), engine
