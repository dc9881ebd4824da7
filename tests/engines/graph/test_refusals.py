"""Each mistake has its code and its words, which `expect error:` lines quote."""

import pytest

from gqt import GqtError, Statement, StatementError, Unsupported
from gqt_engines.graph import GraphEngine
from support.graphs import Graph, scan_of

SCHEMA = """
node Author { handle: String @key  born: I32?  true: Bool? }
node Book {
    isbn: String @key  title: String  year: I32?  format: enum(paper, audio)?
    tags: [String]?  cover: Blob?  topic: Vector(2)?
}
edge Wrote: Author -> Book { share: F64?  note: String? }
edge Cites: Book -> Book
"""
PARAMS = "$s: String?, $n: I64?, $list: [String]?"

MATCHES = [
    ("$x: Nope", "T1: unknown node type `Nope`"),
    ("$x: Book { id: 1 }", "T2: type `Book` has no property `id`; the system identity"),
    ('$x: Author { born: "x" }', "T3: property `born` has type I32? but got String"),
    ('$x: Book { format: "ink" }', "T3: property `format` expects one of [audio, paper]"),
    ("$x: Book { year: $y }", "T3: variable `$y` must be a declared query parameter"),
    ("$b likes $x", "T4: unknown edge type `likes`"),
    ("$list contains $s", "T4: unknown edge type `contains`"),
    ("$a: Author  $a cites $x", "T5: variable `$a` has type `Author`, which is not an endpoint"),
    ("$c: Book  $b wrote $c", "T5: variable `$c` has type `Book` but edge `Wrote` expects"),
    ("$a wrote{1,2} $b", "T5: multi-hop"),
    ("$b * $x", "T5: wildcard"),
    ("$x.year = 1  $x: Book", "T6: variable `$x` is not bound"),
    ("not { $b cites $x }  $x.year = 1", "T6: variable `$x` is not bound"),
    ('$b.@src = "x"', "T6: type `Book` has no meta-field `@src`"),
    ("$a $e:(wrote | cites) $b  $e.share > 1", "T5"),
    ('$b.year = "x"', "T7: cannot compare I32? with String"),
    ("$b.format = 1", "T7: cannot compare enum(audio, paper)? with I64"),
    ("$x: Book { year: $s }", "T7: cannot assign/compare String? with I32?"),
    ("$b.tags contains 1", "T7: cannot test membership of I64 in [String]?"),
    ("$b.year in $n", "T7: `in` needs a list on the right"),
    ('$b.tags = ["a"]', "T7: list comparisons in filters are not supported"),
    ("count($b) > 1", "T7: filter comparisons require scalar operands"),
    ("not { $x: Book }", "T9: negation block must reference at least one outer-bound variable"),
    ("$b cites{0,1} $x", "T15: traversal min hop bound must be >= 1"),
    ("$b cites{3,2} $x", "max must be >= min"),
    ("$b cites{1,} $x", "T15: unbounded traversal is disabled"),
    ('search($b.year, "x")', "T19: search field must be String"),
    ("match_text($b.title, 1)", "T20: match_text query must be String"),
    ("$b <wrote> $x", "T22: undirected traversal `<Wrote>` requires a same-endpoint-type edge"),
    ("$b $e:cites{1,2} $x", "T23: edge binding `$e` cannot be combined with traversal bounds"),
    ("$b $e:cites $x  $e is null", "T23: edge binding `$e` cannot be used bare"),
    ("$b $b:cites $x", "T23: `$b` is already bound; an edge binding needs a fresh name"),
    ('$a $e:wrote $b  search($e.note, "x")', "T23: search cannot target edge"),
    ("$b.cover is null", "T24: Blob `$b.cover` is not available as a .gq read value"),
    ('not search($b.title, "x")', "T38: search predicates require a standalone call"),
    ("count { $x: Book } > 1", "T39: count block must reference"),
    ("count { $b cites $x } > $b.year", "T40: count over a block compares with a literal, now()"),
    ("$b.year", "T41: a filter must be Boolean, got I32?"),
    ("$b.year or true", "T41: `or` needs Bool operands, got I32? and Bool"),
    ("true and $b.title", "T41: `and` needs Bool operands, got Bool and String"),
    ("true or $b.year = 1 or $b.title", "T41: `or` needs Bool operands, got Bool? and String"),
    ("not $b.year", "T41: `not` needs a Bool operand"),
    ("$x: Book { year: $b.year }", "T45"),
    ("$__x: Book", "T49: variable name `$__x` is reserved"),
    ("$b: Author", "T50: variable `$b` already bound to type `Book`"),
    ("$b.year in [[1]]", "T52: nested list literals are not supported"),
    ('$b.year in [1, "a"]', "T53: list literal elements must share a compatible scalar type"),
    ("$x cites $y", "neither end of this traversal is bound"),
    ('$b.title = "\\q"', "parse error: unsupported escape sequence"),
    ("$b.year = -1", "parse error: Q001: unexpected `-`"),
    ("$b.year = 1 = 1", "parse error: Q001: unexpected `=`"),
    ("$b.year = null", "parse error: Q001: unexpected `null`"),
    ("$x: Book { }", "parse error: Q001: unexpected `}`"),
    ("not " * 5000 + "true", "nested more than 64 levels deep"),
    (" or ".join(f"$b.year = {n}" for n in range(1500)), "join more than 1000 tests"),
    ("$b cites $_ " * 60, "more than 48 bindings, traversals and blocks"),
    ("not { $b cites $_ " * 2000 + "}" * 2000, "more than 48 bindings, traversals and blocks"),
]
NEAREST = "nearest($b.topic, [1.0, 0.0])"
TAILS = [
    ("return { sum($b.title) }", "T8: sum requires numeric type"),
    ("return { max($b.tags) }", "T8: max requires a numeric, String, Bool, Date, or DateTime"),
    ("return { 1, count($b) }", "T9: non-aggregate expressions in an aggregate query"),
    ("return { $b } order { nearest($b.year, [1.0]) } limit 1", "T15: nearest requires a Vector"),
    ("return { $b } order { nearest($b.topic, [1.0]) } limit 1", "vector dimension mismatch"),
    (f"return {{ $b }} order {{ {NEAREST} }}", "T17: nearest ordering requires a limit clause"),
    (f"return {{ $b.year as y }} order {{ {NEAREST}, y }} limit 1", "T18: alias-based ordering"),
    (f"return {{ $b }} order {{ rrf({NEAREST}, {NEAREST}) }}", "T21: rrf ordering requires"),
    (f"return {{ $b }} order {{ rrf({NEAREST}, {NEAREST}, 0) }} limit 1", "T21: rrf k must be"),
    ("return { $b, count($b) }", "T25: result column `b` is produced by more than one"),
    (f"return {{ max({NEAREST}) }}", "T32: `nearest` under `max` in `return`"),
    (f"return {{ {NEAREST} }}", "T33: `nearest` in `return` must repeat the retrieval"),
    ('return { search($b.title, "x") as s }', "T35: `search` cannot be projected in `return`"),
    ("return { $b.year as y, y as z }", "T36"),
    (f"return {{ rrf({NEAREST}, {NEAREST}) as r }}", "T37"),
    ("return { $b.title } order { max($b.year) }", "T42: order key `max($b.year)` does not appear"),
    ("return { count($b) } order { $b.year }", "T42"),
    ("return { $b.year > 1 }", "T43: a comparison in return needs an alias"),
    ("retrun { $b }", "did you mean `return`?"),
]
WRITES = [
    ("insert Nope { a: 1 }", "T10: unknown node/edge type `Nope`"),
    ("delete Book where nope = 1", "T11: type `Book` has no property `nope`"),
    ('insert Book { isbn: "1" }', "T12: insert for `Book` must provide non-nullable property"),
    ('insert Cites { from: "1" }', "T12: insert for `Cites` must provide required endpoint `to`"),
    ('insert Author { handle: "a", handle: "b" }', "T13: duplicate assignment for property"),
    ("delete Book where $b.year = 1", "T14"),
    ('delete Book where year = "x"', "T3: property `year` has type I32? but got String"),
    ('update Wrote set { share: 1 } where from = "a"', "T16: update mutation for edge type"),
    ('delete Book where search(title, "x")', "T44: `search` cannot appear in a mutation where"),
    ("update Book set { year: year } where true", "T45: `year` cannot appear in an assignment"),
    ("delete Author where true", "T46: `true` is a Boolean literal here"),
    ('update Book set { isbn: "2" } where true', "cannot update @key property"),
    ('insert Author { handle: "a" } delete Book where true', "mixes inserts/updates and deletes"),
    ("insert Author { handle: $s }", "cannot assign null to non-nullable property"),
    ('insert Author { handle: "a", born: 3000000000 }', "exceeds Int32 range"),
]
SCHEMAS = [
    ("node A { n: I32 }\nnode A { n: I32 }", 2, "duplicate node type `A`"),
    ("node A { n: I32 }\nedge Ab: A -> A\nedge AB: A -> A", 3, "duplicate edge type `AB`"),
    ("edge E: A -> A", 1, "unknown node type `A`"),
    ("node A {\n _n: I32 }", 2, "`_n` is reserved"),
    ("node A { n: I32? @key }", 1, "requires a non-nullable scalar"),
    ("node A { n: I32 @key  m: I32 @key }", 1, "more than one @key"),
    ("node A { n: I32\n @range(m, 1..) }", 2, "unknown property `m`"),
    ("node A { n: enum(a, a) }", 1, "duplicate values"),
    ("interface I { n: I32 }\nnode A implements I { n: I64 }", 2, "`I` declares it I32"),
    ("node A { n: I32 }\nedge E: A -> A { w: I32 @key }", 2, "must hold @src and @dst"),
    ("node A {\n n: I32, }", 2, "unexpected `,`; expected `?`"),
]


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    return Graph(tmp_path_factory.mktemp("books"), SCHEMA)


def refusal(action, *args, **params):
    with pytest.raises(StatementError) as raised:
        action(*args, **params)
    return str(raised.value)


@pytest.mark.parametrize(("clauses", "message"), MATCHES, ids=lambda text: text[:30])
def test_a_wrong_clause(books, clauses, message):
    assert message in refusal(books.run, f"match {{ $b: Book {clauses} }} return {{ $b }}", PARAMS)


@pytest.mark.parametrize(("tail", "message"), TAILS)
def test_a_wrong_return_or_order(books, tail, message):
    assert message in refusal(books.run, f"match {{ $b: Book }} {tail}")


@pytest.mark.parametrize(("body", "message"), WRITES)
def test_a_wrong_write(books, body, message):
    assert message in refusal(books.write, body, PARAMS)


@pytest.mark.parametrize(
    ("declared", "value", "message"),
    [
        ("String", 1, "expected string"),
        ("String", None, "null is not accepted for non-nullable parameter"),
        ("I64", 3.0, "expected integer"),
        ("I64", True, "expected integer"),
        ("U32", -1, "expected unsigned integer"),
        ("F64", "1", "expected float"),
        ("Bool", 1, "expected boolean"),
        ("Date", 1, "expected date string"),
        ("DateTime", "2020-01-01T00:00:00.0001", "invalid DateTime literal"),
        ("[I32]", 1, "expected array for"),
        ("[I32]", [None], "null is not accepted"),
        ("Vector(3)", [1], "expected 3 values for"),
    ],
)
def test_a_wrong_parameter(books, declared, value, message):
    found = refusal(books.run, "match { $b: Book } return { $b }", f"$k: {declared}", k=value)
    assert f"param 'k': {message}" in found


@pytest.mark.parametrize(("schema", "line", "message"), SCHEMAS)
def test_a_wrong_schema(make_graph, schema, line, message):
    with pytest.raises(GqtError) as raised:
        make_graph(schema)
    assert message in raised.value.cause
    assert raised.value.at.line == line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("set nope = 1; show all;", "unknown setting `nope`"),
        ("set engine = v3; show all;", "unknown value `v3` for setting"),
        ('set ann_nprobes = "x"; show all;', "takes an integer"),
        ("set rrf_plan = auto; show all;", "process setting"),
        ("set engine = v2;", "carries no statement"),
        ("query q { match { $b: Book } return { $b } }", "Q002"),
        ("explain query q() { match { $b: Book } return { $b } }", "`explain` is not a step"),
        ("query q() { delete Book where year = 1 }", "put it under `--- mutate`"),
        ("ALTER TABLE Book OPTIMIZE INDEX", "a query must not"),
        ("SHOW INDEXES FROM Bok", "did you mean `Book`?"),
    ],
)
def test_a_wrong_statement(books, text, message):
    assert message in refusal(books.session.run, Statement(text))


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        ("branch list", "branches"),
        ("query q() { match { from nearest({ match { $b: Book } }) } }", "`from nearest"),
        ("query q() { match { $b: Book\n from bm25({ match { $c: Book } }) } }", "`from bm25"),
        ("query q() { let $x = { match { $b: Book } return { $b } } }", "`let`"),
        ("query q() { match { $b: Book  let $x = { match { $c: Book } } } }", "`let`"),
        ("query q() { match { $b: Book  let $x = 1 } return { $x } }", "`let`"),
        ("query q() { match { $b: Book } let $x = { } return { $b } }", "`let`"),
        ("query q() { match { $b: Book | Author } return { $b } }", "several types"),
        ("query q() { match { $b: Book  optional { $b cites $c } } }", "`optional`"),
        ("gq 3; query q() { match { $b: Book } return { $b } }", "`gq 3;`"),
        ("set query_memory_bytes = 1024; show all;", "`query_memory_bytes`"),
        ("show query_memory_bytes;", "`query_memory_bytes`"),
        ("query q() { match { $b: Book } where $b.year = 1 return { $b } }", "GQ 3"),
        ("query q() { match { $b: Book, $c: Book } return { $b } }", "GQ 3"),
    ],
)
def test_what_is_left_out_is_named(books, text, feature):
    with pytest.raises(Unsupported, match=feature):
        books.session.run(Statement(text))


@pytest.mark.parametrize(
    ("member", "feature"),
    [
        ('t: String @index(fulltext, analyzer = "english_v1")', "analyzer"),
        ('v: Vector(2, distance = "cosine")', "distance"),
    ],
)
def test_what_is_left_out_of_schemas_is_named(make_graph, member, feature):
    with pytest.raises(Unsupported, match=feature):
        make_graph(f"node A {{ {member} }}")


def test_later_words_in_a_string_or_comment_are_only_text(books):
    assert (
        books.rows('match { $b: Book { title: "let $x = 1" } } /* union { $ */ return { $b }') == []
    )


def test_the_widest_filter_that_is_allowed_reaches_lance(people):
    wide = " or ".join(f"$p.age = {n}" for n in range(999))
    assert people.column(f"match {{ $p: Person {wide} }} return {{ $p.age }}") == [25, 31, 40]


@pytest.mark.parametrize(("levels", "pushed"), [(17, True), (18, False), (62, False)])
def test_a_filter_too_deep_for_lance_is_tested_in_memory(people, levels, pushed):
    deep = "$p.age = 25"
    for level in reversed(range(levels)):
        deep = f"$p.age {('< 0 or', '> 0 and')[level % 2]} ({deep})"
    result = people.run(f"match {{ $p: Person {deep} }} return {{ $p.name }}")
    assert result.rows == [("bob",)]
    assert bool(scan_of(result, "p")["filter"]) == pushed


def test_an_unknown_file_format_is_refused():
    with pytest.raises(GqtError, match="did you mean `legacy`"):
        GraphEngine({"file_format": "legacyy"})
