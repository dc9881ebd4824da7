"""The engines that are installed, as their entry points name them."""

import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from gqt import GqtError, Location
from gqt.errors import suggest


@cache
def _installed(search_path: tuple[str, ...]) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="gqt.engines")}


def engine_names() -> list[str]:
    return sorted(_installed(tuple(sys.path)))


def engines_by_driver() -> dict[str, str]:
    """For each driver on whose connections an engine can explain, the name of that engine."""
    return _engines_in("gqt.drivers", tuple(sys.path))


def engines_by_frame_package() -> dict[str, str]:
    """For each package whose frames an engine can plan, the name of that engine."""
    return _engines_in("gqt.frames", tuple(sys.path))


@cache
def _engines_in(group: str, search_path: tuple[str, ...]) -> dict[str, str]:
    names = {point.value: name for name, point in _installed(search_path).items()}
    points = entry_points(group=group)
    return {point.name: names[point.value] for point in points if point.value in names}


def check_engine(name: str, at: Location | None) -> None:
    if name not in _installed(tuple(sys.path)):
        raise GqtError(f"unknown engine `{name}`", at, suggest(name, engine_names()))


def engine_entry_point(name: str) -> EntryPoint:
    check_engine(name, None)
    return _installed(tuple(sys.path))[name]
