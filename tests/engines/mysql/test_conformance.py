import pytest

from gqt_runner.testing import EngineConformance
from support.mysql_servers import socket_of


@pytest.fixture(autouse=True, scope="class")
def _installed(request):
    socket_of(request.cls.engine)


class TestMySql(EngineConformance):
    engine = "mysql"


class TestMariaDb(EngineConformance):
    engine = "mariadb"
