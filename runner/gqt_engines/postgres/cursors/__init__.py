"""Asking PostgreSQL through psycopg, psycopg2 or asyncpg. A project needs only its own of them."""

from gqt_engines.postgres.cursors.asking import Asking, configure, json_answer, literal
from gqt_engines.postgres.cursors.borrowing import borrowed_cursor, driver_of, server_version
from gqt_engines.postgres.cursors.errors import refusals
from gqt_engines.postgres.cursors.preparing import numbered_by_psycopg, prepare
from gqt_engines.postgres.cursors.sent import Bound, Declared, as_sent, values_of
