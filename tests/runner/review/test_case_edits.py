"""Each way of editing a case, and whether it then checks less."""

from pathlib import Path

import pytest

from gqt.case import parse_case
from gqt.changes import case_edits

CASE = """\
# A header.
--- runner
engines: [sqlite, duckdb]
estimates: true
--- fixture shop
--- setup
ANALYZE;
--- query name: top
SELECT id FROM t WHERE note = 'a b' ORDER BY id
--- expect ordered
{"id": 1, "n": 5}
{"id": 2, "n": 6}
--- expect shape
id: I64
n: I64?
--- expect plan
no full scan
rows scanned <= 10
at $.physical_plan.note == "a b"
--- mutate name: write
UPDATE t SET n = 1
--- expect affected: rows=2
--- restart
--- loop $n 0 4
--- query name: each
SELECT id FROM t WHERE id = :n ORDER BY 1
--- params
{"n": ${n}}
--- expect unordered
{"id": ${n}}
--- expect snapshot ordered
--- endloop
--- query
SELECT nope FROM t
--- expect error: no such column
"""


def edits(old, new, base=CASE):
    assert old in base
    was, now = (parse_case(text, Path("a.gqt")) for text in (base, base.replace(old, new)))
    return list(case_edits(was, now, was.options.engines, now.options.engines))


@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        ("no full scan\n", "", "claim removed: no full scan"),
        ("no full scan\n", "# no full scan\n", "claim removed: no full scan"),
        ("full scan\n", "full scan except t\n", "claim edited: no full scan -> no full scan ex"),
        ("<= 10", "<= 1000", "claim edited: rows scanned <= 10 -> rows scanned <= 1000"),
        ('"a b"', '"a  b"', "claim edited"),
        ("expect plan", "expect plan engine: duckdb", "no full scan (no longer on sqlite)"),
        ("--- expect plan\n", "--- query\nSELECT 1\n--- expect plan\n", "claim removed"),
        ("expect ordered", "expect unordered", "rows: ordered -> unordered"),
        ('{"id": 2, "n": 6}\n', "", 'rows: dropped {"id": 2, "n": 6}'),
        ('"n": 6', '"n": 7', 'rows: added {"id": 2, "n": 7}'),
        ('1, "n": 5}\n{"id": 2, "n": 6', '2, "n": 6}\n{"id": 1, "n": 5', "the order differs"),
        ('{"id": ${n}}\n', "", "rows: dropped"),
        ('--- expect unordered\n{"id": ${n}}\n', "", "expectation removed: rows"),
        ("--- expect shape\nid: I64\nn: I64?\n", "", "expectation removed: shape"),
        ("id: I64\n", "id: I64?\n", "expectation edited: shape"),
        ("n: I64?\n", "", "expectation edited: shape"),
        ("affected: rows=2", "ok", "expectation removed: affected"),
        ("rows=2", "rows=0", "affected: rows=2 -> rows=0"),
        ("affected: rows=2", "error: locked", "error newly expected: locked"),
        ("snapshot ordered", "snapshot", "snapshot: ordered -> unordered"),
        ("--- expect snapshot ordered\n", "", "expectation removed: snapshot"),
        ("no such column", "no", "error: no such column -> no"),
        ("--- query\nSELECT nope FROM t\n--- expect error: no such column\n", "", "query removed"),
        ("--- restart\n", "", "restart step removed"),
        ("--- query name: top", "--- mutate name: top", "query removed"),
        ("SET n = 1", "SET n = n", "statement edited"),
        ("$n 0 4", "$n 0 2", "loop shortened: no longer runs for $n = 2, 3"),
        ("--- loop $n 0 4", "--- foreach $n 0 1 2 9", "no longer runs for $n = 3"),
        ("[sqlite, duckdb]", "[sqlite]", "engine removed: duckdb"),
        ("# A header.", "# writer: x", "case skipped: needs Omnigraph itself"),
        ("--- restart\n", "--- restart\n--- seam\n", "case skipped"),
        ("name: write", "name: write branch: b", "case skipped"),
        ("estimates: true", "estimates: true\nexpect_refusal: x", "case skipped"),
        ("estimates: true", "estimates: true\nxfail: later", "case marked xfail: later"),
        ("estimates: true", "estimates: false", "estimates true -> false"),
        ("estimates: true\n", "", "estimates true -> none"),
        ("estimates: true", "estimates: true\nsettings: {duckdb: {x: 1}}", "settings.x none -> 1"),
        ("estimates: true", "estimates: true\nindexes: false", "indexes true -> false"),
        ("# A header.", "# traversal: csr", "traversal none -> csr"),
        ("fixture shop", "fixture tiny", "fixture swapped: shop -> tiny"),
    ],
)
def test_loosens(old, new, sentence):
    assert any(edit.loosens and sentence in edit.sentence for edit in edits(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# A header.", "# Another.\n"),
        ("no full scan\n", "no full scan\nno sort\n"),
        ("no full scan\nrows scanned <= 10", "rows scanned  <=  10\n# why\nno full scan"),
        (
            "--- expect plan\nno full scan\n",
            "--- expect plan engine: sqlite\nno full scan\n"
            "--- expect plan engine: duckdb\nno full scan\n--- expect plan\n",
        ),
        ("name: top", "name: best"),
        ("SELECT nope FROM t", "SELECT nope FROM t WHERE 1"),
        ('{"id": 1, "n": 5}', '{"n":5,"id":1}'),
        ("n: I64?", "n: I64"),
        ("expect unordered", "expect ordered"),
        ("no such column", "no such column: nope"),
        ("$n 0 4", "$n 0 9"),
        ("[sqlite, duckdb]", "[postgres, duckdb, sqlite]"),
        ("--- restart\n", "--- restart\n--- query name: top\nSELECT 2\n"),
    ],
)
def test_loosens_nothing(old, new):
    assert edits(old, new) == []


def test_an_edited_setup_is_told_but_is_no_loosening():
    [edit] = edits("ANALYZE;", "CREATE INDEX i ON t (note);")
    assert (edit.sentence, edit.loosens, edit.line) == ("setup section edited", False, 7)


def test_claims_follow_their_statement_when_two_queries_trade_names():
    head = "--- runner\nengine: sqlite\n"
    old = "--- query name: a\nSELECT 1\n--- expect plan\nno sort\n--- query name: b\nSELECT 2\n"
    new = "--- query name: b\nSELECT 1\n--- query name: a\nSELECT 2\n--- expect plan\nno sort\n"
    [edit] = edits(old, new, head + old)
    assert (edit.sentence, edit.query) == ("claim removed: no sort", "b")


def test_without_a_snapshot_an_edited_query_is_a_loosening():
    case = "--- runner\nengine: sqlite\nsnapshot: false\n--- query name: a\nSELECT 1\n"
    [edit] = edits("SELECT 1", "SELECT 2", case + "--- expect plan\nno sort\n")
    assert edit.loosens
