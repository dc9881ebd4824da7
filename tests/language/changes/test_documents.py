"""How two documents differ, and of what kind each difference is."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gqt.changes import DocumentPlace, deltas, members
from gqt.snapshot import same
from gqt.text import find
from gqt_runner.snapshots import Update
from support.corpora import printing, write_corpus

SECTIONS = {"plan": "$.selected", "cost": "$..cost", "search": "$.search", "failure": "$.error"}

PLANNER = """
    import json, sys, time

    ROW, PROBE, CONSTANT, ROUNDS = 1.0, 2.0, 0.5, 3

    started = time.perf_counter()
    rows, matching = map(int, sys.stdin.read().split())
    costs = {"Scan": rows * ROW, "Probe": matching * PROBE} if rows else {"Empty": CONSTANT}
    best = min(costs, key=costs.get)
    search = {"rounds": ROUNDS, "cost": ROUNDS, "took_ms": (time.perf_counter() - started) * 1000}
    print(json.dumps({"selected": {"op": best, "cost": costs[best]}, "search": search}))
"""


def told(old, new, sections=SECTIONS):
    found = deltas(old, new, {kind: [path] for kind, path in sections.items()})
    return [(delta.kind, delta.difference().sentence) for delta in found]


def scan(table, cost=1):
    return {"op": "Scan", "table": table, "cost": cost}


def test_a_dearer_constant_sorts_queries_into_plan_cost_and_unchanged(project):
    project.write("cases/x/planner.py", PLANNER)
    write_corpus(
        project,
        {"some": "1000 100", "few": "1000 1", "most": "1000 900", "none": "0 0"},
        command=["{python}", "-S", "planner.py"],
        sections=SECTIONS,
        strip=[{"under": "$.search", "keys": "*_ms"}],
    )
    project.update().passed("4 written")
    project.edit("cases/x/planner.py", "1.0, 2.0", "1.0, 200.0")
    project.pytest().failed(
        'some (plan)\n    $.selected.op: "Probe" -> "Scan"\n    $.selected.cost: 200.0 -> 1000.0',
        "few (cost)\n    $.selected.cost: 2.0 -> 200.0",
        "plan changed (1): some\n  cost only (1): few\n  unchanged (2): most, none\n",
    )
    project.edit("cases/x/planner.py", "200.0, 0.5, 3", "2.0, 0.5, 4")
    project.pytest().failed("$.search.rounds: 3 -> 4", "search only (4): few, most, none, some")
    project.write("pyproject.toml", "[tool.gqt]\ntolerate = ['search']")
    project.pytest().passed("4 tolerated")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"other": 1}, {"other": 2}, ("plan", "$.other: 1 -> 2")),
        ({"a b": [True]}, {"a b": [1]}, ("plan", '$["a b"][0]: true -> 1')),
        ({"a": "1"}, {"a": 1}, ("plan", '$.a: "1" -> 1')),
        ({"a": None}, {}, ("plan", "$.a: removed null")),
        ({}, {"error": "x"}, ("failure", '$.error: added "x"')),
        ({"error": "x"}, {"error": None}, ("failure", '$.error: "x" -> null')),
        ({"cost": {"io": [1]}}, {"cost": {"io": [1, 2]}}, ("cost", "$.cost.io[1]: added 2")),
        ({"search": {"cost": 1}}, {"search": {"cost": 2}}, ("search", "$.search.cost: 1 -> 2")),
        ([0, 0, 1, 0], [0, 0, 0, 1, 0], ("plan", "$[2]: added 0")),
    ],
)
def test_one_difference(old, new, expected):
    assert told(old, new) == [expected]


def test_the_headline_of_a_worse_plan_is_the_outermost_cost_that_rose(project):
    old = {"selected": {"children": [scan("t", 1)], "column": "day", "cost": 8}}
    new = {"selected": {"children": [scan("t", 2)], "cost": 1000}}
    printing(project, old, Update.ALL, sections=SECTIONS)
    [change] = printing(project, new, sections=SECTIONS).changes
    assert (change.kind, change.headline) == ("plan", "worse: $.selected.cost: 8 -> 1000")


@pytest.mark.parametrize(
    ("sections", "table", "advised"),
    [(SECTIONS, "t", True), (SECTIONS, "other", False), ({"cost": "$..cost"}, "t", False)],
)
def test_a_value_outside_every_section_may_be_one_to_strip(project, sections, table, advised):
    printing(project, {"selected": scan("t"), "ms": 1}, Update.ALL, sections=sections)
    verdict = printing(project, {"selected": scan(table), "ms": 2}, sections=sections)
    assert ("`strip`" in verdict.message()) == advised


def test_a_section_within_another_has_its_own_kind():
    sections = {"search": "$.tried", "plan": "$.tried[?@.won == true]", "cost": "$.tried[*].c"}
    old, new = ({"tried": [{"won": w, "n": n, "c": n} for w in (False, True)]} for n in (1, 2))
    assert [kind for kind, _ in told(old, new, sections)] == ["search", "cost", "plan", "cost"]


def test_a_failure_inside_a_replaced_value_is_a_failure():
    assert told({"s": None}, {"s": {"error": "x"}}, {"failure": "$.s.error"})[0][0] == "failure"


def test_an_inserted_element_is_one_change_though_every_cost_moved():
    old = [scan(f"t{n}", n) for n in range(2000)]
    new = [scan(f"t{n}", n + 0.5) for n in range(2000)]
    new.insert(700, scan("fresh"))
    del new[1500]
    assert [sentence[:14] for kind, sentence in told(old, new) if kind != "cost"] == [
        "$[700]: added ",
        "$[1499]: remov",
    ]


def test_like_nodes_whose_costs_moved_are_no_plan_change():
    found = told([scan("t", n) for n in range(6)], [scan("t", n + 1) for n in range(6)])
    assert [kind for kind, _ in found] == ["cost"] * 6


def test_swapped_inputs_are_a_plan_change():
    assert {kind for kind, _ in told([scan("a"), scan("b")], [scan("b"), scan("a")])} == {"plan"}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda op, below: {"op": op, "input": below},
        lambda op, below: {"op": op, "children": [below]},
        lambda op, below: {op: {"inputs": [below]}},
    ],
)
def test_a_node_put_into_a_tree_is_one_change(wrap):
    below = wrap("Filter", wrap("Project", scan("t")))
    old, new = wrap("Limit", below), wrap("Limit", wrap("Sort", below))
    ((_, inserted),), ((_, dropped),) = told(old, new), told(new, old)
    assert inserted.endswith(f": inserted {json.dumps(wrap('Sort', '...'))}")
    assert dropped == inserted.replace("inserted", "dropped")


KEYS = st.sampled_from(["a", "b", "cost"])
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.0, 2, "1"]),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)
FEW = settings(max_examples=150, deadline=None, database=None, derandomize=True)


def without_costs(value):
    if isinstance(value, dict):
        return {key: without_costs(item) for key, item in value.items() if key != "cost"}
    return list(map(without_costs, value)) if isinstance(value, list) else value


@FEW
@given(st.lists(VALUES, max_size=3), VALUES, VALUES)
def test_no_change_is_missed_or_passed_off_as_a_cost(common, one, other):
    old, new = [*common, one, *common], [*common, other, *common]
    kinds = {kind for kind, _ in told(old, new)}
    assert bool(kinds) != same(old, new)
    assert "plan" in kinds or same(without_costs(old), without_costs(new))


@FEW
@given(VALUES, st.sampled_from(["$..cost", "$.a.*", "$..a..b", "$[*]['a','b']", "$..[1]", "$"]))
def test_a_section_covers_what_the_jsonpath_library_selects(document, path):
    selected = [match.location for match in find(path, document)]
    stack = [(document, DocumentPlace.start({"cost": [path]}, document))]
    while stack:
        value, trail = stack.pop()
        covered = any(trail.location()[: len(place)] == place for place in selected)
        assert (trail.kind == "cost") == covered
        stack += [(member, trail.down(key)) for key, member in members(value)]


def union(prefix):
    return json.dumps({"union": [scan(f"{prefix}{n}") for n in range(5000)]})


def chain(prefix):
    nodes = "".join(f'{{"op": "Join", "table": "{prefix}{n}", "inputs": [' for n in range(2000))
    return nodes + "]}" * 2000


def predicate(prefix):
    return json.dumps({"filter": "x = 1 OR " * 60_000 + prefix + " OR y = 2" * 60_000})


@pytest.mark.parametrize(
    ("document", "cut"),
    [
        (union, "... and 4,940 more differences, which the pending snapshot holds"),
        (chain, "... and 1,940 more differences, which the pending snapshot holds"),
        (predicate, "more characters)"),
    ],
)
def test_a_huge_change_gives_bounded_output_that_says_what_was_cut(project, document, cut):
    fields = {"sections": SECTIONS, "strip": [{"under": "$", "keys": "*_ms"}]}
    assert printing(project, document("old").encode(), Update.ALL, **fields).written
    message = printing(project, document("new").encode(), **fields).message()
    assert cut in message
    assert ".gqt/pending/snapshots/x/q.command.json" in message
    assert len(message) < 15_000
    assert "new" in project.read(".gqt/pending/snapshots/x/q.command.json")


@pytest.mark.parametrize("depth", [8001, 100_000])
def test_a_document_too_deep_to_handle_is_refused(project, depth):
    assert "nested" in printing(project, b"[" * depth + b"]" * depth, Update.ALL).message()
