"""A throwaway server, from the `mysqld` or `mariadbd` on this machine."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path

from filelock import FileLock

from gqt import EngineUnavailable
from gqt_engines.mysql.flavours import MYSQL, Flavour, flavour_of, version_in
from gqt_engines.sql.throwaway import Commands, ServerKind, throwaway_server

_INSTALLED = (
    *("/usr/local/sbin", "/usr/sbin", "/usr/libexec", "/usr/local/mysql/bin"),
    *("/opt/homebrew/opt/m*/bin", "/usr/local/opt/m*/bin"),
)
_STORAGE = ["--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--skip-log-bin"]
_SERVING = [
    *("--skip-networking", "--performance-schema=0", "--max-connections=500"),
    *("--innodb-buffer-pool-size=512M", "--innodb-buffer-pool-load-at-startup=0"),
    # A table is then a matter of pages, where a file of its own would have to be synced.
    *("--innodb-file-per-table=0", "--loose-innodb-change-buffering=none"),
    *("--character-set-server=utf8mb4", "--max-allowed-packet=1G", "--pid-file=pid"),
]
_MYSQL = ["--innodb-redo-log-capacity=32M", "--innodb-flush-method=nosync", "--loose-mysqlx=0"]
# Its keys would be made anew for each server, and a socket needs none.
_MYSQL += [
    "--auto-generate-certs=0",
    "--tls-version=",
    "--skip-sha256-password-auto-generate-rsa-keys",
]
_MYSQL += ["--skip-caching-sha2-password-auto-generate-rsa-keys"]
_MARIADB = ["--innodb-log-file-size=32M", "--innodb-use-native-aio=0"]


@contextmanager
def throwaway(flavour: Flavour, run: str) -> Iterator[Path]:
    """The socket of the run's server, on which `root` needs no password."""
    remedy = f"set {flavour.url_variable} to a server on which you may create databases"
    if os.name != "posix":
        raise EngineUnavailable(f"a throwaway {flavour.title} cannot run here", hint=remedy)
    program = _program(flavour, remedy)

    def commands(data: Path) -> Commands:
        private = [f"--socket={data / 'socket'}", f"--secure-file-priv={data}", f"--tmpdir={data}"]
        serve = [program, *_options(flavour, data), *_SERVING, *private]
        with suppress(OSError, subprocess.CalledProcessError):
            return ["cp", "-R", f"{_pristine(flavour, program)}/.", data], serve
        return _initialising(flavour, program, data), serve

    kind = ServerKind(flavour.name, "socket", "pid", "SIGKILL", "MYSQL_")
    with throwaway_server(kind, run, commands, str(program), remedy) as data:
        yield data / "socket"


def _program(flavour: Flavour, remedy: str) -> Path:
    """The first on PATH, or else in a usual place. MariaDB installs a `mysqld` too."""
    folders = [*os.get_exec_path(), *(one for pattern in _INSTALLED for one in glob(pattern))]
    found = filter(None, (shutil.which(flavour.program, path=folder) for folder in folders))
    for program in dict.fromkeys(Path(one).resolve() for one in found):
        said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        banner = said.partition(" Ver ")[2]
        if flavour_of(banner) is flavour and version_in(banner) >= flavour.oldest:
            return program
    oldest = ".".join(map(str, flavour.oldest))
    raise EngineUnavailable(
        f"no {flavour.title} server of {oldest} or later is installed: "
        f"no such {flavour.program} was found",
        hint=f"install it ({flavour.package}),\nor {remedy}",
    )


def _options(flavour: Flavour, data: Path) -> list[str]:
    as_root = ["--user=root"] if os.geteuid() == 0 else []
    own = _MYSQL if flavour is MYSQL else _MARIADB
    return ["--no-defaults", f"--datadir={data}", *as_root, *_STORAGE, *own]


def _initialising(flavour: Flavour, program: Path, data: Path) -> list[str]:
    if flavour is MYSQL:
        return [str(program), *_options(flavour, data), "--initialize-insecure"]
    base = program.parent.parent
    near = os.pathsep.join([str(base / "bin"), str(base / "scripts"), *os.get_exec_path()])
    script = shutil.which("mariadb-install-db", path=near) or "mariadb-install-db"
    login = ["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"]
    # Given a user, the script would also change the owner of files of the installation.
    options = [option for option in _options(flavour, data) if option != "--user=root"]
    return [script, *options, *login]


def _pristine(flavour: Flavour, program: Path) -> Path:
    """A new server's data folder. It takes seconds to make, so it is kept from run to run."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    recipe = _initialising(flavour, program, Path()), program.stat().st_mtime_ns
    parent = cache.absolute() / "pytest-gqt" / flavour.name
    folder = parent / hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    parent.mkdir(parents=True, exist_ok=True)
    with FileLock(parent / "lock"):
        if not folder.exists():
            for left_by_a_kill in parent.glob("tmp*"):
                shutil.rmtree(left_by_a_kill, ignore_errors=True)
            with tempfile.TemporaryDirectory(dir=parent) as scratch:
                data = Path(scratch, "data")
                command = _initialising(flavour, program, data)
                subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
                data.rename(folder)
    return folder
