"""What differs between SQL databases. All else is in the session and the loader."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from gqt import Result, Statement
from gqt.engine import Catalog
from gqt_engines.common import Field, TableRows


@dataclass(frozen=True, slots=True)
class TargetTable:
    """A table as the loader needs to know it."""

    name: str
    """As a fixture names it."""
    sql: str
    """As a statement names it, quoted."""
    fields: Sequence[Field]
    key: Sequence[str] = ()
    refers_to: Sequence[str] = ()
    """The tables in which a row's foreign keys must be found as it is loaded."""


class Dialect(ABC):
    """One connection to one database. A method that is refused raises `StatementError`."""

    upserts_without_key = False
    """Whether an upsert into a table with no primary key is let through."""
    empties_before_batch = False
    """Whether `mode: replace` empties a table for good, even if the batch is then refused."""
    counts_work = False
    """Whether `read` and `write` heed `Statement.count_work`."""
    switches_indexes = True
    """Whether `read` heeds `indexes`."""

    @abstractmethod
    def read(self, statement: Statement, *, indexes: bool) -> Result:
        """Plan, run and measure a query as it asks. It must be unable to change anything."""

    @abstractmethod
    def write(self, statement: Statement) -> Result:
        """The same for one statement of a `--- mutate`, with the rows that it affected."""

    @abstractmethod
    def execute(self, sql: str) -> None:
        """Run one statement as it is written, with no parameters and no plan."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[object]:
        """All or nothing, also within a transaction that the case has begun."""

    @abstractmethod
    def catalog(self) -> Catalog: ...

    @abstractmethod
    def tables(self) -> Sequence[TargetTable]: ...

    @abstractmethod
    def insert(self, table: TargetTable, rows: TableRows, *, upsert: bool) -> None:
        """Write all of the rows or none."""

    @abstractmethod
    def cancel(self) -> None:
        """Called from another thread, to make the running statement raise soon."""

    @abstractmethod
    def reconnect(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def in_standard_spelling(self, sql: str) -> str:
        """The same statement, with strings and comments as `gqt.sql.tokens` knows them."""
        return sql

    def filling(self) -> AbstractContextManager[object]:
        """The block in which a fixture's rows are inserted. It must outlive a refused `insert`."""
        return self.transaction()

    def after_write(self, statement: Statement) -> None:  # noqa: B027
        """Called once all the statements of a `--- mutate` have run."""

    def after_load(self) -> None:  # noqa: B027
        """Called once a case has loaded rows."""
