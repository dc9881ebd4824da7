"""The conditions under which the cases run again, each in a new process."""

import locale
import os
import shutil
import time
import zoneinfo
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from gqt_runner.project import is_foreign
from gqt_runner.verify.report import Report

# The first ones differ from English in their decimal mark, their sorting or their capitals.
_LOCALES = ("tr_TR", "de_DE", "fr_FR", "sv_SE", "es_ES", "ru_RU", "ja_JP", "en_US", "en_GB")
_ZONES = {"Pacific/Chatham": "CHA-12:45", "America/St_Johns": "NST3:30"}
_MOST_BYTES = 32 * 2**20


@dataclass(frozen=True, slots=True)
class Condition:
    name: str
    seed: int = 1
    env: Mapping[str, str] = field(default_factory=dict, hash=False)
    one_core: bool = False
    moved: bool = False
    reverse: bool = False


AS_THEY_ARE = Condition("as they are")
HASH_SEED = "under another hash seed"
REVERSE = "in reverse order"


def conditions(report: Report) -> list[Condition]:
    """Each has a hash seed of its own, since one other seed would often give the same order."""
    found = [AS_THEY_ARE, Condition(HASH_SEED)]
    if not hasattr(os, "sched_setaffinity"):
        report.unchecked("stable", "one core, since this system cannot confine a process to one")
    elif len(os.sched_getaffinity(0)) == 1:
        report.unchecked("stable", "another number of cores, since there is only one")
    else:
        found.append(Condition("on one core", env={"PYTHON_CPU_COUNT": "1"}, one_core=True))
    found += [Condition("from another directory", moved=True), Condition(REVERSE, reverse=True)]
    if hasattr(time, "tzset"):
        found += [_other_locale(report), _other_zone()]
    else:
        report.unchecked("stable", "locale and time zone, which a process cannot have of its own")
    return [replace(condition, seed=seed) for seed, condition in enumerate(found, 1)]


def _other_locale(report: Report) -> Condition:
    current = os.environ.get("LC_ALL") or os.environ.get("LANG", "C")
    others = (f"{name}.UTF-8" for name in _LOCALES if not current.startswith(name))
    name = next(filter(_is_installed, others), None)
    if name is None:
        name = "C.UTF-8" if current in ("C", "POSIX") else "C"
        why = (
            f"another language's locale, since none is installed (de_DE.UTF-8 would do): {name} ran"
        )
        report.unchecked("stable", why)
    return Condition(f"under another locale ({name})", env={"LC_ALL": name, "LANG": name})


def _is_installed(name: str) -> bool:
    before = locale.setlocale(locale.LC_COLLATE)
    try:
        locale.setlocale(locale.LC_COLLATE, name)
    except locale.Error:
        return False
    locale.setlocale(locale.LC_COLLATE, before)
    return True


def _other_zone() -> Condition:
    name = next(zone for zone in _ZONES if zone != os.environ.get("TZ"))
    # The C library takes a name that it has no file for as UTC.
    known = any(Path(folder, name).exists() for folder in zoneinfo.TZPATH)
    zone = name if known else _ZONES[name]
    return Condition(f"in another time zone ({zone})", env={"TZ": zone})


class Elsewhere:
    """Copies of projects, at other paths and under other names."""

    def __init__(self, roots: Iterable[Path], temporary: Path) -> None:
        self._temporary = temporary
        self._copies: dict[Path, Path] = {}
        for root in sorted(set(roots)):
            if self.of(root) == root:
                self._copies[root] = self._copy(root, temporary / f"copy{len(self._copies)}")

    def of(self, path: Path) -> Path:
        """Where the path is in the copy. Outside every project, it is where it was."""
        for root, copy in self._copies.items():
            if path.is_relative_to(root):
                return copy / path.relative_to(root)
        return path

    def _copy(self, root: Path, place: Path) -> Path:
        # What lies around the project is linked, so that `../shared` still leads there.
        for above in reversed(root.parents):
            place.mkdir()
            with suppress(OSError):
                for other in above.iterdir():
                    if other not in root.parents:
                        (place / other.name).symlink_to(other, other.is_dir())
            place /= root.parts[len(above.parts)]
        copy = place.with_name(f"moved-{root.name}")
        self._fill(root, copy)
        return copy

    def _fill(self, source: Path, copy: Path) -> None:
        copy.mkdir()
        for path in source.iterdir():
            if path.name in (".gqt", "__pycache__") or path == self._temporary:
                continue
            # A file that cannot be copied shows, if a case needs it, as a failure of that case.
            with suppress(OSError):
                if path.is_symlink():
                    (copy / path.name).symlink_to(path.readlink(), path.is_dir())
                elif path.is_dir() and not _is_bulky(path):
                    self._fill(path, copy / path.name)
                elif path.is_file() and path.stat().st_size <= _MOST_BYTES:
                    shutil.copy2(path, copy / path.name)
                else:
                    (copy / path.name).symlink_to(path, path.is_dir())


def _is_bulky(folder: Path) -> bool:
    """Cargo and other build tools tag the folders that they fill."""
    return is_foreign(folder) or (folder / "CACHEDIR.TAG").exists()
