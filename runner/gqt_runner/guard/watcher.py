"""Hearing each statement as it is sent, and keeping those that are the application's.

This runs inside the application, so it does no more than it must, and never raises.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from threading import Lock
from typing import NamedTuple

from gqt import StatementError
from gqt.engine import Borrowing, Copying, CopyingAtSize, PlanningCopy, Stopping
from gqt.statistics import Statistics
from gqt_runner.capture import (
    Origin,
    Place,
    Role,
    Roles,
    Senders,
    Sending,
    engine_of_drivers,
    reason,
)
from gqt_runner.execution import LoadedEngine
from gqt_runner.guard.evidence import Tally
from gqt_runner.guard.likeness import Likeness, StandIns, likeness_of
from gqt_runner.guard.orm import Orm

_MAY_READ = re.compile(r"\b(from|update|table|execute)\b", re.IGNORECASE)
_MOVES_SCHEMA = re.compile(
    r"(?:;|\*/|--.*\n)\s*(create|drop|alter|do|set(?! constraints)|reset|attach|detach|pragma)\b",
    re.IGNORECASE,
)
# These remember each row for the life of the process, so only the first test would see a repeat.
_CACHING = ("django/contrib/contenttypes/models.py", "django/contrib/sites/models.py")
_NOWHERE = Place("an unknown place", 0)


class Sent(NamedTuple):
    """A statement of the application's, ready to be planned when its connection is gone."""

    engine: str
    orm: Orm
    copy: PlanningCopy
    statement: Hashable
    """What the copy made of it, or the `Undetached` reason why it could not."""
    query: str
    """Its text, with no values."""
    likeness: Likeness
    built_at: Place | None
    run_at: Place | None


class Undetached(NamedTuple):
    reason: str


@dataclass(slots=True)
class Backlog:
    """What is yet to be planned."""

    sent: dict[Sent, None]
    repeated: dict[Sent, int]
    """With the most times that one call sent its text."""


class Watcher:
    def __init__(
        self,
        roles: Roles,
        repeats: int,
        tally: Tally,
        stand_ins: StandIns,
        statistics: Statistics | None = None,
    ) -> None:
        self._stand_ins, self._statistics = stand_ins, statistics
        self._roles, self._senders = roles, Senders(roles)
        self._repeats, self._tally = repeats, tally
        self._engines: dict[str, LoadedEngine] = {}
        self._engine_of = cache(self._load_engine)
        self._query = cache(self._spell_query)
        self._lock = Lock()
        self._backlog = Backlog({}, {})
        self._phase = 0
        self._lazy_loads: dict[Hashable, int] = {}
        self._copies: dict[tuple[int, int], PlanningCopy] | None = {}
        """By connection, for one phase of a test. None once the phase has changed a schema."""
        self.on_sent: Callable[[], None] | None = None

    @contextmanager
    def watching(self, orms: Sequence[Orm]) -> Iterator[None]:
        with ExitStack() as hooks:
            for orm in orms:
                hooks.enter_context(orm.watch(partial(self._hear, orm)))
            hooks.enter_context(self._senders.following())
            yield

    def begin_phase(self) -> None:
        """A fixture may have changed a schema by means that we do not hear."""
        self._phase += 1
        self._copies, self._lazy_loads = {}, {}

    def take_backlog(self) -> Backlog:
        with self._lock:
            backlog, self._backlog = self._backlog, Backlog({}, {})
        return backlog

    def remove_copies(self) -> None:
        for engine in self._engines.values():
            if stopping := engine.can.get(Stopping):
                stopping.stop()

    def _hear(self, orm: Orm, sending: Sending) -> None:
        try:
            self._consider(orm, sending)
        except StatementError:
            pass  # The connection is lost or its transaction has failed, so nothing will be run.
        except Exception as error:
            self._tally.errors.add(reason(error))

    def _consider(self, orm: Orm, sending: Sending) -> None:
        moving_verbs, may_read = _at_a_glance(str(sending.text))
        # To look once after DDL is not enough: a rollback may undo it unheard. Not so a pragma.
        if moving_verbs and self._copies is not None:
            self._copies = {} if moving_verbs == ("pragma",) else None
        if not may_read:
            return
        origin, (built_at, lazily_for) = self._senders.origin(), orm.provenance(sending)
        run_at = self._application_line(origin)
        if origin.in_migration or not (run_at or built_at):
            self._tally.left_out += 1
            return
        engine = self._engine_of(tuple(sending.drivers))
        text, params = sending.as_sent(engine)
        if not (query := self._query(engine.name, text)):
            return
        copy, likeness = self._copy_of(engine, sending), likeness_of(text, sending.params)
        try:
            statement = self._stand_ins.get(copy, likeness)
            statement = statement or copy.detach(sending.connection, text, params)
        except Exception as error:
            statement = Undetached(reason(error))
        by_test = lazily_for is not None and run_at is None
        sent = Sent(engine.name, orm, copy, statement, query, likeness, built_at, run_at)
        with self._lock:
            self._tally.of(engine.name).statements += 1
            times = self._count(sent, origin, lazily_for if by_test else None)
            if times >= self._repeats and not orm.is_cascade(sending):
                self._backlog.repeated[sent] = max(times, self._backlog.repeated.get(sent, 0))
            if not by_test:
                self._backlog.sent[sent] = None
        if self.on_sent:
            self.on_sent()

    def _application_line(self, origin: Origin) -> Place | None:
        """None if a test ran the query. When in doubt, the application did."""
        if origin.code_role is Role.APPLICATION:
            return origin.code
        if origin.in_request or not origin.in_test:
            return origin.code or origin.owner or origin.library or _NOWHERE
        return origin.owner

    def _count(self, sent: Sent, origin: Origin, rows: Hashable) -> int:
        """How often this line has sent this text in this call, or for these rows."""
        key = (self._phase, sent.query, sent.run_at, rows)
        if rows:
            self._lazy_loads[key] = self._lazy_loads.get(key, 0) + 1
            return self._lazy_loads[key]
        cached = origin.library and self._roles.name_of(origin.library.file) in _CACHING
        if cached or not (origin.call and sent.run_at):
            return 1
        origin.call.sent[key] += 1
        return origin.call.sent[key]

    def _copy_of(self, engine: LoadedEngine, sending: Sending) -> PlanningCopy:
        copies = {} if self._copies is None else self._copies
        key = id(sending.database or sending.source), id(sending.connection)
        if key not in copies:
            copies[key] = self._new_copy(engine, sending)
        return copies[key]

    def _new_copy(self, engine: LoadedEngine, sending: Sending) -> PlanningCopy:
        """On an engine that the statistics are not from, every table counts as large."""
        if self._statistics and self._statistics.engine == engine.name:
            copying = engine.can.need(CopyingAtSize, "be guarded with `statistics`")
            return copying.copy_at_size(sending.connection, self._statistics)
        return engine.can.need(Copying, "be guarded").copy_of(sending.connection, sending.connect)

    def _load_engine(self, drivers: Sequence[str]) -> LoadedEngine:
        engine = engine_of_drivers(drivers)
        return self._engines.setdefault(engine.name, engine)

    def _spell_query(self, engine: str, text: str) -> str:
        """Its text with no values, or nothing if it reads no table."""
        outline = self._engines[engine].can.need(Borrowing, "be guarded").outline(text)
        return " ".join(outline.lines) if outline.may_read else ""


@lru_cache(maxsize=4096)
def _at_a_glance(text: str) -> tuple[tuple[str, ...], bool]:
    """The verbs by which it may change a schema, and whether it may read a table."""
    verbs = set(map(str.lower, _MOVES_SCHEMA.findall(f";{text}")))
    return tuple(verbs), " FROM " in text or bool(_MAY_READ.search(text))
