"""A throwaway cluster, which the workers of one test run share."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob
from pathlib import Path

from gqt import EngineUnavailable
from gqt_engines.sql.throwaway import Commands, ServerKind, throwaway_server

_PORT = 5432
_USER = "gqt"
_KIND = ServerKind(
    "postgres", f".s.PGSQL.{_PORT}", "postmaster.pid", "SIGQUIT", "PG", "ready", account="postgres"
)
_INITDB = [f"--username={_USER}", "--auth=trust", "--locale=C", "--encoding=UTF8", "--no-sync"]
_NO_CHECKSUMS = "--no-data-checksums"
_SERVER = ["--listen_addresses=", f"--port={_PORT}", "--fsync=off", "--autovacuum=off"]
_INSTALLED = (
    "/usr/lib/postgresql/*/bin/initdb",
    "/usr/pgsql-*/bin/initdb",
    "/opt/homebrew/opt/postgresql*/bin/initdb",
    "/usr/local/opt/postgresql*/bin/initdb",
)
_OR_A_SERVER = "set GQT_POSTGRES_URL to a server on which you may create databases"


@contextmanager
def throwaway(run: str) -> Iterator[dict[str, str]]:
    """Connection parameters of the run's cluster, which is started if it is not up yet."""
    if os.name != "posix":
        raise EngineUnavailable("a throwaway PostgreSQL cannot run here", hint=_OR_A_SERVER)
    programs = _programs()

    def commands(data: Path) -> Commands:
        serve = [programs / "postgres", "-D", data, "-k", data, *_SERVER]
        # From version 18 checksums are on by default, and loading statistics edits pages.
        usage = subprocess.run([programs / "initdb", "--help"], capture_output=True).stdout
        unchecked = [_NO_CHECKSUMS] * (_NO_CHECKSUMS.encode() in usage)
        return [programs / "initdb", *_INITDB, *unchecked, data], serve

    called = f"the PostgreSQL in {programs}"
    with throwaway_server(_KIND, run, commands, called, _OR_A_SERVER) as data:
        # The blanks keep PGHOSTADDR and PGOPTIONS, which are meant for another server, out.
        yield {
            "host": str(data),
            "port": str(_PORT),
            "user": _USER,
            "dbname": "postgres",
            "hostaddr": "",
            "options": "",
        }


def _programs() -> Path:
    """The folder of the `initdb` on PATH or, failing that, of the newest one installed."""
    installed = [path for pattern in _INSTALLED for path in glob(pattern)]
    installed.sort(key=lambda path: [int(number) for number in re.findall(r"\d+", path)])
    for initdb in filter(None, [shutil.which("initdb"), *reversed(installed)]):
        folder = Path(initdb).resolve().parent
        # Client packages ship an initdb with no server beside it.
        if (folder / "postgres").exists():
            return folder
    hint = f"install it (apt install postgresql, or brew install postgresql),\nor {_OR_A_SERVER}"
    raise EngineUnavailable("no PostgreSQL server is installed: initdb was not found", hint=hint)
