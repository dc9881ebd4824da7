"""The command engine: what a program is given, and every way in which it can go wrong."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest

from gqt_runner.snapshots import Update
from support import REPO, shared
from support.corpora import (
    EVALUATE,
    MANIFEST,
    printing,
    recorded,
    survivors,
    verdict_of,
    write_corpus,
)

ECHO = ["{python}", "-S", "-c", "import sys; print(sys.stdin.read())"]
AWKWARD = 'sum(up{job="a\\b"}) $(touch x); {input} {id} \u2028\u00e9'

# Two orphans, each known by one sign alone: one leaves the session, and one has no environment.
BROOD = """
import subprocess
sleep = [sys.executable, "-S", "-c", "import time; time.sleep(600)"]
for how in ({"start_new_session": True}, {"env": {}}):
    if not os.fork():
        subprocess.Popen(sleep, **how)
        os._exit(0)
    os.wait()
print("first words\\n" + "noise\\n" * 5000 + "last words", file=sys.stderr, flush=True)
"""
HOGS = """
hog = [sys.executable, "-S", "-c", "import time; held = b'x' * 50_000_000; time.sleep(600)"]
for child in [subprocess.Popen(hog, start_new_session=True) for _ in range(3)]: child.wait()
"""


def snapshot_of(project, name):
    verdict = verdict_of(project, name, Update.ALL)
    assert verdict.outcome == "passed", verdict.message()
    return project.json(f"snapshots/x/{name}.command.json")["queries"][name]


def test_input_repeats_its_list_element_for_each_query_of_a_workload(project):
    template = {"run": "{id}", "groups": [{"all": ["first", {"q": "({query})", "name": "{id}"}]}]}
    workloads = [{"id": "both", "queries": ["b", "a"]}]
    write_corpus(
        project, {"a": AWKWARD, "b": "up"}, command=ECHO, input=template, workloads=workloads
    )
    a, b = {"q": f"({AWKWARD})", "name": "a"}, {"q": "(up)", "name": "b"}
    assert snapshot_of(project, "a") == {
        "query": AWKWARD,
        "document": {"run": "a", "groups": [{"all": ["first", a]}]},
    }
    assert snapshot_of(project, "both")["document"]["groups"] == [{"all": ["first", b, a]}]


def test_files_and_arguments_reach_the_program_with_no_shell_and_leave_no_path(project):
    program = project.write(
        "cases/x/my planner",
        f"""
        #!{sys.executable}
        import json, sys
        print("chatter")
        seen = [open(sys.argv[1]).read(), sys.stdin.read(), *sys.argv[1:]]
        json.dump(seen, open(sys.argv[2].removeprefix("--out="), "w"))
        """,
    )
    program.chmod(0o755)
    words = ["{input}", "--out={output}", "{query}", "*"]
    write_corpus(project, {"q": AWKWARD}, command=["./my planner", *words])
    expected = [f"{AWKWARD}\n", "", "{input}", "--out={output}", AWKWARD, "*"]
    assert snapshot_of(project, "q")["document"] == expected


@pytest.mark.parametrize(
    ("program", "limits", "cause"),
    [
        ("print('{}'); sys.exit(3)", {}, "the command exited with status 3"),
        ("os.kill(os.getpid(), 9)", {}, "the command was ended by signal 9"),
        ("", {}, "the command gave no output in standard output"),
        ("print('{\"plan\": [1,')", {}, "the command gave output that is not valid JSON"),
        ("print('{} {}')", {}, "not valid JSON: Extra data"),
        ("os.write(1, b'\"\\xff\"')", {}, "the command gave output that is not UTF-8"),
        ("time.sleep(600)", {"seconds": 2.5}, "the command timed out after 2.5 s"),
        (HOGS, {"memory_mb": 130}, "the command used more than its memory limit of 130 MB"),
        ("while 1: print('x' * 9999)", {"memory_mb": 60}, "printed more than its memory limit"),
    ],
)
def test_a_fault_fails_with_the_end_of_stderr_and_leaves_nothing(project, program, limits, cause):
    write_corpus(project, {"q": BROOD + program}, command=EVALUATE, limits={"seconds": 60} | limits)
    message = verdict_of(project, update=Update.ALL).message()
    assert cause in message
    assert "corpus.json:" in message
    assert "last words" in message
    assert "first words" not in message
    assert project.snapshots() == {}
    assert survivors(project) == []


def test_a_program_that_succeeds_leaves_no_child_either(project):
    write_corpus(project, {"q": BROOD + "print(1)"}, command=EVALUATE)
    assert snapshot_of(project, "q")["document"] == 1
    assert survivors(project) == []


def test_address_space_that_is_only_reserved_is_not_memory(project):
    program = "import mmap; space = mmap.mmap(-1, 2**30); time.sleep(0.3); print(1)"
    write_corpus(project, {"q": program}, command=EVALUATE, limits={"memory_mb": 100})
    assert snapshot_of(project, "q")["document"] == 1


def test_faults_during_an_update_fail_their_own_queries_and_keep_their_snapshots(project):
    faults = {
        "crash": "sys.exit(3)",
        "silent": "pass",
        "half": "print('{\"a\": ')",
        "hang": "time.sleep(600)",
    }
    write_corpus(project, dict.fromkeys(faults, "print(1)"), command=EVALUATE)
    project.update().passed("4 written")
    before = project.snapshots()
    no_plan = "print(json.dumps({'selected': None, 'error': 'no plan'}))"
    write_corpus(project, faults | {"no_plan": no_plan}, command=EVALUATE, limits={"seconds": 2})
    project.update().failed("status 3", "no output", "not valid JSON", "timed out", "4 failed")
    after = project.snapshots()
    assert b'"error": "no plan"' in after.pop("snapshots/x/no_plan.command.json")
    assert after == before
    assert not (project.root / ".gqt/pending").exists()


def test_the_deadline_of_cases_does_not_govern_a_command(project):
    project.write("pyproject.toml", "[tool.gqt]\ntimeout_ms = 1")
    write_corpus(project, {"q": "time.sleep(0.5); print(1)"}, command=EVALUATE)
    assert snapshot_of(project, "q")["document"] == 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_run_that_is_stopped(project, how):
    write_corpus(project, {"q": BROOD + "open('up', 'w'); time.sleep(600)"}, command=EVALUATE)
    # A shell starts its background jobs with SIGINT ignored.
    project.write("conftest.py", "import signal; signal.signal(2, signal.default_int_handler)")
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest"]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.DEVNULL) as run:
        wait_until((project.root / "cases/x/up").exists)
        assert len(survivors(project)) >= 4
        os.kill(run.pid, how)
    wait_until(lambda: not survivors(project))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("command", "message"),
    [(["./absent"], "cannot start `./absent`"), (["p", "{ouput}"], "did you mean {output}?")],
)
def test_a_command_that_cannot_start_says_why(project, command, message):
    write_corpus(project, {"q": "x"}, command=command)
    assert message in verdict_of(project).message()


@pytest.mark.parametrize("document", [None, False, 0, "", "text", [], {}, [1, {"inputs": None}]])
def test_a_document_may_be_of_any_type(project, document):
    fields = {"claims": [f"at $ == {json.dumps(document)}"], "sections": {"cost": "$..cost"}}
    assert recorded(project, document, **fields) == document
    assert printing(project, document, **fields).outcome == "passed"
    assert printing(project, [document]).kind == "plan"


def test_only_at_claims_can_be_judged(project):
    assert "cannot judge" in printing(project, {}, claims=["no sort"]).message()


def test_a_case_file_can_use_a_command(project):
    project.write("pyproject.toml", "[tool.gqt]\ntimeout_ms = 1")
    settings = json.dumps({"command": ECHO})
    runner = f"--- runner\nengine: command\nsettings: {settings}\n"
    project.write("cases/a.gqt", runner + '--- query\n{"a": 1}\n--- expect plan\nat $.a == 1')
    project.update().passed("command: 1 checked, 1 written")


def test_explain_prints_the_stripped_document_or_the_whole(project):
    recorded(project, {"plan": "scan", "took_ms": 4}, strip=[{"at": "$.took_ms"}])
    assert "took_ms" not in project.gqt("explain", MANIFEST).passed('"plan": "scan"').out
    project.gqt("explain", MANIFEST, "--query", "q", "--native").passed('"took_ms": 4')


def test_the_documented_script_converts_asap_planners_manifest(project):
    theirs = shared("asap-corpus/o11y_bench/corpus.json").read_text()
    page = (REPO / "examples/asap/README.md").read_text()
    (script,) = re.findall(r"(?s)```python\n(.*?)```", page)
    project.write(MANIFEST, project.run(sys.executable, "-c", script, stdin=theirs).passed().out)
    stand_in = f"""
        #!{sys.executable} -S
        import json, sys
        report = {{"candidate_connections": {{"full_planning_ms": 1, "time_limit_ms": 2}}}}
        document = {{"stage3_plan_selection": {{"search": report}}}}
        document["read"] = json.load(open(sys.argv[2]))
        json.dump(document, open(sys.argv[-1], "w"))
    """
    project.write("target/release/stage_pipeline", stand_in).chmod(0o755)
    project.update().passed("command: 12 checked, 12 written, 2 skipped")
    document = project.json("snapshots/x/q27.command.json")["queries"]["q27"]["document"]
    (query,) = document["read"]["query_workload"]["repeating_queries"]
    assert (query["query"], query["range_evaluation"]["step_ms"]) == ("sum(up)", 60000)
    assert document["stage3_plan_selection"] == {"search": {"candidate_connections": {}}}
