"""Stripping has not gone too far. The query stays the same, and the view behind it changes."""

import re

import pytest

from support import require

SCHEMA = """
CREATE TABLE rooms (id INTEGER PRIMARY KEY, name TEXT, floor INTEGER);
CREATE TABLE visits (id INTEGER PRIMARY KEY, room_id INTEGER, guests INTEGER);
CREATE INDEX visits_room ON visits (room_id);
"""
ROWS = """
tables:
  - name: rooms
    rows: 3000
    columns:
      id: {kind: ordinal}
      name: {kind: key, prefix: "Hall#", width: 1}
      floor: {kind: modulo, modulus: 9}
  - name: visits
    rows: 3000
    columns:
      id: {kind: ordinal}
      room_id: {kind: modulo, modulus: 1500}
      guests: {kind: modulo, modulus: 5}
"""
JOINED = "SELECT guests, floor FROM visits v {} rooms r ON r.id = v.room_id"
# For each change: the query, the view before and after, and what the failure must say.
CHANGES = {
    "literal": (
        "SELECT id FROM shown",
        "SELECT id FROM rooms WHERE name = 'Hall#7'",
        "SELECT id FROM rooms WHERE name = 'Hall#8'",
        "'Hall#7'.*'Hall#8'",
    ),
    "duration": (
        "SELECT id FROM shown",
        "SELECT id FROM rooms WHERE name = '9ms'",
        "SELECT id FROM rooms WHERE name = '10ms'",
        "'9ms'.*'10ms'",
    ),
    "pushdown": (
        "SELECT guests FROM shown WHERE room_id = 7",
        "SELECT * FROM visits",
        "SELECT * FROM visits LIMIT 1000000",
        "index_probe room_id -> sequential",
    ),
    "join": (
        "SELECT * FROM shown",
        JOINED.format("JOIN"),
        JOINED.format("LEFT JOIN"),
        "left|right",
    ),
}


@pytest.mark.parametrize("engine", ["sqlite", "postgres", "duckdb"])
def test_a_real_change_goes_red(project, engine):
    require(engine)
    # SQLite's plans show no literals.
    changes = {k: v for k, v in CHANGES.items() if engine != "sqlite" or k in ("pushdown", "join")}
    project.write("fixtures/hotel/schema.sql", SCHEMA)
    project.write("fixtures/hotel/generate.yaml", ROWS)
    for name, (query, before, _, _) in changes.items():
        project.write(
            f"cases/{name}.gqt",
            f"--- runner\nengine: {engine}\n--- fixture hotel\n"
            f"--- setup\nCREATE VIEW shown AS {before};\n--- query name: {name}\n{query}\n",
        )
    project.update().passed()
    for name, (_, before, after, _) in changes.items():
        project.edit(f"cases/{name}.gqt", before, after)
    ran = project.pytest("-rN").failed(f"{len(changes)} failed")
    reports = re.split(r"\n_+ .* _+\n", ran.out)[1:]
    for name, report in zip(sorted(changes), reports, strict=True):
        assert re.search(changes[name][-1], report), report
