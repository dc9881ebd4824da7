"""A database that another connection has locked."""

import sqlite3
from contextlib import closing

import pytest


def test_the_failure_gives_the_databases_own_words(plans, tmp_path):
    with (
        closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as holder,
        closing(sqlite3.connect(tmp_path / "a.db", timeout=0)) as connection,
    ):
        holder.executescript("CREATE TABLE t (a); BEGIN EXCLUSIVE")
        with pytest.raises(pytest.fail.Exception, match="on sqlite: database is locked"):
            plans.explain(connection, "SELECT * FROM t")
