import json
from dataclasses import replace
from pathlib import Path

import pytest

from gqt import Fact, GqtError, Location, Plan, Source
from gqt.claims import CannotJudge, Evidence, Refuted, parse_claim, suggested_claims
from gqt.claims._forms import FORMS
from gqt.engine import Index, Table
from gqt.observation import Observation


def node(kind, *inputs, **fields):
    return {"node": kind, **fields, "inputs": list(inputs)}


def reads(*names):
    pairs = (name.split(".") for name in names)
    return {"kind": "gq", "reads": [{"binding": b, "property": p} for b, p in pairs], "text": "x"}


def typed(op, kind, *args):
    return {"op": op, "gq": "$b.year", "type": kind, "args": list(args)}


SEARCH = {"kind": "search", "index": "by_year", "column": "year", "family": "btree"}
MAX = {
    "func": "max",
    "input": "I32",
    "accumulator": "extremum",
    "overflow": "error",
    "result": "I32?",
}
BOOK = node(
    "Scan",
    table="node:Book",
    binding="b",
    access="index_probe",
    index=["by_year"],
    index_query={"kind": "not", "input": SEARCH},
    covering=True,
    projection=["isbn", "year"],
    filter=reads("b.year") | {"text": "$b.year > 1990"},
    typed_filter=[typed("cast", "F64", typed("property", "I32"))],
    ranked={"kind": "nearest", "fetch": 5, "nprobes": None},
)
AUTHOR = node(
    "Scan",
    table="node:Author",
    binding="a",
    access="sequential",
    projection=None,
    filter=None,
    runtime_filter={"column": "bio"},
)
EDGES = {"kind": "named", "members": [{"edge_type": "Wrote", "direction": "in"}]}
EXPAND = node("Expand", BOOK, id=1, src="b", dst="a", edges=EDGES, mode="indexed_scan")
BLOCK = node(
    "AntiJoin",
    node(
        "Filter",
        node("HashJoin", EXPAND, AUTHOR, id=2, binding="a"),
        conjuncts=[reads("a.bio", "b.year")],
    ),
    node("ContainsJoin", node("OuterReference"), haystack="$x.text", needle="$y.name"),
    node("CrossJoin", node("OuterReference"), filters=["$x.text contains $z.name"]),
    node("RankFuse", node("OuterReference"), row_tiebreak=["$a.@id"]),
    node("Fuse", node("OuterReference"), target="b", arms=["bm25", "nearest"], partition=None),
    node(
        "HydrateColumns", node("OuterReference"), bindings=[{"binding": "b", "columns": ["blurb"]}]
    ),
    outer_var="a",
    aggregate={"gq": "max($b.year)", **MAX},
)
ROOT = node(
    "Sort",
    node(
        "Aggregate", BLOCK, columns=["newest: I32?"], aggregates=[None, {"column": "newest", **MAX}]
    ),
    tiebreak=["$a.@id", "$w.@type"],
)
FACTS = [
    {"name": "by_year", "column": "year", "coverage": {"covered": 1, "total": 2}},
    {"name": "old", "column": "isbn", "coverage": None},
]
PIPELINE = {
    "id": 1,
    "source": {"node": "Scan"},
    "operators": [{"name": "Filter"}],
    "sink": {"name": "Sort"},
}
PLAN = Plan(
    {
        "physical_plan": ROOT,
        "passes": ["key_to_id"],
        "statistics": [{"statistic": "index_facts(node:Book)", "value": json.dumps(FACTS)}],
        "memo": {"groups": 3, "candidates": 5, "plans": 4, "complete": True},
        "pipelines": [PIPELINE | {"depends_on": [0]}],
        "validation": {"scope": "exact_subset"},
    },
    frozenset(Fact),
    ran={1: "csr", 2: "hash_join"},
    counters={"io bytes": 100, "planning io requests": 2, "rows scanned": 7},
)
CATALOG = {
    "node:Book": Table(["isbn", "year", "blurb"], [Index("by_year", ["year"])]),
    "node:Author": Table(["bio", "born"], [Index("by_born", ["born"])], advice="it is tiny"),
    "node:Shelf": Table(["room"]),
}
EVIDENCE = Evidence(PLAN, "match { $b: Book $a wrote $b $b.isbn }", lambda: CATALOG)


def claim(text):
    return parse_claim(Source(text, Location(Path("a.gqt"), 3)))


# A claim that holds of the plan above, and the same claim with one part made false.
PAIRS = [
    ("scan Book as $b: access index_probe year", "year", "isbn"),
    ("scan Book as b : access index_probe year btree", "btree", "bitmap"),
    ("scan Book: access index_probe year using by_year", "by_year", "other"),
    ("scan Author: access sequential", "Author", "Book"),
    ("scan Author as $a: access sequential", "$a", "$b"),
    ("scan Author: not access index_probe", "Author", "Book"),
    ("scan Author: not access index_walk", "Author", "Shelf"),
    ("scan Author as $a: access hash_join", "Author as $a", "Book"),
    ("scan Book: covering", "Book", "Author"),
    ("scan Book: columns [year, isbn]", ", isbn", ""),
    ("scan Book: not columns [blurb]", "blurb", "year"),
    ("scan Book: not columns [blurb]", "blurb", "blurp"),
    ("scan Book: not columns [blurb]", "Book: not columns [blurb]", "Author: not columns [born]"),
    ("scan Book: filter reads [b.year]", "year", "isbn"),
    ("scan Author: no filter", "Author", "Book"),
    ("scan Author: runtime filter bio", "bio", "born"),
    ("scan Book: no runtime filter", "Book", "Author"),
    ("scan Book: ranked nearest fetch 5 nprobes 0", "nprobes 0", "nprobes 20"),
    ("scan Book: ranked nearest", "nearest", "bm25"),
    ("no scan Shelf as $b", "Shelf", "Book"),
    ("no scan Shelf", "Shelf", "Shelv"),
    ("no scan Shelf as $b", "$b", "$typo"),
    ("no full scan except a", " except a", ""),
    ("no full scan except Author, Shelf", "Shelf", "Shelv"),
    ("filter reads [b.year, a.bio]", ", a.bio", ""),
    ("join b a: hash", "hash", "merge"),
    ("join Book Author: hash", "Author", "Shelf"),
    ("join order [b, a]", "b, a", "a, b"),
    ("expand $b Wrote $a: mode indexed_scan", "Wrote", "wrote"),
    ("expand $b $a: mode indexed_scan", "$b $a", "$a $b"),
    ("expand $b $a: mode indexed_scan ran csr", "ran csr", "ran indexed_scan"),
    ("expand $b $a: selection named [Wrote in]", " in]", " out]"),
    ("hash join $a ran hash_join", "ran hash_join", "ran id_lookup"),
    ("hash join $a", "$a", "$b"),
    ("anti join $a: correlated", "correlated", "key_set"),
    ("contains join $x.text contains $y.name", "$y", "$z"),
    ("cross join $x.text contains $z.name", "$z", "$y"),
    ("sort tiebreak [$a, $w.@type]", "$a, $w.@type", "$w.@type, $a"),
    ("sort tiebreak [$a.@id, $w.@type]", "tiebreak [$a.@id, $w.@type]", "no tiebreak"),
    ("rank fuse row tiebreak [$a]", "row tiebreak [$a]", "no row tiebreak"),
    ("fuse $b: arms [bm25, nearest]", "]", "] per outer row"),
    ("hydrate $b: columns [blurb]", "blurb", "year"),
    ("pass key_to_id", "pass", "not pass"),
    ("not pass expand_mode", "not pass", "pass"),
    ("result columns [newest: I32?]", "?", ""),
    ("aggregate newest: max(I32) extremum error -> I32?", "(I32", "(distinct I32"),
    ("block aggregate max($b.year): max(I32) extremum error -> I32?", "year", "isbn"),
    ("type $b.year: I32", "I32", "F64"),
    ("cast $b.year: I32 -> F64", "F64", "I64"),
    ("no cast $b.isbn", "isbn", "year"),
    ("no cast $b.isbn", "isbn", "isnb"),
    ("validation scope exact_subset", "exact_subset", "invariants_only"),
    ("pipeline 1: Scan -> Filter => Sort after 0", " after 0", ""),
    ("index by_year on Book: coverage partial", "partial", "full"),
    ("index by_year on Book: coverage 1 of 2", "1 of", "2 of"),
    ("index by_year on Book: coverage partial", "by_year", "by_yaer"),
    ("io bytes <= 100", "100", "99"),
    ("planning io requests <= 2", "2", "1"),
    ("rows scanned <= 7", "7", "6"),
    ("memo plans 4", "plans", "groups"),
    ("at $.memo.complete == true", "true", "1"),
    ("at $..inputs[?@.binding == 'b' && @.table].access != \"sequential\"", "'b'", "'a'"),
    ("at $.memo.plans <= 4", "<= 4", ">= 5"),
    ("at $.memo.plans != 9", "plans", "plnas"),
    ("at $.memo exists", "exists", "absent"),
    ("at $.memo.error absent", "memo", "meno"),
]


@pytest.mark.parametrize(("text", "old", "new"), PAIRS)
def test_a_claim_holds_and_its_false_twin_is_refuted(text, old, new):
    assert claim(text).judge(EVIDENCE) is None
    assert isinstance(claim(text.replace(old, new)).judge(EVIDENCE), Refuted)


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.example)
def test_no_claim_holds_on_an_engine_that_shows_nothing(form):
    bare = Evidence(Plan({"physical_plan": node("Native")}))
    parsed = claim(form.example)
    assert parsed.form is form
    assert parsed.judge(bare) is not None


@pytest.mark.parametrize(
    ("text", "scan"),
    [
        ("no full scan", {"table": "t"}),
        ("scan t: not access sequential", {"table": "t"}),
        ("scan t: not access sequential", {"table": None, "access": "index_probe"}),
        ("scan t as x: access sequential", {"table": "t", "access": "sequential"}),
        ("scan t: no filter", {"table": "t"}),
        ("no scan t", {"table": None, "binding": "x"}),
    ],
)
def test_what_a_scan_does_not_say_cannot_be_judged(text, scan):
    plan = Plan({"physical_plan": node("Scan", **scan)}, frozenset(Fact))
    assert isinstance(claim(text).judge(Evidence(plan, "FROM t x")), CannotJudge)


def test_unknown_coverage_an_uncounted_counter_and_an_unfinished_count_cannot_be_judged():
    memo = {"groups": 1, "candidates": 1, "plans": 4, "complete": False}
    evidence = replace(EVIDENCE, plan=replace(PLAN, document=PLAN.document | {"memo": memo}))
    for text in ("index old on Book: coverage none", "io requests <= 9", "memo plans 4"):
        assert isinstance(claim(text).judge(evidence), CannotJudge)


def test_an_adjacency_of_every_edge_is_a_full_scan():
    plan = Plan({"physical_plan": EXPAND | {"mode": "csr"}}, frozenset(Fact))
    assert "reads every edge" in claim("no full scan").judge(Evidence(plan)).found
    assert claim("no full scan except Wrote").judge(Evidence(plan)) is None


def test_a_table_joined_to_a_join_comes_after_it_on_either_side():
    a, b, c = (node("Scan", table=name, binding=name) for name in "abc")
    plan = Plan({"physical_plan": node("HashJoin", c, node("MergeJoin", a, b))}, frozenset(Fact))
    for text in ("join order [a, b, c]", "join a b: merge", "join a c: hash", "no sort"):
        assert claim(text).judge(Evidence(plan)) is None


def test_a_failed_probe_says_why():
    def notes(column):
        return claim(f"scan Author: access index_probe {column}").judge(EVIDENCE).notes

    assert notes("bio") == ["Author has no index on bio (it has: by_born)"]
    assert notes("born") == [
        "Author has by_born on born, but this plan does not use it as claimed",
        "it is tiny",
    ]
    assert notes("bron") == ["did you mean `born`?"]


def test_a_path_that_was_found_is_spelled_as_people_write_one():
    refuted = claim('at $.physical_plan.inputs[*].node == "Scan"').judge(EVIDENCE)
    assert '$.physical_plan.inputs[0].node is "Aggregate"' in str(refuted)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("scan t as p access sequential", "`scan t as p: access sequential`"),
        ("scan t: acess sequential", "`scan t: access sequential`"),
        ("scan t: access index_prob a", "`scan t: access index_probe a`"),
        ("scan t access index_prob a", "`scan t: access index_probe a`"),
        ("scan t: access index_probe", "index_probe customer_id`"),
        ("not pass key_to_idd", "`not pass key_to_id`"),
        ("no sort # why", "a line of its own"),
        ("io bytes >= 5", "`io bytes <= 100000`"),
        ("at memo exists", "not a JSONPath"),
        ("at $.a == Scan", "not JSON"),
        ("at $.a < 3", "at $.a.b == 1"),
    ],
)
def test_a_misspelt_claim_gets_the_nearest_spelling(text, says):
    with pytest.raises(GqtError) as caught:
        claim(text)
    assert str(caught.value).startswith("a.gqt:3: ")
    assert says in str(caught.value)


def test_suggested_claims_are_true():
    seen = Observation([EVIDENCE.query], PLAN, catalog=EVIDENCE.catalog)
    suggested = suggested_claims([seen])
    assert "scan Book: access index_probe year" in suggested
    assert "no sort" not in suggested
    assert all(claim(text).judge(EVIDENCE) is None for text in suggested)
