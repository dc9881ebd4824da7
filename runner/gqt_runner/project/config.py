"""`[tool.gqt]` in pyproject.toml, and the TOML of fixtures."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from gqt import GqtError, Location
from gqt.case import MOST_TIMEOUT_MS
from gqt.errors import suggest
from gqt.text import Wording, check_mapping, read_text
from gqt_runner.project.installed import check_engine

Table = TypeVar("Table")

_WORDING = Wording(
    {
        str: "a string",
        int: "a whole number",
        bool: "true or false",
        list[str]: "a list of strings",
        dict: "a table",
    }
)


@dataclass(frozen=True, slots=True)
class GuardConfig:
    application: list[str] = field(default_factory=list)
    """Globs of the application's source files, in place of our guess."""
    ignore: list[str] = field(default_factory=list)
    """Globs of tables."""
    repeats: int = 3
    """How many times one call must send a statement, for that to be a finding."""
    statistics: str | None = None
    """A file from `gqt statistics pull`, from the project's root."""


@dataclass(frozen=True, slots=True)
class Config:
    """Each field is a key, checked by its annotation. A dataclass is a nested table."""

    engine: str = "graph"
    cases: str = "cases"
    """The folder whose layout moved snapshots follow."""
    snapshots: str | None = None
    fixtures: str | None = None
    timeout_ms: int = 60_000
    build_timeout_ms: int = 600_000
    cache_mb: int = 4096
    work: bool = False
    tolerate: list[str] = field(default_factory=list)
    record_claims: bool = False
    unchecked: list[str] = field(default_factory=list)
    """Globs of what CI leaves out on purpose."""
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By engine."""
    guard: GuardConfig | None = None
    """The table turns the guard on, even if it is empty."""


class Toml:
    """One table of a TOML file, which can say in which line a key is."""

    def __init__(self, text: str, path: Path, *table: str) -> None:
        self._text, self._path, self._table = text, path, table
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
        check_mapping(self.values, known, _WORDING, self.place)

    def read(self, shape: type[Table]) -> Table:
        """The table as a dataclass, whose fields are its keys."""
        types = {key: _toml_type(hint) for key, hint in get_type_hints(shape).items()}
        self.check({key: dict if is_dataclass(kind) else kind for key, kind in types.items()})
        nested: dict[str, object] = {
            key: Toml(self._text, self._path, *self._table, key).read(types[key])
            for key in self.values
            if is_dataclass(types[key])
        }
        return shape(**self.values | nested)


def _toml_type(hint: type) -> type:
    """TOML has no null, so `X | None` takes an X."""
    if isinstance(hint, UnionType):
        return _toml_type(get_args(hint)[0])
    return dict if get_origin(hint) is Mapping else hint


def read_config(path: Path) -> Config:
    return parse_config(read_text(path), path) if path.is_file() else Config()


def parse_config(text: str, path: Path, *, check_engines: bool = True) -> Config:
    """Without `check_engines`, the engines that it names need not be installed."""
    toml = Toml(text, path, "tool", "gqt")
    config = toml.read(Config)
    for kind in config.tolerate:
        from gqt.changes import TOLERABLE

        if kind not in TOLERABLE:
            cause = f"changes of kind `{kind}` cannot be tolerated"
            raise GqtError(cause, toml.place("tolerate"), suggest(kind, TOLERABLE))
    for key in ("timeout_ms", "build_timeout_ms"):
        if not 1 <= getattr(config, key) <= MOST_TIMEOUT_MS:
            raise GqtError(f"`{key}` must be from 1 to {MOST_TIMEOUT_MS}", toml.place(key))
    if config.guard and config.guard.repeats < 2:
        raise GqtError("`repeats` must be 2 or more", toml.place("repeats"))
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
