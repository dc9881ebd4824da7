"""Flat graphs: renumbering is no change, and rewiring is one."""

import json
import random

import pytest

from gqt import GqtError
from gqt.changes import deltas
from gqt.corpus import ManifestRules, parse_manifest
from support import REPO
from support.corpora import printing, recorded

WITH_EDGES = {
    "nodes": "$.dag.nodes",
    "id": "id",
    "references": ["$.dag.edges[*]['producer','consumer']", "$.dag.roots", "$.dag.nodes[*].inputs"],
    "keyed": "$.cost.per_node",
    "unordered": "$.dag.edges",
}
FIELDS = {"graphs": [WITH_EDGES], "sections": {"cost": "$..cost"}}

JOIN = {
    "a": ({"Scan": {"table": "a"}}, []),
    "b": ({"Scan": {"table": "b"}}, []),
    "left": ({"Filter": {}}, ["a"]),
    "right": ({"Filter": {}}, ["b"]),
    "root": ({"Join": {}}, ["left", "right"]),
}


def flat(nodes, seed=0, dearer=1):
    """The graph as a planner prints it, numbered in an order that the seed picks."""
    names = random.Random(seed).sample(list(nodes), len(nodes))
    number = {name: n for n, name in enumerate(names)}
    listed = [
        {
            "id": number[name],
            "payload": nodes[name][0],
            "inputs": [number[one] for one in nodes[name][1]],
            "cost": len(name) * dearer,
        }
        for name in names
    ]
    edges = [{"producer": one, "consumer": n["id"]} for n in listed for one in n["inputs"]]
    return {
        "dag": {"nodes": listed, "edges": edges, "roots": [number["root"]]},
        "cost": {"per_node": {str(node["id"]): node["cost"] for node in listed}},
    }


def kept(document, **fields):
    text = json.dumps({"command": ["p"], **FIELDS, **fields})
    rules = ManifestRules(parse_manifest(text, REPO / "corpus.json").top)
    return rules.kept(rules.stripped(document, set()), set())


def changes(old, new):
    return deltas(kept(old), kept(new), {"cost": ["$..cost"]})


def test_renumbering_is_no_change_once_the_graph_is_named(project):
    nodes = recorded(project, flat(JOIN), **FIELDS)["dag"]["nodes"]
    titles = [node["id"].partition("-")[0] for node in nodes]
    assert titles == ["Filter", "Filter", "Join", "Scan", "Scan"]
    assert printing(project, flat(JOIN, 1), **FIELDS).outcome == "passed"
    recorded(project, flat(JOIN))
    assert printing(project, flat(JOIN, 1)).outcome == "failed"


@pytest.mark.parametrize("seed", range(20))
def test_any_numbering_of_a_graph_of_like_nodes_gives_the_same_snapshot(seed):
    chance, nodes = random.Random(seed), {}
    for name in [*(f"n{n:03}" for n in range(40)), "root"]:
        inputs = chance.sample(list(nodes), min(len(nodes), chance.randrange(3)))
        nodes[name] = (chance.choice("xy"), inputs)
    assert len({json.dumps(kept(flat(nodes, order))) for order in range(4)}) == 1


def test_a_long_chain_of_like_nodes_can_be_renumbered():
    nodes = {f"{n}": ("x", [f"{n - 1}"] if n else []) for n in range(2000)} | {
        "root": ("x", ["1999"])
    }
    assert changes(flat(nodes, 1), flat(nodes, 2)) == []


def test_dearer_costs_rename_no_node():
    assert {delta.kind for delta in changes(flat(JOIN), flat(JOIN, 1, dearer=100))} == {"cost"}


def test_an_inserted_node_changes_only_itself_and_what_refers_to_it():
    more = JOIN | {"top": ({"Sort": {}}, ["b"]), "right": ({"Filter": {}}, ["top"])}
    found = changes(flat(JOIN), flat(more, 1))
    assert [d.verb for d in found if d.at.location()[1] == "nodes"] == ["changed", "added"]
    assert all("Sort-" in delta.difference().sentence for delta in found)


@pytest.mark.parametrize(
    "rewired",
    [{"root": ({"Join": {}}, ["right", "left"])}, {"right": ({"Filter": {}}, ["a"])}],
)
def test_rewiring_is_a_plan_change(rewired):
    assert "plan" in {delta.kind for delta in changes(flat(JOIN), flat(JOIN | rewired, 1))}


def test_without_an_id_a_node_is_numbered_by_its_position():
    graphs = [{"at": "$..g", "nodes": "$.nodes", "references": ["$.nodes[*].in", "$.root"]}]
    one = {"nodes": [{"op": "Scan", "in": None}, {"op": "Sort", "in": 0}], "root": 1}
    other = {"nodes": [{"op": "Sort", "in": 1}, {"op": "Scan", "in": None}], "root": 0}
    first, second = kept([{"g": one}, {"g": other}], graphs=graphs)
    assert first == second
    assert first["g"]["nodes"][first["g"]["root"]]["op"] == "Sort"


@pytest.mark.parametrize(
    ("nodes", "cause"), [([{"id": 1}, {"id": 1}], "two nodes have the id 1"), ([{}], "has no `id`")]
)
def test_nodes_must_have_distinct_ids(nodes, cause):
    with pytest.raises(GqtError, match=cause):
        kept({"dag": {"nodes": nodes}})
