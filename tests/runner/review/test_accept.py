"""`gqt accept` and `gqt review`."""

import json
import shutil
import zipfile

import pytest

from gqt import GqtError
from gqt_runner.review import accept_pending
from support.repositories import CASE, SETUP, SNAPSHOT, query_case

PENDING = f".gqt/pending/{SNAPSHOT}"


@pytest.fixture
def failed(repo, monkeypatch):
    """A run has left one pending snapshot."""
    monkeypatch.chdir(repo.root)
    repo.drop_index()
    repo.leave_pending()
    return repo


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_writes_what_an_update_would_and_then_nothing_is_pending(failed, capsys):
    assert accept_pending(None) == 0
    accepted = failed.snapshots()
    (failed.root / SNAPSHOT).unlink()
    failed.record()
    assert failed.snapshots() == accepted
    assert accept_pending(None) == 0
    assert capsys.readouterr().out.endswith("no snapshot is pending\n")


@pytest.mark.parametrize("prefix", ["", "pending/", ".gqt/pending/", "download/.gqt/pending/"])
@pytest.mark.parametrize("unpacked", [False, True])
def test_an_artifact_as_people_pass_it(failed, tmp_path, prefix, unpacked):
    new = failed.read(PENDING)
    members = {SNAPSHOT: new, f"{SNAPSHOT}.source": failed.read(f"{PENDING}.source")}
    members = {prefix + name: text for name, text in members.items()} | {"run.html": ""}
    artifact = zipped(tmp_path / "a.zip", members)
    if unpacked:
        shutil.unpack_archive(artifact, artifact := tmp_path / "a")
    shutil.rmtree(failed.root / ".gqt")
    failed.write(CASE, failed.read(CASE).replace("\n", "\r\n").encode())
    assert accept_pending(artifact) == 0
    assert failed.read(SNAPSHOT) == new


def test_each_project_gets_its_own_even_if_their_cases_are_alike(repo, tmp_path, monkeypatch):
    repo.add_shop("b")
    repo.rebase()
    repo.drop_index(folder="b")
    repo.leave_pending()
    shutil.copytree(repo.root / "b/.gqt/pending", tmp_path / "artifact/b/.gqt/pending")
    monkeypatch.chdir(repo.root)
    for artifact in (None, tmp_path / "artifact"):
        assert accept_pending(artifact) == 0
        assert [path for _, path, *_ in repo.changes()] == [f"b/{CASE}"]
        repo.git("restore", f"b/{SNAPSHOT}")


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda repo: repo.edit(CASE, "day = 1", "day = 2"), f"{CASE} has changed since"),
        (lambda repo: (repo.root / CASE).unlink(), "is not here"),
        (lambda repo: repo.edit("pyproject.toml", "sqlite", "duckdb"), "this is not where"),
        (lambda repo: repo.write(PENDING, repo.read(PENDING)[:99]), "not valid JSON"),
        (lambda repo: repo.edit(PENDING, '"node"', '"nod"'), "not a valid snapshot"),
        (lambda repo: repo.edit(PENDING, '"sqlite"', '"duckdb"'), "a snapshot on duckdb"),
        (lambda repo: repo.write(f"{PENDING}.source", "[]"), "says which case it is of"),
        (lambda repo: repo.write(SNAPSHOT, '{"mine": 1}'), "not a pytest-gqt snapshot"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(failed, capsys, spoil, why):
    spoil(failed)
    before = files_under(failed.root)
    assert accept_pending(None) == 1
    assert why in capsys.readouterr().out
    assert files_under(failed.root) == before


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("../outside.json", CASE),
        ("package.json", CASE),
        (".git/config.json", CASE),
        ("snapshots/shop/other.sqlite.json", CASE),
        (SNAPSHOT, f"../repo/{CASE}"),
        (SNAPSHOT, "pyproject.toml"),
    ],
)
def test_an_artifact_cannot_choose_where_to_write(failed, tmp_path, name, case):
    note = json.dumps(failed.json(f"{PENDING}.source") | {"case": case})
    artifact = zipped(tmp_path / "a.zip", {name: failed.read(PENDING), f"{name}.source": note})
    before = files_under(tmp_path)
    assert accept_pending(artifact) == 1
    assert files_under(tmp_path) == before


def test_what_is_no_artifact(failed, tmp_path):
    for path, why in (
        (failed.root / CASE, "neither a folder nor a zip"),
        (tmp_path / "nope.zip", "no such file"),
        (zipped(tmp_path / "a.zip", {"run.html": ""}), "no pending snapshot"),
    ):
        with pytest.raises(GqtError, match=why):
            accept_pending(path)


def test_review_accepts_rejects_skips_and_takes_all_alike(repo):
    for name, alias in zip("abcdef", "xyzxxw", strict=True):
        repo.write(f"cases/{name}.gqt", query_case(f"SELECT * FROM orders {alias} WHERE day = 1"))
    repo.edit("cases/e.gqt", "day = 1", "day = 1\n--- query\nSELECT * FROM orders WHERE note = 1")
    repo.rebase()
    repo.edit(SETUP, "by_day ON orders (day)", "by_note ON orders (note)")
    repo.leave_pending()
    repo.gqt("review", stdin="what\nl\nr\ns\ns\nA\n").passed(
        "orders as x: index_probe day -> sequential",
        "<-- here",
        "accept all [l]ike this (1 more)",
        "accepted: 3, rejected: 1, left: 3",
    )
    assert [path for _, path, *_ in repo.changes()] == [f"cases/{name}.gqt" for name in "adf"]
    left = sorted(path.name[0] for path in (repo.root / ".gqt/pending").rglob("*.json"))
    assert left == ["c", "e", "o"]


def test_a_safe_accept_leaves_what_is_worse(repo):
    repo.write("cases/gain.gqt", query_case("SELECT * FROM orders WHERE note = 'a'"))
    repo.rebase()
    before = repo.read(SNAPSHOT)
    repo.edit(SETUP, "by_day ON orders (day)", "by_note ON orders (note)")
    repo.pytest().failed("changes: 1 worse, 1 better", "UPDATE_SNAPSHOTS=safe")
    repo.gqt("accept", "--safe").failed(
        "wrote    snapshots/gain.sqlite.json", "worse: orders: index_probe day", "left: 1"
    )
    assert repo.read(SNAPSHOT) == before
    repo.gqt("update", "--safe").failed("1 failed, 1 passed", "0 written")


@pytest.mark.parametrize("name", ["setup.sql", "setup.sqlite.sql"])
def test_a_pending_snapshot_is_stale_once_its_fixture_changes(repo, name, monkeypatch, capsys):
    repo.drop_index()
    repo.leave_pending()
    repo.write(f"fixtures/shop/{name}", "CREATE INDEX other ON orders (day);")
    monkeypatch.chdir(repo.root)
    assert accept_pending(None) == 1
    assert "fixtures/shop has changed since" in capsys.readouterr().out
