"""A database on which no query can use an index."""

import sqlite3

from gqt_engines.sqlite.schema import fetch, quote


def without_indexes(source: sqlite3.Connection) -> sqlite3.Connection:
    """A copy in memory whose tables have no keys.

    NOT INDEXED would leave rowid lookups, and the indexes behind constraints cannot be dropped.
    """
    copy = sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)
    source.backup(copy)
    copy.executescript("PRAGMA automatic_index = OFF; PRAGMA legacy_alter_table = ON")
    plain = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE 'CREATE TABLE%'"
    virtual = fetch(copy, "SELECT name || '_' FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'")
    for (name,) in fetch(copy, plain):
        if name.startswith(("sqlite_", *(prefix for (prefix,) in virtual))):
            continue
        table = quote(name)
        columns = [(quote(row[1]), row[2]) for row in fetch(copy, f"PRAGMA table_xinfo({table})")]
        names = ", ".join(column for column, _ in columns)
        # No pragma gives a column's collation, but an index on it does.
        copy.execute(f"CREATE INDEX gqt_collations ON {table} ({names})")
        collations = [row[4] for row in fetch(copy, "PRAGMA index_xinfo(gqt_collations)")]
        declared = (
            f"{c} {kind} COLLATE {quote(n)}"
            for (c, kind), n in zip(columns, collations, strict=False)
        )
        copy.execute(f"CREATE TABLE gqt_plain ({', '.join(declared)})")
        rows = f"{names} FROM {table} NOT INDEXED"
        try:
            # A query may read the rowid, so each row keeps its own.
            copy.execute(f"INSERT INTO gqt_plain (_rowid_, {names}) SELECT _rowid_, {rows}")
        except sqlite3.OperationalError:
            # The table is WITHOUT ROWID.
            copy.execute(f"INSERT INTO gqt_plain SELECT {rows}")
        copy.execute(f"DROP TABLE {table}")
        copy.execute(f"ALTER TABLE gqt_plain RENAME TO {table}")
    return copy
