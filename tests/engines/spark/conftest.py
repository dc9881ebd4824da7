import pytest

from support import require


@pytest.fixture(autouse=True, scope="module")
def _installed():
    require("spark")
