"""What each driver's module gives."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from gqt_engines.postgres.cursors.asking import Asking


class BorrowedCursor(Asking, Protocol):
    """Ours, on a user's connection. How the application has rows and JSON read must not matter."""

    def closed(self) -> bool:
        """Whether the connection is."""

    def in_transaction(self) -> bool: ...

    def server_version(self) -> str: ...

    def control(self, sql: str) -> None:
        """Send commands that begin or end a transaction or savepoint."""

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
