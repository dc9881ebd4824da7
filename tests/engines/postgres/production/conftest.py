import os
import secrets

import pytest

from gqt.statistics import Mask
from gqt_engines.postgres import PostgresEngine
from support import IN_CI
from support.clinic import FILL, SCHEMA
from support.production import as_user, production, pull


@pytest.fixture(scope="module", params=["installed", "newer"])
def programs(request):
    """Puts each version of PostgreSQL first on PATH in turn."""
    with pytest.MonkeyPatch.context() as patch:
        # The engines of one run share a cluster, and an earlier test may have left one up.
        patch.setenv("PYTEST_XDIST_TESTRUNUID", secrets.token_hex(8))
        if request.param == "newer":
            if not (newer := os.environ.get("NEWER_POSTGRES")):
                (pytest.fail if IN_CI else pytest.skip)("NEWER_POSTGRES names no folder")
            patch.setenv("PATH", newer, prepend=os.pathsep)
        yield


@pytest.fixture(scope="module")
def url(programs):
    with production(SCHEMA, FILL) as url:
        yield url


@pytest.fixture(scope="module")
def whole(url, tmp_path_factory):
    """The file with nothing masked."""
    path = tmp_path_factory.mktemp("pulled") / "statistics.json"
    pull(as_user(url, "owner"), path, Mask(keep_values=True))
    return path


@pytest.fixture(scope="module")
def planner(programs):
    engine = PostgresEngine({})
    yield engine
    engine.stop()
