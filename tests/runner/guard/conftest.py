import secrets

import pytest

from support import require


@pytest.fixture(scope="package")
def server_url():
    """A server of the tests' own, which stands for a user's."""
    require("postgres")
    from gqt_engines.postgres.address import Address
    from gqt_engines.postgres.cluster import throwaway

    with throwaway(secrets.token_hex(8)) as parameters:
        yield Address(parameters).url("postgres")
