"""Reading a case's fixture, from its own sections or from a folder."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from gqt import Batches, Fixture, GqtError, Location, Source
from gqt.case import Case, Recipe, SeedLines
from gqt.errors import suggest
from gqt.statistics import Statistics, read_statistics
from gqt.text import read_text
from gqt_runner.project.config import Config
from gqt_runner.project.migrations import read_migrations
from gqt_runner.project.stray_files import (
    DATA_SUFFIXES,
    FIXED_NAMES,
    is_hidden,
    refuse_forgotten_scripts,
    refuse_stray_files,
)


class Fixtures:
    """Reads each folder once for each engine."""

    def __init__(self) -> None:
        self._read: dict[tuple[Path, str, str], Fixture] = {}

    def of(self, case: Case, fixtures: Path, engine: str, language: str, identity: str) -> Fixture:
        """`identity` is all that a fixture built by this engine depends on, besides its content."""
        if case.fixture:
            memo = (fixtures, case.fixture.text, identity)
            if memo not in self._read:
                folder, note = _find(fixtures, case.fixture), note_on_default(case, engine)
                self._read[memo] = _read_folder(folder, engine, language, identity, note)
            base = self._read[memo]
        else:
            base = Fixture(
                _digest(identity, case.schema.text if case.schema else "", case.seed_key),
                schema=[case.schema] if case.schema else [],
                seeds=[case.seed] if case.seed else [],
            )
        setup = [case.setup] if case.setup else []
        indexes = case.indexes
        key = _digest(base.key, str(indexes), *(source.text for source in setup))
        return replace(base, key=key, setup=[*base.setup, *setup], indexes=indexes)


def note_on_default(case: Case, engine: str) -> str:
    """Empty, unless the case runs on this engine only for want of another."""
    if case.options.engines or engine != Config().engine:
        return ""
    return (
        f"the case names no engine, so it ran on {engine}: "
        "set `engine` under `--- runner`, or in [tool.gqt] of pyproject.toml"
    )


def _digest(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _content(path: Path) -> str:
    """A digest of a file, or of all the files in a folder."""
    if path.is_dir():
        return _digest(*(child.name + _content(child) for child in sorted(path.iterdir())))
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise GqtError(f"cannot read the file: {error.strerror}", Location(path)) from None


def _find(fixtures: Path, name: Source) -> Path:
    folder = fixtures / name.text
    if not folder.is_dir():
        others = sorted(path.name for path in fixtures.glob("*") if path.is_dir())
        hint = suggest(name.text, others) or f"make the folder {Location(folder)}"
        raise GqtError(f"there is no fixture `{name.text}` in {Location(fixtures)}", name.at, hint)
    return folder


def _read_folder(folder: Path, engine: str, language: str, identity: str, note: str) -> Fixture:
    def first(*names: str) -> list[Source]:
        paths = [folder / name for name in names if os.path.lexists(folder / name)]
        return [Source(read_text(path), Location(path, 1)) for path in paths[:1]]

    files = _data_files(folder)
    graph = language == "gq"
    suffix = "pg" if graph else "sql"
    schema = first(f"schema.{engine}.{suffix}", f"schema.{suffix}")
    setup = first(f"setup.{engine}.sql", *(["setup.gq"] if graph else []), "setup.sql")
    seed, recipe = first("seed.jsonl"), first("generate.yaml")
    migrations = read_migrations(folder / "fixture.toml")
    if schema and (migrations.schema or migrations.run):
        hint = "a copy of the schema goes stale: delete it, and put any extras in setup.sql"
        raise GqtError("the fixture also takes its schema from fixture.toml", schema[0].at, hint)
    schema = schema or migrations.schema
    refuse_stray_files(folder, files.values(), schema, migrations)
    refuse_forgotten_scripts(folder, files.values(), [*schema, *setup, *seed, *recipe], migrations)
    if not (schema or migrations.run or any(path.suffix == ".lance" for path in files.values())):
        cause = f"the fixture has no schema for {engine}"
        raise GqtError(cause, Location(folder), f"add schema.{suffix}\n{note}".strip())
    seeds: list[Batches] = [*map(SeedLines, seed), *map(Recipe, recipe)]
    texts = [[source.text for source in part] for part in (schema, setup, seed, recipe)]
    inputs = [path.name + _content(path) for path in (*files.values(), *migrations.watched)]
    statistics, scale = _statistics(folder / "statistics.json", engine), migrations.scale
    if statistics and scale:
        cause = "the fixture has both statistics.json and a `scale`"
        raise GqtError(cause, Location(folder / "fixture.toml"), "keep one of the two")
    if statistics or scale:
        inputs.append(_content(folder / "statistics.json") if statistics else f"scale {scale}")
    key = _digest(identity, repr(texts), *migrations.command, *inputs)
    return Fixture(
        key, schema, files, seeds, setup, migrate=migrations.run, statistics=statistics, scale=scale
    )


def _statistics(path: Path, engine: str) -> Statistics | None:
    statistics = read_statistics(path) if os.path.lexists(path) else None
    if statistics and statistics.engine != engine:
        cause = f"these statistics are from {statistics.engine}, and the case runs on {engine}"
        raise GqtError(cause, Location(path), "give each engine a fixture of its own")
    return statistics


def _data_files(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if is_hidden(path) or path.name in FIXED_NAMES or path.suffix.lower() not in DATA_SUFFIXES:
            continue
        if files.setdefault(path.stem, path) != path:
            cause = f"{files[path.stem].name} also holds the rows of {path.stem}"
            raise GqtError(cause, Location(path), "keep one of the two")
    return files
