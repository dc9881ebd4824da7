"""What `gqt init` adds to the configuration that a project has. Every other byte is kept."""

import os
import re
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

from gqt import Location
from gqt_runner.project import project_root, write_atomically
from gqt_runner.review import PYTEST_FILES, FileTree, pytest_options

_TESTPATHS = re.compile(rb"""(?m)^([ \t]*(?:[\w.]+\.)?testpaths[ \t]*[=:][ \t]*)(\[|"{3}|["']|)""")


def add_to_config(folder: Path, table: str, line: str = "") -> None:
    """Put a line, such as `key = 1`, in a table of pyproject.toml, unless the key has a value."""
    path = project_root(folder) / "pyproject.toml"
    if not (path.exists() and folder.is_relative_to(path.parent)):
        path = folder / path.name
    old = path.read_bytes() if path.exists() else b""
    if _has(old, table, line):
        return
    end = b"\r\n" if b"\r\n" in old else b"\n"
    header, addition = f"[{table}]".encode(), line.encode() + end * bool(line)
    found = re.search(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*" + re.escape(header) + rb".*\n?", old)
    before, after = (old[: found.end()], old[found.end() :]) if found else (old, b"")
    before += end * (bool(before) and not before.endswith(b"\n"))
    new = before + (b"" if found else end * bool(old) + header + end) + addition + after
    if _has(new, table, line):
        write_atomically(path, new)
        print(f"set    [{table}] {line}".rstrip() + f" in {Location(path)}")
    else:
        print(f"left   {Location(path)}: add [{table}] {line}".rstrip() + " to it yourself")


def _has(data: bytes, table: str, line: str) -> bool:
    """False too for a text that is not valid, as when a table is written inline and again."""
    try:
        values = tomllib.loads(data.decode("utf-8-sig"))
        for key in (*table.split("."), *tomllib.loads(line)):
            values = values[key]
    except (ValueError, KeyError, TypeError):
        return False
    return True


def add_to_testpaths(cases: Path) -> None:
    """Where pytest is told to look in some folders only, make this one of them."""
    root = project_root(cases)
    tree, folder = FileTree(root), Path(os.path.relpath(cases, root))
    places = [place.as_posix() for place in (folder, *folder.parents)]
    for name in PYTEST_FILES:
        before = pytest_options(tree, name).get("testpaths")
        if not before or any(fnmatchcase(p, os.path.normpath(t)) for t in before for p in places):
            continue
        path = root / name
        old = path.read_bytes()
        if len(found := list(_TESTPATHS.finditer(old))) == 1:
            word = f'"{places[0]}", ' if found[0][2] == b"[" else f"{places[0]} "
            start, rest = old[: found[0].end()], old[found[0].end() :]
            if rest[:1] in b"\r\n":
                word = " " * start.endswith((b"=", b":")) + word.rstrip()
            write_atomically(path, start + word.encode() + rest)
            print(f"added  {places[0]} to testpaths in {Location(path)}")
        else:
            print(f"left   {Location(path)}: add {places[0]} to its testpaths yourself")
