"""The plan that a prepared statement keeps for all values. EXPLAIN of its text never gives it."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from gqt_engines.postgres.cursors.asking import Asking, json_answer
from gqt_engines.postgres.cursors.errors import refusals

_TYPES = """
    SELECT json_agg(coalesce(nullif(type, 0)::regtype::text, 'unknown') ORDER BY n)
    FROM unnest(ARRAY[{}]::oid[]) WITH ORDINALITY t (type, n)"""


class Numbered(NamedTuple):
    """A statement as it reaches the server, with `$1` for its first value."""

    sql: str
    types: Sequence[int]
    """Each value's, by its OID. The server infers those that are 0."""
    literals: Sequence[str]


def numbered_by_psycopg(connection: Any, sql: str, values: Sequence[object]) -> Numbered:
    from psycopg.adapt import PyFormat, Transformer
    from psycopg.sql import Literal

    dumped = Transformer(connection)
    dumped.dump_sequence(values, [PyFormat.AUTO] * len(values))
    return Numbered(sql, dumped.types or (), [Literal(v).as_string(connection) for v in values])


def prepare(cursor: Asking, statement: Numbered) -> tuple[str, str]:
    """An EXECUTE of the statement, and the DEALLOCATE that must follow: a rollback leaves it."""
    name = f"gqt_{secrets.token_hex(8)}"
    types = json_answer(cursor, _TYPES.format(", ".join(map(str, statement.types))))
    sent = f"PREPARE {name} ({', '.join(types)}) AS {statement.sql}"
    with refusals(sent):
        cursor.execute(sent)
    return f"EXECUTE {name} ({', '.join(statement.literals)})", f"DEALLOCATE {name}"
