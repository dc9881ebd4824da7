"""Key narrowing, placement, prices and the memo."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gqt import PlanningError, StatementError
from gqt.plan import conjuncts
from gqt_engines.graph.executor import scans
from gqt_engines.graph.explain import document
from gqt_engines.graph.planner.rules import access_path
from gqt_engines.lance import facts
from support.graphs import Graph, edge, node, nodes_of, only, read, scan_of, side_that_ran
from support.sql_engines import judged

TWO_HOPS = 'match { $a: Person { name: "ann" }  $a knows{1,2} $b } return { $b.name }'
PIECES = [
    "'",
    '"',
    "\\",
    "\n",
    "\r",
    "\0",
    "]@",
    "@__id_idx(BTree)",
    ",",
    ", refine_filter=",
    "%",
    "é",
]
KEYS = st.lists(st.sampled_from([*PIECES, "a", " ", "[", "`"]), max_size=4).map("".join)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.sets(KEYS, min_size=2, max_size=5).map(lambda keys: sorted(keys | {""})))
def test_any_key_is_found_by_a_probe_of_exactly_that_id(tmp_path_factory, keys):
    stored, absent = keys[:-1], keys[-1]
    records = [node("P", k=key, n=n) for n, key in enumerate(stored)]
    records += [edge("E", key, key) for key in stored]
    schema = "node P { k: String @key  n: I64 }  edge E: P -> P"
    graph = Graph(tmp_path_factory.mktemp("keys"), schema, records)
    for n, key in enumerate(keys):
        result = graph.run(
            "match { $p: P { k: $k }  $p e $q } return { $q.n }", "$k: String", k=key
        )
        assert result.rows == ([] if key is absent else [(n,)])
        scan = scan_of(result, "p")
        assert (scan["access"], scan["index"]) == ("index_probe", ["__id_idx"])
        assert scan["index_query"]["search"] == f"__id = {key}"
        assert scan["residual"] == f'(k = Utf8("{key}"))'


@pytest.mark.parametrize(
    ("members", "data", "test"),
    [
        ("k: I64 @key", {"k": 1}, "$n.k = 1"),
        ("k: F64 @key", {"k": 1.5}, "$n.k = 1.5"),
        ("k: Date @key", {"k": 0}, '$n.k = date("1970-01-01")'),
        ("k: String j: String @key(k, j)", {"k": "a", "j": "b"}, '$n.k = "a" and $n.j = "b"'),
        ("k: String @key", {"k": "a"}, '$n.k in ["a"]'),
    ],
)
def test_only_an_equality_on_one_string_key_is_narrowed(make_graph, members, data, test):
    graph = make_graph(f"node N {{ {members} }}", [node("N", **data)])
    result = graph.run(f"match {{ $n: N  {test} }} return {{ $n.k }}")
    assert len(result.rows) == 1
    assert "key_to_id" not in result.plan.document["passes"]


def test_each_conjunct_goes_to_the_first_home_that_fits(people):
    result = people.run(
        """match {
            $c: City  $p: Person { age: 31 }  $d: City  $p $e:knows $q
            $p.age = 31  $q.age < 30  $c.size < $p.age  $c.size = $d.size  $p.name != $c.code
            $e.since is not null  $q.age < $p.age  1 < 2
        } return { count($q) }"""
    )
    logical = result.plan.logical
    filters = [[c["text"] for c in found["conjuncts"]] for found in nodes_of(logical, "Filter")]
    assert filters == [
        ["$e.since is not null", "$q.age < $p.age", "true"],
        ["$c.size = $d.size"],
        ["$c.size < $p.age", "$p.name != $c.code"],
    ]
    pushed = {s["binding"]: len(conjuncts(s["filter"])) for s in nodes_of(logical, "TableScan")}
    assert pushed == {"c": 0, "p": 1, "d": 0, "q": 1}
    assert result.rows == [(2,)]


@pytest.mark.parametrize(
    ("clauses", "binding", "reason"),
    [
        ('$p: Person  search($p.bio, "dog") } return { $p }', "p", "search_filter"),
        ('$p: Person } return { $p } order { bm25($p.bio, "dog") }', "p", "full_text"),
        ("$c: City  $p: Person  $p.bio contains $c.code } return { $p }", "p", "join_filter"),
    ],
)
def test_a_scan_that_is_settled_at_run_time_says_why(people, clauses, binding, reason):
    scan = scan_of(people.run("match { " + clauses), binding)
    assert (scan["access"], scan["reason"]) == ("runtime", reason)


def test_a_contains_join_hands_its_needles_to_the_scan(people, monkeypatch):
    kept = []
    real = scans.sieved
    monkeypatch.setattr(scans, "sieved", lambda *args: kept.append(real(*args)) or kept[0])
    body = "match { $c: City  $p: Person  $p.bio contains $c.code } return { $p.name }"
    assert people.rows(body) == [("cy",)]
    assert len(kept[0]) == 1


@pytest.fixture
def make_books(make_graph):
    """40 books and 60 citations."""
    books = [node("B", k=str(n)) for n in range(40)]
    cites = [edge("Cites", str(n % 40), str((n * 7 + 1 + n // 40) % 40)) for n in range(60)]
    schema = "node B { k: String @key  n: I32? }  edge Cites: B -> B"
    return lambda **options: make_graph(schema, books + cites, **options)


def costs(result):
    return {
        candidate["name"]: candidate["cost"]
        for group in result.plan.document["memo"]["listing"]
        for candidate in group["candidates"]
    }


@pytest.mark.parametrize(
    ("indexes", "clauses", "indexed", "mode"),
    [
        (True, '$a.k = "1"  $a cites{1,3} $b', 4.5, "indexed_scan"),
        (True, '$a.k in ["1", "2"]  $b cites $a', 3, "indexed_scan"),
        (True, "$a cites $b", 60, "indexed_scan"),
        (True, "$a <cites> $b", 120, "csr"),
        (True, '$a.k = "1"  $a cites{1,7} $b', None, "csr"),
        (False, "$a cites $b", 60, "indexed_scan"),
        (False, '$a.k = "1"  $a cites{1,2} $b', 120, "csr"),
    ],
)
def test_a_traversal_is_priced_on_coverage(make_books, indexes, clauses, indexed, mode):
    result = make_books(indexes=indexes).run(f"match {{ $a: B  {clauses} }} return {{ $b.k }}")
    assert (costs(result)["indexed_scan"], costs(result)["csr"]) == (indexed, 90)
    assert only(result, "Expand")["mode"] == side_that_ran(result, "Expand") == mode


def test_an_earlier_adjacency_makes_csr_free(make_books):
    result = make_books().run("match { $a: B  $a <cites> $b  $b cites $c } return { $c.k }")
    assert [expand["mode"] for expand in nodes_of(result.plan.physical, "Expand")] == ["csr", "csr"]


def test_a_run_leaves_csr_when_its_frontier_turns_out_small(make_books):
    result = make_books().run('match { $a: B  $a.@id = "1"  $a <cites> $b } return { $b.k }')
    assert (only(result, "Expand")["mode"], side_that_ran(result, "Expand")) == (
        "csr",
        "indexed_scan",
    )


def test_a_walk_that_outgrows_its_indexes_finishes_on_csr(make_graph):
    records = [node("B", k=str(n)) for n in range(60)]
    records += [edge("E", "0", str(n)) for n in range(1, 50)] + [edge("E", "1", "55")]
    graph = make_graph("node B { k: String @key }  edge E: B -> B", records)
    result = graph.run('match { $a: B { k: "0" }  $a e{2,3} $b } return { $b.k }')
    assert (only(result, "Expand")["mode"], side_that_ran(result, "Expand")) == (
        "indexed_scan",
        "csr",
    )
    assert result.rows == [("55",)]


@pytest.mark.parametrize(("header", "mode"), [("csr", "csr"), ("indexed", "indexed_scan")])
def test_the_header_pins_the_mode(make_people, header, mode):
    result = make_people(traversal=header, indexes=header == "csr").run(TWO_HOPS)
    assert side_that_ran(result, "Expand") == mode
    assert only(result, "Expand")["alternatives"] == []
    assert "expand_mode" not in result.plan.document["passes"]


def test_a_choice_of_edges_cannot_be_pinned_to_csr(make_people):
    with pytest.raises(StatementError, match="edge selections do not support traversal = csr"):
        make_people(traversal="csr").run("match { $a: Person $b: City $a * $b } return { $b }")


def test_a_hash_join_needs_its_columns_to_fit(make_graph, monkeypatch):
    records = [node("B", k=str(n), text="".join(map(str, range(n, 3000)))) for n in range(8)]
    schema = "node B { k: String @key  text: String }  edge E: B -> B"
    graph = make_graph(schema, [*records, edge("E", "0", "1")])
    monkeypatch.setattr(access_path, "BUILD_BUDGET", 2000)
    narrow, wide = (
        graph.run(f"match {{ $a: B  $a e $b }} return {{ $b.{p} }}") for p in ("k", "text")
    )
    assert side_that_ran(narrow, "HashJoin") == "hash_join"
    assert scan_of(wide, "b")["access"] == "id_lookup"


def test_a_hash_join_that_runs_out_of_memory_looks_its_nodes_up(people, monkeypatch):
    real = scans.table_scan

    def too_large(scan, run):
        if scan.binding == "b":
            raise MemoryError
        return real(scan, run)

    monkeypatch.setattr(scans, "table_scan", too_large)
    result = people.run(TWO_HOPS)
    assert (side_that_ran(result, "HashJoin"), result.rows) == ("id_lookup", [("bob",), ("cy",)])


def test_unknown_coverage_is_not_priced_as_full(people, monkeypatch):
    assert only(people.run(TWO_HOPS), "Expand")["mode"] == "indexed_scan"
    monkeypatch.setattr(facts, "segment_fragments", lambda segment: None)
    people.session.restart()
    result = people.run(TWO_HOPS)
    assert [fact["coverage"] for fact in result.plan.index_facts()["edge:Knows"]] == [None] * 3
    assert (only(result, "Expand")["mode"], result.rows) == ("csr", [("bob",), ("cy",)])


def test_a_table_that_cannot_be_opened_fails_planning_and_the_next_read_works(people):
    table = people.scratch / "edges" / "Knows.lance"
    away = table.rename(table.with_name("away"))
    with pytest.raises(PlanningError, match="cannot open the table `Knows`"):
        people.session.run(read(TWO_HOPS, execute=False))
    assert len(people.rows("match { $p: Person } return { $p.name }")) == 4
    away.rename(table)
    assert people.rows(TWO_HOPS) == [("bob",), ("cy",)]


def test_an_unreadable_index_list_is_not_read_as_no_indexes(people, monkeypatch):
    def unreadable(dataset):
        raise OSError("Fragment bitmap is required")

    with monkeypatch.context() as patch:
        patch.setattr(facts, "user_indexes", unreadable)
        with pytest.raises(PlanningError, match="cannot list the indexes"):
            people.run(TWO_HOPS)
    assert scan_of(people.run(TWO_HOPS), "a")["access"] == "index_probe"


def counts(result):
    """How many plans there are; the product over groups; and the count if groups were a tree."""
    memo = result.plan.document["memo"]
    groups = [group["candidates"] for group in memo["listing"]]

    def as_tree(number):
        return sum(math.prod(map(as_tree, candidate["reads"])) for candidate in groups[number])

    return memo["plans"], math.prod(map(len, groups)), as_tree(len(groups) - 1)


def test_a_conditional_group_counts_only_where_it_is_read(people):
    # The far table's scan, sequential or probed, is needed only under the hash join.
    result = people.run("match { $a: Person  $a knows $b  $b.age > 30 } return { $b.name }")
    assert counts(result) == (2 * (1 + 2), 2 * 2 * 2, 6)


def test_a_fused_candidate_leaves_the_groups_that_it_absorbs_undecided(people):
    # The contains join has the haystack's scan, sequential or probed, as a part of itself.
    body = "match { $c: City  $p: Person  $p.age > 30  $p.bio contains $c.code } return { $p.name }"
    result = people.run(body)
    assert counts(result) == (2 + 2 + 1, 3 * 2, 5)
    assert only(result, "ContainsJoin")["haystack"] == "$p.bio"


def test_a_shared_group_is_decided_once(people):
    # Both arms join the same scan of `$q`, sequential or probed.
    arms = 'rrf(bm25($p.bio, "dog"), bm25($p.bio, "cat"))'
    body = (
        f"match {{ $p: Person  $q: Person  $q.age > 35 }} return {{ $q.name }} order {{ {arms} }}"
    )
    statement = read(f"{body} limit 3")
    assert counts(people.session.run(statement)) == (2, 2, 2 * 2)
    for candidate in people.session.candidates(statement, 10)[0]:
        scanned = nodes_of(candidate.run().plan.physical, "Scan")
        first, second = (scan["access"] for scan in scanned if scan["binding"] == "q")
        assert first == second


def test_equal_blocks_share_their_table_scan_and_nothing_above_their_outer_rows(people):
    block = "count { $p knows $f  $f.age > 30 }"
    result = people.run(f"match {{ $p: Person  {block} > 0  {block} < 2 }} return {{ $p.name }}")
    kinds = [group["expression"].split()[0] for group in result.plan.document["memo"]["listing"]]
    assert (kinds.count("OuterReference"), kinds.count("Expand")) == (2, 2)
    assert counts(result) == (2 * 2 * (1 + 3 * 2), 2**5, 6 * 6)
    assert result.rows == [("bob",)]


def test_enumeration_is_incomplete_only_if_a_further_plan_exists(people, monkeypatch):
    listed = [people.session.candidates(read(TWO_HOPS), limit) for limit in (7, 8)]
    assert [(len(found), complete) for found, complete in listed] == [(7, False), (8, True)]
    assert len({tuple(candidate.choice.items()) for candidate in listed[1][0]}) == 8
    monkeypatch.setattr(document, "COUNTED_PLANS", 5)
    memo = people.run(TWO_HOPS).plan.document["memo"]
    assert (memo["plans"], memo["complete"]) == (5, False)


def test_a_candidate_runs_as_it_was_chosen(people):
    for candidate in people.session.candidates(read(TWO_HOPS), 8)[0]:
        result = candidate.run()
        ran = {side_that_ran(result, "Expand"), scan_of(result, "a")["access"]}
        assert ran <= set(candidate.choice.values())


def test_an_edge_type_that_is_traversed_is_read(people):
    plan = people.run(TWO_HOPS).plan
    assert judged(plan, "no scan Knows", "no scan LivesIn", catalog=people.session.catalog) == [
        "Refuted: Expand $a Knows{1,2} $b, which reads Knows",
        "holds",
    ]
