"""The action, the workflows, and what is written for GitHub to read."""

import json
import os
import re
import shutil
import sys
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from gqt import installation
from gqt_runner.cli import workflow
from gqt_runner.review import github
from support import REPO
from support.repositories import CASE, CLAIM, SNAPSHOT, draft_in, program, query_case

ACTION = YAML(typ="safe").load(REPO / "action.yml")
NASTY = "</script> ` <img src=x> ``` @all \x1b[2J ##[error]x\n::error::x\n```\n# y"


def commands_in(log):
    """The lines that GitHub's runner would obey."""
    return [line for line in log.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def run_action(repo, body, event_name="pull_request"):
    """Runs the action's own scripts, as the runner would. Gives each step's outcome."""
    event = repo.root.parent / "event.json"
    event.write_text(json.dumps({"pull_request": {"body": body}}))
    env = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "CI": "true",
        "ARGUMENTS": "cases -k 'not nothing'",
        "GITHUB_ACTIONS": "true",
        "GITHUB_BASE_REF": "main",
        "GITHUB_EVENT_NAME": event_name,
        "GITHUB_EVENT_PATH": str(event),
        "GITHUB_STEP_SUMMARY": str(repo.root.parent / "summary.md"),
        "GITHUB_WORKSPACE": str(repo.root),
    }
    steps = []
    for step in ACTION["runs"]["steps"]:
        due = "failure()" not in step.get("if", "") or any(done.code for done in steps)
        if due and "run" in step:
            steps.append(repo.run("bash", "-eo", "pipefail", "-c", step["run"], env=env))
    return steps


def upload(repo, path):
    with zipfile.ZipFile(path, "w") as archive:
        for pattern in ACTION["runs"]["steps"][-1]["with"]["path"].split():
            for file in repo.root.glob(f"{pattern}/**/*"):
                archive.write(file, file.relative_to(repo.root))
        return archive.namelist()


def test_the_action_from_red_to_green_without_the_engine(repo, tmp_path):
    repo.git("update-ref", "refs/remotes/origin/main", "main")
    repo.drop_index()
    cases, *_ = run_action(repo, "$(touch ran) `touch ran`")
    [annotation] = commands_in(cases.failed().out)
    assert annotation.startswith(f"::error file={CASE},line=12,title=")
    assert "index_probe day -> sequential" in (tmp_path / "summary.md").read_text()
    assert {"gqt-report/run.html", "gqt-report/changes.html"} < set(
        upload(repo, tmp_path / "a.zip")
    )
    assert not (repo.root / "ran").exists()

    shutil.rmtree(repo.root / ".gqt")
    repo.gqt("accept", tmp_path / "a.zip").passed(SNAPSHOT)
    cases, gate, _ = run_action(repo, None)
    cases.passed()
    gate.failed(f"::error file={CASE},line=12,title=Change without a reason::")
    assert draft_in(gate.out) in (tmp_path / "summary.md").read_text()

    body = draft_in(gate.out).replace("TODO", "nothing reads by day")
    assert [step.code for step in run_action(repo, body)] == [0, 0]


def test_the_action_refuses_the_event_that_checks_out_the_base(repo):
    run_action(repo, "", "pull_request_target")[0].failed("use pull_request")


def test_no_script_has_an_expression_in_it_and_the_workflow_only_reads(project):
    written = workflow.github_files(project.root, "sqlite")
    for text in (
        written[project.root / ".github/workflows/gqt.yml"],
        (REPO / ".github/workflows/ci.yml").read_text(),
    ):
        flow = YAML(typ="safe").load(text)
        assert flow["permissions"] == {"contents": "read"}
        assert "edited" in flow["on"]["pull_request"]["types"]
        steps = flow["jobs"]["snapshots"]["steps"]
        assert steps[0]["with"]["fetch-depth"] == 0
        assert not any("${{" in step.get("run", "") for step in steps + ACTION["runs"]["steps"])


def test_init_writes_our_action_and_template_at_the_top_of_the_checkout(repo):
    repo.write("db/pyproject.toml", "")
    repo.gqt("init", "--engine", "sqlite", cwd="db").passed("vendor/pytest_gqt-", "pip wheel")
    assert repo.read(".github/actions/gqt/action.yml") == (REPO / "action.yml").read_text()
    template = ".github/pull_request_template.md"
    assert repo.read(template) == (REPO / template).read_text()
    assert 'working-directory: "db"' in repo.read(".github/workflows/gqt.yml")


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        ({"url": "file:///src"}, "./vendor/pytest_gqt-2.0-py3-none-any.whl[duckdb]"),
        (
            {"url": "https://example.invalid/g", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "pytest-gqt[duckdb] @ git+https://example.invalid/g@abc",
        ),
    ],
)
def test_the_workflow_installs_from_where_this_copy_came(project, monkeypatch, origin, requirement):
    project.write("info/METADATA", "Name: pytest-gqt\nVersion: 2.0\nProvides-Extra: duckdb\n")
    project.write("info/direct_url.json", json.dumps(origin))
    monkeypatch.setattr(installation, "_found", lambda: [PathDistribution(project.root / "info")])
    text = workflow.github_files(project.root, "duckdb")[project.root / ".github/workflows/gqt.yml"]
    assert f'REQUIREMENT: "{requirement}"' in text


def test_actionlint_passes_on_our_workflow_the_starter_and_the_actions_steps(repo):
    actionlint = program("actionlint")
    repo.run(actionlint, cwd=REPO).passed()
    for path, text in workflow.github_files(repo.root, "postgres").items():
        repo.write(path, text.encode())
    # actionlint reads only the inputs of an action, so its steps are put in a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    flow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    repo.write(".github/workflows/steps.yml", json.dumps(flow, indent=1))
    repo.run(actionlint).passed()


@pytest.fixture
def on_github(monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    return tmp_path / "summary.md"


def test_annotations_stop_at_the_limit_with_the_worst_first(repo, on_github, capsys):
    for n in range(15):
        repo.write(f"cases/{n}.gqt", query_case("SELECT * FROM orders WHERE day = 1"))
    repo.rebase()
    repo.drop_index()
    repo.edit(CASE, CLAIM, "scan orders: not access sequential")
    repo.record()
    assert not repo.passes("")
    commands = commands_in(capsys.readouterr().out)
    assert len(commands) == 10
    assert all("::worse: orders: index_probe day -> sequential" in one for one in commands[:-1])
    assert commands[-1].endswith("and 8 more, which the job summary lists")


def test_the_summary_is_cut_between_lines_to_the_limit(on_github):
    line = f"- `{'é' * 99}`"
    github.write_summary("first")
    github.write_summary("\n".join([line] * 9000))
    assert 1_000_000 < on_github.stat().st_size <= 2**20
    *_, last, _, notice = on_github.read_text().splitlines()
    assert (last, notice[:16]) == (line, "The rest is cut.")


def test_text_stays_text(repo, on_github, capsys):
    name = "cases/a,b:%0A `x`\n::error::x.gqt"
    repo.write(name, query_case("SELECT 'plain'"))
    repo.rebase()
    repo.write(name, query_case(f"SELECT '{NASTY}'").encode())
    repo.record()
    repo.write(CASE, f"--- runner\nxfail: {json.dumps(NASTY)}\n{repo.read(CASE)}")
    assert not repo.passes("")
    log = capsys.readouterr().out
    ours = [re.match(r"::error file=([^,:]*),line=\d+,", line)[1] for line in commands_in(log)]
    assert ours == [CASE, "cases/a%2Cb%3A%250A `x`\\n%3A%3Aerror%3A%3Ax.gqt"]
    assert "\x1b" not in log
    for form in ("text", "markdown", "json", "html"):
        assert not commands_in(repo.diff(form))
        assert "\x1b" not in repo.diff(form)
    for markdown in (on_github.read_text(), repo.diff("markdown")):
        html = MarkdownIt().render(markdown)
        assert "@all" in html
        assert not re.search("@all|<img|<h1", re.sub(r"(?s)<code.*?</code>", "", html))


def test_an_engines_error_stays_text_in_a_run(repo):
    repo.write("cases/bad.gqt", query_case(f'SELECT * FROM "{NASTY}"').encode())
    log = repo.pytest("--gqt-report=r.html", env={"GITHUB_ACTIONS": "true"}).failed("no such").out
    assert [line[:27] for line in commands_in(log)] == ["::error file=cases/bad.gqt,"]
    assert "\x1b" not in log
    assert "<img" not in repo.read("r.html")


def run_with_receipts(repo, mode, arguments, temporary):
    """The action's scripts for this value of `receipts`. Gives the last one's outcome."""
    event = repo.root.parent / "event.json"
    event.write_text(json.dumps({"pull_request": {"body": ""}}))
    env = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "ARGUMENTS": arguments,
        "RECEIPTS": mode,
        "RUNNER_TEMP": str(temporary),
        "GITHUB_BASE_REF": "main",
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_EVENT_PATH": str(event),
        "GITHUB_WORKSPACE": str(repo.root),
    }
    steps = [
        step
        for step in ACTION["runs"]["steps"]
        if "RECEIPTS" in step.get("env", ()) and f"receipts != '{mode}'" not in step["if"]
    ]
    return [repo.run("bash", "-eo", "pipefail", "-c", step["run"], env=env) for step in steps][-1]


def test_shards_leave_receipts_and_one_job_gates(repo, tmp_path):
    repo.write("cases/b.gqt", query_case("SELECT 1"))
    repo.rebase()
    repo.git("update-ref", "refs/remotes/origin/main", "main")
    run_with_receipts(repo, "true", CASE, tmp_path / "0").failed("cases/b.gqt on sqlite")
    run_with_receipts(repo, "upload", "cases/b.gqt", tmp_path / "1").passed("1 passed")
    run_with_receipts(repo, "gate", "", tmp_path / "last").failed("no such receipt")
    for shard in "01":
        shutil.copytree(tmp_path / shard / "gqt-receipts", tmp_path / "last/gqt-receipts" / shard)
    run_with_receipts(repo, "gate", "", tmp_path / "last").passed("was checked")
