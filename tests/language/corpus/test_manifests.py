"""Corpora on ordinary engines: listing, mistakes, orphans, and the commands."""

import json
import os
import shutil

import pytest
from jsonschema import Draft202012Validator

from gqt import GqtError
from gqt_runner.project import case_files, cases_in
from gqt_runner.snapshots import Update
from support import REPO, shared
from support.corpora import MANIFEST, verdict_of, write_corpus

ONE = {"q": "SELECT 1"}


@pytest.fixture
def shop(project):
    project.write("fixtures/shop/schema.sql", "CREATE TABLE t (a, b); CREATE INDEX t_a ON t (a);")
    project.write("cases/x/sql/by_a.sql", "SELECT b\nFROM t WHERE a = 1;\n")
    project.write("cases/x/sql/by_b.sql", b"\xef\xbb\xbfSELECT a\r\nFROM t WHERE b = 1\r\n")

    def write(queries=None, **fields):
        usual = {"engine": "sqlite", "fixture": "shop", "query_files": "sql/*.sql"}
        return write_corpus(project, queries, **usual | fields)

    write()
    return write


def on_sqlite(project, name, update=Update.ALL):
    return verdict_of(project, name, update, "sqlite")


@pytest.mark.parametrize("name", ["corpus/corpus.schema.json", "adapter.schema.json"])
def test_the_published_schemas_are_valid(name):
    Draft202012Validator.check_schema(json.loads((REPO / "gqt" / name).read_bytes()))


def test_the_join_order_benchmark_runs_from_four_lines(project):
    job = shared("workloads/job")
    (project.root / "fixtures/imdb").mkdir(parents=True)
    for name in ("schema.sql", "setup.sql"):
        shutil.copyfile(job / name, project.root / "fixtures/imdb" / name)
    queries = os.path.relpath(job / "queries", project.root / "cases/job")
    manifest = f'{{"engine": "sqlite",\n"fixture": "imdb",\n"query_files": "{queries}/*.sql"\n}}'
    project.write("cases/job/corpus.json", manifest)
    project.update().passed("sqlite: 113 checked, 113 written")
    assert "snapshots/job/33c.sqlite.json" in project.snapshots()
    project.write("fixtures/imdb/setup.sql", "")
    project.pytest("cases/job/corpus.json::17a").failed("1 failed", "plan changed (1): 17a[sqlite]")


def test_claims_hold_for_all_queries_or_for_one(project, shop):
    shop({"by_a": {"claims": ["scan t: access index_probe b"]}}, claims=["no full scan"])
    own, common = (on_sqlite(project, name).message() for name in ("by_a", "by_b"))
    assert "corpus.json:12: claim failed on sqlite\n  claim   scan t: access index_probe b" in own
    assert "no full scan" not in own
    assert "corpus.json:6: claim failed on sqlite\n  claim   no full scan" in common
    assert project.snapshots() == {}


def test_a_claim_for_an_engine_that_does_not_run_is_refused(project, shop):
    shop(claims={"sqlit": ["no sort"]})
    assert "did you mean `sqlite`?" in on_sqlite(project, "by_a").message()


def test_a_query_may_have_engines_parameters_and_an_xfail_of_its_own(project):
    queries = {
        "p": {"query": ["SELECT", ":n"], "params": {"n": 1}, "engines": ["sqlite"]},
        "known": {"query": "SELECT 1", "claims": ["at $.x exists"], "xfail": "why"},
    }
    engines = {"engines": ["sqlite", "duckdb"], "settings": {"duckdb": {"threads": 2}}}
    path = write_corpus(project, queries, claims={"duckdb": ["no sort"]}, **engines)
    assert cases_in(path).options("p").engines == ("sqlite",)
    assert on_sqlite(project, "p").written
    entry = project.json("snapshots/x/p.sqlite.json")["queries"]["p"]
    assert (entry["query"], entry["params"]) == (["SELECT", ":n"], {"n": 1})
    assert on_sqlite(project, "known").outcome == "xfailed"


def test_a_workload_has_the_plan_of_each_of_its_queries(project, shop):
    shop(workloads=[{"id": "both", "queries": ["by_b", "by_a"]}])
    assert on_sqlite(project, "both").written
    entries = project.json("snapshots/x/both.sqlite.json")["queries"]
    assert {key: entry["query"][0] for key, entry in entries.items()} == {
        "by_a": "SELECT b",
        "by_b": "SELECT a",
    }


def test_a_refused_query_is_shown_at_its_line_in_its_own_file(project, shop):
    project.write("cases/x/sql/by_a.sql", "SELECT b\nFROM nowhere")
    assert "sql/by_a.sql:2: query failed on sqlite" in on_sqlite(project, "by_a").message()


@pytest.mark.parametrize(
    ("queries", "fields", "message"),
    [
        (ONE, {"fixtrue": "a"}, ":2: not a valid corpus: $: unknown key `fixtrue`"),
        ({"q": {"qeury": "x"}}, {}, "did you mean `query`?"),
        ({"q": {}}, {}, "`q` has no `query` or `file`"),
        ({"q": {"query": "x", "file": "y"}}, {}, "not both"),
        ({"q": {"query": "x", "skip_reason": ""}}, {}, "skip_reason"),
        ({}, {}, "the corpus has no query"),
        (ONE, {"query_files": "nope/*.sql"}, ":2: no file matches `nope/*.sql`"),
        (ONE, {"claims": ["no srot"]}, ":3: cannot read the claim `no srot`"),
        (ONE, {"workloads": [{"id": "w", "queries": ["qq"]}]}, "did you mean `q`?"),
        (ONE, {"workloads": [{"id": "q", "queries": ["q"]}]}, "the id `q` is taken"),
        (ONE, {"strip": []}, "`strip` is for a corpus with a `command`"),
        (ONE, {"command": ["p"], "engine": "sqlite"}, "cannot run on `sqlite`"),
        (ONE, {"command": ["p"], "fixture": "f"}, "takes no `fixture`"),
        (ONE, {"command": "p --json"}, "expected array"),
        (ONE, {"command": ["p"], "sections": {"costs": "$.a"}}, "did you mean `cost`?"),
        (ONE, {"command": ["p"], "keep": "selected"}, ":5: `selected` is not a JSONPath"),
        (ONE, {"command": ["p"], "strip": [{"keys": "*_ms"}]}, "give `under` with `keys`"),
        (ONE, {"command": ["p"], "strip": [{"at": "$"}]}, "would strip the whole document"),
        (ONE, {"command": ["p"], "strip": [{"at": "$", "matching": "("}]}, "regular expression"),
        (ONE, {"command": ["p"], "input": {"q": "{qeury}"}}, "`input` has no {query}"),
        ({"Q1": "a", "q1": "b"}, {}, "some systems take it and `Q1` for one file name"),
        ({"caf\u00e9": "a", "cafe\u0301": "b"}, {}, "for one file name"),
        ({"aux.1": "a"}, {}, "Windows allows no file to be named `aux.1`"),
        ({"../up": "a"}, {}, "`../up` cannot be an id"),
        ({"a:b": "a"}, {}, "`a:b` cannot be an id"),
        ({"\u00e9" * 100: "a"}, {}, "an id may have 150 bytes"),
    ],
)
def test_a_mistake_in_a_manifest_is_named(project, queries, fields, message):
    with pytest.raises(GqtError) as caught:
        cases_in(write_corpus(project, queries, **fields))
    assert message in str(caught.value)
    assert caught.value.at.line


def test_an_id_cannot_share_its_snapshot_with_a_case_or_another_file(project, shop):
    project.write("cases/x/BY_A.gqt", "")
    project.write("cases/x/sql/old/by_b.sql", "SELECT 1")
    with pytest.raises(GqtError, match=r"(?s)taken by \S+BY_A.gqt.*`by_b` is taken by"):
        cases_in(shop(query_files="sql/**/*.sql"))


def test_a_broken_manifest_fails_alone_and_keeps_its_snapshots(project, shop):
    project.write("cases/y/one.gqt", "--- runner\nengine: sqlite\n--- query\nSELECT 1")
    project.update().passed("3 written")
    before = project.snapshots()
    project.edit(MANIFEST, '"fixture"', '"fixtur"')
    project.update().failed("corpus.json:3:", "did you mean `fixture`?", "1 failed, 1 passed")
    assert project.snapshots() == before


def test_only_a_snapshot_whose_id_is_gone_is_an_orphan(project, shop):
    shop({"extra": "SELECT 2"})
    project.update().passed("3 written")
    shop({"by_b": {"skip_reason": "too slow"}})
    ran = project.pytest("-rs").failed("too slow", "snapshots/x/extra.sqlite.json", "1 orphaned")
    assert "orphaned snapshot snapshots/x/by_b" not in ran.out
    project.update("-k", "by_a").passed("deleted the orphaned snapshot")
    assert list(project.snapshots()) == [f"snapshots/x/by_{x}.sqlite.json" for x in "ab"]


def test_a_file_of_that_name_away_from_the_cases_is_left_alone(project):
    project.write("data/corpus.json", "not even JSON")
    project.write("data/test_it.py", "def test_it(): pass")
    assert "gqt -" not in project.pytest().passed("1 passed").out
    assert list(case_files([project.root])) == []
    project.write("pyproject.toml", "[tool.gqt]\ncases = 'data'")
    assert list(case_files([project.root])) == [project.root / "data/corpus.json"]


def test_check_lists_the_mistakes_of_every_query(project, shop):
    project.write("cases/x/sql/by_b.sql", "\n")
    shop({"by_a": {"claims": ["no srot"]}, "c": {"file": "sql/by_aa.sql"}})
    project.gqt("check").failed(
        "did you mean `no sort`?", "`by_b` is empty", "did you mean `by_a.sql`?", "mistakes: 3"
    )


def test_explain_takes_an_id(project, shop):
    ran = project.gqt("explain", MANIFEST, "--query", "by_a").passed("scan t: access index_probe a")
    assert "by_b" not in ran.out
    project.gqt("explain", MANIFEST).passed("by_a on sqlite", "by_b on sqlite")
    project.gqt("explain", MANIFEST, "--query", "bya").failed("did you mean `by_a`?")
