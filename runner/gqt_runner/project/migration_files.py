"""Which of a migration tool's files run, in what order, and which part of each."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from gqt import Location, Source
from gqt.text import read_text

_DOWN_FILE = re.compile(
    r"(?i:(?:^|\.)(?:down|rollback)\.sql$|^\d+\.undo\.)|^U\d[\d._]*(?:__|\.sql)"
)
# `3_scale_down.sql` undoes nothing. These words mark a file only beside one with the other word.
_OPPOSITES = {"down": "up", "downgrade": "upgrade", "undo": "do", "revert": "deploy"}
_UNDOING_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(_OPPOSITES)})(?=\.sql$|/)")

_SECTION = re.compile(
    r"""(?imx) ^[ \t]* (?:
        --[ \t]* (?: \+goose[ \t]+ | \+migrate[ \t]+ | migrate: ) (?: up | (?P<named>down) )\b
      | (?: -- | \# ) [ \t-]* ! (?: ups | (?P<play>downs) )\b
      | --[ \t]* (?P<mybatis> //[ \t]*@undo )\b
      | -+[ \t]* (?P<tern> create[ ]above[ ]/[ ]drop[ ]below )
      | --[ \t-]* (?P<bare> down[ \t]+migration ) [ \t-]*$
      | --[ \t-]* (?: up | (?P<plain>down) ) (?: [ \t]+migration | [ \t-]*$ )
    ) .*"""
)
_TOOL_NAME = re.compile(r"(?im)^[ \t]*--[ \t]*(?:\+goose|\+migrate|migrate:)")

_VERSIONED = re.compile(r"([VB])(\d+(?:[._]\d+)*)(?:__.*)?\.(?i:sql)")
_CALLBACK = re.compile(r"((?:before|after)[A-Z][A-Za-z]*|createSchema)(?:__.*)?\.sql")


def scripts_to_run(files: Sequence[Path]) -> list[Source]:
    """What takes an empty database to the latest version. Undoing would bring back an index."""
    texts = {file: read_text(file) for file in files if not _undoes(file)}
    ordered = sorted(texts, key=_by_numbers)
    if any(_VERSIONED.fullmatch(file.name) for file in ordered):
        ordered = _as_flyway(ordered)
    elif all(file.name == "migration.sql" for file in ordered):
        # Prisma compares the names of the folders as text.
        ordered.sort(key=lambda file: file.parts)
    elif all(re.match(r"\d{8}", file.name) and "migrate:up" in texts[file] for file in ordered):
        # So does dbmate with its files, which keeps dates of unequal length in order.
        ordered.sort(key=lambda file: file.name)
    return [Source(_up_sections(texts[file]), Location(file, 1)) for file in ordered]


def _undoes(file: Path) -> bool:
    name = f"{file.parent.name}/{file.name}"
    opposite = _UNDOING_WORD.sub(lambda word: _OPPOSITES[word[0]], name)
    paired = opposite != name and (file.parent.parent / opposite).is_file()
    return paired or bool(_DOWN_FILE.search(file.name))


def _up_sections(text: str) -> str:
    """The rest is blanked, so that lines keep their numbers."""
    by_name = bool(_TOOL_NAME.search(text))
    kept, running, began = [], True, False
    for line in text.split("\n"):
        marker = _SECTION.match(line)
        # Words such as `-- Down` may be a mere comment: in another tool's file, or with no `-- Up`.
        if marker and by_name and not _TOOL_NAME.match(line):
            marker = None
        if marker and (began or not marker["plain"]):
            running = marker.lastgroup is None
            began = began or running
        kept.append(line if running and not marker else "")
    return "\n".join(kept)


def _by_numbers(file: Path) -> str:
    """2 before 2.1, and that before 10: `~` sorts after whatever else may follow a number."""
    dotted = re.sub(r"(?<=\d)\.(?=\d)", "~", file.as_posix())
    return re.sub(r"\d+", lambda number: number[0].zfill(32), dotted)


def _as_flyway(files: Sequence[Path]) -> list[Path]:
    """The latest baseline, the later versions from every folder, then the repeatable ones."""

    def named(test: Callable[[str], object]) -> list[Path]:
        return [file for file in files if test(file.name)]

    def callbacks(*events: str) -> list[Path]:
        return [f for event in events for f in named(re.compile(rf"{event}(__|\.)").match)]

    versioned = named(_VERSIONED.fullmatch)
    baselines = sorted((file for file in versioned if file.name[0] == "B"), key=_version)[-1:]
    versions = [file for file in versioned if file.name[0] == "V"]
    # One history has each version once, so folders that share one are histories of their own.
    shared = len(set(map(_version, versions))) < len(versions)
    versions.sort(key=lambda file: (_by_numbers(file.parent) if shared else "", _version(file)))
    repeatable = named(re.compile("R__").match)
    known = {*versioned, *repeatable, *named(_CALLBACK.fullmatch)}
    others = [file for file in files if file not in known]
    first = _by_numbers(versioned[0])
    return [
        *(file for file in others if _by_numbers(file) < first),
        *callbacks("beforeMigrate", "beforeEachMigrate"),
        *baselines,
        *(file for file in versions if not baselines or _version(file) > _version(baselines[0])),
        *callbacks("afterVersioned", "beforeRepeatables"),
        *sorted(repeatable, key=lambda file: file.stem.replace("_", " ")),
        *callbacks("afterEachMigrate", "afterMigrateApplied", "afterMigrate"),
        *(file for file in others if _by_numbers(file) >= first),
    ]


def _version(file: Path) -> tuple[int, ...]:
    """`V2_1`, `V2.1` and `V02.1.0` are one version."""
    digits = re.sub(r"(?:[._]0+)+$", "", file.stem[1:].partition("__")[0])
    return tuple(map(int, re.split(r"[._]", digits)))
