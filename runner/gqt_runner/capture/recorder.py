"""Planning each statement just before it first runs, and counting it from then on."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache
from threading import Lock

from gqt import GqtError, Plan
from gqt.claims import INSERTING
from gqt.engine import (
    Borrowing,
    Catalog,
    Copying,
    CountingBorrowed,
    LookingAtRows,
    Outline,
    PlanningCopy,
    Work,
)
from gqt.observation import Observation, Sender
from gqt.plan import scans, unknown_reads
from gqt_runner.capture.held import HeldClaims
from gqt_runner.capture.links import Sending, server_side
from gqt_runner.capture.senders import CodeLine, locations, sender
from gqt_runner.capture.work import Execution, most_work
from gqt_runner.execution import LoadedEngine
from gqt_runner.progress import Stage

_ours = ContextVar("ours", default=False)
_one_at_a_time = Lock()
"""A planning copy has one connection, and the application may have many threads."""
_MOVES_PLANS = {"create", "drop", "alter", "analyze", "vacuum", "reindex", "set", "reset", "attach"}
# The way to choose a role or a tenant with a bound value, which `SET` does not take.
_SETS = re.compile(r"\bset_config\s*\(", re.IGNORECASE)


@contextmanager
def unwatched() -> Iterator[None]:
    """What is sent within the block is our own, and no capture's business."""
    before = _ours.set(True)
    try:
        yield
    finally:
        _ours.reset(before)


def reason(error: Exception) -> str:
    """Drivers and ORMs refuse a mistaken query or value with errors of any class."""
    if isinstance(error, GqtError):
        return "\n".join(filter(None, [error.cause, error.hint]))
    return f"{type(error).__name__}: {error}"


def plans_on_copy(engine: LoadedEngine, *, prefer_indexes: bool, stable: bool) -> bool:
    return stable or (prefer_indexes and engine.can.has(LookingAtRows))


def _kept(params: object) -> object:
    """The application may fill the same list or dict again."""
    return params.copy() if isinstance(params, (list, dict)) else params


@dataclass(eq=False, slots=True)
class CapturedStatement:
    """A statement, with its plan or the reason why it has none."""

    outline: Outline
    work_of: Callable[[Execution], Work | None]
    plan: Plan | None = None
    catalog: Catalog = field(default_factory=dict)
    error: str = "its planning was interrupted"
    senders: Counter[tuple[CodeLine, ...]] = field(default_factory=Counter)
    executions: list[Execution] = field(default_factory=list)

    def observation(self) -> Observation:
        plan = self.plan
        # It was planned with its first values, and a later limit or offset may be larger.
        if plan and plan.sql and self.senders.total() > 1:
            plan = replace(plan, sql=replace(plan.sql, params=None))
        return Observation(
            self.outline.lines,
            plan,
            senders=[Sender(locations(lines), n) for lines, n in self.senders.most_common()],
            catalog=lambda: self.catalog,
            count_work=cache(lambda: most_work(self.outline, self.executions, self.work_of)),
            verb=self.outline.verb,
        )

    def only_inserts(self) -> bool:
        """ORMs write a batch of new rows as `INSERT ... SELECT ... FROM (VALUES ...)`."""
        if not self.outline.may_read:
            return self.outline.verb in INSERTING
        if self.outline.verb != "insert" or not self.plan:
            return False
        return not (scans(self.plan.physical) or unknown_reads(self.plan.physical))


class Recorder:
    def __init__(
        self, engine: LoadedEngine, held: HeldClaims, *, prefer_indexes: bool, stable: bool
    ) -> None:
        self.held = held
        self.name, self.engine = engine.name, engine
        self.version = ""
        self.finished = False
        self.prefer_indexes, self.stable = prefer_indexes, stable
        on_copy = plans_on_copy(engine, prefer_indexes=prefer_indexes, stable=stable)
        self._copying = engine.can.need(Copying, "plan with `stable=True`") if on_copy else None
        self._copies: dict[object, PlanningCopy] = {}
        self._all: list[CapturedStatement] = []
        self._planned: dict[tuple[object, ...], CapturedStatement] = {}
        self._catalogs: dict[object, Catalog] = {}
        self._lock = Lock()

    @property
    def _planner(self) -> Borrowing:
        return self.engine.can.need(Borrowing, "plan on a connection of yours")

    def see(self, sending: Sending) -> None:
        """Runs inside the application, so it keeps its errors for the test's next check."""
        if _ours.get():
            return
        text, params = sending.as_sent(self.engine)
        key = (text, sending.database, server_side(sending.cursor) is None)
        with self._lock:
            captured = self._planned.get(key)
            first = captured is None
            if captured is None:
                captured = self._planned[key] = self._statement(text)
                self._all.append(captured)
            outline = captured.outline
            if outline.verb in _MOVES_PLANS or (first and _SETS.search(text)):
                self._planned, self._catalogs, self._copies = {}, {}, {}
            if outline.may_read or outline.verb in INSERTING:
                captured.senders[sender()] += 1
            if outline.may_read:
                captured.executions.append(Execution(sending.connection, text, _kept(params)))
        if first and outline.may_read:
            try:
                self._plan(captured, sending, text, params)
            except Exception as error:
                captured.error = reason(error)
            # A value such as NULL can prove that no row matches, and the next value need not.
            if captured.plan and not scans(captured.plan.physical) and not captured.only_inserts():
                with self._lock:
                    self._planned.pop(key, None)

    def explain(self, sending: Sending) -> CapturedStatement:
        text, params = sending.as_sent(self.engine)
        captured = self._statement(text)
        captured.senders[sender()] += 1
        captured.executions.append(Execution(sending.connection, text, _kept(params)))
        if not captured.outline.may_read:
            raise GqtError("nothing to check: this statement reads no table")
        self._plan(captured, sending, text, params)
        return captured

    def _statement(self, text: str) -> CapturedStatement:
        return CapturedStatement(self._planner.outline(text), self._work_of)

    def _work_of(self, sent: Execution) -> Work | None:
        counter = self.engine.can.get(CountingBorrowed)
        try:
            with unwatched():
                return counter.work_on(sent.connection, sent.text, sent.params) if counter else None
        except Exception as error:
            cause = f"it cannot be run again to count its work: {reason(error)}"
            raise GqtError(cause, hint="only a read is run, on a connection that is open") from None

    def _plan(
        self, captured: CapturedStatement, sending: Sending, text: str, params: object
    ) -> None:
        if self._copying:
            captured.plan, captured.catalog = self._on_copy(self._copying, sending, text, params)
            return
        # By the time of a claim the connection may be closed, and its temporary tables gone.
        connection, catalog = sending.connection, self._catalogs.get(sending.database)
        with unwatched():
            plan = self._planner.explain_on(
                connection, text, params, prefer_indexes=self.prefer_indexes, known=catalog
            )
            self.version = self.version or self._planner.version_on(connection)
            read = {table for scan in scans(plan.physical) if (table := scan.get("table"))}
            if catalog is None or not read <= catalog.keys():
                catalog = self._catalogs[sending.database] = self._planner.catalog_on(connection)
        if self.prefer_indexes:
            # The advice is to ask in just this way.
            plain = {name: replace(catalog[name], advice="") for name in read & catalog.keys()}
            catalog = {**catalog, **plain}
        captured.plan, captured.catalog = plan, catalog

    def _on_copy(
        self, copying: Copying, sending: Sending, text: str, params: object
    ) -> tuple[Plan, Catalog]:
        connection, copy = sending.connection, self._copies.get(sending.database)
        with unwatched():
            self.version = self.version or self._planner.version_on(connection)
            if copy is None:
                copy = self._copies[sending.database] = copying.copy_of(connection, sending.connect)
            statement = copy.detach(connection, text, params)
            with _one_at_a_time, Stage("planning on a copy of the schema"):
                return copy.explain(statement), copy.catalog()

    def inserts(self) -> list[CapturedStatement]:
        """Those that `statements` leaves out, since they read no table."""
        return [captured for captured in self._all if captured.only_inserts()]

    def statements(self) -> list[CapturedStatement]:
        """In the order sent. Those with the same outline and plan are one."""
        merged: dict[str, CapturedStatement] = {}
        for captured in self._all:
            if captured.senders and not captured.only_inserts():
                key = repr({**captured.observation().entry(), "count": None})
                first = merged.setdefault(key, replace(captured, senders=Counter(), executions=[]))
                first.senders += captured.senders
                first.executions += captured.executions
        return list(merged.values())
