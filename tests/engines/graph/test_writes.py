"""Ids, the schema's rules, loads and setup."""

import pytest

from gqt import GqtError, Record, Source, StatementError
from gqt_engines.graph.storage import store
from support.graphs import AT, edge, node

RULES = """
node A {
    k: String @key  email: String? @unique  n: I32?  code: String?  kind: enum(x, y)?
    @range(n, 0..9)  @check(code, "^[a-z]+$")
}
edge Has: A -> A @card(1..2)
edge Pair: A -> A { @unique(@src, @dst) }
"""
NEW = 'insert A { k: "new" } insert Has { from: "new", to: "a" }'
EVERYTHING = "match { $a: A } return { $a } order { $a.k }"


@pytest.fixture
def ruled(make_graph):
    nodes = [node("A", k="a", email="e"), node("A", k="b"), node("A", k="c")]
    return make_graph(RULES, [*nodes, edge("Has", "a", "b"), edge("Pair", "a", "b")])


@pytest.mark.parametrize(
    ("write", "message"),
    [
        ('insert A { k: "d", email: "e" }', "@unique violation on A.email"),
        ('update A set { email: "z" } where k != "a"', "@unique violation on A.email"),
        ('insert Pair { from: "a", to: "b" }', "@unique violation on Pair"),
        ('update A set { n: 10 } where k = "a"', "@range violation on A.n"),
        ('update A set { code: "A" } where k = "a"', "@check violation on A.code"),
        ('update A set { kind: $s } where k = "a"', "invalid enum value 'z'"),
        ('insert Has { from: "a", to: "x" }', "'x' not found in A"),
        ('insert Has { from: "a", to: "a" } insert Has { from: "a", to: "c" }', "@card violation"),
    ],
)
def test_a_write_that_breaks_a_rule_changes_nothing(ruled, write, message):
    before = ruled.rows(EVERYTHING)
    with pytest.raises(StatementError, match=message) as raised:
        ruled.write(f"{NEW}\n{write}", "$s: String", s="z")
    assert raised.value.line == 2
    ruled.session.restart()
    assert ruled.rows(EVERYTHING) == before


@pytest.mark.parametrize(
    ("write", "source"),
    [
        ('insert A { k: "d" }', "d"),
        ('insert A { k: "b" }', "b"),
        ('update A set { n: 1 } where k = "c"', "c"),
    ],
)
def test_a_node_that_is_written_needs_its_fewest_edges(ruled, write, source):
    with pytest.raises(
        StatementError, match=rf"Has: source '{source}' has 0 edges \(min 1\)"
    ) as raised:
        ruled.write(f"{NEW}\n{write}")
    assert raised.value.line == 2
    assert ruled.write('update A set { n: 1 } where k = "a"') == (1, 0)
    assert ruled.write('update A set { n: 1 } where k = "nobody"') == (0, 0)


def test_a_loaded_node_needs_its_fewest_edges(ruled):
    with pytest.raises(GqtError, match="source 'd' has 0 edges"):
        ruled.session.load([[node("A", k="d")]], "insert")
    ruled.session.load([[node("A", k="d"), edge("Has", "d", "a")]], "insert")
    assert ruled.column("match { $a: A } return { $a.k }") == ["a", "b", "c", "d"]


def test_a_delete_may_not_leave_too_few_edges(ruled):
    with pytest.raises(StatementError, match="@card violation on edge Has"):
        ruled.write('delete A where k = "b"')
    assert ruled.write('delete Pair where from = "a"  delete A where @id in ["a", "b"]') == (2, 2)


def test_rules_are_checked_on_the_final_state(ruled):
    swap = 'update A set { email: "e" } where k = "b"  update A set { email: "f" } where k = "a"'
    edges = 'insert Has { from: "d", to: "a" } insert Has { from: "b", to: "a" }'
    assert ruled.write(f'{edges} insert A {{ k: "d" }} {swap}') == (3, 2)
    assert ruled.rows('match { $a: A { email: "e" } } return { $a.k }') == [("b",)]


def test_a_write_that_stops_between_two_tables_is_never_seen(ruled, monkeypatch):
    real = store._write

    def fail_on_edges(dataset, removed, added):
        if "__src" in dataset.schema.names:
            raise OSError("No space left on device")
        return real(dataset, removed, added)

    with monkeypatch.context() as patch:
        patch.setattr(store, "_write", fail_on_edges)
        with pytest.raises(GqtError, match="No space left"):
            ruled.write('insert A { k: "lost" } insert Has { from: "lost", to: "a" }')
    ruled.write('insert A { k: "kept" } insert Has { from: "kept", to: "a" }')
    assert ruled.column("match { $a: A } return { $a.k }") == ["a", "b", "c", "kept"]


@pytest.mark.parametrize(
    ("members", "data", "expected"),
    [
        ("k: I64 @key", {"k": -7}, "-7"),
        ("k: Bool @key", {"k": True}, "true"),
        ("k: F32 @key", {"k": 0.1}, "0.1"),
        ("k: F64 @key", {"k": -0.0}, "0"),
        ("k: F64 @key", {"k": 1e22}, "10000000000000000000000"),
        ("k: F64 @key", {"k": 1e-7}, "0.0000001"),
        ("k: Date @key", {"k": "1970-01-03"}, "2"),
        ("k: DateTime @key", {"k": "1970-01-01T00:00:01"}, "1000"),
        ("slot: U32  room: String  @key(slot, room)", {"slot": 7, "room": "é"}, '["é","7"]'),
        ("k: I32", {"k": 5}, "00000000000000000000000001"),
    ],
)
def test_an_id_follows_from_the_key(make_graph, members, data, expected):
    graph = make_graph(f"node N {{ {members} }}", [node("N", **data)])
    assert graph.rows("match { $n: N } return { $n.@id }") == [(expected,)]


def test_an_insert_replaces_a_keyed_row_and_repeats_an_unkeyed_one(make_graph):
    schema = (
        "node N { k: I32 @key }  edge Free: N -> N  edge One: N -> N { w: I32 @key(@src, @dst) }"
    )
    graph = make_graph(schema, [node("N", k=1)])
    for w in (1, 2):
        graph.write(
            f'insert Free {{ from: "1", to: "1" }} insert One {{ from: "1", to: "1", w: {w} }}'
        )
        graph.session.restart()
    assert len(set(graph.column("match { $n: N  $n $e:free $_ } return { $e.@id }"))) == 2
    assert graph.rows("match { $n: N  $n $e:one $_ } return { $e.@id, $e.w }") == [('["1","1"]', 2)]


def test_load_modes(people):
    def load(mode, *batches):
        people.session.load(batches, mode)
        return sorted(people.rows("match { $c: City } return { $c.code, $c.size }"))

    oslo, rome, bern = (node("City", code=code, size=1) for code in ("oslo", "rome", "bern"))
    with pytest.raises(StatementError, match="the id 'oslo' already exists"):
        load("insert", [bern], [oslo])
    newer = node("City", code="oslo", size=2)
    assert load("upsert", [oslo, newer]) == [("bern", 1), ("oslo", 2), ("rome", 28)]
    with pytest.raises(StatementError, match="'rome' not found in City"):
        load("replace", [oslo])
    assert load("replace", [oslo, rome], [node("City", code="wien", size=1)]) == [
        ("oslo", 1),
        ("rome", 1),
        ("wien", 1),
    ]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (Record("B", {}, AT.down(4)), "unknown node type 'B'"),
        (Record("A", {}, AT.down(4)), "non-nullable property `A.k`"),
        (Record("A", {"k": "x", "emial": "e"}, AT.down(4)), "did you mean `email`?"),
        (Record("A", {"k": "a"}, AT.down(4)), "the id 'a' already exists"),
        (Record("A", {"k": "x"}, AT.down(4), id="y"), "does not match its @key"),
        (Record("A", {"k": "x", "n": 2**31}, AT.down(4)), "exceeds Int32 range"),
        (Record("Has", {}, AT.down(4), ends=("a", "x")), "dst 'x' not found in A"),
    ],
)
def test_a_wrong_seed_row_is_placed(make_graph, record, message):
    with pytest.raises(GqtError) as raised:
        make_graph(RULES, [node("A", k="a"), record, node("A", k="z")])
    assert message in str(raised.value)
    assert raised.value.at.line == 5


@pytest.mark.parametrize("data", [{"k": "", "n": 1}, {"k": "a"}])
def test_the_legacy_format_refuses_what_it_would_lose(make_graph, data):
    with pytest.raises(GqtError, match="legacy format cannot store"):
        make_graph(RULES, [node("A", **data)], settings={"file_format": "legacy"})


def test_data_files_hold_edges_and_ids(make_graph, tmp_path):
    files = {"N": tmp_path / "N.csv", "E": tmp_path / "E.jsonl"}
    files["N"].write_text("@id,at\nn1,2020-01-02T04:04:05+01:00\nn2,2020-01-02 00:00\n")
    files["E"].write_text('{"from": "n1", "to": "n1", "w": 3}\n')
    graph = make_graph("node N { at: DateTime }  edge E: N -> N { w: I32 }", files=files)
    found = graph.rows("match { $n: N  $n $e:e $m } return { $m.at, $e.w }")
    assert found == [("2020-01-02T03:04:05", 3)]


def test_setup_mixes_writes_and_index_statements(make_people):
    script = """// Zed's not indexed; yet
        query add() { insert City { code: "a;}", size: 1 } }
        -- now he is
        ALTER TABLE City OPTIMIZE INDEX __id_idx;
        ALTER TABLE City CREATE INDEX by_size USING bitmap (size)
    """
    people = make_people(setup=[Source(script, AT)])
    result = people.run("match { $c: City { size: 1 } } return { $c.code }")
    assert result.rows == [("a;}",)]
    covered = {f["name"]: f["coverage"]["covered"] for f in result.plan.index_facts()["node:City"]}
    assert covered == {"__id_idx": 2, "by_size": 2, "code_idx": 1}
    with pytest.raises(GqtError, match="no index `nope`") as raised:
        make_people(setup=[Source(f"{script};\nALTER TABLE City DROP INDEX nope", AT)])
    assert raised.value.at.line == 7
