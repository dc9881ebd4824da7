"""The guard on Wagtail's own tests: false alarms, regressions, the golden file, and the time.

    python benchmarks/guard_on_wagtail.py [--folder FOLDER] [sqlite] [postgres]

It installs Wagtail in a virtual environment of its own. A FOLDER keeps that and the migrated
databases for the next time. PostgreSQL is a throwaway cluster, or the local server in
GQT_POSTGRES_URL, on which it makes databases whose names hold `wagtail`.
"""

import argparse
import json
import os
import secrets
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from measuring import ENVIRONMENT, report, write

from gqt_engines.postgres.address import Address
from gqt_engines.postgres.cluster import throwaway

REDIRECTS = "wagtail/contrib/redirects"
# None of them is a TransactionTestCase, after which Wagtail's other tests fail by themselves.
TESTS = [
    f"{REDIRECTS}/tests",
    *(f"wagtail/tests/test_{name}.py" for name in ("page_privacy", "sites", "views")),
    "wagtail/admin/tests/test_dashboard.py",
    *(f"wagtail/admin/tests/pages/test_{name}_page.py" for name in ("delete", "move")),
]
PYPROJECT = f"""\
[tool.pytest.ini_options]
DJANGO_SETTINGS_MODULE = "settings"
pythonpath = ["."]
testpaths = {json.dumps(TESTS)}
"""
SETTINGS = """\
from wagtail.test.settings import *

WAGTAIL_ENABLE_UPDATE_CHECK = False
MEDIA_ROOT += os.path.basename(os.environ["DATABASE_NAME"])
MEDIA_ROOT += os.environ.get("PYTEST_XDIST_WORKER", "")
"""
# Wagtail reads these hooks once, and `TestServeView` hides them all. If that test comes first,
# later ones fail for want of an audit log, with or without the guard.
CONFTEST = """\
def pytest_collection_finish():
    from wagtail.log_actions import registry

    registry.scan_for_actions()
"""
REVERSE = "def pytest_collection_modifyitems(items):\n    items.reverse()\n"
MIGRATION = """\
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("wagtailredirects", "0008_add_verbose_name_plural")]
    operations = [{}]
"""


class SQLite:
    name, driver = "sqlite", "sqlite3"

    def __init__(self, folder):
        self.migrated, self.tested = str(folder / "migrated.db"), str(folder / "tested.db")
        self.login = {}

    def has_migrated(self):
        return os.path.exists(self.migrated)

    def create(self, name):
        Path(name).unlink(missing_ok=True)

    def clone(self, source, name):
        shutil.copyfile(source, name)

    def analyze(self):
        with closing(sqlite3.connect(self.tested)) as connection:
            connection.execute("ANALYZE")

    def processes(self):
        return []


class Postgres:
    name, driver = "postgres", "postgresql"
    migrated, tested = "wagtail_migrated", "wagtail_tested"

    def __init__(self, address):
        self.address, self.admin = address, address.connect("postgres")
        info = self.admin.info
        self.login = {"HOST": info.host, "PORT": info.port, "USER": info.user}
        self.login["PASSWORD"] = info.password
        self.server = psutil.Process(info.backend_pid).parent()

    def has_migrated(self):
        known = "SELECT FROM pg_database WHERE datname = $1"
        return self.admin.execute(known, [self.migrated]).rowcount

    def create(self, name):
        self.clone("template1", name)

    def clone(self, source, name):
        self.admin.execute(f"DROP DATABASE IF EXISTS {name}")
        self.admin.execute(f"CREATE DATABASE {name} TEMPLATE {source} STRATEGY file_copy")

    def analyze(self):
        with self.address.connect(self.tested) as connection:
            connection.execute("ANALYZE")

    def processes(self):
        return [self.server, *self.server.children()]


@dataclass
class Run:
    passed: bool
    output: str
    seconds: float
    findings: list


class Suite:
    def __init__(self, folder, database):
        self.programs, self.database = folder / "venv/bin", database
        self.root = folder / database.name
        self.golden = self.root / f"gqt-guard.{database.name}.json"
        self.originals = {}
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.copytree(folder / "wagtail", self.root / "wagtail")
        write(self.root / "pyproject.toml", PYPROJECT)
        write(self.root / "settings.py", SETTINGS)
        write(self.root / "conftest.py", CONFTEST)
        write(self.root / "reverse.py", REVERSE)
        if not database.has_migrated():
            database.create(database.tested)
            migrate = ("django", "migrate", "--settings=settings", "--run-syncdb", "--skip-checks")
            self.call(*migrate).check_returncode()
            database.clone(database.tested, database.migrated)

    def start(self, module, *arguments, update="", suffix="", output=subprocess.PIPE):
        database = self.database
        settings = {"ENGINE": f"django.db.backends.{database.driver}"}
        settings |= {"NAME": database.tested + suffix, **database.login}
        env = {f"DATABASE_{key}": str(value) for key, value in settings.items()}
        env |= ENVIRONMENT | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "", "UPDATE_SNAPSHOTS": update}
        command = [self.programs / "python", "-m", module, *arguments]
        return psutil.Popen(
            command, cwd=self.root, env=env, stdout=output, stderr=output, text=True
        )

    def call(self, module, *arguments, update=""):
        process = self.start(module, *arguments, update=update)
        printed = process.communicate()
        return subprocess.CompletedProcess(arguments, process.returncode, *printed)

    def run(self, *arguments, guard=True, update="", analyze=False):
        database = self.database
        for worker in ("_gw0", "_gw1") if "-n2" in arguments else ("",):
            database.clone(database.migrated, database.tested + worker)
        if analyze:
            database.analyze()
        before = time.perf_counter()
        options = ["-q", "--reuse-db", *arguments, *(["--gqt-guard"] if guard else [])]
        done = self.call("pytest", *options, update=update)
        spent = time.perf_counter() - before
        write(self.root / "last.log", done.stdout + done.stderr)
        listed = self.call("gqt_runner", "findings", "--format=json").stdout if guard else ""
        findings = json.loads(listed)["findings"] if listed else []
        return Run(done.returncode == 0, done.stdout + done.stderr, spent, findings)

    def edit(self, name, old, new):
        path = self.root / REDIRECTS / name
        text = path.read_text()
        assert old in text, (name, old)
        self.originals.setdefault(path, text)
        path.write_text(text.replace(old, new, 1))

    def migrate(self, *operations):
        text = MIGRATION.format(", ".join(f"migrations.{one}" for one in operations))
        write(self.root / REDIRECTS / "migrations/0009_trial.py", text)

    def add_field(self, name, field):
        self.edit("models.py", "    old_path = ", f"    {name} = {field}\n    old_path = ")
        return f"AddField('redirect', '{name}', {field})"

    def undo(self):
        while self.originals:
            Path.write_text(*self.originals.popitem())
        (self.root / REDIRECTS / "migrations/0009_trial.py").unlink()


def install(folder):
    pip = [folder / "venv/bin/python", "-m", "pip", "install", "-q"]
    project = f"{Path(__file__).parents[1]}[postgres]"
    if not (folder / "wagtail").exists():
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        plugins = ["pytest-django", "pytest-xdist", "pytest-random-order"]
        subprocess.run([*pip, "wagtail[testing]==8.1.1", *plugins, "-e", project], check=True)
        # Out of site-packages, it counts as the application.
        shutil.move(next(folder.glob("venv/lib/*/site-packages/wagtail")), folder)


def judge(suite, trial, held, run):
    print(f"{suite.database.name}: {trial:<57} {'met' if held else 'MISSED'}", flush=True)
    if not held:
        print(run.output[-3000:])


def try_false_alarms(suite):
    """Gives the first recording and the rerun."""
    recording = suite.run(update="1")
    judge(suite, f"recorded: {recording.output.splitlines()[-1]}", recording.passed, recording)
    recorded = suite.golden.read_bytes()

    def same(trial, run):
        ids = [{one["id"] for one in which.findings} for which in (run, recording)]
        judge(suite, trial, run.passed and ids[0] == ids[1], run)
        return run

    rerun = same("green on a rerun", suite.run())
    same("green in reverse order", suite.run("-p", "reverse"))
    same("green in random order", suite.run("--random-order"))
    suite.golden.unlink()
    run = suite.run("-n2", update="1")
    same_file = run.passed and suite.golden.read_bytes() == recorded
    judge(suite, "-n 2 records the same file", same_file, run)
    suite.golden.write_bytes(recorded)
    suite.migrate(suite.add_field("remark", "models.TextField(blank=True, default='')"))
    suite.edit("tests/test_redirects.py", "def test_custom_orderings(", "def test_renamed(")
    same("green after ANALYZE, a new column and a renamed test", suite.run(analyze=True))
    suite.undo()
    return recording, rerun


def try_regressions(suite):
    """Any new finding fails a run, so one run shows all four, each by a finding of its own."""
    recorded = suite.golden.read_bytes()
    owner = "models.ForeignKey('wagtailcore.Page', models.CASCADE, '+', null=True, db_index=False)"
    suite.migrate(
        "AlterUniqueTogether('redirect', set())",
        "AlterField('redirect', 'old_path', models.CharField(max_length=255))",
        suite.add_field("owner", owner.replace("null=", "blank=True, editable=False, null=")),
    )
    new_filter = "    models.Redirect.objects.filter(redirect_link=path).exists()\n"
    line = "    site = Site.find_for_request(request)\n"
    suite.edit("middleware.py", line, new_filter + line)
    suite.edit("views.py", '.select_related("redirect_page", "site")', "")
    run = suite.run(update="1")
    refused = "the guard fails this run" in run.output and suite.golden.read_bytes() == recorded
    for trial, (kind, column, file) in {
        # The middleware's query is left with the index on `site_id = ? OR site_id IS NULL`.
        "dropping the indexes on old_path": ("weak probe", "old_path", f"{REDIRECTS}/"),
        "a new filter with no index": ("full scan", "redirect_link", f"{REDIRECTS}/middleware"),
        "removing a select_related": ("repeat", "id", "wagtail/"),
        "a cascade with no index": ("unindexed foreign key", "owner_id", "wagtail/"),
    }.items():
        senders = [
            one["senders"][0]
            for one in run.findings
            if not one["known"] and one["kind"] == kind and column in one["columns"]
        ]
        named = [one for one in senders if one.startswith(file) and one in run.output]
        judge(suite, f"red for {trial}", refused and named, run)
        print(f"  at {', '.join(named)}")
    suite.undo()


def race(suite):
    """The CPU time of a guarded run and of a plain one, in pytest and in the server.

    They share one core at one time, so a machine whose speed wanders slows both alike. Each process
    of the server that is not on the plain run's database is charged to the guard.
    """
    database, cores = suite.database, psutil.Process().cpu_affinity()
    for suffix in ("", "_plain"):
        database.clone(database.migrated, database.tested + suffix)
    for process in (psutil.Process(), *database.processes()):
        process.cpu_affinity(cores[:1])
    options = ("pytest", "-q", "--reuse-db", "-p", "no:cacheprovider")
    before, in_server = server_seconds(database), {}
    runs = [
        suite.start(*options, "--gqt-guard", output=subprocess.DEVNULL),
        suite.start(*options, suffix="_plain", output=subprocess.DEVNULL),
    ]
    psutil.Process().cpu_affinity(cores)
    while any(run.status() != psutil.STATUS_ZOMBIE for run in runs):
        time.sleep(0.05)
        in_server |= server_seconds(database)
    spent = [sum(run.cpu_times()[:4]) for run in runs]
    assert [run.wait() for run in runs] == [0, 0]
    for pid, (is_plain, seconds) in in_server.items():
        spent[is_plain] += seconds - (before[pid][1] if pid in before else 0)
    for process in database.processes():
        process.cpu_affinity(cores)
    return spent


def server_seconds(database):
    """For each of its processes, whether it serves the plain run, and its CPU time so far."""
    found = {}
    for process in database.processes():
        with suppress(psutil.NoSuchProcess):
            if title := " ".join(process.cmdline()):
                found[process.pid] = "_plain" in title, sum(process.cpu_times()[:2])
    return found


def measure(folder, database):
    suite = Suite(folder, database)
    # Not timed, since it compiles Wagtail's modules.
    suite.run("-k", "TestRedirectsIndexView", guard=False)
    plain = suite.run(guard=False)
    judge(suite, f"plain: {plain.output.splitlines()[-1]}", plain.passed, plain)
    recording, rerun = try_false_alarms(suite)
    lines = len(suite.golden.read_text().splitlines())
    detail = f"{len(recording.findings)} findings"
    report(f"{database.name}: the golden file", lines, "lines", most=400, detail=detail)
    races = sorted((race(suite) for _ in range(3)), key=lambda pair: pair[0] / pair[1])
    ratios = [ours / theirs for ours, theirs in races]
    detail = "{:.1f} s against {:.1f} s; ".format(*races[1]) + f"{ratios[0]:.2f} to {ratios[2]:.2f}"
    report(f"{database.name}: a guarded run's CPU", ratios[1], "times", most=1.2, detail=detail)
    by_clock = (recording.seconds + rerun.seconds) / 2 / plain.seconds
    report(f"{database.name}: by the clock, two runs to one", by_clock, "times")
    try_regressions(suite)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", type=Path)
    parser.add_argument("engines", nargs="*", default=["sqlite", "postgres"])
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        install(folder := folder.absolute())
        if "sqlite" in options.engines:
            measure(folder, SQLite(folder))
        if "postgres" in options.engines:
            if url := os.environ.get("GQT_POSTGRES_URL"):
                address = Address.parse(url)
            else:
                address = Address(stack.enter_context(throwaway(secrets.token_hex(8))))
            measure(folder, Postgres(address))


if __name__ == "__main__":
    main()
