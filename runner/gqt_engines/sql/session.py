"""One case on one SQL database."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from pathlib import Path

from gqt import Batches, GqtError, Location, Result, Source, Statement, StatementError
from gqt.engine import (
    Cancelling,
    Capabilities,
    Catalog,
    Cataloging,
    Counting,
    IndexSwitching,
    Loading,
    Restarting,
)
from gqt_engines.sql.dialect import Dialect
from gqt_engines.sql.loader import load_batches
from gqt_engines.sql.script import statements

MUTATE_HINT = "a statement that writes goes under `--- mutate`"


class SqlSession:
    capabilities = Capabilities(Cancelling, Cataloging, Loading, Restarting)

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.counts_work = dialect.counts_work
        optional = {Counting: dialect.counts_work, IndexSwitching: dialect.switches_indexes}
        offered = (capability for capability, has in optional.items() if has)
        self.capabilities = Capabilities(*self.capabilities.protocols, *offered)

    def run(self, statement: Statement) -> Result:
        if (text := self._dialect.in_standard_spelling(statement.text)) != statement.text:
            statement = replace(statement, text=text)
        if not statement.writes:
            return self._dialect.read(statement, indexes=True)
        result = write_each(statement, self._dialect.write, self._dialect.transaction)
        self._dialect.after_write(statement)
        return result

    def run_without_indexes(self, statement: Statement) -> Result:
        return self._dialect.read(statement, indexes=False)

    def load(self, batches: Batches, mode: str) -> None:
        load_batches(self._dialect, batches, mode)

    def catalog(self) -> Catalog:
        return self._dialect.catalog()

    def cancel(self) -> None:
        self._dialect.cancel()

    def restart(self) -> None:
        self._dialect.reconnect()

    def close(self) -> None:
        self._dialect.close()


def write_each(
    statement: Statement,
    write: Callable[[Statement], Result],
    transaction: Callable[[], AbstractContextManager[object]],
) -> Result:
    """Run a write's statements one by one. If there are several, all take effect or none."""
    parts = list(statements([Source(statement.text, Location(Path()))]))
    if len(parts) < 2:
        return write(statement)
    if statement.explain:
        raise GqtError("claims need one statement", hint="give each its own `--- mutate`")
    results = []
    with transaction():
        for part in parts:
            try:
                results.append(write(replace(statement, text=part.text)))
            except StatementError as error:
                error.line = part.at.line + max(error.line, 1)
                raise
    rows = sum(result.affected["rows"] for result in results if result.affected)
    return replace(results[-1], affected={"rows": rows})


def only_reads() -> StatementError:
    return StatementError("a query may only read", hint=MUTATE_HINT)


def plain_cell(value: object) -> object:
    """A driver's value as a `Result` may hold it."""
    if isinstance(value, list | tuple):
        return [plain_cell(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain_cell(item) for key, item in value.items()}
    plain = (str, int, float, Decimal, bytes, date, time)
    return value if value is None or isinstance(value, plain) else str(value)
