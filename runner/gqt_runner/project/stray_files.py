"""Refusing a file that a fixture would pass over, leaving a table empty or an index out."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from gqt import GqtError, Location, Source
from gqt.errors import nearest, suggest
from gqt_runner.project.installed import engine_names
from gqt_runner.project.migrations import Migrations

DATA_SUFFIXES = (".csv", ".jsonl", ".parquet", ".lance")
FIXED_NAMES = ("seed.jsonl", "generate.yaml", "fixture.toml")

_SCRIPT = re.compile(r"schema(?:\.([\w-]+))?\.(?:sql|pg)|setup(?:\.([\w-]+))?\.sql|setup\.gq")
_SCRIPT_SUFFIXES = {".sql", ".ddl", ".psql", ".pgsql", ".pg", ".gq"}
_OTHER_ROWS = re.compile(
    r"\.(?:tsv|psv|tab|tbl|json|ndjson|jsonlines|xls[xmb]?|ods|numbers|pq|parq|avro|orc|arrows?"
    r"|feather|ipc|gz|tgz|zip|zstd?|bz2|xz|lz4|7z|tar|dump)"
)
_HARMLESS = re.compile(
    r"(?i)^(?:readme|licen[cs]e|copying|notice|changelog|makefile)(?:\.txt)?$|[~#]$"
    r"|\.(?:bak|backup|orig|old|rej|save|sw[op]|tmp|md|markdown|rst|adoc|pdf|png|svg|jpe?g|log"
    r"|pyc?|ipynb|sh|bash|zsh|ps1|bat|r|rb|pl|jl|[mc]?js|ts|go|rs|java|scala|awk|jq|mk)$"
)
_DECLARED = re.compile(
    r"""(?i)\b(?:table(?:\s+if\s+not\s+exists)?|node|edge)\s+(?:\S+?\.)?["`\[]?(\w+)"""
)
_COLUMN_NAMES = re.compile(rb'(?:\xef\xbb\xbf)?"?\w+"?(?:[,;|\t]"?\w+"?)+\r?\n')
_SAVE_ROWS = "save the rows as <table>.csv, .jsonl or .parquet, or move the file away"


def is_hidden(path: Path) -> bool:
    """Such as the locks that editors and spreadsheets leave."""
    return path.name.startswith((".", "~$"))


def refuse_stray_files(
    folder: Path, loaded: Collection[Path], schema: Sequence[Source], migrations: Migrations
) -> None:
    """`loaded` are the files of rows."""
    declared = {name.lower() for source in schema for name in _DECLARED.findall(source.text)}
    empty = declared - {path.stem.lower() for path in loaded}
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
        elif not _HARMLESS.search(path.name):
            _refuse_file(path, empty, command=bool(migrations.run))


def _holds_stray_rows(folder: Path) -> bool:
    inside = [path for path in folder.iterdir() if not is_hidden(path)]
    if any(_SCRIPT.fullmatch(p.name) or p.suffix in (".toml", ".lance") for p in inside):
        # It is a fixture of its own.
        return False
    return any(
        path.suffix.lower() in (*DATA_SUFFIXES, ".tsv")
        or (path.is_dir() and not path.is_symlink() and _holds_stray_rows(path))
        for path in inside
    )


def _refuse_file(path: Path, empty_tables: Collection[str], *, command: bool) -> None:
    at, suffix = Location(path), path.suffix.lower()
    suffixes = {one.lower().strip() for one in path.suffixes}
    if _OTHER_ROWS.fullmatch(suffix):
        raise GqtError(f"fixtures do not read {path.suffix} files", at, _SAVE_ROWS)
    if suffix not in _SCRIPT_SUFFIXES and path.suffix and path.with_suffix("").is_file():
        # A checksum or template of the file beside it.
        return
    if close := nearest(path.name, ("schema.sql", "schema.pg", "setup.sql", *FIXED_NAMES), 0.8):
        raise GqtError("fixtures do not read a file of this name", at, f"did you mean `{close}`?")
    if suffixes & _SCRIPT_SUFFIXES:
        # Nothing tells which scripts a command runs.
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
            return bool(_COLUMN_NAMES.fullmatch(file.readline(4096)))
    except OSError:
        return False
