"""Faults planted in the graph planner's rules, which an ordinary run does not show."""

from dataclasses import replace

import pytest

from gqt.engine import Candidate
from gqt_engines.graph.planner import nodes, plan
from gqt_engines.graph.planner.rules.scan_access import scan_access

CASE = """
--- schema
node Person {
    name: String @key
    age: I32 @index
    height: I32
}
edge Knows: Person -> Person
--- seed
{"type": "Person", "data": {"name": "ada", "age": 30, "height": 160}}
{"type": "Person", "data": {"name": "ben", "age": 30, "height": 180}}
{"type": "Person", "data": {"name": "cleo", "age": 30, "height": 190}}
{"type": "Person", "data": {"name": "dan", "age": 40, "height": 190}}
{"edge": "Knows", "from": "ada", "to": "ben"}
{"edge": "Knows", "from": "ben", "to": "dan"}
{"edge": "Knows", "from": "cleo", "to": "ada"}
--- query
query q() { match { $p: Person  $p.age = 30  %s } %s }
"""
TALL = CASE % ("$p.height > 170", "return { $p.name }")
FRIENDS = CASE % ("$p knows $f", "return { $f.name }")


def add_candidate(monkeypatch, name, make):
    """One more way to scan a filtered table, too costly for the planner to pick."""

    def rule(group, memo):
        for candidate in list(scan_access(group, memo))[:1]:
            if candidate.node.filter:
                yield replace(candidate, name=name, node=make(candidate.node), cost=1e9)

    monkeypatch.setattr(plan, "RULES", (*plan.RULES, rule))


def test_a_probe_that_loses_its_residual_is_caught(project, verify, monkeypatch):
    project.write("cases/a.gqt", TALL + "--- expect plan\nscan Person: access index_probe age")
    verify("indexes").passed("queries compared 1", "index_probe claims that went red 1")

    def forgetful(group, memo):
        for candidate in scan_access(group, memo):
            if candidate.name == "index_probe":
                probed = replace(candidate.node, filter=candidate.node.filter[:1])
                candidate = replace(candidate, node=probed)
            yield candidate

    rules = [forgetful if rule is scan_access else rule for rule in plan.RULES]
    monkeypatch.setattr(plan, "RULES", rules)
    verify("indexes").failed(
        "cases/a.gqt:16: q on graph gives other rows with indexes than without",
        'unexpected {"p.name": "ada"}',
        "index_probe age",
        "sequential",
        "findings: 1",
    )


def test_a_candidate_rule_that_drops_a_row_is_caught(project, verify, monkeypatch):
    project.write("cases/a.gqt", FRIENDS)
    verify("plans").passed("plans: queries compared 1, plans run 8")
    add_candidate(monkeypatch, "first_two", lambda scan: nodes.Page(2).over(scan))
    ran = verify("plans").failed(
        "cases/a.gqt:16: q on graph: plans 1 and 3 give different rows",
        "choice  G0: sequential in plan 1, first_two in plan 3",
        'missing    {"f.name": "ada"}',
        "4 of 12 plans differ",
    )
    assert ran.out.count("choice  ") == 1


def test_a_candidate_that_cannot_run_is_caught(project, verify, monkeypatch):
    project.write("cases/a.gqt", TALL)
    add_candidate(monkeypatch, "broken", lambda scan: nodes.CrossJoin().over(scan))
    verify("plans").failed("broken in plan 3", "it fails: ")


def test_the_limit_on_plans_is_stated(project, verify):
    project.write("cases/a.gqt", FRIENDS)
    verify("plans", most_plans=3).passed("plans run 3", "the plans after the first 3")


@pytest.mark.parametrize(
    "ending",
    [
        "return { $p.name } limit 1",
        "return { $p.height, count($p) as n } order { n desc } limit 1",
    ],
)
def test_open_rows_may_differ_between_plans_but_wrong_ones_may_not(
    project, verify, monkeypatch, ending
):
    project.write("cases/a.gqt", CASE % ("", ending))

    def answering(rows):
        """Every candidate's one row is taken from these."""
        monkeypatch.setattr(
            "gqt_engines.graph.session.Candidate",
            lambda choice, run: Candidate(
                choice, lambda: replace(run(), rows=[rows["count" in ending]])
            ),
        )

    answering([("cleo",), (190, 1)])
    assert "not checked" not in verify("plans").passed("plans run 2").out
    answering([("dan",), (190, 2)])
    verify("plans").failed("give other rows than the query does")
