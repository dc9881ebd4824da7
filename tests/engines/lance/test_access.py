"""Scan access, read from the plans of real Lance tables."""

import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gqt import PlanningError
from gqt.plan import probe_leaves
from gqt_engines.lance.access import decide_access, quote_column, quote_string
from gqt_engines.lance.facts import IndexFact, index_facts
from gqt_engines.lance.plan_text import read_probe
from gqt_engines.lance.tables import library, scanner

INDEXES = {
    "a": "BTREE",
    "b": "BITMAP",
    "k": "BTREE",
    "f": "BTREE",
    "g": "NGRAM",
    "z": "ZONEMAP",
    "bl": "BLOOMFILTER",
    "tags": "LABEL_LIST",
}
PIECES = [
    *"'\"\\\n\t\0,()[]@%_ :=a1é\U000f0000",
    *["]@", "]@k_idx(BTree)", ",[k = ", '")', " AND ", " OR ", 'Utf8("', "NULL", "--", "abc"],
    *[", refine_filter=", "\n  ScalarIndexQuery: query=", "\n  MaterializeIndex: query=", "@1"],
]
values = st.lists(st.sampled_from(PIECES), max_size=4).map("".join) | st.text(max_size=4)


def make(folder, version):
    numbers = {name: [1, 2, 3] for name in ("a", "b", "n", "z", "bl")}
    words = {name: ["hello", "b", "c"] for name in ("k", "g", "u")}
    rows = pa.table({**numbers, **words, "f": [0.5, 1, 2], "x": [0.5, 1, 2], "tags": [["t"]] * 3})
    dataset = library().write_dataset(rows, folder, data_storage_version=version)
    for column, kind in INDEXES.items():
        dataset.create_scalar_index(column, kind)
    dataset.insert(rows)
    return dataset


@pytest.fixture(scope="module")
def modern(tmp_path_factory):
    return make(tmp_path_factory.mktemp("modern"), "stable")


@pytest.fixture(scope="module", params=["stable", "legacy"])
def table(request, tmp_path_factory):
    return make(tmp_path_factory.mktemp("a, refine_filter=b"), request.param)


def access(dataset, render):
    rendering = render if callable(render) else lambda _: render
    return decide_access(dataset, index_facts(dataset), ["n"], rendering).fields


def shape(query):
    if query["kind"] == "search":
        return f"{query['family']}:{query['search']}"
    sides = [shape(query[side]) for side in ("left", "right", "input") if side in query]
    return f"{query['kind']}({'; '.join(sides)})"


@pytest.mark.parametrize(
    ("where", "query", "residual"),
    [
        ("a = 1", "btree:a = 1", None),
        ("a > 1 AND a <= 5", "btree:a > 1 && a <= 5", None),
        ("a IN (5, 1, 2, 3)", "btree:a IN [5,1,2,3]", None),
        ("a IN (1, 2, 3)", "or(or(btree:a = 1; btree:a = 2); btree:a = 3)", None),
        ("NOT (a = 1 OR b = 1)", "and(not(btree:a = 1); not(bitmap:b = 1))", None),
        ("a IS NOT NULL", "not(btree:a IS NULL)", None),
        ("f > 0.5", "or(btree:f > 0.5; btree:f < -inf)", None),
        ("starts_with(k, 'k1')", "btree:k LIKE 'k1%'", None),
        ("array_has(tags, 't')", "label_list:array_has_any(tags, List([t]))", None),
        ("contains(g, 'llo')", 'ngram:contains(g, Utf8("llo"))', None),
        ("z = 5 AND bl = 5", "and(zonemap:z = 5; bloomfilter:bl = 5)", None),
        ("u = 'x' AND a = 1 AND n = 2", "btree:a = 1", '(n = Int64(2)) AND (u = Utf8("x"))'),
        ("a = 1 AND x > 1.5", "btree:a = 1", "(x > Float64(1.5) OR x < Float64(-inf))"),
        (
            "a = 1 AND (u = 'x' OR n > 3) AND contains(u, 'y')",
            "btree:a = 1",
            '(contains(u, Utf8("y"))) AND (u = Utf8("x") OR n > Int64(3))',
        ),
        (
            "a = 1 AND (n = 1 AND u = 'x' OR n = 2)",
            "btree:a = 1",
            '(n = Int64(1) AND u = Utf8("x") OR n = Int64(2))',
        ),
    ],
)
def test_canary_of_lances_text(modern, where, query, residual):
    found = access(modern, where)
    assert (shape(found["index_query"]), found["residual"]) == (query, residual)


@pytest.mark.parametrize(
    "where", ["n = 1", "a = 1 OR n = 1", "a + 1 = 2", "a = NULL", "bl > 5", "contains(g, 'l')"]
)
def test_filters_that_no_index_answers(table, where):
    assert access(table, where) == {"access": "sequential"}


def test_a_probe_in_either_file_format(table):
    legacy = table.data_storage_version == "0.1"
    assert access(table, "a = 1 AND n = 2") == {
        "access": "index_probe",
        "index": ["a_idx"],
        "index_query": {
            "kind": "search",
            "index": "a_idx",
            "column": "a",
            "search": "a = 1",
            "family": "btree",
        },
        "residual": "(n = 2)" if legacy else "(n = Int64(2))",
    }
    assert access(table, "a = 1")["residual"] is None


@settings(max_examples=120, deadline=None, database=None)
@given(key=values, other=values)
@example(key="x]@k_idx(BTree),[k = y", other='") AND n = Int64(1')
@example(key="", other="")
def test_any_string_gives_the_right_plan(table, key, other):
    found = access(table, lambda q: f"u = {q(other)} AND k = {q(key)} AND n = 1 AND b = 1")
    assert shape(found["index_query"]) == f"and(btree:k = {key}; bitmap:b = 1)"
    if table.data_storage_version == "0.1":
        assert found["residual"] == f"(n = 1) AND (u = {other})"
    else:
        assert found["residual"] == f'(n = Int64(1)) AND (u = Utf8("{other}"))'
    assert access(table, lambda q: f"u = {q(other)}") == {"access": "sequential"}


@settings(max_examples=120, deadline=None, database=None)
@given(needle=values, other=values)
@example(needle="''", other=", refine_filter=")
@example(needle="],", other='")')
@example(needle="\n", other="\n  Take: ]@g_idx(NGram)")
def test_any_needle_gives_the_right_plan(modern, needle, other):
    found = access(modern, lambda q: f"contains(g, {q(needle)}) AND a = 1 AND u = {q(other)}")
    searches = [leaf["search"] for leaf in probe_leaves(found)]
    test, rest = f'contains(g, Utf8("{needle}"))', f'(u = Utf8("{other}"))'
    if len(needle) >= 3:
        assert (searches, found["residual"]) == ([test, "a = 1"], rest)
    else:
        assert (searches, found["residual"]) == (["a = 1"], f"({test}) AND {rest}")


@settings(max_examples=80, deadline=None, database=None)
@given(text=values.filter(bool))
def test_any_prefix_or_pattern_gives_the_right_plan(table, text):
    found = access(table, lambda q: f"starts_with(k, {q(text)})")
    if text[-1] != "\U0010ffff":
        assert shape(found["index_query"]) == f"btree:k LIKE '{text}%'"
    for column in "kg":
        found = access(table, lambda q, c=column: f"a = 1 AND {c} LIKE {q('%' + text + '%')}")
        assert probe_leaves(found)[0]["search"] == "a = 1"


@settings(max_examples=25, deadline=None, database=None)
@given(keys=st.lists(values, min_size=1, max_size=5, unique=True))
def test_quoting_finds_exactly_the_row(keys):
    dataset = library().write_dataset(pa.table({"Odd key": keys}), "memory://keys")
    dataset.create_scalar_index("Odd key", "BTREE", name="w (e]@ird")
    for key in keys:
        where = f"{quote_column('Odd key')} = {quote_string(key)}"
        rows = scanner(dataset, ["Odd key"], where, indexes=True).to_table()
        assert rows["Odd key"].to_pylist() == [key]
    found = decide_access(dataset, index_facts(dataset), [], lambda q: f"`Odd key` = {q(keys[0])}")
    assert found.fields["index"] == ["w (e]@ird"]


@settings(max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(["AND(", "OR(", "NOT(", ")", ",", "[a]@i(BTree)", "[", "]@j(X)"])))
def test_text_of_another_shape_is_a_planning_error(pieces):
    query = "".join(pieces)
    text = f"LanceRead: full_filter=a, refine_filter=--\n  ScalarIndexQuery: query={query}\n"
    try:
        found = read_probe(text, [IndexFact("i", "a", "btree", 1, 1, True)], "\U000f0000")
    except PlanningError:
        return
    respelled = query.replace("[a]@i(BTree)", "btree:a").replace(",", "; ").lower()
    assert "[" in respelled or "]" in respelled or shape(found["index_query"]) == respelled


def test_a_filter_that_lance_refuses_is_a_planning_error(modern):
    with pytest.raises(PlanningError, match="cannot plan the scan") as raised:
        access(modern, "a = 'one'")
    assert ".rs:" not in str(raised.value)


def test_the_shared_modules_import_neither_lance_nor_sqlglot():
    code = "import sys, gqt_engines.lance.access; print({'lance', 'sqlglot'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
