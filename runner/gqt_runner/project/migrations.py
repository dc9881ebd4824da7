"""`fixture.toml`: a schema that comes from the project's own migrations, and a scale."""

import glob
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from gqt import GqtError, Location, Source
from gqt.text import read_text
from gqt_runner.project.config import Toml

_MOST_SCALE = 10**9


@dataclass(frozen=True, slots=True)
class Migrations:
    schema: list[Source] = field(default_factory=list)
    command: list[str] = field(default_factory=list)
    watched: list[Path] = field(default_factory=list)
    run: Callable[[str], None] | None = None
    matched: list[Path] = field(default_factory=list)
    """All that `schema` names, with the files that do not run."""
    scale: int | None = None


def read_migrations(path: Path) -> Migrations:
    if not path.is_file():
        return Migrations()
    from gqt_runner.project.migration_files import scripts_to_run

    toml = Toml(read_text(path), path)
    toml.check(dict.fromkeys(("schema", "command", "watch"), list[str]) | {"scale": int})
    if not 1 <= toml.values.get("scale", 1) <= _MOST_SCALE:
        raise GqtError(f"`scale` must be from 1 to {_MOST_SCALE:,}", toml.place("scale"))
    command, at = toml.values.get("command", []), toml.place("command")
    if command and not toml.values.get("watch"):
        hint = 'add `watch = ["../../migrations/**/*.py"]`, or a new migration would go unseen'
        raise GqtError("`command` needs `watch`", at, hint)
    groups = _files(toml, "schema", path)
    schema = [source for files in groups for source in scripts_to_run(files)]
    scripts = [path.parent / word for word in command if os.path.isfile(path.parent / word)]
    run = partial(_run, command, at) if command else None
    watched = [*scripts, *chain(*_files(toml, "watch", path))]
    return Migrations(schema, command, watched, run, list(chain(*groups)), toml.values.get("scale"))


def _files(toml: Toml, key: str, path: Path) -> list[list[Path]]:
    """For each pattern, the files that it is the first to match."""
    groups: list[list[Path]] = []
    for pattern in toml.values.get(key, ()):
        names = glob.glob(pattern, root_dir=path.parent, recursive=True)
        matched = [Path(os.path.normpath(path.parent / name)) for name in names]
        matched += [file for folder in matched if key == "watch" for file in folder.rglob("*")]
        matched = [file for file in matched if file.is_file() and file.suffix != ".pyc"]
        if not matched:
            hint = "patterns are relative to the fixture's folder"
            raise GqtError(f"`{pattern}` matches no file", toml.place(key), hint)
        groups.append(sorted(set(matched).difference(*groups)))
    return groups


def _run(command: list[str], at: Location, url: str) -> None:
    import subprocess

    # The project's tools are beside this interpreter, whether or not its environment is active.
    tools = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    try:
        done = subprocess.run(
            command,
            cwd=at.path.parent,
            env=os.environ | {"GQT_DATABASE_URL": url, "PATH": tools},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except OSError as error:
        raise GqtError(f"cannot run the migrations: {error}", at) from None
    if done.returncode:
        output = done.stdout
        for secret in re.findall(r"(?:://[^:/@]*:(?=[^@]*@)|password=)([^@&]+)", url):
            output = output.replace(secret, "***")
        ending = "\n".join(output.splitlines()[-15:])
        raise GqtError(f"`{' '.join(command)}` exited with {done.returncode}", at, ending)
