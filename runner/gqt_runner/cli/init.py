"""`gqt init`: a first case that passes, or a guard on the tests that there are."""

from collections.abc import Mapping
from contextlib import closing
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from gqt import GqtError, Location
from gqt.engine import Indexing
from gqt_runner.cli.settings import add_to_config, add_to_testpaths
from gqt_runner.cli.workflow import github_files, install_advice
from gqt_runner.execution import Runner, load_engine, read_case
from gqt_runner.project import check_engine, write_atomically
from gqt_runner.snapshots import Policy, Update, decide

_CASE = "cases/first.gqt"


def init_project(root: Path, engine: str) -> None:
    check_engine(engine, None)
    with closing(Runner()) as runner:
        contents = {root / name: text for name, text in _starter_files(engine).items()}
        contents |= github_files(root, engine)
        for name in (_CASE, "fixtures/first"):
            if (root / name).exists():
                hint = "nothing was written; move it away to start again"
                raise GqtError("this exists already", Location(root / name), hint)
        _write_missing(contents)
        case = root / _CASE
        add_to_config(root, "tool.gqt", "record_claims = true")
        add_to_config(root, "tool.gqt", "work = true")
        add_to_testpaths(case.parent)
        snapshot = runner.project(case.parent).snapshot_path(case.parent, case.stem, engine)
        verdict = decide(runner, read_case(case), engine, snapshot, Policy(Update.NEW))
    if verdict.outcome != "passed":
        hint = "once that is mended, `gqt update` records the snapshot"
        raise GqtError(verdict.message() or verdict.reason, hint=hint)
    print(
        f"wrote  {Location(snapshot)}\n\nRun `pytest`, and see the plan with `gqt explain {_CASE}`."
    )
    print("If tests of yours use the `plans` fixture, `gqt update` records their claims.")
    if advice := install_advice(root):
        print(advice)


def init_guard(root: Path) -> None:
    add_to_config(root, "tool.gqt.guard")
    # The planning copy of a PostgreSQL database is reached through that extra's driver.
    on_postgres = any(map(find_spec, ("psycopg", "psycopg2", "asyncpg")))
    _write_missing(github_files(root, "postgres" if on_postgres else "sqlite"))
    print("\nRun `gqt update`. It runs your tests, and records today's findings: commit that file.")
    if advice := install_advice(root):
        print(advice)


def _write_missing(contents: Mapping[Path, str]) -> None:
    for path, text in contents.items():
        if path.exists():
            print(f"kept   {Location(path)}")
        else:
            write_atomically(path, text.encode())
            print(f"wrote  {Location(path)}")


def _starter_files(name: str) -> dict[str, str]:
    try:
        loaded = load_engine(name, {})
    except GqtError as error:
        cause = f"`gqt init` cannot start a project on {name}: {error.cause}"
        raise GqtError(cause, hint=error.hint) from None
    engine = loaded.engine
    graph = engine.language == "gq"
    index = loaded.can.get(Indexing)
    values = {
        "engine": name,
        "table": "Order" if graph else "orders",
        "claim": "scan orders: "
        + ("access index_probe customer_id" if index else "not columns [note]"),
        "advice": "Empty fixtures/first/setup.sql: the rows stay right, and this case fails."
        if index
        else "Select `note` as well, and the claim fails.",
    }

    def starter(path: str) -> str:
        text = files("gqt_runner").joinpath("starter", *path.split("/")).read_text("utf-8")
        return Template(text).substitute(values)

    schema = "schema.pg" if graph else "schema.sql"
    contents = {
        _CASE: starter(f"{engine.language}/first.gqt.txt"),
        f"fixtures/first/{schema}": starter(f"{engine.language}/{schema}"),
        "fixtures/first/generate.yaml": starter("generate.yaml.txt"),
    }
    if index and not graph:
        statement = index.index_statement("orders_customer", "orders", "customer_id")
        contents["fixtures/first/setup.sql"] = f"{statement};\n"
    return contents
