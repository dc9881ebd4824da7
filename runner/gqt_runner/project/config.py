"""`[tool.gqt]` in pyproject.toml, and the TOML of fixtures."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gqt import GqtError, Location
from gqt.case import MOST_TIMEOUT_MS
from gqt.changes import TOLERABLE
from gqt.errors import suggest
from gqt.text import read_text
from gqt_runner.project.installed import check_engine

_KEYS: dict[str, type] = {
    "engine": str,
    "cases": str,
    "snapshots": str,
    "fixtures": str,
    "timeout_ms": int,
    "build_timeout_ms": int,
    "cache_mb": int,
    "tolerate": list,
    "settings": dict,
}
_TYPE_NAMES = {str: "a string", int: "a whole number", list: "a list of strings", dict: "a table"}


@dataclass(frozen=True, slots=True)
class Config:
    engine: str = "graph"
    cases: str = "cases"
    """The folder whose layout moved snapshots follow."""
    snapshots: str | None = None
    fixtures: str | None = None
    timeout_ms: int = 60_000
    build_timeout_ms: int = 600_000
    cache_mb: int = 4096
    tolerate: list[str] = field(default_factory=list)
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By engine."""


class Toml:
    """One table of a TOML file, which can say in which line a key is."""

    def __init__(self, text: str, path: Path, *table: str) -> None:
        self._text, self._path = text, path
        self._start = max(text.find("[" + ".".join(table)), 0) if table else 0
        try:
            self.values = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"line (\d+)", str(error))
            at = Location(path, int(line[1]) if line else text.count("\n") + 1)
            raise GqtError(f"not valid TOML: {error}", at) from None
        for name in table:
            self.values = self.values.get(name, {})
            if not isinstance(self.values, dict):
                raise GqtError(f"`{name}` must be a table", self.place(name))

    def place(self, key: str) -> Location:
        found = re.compile(rf"(?m)^[^#\n=]*?\b{re.escape(key)}\b").search(self._text, self._start)
        return Location(self._path, self._text.count("\n", 0, found.end()) + 1 if found else 0)

    def check(self, known: Mapping[str, type]) -> None:
        for key, value in self.values.items():
            if key not in known:
                raise GqtError(f"unknown key `{key}`", self.place(key), suggest(key, known))
            items = value if isinstance(value, list) else ()
            if type(value) is not known[key] or not all(isinstance(item, str) for item in items):
                raise GqtError(f"`{key}` must be {_TYPE_NAMES[known[key]]}", self.place(key))


def read_config(path: Path) -> Config:
    return parse_config(read_text(path), path) if path.is_file() else Config()


def parse_config(text: str, path: Path, *, check_engines: bool = True) -> Config:
    """Without `check_engines`, the engines that it names need not be installed."""
    toml = Toml(text, path, "tool", "gqt")
    toml.check(_KEYS)
    config = Config(**toml.values)
    for kind in config.tolerate:
        if kind not in TOLERABLE:
            cause = f"changes of kind `{kind}` cannot be tolerated"
            raise GqtError(cause, toml.place("tolerate"), suggest(kind, TOLERABLE))
    for key in ("timeout_ms", "build_timeout_ms"):
        if not 1 <= getattr(config, key) <= MOST_TIMEOUT_MS:
            raise GqtError(f"`{key}` must be from 1 to {MOST_TIMEOUT_MS}", toml.place(key))
    if config.cache_mb < 0:
        raise GqtError("`cache_mb` must be 0 or more", toml.place("cache_mb"))
    if check_engines and (config.settings or "engine" in toml.values):
        check_engine(config.engine, toml.place("engine"))
        for engine, settings in config.settings.items():
            if not isinstance(settings, dict):
                hint = "put settings under their engine, as in [tool.gqt.settings.sqlite]"
                raise GqtError(f"`settings.{engine}` is not a table", toml.place(engine), hint)
            check_engine(engine, toml.place(engine))
    return config
