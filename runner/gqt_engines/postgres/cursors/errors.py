"""The drivers' errors as ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from gqt import GqtError, StatementError
from gqt_engines.sql import MUTATE_HINT

# Classes of SQLSTATE that say nothing about the statement: the connection, resources, a
# cancellation or shutdown, the system, a bug. None of them may satisfy `expect error:`.
_NOT_REFUSALS = ("08", "53", "57", "58", "XX")
_READ_ONLY = "25006"

_LIBPQ = ("sqlstate", "message_primary", "message_detail", "message_hint", "statement_position")
_FIELDS = {
    "psycopg": _LIBPQ,
    "psycopg2": _LIBPQ,
    "asyncpg": ("sqlstate", "message", "detail", "hint", "position"),
}


@contextmanager
def refusals(sent: str = "") -> Iterator[None]:
    """Turns a driver's errors into ours. The server counts positions in the text `sent`."""
    try:
        yield
    except Exception as error:
        fields = _FIELDS.get(type(error).__module__.partition(".")[0])
        if fields is None:
            raise
        said = getattr(error, "diag", error)
        state, message, detail, hint, position = (getattr(said, name, None) for name in fields)
        if not state or state.startswith(_NOT_REFUSALS):
            raise GqtError(f"PostgreSQL did not finish: {message or error}") from None
        raise StatementError(
            message or str(error),
            line=sent.count("\n", 0, int(position) - 1) + 1 if position and sent else 0,
            hint=MUTATE_HINT if state == _READ_ONLY else "\n".join(filter(None, [detail, hint])),
        ) from None
