"""What a safe update leaves of TPC-H and JOB after an engine's upgrade, and whether work varies.

    python benchmarks/upgrades.py postgres OLD_BIN NEW_BIN      folders that hold an initdb
    python benchmarks/upgrades.py duckdb OLD_PYTHON NEW_PYTHON  each with pytest-gqt and a DuckDB

A fourth argument is a folder in which the project is kept, to be read afterwards.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import Counter
from pathlib import Path

from job_rows import write_rows
from measuring import ENVIRONMENT, write

WORKLOADS = Path(__file__).resolve().parents[2] / "shared" / "workloads"
SCREEN = 24
OPERATOR = ("node", "table", "access", "index", "join_type", "strategy")


def lay_out(root, engine):
    write(root / "pyproject.toml", f"[tool.gqt]\nengine = '{engine}'\nwork = true\n")
    for name in ("tpch", "job"):
        fixture = root / "fixtures" / name
        shutil.copytree(WORKLOADS / name, fixture, ignore=shutil.ignore_patterns("queries"))
        for query in (WORKLOADS / name).glob("queries/*.sql"):
            # DuckDB has reserved this word, which four queries use as an alias.
            text = re.sub(r"\bat\b(?=[.,])", "aka", query.read_text())
            write(
                root / f"cases/{name}/{query.stem}.gqt",
                f"--- fixture {name}\n--- query name: q\n{text}",
            )
    write_rows(WORKLOADS / "job", root / "fixtures/job")
    generator = shutil.which("tpchgen-cli", path=sysconfig.get_path("scripts"))
    scale = ["--scale-factor=0.01", f"--output-dir={root / 'fixtures/tpch'}"]
    subprocess.run([generator, "parquet", *scale], check=True, capture_output=True)


class Version:
    def __init__(self, root, engine, place):
        self._root, self._environment = root, dict(ENVIRONMENT)
        self._python = place if engine == "duckdb" else sys.executable
        if engine == "postgres":
            self._environment["PATH"] = place + os.pathsep + os.environ["PATH"]
            self._environment.pop("GQT_POSTGRES_URL", None)

    def run(self, module, *arguments, update="0"):
        return subprocess.run(
            [self._python, "-m", module, *arguments],
            cwd=self._root,
            env=self._environment | {"UPDATE_SNAPSHOTS": update},
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def pytest(self, update, *options):
        return self.run(
            "pytest", "-q", "-p", "syrupy", "-p", "gqt", *options, "cases", update=update
        )


def entries(root):
    paths = sorted(root.glob("snapshots/*/*.json"))
    return {path: json.loads(path.read_bytes())["queries"]["q"] for path in paths}


def operators(node):
    """The tree without its expressions, which each version spells in its own way."""
    inputs = [operators(child) for child in node.get("inputs", ())]
    return inputs[0] if node["node"] == "Projection" else [[node.get(k) for k in OPERATOR], inputs]


def what_changed(old, new):
    """Judged apart from the rules of direction, which are what is being measured."""
    before, after = old["work"]["rows"], new["work"]["rows"]
    if max(before, after) > max(2 * min(before, after), min(before, after) + 200):
        return "more work" if after > before else "less work"
    alike = operators(old["physical_plan"]) == operators(new["physical_plan"])
    return "spelling alone" if alike else "operators"


def upgrade(root, old, new):
    recording = old.pytest("1", "-x")
    assert recording.returncode == 0, recording.stdout
    recorded = entries(root)
    commit = "git init -q && git add snapshots cases pyproject.toml && "
    commit += "git -c user.name=gqt -c user.email=gqt@localhost commit -qm Record"
    subprocess.run(commit, shell=True, cwd=root, check=True)
    summary = new.pytest("safe").stdout
    safe = entries(root)
    new.run("gqt_runner", "accept")
    final = entries(root)
    counts = Counter(
        ("taken" if safe[path] == entry else "left", what_changed(recorded[path], entry))
        for path, entry in final.items()
        if entry != recorded[path]
    )
    print(f"{len(recorded)} queries, of which {counts.total()} changed")
    for (fate, what), count in sorted(counts.items()):
        print(f"{count:5} {fate}: {what}")
    print("\npytest's summary:", *summary.rpartition("- gqt -")[2].split("\n")[1:SCREEN], sep="\n")
    diff = new.run("gqt_runner", "diff", "--base", "HEAD").stdout
    print("\ngqt diff:", *diff.split("\n")[:SCREEN], sep="\n", flush=True)
    return not (counts["left", "spelling alone"] or counts["taken", "more work"])


def main(engine, older, newer, keep=None):
    with tempfile.TemporaryDirectory(prefix="gqt-bench-") as folder:
        root = Path(keep or folder)
        lay_out(root, engine)
        new = Version(root, engine, newer)
        right = upgrade(root, Version(root, engine, older), new)
        stable = new.run("gqt_runner", "verify", "--stable", "--rounds", "1")
        print("\ngqt verify --stable:", stable.stdout, sep="\n")
    return int(not right or stable.returncode)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
