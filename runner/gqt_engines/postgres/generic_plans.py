"""The plan that a prepared statement keeps for all values. EXPLAIN of its text never gives it."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from psycopg.adapt import PyFormat, Transformer
from psycopg.sql import Literal

from gqt_engines.postgres.cursors import refusals
from gqt_engines.postgres.driver import Cursor


@contextmanager
def prepared(cursor: Cursor, sql: str, params: Sequence[object]) -> Iterator[str]:
    """An EXECUTE of the statement, whose parameters have the types that the driver sends.

    A refusal aborts the transaction, so the name is then left until the case's connection closes.
    """
    name, types = f"gqt_{secrets.token_hex(8)}", Transformer(cursor)
    types.dump_sequence(params, [PyFormat.AUTO] * len(params))
    cursor.execute(
        "SELECT string_agg(coalesce(nullif(type, 0)::regtype::text, 'unknown'), ', ' ORDER BY n) "
        "FROM unnest($1::oid[]) WITH ORDINALITY t (type, n)",
        [list(types.types or ())],
    )
    [(declared,)] = cursor.fetchall()
    prepare = f"PREPARE {name} ({declared}) AS {sql}"
    with refusals(prepare):
        cursor.execute(prepare)
    yield f"EXECUTE {name} ({', '.join(Literal(value).as_string(cursor) for value in params)})"
    cursor.execute(f"DEALLOCATE {name}")
