"""The object that the `plans` fixture gives."""

from collections.abc import Awaitable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, Protocol, overload

import pytest
from syrupy.assertion import SnapshotAssertion

from gqt import GqtError, StatementError
from gqt_runner.capture.capture import Capture, Planned
from gqt_runner.capture.connections import engine_for, kept_for_the_run, link_to
from gqt_runner.capture.extension import plan_snapshot
from gqt_runner.capture.failing import reported
from gqt_runner.capture.frames import engine_of_frame, observe_frame
from gqt_runner.capture.links import Link
from gqt_runner.capture.recorder import (
    CapturedStatement,
    Recorder,
    plans_on_copy,
    reason,
    unwatched,
)
from gqt_runner.capture.selection import Selection
from gqt_runner.capture.senders import following_handoffs
from gqt_runner.capture.snapshots import SnapshotsOfTest
from gqt_runner.execution import LoadedEngine


class _AsyncConnection(Protocol):
    def run_sync(self, fn: Any, /) -> Any: ...


class Plans:
    """Claims and snapshots for the statements that an application sends."""

    def __init__(self, request: pytest.FixtureRequest, snapshots: SnapshotsOfTest) -> None:
        self._request, self._snapshots = request, snapshots

    @contextmanager
    def capture(
        self,
        connection: object,
        *,
        prefer_indexes: bool = False,
        stable: bool = False,
        ignore: Iterable[str] = (),
    ) -> Iterator[Capture]:
        """Plan each statement that is sent on the connection within the block, before it runs.

        With `prefer_indexes`, plan as if the tables were too large to read whole. With
        `stable`, do so on an empty copy of the schema, where the tests' rows have no say. `ignore`
        leaves out the statements that use only those tables, which may be globs.
        """
        with ExitStack() as watching:
            with reported():
                link, selection = link_to(connection), Selection.ignoring(ignore)
                recorder = self._recorder(link, prefer_indexes, stable)
                watching.enter_context(link.watch(recorder.engine, recorder.see))
                watching.enter_context(following_handoffs())
            try:
                yield Capture(recorder, selection)
            finally:
                recorder.finished = True
            with reported():
                watching.close()

    @overload
    def explain(  # type: ignore[overload-overlap]
        self,
        connection: _AsyncConnection,
        query: object,
        params: object = None,
        *,
        prefer_indexes: bool = False,
        stable: bool = False,
    ) -> Awaitable[Planned]: ...

    @overload
    def explain(
        self,
        connection: object,
        query: object = None,
        params: object = None,
        *,
        prefer_indexes: bool = False,
        stable: bool = False,
    ) -> Planned: ...

    def explain(
        self,
        connection: Any,
        query: object = None,
        params: object = None,
        *,
        prefer_indexes: bool = False,
        stable: bool = False,
    ) -> Planned | Awaitable[Planned]:
        """The plan of SQL text, of an SQLAlchemy statement or of a queryset, which may stand alone.

        So may a DataFrame or a DuckDB relation.
        On an `AsyncSession` or an `AsyncConnection` it must be awaited.
        """
        frame, session = (connection, None) if query is None else (query, connection)
        with reported():
            if engine := engine_of_frame(frame):
                if params is not None or prefer_indexes or stable:
                    raise GqtError("a frame takes no `params`, `prefer_indexes` or `stable`")
                return self._explain_frame(engine, frame, session)
            if engine_of_frame(connection):
                raise GqtError("a frame is its own query", hint="call `plans.explain(frame)`")
        if hasattr(connection, "run_sync"):
            awaitable: Awaitable[Planned] = connection.run_sync(
                self.explain, query, params, prefer_indexes=prefer_indexes, stable=stable
            )
            return awaitable
        with reported(), unwatched():
            if hasattr(connection, "sync_engine"):
                raise GqtError("an AsyncEngine cannot explain", hint="give a session or connection")
            link = link_to(connection, query)
            recorder = self._recorder(link, prefer_indexes, stable)
            found: list[CapturedStatement] = []
            try:
                link.show(query, params, lambda sending: found.append(recorder.explain(sending)))
            except Exception as error:
                if isinstance(error, GqtError) and not isinstance(error, StatementError):
                    raise
                cause, _, hint = reason(error).partition("\n")
                cause = f"cannot plan the statement on {recorder.name}: {cause}"
                raise GqtError(cause, hint=hint) from None
            return Planned(recorder, Selection(), found[0].observation())

    @cached_property
    def snapshot(self) -> SnapshotAssertion:
        """Compare a capture or a plan with it: `assert seen == plans.snapshot`."""
        with reported():
            return plan_snapshot(self._request, self._snapshots)

    def _explain_frame(self, engine: LoadedEngine, frame: object, session: object) -> Planned:
        self._snapshots.engines.add(engine.name)
        recorder = Recorder(engine, self._snapshots.held, prefer_indexes=False, stable=False)
        seen, recorder.version = observe_frame(engine, frame, session)
        return Planned(recorder, Selection(), seen)

    def _recorder(self, link: Link, prefer_indexes: bool, stable: bool) -> Recorder:
        engine = engine_for(link)
        if plans_on_copy(engine, prefer_indexes=prefer_indexes, stable=stable):
            engine = kept_for_the_run(engine, self._request.config)
        self._snapshots.engines.add(engine.name)
        return Recorder(engine, self._snapshots.held, prefer_indexes=prefer_indexes, stable=stable)
