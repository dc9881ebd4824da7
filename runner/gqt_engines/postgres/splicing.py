"""A statement with its values written into it, so that any connection can plan it."""

import json
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.sql import Literal
from psycopg.types.range import Range

from gqt_engines.postgres.cursors import Bound, driver_of, values_of
from gqt_engines.postgres.placeholders import PLACEHOLDER
from gqt_engines.sql import placeholders


def spliced(connection: Any, text: str, params: object) -> str:
    """By the application's connection, which alone knows how to spell the application's types."""
    own, values = getattr(connection, "driver_connection", connection), values_of(params)
    driver = driver_of(connection)
    if values is None:
        return text
    if driver == "asyncpg" or (isinstance(params, Bound) and params.binding == "numbered"):
        return _numbered(text, values)
    if driver == "psycopg2":
        with own.cursor() as cursor:
            return str(cursor.mogrify(text, values).decode())
    if isinstance(own, psycopg.AsyncConnection):
        return psycopg.AsyncClientCursor(own).mogrify(text, values)
    return psycopg.ClientCursor(own).mogrify(text, values)


def _numbered(text: str, values: Sequence[object]) -> str:
    for found in reversed(list(placeholders(text, PLACEHOLDER))):
        if found[0].startswith("$"):
            value = Literal(_adapted(values[int(found[0][1:]) - 1])).as_string()
            text = f"{text[: found.start()]}({value}){text[found.end() :]}"
    return text


def _adapted(value: Any) -> object:
    """asyncpg's values as psycopg takes them."""
    if isinstance(value, list | tuple):
        return list(map(_adapted, value))
    if hasattr(value, "lower_inc"):
        bounds = "(["[value.lower_inc] + ")]"[value.upper_inc]
        return Range(value.lower, value.upper, bounds, value.isempty)
    return json.dumps(value) if isinstance(value, dict) else value
