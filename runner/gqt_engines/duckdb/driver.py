"""DuckDB's client in our terms: its connections and its errors."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb

from gqt import GqtError, StatementError
from gqt_engines.sql import MUTATE_HINT, quote_text

Connection = duckdb.DuckDBPyConnection

_OFFLINE = {"autoinstall_known_extensions": False, "allow_community_extensions": False}
# These say nothing about the statement, so none may satisfy `expect error:`.
_NOT_REFUSALS = (
    duckdb.InterruptException,
    duckdb.InternalException,
    duckdb.FatalException,
    duckdb.OutOfMemoryException,
    duckdb.IOException,
    duckdb.ConnectionException,
)
_EXCERPT = re.compile(r"\s*^LINE (\d+):.*", re.MULTILINE | re.DOTALL)


def connect(path: Path, settings: Mapping[str, str], *, read_only: bool = False) -> Connection:
    with refusals():
        connection = duckdb.connect(path, read_only=read_only, config=dict(_OFFLINE))
    try:
        with refusals():
            # Large results would otherwise spill beside the file, into the shared fixture.
            for name, value in {"temp_directory": "", **settings}.items():
                connection.execute(f"SET {name} = {quote_text(value)}")
            connection.execute("SET enable_progress_bar = false")
            connection.execute("SET enable_profiling = 'no_output'")
    except StatementError as error:
        connection.close()
        raise GqtError(f"DuckDB refuses the setting `{name}`: {error.cause}") from None
    return connection


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except _NOT_REFUSALS as error:
        raise GqtError(f"DuckDB did not finish: {error}") from None
    except duckdb.Error as error:
        excerpt = _EXCERPT.search(str(error))
        cause, _, hint = _EXCERPT.sub("", str(error)).partition("\n")
        if "read-only mode" in cause:
            hint = MUTATE_HINT
        raise StatementError(cause, line=int(excerpt[1]) if excerpt else 0, hint=hint) from None
