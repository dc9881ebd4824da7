"""A row that breaks a rule of the schema is reported at its own line."""

import json

import pytest

from support import require

KEYED = "CREATE TABLE t (id INT PRIMARY KEY, s TEXT CHECK (s <> 'bad'));"
REFERRING = """
CREATE TABLE p (s TEXT PRIMARY KEY);
INSERT INTO p VALUES ('ok');
CREATE TABLE t (id INT, s TEXT REFERENCES p (s));
"""
GOOD = [{"id": number, "s": "ok"} for number in range(10)]
RULES = [
    *((engine, KEYED, {"id": 2, "s": "ok"}) for engine in ("sqlite", "duckdb", "postgres")),
    *((engine, KEYED, {"id": 99, "s": "bad"}) for engine in ("sqlite", "duckdb", "postgres")),
    *((engine, REFERRING, {"id": 99, "s": "bad"}) for engine in ("duckdb", "postgres")),
    ("lance", "CREATE TABLE t (id INT, s VARCHAR(2));", {"id": 99, "s": "bad"}),
    ("datafusion", "CREATE TABLE t (id INT, s TEXT) PARTITIONED BY (s);", {"id": 99, "s": None}),
]


def saved(name, rows):
    """The text of a file, with the first row in line 3."""
    if name == "t.csv":
        return "id,s\n\n" + "".join(f"{row['id']},{row['s'] or ''}\n" for row in rows)
    lines = rows if name == "t.jsonl" else [{"type": "t", "data": row} for row in rows]
    return "\n\n" + "".join(json.dumps(line) + "\n" for line in lines)


@pytest.fixture
def load(project, judge):
    def message(engine, schema, name, text):
        require(engine)
        project.write("fixtures/f/schema.sql", schema)
        project.write(f"fixtures/f/{name}", text.encode())
        return judge("--- fixture f\n--- query\nSELECT id FROM t\n", engine).message()

    return message


@pytest.mark.parametrize(("name", "row"), [("t.csv", 6), ("t.jsonl", 10), ("seed.jsonl", 3)])
@pytest.mark.parametrize(("engine", "schema", "bad"), RULES, ids=range(len(RULES)))
def test_the_line_is_that_of_the_row(load, engine, schema, bad, name, row):
    text = saved(name, [*GOOD[:row], bad, *GOOD[row:]])
    assert f"fixtures/f/{name}:{row + 3}: " in load(engine, schema, name, text)


def test_a_row_that_refers_to_a_later_one_is_not_blamed(load):
    schema = "CREATE TABLE t (id INT PRIMARY KEY, parent INT REFERENCES t);"
    message = load("postgres", schema, "t.csv", "id,parent\n1,2\n2,\n3,7\n")
    assert "fixtures/f/t.csv: cannot load `t`" in message
    assert "(parent)=(7)" in message
