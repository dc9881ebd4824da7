"""SQLite and PostgreSQL load their fixtures where Arrow and Lance cannot be imported."""

import subprocess
import sys

import pytest

from support import require

PYTEST = (
    "import sys, pytest; sys.modules.update(pyarrow=None, lance=None); pytest.main(sys.argv[1:])"
)
RECIPE = """
tables:
  - {name: t, rows: 1, start: 4, columns: {id: {kind: ordinal}, day: {kind: ordinal}}}
"""
CASE = """--- fixture {}
--- query
SELECT id, s, day FROM t ORDER BY id
--- expect ordered
{{"id": 1, "s": "", "day": "2024-01-02"}}
{{"id": 2, "s": "b", "day": null}}
{{"id": 3, "s": null, "day": "2024-01-03"}}
{{"id": 4, "s": null, "day": "1970-01-05"}}
"""


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_the_rows_and_the_errors(project, engine, monkeypatch):
    require(engine)
    schema = "CREATE TABLE t (id INT PRIMARY KEY, s TEXT, day DATE); CREATE TABLE u (n INT);"
    fixtures = {
        "good": {
            "t.csv": 'id,s,day\n1,"",2024-01-02\n2,b,\n',
            "u.jsonl": '{"n": 1}\n',
            "seed.jsonl": '{"type": "t", "data": {"id": 3, "day": "2024-01-03"}}\n',
            "generate.yaml": RECIPE,
        },
        "unfit": {"t.jsonl": '{"id": 1}\n{"id": 1.5}\n'},
        "twice": {"t.csv": "id\n1\n2\n1\n"},
        "arrow": {"t.parquet": ""},
    }
    for name, files in fixtures.items():
        for file, text in {"schema.sql": schema, **files}.items():
            project.write(f"fixtures/{name}/{file}", text.encode())
        project.write(f"cases/{name}.gqt", f"--- runner\nengine: {engine}\n" + CASE.format(name))
    command = [sys.executable, "-c", PYTEST, "cases"]
    monkeypatch.setenv("UPDATE_SNAPSHOTS", "1")
    monkeypatch.delenv("CI", raising=False)
    output = subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout
    assert "3 failed, 1 passed" in output, output
    assert "unfit/t.jsonl:2: 1.5 does not fit the column `id`" in output
    assert "twice/t.csv:4: cannot load `t`" in output
    assert "arrow/t.parquet: reading Parquet needs pyarrow" in output
