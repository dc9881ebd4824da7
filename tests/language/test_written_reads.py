"""What a statement's text asks of its tables."""

from gqt.plan import PlannedSql
from gqt.reads._written import read_statement


def test_a_statement_reads_the_same_a_second_time():
    """The reader edits the tree of a table in brackets, so no tree may be kept."""
    condition = "a IN (SELECT b FROM (u) AS x)"
    sql = PlannedSql(f"SELECT * FROM t WHERE {condition}", "sqlite")
    for _ in range(2):
        assert {one.text for one in read_statement(sql, {}).conditions} == {condition}
