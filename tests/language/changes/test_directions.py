import pytest

from gqt.changes import compare, compare_snapshots, snapshot_to_store
from gqt.snapshot import Snapshot


def scan(*columns, index="i", access=None, **fields):
    searches = [{"kind": "search", "column": column} for column in columns]
    node = {"node": "Scan", "table": "t", "access": access or "sequential", **fields}
    if columns:
        both = {"kind": "and", "left": searches[0], "right": searches[-1]}
        query = both if searches[1:] else searches[0]
        node |= {"access": "index_probe", "index": [index], "index_query": query}
    return node | ({"index": [index]} if access else {})


def entry(tree=None, query="SELECT a FROM t WHERE b = 1", work=None, size=20_000, **rest):
    counted = {"work": {"rows": work, "tables": {"t": size}}} if work else {}
    return {"query": query, "physical_plan": tree or scan(), **counted, **rest}


def sorted_(tree):
    return {"node": "Sort", "inputs": [tree]}


def pruned(read, of, *by):
    return scan(pruning={"read": read, "of": of, "by": list(by)})


def filtered(pushed, above):
    """Each letter is a test."""
    return {"node": "Filter", "filters": list(above), "inputs": [scan(filter=list(pushed))]}


def direction(old, new, **how):
    changes = compare({"q": old}, {"q": new}, **how)
    return changes[0].direction if changes else None


PAGE = "SELECT a FROM t WHERE b = 1 ORDER BY c LIMIT 5"
TOP = "SELECT a FROM t ORDER BY c LIMIT 5"
LIVE = "SELECT a FROM t WHERE gone IS NULL AND b = 1"
WALK = scan(access="index_walk")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (entry(scan("b")), entry(scan()), "worse"),
        (entry(scan("b", "c")), entry(scan("b")), "worse"),
        (entry(scan("b"), LIVE), entry(scan("gone"), LIVE), "worse"),
        (entry(scan("gone"), LIVE), entry(scan("b"), LIVE), "unknown"),
        (entry(WALK, PAGE), entry(sorted_(scan("b")), PAGE), "worse"),
        (entry(WALK), entry(sorted_(scan("b"))), "unknown"),
        (entry(scan("b")), entry(sorted_(scan("b", index="j"))), "worse"),
        (entry(scan("b")), entry(scan("b", index="j")), "neutral"),
        (entry(scan("b", covering=True)), entry(scan("b", index="j")), "unknown"),
        (entry(sorted_(scan())), entry(scan("b")), "better"),
        (entry(sorted_(scan("b"))), entry(scan("b", index="j")), "better"),
        (entry(sorted_(scan()), TOP), entry(WALK, TOP), "better"),
        (entry(sorted_(scan()), PAGE), entry(WALK, PAGE), "unknown"),
        (entry(scan()), entry(sorted_(scan("b"))), "unknown"),
        (entry(scan()), entry(scan("b"), PAGE), "unknown"),
        (entry(pruned(1, 6, "week")), entry(pruned(6, 6)), "worse"),
        (entry(pruned(1, 6, "week")), entry(pruned(4, 6, "week")), "worse"),
        (entry(pruned(1, 6, "week")), entry(pruned(1, 7, "week")), "neutral"),
        (entry(pruned(6, 6)), entry(pruned(1, 6, "week")), "better"),
        (entry({"node": "Window"}), entry({"node": "Window", "unpartitioned": True}), "worse"),
        (entry(count=1), entry(count=5), "worse"),
        (entry(count=5), entry(count=1), "better"),
        (entry(params={"b": 1}), entry(params={"b": 2}), "unknown"),
        (entry(rows=[]), entry(scan("b"), rows=[{"a": 1}]), "unknown"),
        (entry(), {"query": "x", "error": "no"}, "unknown"),
    ],
)
def test_without_work_the_plans_decide(old, new, expected):
    assert direction(old, new) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (entry(work=41), entry(work=20_003), "worse"),
        (entry(work=20_003), entry(work=41), "better"),
        (entry(work=10), entry(work=210), None),
        (entry(work=10), entry(work=211), "worse"),
        (entry(work=1000), entry(work=2000), None),
        (entry(scan(), work=50), entry(scan("b"), work=9000), "worse"),
        (entry(work=50), entry(query=PAGE, work=60), "neutral"),
        (entry(work=2, size=2), entry(query=PAGE, work=2, size=2), "unknown"),
        (entry(scan("b"), work=2, size=2), entry(work=2, size=2), "worse"),
        # A scan that stops at the first match can be lucky.
        (entry(scan("b"), work=2), entry(work=77), "worse"),
        (entry(scan("b"), work=19_000), entry(work=20_000), "neutral"),
        (entry(scan("b"), work=90_000), entry(work=110_000), "unknown"),
        (entry(pruned(1, 2, "a"), work=10_000), entry(pruned(2, 2), work=20_000), "worse"),
        (entry(filtered("a", "a"), work=900), entry(filtered("", "b"), work=900), "unknown"),
        (entry(filtered("ab", "ab"), work=900), entry(filtered("a", "a"), work=900), "neutral"),
        (entry(work=900, rows=[]), entry(work=1, rows=[{}]), "unknown"),
        (entry(), entry(work=5), "neutral"),
        (entry(work=5), entry(), "unknown"),
    ],
)
def test_work_decides_where_the_fixture_could_show_harm(old, new, expected):
    assert direction(old, new) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("SELECT a FROM t", "select a\n  from t -- all;", "neutral"),
        ("SELECT t.a, t.c FROM t", 'SELECT t.a, t."b", t.c FROM t', "neutral"),
        ("UPDATE t SET a = ? WHERE id = ?", "UPDATE t SET a = ?, b = ? WHERE id = ?", "neutral"),
        ("SELECT a FROM t", "SELECT a, slow(b) FROM t", "unknown"),
        ("SELECT DISTINCT a FROM t", "SELECT DISTINCT a, b FROM t", "unknown"),
        ("SELECT a, b FROM t ORDER BY 1", "SELECT b, a FROM t ORDER BY 1", "unknown"),
        ("SELECT a AS k FROM t ORDER BY k", "SELECT b AS k FROM t ORDER BY k", "unknown"),
        ("SELECT a FROM t", "SELECT /*+ SeqScan(t) */ a FROM t", "unknown"),
        ("SELECT a FROM t WHERE b = 'x  y'", "SELECT a FROM t WHERE b = 'x y'", "unknown"),
        ("SELECT a FROM t LIMIT 5", "SELECT a FROM t LIMIT 5 OFFSET 9000", "unknown"),
        (
            "SELECT 1 WHERE x IN (SELECT a FROM t)",
            "SELECT 1 WHERE x IN (SELECT b FROM t)",
            "unknown",
        ),
    ],
)
def test_an_edit_with_the_same_plan_is_neutral_only_if_it_cannot_matter(old, new, expected):
    assert direction(entry(query=old), entry(query=new)) == expected


def test_an_added_column_is_one_short_sentence():
    columns = [f"t.column_{n}" for n in range(40)]
    old, new = (f"SELECT {', '.join(c)} FROM t" for c in (columns, [*columns, "t.nickname"]))
    [change] = compare({"q": entry(query=old)}, {"q": entry(query=new)})
    assert (change.headline, len(change.differences)) == ("neutral: added the column t.nickname", 1)


def test_another_version_may_spell_an_expression_otherwise_but_not_lose_it():
    old, new = entry(scan(filter=["a = 1"])), entry(scan(filter=["(a) = 1"]))
    assert direction(old, new, upgraded=True) == "neutral"
    assert direction(old, new) == "unknown"
    assert direction(old, entry(), upgraded=True) == "unknown"


def test_a_join_of_ctes_names_them():
    inputs = [{"node": "CTEScan", "cte": name} for name in "vw"]
    old, new = (entry({"node": kind, "inputs": inputs}) for kind in ("HashJoin", "MergeJoin"))
    assert compare({"q": old}, {"q": new})[0].headline == "unknown: join of v, w: hash -> merge"


@pytest.mark.parametrize(
    ("cost", "expected"),
    [
        ({"cpu": 9, "io": 2}, "worse"),
        ({"cpu": 1, "io": 2}, "better"),
        ({"cpu": 5, "io": 2}, "neutral"),
        ({"cpu": 1, "io": 9}, "unknown"),
        (None, "unknown"),
    ],
)
def test_a_corpus_goes_by_its_outermost_cost(cost, expected):
    old = {"op": "a", "cost": {"cpu": 5, "io": 2}, "input": {"cost": {"cpu": 1}}}
    new = {"op": "b", "cost": cost, "input": {"cost": {"cpu": 4}}}
    sides = ({"query": "x", "document": one} for one in (old, new))
    assert direction(*sides, sections={"cost": ["$..cost"]}) == expected


def headlines(old, new, **how):
    snapshots = (Snapshot("e", "1", queries) for queries in (old, new))
    return [(one.query, one.headline) for one in compare_snapshots(*snapshots, **how)]


def test_a_new_query_does_not_take_the_place_of_one_with_its_key():
    old, other = entry(scan("b")), entry(query="SELECT a FROM t ORDER BY a")
    found = headlines({"select t": old}, {"select t": other, "select t#2": old})
    assert found == [("select t", "neutral: a new query")]


def test_a_new_query_is_neutral_only_if_none_is_gone_and_it_does_not_repeat():
    kept, edited = entry(), entry(query="SELECT a, z FROM t WHERE b = 1")
    assert headlines({}, {"n": entry(count=3)})[0][1].startswith("worse: sent 3 times")
    assert headlines({"q_1": kept}, {"q_2": edited}) == [
        ("q_2", "unknown: a new query"),
        ("q_1", "unknown: the query is gone"),
    ]
    [(_, guessed)] = headlines({"q_1": kept}, {"q_2": edited}, guess_renames=True)
    assert guessed == "unknown: added the column z"
    assert headlines({"a": kept}, {"b": kept}) == [("b", "neutral: query renamed: it was a")]


def test_slow_growth_is_caught_since_a_neutral_rewrite_keeps_the_count():
    stored, seen = Snapshot("e", "1", {"q": entry(work=1000)}), []
    for work in (1400, 1900, 2100):
        new = Snapshot("e", "1", {"q": entry(query=f"SELECT {work}", work=work)})
        changes = compare_snapshots(stored, new)
        stored = snapshot_to_store(stored, new, changes)
        seen.append((changes[0].direction, stored.queries["q"]["work"]["rows"]))
    assert seen == [("neutral", 1000), ("neutral", 1000), ("worse", 2100)]


@pytest.mark.parametrize(
    ("old", "gained"),
    [
        ({"node": "UnionLoop"}, {"inputs": [scan()]}),
        ({"node": "Window"}, {"unpartitioned": True}),
        (scan(table="read_csv"), {"pruning": {"by": []}, "filter": ["a"], "projection": ["a"]}),
    ],
)
def test_format_1_lacks_what_plans_have_gained(old, gained):
    new = Snapshot("e", "1", {"q": entry(old | gained)})
    assert not compare_snapshots(Snapshot("e", "1", {"q": entry(old)}, format=1), new)
    assert compare_snapshots(Snapshot("e", "1", {"q": entry(old)}), new)


def test_format_1_is_compared_on_what_it_holds():
    lookup = scan(**{"for": "foreign key"})
    new = Snapshot(
        "e", "1", {"q": entry({"node": "WithForeignKeys", "inputs": [pruned(1, 2), lookup]})}
    )
    assert not compare_snapshots(Snapshot("e", "1", {"q": entry()}, format=1), new)
    assert compare_snapshots(Snapshot("e", "1", {"q": entry()}), new)[0].direction == "worse"


def joined_with(big, *small):
    """`t` is large, and read whole in any case. `few` is too small to show harm."""
    tree = {"node": "HashJoin", "inputs": [big, *(one | {"table": "few"} for one in small)]}
    return entry(tree) | {"work": {"rows": 30_000, "tables": {"t": 20_000, "few": 3}}}


def test_the_harm_that_work_does_not_clear_comes_first():
    old, new = joined_with(scan("b"), scan("b")), joined_with(scan(), scan())
    [change] = compare({"q": old}, {"q": new})
    assert change.headline.startswith("worse: few: index_probe")


def test_a_harm_that_work_clears_settles_no_other_doubt():
    assert direction(joined_with(scan("b")), joined_with(scan())) == "neutral"
    assert direction(joined_with(scan("b")), joined_with(scan(), scan())) == "unknown"


def test_among_doubts_the_one_whose_work_grew_most_comes_first():
    old = dict.fromkeys("ab", entry(scan("b"), work=30_000))
    new = {"a": entry(scan(), work=45_000), "b": entry(scan(), work=59_000)}
    ordered = [(change.query, change.direction) for change in compare(old, new)]
    assert ordered == [("b", "unknown"), ("a", "unknown")]
