import shutil

import pytest

from support.pull_requests import Application


@pytest.fixture(scope="package")
def merged(tmp_path_factory):
    application = Application(tmp_path_factory.mktemp("application"))
    application.start_project()
    return application.root


@pytest.fixture
def app(merged, tmp_path):
    """On a branch that has not yet left `main`."""
    application = Application(tmp_path / "repo")
    shutil.copytree(merged, application.root, dirs_exist_ok=True)
    return application
