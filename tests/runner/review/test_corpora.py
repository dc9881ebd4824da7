"""`gqt diff`, `gqt gate` and `gqt accept` on corpora."""

import shutil

import pytest

from gqt_runner.review.diff import find_changes
from gqt_runner.review.git import versions
from gqt_runner.snapshots import Update
from support.corpora import EVALUATE, MANIFEST, verdict_of, write_corpus

PLAN = "print(json.dumps({'plan': 'scan', 'cost': 1, 'search': {'a_ms': 1}}))"
QUERIES = {
    "a": {"query": PLAN, "claims": ["at $.cost <= 5"]},
    "b": PLAN,
    "slow": {"query": PLAN, "claims": ["at $.cost exists"], "skip_reason": "slow"},
}
FIELDS = {
    "command": EVALUATE,
    "claims": ["at $.plan exists"],
    "sections": {"cost": "$.cost"},
    "strip": [{"under": "$.search", "keys": "*_ms"}],
    "search_time": {"spent": "$.search.a_ms", "limit": "$.search.b_ms"},
}


def commit(project):
    project.run("git", "init", "-q").passed()
    project.run("git", "add", ".").passed()
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    project.run("git", *author, "commit", "-qm", "Base").passed()


def found(project):
    items = find_changes(versions(project.root, "HEAD"))
    return [(one.kind, one.query, *one.sentences) for one in items]


@pytest.fixture
def planner(project):
    write_corpus(project, QUERIES, **FIELDS)
    commit(project)


@pytest.fixture
def sql_files(project):
    project.write("cases/x/sql/a.sql", "SELECT 1")
    project.write("cases/x/sql/deep/b.sql", "SELECT 2")
    project.write("cases/x/sql/.hidden.sql", "")
    write_corpus(project, engine="sqlite", query_files="sql/**/*.sql")
    for name in "ab":
        assert verdict_of(project, name, Update.ALL, "sqlite").written
    commit(project)


@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        ({"claims": []}, "claim removed: at $.plan exists"),
        ({"strip": [*FIELDS["strip"], {"at": "$.plan"}]}, 'strip[1]: added {"at": "$.plan"}'),
        ({"keep": "$.cost"}, 'corpus rule changed: keep: added "$.cost"'),
        ({"sections": {"cost": "$"}}, 'sections.cost: "$.cost" -> "$"'),
        ({"search_time": FIELDS["search_time"] | {"spent": "$.x"}}, "search_time.spent: "),
        ({"graphs": [{"nodes": "$.n"}]}, "graphs: added"),
        ({"input": "{query} # quick"}, "input: added"),
        ({"command": ["./other"]}, "setting changed: settings.command"),
        ({"snapshot": False}, "snapshot switched off"),
    ],
)
def test_a_change_to_the_whole_corpus_is_one_loosening(project, planner, fields, sentence):
    write_corpus(project, QUERIES, **FIELDS | fields)
    ((kind, query, told),) = found(project)
    assert (kind, query) == ("loosened", None)
    assert sentence in told


@pytest.mark.parametrize(
    ("name", "fields", "kind", "sentence"),
    [
        ("a", {"claims": []}, "loosened", "claim removed: at $.cost <= 5"),
        ("a", {"claims": ["at $.cost <= 50"]}, "loosened", "claim edited"),
        ("a", {"xfail": "later"}, "loosened", "marked xfail"),
        ("a", {"skip_reason": "why"}, "loosened", "query skipped: skip_reason none -> why"),
        ("slow", {"skip_reason": "flaky"}, "setup", "skip_reason slow -> flaky"),
        ("slow", {"claims": []}, "loosened", "claim removed: at $.cost exists"),
    ],
)
def test_a_change_to_one_query_names_it(project, planner, name, fields, kind, sentence):
    write_corpus(project, QUERIES | {name: QUERIES[name] | fields}, **FIELDS)
    ((*about, told),) = found(project)
    assert about == [kind, name]
    assert sentence in told


def test_more_checks_and_other_peoples_files_are_no_change(project):
    write_corpus(project, QUERIES, **FIELDS)
    project.write("data/corpus.json", "[1]")
    commit(project)
    project.write("data/corpus.json", "[2]")
    more = {"claims": ["at $.cost exists", "at $.plan exists"], "description": "words"}
    write_corpus(project, {"c": PLAN} | QUERIES, **FIELDS | more)
    assert found(project) == []


def test_a_deleted_query_file_is_a_removed_id(project, sql_files):
    (project.root / "cases/x/sql/deep/b.sql").unlink()
    (project.root / "snapshots/x/b.sqlite.json").unlink()
    assert found(project) == [
        ("loosened", "b", "query removed"),
        ("removed", "b", "the query is gone"),
    ]


def test_another_engine_is_a_loosening(project, sql_files):
    project.edit(MANIFEST, "sqlite", "duckdb")
    assert found(project) == [("loosened", None, "engine removed: sqlite")]


def test_a_moved_corpus_keeps_its_plans(project, sql_files):
    for top in ("cases", "snapshots"):
        shutil.move(project.root / top / "x", project.root / top / "y")
    assert found(project) == [("moved", None, f"corpus moved: it was {MANIFEST}")]


def test_a_pending_document_is_accepted_and_gated_by_its_section(project):
    write_corpus(project, {"a": "print(open('out').read())"}, **FIELDS)
    project.write("cases/x/out", '{"plan": "scan", "cost": 1}')
    assert verdict_of(project, "a", Update.ALL).written
    commit(project)
    project.edit("cases/x/out", "1", "2")
    assert verdict_of(project, "a").kind == "cost"
    project.gqt("accept").passed("1 changed only in cost")
    assert found(project) == [("cost", "a", "$.cost: 1 -> 2")]
    project.edit(MANIFEST, "*_ms", "*")
    gate = ("gate", "--base", "HEAD", "--body", "body.md")
    body = "## Snapshot changes\n\n- `snapshots/x/a.command.json`: a row costs twice as much now\n"
    project.write("body.md", body)
    project.gqt(*gate).failed('strip[0].keys: "*_ms" -> "*"')
    project.write("body.md", f"{body}- `{MANIFEST}`: the whole report varies between runs\n")
    project.gqt(*gate).passed()


def test_a_pending_snapshot_goes_stale_with_its_own_query_file(project, sql_files):
    for name, file in (("a", "a"), ("b", "deep/b")):
        project.write(f"cases/x/sql/{file}.sql", "SELECT 3")
        assert verdict_of(project, name, engine="sqlite").kind == "query"
    project.write("cases/x/sql/a.sql", "SELECT 4")
    project.gqt("accept").failed("has changed since", "wrote    snapshots/x/b.sqlite.json")
    assert "SELECT 1" in project.read("snapshots/x/a.sqlite.json")
