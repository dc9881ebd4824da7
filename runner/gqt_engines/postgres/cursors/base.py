"""What each driver's module gives."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

from gqt_engines.postgres.cursors.asking import Asking, json_answer
from gqt_engines.postgres.cursors.preparing import Numbered, prepare
from gqt_engines.postgres.cursors.sent import Declared, values_of

_FORCED = "SELECT to_json(current_setting('plan_cache_mode') = 'force_generic_plan')"


class BorrowedCursor(Asking, Protocol):
    """Ours, on a user's connection. How the application has rows and JSON read must not matter."""

    def closed(self) -> bool:
        """Whether the connection is."""

    def in_transaction(self) -> bool: ...

    def server_version(self) -> str: ...

    def control(self, sql: str) -> None:
        """Send commands that begin or end a transaction or savepoint."""

    def numbered(self, sql: str, params: Any) -> Numbered | None:
        """None if the driver writes the values into the text."""

    @contextmanager
    def generic_execute(self, sql: str, params: Any) -> Iterator[str]:
        """An EXECUTE to explain in its place, if the connection forces generic plans on it."""
        may = values_of(params) and not isinstance(params, Declared)
        if may and json_answer(self, _FORCED) and (statement := self.numbered(sql, params)):
            execute, deallocate = prepare(self, statement)
            with self.between("SAVEPOINT gqt_generic", f"ROLLBACK TO gqt_generic; {deallocate}"):
                yield execute
        else:
            yield ""

    def transaction(self) -> AbstractContextManager[None]:
        """A transaction on an idle connection, which is then rolled back."""
        return self.between("BEGIN", "ROLLBACK")

    @contextmanager
    def between(self, first: str, last: str) -> Iterator[None]:
        self.control(first)
        try:
            yield
        finally:
            if not self.closed():
                self.control(last)
