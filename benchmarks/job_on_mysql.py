"""Are MySQL's and MariaDB's plans steady? `python job_on_mysql.py JOB ENGINE [REBUILDS]`.

It records the Join Order Benchmark, from the folder JOB, on generated rows. It then plans it again
on new databases, runs `gqt verify --stable`, and drops the indexes on `movie_id`.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import job_rows

from gqt_runner.execution import Runner, load_engine, read_case
from gqt_runner.snapshots import Policy, Update, decide

SHRINK = 5


def lay_out(job, root, engine):
    fixture = root / "fixtures" / "job"
    fixture.mkdir(parents=True)
    (root / "cases").mkdir()
    (root / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    for name in ("schema.sql", "setup.sql"):
        (fixture / name).write_text((job / name).read_text())
    for table in re.findall(r"CREATE TABLE (\w+)", (job / "schema.sql").read_text()):
        job_rows.ROWS[table] //= SHRINK
    job_rows.write_rows(job, fixture)
    head = f"--- runner\nengine: {engine}\ntimeout_ms: 600000\n--- fixture job\n"
    for query in (job / "queries").glob("*.sql"):
        # One of its names for a result is a reserved word here.
        text = re.sub(r"AS (character)\b", r"AS `\1`", query.read_text())
        (root / "cases" / f"{query.stem}.gqt").write_text(f"{head}--- query name: q\n{text}")


def directions(root, engine, update):
    """Of every case, on a database that is built for this call."""
    found = Counter()
    with closing(Runner()) as runner:
        for path in sorted((root / "cases").glob("*.gqt")):
            snapshot = root / "snapshots" / f"{path.stem}.{engine}.json"
            verdict = decide(runner, read_case(path), engine, snapshot, Policy(update))
            if verdict.written:
                found["written"] += 1
            elif verdict.changes:
                found[str(verdict.changes[0].direction)] += 1
            else:
                found[verdict.message() if verdict.failures else "same"] += 1
    return dict(found)


def main(job, engine, rebuilds="10"):
    # This keeps one throwaway server up for all the rebuilds.
    print(engine, (holder := load_engine(engine, {}).engine).version(), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        lay_out(Path(job), root, engine)
        print("recording:", directions(root, engine, Update.ALL), flush=True)
        setup = root / "fixtures" / "job" / "setup.sql"
        indexes = setup.read_text()
        setup.write_text(re.sub(r".*\(movie_id\);", "", indexes))
        print("no movie_id indexes:", directions(root, engine, Update.OFF), flush=True)
        setup.write_text(indexes)
        for number in range(1, int(rebuilds) + 1):
            print(f"rebuild {number}:", directions(root, engine, Update.OFF), flush=True)
        verify = ["-m", "gqt_runner", "verify", "--stable", "--rounds", "1"]
        subprocess.run([sys.executable, *verify], cwd=root, check=False)
    holder.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
