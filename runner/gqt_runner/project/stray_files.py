"""Refusing a file that a fixture would pass over, leaving a table empty or an index out."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from gqt import GqtError, Location, Source
from gqt.errors import nearest, suggest
from gqt.sql import tokens
from gqt_runner.project.installed import engine_names
from gqt_runner.project.migrations import Migrations

DATA_SUFFIXES = (".csv", ".jsonl", ".parquet", ".lance")
FIXED_NAMES = ("seed.jsonl", "generate.yaml", "fixture.toml", "statistics.json")

_SCRIPT = re.compile(r"schema(?:\.([\w-]+))?\.(?:sql|pg)|setup(?:\.([\w-]+))?\.sql|setup\.gq")
_SCRIPT_SUFFIXES = {".sql", ".ddl", ".psql", ".pgsql", ".pg", ".gq"}
# These are compiled only when a fixture holds a file that it does not load.
_OTHER_ROWS = (
    r"\.(?:tsv|psv|tab|tbl|json|ndjson|jsonlines|xls[xmb]?|ods|numbers|pq|parq|avro|orc|arrows?"
    r"|feather|ipc|gz|tgz|zip|zstd?|bz2|xz|lz4|7z|tar|dump)"
)
_HARMLESS = (
    r"(?i)^(?:readme|licen[cs]e|copying|notice|changelog|makefile)(?:\.txt)?$|[~#]$"
    r"|\.(?:bak|backup|orig|old|rej|save|sw[op]|tmp|md|markdown|rst|adoc|pdf|png|svg|jpe?g|log"
    r"|pyc?|ipynb|sh|bash|zsh|ps1|bat|r|rb|pl|jl|[mc]?js|ts|go|rs|java|scala|awk|jq|mk)$"
)
_DECLARED = r"""(?i)\b(?:table(?:\s+if\s+not\s+exists)?|node|edge)\s+(?:\S+?\.)?["`\[]?(\w+)"""
_COLUMN_NAMES = rb'(?:\xef\xbb\xbf)?"?\w+"?(?:[,;|\t]"?\w+"?)+\r?\n'
_NAMED = r"""(?:\S+ \. )?["`]?(\w+)"""
_NEW_INDEX = rf"(?:^|; )create (?:unique )?index (?:concurrently )?(?:if not exists )?{_NAMED}"
_FILLED = rf"(?:^|; )(?:insert (?:or \w+ )?into|copy) {_NAMED}"
_SAVE_ROWS = "save the rows as <table>.csv, .jsonl or .parquet, or move the file away"


def is_hidden(path: Path) -> bool:
    """Such as the locks that editors and spreadsheets leave."""
    return path.name.startswith((".", "~$"))


def refuse_stray_files(
    folder: Path, loaded: Collection[Path], schema: Sequence[Source], migrations: Migrations
) -> None:
    """`loaded` are the files of rows."""
    used = {*loaded, *migrations.matched, *migrations.watched}
    for path in sorted(folder.iterdir()):
        if is_hidden(path) or path in used or path.name in FIXED_NAMES:
            continue
        if script := _SCRIPT.fullmatch(path.name):
            if (engine := script[1] or script[2]) and engine not in engine_names():
                hint = suggest(engine, engine_names())
                raise GqtError(f"unknown engine `{engine}`", Location(path), hint)
        elif path.is_dir():
            if not any(path in file.parents for file in used) and _holds_stray_rows(path):
                cause = "fixtures do not read rows in a subfolder"
                raise GqtError(cause, Location(path), "move the files up")
        elif not re.search(_HARMLESS, path.name):
            declared = {name.lower() for one in schema for name in re.findall(_DECLARED, one.text)}
            empty = declared - {one.stem.lower() for one in loaded}
            _refuse_file(path, empty, command=bool(migrations.run))


def refuse_forgotten_scripts(
    folder: Path, loaded: Collection[Path], sources: Sequence[Source], migrations: Migrations
) -> None:
    """Scripts in a subfolder, or beside a command, are mostly queries and old copies.

    One is refused only if it adds to the fixture an index, or a table's only rows, that nothing
    else there gives. `sources` are all the texts that the fixture loads.
    """
    used = {*migrations.matched, *migrations.watched}
    scripts = [path for path in _other_scripts(folder) if path not in used]
    if not scripts:
        return
    known = " ; ".join(
        [*(source.text for source in sources), *map(_any_text, migrations.watched)]
    ).lower()
    if migrations.run and ".sql" in f"{known} {migrations.command}":
        # Nothing tells which scripts such a command runs.
        return
    words = set(re.findall(r"\w+", known))
    seeded = re.findall(r"""(?:into|copy|"type"\s*:|name:)\s*(?:\w+\.)?["'`]?(\w+)""", known)
    empty = set(re.findall(_DECLARED, known)) - {*seeded, *(path.stem.lower() for path in loaded)}
    for path in scripts:
        sql = " ".join(token[0] for token in tokens(_any_text(path))).lower()
        if re.search(r"(?:^|; )create (?:\w+ )?table ", sql):
            continue
        # An index with no name has ON in its place.
        indexes = [name for name in re.findall(_NEW_INDEX, sql) if name not in {*words, "on"}]
        lost = [f"the index `{name}`" for name in indexes]
        lost += [f"the rows of `{name}`" for name in re.findall(_FILLED, sql) if name in empty]
        if lost:
            hint = "put its statements in setup.sql, or move the file away"
            hint += "\nif the command runs it, name it under `watch`" if migrations.run else ""
            cause = f"fixtures do not run this file, so {lost[0]} would be missing"
            raise GqtError(cause, Location(path), hint)


def _other_scripts(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if is_hidden(path) or _SCRIPT.fullmatch(path.name) or path.suffix == ".lance":
            continue
        if not path.is_dir():
            yield from [path] if path.suffix.lower() == ".sql" else []
        elif not (path.is_symlink() or _is_fixture(path)):
            yield from _other_scripts(path)


def _any_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def _is_fixture(folder: Path) -> bool:
    inside = (path for path in folder.iterdir() if not is_hidden(path))
    return any(_SCRIPT.fullmatch(p.name) or p.suffix in (".toml", ".lance") for p in inside)


def _holds_stray_rows(folder: Path) -> bool:
    inside = [path for path in folder.iterdir() if not is_hidden(path)]
    return not _is_fixture(folder) and any(
        path.suffix.lower() in (*DATA_SUFFIXES, ".tsv")
        or (path.is_dir() and not path.is_symlink() and _holds_stray_rows(path))
        for path in inside
    )


def _refuse_file(path: Path, empty_tables: Collection[str], *, command: bool) -> None:
    at, suffix = Location(path), path.suffix.lower()
    suffixes = {one.lower().strip() for one in path.suffixes}
    if suffix == ".json" and nearest(path.name, ["statistics.json"], 0.7):
        raise GqtError(
            "fixtures do not read a file of this name", at, "did you mean `statistics.json`?"
        )
    if re.fullmatch(_OTHER_ROWS, suffix):
        raise GqtError(f"fixtures do not read {path.suffix} files", at, _SAVE_ROWS)
    if suffix not in _SCRIPT_SUFFIXES and path.suffix and path.with_suffix("").is_file():
        # A checksum or template of the file beside it.
        return
    if close := nearest(path.name, ("schema.sql", "schema.pg", "setup.sql", *FIXED_NAMES), 0.8):
        raise GqtError("fixtures do not read a file of this name", at, f"did you mean `{close}`?")
    if suffixes & _SCRIPT_SUFFIXES:
        # Beside a command, it is left to `refuse_forgotten_scripts`.
        if not command:
            hint = "put its statements in schema.sql or setup.sql, or move the file away"
            raise GqtError("fixtures do not run a file of this name", at, hint)
    elif (
        suffixes & set(DATA_SUFFIXES)
        or path.name.partition(".")[0].lower() in empty_tables
        or _begins_with_column_names(path)
    ):
        raise GqtError("fixtures do not read rows from a file of this name", at, _SAVE_ROWS)


def _begins_with_column_names(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return bool(re.fullmatch(_COLUMN_NAMES, file.readline(4096)))
    except OSError:
        return False
