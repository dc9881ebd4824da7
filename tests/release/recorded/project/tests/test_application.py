import sqlite3

import sqlalchemy as sa

SCHEMA = [
    "CREATE TABLE authors (id INTEGER PRIMARY KEY, name TEXT)",
    "CREATE TABLE books (id INTEGER PRIMARY KEY, title TEXT,"
    " author_id INTEGER REFERENCES authors (id) ON DELETE CASCADE)",
    "CREATE INDEX books_author ON books (author_id)",
    "PRAGMA foreign_keys = ON",
]


def test_sqlite3(plans):
    connection = sqlite3.connect(":memory:")
    connection.executescript(";".join(SCHEMA))
    with plans.capture(connection) as seen:
        for author in (1, 2, 3):
            connection.execute("SELECT title FROM books WHERE author_id = ?", [author])
        connection.execute("DELETE FROM authors WHERE id = ?", [1])
    seen.check("scan books: access index_probe author_id", "no full scan")
    assert [one.count for one in seen.statements] == [3, 1]
    assert seen == plans.snapshot
    latest = plans.explain(connection, "SELECT id FROM books ORDER BY title LIMIT ?", [5])
    assert latest == plans.snapshot
    connection.close()


def test_sqlalchemy(plans):
    engine = sa.create_engine("sqlite://")
    with engine.begin() as connection:
        for statement in SCHEMA:
            connection.exec_driver_sql(statement)
        authors = sa.table("authors", sa.column("id"), sa.column("name"))
        books = sa.table("books", sa.column("title"), sa.column("author_id"))
        query = sa.select(authors.c.name, books.c.title).join(
            books, books.c.author_id == authors.c.id
        )
        with plans.capture(engine, prefer_indexes=True) as seen:
            connection.execute(query.where(authors.c.id.in_([1, 2])))
            connection.execute(sa.update(authors).where(authors.c.id == 1).values(id=9))
    seen.check("no full scan")
    assert seen == plans.snapshot(name="page")
    engine.dispose()
