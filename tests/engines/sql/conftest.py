import secrets

import pytest

from gqt_engines.postgres.address import Address
from gqt_engines.postgres.cluster import throwaway
from support import require


@pytest.fixture(scope="module")
def server_url():
    require("postgres")
    with throwaway(secrets.token_hex(8)) as parameters:
        yield Address(parameters).url("postgres")
