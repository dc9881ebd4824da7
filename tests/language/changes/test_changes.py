import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gqt import GqtError, Plan
from gqt.changes import change_lines, compare
from gqt.plan import short_plan
from gqt.snapshot import Snapshot, parse_snapshot


def node(kind, *inputs, **fields):
    return {"node": kind, **fields, **({"inputs": list(inputs)} if inputs else {})}


def scan(name, column=None, **fields):
    if column:
        query = {"kind": "search", "column": column}
        fields |= {"access": "index_probe", "index": [f"by_{column}"], "index_query": query}
    return node("Scan", **{"table": name, "binding": name[0], "access": "sequential"} | fields)


def entry(tree, **rest):
    return {"q": {"query": "x", "physical_plan": tree, **rest}}


def told(old, new):
    (change,) = compare(old, new)
    return change.kind, [difference.sentence for difference in change.differences]


A, B, C = scan("a"), scan("b"), scan("c")


@pytest.mark.parametrize(
    ("old", "new", "sentences"),
    [
        (
            scan("orders", "customer_id"),
            scan("orders"),
            ["orders as o: index_probe customer_id -> sequential (was using by_customer_id)"],
        ),
        (
            node("Page", node("HashJoin", A, B)),
            node("Page", node("Sort", node("HashJoin", A, B), keys=["k"])),
            ["added Sort [k]"],
        ),
        (node("HashJoin", A, B), node("MergeJoin", A, B), ["join of a, b: hash -> merge"]),
        (node("HashJoin", A, B), node("HashJoin", B, A), ["join order [a, b] -> [b, a]"]),
        (node("Union", A, C), node("Union", A, B, C), ["added Scan b  sequential"]),
        (A, B, ["scan a -> b"]),
        (A | {"covering": True}, A, ["a: covering true -> false"]),
        (
            node("Filter", A, filters=["x = 1"]),
            node("Filter", A, filters=["x = 2"]),
            ["Filter: filters [x = 1] -> [x = 2]"],
        ),
        (
            node("Sort", node("Filter", A)),
            node("Filter", node("Sort", A)),
            ["Filter moved to the top", "Sort moved under Filter"],
        ),
    ],
)
def test_each_difference_is_one_sentence(old, new, sentences):
    assert told(entry(old), entry(new)) == ("plan", sentences)


def test_a_lost_index_comes_before_a_gained_one():
    old, new = node("Union", A, scan("b", "x")), node("Union", scan("a", "x"), B)
    assert [s.split(":")[0] for s in told(entry(old), entry(new))[1]] == ["b", "a"]


@pytest.mark.parametrize(
    ("new", "kind"),
    [
        ({"q": {"query": "y", "error": "boom"}}, "failure"),
        (entry(B, rows=[]), "rows"),
        (entry(B, query="y"), "plan"),
        (entry(A, passes=["key_to_id"]), "plan"),
        (entry(A | {"estimate": {"rows": 2}}, query="y"), "query"),
        (entry(A, params={"a": None}), "query"),
        (entry(A | {"estimate": {"rows": 2}}, memo={"plans": 2}), "cost"),
        (entry(A, memo={"plans": 2}), "search"),
        ({}, "removed"),
    ],
)
def test_a_query_is_listed_under_its_gravest_kind(new, kind):
    assert told(entry(A), new)[0] == kind


def test_true_is_not_one():
    assert told(entry(A, params={"a": 1}), entry(A, params={"a": True}))[1] == [
        "params.a 1 -> true"
    ]


TREES = st.recursive(
    st.builds(scan, st.sampled_from("ab"), st.sampled_from([None, "x"])),
    lambda trees: st.builds(
        lambda kind, inputs: node(kind, *inputs),
        st.sampled_from(["Sort", "HashJoin", "MergeJoin"]),
        st.lists(trees, min_size=1, max_size=3),
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TREES, TREES)
def test_a_changed_cost_never_hides_a_changed_shape(old, new):
    kind, _ = told(entry(old), entry(new | {"estimate": {"rows": 1}}))
    assert kind == ("cost" if old == new else "plan")


def test_huge_plans_give_bounded_output_that_says_what_was_cut():
    def chain(leaf):
        for depth in range(2000):
            leaf = node("Filter", leaf, filters=[f"x = {depth}"])
        return leaf

    def union(prefix):
        return node("Union", *(scan(f"{prefix}{n}") for n in range(5000)))

    long = "x" * 10**6
    for old, new, says in (
        (union("old"), union("new"), "4,940 more differences"),
        (chain(A), chain(B), "of 2001"),
        (node("Filter", filters=[long + "1"]), node("Filter", filters=[long + "2"]), "x1] -> ...x"),
    ):
        text = "\n".join(change_lines(compare(entry(old), entry(new))))
        assert says in text
        assert len(text) < 20_000


def test_the_short_form_drops_what_varies_and_rounds_floats():
    varying = {"id": 3, "version": 9, "typed_filter": [1], "estimate": {"cost": 0.1 + 0.2}}
    facts = {"statistic": "index_facts(a)", "value": "[]", "origin": "/somewhere at version 9"}
    plan = Plan({"physical_plan": A | varying, "statistics": [facts]})
    assert short_plan(plan, estimates=False) == {"physical_plan": A, "index_facts": {"a": []}}
    assert short_plan(plan, estimates=True)["physical_plan"]["estimate"] == {"cost": 0.3}


@settings(derandomize=True, deadline=None)
@given(st.text(), st.lists(st.text(), max_size=30))
def test_any_text_survives_a_snapshot(text, more):
    snapshot = Snapshot("e", "1", {text: {"query": more, "params": {text: more}}})
    written = snapshot.dumps()
    assert parse_snapshot(written.replace("\n", "\r\n"), Path("s")) == snapshot
    assert written.splitlines() == written.split("\n")[:-1]


def test_an_invalid_snapshot_names_the_line_and_the_nearest_key():
    document = {"format": 1, "engine": "e", "queries": {"q": {"query": "x", "phisical_plan": {}}}}
    with pytest.raises(GqtError, match=r"(?s)s:7: .*did you mean `physical_plan`"):
        parse_snapshot(json.dumps(document, indent=1), Path("s"))
