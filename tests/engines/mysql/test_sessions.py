"""Loading fixtures, and running statements."""

import shutil
import subprocess
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from gqt import GqtError, Statement, StatementError
from gqt_engines.mysql import installation
from gqt_runner.execution import load_engine
from support.mysql_servers import FLAVOURS, application_database, socket_of
from support.sql_engines import fixture_of, opened, rows_of, write

AWKWARD = "it's; \\ \"# --\n/*"
APPLICATION = (
    "CREATE TABLE child (id INT AUTO_INCREMENT PRIMARY KEY, note TEXT, parent_id INT)",
    "CREATE TABLE parent (id INT PRIMARY KEY)",
    "ALTER TABLE child ADD FOREIGN KEY (parent_id) REFERENCES parent (id)",
    "CREATE TABLE parts (k INT) PARTITION BY HASH (k) PARTITIONS 3",
    "INSERT INTO parent VALUES (1)",
    "INSERT INTO child VALUES (1, 'it''s; \\\\ \"# --\\n/*', 1)",
    "CREATE VIEW notes AS SELECT note FROM child",
    "CREATE TRIGGER twice AFTER INSERT ON parent FOR EACH ROW BEGIN"
    " IF NEW.id > 0 THEN INSERT INTO parts VALUES (1); END IF; INSERT INTO parts VALUES (2); END",
)


def test_a_dump_loads_whole_and_into_our_database_alone(engine, name, tmp_path):
    beside = installation._program(FLAVOURS[name], "").parent
    tool = "mysqldump" if name == "mysql" else "mariadb-dump"
    program = shutil.which(tool, path=beside) or shutil.which(tool)
    with application_database(name, *APPLICATION) as database:
        login = ["--no-defaults", "--user=root", f"--socket={socket_of(name)}"]
        command = [program, *login, "--databases", "--add-drop-database", database]
        dump = subprocess.run(command, capture_output=True, check=True, text=True).stdout
        dump = dump.replace("`root`@`localhost`", "`someone`@`elsewhere`")
        with opened(engine, fixture_of(dump), tmp_path, writes=True) as session:
            assert rows_of(session, "SELECT * FROM notes") == [[AWKWARD]]
            write(session, "INSERT INTO parent VALUES (2)")
            assert rows_of(session, "SELECT k FROM parts PARTITION (p1)") == [[1]]
            assert rows_of(session, f"SELECT count(*) FROM {database}.parent") == [[1]]
            with pytest.raises(StatementError, match="foreign key"):
                write(session, "DELETE FROM parent WHERE id = 1")


def test_a_migration_gets_a_url_that_sqlalchemy_reads(engine, tmp_path):
    from sqlalchemy import NullPool, create_engine

    def migrate(url):
        with create_engine(url, poolclass=NullPool).begin() as connection:
            connection.exec_driver_sql("CREATE TABLE made (ok BOOL, at DATETIME, t TIME, doc JSON)")

    row = {"ok": True, "at": "2024-01-02 03:04:05", "t": "-25:00:01", "doc": {"a": 1}}
    fixture = replace(fixture_of("", [("made", row)]), migrate=migrate)
    with opened(engine, fixture, tmp_path) as session:
        found = rows_of(session, "SELECT ok, year(at), t, json_length(doc) FROM made")
    assert found == [[1, 2024, "-25:00:01", 1]]


def test_a_mistake_in_a_script_has_its_line(engine, tmp_path):
    script = "# one\nCREATE TABLE a (n INT);\n\nCREATE TABLE b (\n  n INT,,\n  m INT\n);"
    with pytest.raises(GqtError, match="syntax error near") as raised:
        opened(engine, fixture_of(script), tmp_path).__enter__()
    assert (raised.value.at.path, raised.value.at.line) == (Path("schema.sql"), 5)


@pytest.mark.parametrize("sql", ["DROP TABLE visits", "TRUNCATE visits", "DELETE FROM visits"])
def test_a_query_may_only_read(shop, sql):
    with pytest.raises(StatementError, match="may only read"):
        shop.run(Statement(sql))
    assert rows_of(shop, "SELECT count(*) FROM visits") == [[600]]


def test_an_error_does_not_name_our_database(shop):
    with pytest.raises(StatementError) as raised:
        rows_of(shop, "SELECT * FROM nothing")
    assert raised.value.cause == "Table 'nothing' doesn't exist"


def test_several_writes_take_effect_together_or_not_at_all(engine, tmp_path):
    fixture = fixture_of("CREATE TABLE t (s VARCHAR(9) PRIMARY KEY)")
    with opened(engine, fixture, tmp_path, writes=True) as session:
        both = r"INSERT INTO t VALUES ('a\';'); INSERT INTO t VALUES (:s)"
        with pytest.raises(StatementError, match="Duplicate"):
            session.run(Statement(both, {"s": "a';"}, writes=True, explain=False))
        session.run(Statement(both, {"s": "%s"}, writes=True, explain=False))
        assert sorted(rows_of(session, "SELECT s FROM t")) == [["%s"], ["a';"]]


def test_a_long_query_can_be_cancelled(shop):
    threading.Timer(0.5, shop.cancel).start()
    with pytest.raises(StatementError, match="interrupted"):
        rows_of(shop, "SELECT sum(a.total + b.total + c.total) FROM orders a, orders b, orders c")


def test_settings_reach_the_server(name, tmp_path):
    engine = load_engine(name, {"collation": "utf8mb4_bin", "sql_mode": "PIPES_AS_CONCAT"}).engine
    fixture = fixture_of("CREATE TABLE t (s TEXT); INSERT INTO t VALUES ('a' || 'B')")
    with opened(engine, fixture, tmp_path) as session:
        assert rows_of(session, "SELECT s, s = 'ab' FROM t") == [["aB", 0]]
    engine.stop()
