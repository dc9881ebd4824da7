"""A saved plan runs as it was recorded, and what it reads shows that."""

import random

import pyarrow as pa
import pytest
from pyarrow import parquet

from gqt import Statement, StatementError
from support.graphs import Graph, nodes_of, only, read, scan_of, side_that_ran

TWO_HOPS = 'match { $a: Person { name: "ann" }  $a knows{1,2} $b } return { $b.name }'
BY_KEY = "match { $p: Person  $p.slug = $k } return { $p }"
BY_ID = "match { $p: Person  $p.@id = $k } return { $p }"


def saved_node(document, kind):
    return nodes_of(document["body"]["plan"], kind)[0]


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """200,000 people in one fragment, and the key of one of them."""
    folder = tmp_path_factory.mktemp("crowd")
    bits = random.Random(1).getrandbits
    slugs = [f"p{bits(64):016x}" for _ in range(200_000)]
    parquet.write_table(pa.table({"slug": slugs, "age": range(200_000)}), folder / "Person.parquet")
    schema = "node Person { slug: String @key  age: I64 }"
    return Graph(folder, schema, files={"Person": folder / "Person.parquet"}), slugs[123_456]


def measured(crowd, body):
    graph, key = crowd
    result = graph.session.run(read(body, "$k: String", {"k": key}, measure=True))
    assert result.rows[0][0]["age"] == 123_456
    return result.plan


def replayed(crowd, edit):
    graph, key = crowd
    document = graph.saved(BY_KEY, "$k: String", k=key)
    edit(saved_node(document, "Scan"))
    result = graph.replay(document, measure=True)
    assert result.rows[0][0]["age"] == 123_456
    return result


def test_a_key_lookup_reads_what_an_id_lookup_does(crowd):
    by_key, by_id = measured(crowd, BY_KEY), measured(crowd, BY_ID)
    assert by_key.index_facts()["node:Person"][0]["coverage"] == {"covered": 1, "total": 1}
    assert 0 < by_key.counters["io bytes"] <= 1.05 * by_id.counters["io bytes"]
    assert measured(crowd, BY_KEY).counters == by_key.counters


def test_its_saved_plan_forced_to_sequential_reads_far_more(crowd):
    result = replayed(crowd, lambda scan: scan.update(access="sequential"))
    assert result.plan.counters["io bytes"] > 30 * measured(crowd, BY_KEY).counters["io bytes"]
    assert result.plan.counters["rows scanned"] == 200_000
    assert "index_query" not in scan_of(result, "p")


def test_a_saved_plan_without_access_leaves_indexes_on(crowd):
    result = replayed(crowd, lambda scan: scan.pop("access"))
    assert result.plan.counters["io bytes"] == measured(crowd, BY_KEY).counters["io bytes"]
    assert "access" not in scan_of(result, "p")


def test_cold_planning_reads_the_manifest_and_no_row(crowd):
    graph, key = crowd
    counters = measured(crowd, BY_KEY).counters
    table = graph.scratch / "nodes" / "Person.lance"
    manifest = max(path.stat().st_size for path in table.glob("_versions/*.manifest"))
    assert 0 < counters["planning io requests"] <= 2
    assert counters["planning io bytes"] <= manifest
    away = (table / "data").rename(table / "away")
    try:
        graph.session.restart()
        planned = graph.session.run(read(BY_KEY, "$k: String", {"k": key}, execute=False))
    finally:
        away.rename(table / "data")
    assert scan_of(planned, "p")["access"] == "index_probe"


@pytest.mark.parametrize(("provenance", "side"), [(True, "indexed_scan"), (False, "csr")])
def test_coverage_is_trusted_only_with_its_provenance(make_people, provenance, side):
    people = make_people(indexes=False)
    document = people.saved(TWO_HOPS)
    expand = saved_node(document, "Expand")
    assert expand["cost_inputs"]["coverage_provenance"] == "pinned_index_facts"
    expand["mode"], expand["cost_inputs"]["coverage"] = "indexed_scan", "Indexed"
    if not provenance:
        del expand["cost_inputs"]["coverage_provenance"]
    result = people.replay(document)
    assert (only(result, "Expand")["mode"], side_that_ran(result, "Expand")) == (
        "indexed_scan",
        side,
    )
    assert result.rows == [("bob",), ("cy",)]


def test_a_plan_is_stale_once_a_table_that_it_reads_moves_on(people):
    document = people.saved(TWO_HOPS)
    people.write('insert City { code: "bern", size: 1 }')
    people.write('delete Person where name = "nobody"')
    assert people.replay(document).rows == [("bob",), ("cy",)]
    people.write('insert Knows { from: "ann", to: "dee" }')
    with pytest.raises(StatementError, match="stale: the version of `edge:Knows` changed"):
        people.replay(document)


def test_saving_twice_gives_the_same_text(people):
    assert people.session.save_plan(read(TWO_HOPS)) == people.session.save_plan(read(TWO_HOPS))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"bound_plan_version": 1', '"bound_plan_version": 6', "bound_plan_version 6"),
        ('"bound_plan_version": 1,', "", "bound_plan_version None"),
        ('"pinned_index_facts"', '"guessed"', '"guessed" is not a valid value'),
        ('"access": "sequential"', '"access": "quick"', "`access` takes one of"),
        ('"node": "HashJoin"', '"node": "replace"', "there is no node `replace`"),
        ('"src": "a"', '"src": "nobody"', "damaged"),
        ('"max_hops": 2', '"max_hops": "2"', "damaged"),
        ('"body"', "body", "damaged"),
    ],
)
def test_a_plan_that_cannot_be_read_asks_to_be_regenerated(people, old, new, message):
    text = people.session.save_plan(read(TWO_HOPS))
    assert old in text
    with pytest.raises(StatementError, match=message) as raised:
        people.session.run_saved(Statement(text.replace(old, new)))
    assert "regenerate" in raised.value.hint
