"""What the `sqlite3` program writes loads as a schema."""

import pytest

from gqt_engines.sqlite import SQLiteEngine
from support.sql_engines import fixture_of, opened, rows_of

TABLE = "CREATE TABLE t(id integer primary key autoincrement, function text, begin date);"
TRIGGER = """CREATE TRIGGER copied after insert on t begin
    insert into words values(case when new.begin then '' else new.function end); end;"""
SHADOWS = """
CREATE TABLE IF NOT EXISTS 'words_content'(docid INTEGER PRIMARY KEY, 'c0word');
CREATE TABLE IF NOT EXISTS 'words_segments'(blockid INTEGER PRIMARY KEY, block BLOB);
CREATE TABLE IF NOT EXISTS 'words_segdir'(level INTEGER, idx INTEGER, start_block INTEGER,
    leaves_end_block INTEGER, end_block INTEGER, root BLOB, PRIMARY KEY(level, idx));
"""
SCHEMA = f"""{TABLE}
CREATE TABLE sqlite_sequence(name,seq);
CREATE VIRTUAL TABLE words using fts3(word)
/* words(word) */;{SHADOWS}{TRIGGER}
CREATE TABLE sqlite_stat1(tbl,idx,stat);
CREATE TABLE sqlite_stat4(tbl,idx,neq,nlt,ndlt,sample);
"""
DUMP = rf"""PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
{TABLE}
INSERT INTO t VALUES(1,unistr('a\u000a\\u000a'),NULL);
PRAGMA writable_schema=ON;
INSERT INTO sqlite_schema(type,name,tbl_name,rootpage,sql)
VALUES('table','words','words',0,'CREATE VIRTUAL TABLE words using fts3(word)');{SHADOWS}
ANALYZE sqlite_schema;
INSERT INTO sqlite_stat1 VALUES('t',NULL,'5000');
INSERT INTO sqlite_stat4 VALUES('t','t','1','0','0',X'0209');
CREATE TABLE IF NOT EXISTS sqlite_sequence(name,seq);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('t',40);
{TRIGGER}
PRAGMA writable_schema=OFF;
COMMIT;
"""


@pytest.mark.parametrize(
    ("script", "rows"),
    [(SCHEMA, [[1, "new"]]), (DUMP, [[1, "a\n\\u000a"], [41, "new"]])],
    ids=["schema", "dump"],
)
def test_it_loads_with_its_triggers_and_virtual_tables(tmp_path, script, rows):
    engine = SQLiteEngine({})
    with opened(engine, fixture_of(script, [("t", {"function": "new"})]), tmp_path) as session:
        assert rows_of(session, "SELECT id, function FROM t") == rows
        assert rows_of(session, "SELECT word FROM words WHERE word MATCH 'new'") == [["new"]]
    engine.stop()
