import os
import shutil

import pytest

from support.repositories import CONFIG, Repo


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("shop"))
    repo.git("init", "-qb", "work", "--template=")
    repo.add_shop()
    repo.rebase()
    return repo.root


@pytest.fixture
def repo(shop, tmp_path):
    """On a branch that has not yet left `main`."""
    shutil.copytree(shop, tmp_path / "repo", ignore=shutil.ignore_patterns(".gqt"))
    repo = Repo(tmp_path / "repo")
    repo.write("pyproject.toml", CONFIG)
    return repo


@pytest.fixture(autouse=True)
def outside_github(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GITHUB_")]:
        monkeypatch.delenv(name)
