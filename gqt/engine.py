"""What an engine must do, and what it may do besides.

An engine is a class, named in the entry-point group `gqt.engines`, that is called with its
settings. It must be an `Engine` whose sessions are `Session`s. Every other protocol here is an
optional capability, which an engine or a session lists in its `Capabilities`.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from gqt.errors import GqtError, Location
from gqt.plan import Plan
from gqt.statistics import Mask, Statistics, TableStatistics
from gqt.text import SETTING_WORDING, Source, check_mapping


class EngineUnavailable(GqtError):
    """The engine cannot start on this machine. The hint says how to get it."""


class StatementError(GqtError):
    """The engine refused a statement. Only this error can satisfy `expect error:`."""

    def __init__(self, cause: str, *, line: int = 0, hint: str = "") -> None:
        super().__init__(cause, None, hint)
        self.line = line
        """The line within the statement's text, from 1, or 0 if the engine does not say."""

    def placed(self, start: Location) -> GqtError:
        """This error at its place in the file, for a statement that begins at `start`."""
        return GqtError(self.cause, start.down(max(self.line - 1, 0)), self.hint)


class PlanningError(GqtError):
    """The planner could not read what it plans from, such as a table or its list of indexes."""


class Unsupported(GqtError):
    """The statement needs a feature, named in the cause, that is left out. The case is skipped."""


@dataclass(frozen=True, slots=True)
class Record:
    """One seed row or generated row. Its values are as JSON gave them."""

    table: str
    data: Mapping[str, Any]
    at: Location
    id: str | None = None
    ends: tuple[str, str] | None = None
    """For an edge, the ids of its `from` and `to` nodes."""


Batches = Iterable[Sequence[Record]]
"""Records in the groups in which they are to be committed. It can be iterated more than once."""


@dataclass(frozen=True, slots=True)
class Fixture:
    """Load it in this order: `migrate`, `schema`, `files`, `batches()`, `setup`."""

    key: str
    """Hex digits that differ whenever content, engine, engine version or settings do."""
    schema: Sequence[Source] = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    """For each table, its `.csv`, `.jsonl` or `.parquet` file, or its `.lance` folder."""
    seeds: Sequence[Batches] = ()
    setup: Sequence[Source] = ()
    indexes: bool = True
    """Whether to build the indexes that a graph schema asks for."""
    migrate: Callable[[str], None] | None = None
    """Runs the project's own migrations on the empty database at this SQLAlchemy-style URL.

    An engine whose databases have no URL must refuse a fixture that has this.
    """
    statistics: Statistics | None = None
    """Production's, to plan from in place of any rows. Only a `PlanningAtSize` engine gets them."""
    scale: float | None = None
    """In place of `statistics`: plan as if the tables were this many times as large."""

    def batches(self) -> Iterator[Sequence[Record]]:
        for seed in self.seeds:
            yield from seed


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    params: Mapping[str, Any] = field(default_factory=dict)
    """JSON values by name. They are bound, never spliced into the text."""
    writes: bool = False
    """Whether it may change data. If not, the engine must leave the fixture as it was."""
    execute: bool = True
    """Whether it must run and give its rows. If not, a plan is enough."""
    explain: bool = True
    """Whether its plan is wanted. A write is planned before it runs, and runs once."""
    measure: bool = False
    """Whether `Plan.counters` is wanted, from a cold run."""
    count_work: bool = False
    """Whether `Result.work` is wanted. Only a `Counting` session is asked, and only with `explain`.

    The statement then runs even without `execute`, and must leave no mark that it would not have
    left otherwise: a write that is only to be planned runs on a copy, or is undone.
    """


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str | None = None
    """As a shape line spells it, without `?`: `I64`, `[String]`, `Person`. None if unknown."""


@dataclass(frozen=True, slots=True)
class Work:
    """What running a statement took, as a count that is the same on every run and machine."""

    count: int
    unit: Literal["rows", "steps"] = "rows"
    """Rows that passed through operators, or steps of a virtual machine."""
    table_rows: Mapping[str, int] = field(default_factory=dict)
    """How many rows each scanned table holds. Equal work on small tables proves little."""


@dataclass(frozen=True, slots=True)
class AtSize:
    """What is known of a plan that was made from statistics, and not from rows."""

    cost: float | None
    """The planner's estimate, if it gives one."""
    table_rows: Mapping[str, int]
    """For each scanned table whose size the statistics give."""
    masked: Sequence[str] = ()
    """The columns, as `table.column`, that it compares with values which the statistics omit."""
    scaled: bool = False


@dataclass(frozen=True, slots=True)
class Result:
    plan: Plan | None = None
    """None for a statement that has no plan, such as DDL."""
    columns: Sequence[Column] = ()
    rows: Sequence[Sequence[Any]] | None = None
    """Cells in column order: JSON values, Decimal, bytes, dates and times. None if not run."""
    affected: Mapping[str, int] | None = None
    """What a write changed: `rows` for SQL, `nodes` and `edges` for a graph."""
    work: Work | None = None
    """Where the engine counts by operator, each node of the plan also has its share as `work`."""
    at_size: AtSize | None = None


@dataclass(frozen=True, slots=True)
class Workspace:
    """The folders that one case may use."""

    home: Path
    """The case's own folder, against which relative paths in settings are read."""
    built: Path | None = None
    """What `Building.build` filled. Other cases share it: never write there."""
    scratch: Path | None = None
    """An empty folder for a private copy of the fixture. None if the case does not write."""
    traversal: Literal["auto", "indexed", "csr"] = "auto"
    """The case's `# traversal:` header."""
    root: Path | None = None
    """The project's folder, for a path that is the same for every case."""


class Session(Protocol):
    """One case's use of one fixture."""

    def run(self, statement: Statement) -> Result:
        """Plan the statement and, if asked, run it. Raises `StatementError` if it is refused."""

    def close(self) -> None: ...


class Engine(Protocol):
    """One instance serves all the cases of a process that have the same settings.

    The constructor checks the settings and starts nothing.
    """

    @property
    def language(self) -> str:
        """`sql` or `gq`. It picks a fixture's `schema.sql` or `schema.pg`."""

    def version(self) -> str:
        """The version of the database. Raises `EngineUnavailable` if it cannot start."""

    def open(self, fixture: Fixture, workspace: Workspace) -> Session:
        """A session on the loaded fixture. A mistake in the fixture is a `GqtError`."""


class Capabilities:
    """What an engine or a session can do: `capabilities = Capabilities(Building, Indexing)`.

    It must have the methods of each, and no other capability is used. One that declares nothing
    has each capability whose methods it has.
    """

    def __init__(self, *protocols: object) -> None:
        self.protocols = frozenset(protocols)


# Capabilities of an engine.


@runtime_checkable
class Building(Protocol):
    def build(self, fixture: Fixture, folder: Path) -> None:
        """Load the fixture into an empty folder, which is cached as `Workspace.built`."""


@runtime_checkable
class Stopping(Protocol):
    def stop(self) -> None:
        """Release servers and processes at the end of the run."""


@runtime_checkable
class Linting(Protocol):
    def lint(self, text: str, role: Literal["schema", "query", "mutate"]) -> None:
        """Raise `StatementError` if the text does not parse. Nothing is started or run."""


@runtime_checkable
class Indexing(Protocol):
    def index_statement(self, name: str, table: str, column: str) -> str:
        """The SQL that creates an index, for `gqt init` and the conformance suite."""


@dataclass(frozen=True, slots=True)
class Outline:
    """What the statements have in common that differ only in their bound values."""

    verb: str
    """The first word, in lower case."""
    lines: Sequence[str]
    """The text, with `?` for a placeholder and `?, ...` for a list of them."""
    may_read: bool
    """False for what has no plan to guard, such as DDL and `INSERT ... VALUES`."""


@runtime_checkable
class Borrowing(Protocol):
    """Explains on a user's own driver connection, leaving its data and state as they were.

    The entry-point group `gqt.drivers` names the engine's class under each driver that it takes.
    """

    def outline(self, text: str) -> Outline:
        """`text` is in the driver's own style."""

    def explain_on(
        self,
        connection: Any,
        text: str,
        params: Any,
        *,
        prefer_indexes: bool = False,
        known: "Catalog | None" = None,
    ) -> Plan:
        """`text` and `params` are in the driver's own style.

        With `prefer_indexes`, plan as if the tables were too large to read whole. `known` is what
        `catalog_on` gave, if no DDL was seen since: an engine may use it to spare a look-up.
        """

    def catalog_on(self, connection: Any) -> "Catalog": ...

    def version_on(self, connection: Any) -> str: ...


class PlanningCopy(Protocol):
    """An application's schema without its rows, planned as if its tables were large.

    It is built when it is first asked for a plan or its catalog, and not before.
    """

    def detach(self, connection: Any, text: str, params: Any) -> Hashable:
        """A statement, as `explain_on` takes it, in a form that outlasts its connection."""

    def explain(self, statement: Any) -> Plan:
        """Of what `detach` gave. Raises `StatementError` if the copy refuses it."""

    def catalog(self) -> "Catalog": ...

    def with_index(self, table: str, keys: Sequence[str]) -> AbstractContextManager[str]:
        """A block within which the table has an index on these columns or expressions.

        It gives the SQL that makes the index, or raises `StatementError` if there can be none.
        """


@runtime_checkable
class Copying(Protocol):
    """For an engine that is `Borrowing`. If it is `Stopping`, that removes its copies."""

    def copy_of(self, connection: Any, connect: Callable[[], Any] | None = None) -> PlanningCopy:
        """Of the schema as this connection sees it now. Equal schemas have the same copy.

        An ORM gives `connect`, which opens one more such connection: a driver may forget its login.
        Raises `StatementError` only if the connection would refuse the application's statement too.
        """


@runtime_checkable
class CopyingAtSize(Protocol):
    def copy_at_size(self, connection: Any, statistics: Statistics) -> PlanningCopy:
        """As `copy_of`, but the statistics fill `Table.rows` and add to `Table.few_valued`."""


@runtime_checkable
class PlanningAtSize(Protocol):
    plans_at_size: bool
    """True if it heeds a fixture's `statistics` and `scale`. Its session is `SizeReporting`."""


@dataclass(frozen=True, slots=True)
class Pulled:
    engine_version: str
    tables: Mapping[str, TableStatistics]
    settings: Mapping[str, str]
    revealed: Sequence[str]
    """The columns and expressions of which it holds real values."""
    notes: Sequence[str]
    """Sentences on how old the statistics are, and on what could not be read."""


@runtime_checkable
class Pulling(Protocol):
    def pulls_from(self, url: str) -> bool:
        """Whether the URL names a database of its kind. It is empty if the user gave none."""

    def pull_statistics(self, url: str, mask: Mask) -> Pulled:
        """It writes nothing, and reads no row. No message may hold a password."""


@runtime_checkable
class LookingAtRows(Protocol):
    looks_at_rows: bool
    """True if no setting makes its planner take a small table for a large one.

    It must be `Copying`, since `prefer_indexes` then plans on the copy.
    """


@runtime_checkable
class CountingBorrowed(Protocol):
    def work_on(self, connection: Any, text: str, params: Any) -> Work:
        """Run a read, given as to `explain_on`. Raises `StatementError` if it tries to write."""


@dataclass(frozen=True, slots=True)
class PlannedFrame:
    """Nothing in its lines or its plan's document may vary between runs, folders or machines."""

    lines: Sequence[str]
    """The frame as it was written, with its literals. It stands for a query's text."""
    plan: Plan
    catalog: "Catalog"
    version: str
    count_work: Callable[[], Work | None] | None = None
    """Runs the frame. It is called only for a claim about work."""


@runtime_checkable
class FramePlanning(Protocol):
    """Plans a query that a user built as an object, leaving it and its session as they were.

    The entry-point group `gqt.frames` names the engine's class under each package that defines one.
    """

    def is_frame(self, value: object) -> bool:
        """Asked only of a value whose class, or a base of it, is from such a package."""

    def plan_frame(self, frame: Any, session: object) -> PlannedFrame:
        """`session` is what the user gave before the frame, or None."""


Watcher = Callable[[str, Any], None]
"""Called with a statement's text and parameters, as `explain_on` takes them, before it runs."""


@runtime_checkable
class Watching(Protocol):
    def watch(self, connection: Any, watcher: Watcher) -> AbstractContextManager[None]:
        """A block within which the statements sent on a driver connection go to `watcher`."""


@runtime_checkable
class Intercepting(Protocol):
    """In place of `Watching`, for a driver with no hook: its cursors' methods are patched."""

    def sending_methods(self, connection: Any) -> Sequence[tuple[type, str]]:
        """Each class and method that takes a statement and then its parameters, if any will do."""

    def sent_by(self, cursor: Any, query: object, params: object) -> tuple[str, object]:
        """The text and parameters of such a call, as `explain_on` takes them."""


# Capabilities of a session.


@dataclass(frozen=True, slots=True)
class Index:
    name: str
    columns: Sequence[str]
    implied: bool = False
    """Whether it exists for a key or a constraint, and not because someone asked for it."""
    condition: str = ""
    """For a partial index, the SQL that its rows meet."""


@dataclass(frozen=True, slots=True)
class Table:
    columns: Sequence[str]
    indexes: Sequence[Index] = ()
    advice: str = ""
    """Why the planner may pass over this table's indexes. Shown when a probe claim fails."""
    few_valued: Sequence[str] = ()
    """On a planning copy, the columns by which an index narrows little: booleans and enums."""
    rows: int | None = None
    """On a planning copy, how many it has in production, if statistics say."""


Catalog = Mapping[str, Table]
"""Tables by the name that a plan's scans give them."""


@runtime_checkable
class Cataloging(Protocol):
    def catalog(self) -> Catalog:
        """The tables as they are now."""


@runtime_checkable
class Versioning(Protocol):
    def engine_version(self) -> str:
        """In place of `Engine.version`, where only an open session knows it."""


@runtime_checkable
class Timing(Protocol):
    limits_time: bool
    """True if it ends a long statement by itself. The project's `timeout_ms` then does not."""


@runtime_checkable
class Counting(Protocol):
    counts_work: bool
    """True if it heeds `Statement.count_work`."""


@runtime_checkable
class SizeReporting(Protocol):
    """Of a session under `statistics` or `scale`. It only plans, and gives `Result.at_size`."""

    def size_notes(self) -> Sequence[str]:
        """Where the schema and the statistics do not match."""


@runtime_checkable
class Cancelling(Protocol):
    def cancel(self) -> None:
        """Called from another thread, to make the running statement raise soon.

        A session without this is interrupted by a signal on the main thread.
        """


@runtime_checkable
class Restarting(Protocol):
    def restart(self) -> None:
        """Close the database and open it again, keeping what was committed."""


@runtime_checkable
class Loading(Protocol):
    def load(self, batches: Batches, mode: Literal["insert", "upsert", "replace"]) -> None:
        """Write generated rows, committing batch by batch."""


@runtime_checkable
class IndexSwitching(Protocol):
    def run_without_indexes(self, statement: Statement) -> Result:
        """As `run`, for a read, with no index used to narrow it."""


@dataclass(frozen=True, slots=True)
class Candidate:
    choice: Mapping[str, str]
    """For each memo group that this plan needs, the name of the candidate chosen."""
    run: Callable[[], Result]


@runtime_checkable
class Enumerating(Protocol):
    def candidates(self, statement: Statement, limit: int) -> tuple[Sequence[Candidate], bool]:
        """Up to `limit` plans for a read, and whether those are all that there are."""


@runtime_checkable
class Saving(Protocol):
    def save_plan(self, statement: Statement) -> str:
        """The plan of a read with its parameter values, as text with a format version."""

    def run_saved(self, statement: Statement) -> Result:
        """As `run`, where the statement's text is what `save_plan` gave."""


def check_settings(settings: Mapping[str, object], known: Mapping[str, type]) -> None:
    """Refuse a setting that is not in `known`, or whose value is of another type."""
    check_mapping(settings, known, SETTING_WORDING)
