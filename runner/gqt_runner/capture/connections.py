"""What a user may give as a connection, and the engine that explains on it.

SQLAlchemy and Django are imported only once one of their objects is given.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Literal

import pytest

from gqt import GqtError
from gqt.engine import Borrowing, Stopping
from gqt.errors import listing
from gqt_runner.capture.links import DriverLink, Hear, Link, packages_of
from gqt_runner.execution import LoadedEngine, load_engine
from gqt_runner.project import engines_by_driver

_KEPT = pytest.StashKey[dict[str, LoadedEngine]]()


def link_to(target: object, query: object = None) -> Link:
    packages = packages_of(target)
    if "sqlalchemy" in packages:
        from sqlalchemy import __version__

        if __version__.startswith(("0.", "1.")):
            cause = f"`plans` needs SQLAlchemy 2.0 or later, and this is {__version__}"
            raise GqtError(cause, hint="upgrade it, or give the driver's own connection")
        from gqt_runner.capture.sqlalchemy_link import SQLAlchemyLink

        return SQLAlchemyLink(target, query)
    if "django" in packages:
        from gqt_runner.capture.django_link import DjangoLink

        return DjangoLink(target)
    if "asyncpg" in packages or (hasattr(target, "cursor") and hasattr(target, "__aenter__")):
        hint = (
            "asyncio connections are taken through SQLAlchemy: give an AsyncEngine or session,\n"
            "or give the query to `plans.explain` on a synchronous connection"
        )
        raise GqtError(f"cannot plan on a bare {type(target).__name__} of {packages[0]}", hint=hint)
    if not hasattr(target, "cursor"):
        hint = (
            "give a connection of sqlite3, psycopg, psycopg2, PyMySQL, mysqlclient or DuckDB,\n"
            "or one of SQLAlchemy or Django"
            "\n`plans.explain` also takes a frame of PySpark, DataFusion or DuckDB"
        )
        raise GqtError(f"expected a connection, found {type(target).__name__}", hint=hint)
    return DriverLink(target)


def watch_orm(name: Literal["django", "sqlalchemy"], hear: Hear) -> AbstractContextManager[None]:
    """A block within which `hear` gets what the ORM sends to any of its databases."""
    if name == "django":
        from gqt_runner.capture.django_link import watch_django

        return watch_django(hear)
    from gqt_runner.capture.sqlalchemy_link import watch_sqlalchemy

    return watch_sqlalchemy(hear)


def engine_for(link: Link) -> LoadedEngine:
    return engine_of_drivers(link.drivers)


def engine_of_drivers(drivers: Sequence[str]) -> LoadedEngine:
    known = engines_by_driver()
    name = next((known[driver] for driver in drivers if driver in known), None)
    engine = load_engine(name, {}) if name else None
    if not (engine and engine.can.has(Borrowing)):
        cause = f"no engine can plan through the driver `{drivers[0]}`"
        raise GqtError(cause, hint=f"the drivers that work are {listing(sorted(known))}")
    return engine


def kept_for_the_run(engine: LoadedEngine, config: pytest.Config) -> LoadedEngine:
    """The run's one engine of that name, so that its planning copies last from test to test."""
    kept = config.stash.setdefault(_KEPT, {})
    if engine.name not in kept and (stopping := engine.can.get(Stopping)):
        config.add_cleanup(stopping.stop)
    return kept.setdefault(engine.name, engine)
