"""Which of our two distributions is installed, and how to add to it what an engine needs."""

from contextlib import suppress
from importlib.metadata import Distribution, PackageNotFoundError, distribution

from gqt.errors import GqtError

FULL = "pytest-gqt"
SLIM = "pytest-gqt-slim"
"""The same code, without Lance and Arrow among its dependencies."""


def _found() -> list[Distribution]:
    found = []
    for name in (FULL, SLIM):
        with suppress(PackageNotFoundError):
            found.append(distribution(name))
    return found


def installed() -> Distribution:
    if found := _found():
        return found[0]
    raise GqtError(f"{FULL} is imported, but not installed", hint="install it with pip")


def is_slim() -> bool:
    return [found.name for found in _found()] == [SLIM]


def refuse_both() -> None:
    """pip cannot be told that two distributions conflict, and lets one overwrite the other."""
    if len(_found()) > 1:
        raise GqtError(
            f"{FULL} and {SLIM} are both installed, and each overwrites the other's files",
            hint=f"pip uninstall {FULL} {SLIM}\nthen install one of them again",
        )


def offers(extra: str) -> bool:
    return extra in installed().metadata.get_all("Provides-Extra", [])


def install_hint(extra: str) -> str:
    """What is an extra of the slim distribution may be a plain dependency of the full one."""
    return f"pip install '{installed().name}{f'[{extra}]' if offers(extra) else ''}'"
