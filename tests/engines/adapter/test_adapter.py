"""The adapter engine, with the example adapter and with programs that break the protocol."""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from typing import ClassVar

import pytest

from gqt import Fact
from gqt.case import parse_case
from gqt_runner.execution import Runner
from gqt_runner.testing import EngineConformance
from support import REPO
from support.corpora import survivors

EXAMPLE = REPO / "examples/adapter"

# It answers with the example adapter, unless the statement is a line of Python to run instead.
UNRULY = f"""
    import json, os, subprocess, sys, time
    sys.dont_write_bytecode = True
    sys.path.append({str(EXAMPLE)!r})
    import sqlite_adapter

    class Unruly(sqlite_adapter.Adapter):
        def hello(self, protocol, options):
            print("started", file=open("starts", "a"))
            time.sleep(options.pop("sleep", 0))
            hello = super().hello(protocol) | options
            return {{key: value for key, value in hello.items() if value is not None}}

        def run(self, text, **rest):
            if text.startswith("SELECT"):
                return super().run(text, **rest)
            subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
            print("last words", file=sys.stderr, flush=True)
            return eval(text)

    sqlite_adapter.Adapter = Unruly
    sqlite_adapter.main()
"""
SCAN = {"node": "Scan", "table": "t", "access": "sequential"}


class TestExampleAdapter(EngineConformance):
    engine = "adapter"
    settings: ClassVar = {
        "command": ["{python}", str(EXAMPLE / "sqlite_adapter.py")],
        "index_statement": "CREATE INDEX {name} ON {table} ({column})",
    }


@pytest.fixture
def judge(judge):
    return partial(judge, engine="adapter")


@pytest.fixture
def case(project):
    project.write("unruly.py", UNRULY)

    def text(body, timeout_ms=60_000, seconds=60, **hello):
        command = ["{python}", "-S", "unruly.py"]
        settings = json.dumps({"command": command, "options": hello, "reply_seconds": seconds})
        return (
            f"--- runner\nengine: adapter\ntimeout_ms: {timeout_ms}\nsettings: {settings}\n{body}"
        )

    return text


def test_the_example_project_passes_and_notices_a_lost_index(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    project.pytest(cwd="cases").passed("adapter: 1 checked")
    project.edit("cases/books.gqt", "ON book (author)", "ON book (title)")
    project.pytest().failed("found   scan book as b: access sequential", "has no index on author")


def test_a_crash_or_a_hang_fails_its_own_case_and_one_program_serves_the_rest(project, case):
    project.write("cases/1.gqt", case("--- query\nos._exit(3)"))
    project.write("cases/2.gqt", case("--- query\ntime.sleep(600)", timeout_ms=200))
    for name in "34":
        project.write(f"cases/{name}.gqt", case("--- query\nSELECT 1"))
    project.update().failed(
        "cases/1.gqt:5: the adapter exited with status 3 before it answered `run`",
        "last words",
        "cases/2.gqt:5: timed out",
        "2 failed, 2 passed",
    )
    assert list(project.snapshots()) == [f"snapshots/{n}.adapter.json" for n in "34"]
    assert project.json("snapshots/3.adapter.json")["engine_version"] == sqlite3.sqlite_version
    assert project.read("starts").count("started") == 3
    assert survivors(project) == []


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("print('debug') or {}", "it printed: debug"),
        ("print('{}') or {}", 'lacks the request\'s "id"'),
        ("{}", "the adapter gave no `plan`"),
        ("{'plans': 1}", "did you mean `plan`?"),
        ({"plan": {"physical_plan": SCAN | {"access": "sequental"}}}, "did you mean `sequential`?"),
        ({"plan": {"physical_plan": {"op": "Scan"}}}, "'node' is a required property"),
        ({"plan": {"physical_plan": SCAN}, "rows": [[1]]}, "must be a list of 0"),
        ({"plan": {"physical_plan": SCAN}, "shows": []}, "cannot judge claim"),
        ({"error": "no such table", "line": 1}, "a.gqt:6: query failed on adapter: no such table"),
    ],
)
def test_a_bad_reply_is_named(project, judge, case, reply, message):
    assert message in judge(case(f"--- query\n{reply}\n--- expect plan\nno sort")).message()
    assert survivors(project) == []


def test_index_facts_are_checked_too(judge, case):
    plan = {"physical_plan": SCAN, "statistics": [{"statistic": "index_facts(t)", "value": "[1]"}]}
    assert "`index_facts`" in judge(case(f"--- query\ndict(plan={plan})")).message()


@pytest.mark.parametrize(
    ("hello", "message"),
    [
        ({"protocol": 2}, "the adapter speaks protocol 2, and pytest-gqt speaks 1"),
        ({"shows": ["sort"]}, "did you mean `sorts`?"),
        ({"capabilities": []}, "the adapter engine cannot restart"),
        ({"sleep": 600, "seconds": 1}, "did not answer `hello` in 1 s"),
    ],
)
def test_what_hello_says_is_checked_and_kept_to(project, judge, case, hello, message):
    assert message in judge(case("--- restart", **hello)).message()
    assert survivors(project) == []


def test_a_missing_feature_skips_and_a_crash_is_no_expected_error(judge, case):
    assert judge(case("--- query\n{'unsupported': 'windows'}")).outcome == "skipped"
    assert judge(case("--- query\nos._exit(3)\n--- expect error: exited")).outcome == "failed"


def test_a_fixture_that_is_refused_fails_at_the_schema(judge, case):
    message = judge(case("--- schema\nCREATE TABEL t (a)\n--- query\nSELECT 1")).message()
    assert "a.gqt:6: the adapter cannot load the fixture" in message


def test_generated_rows_are_loaded(judge, case):
    body = """--- schema\nCREATE TABLE t (a)
--- load generate: v1 seed: 1 mode: insert
tables: [{name: t, rows: 7, columns: {a: {kind: ordinal}}}]
--- query\nSELECT count(*) AS n FROM t\n--- expect unordered\n{"n": 7}"""
    verdict = judge(case(body))
    assert verdict.outcome == "passed", verdict.message()


def test_an_omnigraph_document_is_judged_with_no_facts_declared(project, judge, case):
    source = """--- schema\nnode Book { isbn: String @key  year: I64 @index }
--- seed\n{"type": "Book", "data": {"isbn": "b", "year": 1}}
--- query\nquery q() { match { $b: Book { year: 1 } } return { $b.isbn } }"""
    book = parse_case(source, project.root / "cases/book.gqt")
    with closing(Runner()) as runner, runner.open(book, "graph") as run:
        document = run.session.run(run.statement(next(book.step_runs()))).plan.document
    document.pop("memo", None)

    def verdict(*claims):
        body = f"--- query\ndict(plan={document})\n--- expect plan\n" + "\n".join(claims)
        return judge(case(body, shows=None, capabilities=[]))

    holding = verdict("scan Book as $b: access index_probe year", "pass scan_access", "no sort")
    assert holding.outcome == "passed", holding.message()
    assert "claim failed" in verdict("scan Book as $b: access sequential").message()
    assert "cannot judge" in verdict("memo plans 1").message()


def test_the_protocol_names_every_fact():
    schema = json.loads((REPO / "gqt/adapter.schema.json").read_bytes())
    assert schema["$defs"]["facts"]["items"]["enum"] == list(Fact)
