"""Corners of the language that the random queries do not reach."""

import pytest

from gqt import Statement, StatementError
from support.graphs import edge, node, scan_of

ALL_TYPES = """
node Row {
    n: I32 @key  f: F32?  day: Date? @index  at: DateTime? @index  big: I64?
    days: [Date]?  topic: Vector(2)?  raw: Blob?
}
"""


@pytest.fixture
def rows(make_graph):
    first = {"f": 0.1, "day": "2031-05-09", "at": "2031-05-09T10:30:00.25+02:00", "days": [1, None]}
    return make_graph(
        ALL_TYPES,
        [
            node("Row", n=9, big=2**63 - 1, topic=[0.1, 2], raw="base64:AA==", **first),
            node("Row", n=10, big=2**63 - 1, day=-1, at=0, days=[]),
            node("Row", n=11, big=-(2**63), days=[]),
        ],
    )


def test_cells_are_spelled_at_their_own_width_and_in_utc(rows):
    ((whole, topic),) = rows.rows("match { $r: Row { n: 9 } } return { $r, $r.topic }")
    assert topic == [0.1, 2.0]
    assert list(whole.items()) == [
        ("@id", "9"),
        ("at", "2031-05-09T08:30:00.250"),
        ("big", 2**63 - 1),
        ("day", "2031-05-09"),
        ("days", ["1970-01-02", None]),
        ("f", 0.1),
        ("n", 9),
    ]
    found = rows.rows("match { $r: Row { n: 10 } } return { $r.day, $r.at }")
    assert found == [("1969-12-31", "1970-01-01T00:00:00")]


@pytest.mark.parametrize(
    ("test", "kept"),
    [
        ('$r.at = datetime("2031-05-09T08:30:00.250Z")', [9]),
        ('$r.day < date("1970-01-01")', [10]),
        ('$r.day in [date("2031-05-09")]', [9]),
        ('$r.days contains date("1970-01-02")', [9]),
        ('not $r.days contains date("1999-01-01")', [9, 10, 11]),
        ("$r.f = 0.1", []),
        ("not $r.f in []", [9]),
        ("not $r.n = $none", []),
        ("$r.topic is null", [10, 11]),
        ('not ($r.day in [date("1999-01-01"), date("1999-01-02")] and'
         ' $r.day in [date("1999-01-03"), date("1999-01-04")])', [9, 10]),
    ],
)  # fmt: skip
def test_a_scan_and_a_filter_in_memory_keep_the_same_rows(rows, test, kept):
    for clause in (test, f"exists {{ {test} }}"):
        assert rows.column(f"match {{ $r: Row {clause} }} return {{ $r.n }}", "$none: I32?") == kept


def test_an_integer_sum_is_exact_until_it_is_rounded(rows):
    assert rows.rows("match { $r: Row  $r.big > 0 } return { sum($r.big) }") == [(2.0**64,)]
    assert rows.rows("match { $r: Row  $r.n > 9 } return { sum($r.big) }") == [(-1.0,)]


def test_a_vector_constant_can_be_given_to_no_rows(rows):
    assert rows.rows("match { $r: Row { n: 0 } } return { $v }", "$v: Vector(2)", v=[1, 2]) == []
    assert rows.write("update Row set { topic: [1, 2] } where n = 0") == (0, 0)


def test_lists_can_be_grouped_and_ordered(rows):
    found = rows.rows("match { $r: Row } return { $r.days, count($r) as n } order { $r.days }")
    assert found == [([], 2), (["1970-01-02", None], 1)]


def test_ties_are_broken_by_ids_as_strings(rows):
    assert rows.rows("match { $r: Row } return { $r.n } order { $r.big desc }") == [
        (10,),
        (9,),
        (11,),
    ]


def test_the_clock_is_not_in_the_plan(rows):
    result = rows.run("match { $r: Row  $r.at < now() and $r.f is null } return { $r.n }")
    assert result.rows == [(10,)]
    assert scan_of(result, "r")["index_query"]["search"] == "at < now()"


def test_keywords_are_names_after_a_dot_and_before_a_colon(make_graph):
    schema = "node N { in: I32 @key  edge: I32?  order: I32  notes: I32? }  edge In: N -> N"
    graph = make_graph(schema, [node("N", **{"in": 1, "order": 2}), edge("in", "1", "1")])
    body = """match { $a: N { in: 1 } /* } */ $a // "
        "in" $b  $b.order in [2] } return { $b.in as count, $b.notes } order { count }"""
    assert graph.rows(body) == [(1, None)]


def test_a_block_variable_stays_private_when_its_name_is_used_later(people):
    body = 'match { $p: Person  exists { $p livesIn $x  $x.code = "oslo" }  $p knows $x }'
    assert people.column(body + " return { $x.name }") == ["bob", "cy"]


@pytest.mark.parametrize("indexes", [True, False])
@pytest.mark.parametrize(
    ("clauses", "names"),
    [
        ('search($p.bio, "DOG")', ["ann", "bob"]),
        ('search($p.bio, "dog") = true  match_text($p.bio, "cat")', ["bob"]),
        ('fuzzy($p.bio, "rone", 1)', ["cy"]),
        ('$p knows $q  fuzzy($q.bio, "rone", 1)', ["bob"]),
        ('not { search($p.bio, "dog") }', ["cy", "dee"]),
        ('search($p.bio, "the")', []),
    ],
)
def test_text_search_finds_the_same_rows_without_its_index(make_people, indexes, clauses, names):
    people = make_people(indexes=indexes)
    assert people.column(f"match {{ $p: Person  {clauses} }} return {{ $p.name }}") == names


@pytest.fixture
def points(make_graph):
    """Stored in the opposite order to their ids. Only the farthest has an edge."""
    schema = "node P { k: String @key  v: Vector(1) @index  t: String @index }  edge E: P -> P"
    records = [node("P", k=f"{n:02}", v=[n // 3], t=f"w{n % 2}") for n in reversed(range(60))]
    return make_graph(schema, [*records, edge("E", "59", "00")])


@pytest.mark.parametrize(
    ("clauses", "keys", "found"),
    [
        ("", "", ["00", "01"]),
        ("", ", $p.k desc", ["02", "01"]),
        ('search($p.t, "w1")', "", ["01", "03"]),
        ("$p e $_", "", ["59"]),
        ('$p.k = "nobody"', "", []),
    ],
)
def test_nearest_settles_ties_and_widens_past_dropped_rows(points, clauses, keys, found):
    body = f"match {{ $p: P {clauses} }} return {{ $p.k }} order {{ nearest($p.v, [0]){keys} }}"
    assert [k for (k,) in points.rows(f"{body} limit 2")] == found
    assert points.rows(f"{body} limit 0") == []


def test_an_aggregate_under_nearest_sees_only_the_nearest_rows(points):
    body = "match { $p: P } return { count($p) } order { nearest($p.v, [0]) } limit 4"
    assert points.rows(body) == [(4,)]


def test_rrf_adds_the_ranks_of_both_arms(points):
    order = 'order { rrf(nearest($p.v, [0]), bm25($p.t, "w1"), 1) } limit 3'
    # 01 is second and first; 00 is first in one arm; 03 is second in the other; 02 is third.
    assert points.rows(f"match {{ $p: P }} return {{ $p.k }} {order}") == [
        ("01",),
        ("00",),
        ("03",),
    ]


def test_a_set_line_lasts_for_one_source_and_a_step_of_them_for_the_case(people):
    def shown(prefix=""):
        return people.session.run(Statement(f"{prefix} show ann_nprobes;")).rows

    assert shown("set ann_nprobes = 3;") == [["ann_nprobes", "3", "20", "file", "request"]]
    assert shown() == [["ann_nprobes", "20", "20", "default", "request"]]
    people.maintain("set engine = v1; set ann_nprobes = 5;")
    people.session.restart()
    assert shown()[0][1] == "5"
    assert shown("reset all;")[0][1] == "20"


def test_only_a_choice_of_edges_runs_on_a_budget(people):
    query = (
        "set traversal_work_limit = 2; query q() { match { $a: Person $b: Person $a %s $b } %s }"
    )
    assert people.session.run(Statement(query % ("knows", "return { count($b) }"))).rows == [(3,)]
    with pytest.raises(StatementError, match="traversal_work_limit"):
        people.session.run(Statement(query % ("*", "return { $b }")))
