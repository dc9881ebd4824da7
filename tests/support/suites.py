"""A small suite that runs on any SQL engine."""

import sys

PYTEST = (sys.executable, "-m", "pytest")
UPDATE = {"UPDATE_SNAPSHOTS": "1"}

SCHEMA = "CREATE TABLE t (a INTEGER, b INTEGER);"
RECIPE = """
    tables:
      - name: t
        rows: {rows}
        columns:
          a: {{kind: modulo, modulus: 500}}
          b: {{kind: modulo, modulus: 7}}
"""


def write_suite(project, engine="sqlite", *, cases=4, rows=500, literal=1):
    """Cases on one fixture, of which every other one writes. `literal` is in every snapshot."""
    configure(project, engine)
    project.write("fixtures/f/schema.sql", SCHEMA)
    project.write("fixtures/f/generate.yaml", RECIPE.format(rows=rows))
    for number in range(cases):
        write = "--- mutate\nINSERT INTO t VALUES (0, 0)\n--- expect affected: rows=1\n"
        project.write(
            f"cases/c{number}.gqt",
            f"--- fixture f\n{write * (number % 2)}"
            f"--- query name: q\nSELECT count(*) AS n FROM t WHERE a = {literal}\n"
            f'--- expect unordered\n{{"n": {rows // 500}}}\n',
        )


def configure(project, engine="sqlite", more=""):
    project.write("pyproject.toml", f"[tool.gqt]\nengine = '{engine}'\n{more}")


def count_builds(project):
    """Make the fixture's schema come from a command, which adds an `x` to `builds` as it runs."""
    script = f"""
        import os, sqlite3
        open("../../builds", "a").write("x")
        path = os.environ["GQT_DATABASE_URL"].removeprefix("sqlite:///")
        sqlite3.connect(path).executescript("{SCHEMA}")
    """
    project.write("migrate.py", script)
    (project.root / "fixtures/f/schema.sql").unlink()
    command = f"command = ['{sys.executable}', '../../migrate.py']\nwatch = ['fixture.toml']"
    project.write("fixtures/f/fixture.toml", command)


def litter(project):
    """What a run that ended as it should does not leave."""
    return [*project.root.rglob("*.tmp"), *project.root.glob(".gqt/scratch/*")]
