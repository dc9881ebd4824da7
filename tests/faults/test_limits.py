"""The limits that docs/limits.md states, and names that try to leave their folder."""

import json
from pathlib import Path

import pytest

from gqt import GqtError
from gqt.case import parse_case
from gqt_engines.graph.language.query_parser import parse_script
from gqt_runner.project import cases_in

QUERY = "--- query\nSELECT 1\n"


def recipe(*tables, column="{kind: ordinal}"):
    listed = "".join(f"  - {{name: t, {table}, columns: {{a: {column}}}}}\n" for table in tables)
    return f"--- schema\nx\n--- seed generate: v1 seed: 1\ntables:\n{listed}{QUERY}"


def loop(count):
    return f"--- loop $n 0 {count}\n{QUERY}--- endloop\n"


def claim(length):
    return f"{QUERY}--- expect plan\n" + "no full scan except a".ljust(length, "a")


def nested(depth):
    return "--- runner\nsettings: " + "{a: " * (depth - 1) + "1" + "}" * (depth - 1) + f"\n{QUERY}"


def repeated(count, rows=1):
    return recipe(f"rows: {rows}", column=f"{{kind: repeat, text: x, count: {count}}}")


def columns(count):
    more = "".join(f", c{number}: {{kind: ordinal}}" for number in range(count - 1))
    return recipe("rows: 1", column="{kind: ordinal}" + more)


CASE_LIMITS = {
    "characters": (lambda n: QUERY.ljust(n, "x"), 2**26, "a case may hold 64 MiB"),
    "loop": (loop, 10_000, "a loop needs from 1 to 10,000 values"),
    "claim": (claim, 10_000, "a claim may have 10,000 characters"),
    "yaml": (nested, 64, "nested more than 64 deep"),
    "timeout": (lambda n: f"--- runner\ntimeout_ms: {n}\n{QUERY}", 86_400_000, "to 86400000"),
    "rows": (lambda n: recipe("rows: 1", f"rows: {n - 1}"), 10**7, "limit is 10,000,000"),
    "batch": (lambda n: recipe(f"rows: 1, batch_rows: {n}"), 10**6, "from 1 to 1000000"),
    "commits": (lambda n: recipe(f"rows: {n}, batch_rows: 1"), 10**5, "limit is 100,000"),
    "value": (repeated, 2**26, "from 0 to 67108864"),
    "bytes": (lambda n: repeated(2**20, rows=n), 4096, "limit is 4,294,967,296"),
    "tables": (lambda n: recipe(*["rows: 1"] * n), 256, "at most 256 mappings"),
    "columns": (columns, 256, "at most 256 columns"),
}


@pytest.mark.parametrize(("text", "most", "says"), CASE_LIMITS.values(), ids=CASE_LIMITS)
def test_a_case_may_reach_a_limit_and_not_pass_it(text, most, says):
    parse_case(text(most), Path("a.gqt"))
    with pytest.raises(GqtError, match=says) as refusal:
        parse_case(text(most + 1), Path("a.gqt"))
    assert str(refusal.value).startswith("a.gqt")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (loop(10**17), "a loop needs"),
        (recipe("rows: 10000000, batch_rows: 1"), "100,000"),
        (QUERY + "--- params\n" + "[" * 100_000, "nested too deeply"),
        ("--- runner\nsettings: " + "[" * 100_000 + f"\n{QUERY}", "nested more than 64 deep"),
    ],
    ids=["loop", "commits", "json", "yaml"],
)
def test_what_is_far_past_a_limit_is_not_made_first(text, says):
    with pytest.raises(GqtError, match=says):
        next(iter(parse_case(text, Path("a.gqt")).step_runs())).params()


@pytest.mark.parametrize(
    ("clauses", "says"),
    [
        (" or ".join(["$t.a = 1"] * 1001), "more than 1000 tests"),
        ("not " * 65 + "$t.a", "more than 64 levels"),
        ("\n".join(f"$t{n}: T" for n in range(48)), "more than 48 bindings"),
    ],
    ids=["tests", "depth", "steps"],
)
def test_the_limits_of_gq(clauses, says):
    with pytest.raises(GqtError, match=says):
        parse_script(f"query q() {{ match {{ $t: T\n{clauses} }} return {{ $t.a }} }}")


@pytest.mark.parametrize(
    ("where", "says"),
    [
        (" OR ".join(["a = 1"] * 501), "more than 500 conditions"),
        (" + ".join(["a"] * 42) + " = 1", "more than 40 operators deep"),
    ],
    ids=["conditions", "depth"],
)
def test_the_limits_of_lance(judge, where, says):
    case = f"--- schema\nCREATE TABLE t (a INT)\n--- query\nSELECT a FROM t WHERE {where}\n"
    assert says in judge(case, "lance").message()


ESCAPES = ["..", "../x", "a/../../x", "/etc", "..\\x", "C:\\x", "C:x", "a\0b"]


@pytest.mark.parametrize("name", ESCAPES)
def test_a_name_cannot_lead_out_of_its_folder(project, name):
    for text in (f"--- fixture {name}\n{QUERY}", f"--- query name: {name}\nSELECT 1\n"):
        with pytest.raises(GqtError, match=r"a fixture's name|a step's name"):
            parse_case(text, Path("a.gqt"))
    for fields in ({"id": name, "fixture": "f"}, {"id": "q", "fixture": name}):
        queries = [{"id": fields["id"], "query": "SELECT 1"}]
        manifest = {"engine": "sqlite", "fixture": fields["fixture"], "queries": queries}
        with pytest.raises(GqtError, match=r"corpus\.json"):
            cases_in(project.write("cases/corpus.json", json.dumps(manifest))).case(fields["id"])


@pytest.mark.parametrize("engine", ["sqlite", "lance", "duckdb"])
def test_a_tables_name_cannot_lead_out_of_the_cache(project, judge, engine):
    judge(f'--- schema\nCREATE TABLE "../../../../out" (a INT)\n{QUERY}', engine)
    assert not list(project.root.parent.rglob("out*"))


def test_an_id_has_a_length(project):
    manifest = {"command": ["x"], "queries": [{"id": "q" * 151, "query": "1"}]}
    with pytest.raises(GqtError, match="150 bytes"):
        cases_in(project.write("cases/corpus.json", json.dumps(manifest)))
