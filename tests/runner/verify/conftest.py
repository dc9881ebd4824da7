from pathlib import Path

import pytest

from gqt_runner.verify import verify_paths
from support import Ran


@pytest.fixture
def verify(project, monkeypatch, capsys):
    """Verifies the project in this process, where a fault can be planted by monkeypatching."""

    def run(*checks, engines=None, most_plans=64):
        monkeypatch.chdir(project.root)
        code = verify_paths([Path()], checks, engines, 1, most_plans)
        return Ran(code, capsys.readouterr().out)

    return run
