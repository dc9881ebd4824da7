"""Plans from statistics against production's own: python benchmarks/production.py [BIN[=URL] ...]

Each BIN is a folder with PostgreSQL's programs, oldest first. A URL names a superuser's connection
to a database that is already filled, and whose tables `owner` owns. Filling takes minutes.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from measuring import ENVIRONMENT, PYTEST_GQT, project, record, report, run, timed, write

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from gqt.statistics import Mask
from gqt_engines.postgres import PostgresEngine
from support import shared
from support.production import (
    as_user,
    differing,
    opened,
    our_plans,
    outcomes_of_mutations,
    production,
    pull,
    real_plans,
)

WORKLOAD = shared("workloads/production")
SCHEMA, FILL = ((WORKLOAD / name).read_text() for name in ("schema.sql", "fill.sql"))
QUERIES = {path.stem: path.read_text() for path in sorted(WORKLOAD.glob("queries/*.sql"))}
CASE = "--- runner\nengine: postgres\n--- fixture shop\n--- query name: {}\n{}"
MUTATIONS = int(os.environ.get("MUTATIONS", "1000"))
REBUILDS = 10


@contextmanager
def engine_of(settings):
    engine = PostgresEngine(settings)
    try:
        yield engine
    finally:
        engine.stop()


def plans_from(path):
    with engine_of({}) as engine, opened(engine, SCHEMA, path) as session:
        return our_plans(session, QUERIES)


def report_equal(what, ours, real, least):
    other = differing(ours, real)
    report(what, len(real) - len(other), "of 52", least=least, detail=" ".join(other))


def accuracy(url, real, folder):
    owner = as_user(url, "owner")
    pull(owner, folder / "whole.json", Mask(keep_values=True))
    pull(owner, folder / "masked.json", Mask())
    report_equal("equal plans, --keep-values", plans_from(folder / "whole.json"), real, 50)
    report_equal("equal plans, masked", plans_from(folder / "masked.json"), real, 44)
    text = (folder / "masked.json").read_text().lower()
    parts = sum(text.count(part) for part in ("user.", "example", "firm", "mail.", "post."))
    print(f"parts of email addresses in the masked file: {parts}")
    small = f"SET fill.divisor = 50;\n{FILL}"
    # A scale brings no settings, and production has parallel plans on.
    with engine_of({"max_parallel_workers_per_gather": 2}) as engine:
        for scale, least in ((1, None), (50, 35)):
            with opened(engine, SCHEMA, scale=scale, setup=small) as session:
                ours = our_plans(session, QUERIES)
                report(
                    f"equal plans, 2% fixture, scale = {scale}",
                    52 - len(differing(ours, real)),
                    "of 52",
                    least=least,
                )


def with_a_billion_orders(path):
    document = json.loads(path.read_text())
    for table in document["tables"].values():
        for sized in (table, *table["indexes"].values()):
            sized |= {
                key: sized[key] * 2000 for key in ("rows", "pages", "visible_pages") if key in sized
            }
    return json.dumps(document)


def databases_megabytes(before):
    """What the databases of new clusters take, beyond the three that every cluster has."""
    total = 0
    for cluster in set(Path("/tmp").glob("gqt-postgres-*")) - before:
        folders = [
            str(one) for one in cluster.glob("data/base/*") if one.name not in ("1", "4", "5")
        ]
        if any(cluster.glob("data/base/*/*.30")):
            used = subprocess.run(["du", "-skc", *folders], capture_output=True, text=True).stdout
            total += int(used.split()[-2]) / 1000
    return total


def cost_of_loading(folder):
    billion = folder / "billion.json"
    billion.write_text(with_a_billion_orders(folder / "whole.json"))
    with engine_of({}) as engine, ExitStack() as sessions:
        engine.version()
        for what, path in (("as pulled", folder / "whole.json"), ("a billion orders", billion)):
            cost = timed(lambda path=path: sessions.enter_context(opened(engine, SCHEMA, path)))
            report(f"loading, {what}", cost.seconds, "s", most=5)
    with suite(billion) as root:
        before, peaks, done = set(Path("/tmp").glob("gqt-postgres-*")), [], threading.Event()

        def watch():
            while not done.wait(0.3):
                peaks.append(databases_megabytes(before))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            run(root, *PYTEST_GQT, "-p", "xdist", "-n4", "--snapshot-update", says=["52 passed"])
        finally:
            done.set()
            watcher.join()
        report("disk, a billion orders on 4 workers", max(peaks), "MB", most=50)


@contextmanager
def suite(statistics):
    with project() as root:
        write(root / "migrations/001.sql", SCHEMA)
        write(root / "fixtures/shop/fixture.toml", 'schema = ["../../migrations/*.sql"]\n')
        shutil.copy(statistics, root / "fixtures/shop/statistics.json")
        for name, sql in QUERIES.items():
            write(root / f"cases/{name}.gqt", CASE.format(name, sql))
        yield root


def rebuilds_and_a_migration(folder):
    with suite(folder / "masked.json") as root:
        seen = set()
        for _ in range(REBUILDS):
            shutil.rmtree(root / "snapshots", ignore_errors=True)
            record(root)
            seen.add(tuple(path.read_bytes() for path in sorted(root.glob("snapshots/*.json"))))
        report(f"different sets of snapshots in {REBUILDS} rebuilds", len(seen), "", most=1)
        write(root / "migrations/002.sql", "DROP INDEX orders_customer_placed;\n")
        says = ["worse: estimated cost", "orders has 500,000 rows in production"]
        output = run(root, *PYTEST_GQT, "-k", "ordinary", says=says, fails=True).result
        print(next(line for line in output.splitlines() if says[0] in line))


def mutations(folder, seeds):
    outcomes = outcomes_of_mutations(SCHEMA, QUERIES, folder / "whole.json", seeds)
    print(f"{len(seeds):,} mutated files: {dict(outcomes)}", flush=True)


def main(servers):
    with tempfile.TemporaryDirectory() as temporary:
        earlier = None
        for number, server in enumerate(servers):
            programs, _, url = server.partition("=")
            path = {"PATH": programs + os.pathsep + os.environ["PATH"]}
            folder = Path(temporary, str(number))
            folder.mkdir()
            with patch.dict(os.environ, path), patch.dict(ENVIRONMENT, path), ExitStack() as stack:
                print(programs or "the installed PostgreSQL", flush=True)
                url = url or stack.enter_context(production(SCHEMA, FILL))
                real = real_plans(url, QUERIES)
                accuracy(url, real, folder)
                if earlier:
                    older, real_before, ours_before = earlier
                    foreseen = differing(plans_from(older), ours_before)
                    print(
                        f"an upgrade changes: {differing(real, real_before)}\nforeseen: {foreseen}"
                    )
                earlier = folder / "whole.json", real, plans_from(folder / "whole.json")
                cost_of_loading(folder)
                rebuilds_and_a_migration(folder)
                mutations(folder, range(number, MUTATIONS, len(servers)))


if __name__ == "__main__":
    main(sys.argv[1:] or [""])
