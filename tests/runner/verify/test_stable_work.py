"""A count of work that varies is a fault, although a snapshot would let so little pass."""

# Each build of the fixture has one more row than the last.
SCRIPT = """
import os, sqlite3

with open(os.environ["BUILDS"], "a") as log:
    log.write(".")
with sqlite3.connect(os.environ["GQT_DATABASE_URL"].removeprefix("sqlite:///")) as db:
    db.execute("CREATE TABLE t (n)")
    db.executemany("INSERT INTO t VALUES (?)", [(1,)] * os.path.getsize(os.environ["BUILDS"]))
"""


def test_work_that_varies_within_the_tolerance_is_reported(project, tmp_path):
    project.write("fixtures/f/fill.py", SCRIPT)
    project.write("fixtures/f/fixture.toml", 'command = ["python", "fill.py"]\nwatch = ["*.py"]')
    case = "--- runner\nengine: sqlite\nwork: true\n--- fixture f\n--- query\nSELECT sum(n) FROM t"
    project.write("cases/a.gqt", case)
    ran = project.gqt("verify", "--stable", "--rounds", "1", env={"BUILDS": str(tmp_path / "log")})
    ran.failed("work.steps varies", "say `work: false`")
