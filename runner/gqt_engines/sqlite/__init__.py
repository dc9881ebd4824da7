"""SQLite, through the standard library."""

from gqt_engines.sqlite.engine import SQLiteEngine
