"""`gqt diff` on real repositories."""

import json
import shutil

import pytest

from support.repositories import CASE, CLAIM, CONFIG, ORDERS, SETUP, SNAPSHOT, Repo, query_case

LOST = "orders: index_probe day -> sequential (was using by_day)"


def test_nothing_changed(repo):
    repo.write("package.json", '{"format": 1, // not JSON')
    repo.edit(SNAPSHOT, '"engine_version": "', '"engine_version": "9')
    assert repo.diff() == "no plan or claim changed"


def test_the_same_change_is_told_once_and_a_lost_index_comes_first(repo):
    for name, column in (("a", "note"), ("b", "note"), ("c", "note"), ("d", "day")):
        repo.write(f"cases/{name}.gqt", query_case(f"SELECT * FROM orders WHERE {column} = 1"))
    repo.rebase()
    repo.edit(SETUP, "by_day ON orders (day)", "by_note ON orders (note)")
    repo.edit(CASE, "no full scan\n", "")
    repo.write("cases/e.gqt", query_case("SELECT 1"))
    repo.record()
    assert repo.diff().split("\n") == [
        "1 claim was removed; 5 plans changed, 3 of them the same way; 1 plan is new",
        "2 worse, 1 unknown, 3 better, 1 neutral",
        "",
        "Worse",
        f"  worse: {LOST}",
        "      cases/d.gqt::q on sqlite",
        f"      {CASE}::of_day on sqlite",
        "",
        "Loosened",
        "  unknown: claim removed: no full scan",
        f"      {CASE}::of_customer",
        "",
        "Better",
        "  better: orders: sequential -> index_probe note (now using by_note)",
        *(f"      cases/{name}.gqt::q on sqlite" for name in "abc"),
        "",
        "New",
        "  neutral: a new query",
        "      cases/e.gqt::q on sqlite",
    ]


def test_json_has_the_published_keys(repo):
    repo.drop_index()
    repo.record()
    [change] = json.loads(repo.gqt("diff", "--base", "main", "--format", "json").out)["changes"]
    assert change == {
        "snapshot": SNAPSHOT,
        "query": "of_day",
        "direction": "worse",
        "kind": "plan",
        "details": [LOST],
        "case": CASE,
        "engine": "sqlite",
    }


def test_a_change_of_estimates_alone_is_one_of_cost(repo):
    repo.edit(SNAPSHOT, '"node": "Sort",', '"node": "Sort", "estimate": {"rows": 4},')
    assert repo.diff().startswith("1 changed only in cost\n")


def test_what_the_base_did_after_the_branch_left_it_is_no_change(repo):
    repo.git("checkout", "-q", "main")
    repo.drop_index()
    repo.record()
    repo.commit()
    repo.git("checkout", "-q", "work")
    assert repo.changes() == []


def test_committed_staged_and_untracked_work_all_count(repo):
    repo.edit(CASE, "no full scan\n", "")
    repo.commit()
    repo.edit(CASE, f"--- expect plan\n{CLAIM}\n", "")
    repo.git("add", CASE)
    repo.write("cases/new.gqt", query_case("SELECT 1"))
    repo.record()
    assert [kind for kind, *_ in repo.changes(cwd="fixtures")] == ["loosened", "loosened", "new"]


def test_line_ends_and_a_bom_are_no_change(repo):
    for path in (CASE, SNAPSHOT, "pyproject.toml"):
        repo.write(path, repo.read(path).replace("\n", "\r\n").encode("utf-8-sig"))
    assert repo.changes() == []


def test_names_with_spaces_quotes_and_other_scripts(repo):
    name = 'cases/größe "2" 注文/a b.v2.gqt'
    repo.move(CASE, name)
    shutil.rmtree(repo.root / "snapshots")
    repo.rebase()
    repo.drop_index()
    repo.record()
    assert repo.changes() == [("plan", name, "of_day", LOST)]


def test_it_needs_no_engine(repo):
    repo.write("pyproject.toml", CONFIG.replace("sqlite", "inhouse"))
    repo.commit()
    repo.git("branch", "-f", "main")
    repo.edit(CASE, "no full scan\n", "")
    assert repo.loosenings() == ["claim removed: no full scan"]


def test_each_project_of_a_repository_has_its_own_config(repo):
    repo.add_shop("services/a")
    repo.add_shop("services/b")
    repo.edit("services/b/pyproject.toml", "[tool.gqt]", '[tool.gqt]\nsnapshots = "golden"')
    repo.rebase()
    repo.edit("services/a/pyproject.toml", "sqlite", "duckdb")
    repo.drop_index(folder="services/b")
    repo.record()
    assert repo.changes(cwd="services/a") == [
        ("plan", f"services/b/{CASE}", "of_day", LOST),
        ("loosened", f"services/a/{CASE}", None, "engine removed: sqlite"),
    ]


def test_cases_that_keep_their_snapshots_beside_them(repo):
    repo.write("checks/a.gqt", query_case("SELECT note FROM orders WHERE day = 1"))
    shutil.copytree(repo.root / "fixtures", repo.root / "checks/fixtures")
    repo.rebase()
    repo.drop_index(folder="checks")
    repo.record()
    assert repo.changes() == [("plan", "checks/a.gqt", "q", LOST)]


def test_a_moved_case_is_a_move_and_its_plans_are_still_compared(repo):
    moved = "cases/sales/all.gqt"
    repo.move(CASE, moved)
    repo.move(SNAPSHOT, "snapshots/sales/all.sqlite.json")
    move = ("moved", moved, None, f"case moved: it was {CASE}")
    assert repo.changes() == [move]
    assert repo.passes("")
    repo.drop_index()
    repo.edit(moved, "no full scan\n", "")
    repo.record()
    assert repo.changes() == [
        ("plan", moved, "of_day", LOST),
        ("loosened", moved, "of_customer", "claim removed: no full scan"),
        move,
    ]


def test_a_project_that_moves_whole_is_a_move(repo):
    for name in ("pyproject.toml", "cases", "snapshots", "fixtures"):
        repo.move(name, f"db/{name}")
    assert [kind for kind, *_ in repo.changes()] == ["moved"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("name: of_day", "name: other"), (" name: of_day", ""), ("of_day\nSELECT", "b\nSELECT id,")],
)
def test_a_renamed_query_does_not_pass_for_a_new_one(repo, old, new):
    repo.edit(CASE, old, new)
    repo.drop_index()
    repo.record()
    assert [(kind, sentence) for kind, *_, sentence in repo.changes()] == [("plan", LOST)]


def test_a_query_that_is_only_renamed_needs_no_reason(repo):
    repo.edit(CASE, "name: of_day", "name: daily")
    repo.record()
    assert repo.changes() == [("moved", CASE, "daily", "query renamed: it was of_day")]


def _config(line, table="[tool.gqt]"):
    return lambda repo: repo.edit("pyproject.toml", table, f"{table}\n{line}")


def _option(line):
    return _config(line, "[tool.pytest.ini_options]")


def _runner(line):
    return lambda repo: repo.write(CASE, f"--- runner\n{line}\n{ORDERS}")


def _ignore_the_case(repo):
    repo.git("rm", "-q", "--cached", CASE)
    repo.write(".gitignore", "orders.gqt")


def _drop_an_entry(repo):
    snapshot = repo.json(SNAPSHOT)
    del snapshot["queries"]["of_day"]
    repo.write(SNAPSHOT, json.dumps(snapshot))


UNREADABLE = "not readable in both versions"
WAYS_PAST = {
    "deleted": (lambda repo: (repo.root / CASE).unlink(), "case deleted"),
    "renamed away": (lambda repo: repo.move(CASE, f"{CASE}.off"), "case deleted"),
    "ignored by git": (_ignore_the_case, "case deleted"),
    "unparseable": (lambda repo: repo.edit(CASE, "expect plan", "expect plna"), UNREADABLE),
    "not UTF-8": (lambda repo: repo.write(CASE, ORDERS.encode("utf-16")), UNREADABLE),
    "moved out": (lambda repo: repo.move(CASE, "attic/cases/o.gqt"), "moved out of its suite"),
    "hidden": (lambda repo: repo.move(CASE, "cases/build/o.gqt"), "does not search build/"),
    "moved alone": (lambda repo: repo.move(CASE, "cases/o.gqt"), "snapshot deleted"),
    "default engine": (lambda r: r.edit("pyproject.toml", "sqlite", "duckdb"), "engine removed"),
    "config deleted": (lambda repo: (repo.root / "pyproject.toml").unlink(), "engine removed"),
    "nearer config": (lambda repo: repo.write("cases/pyproject.toml", ""), "engine removed"),
    "no snapshot": (_runner("snapshot: false"), "snapshot switched off"),
    "no estimates": (_runner("estimates: false"), "estimates none -> false"),
    "case time": (_runner("timeout_ms: 90000"), "timeout_ms 60000 -> 90000"),
    "config time": (_config("timeout_ms = 90000"), "timeout_ms 60000 -> 90000"),
    "tolerate": (_config('tolerate = ["cost"]'), "newly tolerated: cost"),
    "snapshots moved": (_config('snapshots = "golden"'), "snapshots none -> golden"),
    "fixtures moved": (_config('fixtures = "tiny"'), "fixtures none -> tiny"),
    "settings": (_config("settings.sqlite.x = 1"), "settings.sqlite.x none -> 1"),
    "snapshot deleted": (lambda repo: (repo.root / SNAPSHOT).unlink(), "snapshot deleted"),
    "entry deleted": (_drop_an_entry, "plan taken out of its snapshot"),
    "snapshot emptied": (lambda repo: repo.write(SNAPSHOT, "{}"), UNREADABLE),
    "snapshot malformed": (lambda repo: repo.edit(SNAPSHOT, '"node"', '"nod"'), UNREADABLE),
    "later format": (lambda repo: repo.edit(SNAPSHOT, '"format": 2', '"format": 3'), UNREADABLE),
    "addopts": (_option('addopts = "-q --gqt-no-snapshots"'), "addopts has --gqt-no-snapshots"),
    "deselected": (_option('addopts = ["-k", "a"]'), "addopts has -k a"),
    "testpaths": (_option('testpaths = ["tests"]'), "testpaths none -> [tests]"),
    "norecursedirs": (_option('norecursedirs = "shop"'), "norecursedirs has shop"),
    "ini": (lambda r: r.write("pytest.ini", "[pytest]\naddopts = --ignore=cases"), "--ignore"),
}


@pytest.mark.parametrize("way", WAYS_PAST)
def test_a_way_past_the_gate_is_a_loosening_that_its_draft_names(repo, way, capsys):
    loosen, sentence = WAYS_PAST[way]
    loosen(repo)
    assert any(sentence in found for found in repo.loosenings()), repo.diff()
    assert not repo.passes("## Snapshot changes\n- `cases/`, `snapshots/`, `*.*`: it is meant")
    draft = capsys.readouterr().out.partition("TODO:\n")[2]
    assert repo.passes(draft.replace("TODO", "it is meant"))


def test_harmless_config_is_no_change(repo):
    _option('addopts = "-q --color=yes -n 2 --maxfail=1"')(repo)
    _config("timeout_ms = 5000")(repo)
    repo.write("other/pytest.ini", "[pytest]\naddopts = -k a")
    assert repo.changes() == []


def test_plans_are_compared_across_a_move_of_the_snapshot_folder(repo):
    _config('snapshots = "golden"')(repo)
    shutil.rmtree(repo.root / "snapshots")
    repo.drop_index()
    repo.record()
    assert [(kind, path) for kind, path, *_ in repo.changes()] == [
        ("plan", CASE),
        ("loosened", "pyproject.toml"),
    ]


def test_a_fixture_that_leaves_its_migrations_is_a_loosening(repo):
    repo.write("fixtures/real/fixture.toml", 'schema = ["../../migrations/*.sql"]')
    repo.rebase()
    repo.move("fixtures/real/fixture.toml", "fixtures/real/old.txt")
    assert repo.loosenings() == [
        "fixture given other migrations: schema [../../migrations/*.sql] -> none"
    ]


def test_setup_on_top_of_migrations_needs_a_reason(repo):
    repo.write("fixtures/real/fixture.toml", 'schema = ["../../migrations/*.sql"]')
    repo.rebase()
    repo.write("fixtures/real/setup.sql", "CREATE INDEX dropped ON orders (day);")
    assert [found[:2] for found in repo.changes()] == [("setup", "fixtures/real/setup.sql")]
    assert not repo.passes("")
    assert repo.passes("## Snapshot changes\nfixtures/real/: a DBA adds this index")


def test_a_case_behind_a_link_is_followed(repo):
    repo.move(CASE, "orders.txt")
    (repo.root / CASE).symlink_to("../../orders.txt")
    repo.rebase()
    assert repo.changes() == []
    repo.edit("orders.txt", "no full scan\n", "")
    assert repo.loosenings() == ["claim removed: no full scan"]


def test_a_case_with_a_snapshot_cannot_become_a_skip_through_one_statement(project):
    project.gqt("init").passed()
    project.write("cases/first.gqt", project.read("cases/first.gqt") + "--- query\nbranch list\n")
    project.pytest().failed("has a snapshot on graph, but would now be skipped")


@pytest.mark.parametrize("alike", [True, False])
def test_many_changes_fit_one_screen_and_say_what_is_cut(repo, alike):
    for n in range(60):
        alias = "o" if alike else f"o{n}"
        repo.write(f"cases/{n}.gqt", query_case(f"SELECT * FROM orders {alias} WHERE day = {n}"))
    repo.rebase()
    repo.drop_index()
    repo.record()
    lines = repo.diff().split("\n")
    assert len(lines) <= 24
    assert lines[0].startswith("61 plans changed")
    assert "--all" in lines[-1]
    assert repo.diff(whole=True).count(" on sqlite") == 61


@pytest.mark.parametrize("command", ["diff", "gate"])
def test_without_the_history_it_says_what_to_fetch(repo, tmp_path, command):
    repo.gqt(command, "--base", "origin/trunk").failed("git fetch origin trunk:refs/remotes/")
    repo.commit()
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), tmp_path / "shallow")
    shallow = Repo(tmp_path / "shallow").gqt(command, "--base", "HEAD")
    assert shallow.failed("git fetch --unshallow", "fetch-depth: 0").code == 2


def test_with_no_remote_a_missing_base_gets_the_branches_that_exist(repo):
    assert "fetch" not in repo.gqt("diff", "--base", "master").failed("one of: main").out
    repo.gqt("diff", "--base", "mian").failed("did you mean `main`?")
    repo.git("remote", "add", "origin", repo.root)
    repo.gqt("diff", "--base", "master").failed("git fetch origin master:")


def test_no_repository_no_common_history_and_no_git(repo, project):
    project.gqt("gate", "--base", "main").failed("not a git repository")
    repo.gqt("gate", "--base", "main", env={"PATH": ""}).failed("install git")
    repo.git("checkout", "-q", "--orphan", "apart")
    repo.write("a.txt", "")
    repo.commit()
    repo.gqt("gate", "--base", "main").failed("they share no history")


def test_turning_work_off_is_a_loosening_wherever_it_is_done(repo):
    repo.git("checkout", "-q", "main")
    _config("work = true")(repo)
    repo.commit()
    _runner("work: true")(repo)
    assert "switched off" not in repo.diff()
    repo.edit(CASE, "work: true", "work: false")
    assert "count of work switched off: work none -> false" in repo.diff()
    repo.git("checkout", "--", CASE)
    repo.edit("pyproject.toml", "work = true", "")
    assert "count of work switched off: work" in repo.diff()
