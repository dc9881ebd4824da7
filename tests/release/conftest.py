import shutil
from pathlib import Path

import pytest

collect_ignore = ["recorded"]


@pytest.fixture
def recorded(project):
    """Fills the throwaway project with one of the folders that the release recorded."""

    def copy(name):
        shutil.copytree(Path(__file__).parent / "recorded" / name, project.root, dirs_exist_ok=True)
        return project

    return copy
