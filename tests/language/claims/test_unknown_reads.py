from pathlib import Path

import pytest

from gqt import Fact, Location, Plan, Source
from gqt.claims import CannotJudge, Evidence, Refuted, parse_claim
from gqt.plan import short_plan

PROBE = {"node": "Scan", "table": "t", "binding": "a", "access": "index_probe"}
OF_ABSENCE = ["no full scan", "no sort", "no scan u", "scan t: not access sequential"]


def plan_with(leaf):
    return Plan({"physical_plan": {"node": "Union", "inputs": [PROBE, leaf]}}, frozenset(Fact))


def judged(claim, leaf):
    evidence = Evidence(plan_with(leaf), "SELECT * FROM t a, u")
    return parse_claim(Source(claim, Location(Path()))).judge(evidence)


@pytest.mark.parametrize("claim", OF_ABSENCE)
@pytest.mark.parametrize(
    "leaf",
    [{"node": "RemoteFetch"}, {"node": "Values", "may_read": True}, {"node": "Seek", "table": "u"}],
)
def test_nothing_is_absent_from_a_plan_with_an_unknown_leaf(claim, leaf):
    assert isinstance(judged(claim, leaf), CannotJudge)


@pytest.mark.parametrize("claim", OF_ABSENCE)
@pytest.mark.parametrize("name", ["Values", "VALUES_SCAN", "EmptyExec", "Result", "CTE Scan"])
def test_a_leaf_with_a_harmless_name_hides_nothing(claim, name):
    assert judged(claim, {"node": name}) is None


def test_what_the_plan_does_show_is_still_judged():
    leaf = {"node": "RemoteFetch", "binding": "r"}
    assert type(judged("no scan t", leaf)) is Refuted
    assert judged("scan t as a: not access sequential", leaf) is None
    assert judged('at $.physical_plan.node == "Union"', leaf) is None
    assert isinstance(judged("scan u: access sequential", leaf), CannotJudge)


def test_an_engine_can_vouch_for_a_leaf_without_changing_snapshots():
    leaf = {"node": "RemoteFetch", "may_read": False}
    assert judged("no full scan", leaf) is None
    assert "may_read" not in str(short_plan(plan_with(leaf), estimates=False))
