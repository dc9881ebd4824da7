"""Which variation in a planner's documents gets a `strip` rule, and which is a change of plan."""

import json
from pathlib import Path

import pytest

from gqt.corpus import AppliedRules, ManifestRules, parse_manifest
from gqt_runner.verify.conditions import Elsewhere
from gqt_runner.verify.fields import varying
from gqt_runner.verify.noise import Noise
from gqt_runner.verify.samples import BY_CHANCE


def rules_for(documents, cause=BY_CHANCE, **fields):
    """None if no rules would make the documents the same."""
    text = json.dumps({"command": ["p"], "queries": [{"id": "q", "query": "q"}], **fields})
    rules = AppliedRules(ManifestRules(parse_manifest(text, Path("corpus.json")).top))
    noise = Noise(documents, rules, lambda field: [cause])
    rules = [rule for rule, _ in noise.rules(list(varying(documents)))]
    return rules if noise.settles(rules) else None


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"op": "HashJoin"}, {"op": "MergeJoin"}),
        ({"tables": ["t1", "t2"]}, {"tables": ["t2", "t1"]}),
        ({"inputs": [{}]}, {"inputs": [{}, {}]}),
        ({"filter": "a/b > 1"}, {"filter": "a/c > 1"}),
        ({"op": "Scan"}, {"op": "Scan", "index": "by_a"}),
        ({"file": "/data/a", "op": "Seq"}, {"file": "/data/b", "op": "Par"}),
    ],
)
@pytest.mark.parametrize("cause", [BY_CHANCE, "on one core"])
def test_a_change_of_shape_gets_no_rule(one, other, cause):
    assert rules_for([one, other], cause) is None


def test_numbers_and_paths_are_noise_if_they_are_many_or_named_as_a_measure():
    assert rules_for([{"left": 1}, {"left": 2}]) is None
    assert rules_for([{"outer": "/data/a.parquet"}, {"outer": "/data/b.parquet"}]) is None
    assert rules_for([{"took": n} for n in range(14)]) == [{"at": "$.took"}]
    assert rules_for([{"planMs": 1}, {"planMs": 2}]) == [{"at": "$.planMs"}]


def test_one_rule_serves_a_field_at_every_depth():
    documents = [{"ms": n, "in": [{"ms": n, "in": [{"ms": 0}]}]} for n in (1, 2)]
    assert rules_for(documents) == [{"at": "$..ms"}]


def test_a_rule_spares_the_neighbours_that_do_not_vary():
    documents = [{"args": ["plan", f"/tmp/{name}"]} for name in range(14)]
    assert rules_for(documents) == [{"at": "$.args[1]"}]


def test_what_sections_put_outside_the_plan_is_noise_whatever_it_is():
    documents = [{"plan": {"op": "Scan"}, "log": lines} for lines in (["a"], ["b", "c"])]
    assert rules_for(documents) is None
    assert rules_for(documents, sections={"plan": "$.plan"}) == [{"at": "$.log"}]


def test_a_project_is_really_copied_and_still_reaches_what_lies_around_it(project, tmp_path):
    project.write("cases/a.gqt", "a")
    project.write("../data/rows.csv", "b")
    project.write("target/CACHEDIR.TAG", "c")
    project.write(".gqt/cached", "d")
    (project.root / "tmp").mkdir()
    copy = Elsewhere([project.root], project.root / "tmp").of(project.root)
    assert (copy / "cases/a.gqt").resolve() == copy / "cases/a.gqt" != project.root / "cases/a.gqt"
    assert (copy / "../data/rows.csv").read_text() == "b"
    assert (copy / "target").is_symlink()
    assert sorted(path.name for path in copy.iterdir()) == ["cases", "pyproject.toml", "target"]
