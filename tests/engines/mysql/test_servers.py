"""The throwaway server's life, and our manners on someone else's."""

import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from gqt import EngineUnavailable
from gqt_engines.mysql import installation
from gqt_runner.execution import load_engine
from support.mysql_servers import FLAVOURS, connect, run, url_of
from support.sql_engines import fixture_of, opened, rows_of

RUN = """
import sys
from gqt_engines.mysql import MariaDbEngine
print(MariaDbEngine({})._server._address.options["unix_socket"], flush=True)
sys.stdin.read()
"""


def test_the_server_is_private_and_ends_with_a_killed_run(monkeypatch):
    url_of("mariadb")
    monkeypatch.delenv("GQT_MARIADB_URL", raising=False)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", RUN], text=True, **pipes) as process:
        data = Path(process.stdout.readline().strip()).parent
        server = psutil.Process(int((data / "pid").read_text()))
        assert data.stat().st_mode & 0o077 == 0
        assert server.net_connections("inet") == []
        process.kill()
    deadline = time.monotonic() + 60
    while data.parent.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not data.parent.exists()
    assert not server.is_running()


def test_each_engine_refuses_the_server_of_the_other(name, monkeypatch):
    [other] = set(FLAVOURS) - {name}
    monkeypatch.setenv(f"GQT_{name.upper()}_URL", url_of(other))
    with pytest.raises(EngineUnavailable, match=f"(?s)not {FLAVOURS[name].title}.*`{other}`"):
        load_engine(name, {}).engine.version()


def test_a_guest_needs_one_grant_and_drops_only_its_own_databases(name, monkeypatch, tmp_path):
    abandoned, theirs = "gqt_0123456789abcdef_1", "gqt_theirs"
    with closing(connect(name, autocommit=True)) as admin:
        run(admin, "CREATE USER guest@localhost IDENTIFIED BY 's@cret'")
        monkeypatch.setenv(f"GQT_{name.upper()}_URL", url_of(name, "guest:s%40cret"))
        fixture = fixture_of("CREATE TABLE t (n INT)")
        engine = load_engine(name, {}).engine
        with pytest.raises(EngineUnavailable, match="guest may not create databases") as raised:
            opened(engine, fixture, tmp_path).__enter__()
        engine.stop()
        grant = raised.value.hint.partition("run: ")[2]
        run(admin, grant, f"CREATE DATABASE {abandoned}", f"CREATE DATABASE {theirs}")
        with opened(engine, fixture, tmp_path) as session:
            [[ours]] = rows_of(session, "SELECT DATABASE()")
            other_run = load_engine(name, {}).engine
            other_run.version()
            other_run.stop()
            assert rows_of(session, "SELECT count(*) FROM t") == [[0]]
        engine.stop()
        left = {database for (database,) in run(admin, "SHOW DATABASES")}
        run(admin, f"DROP DATABASE {theirs}", "DROP USER guest@localhost")
    assert left & {abandoned, theirs, ours} == {theirs}


@pytest.mark.parametrize("login", ["nobody:hunter2", "nobody:hun/ter2", "nobody:hun#ter2"])
def test_a_password_is_never_printed(login, monkeypatch):
    monkeypatch.setenv("GQT_MARIADB_URL", url_of("mariadb", login))
    with pytest.raises(EngineUnavailable, match="GQT_MARIADB_URL") as raised:
        load_engine("mariadb", {}).engine.version()
    assert "hun" not in str(raised.value)
    assert raised.value.__context__ is None


def test_a_missing_server_says_how_to_get_it(name, monkeypatch, tmp_path):
    monkeypatch.delenv(f"GQT_{name.upper()}_URL", raising=False)
    # MariaDB's own `mysqld` is no MySQL.
    if name == "mysql":
        (tmp_path / "mysqld").symlink_to(installation._program(FLAVOURS["mariadb"], ""))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(installation, "_INSTALLED", ())
    with pytest.raises(EngineUnavailable, match=f"brew install {name}"):
        load_engine(name, {}).engine.version()
