"""Omnigraph's own case files, unchanged, and the story of a key lookup that loses its index."""

import shutil
from xml.etree import ElementTree

import pytest

from support import REPO, shared

NOT_PASSING = {
    "anti_join_key_set_from_a_bounded_binding": ("failure", "key_set"),
    "anti_join_key_set_reverses_hops_and_counts": ("failure", "key_set"),
    "branch_statement_lifecycle": ("skipped", "branches"),
    "explain_pipelines_collected_join_sides": ("failure", "do not show pipelines"),
    "explain_pipelines_contains_join_empty_collected_side": ("failure", "do not show pipelines"),
    "explain_pipelines_cut_at_breakers": ("failure", "do not show pipelines"),
    "explain_pipelines_rank_fuse_arms": ("failure", "do not show pipelines"),
    "hydrate_return_columns_above_the_limit": ("failure", "`hydrate`"),
    "key_filter_costs_one_source": ("failure", "found   expand $a Links $b: mode csr"),
    "key_probe_after_branch_merges": ("skipped", "branches"),
    "metadata_count_branches": ("skipped", "branches"),
    "order_clause_aggregate_refused": ("failure", "the statement succeeded"),
    "return_distinct_reads_no_entity_id": ("skipped", "GQ 3"),
    "scalar_index_bitmap_serves_enum_and_bool": ("skipped", "GQ 3"),
    "scalar_index_ngram_serves_contains_with_a_recheck": ("skipped", "GQ 3"),
    "search_order_on_an_unranked_binding_and_a_destination": ("failure", "statement succeeded"),
    "string_index_kinds_follow_the_declaration": ("skipped", "GQ 3"),
}
NO_NARROWING = """
    from gqt_engines.graph.planner.rules import key_to_id

    key_to_id.narrowed = lambda scan, context: scan
"""


def copy_public(project, *folders):
    for folder in folders:
        shutil.copytree(shared(f"omnigraph-cases/{folder}"), project.root / "cases" / folder)


def test_every_case_of_this_revision_passes(project):
    copy_public(project, "access", "planner", "rows")
    project.pytest("--gqt-no-snapshots").passed("graph: 63 checked", "63 passed")


def test_cases_of_other_revisions_say_what_is_missing(project):
    copy_public(project, "other-revisions")
    project.pytest("--gqt-no-snapshots", "--junitxml=report.xml").failed()
    tests = list(ElementTree.parse(project.root / "report.xml").iter("testcase"))
    assert len(tests) == len(NOT_PASSING)
    for name, (outcome, reason) in NOT_PASSING.items():
        (test,) = [test for test in tests if name in ElementTree.tostring(test, "unicode")]
        # A claim about a feature that is left out may fail the case or skip it, but never pass.
        (report,) = test.findall(outcome) or test.findall("skipped")
        assert reason in f"{report.text} {report.get('message')}"


@pytest.fixture
def lookup(project):
    """The repository's key lookup, with its committed snapshot."""
    for name in ("cases/graph/key_lookup.gqt", "snapshots/graph/key_lookup.graph.json"):
        project.write(name, (REPO / name).read_bytes())
    shutil.copytree(REPO / "fixtures/people", project.root / "fixtures/people")
    return project


def assert_red_either_way(project, *fragments):
    before = project.snapshots()
    for run in (project.pytest, project.update):
        ran = run().failed("claim failed on graph", *fragments)
        assert "rows differ" not in ran.out
        assert project.snapshots() == before


def test_a_lookup_goes_red_when_key_narrowing_is_switched_off(lookup):
    lookup.pytest().passed("1 passed")
    lookup.write("conftest.py", NO_NARROWING)
    assert_red_either_way(
        lookup,
        "key_lookup.gqt:17",
        "claim   scan Person as $p: access index_probe __id",
        "found   scan Person as $p: access sequential",
    )


def test_a_lookup_goes_red_when_its_index_is_dropped(lookup):
    lookup.write("fixtures/people/setup.gq", "ALTER TABLE Person DROP INDEX __id_idx;\n")
    assert_red_either_way(
        lookup, "found   scan Person as $p: access sequential", "Person has no index on __id"
    )


def test_a_claim_on_a_table_that_is_not_read_is_red(lookup):
    lookup.edit("cases/graph/key_lookup.gqt", "scan Person as $p:", "scan City:")
    assert_red_either_way(lookup, "claim   scan City: access index_probe __id")


def test_a_saved_plan_runs_as_a_step_until_its_table_moves_on(lookup):
    case = "cases/graph/key_lookup.gqt"
    lookup.gqt("explain", case, "--query", "person_by_name", "--save", "cases/ada.json").passed()
    replay = """
        --- query saved: ada.json
        --- expect unordered
        {"p.name": "ada", "p.age": 36}
        --- expect plan
        scan Person as $p: access index_probe __id
        --- mutate
        query add() { insert Person { name: "zed", role: "manager" } }
        --- expect ok
        --- query saved: ada.json
        --- expect error: the saved plan is stale: the version of `node:Person` changed
    """
    lookup.write("cases/replay.gqt", "        --- fixture people" + replay)
    lookup.pytest("cases/replay.gqt", "--gqt-no-snapshots").passed("1 passed")


def test_mistakes_are_placed_in_the_case_file(project):
    schema = "--- schema\nnode P { n: I32 @key }\n--- seed\n"
    query = "--- query\nquery q() {\n  match { $p: P }\n  return { $p.%s }\n}\n"
    project.write("cases/typo.gqt", schema + query % "m")
    project.write("cases/seed.gqt", schema + '\n{"type": "P", "data": {"n": 1.5}}\n' + query % "n")
    project.write("cases/schema.gqt", "--- schema\nnode P {\n n: Strng }\n--- seed\n" + query % "n")
    project.pytest("--gqt-no-snapshots").failed(
        "cases/typo.gqt:7",
        "T6: type `P` has no property `m`",
        "cases/seed.gqt:5",
        "P.n: expected integer, got 1.5",
        "cases/schema.gqt:3",
        "did you mean `String`?",
    )
