import hashlib
import struct
from pathlib import Path

import pytest

from gqt import GqtError
from gqt.case import parse_case
from gqt.text import decode, read_text
from support import shared

PATH = Path("a.gqt")
QUERY = "--- query\nSELECT 1\n"


def parse(text):
    return parse_case(text, PATH)


def test_every_public_case_parses():
    paths = sorted(shared("omnigraph-cases").glob("*/*.gqt"))
    assert len(paths) == 80
    for path in paths:
        assert parse_case(read_text(path), path).steps


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("# traversl: auto\n" + QUERY, 1, "did you mean `traversal`?"),
        ("# traversal auto\n" + QUERY, 1, "did you mean `# traversal: auto`?"),
        ("# traversal: crs\n" + QUERY, 1, "did you mean `csr`?"),
        ("SELECT 1\n" + QUERY, 1, "text before the first section"),
        ("", 1, "checks nothing"),
        (QUERY + "--- expct plan\nno sort\n", 3, "did you mean `expect`?"),
        (QUERY + "---expect plan\nno sort\n", 3, "did you mean `--- expect plan`"),
        (QUERY + "-- expect error: x\n", 3, "did you mean `--- expect error: x`"),
        (QUERY + "\u2014 expect plan\nno sort\n", 3, "did you mean `--- expect plan`"),
        (QUERY + "--- expect pln\nno sort\n", 3, "did you mean `plan`?"),
        (QUERY + "--- expect plan\n# only this\n", 3, "has no claim"),
        (QUERY + "--- expect plan engin: x\nno sort\n", 3, "did you mean `engine`?"),
        (QUERY + "--- expect plan\n\nno srot\n", 5, "did you mean `no sort`?"),
        (QUERY + "--- expect ordered\n", 3, "sets an order"),
        (QUERY + "--- expect unordered\n--- expect unordered\n", 4, "twice"),
        (QUERY + "--- expect error:\n", 3, "part of the message"),
        (QUERY + "--- expect error: x\n--- expect plan\nno sort\n", 4, "is to fail"),
        (QUERY + "--- expect error: x\nmore\n", 4, "takes no body"),
        (QUERY + "--- expect affected: rows=1\n", 3, "--- mutate"),
        (QUERY + "--- expect shape\na: i64\n", 4, "did you mean `I64`?"),
        (QUERY + "--- expect snapshot orderd\n", 3, "did you mean `ordered`?"),
        (QUERY + "--- schema\n", 3, "before the steps"),
        (QUERY + '--- params\n{"a": ${n}}\n', 4, "`${n}` cannot stand here"),
        ("--- mutate\nx\n--- expect affected: 1\n", 3, "rows=1"),
        ("--- query nme: a\nSELECT 1\n--- expect plan\nno sort\n", 1, "did you mean `name`?"),
        ("--- query\n\n", 1, "no statement"),
        ("--- expect ok\n", 1, "belongs to no step"),
        ("--- fixture ../x\n" + QUERY, 1, "not a fixture's name"),
        ("--- fixture a\n--- schema\n" + QUERY, 2, "already has `--- fixture`"),
        ("--- runner\n\nengin: sqlite\n" + QUERY, 3, "did you mean `engine`?"),
        ("--- runner\nengine: a\nengine: b\n" + QUERY, 3, "twice"),
        ("--- runner\nengines: []\n" + QUERY, 2, "empty"),
        ("--- runner\nsnapshot: no\n" + QUERY, 2, "true or false"),
        ("--- runner\nengine: &a x\n" + QUERY, 2, "anchors"),
        ("--- runner\nengine: [a\n" + QUERY, 4, "not valid YAML"),
        ("--- runner\nsnapshot: false\n" + QUERY + "--- expect snapshot\n", 5, "checks nothing"),
        ("--- loop $n 2 2\n" + QUERY + "--- endloop\n", 1, "from 1 to 10,000"),
        ("--- loop $n 0 99999999999\n" + QUERY + "--- endloop\n", 1, "from 1 to 10,000"),
        ("--- loop $n 0 2\n" + QUERY, 1, "not closed"),
        ("--- loop $n 0 2\n--- query\nSELECT ${n}\n--- endloop\n", 3, "cannot stand here"),
        (QUERY + "--- endloop\n", 3, "closes no loop"),
        ("--- seed generate: v2 seed: 1\ntables: []\n" + QUERY, 1, "generate: v1"),
        (
            "--- seed generate: v1 seed: 1\ntables:\n- name: t\n  rows: 1\n"
            "  columns: {a: {kind: ordnal}}\n" + QUERY,
            5,
            "did you mean `ordinal`?",
        ),
    ],
)
def test_one_mistake_gives_one_error_with_its_line(text, line, says):
    with pytest.raises(GqtError) as caught:
        parse(text)
    (error,) = caught.value.errors
    assert error.at.line == line
    assert says in str(error)


def test_every_mistake_of_a_file_is_listed():
    with pytest.raises(GqtError) as caught:
        parse("# isue: 1\n" + QUERY + "--- expect plan\nno srot\nscan t access sequential\n--- x\n")
    assert [error.at.line for error in caught.value.errors] == [1, 5, 6, 7]


def test_a_bom_and_crlf_change_nothing_and_a_lone_cr_stays():
    text = "--- query\nSELECT 'a\rb\u2028'\n--- expect plan\nno sort\n"
    saved = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()
    assert parse(decode(saved, PATH)).steps[0].body.text == "SELECT 'a\rb\u2028'"


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b"--- query\nSELECT '\xe9'\n", "a.gqt:2: the file is not UTF-8"),
        (QUERY.encode("utf-16"), "a.gqt:1: the file is not UTF-8"),
        (b"--- query\n<<<<<<< HEAD\nSELECT 1\n", "a.gqt:2: merge-conflict marker"),
    ],
)
def test_unreadable_bytes_name_their_cause(data, says):
    with pytest.raises(GqtError, match=says):
        decode(data, PATH)


def test_a_comment_before_the_next_step_is_not_part_of_the_query():
    case = parse("# Note: free text\n" + QUERY + "\n# about the next one\n" + QUERY)
    assert [step.body.text for step in case.steps] == ["SELECT 1", "SELECT 1"]


def test_keys_come_from_the_name_the_gq_name_or_the_text_then_loops_and_repeats():
    gq = '--- query\n// query old()\nquery by_key() { match { $p: P { a: "query x(" } } }\n'
    looped = '--- foreach $v a b\n--- query name: n\nx\n--- params\n{"v": "${v}"}\n--- endloop\n'
    step_runs = list(parse(gq + gq + looped + QUERY).step_runs())
    assert [step_run.key for step_run in step_runs][:4] == ["by_key", "by_key#2", "n[a]", "n[b]"]
    assert step_runs[3].params() == {"v": "b"}
    assert step_runs[4].key == next(parse("--- query\nSELECT\n  1").step_runs()).key


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        ("--- seam\nat: x\n--- mutate\nx\n--- expect ok\n", "`--- seam`"),
        ("--- concurrent\na x2: ${worker}\n--- expect\na: ok\n", "`--- concurrent`"),
        ("--- query branch: b\nx\n", "branches"),
        ("# writer: held\n" + QUERY, "`writer`"),
        ("--- runner\nenvironments:\n- target: omnigraph-server\n" + QUERY, "omnigraph-server"),
    ],
)
def test_what_only_omnigraph_has_is_skipped_by_name(text, feature):
    assert feature in parse(text).skip


def test_indexes_follow_omnigraphs_rule_only_under_environments():
    listed = "--- runner\nenvironments:\n- target: omnigraph-engine\n"
    assert parse(QUERY).indexes
    assert not parse("--- runner\nindexes: false\n" + QUERY).indexes
    assert not parse(listed + QUERY).indexes
    assert parse("# traversal: auto\n" + listed + QUERY).indexes
    assert parse(listed + "--- query\norder { bm25($d.text, $q) }").indexes


def generated(table, seed=1):
    return list(parse(f"--- seed generate: v1 seed: {seed}\ntables:\n- {table}\n{QUERY}").seed)


@pytest.mark.parametrize(
    ("spec", "values"),
    [
        ("{kind: literal, value: null}", [None, None, None]),
        ("{kind: literal, value: 001}", ["001"] * 3),
        ("{kind: repeat, text: on, count: 2}", ["onon"] * 3),
        ("{kind: ordinal, start: 5, step: -2}", [5, 3, 1]),
        ("{kind: key, prefix: b, width: 2, modulo: 2}", ["b00", "b01", "b00"]),
        ("{kind: modulo, modulus: 2}", [0, 1, 0]),
        ("{kind: ranges, ranges: [{end: 1, value: a}, {end: 2, value: b}], fallback: c}", [*"abc"]),
        ("{kind: blob, byte: 65, length: 2}", ["base64:QUE="] * 3),
    ],
)
def test_generators(spec, values):
    (batch,) = generated(f"{{name: t, rows: 3, columns: {{c: {spec}}}}}")
    assert [record.data["c"] for record in batch] == values


def test_random_generators_use_the_documented_hash():
    def word(column, lane):
        fields = struct.pack("<5Q", 9, 4, lane, 0, 1) + b"t" + struct.pack("<Q", 6) + column
        digest = hashlib.sha256(b"omnigraph-gqt-generate-v1\0" + fields).digest()
        return int.from_bytes(digest[:8], "little")

    pick = "{kind: endpoint, prefix: p, width: 1, population: %d, distribution: %s}"
    uniform, zipf = pick % (8, "{kind: uniform}"), pick % (2, "{kind: zipf, exponent: 1}")
    columns = f"{{v: {{kind: vector, dimensions: 2}}, u: {uniform}, z: {zipf}}}"
    ((record,),) = generated(f"{{name: t, rows: 1, start: 4, columns: {columns}}}", seed=9)
    assert record.data == {
        "v": [(word(b"data.v", lane) >> 40) / 2**24 for lane in (0, 1)],
        "u": f"p{word(b'data.u', 0) % 8}",
        "z": f"p{int((word(b'data.z', 0) >> 11) / 2**53 >= 2 / 3)}",
    }


def test_rows_are_divided_over_commits():
    assert [len(b) for b in generated("{name: t, rows: 7, commits: 3}")] == [3, 2, 2]
    assert [len(b) for b in generated("{name: t, rows: 7, batch_rows: 3}")] == [3, 3, 1]
    with pytest.raises(GqtError, match="`rows` must be from 0 to 10000000"):
        generated("{name: t, rows: 10000001}")
