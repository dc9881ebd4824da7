"""The `gqt` command. Each subcommand imports its own work, so that the others start fast."""

import gc
import os
import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gqt import GqtError
from gqt.errors import printable
from gqt.installation import is_slim, refuse_both
from gqt_runner import UPDATE_COMMAND
from gqt_runner.progress import show_stages


def _examples(*lines: str) -> str:
    # The backspace tells Click not to fill these lines into a paragraph.
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


app = typer.Typer(
    help="Golden-file regression tests for query plans.",
    epilog=_examples("gqt init --engine sqlite", "gqt init --guard", "gqt explain --help"),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_FIRST_ENGINE = "sqlite" if is_slim() else "graph"
_PYTEST_ARGUMENTS = {"allow_extra_args": True, "ignore_unknown_options": True}


def _print_version(asked: bool) -> None:
    if asked:
        from gqt.installation import installed

        print(installed().name, installed().version)
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    pass


def _pytest(arguments: list[str]) -> typer.Exit:
    import subprocess

    # A new process, so that pytest finds our plugin not yet imported and behaves as it does alone.
    return typer.Exit(subprocess.call([sys.executable, "-m", "pytest", *arguments]))


@app.command(
    context_settings=_PYTEST_ARGUMENTS, epilog=_examples("gqt run", "gqt run cases/shop -k orders")
)
def run(context: typer.Context) -> None:
    """Run pytest, with its arguments and exit codes."""
    raise _pytest(context.args)


@app.command(
    context_settings=_PYTEST_ARGUMENTS,
    epilog=_examples(
        "gqt update --safe", "gqt update cases/orders.gqt", "gqt update --rows cases/orders.gqt"
    ),
)
def update(
    context: typer.Context,
    rows: Annotated[
        bool, typer.Option("--rows", help="Also refill expected rows and shapes in cases.")
    ] = False,
    safe: Annotated[bool, typer.Option("--safe", help="Only those that are no worse.")] = False,
) -> None:
    """Run pytest, and write the snapshots that differ."""
    if safe or os.environ.get("UPDATE_SNAPSHOTS", "") in ("", "0"):
        os.environ["UPDATE_SNAPSHOTS"] = "safe" if safe else "1"
    os.environ[UPDATE_COMMAND] = "1"
    raise _pytest([*context.args, *(["--gqt-update-rows"] if rows else [])])


@app.command(epilog=_examples("gqt check", "gqt check cases/shop"))
def check(
    paths: Annotated[list[Path] | None, typer.Argument(help="Cases, or folders of them.")] = None,
) -> None:
    """Parse cases and list every mistake in them. Nothing is run, and no fixture is loaded."""
    from gqt_runner.cli.check import check_paths

    raise typer.Exit(check_paths(paths or [Path()]))


@app.command(
    epilog=_examples(
        "gqt explain cases/orders.gqt",
        "gqt explain cases/orders.gqt --write",
        "gqt explain cases/job/corpus.json --query 1a --native",
    )
)
def explain(
    case: Annotated[Path, typer.Argument(help="A .gqt file, or a corpus.json.")],
    query: Annotated[str | None, typer.Option(metavar="NAME", help="Only this query.")] = None,
    engine: Annotated[str | None, typer.Option(metavar="NAME", help="Only this engine.")] = None,
    native: Annotated[bool, typer.Option("--native", help="The engine's own text.")] = False,
    memo: Annotated[bool, typer.Option("--memo", help="The memo's groups too.")] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save one query's plan to run later.")
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Put the claims into queries that have none.")
    ] = False,
    html: Annotated[bool, typer.Option("--html", help="Print them as an HTML page.")] = False,
) -> None:
    """Show a case's plans as trees, with claims that protect them."""
    from gqt_runner.cli.explain import print_explanations
    from gqt_runner.explaining import Request

    request = Request(query, engine, native, memo, save, write=write)
    raise typer.Exit(print_explanations(case, request, as_page=html))


@app.command(
    epilog=_examples(
        "gqt verify",
        "gqt verify --indexes cases/shop",
        "gqt verify --stable --rounds 5 --engines sqlite",
    )
)
def verify(
    paths: Annotated[list[Path] | None, typer.Argument(help="Cases, or folders of them.")] = None,
    stable: Annotated[
        bool, typer.Option("--stable", help="No plan varies with the machine, or by chance.")
    ] = False,
    indexes: Annotated[
        bool, typer.Option("--indexes", help="Without indexes: same rows, and probe claims fail.")
    ] = False,
    plans: Annotated[
        bool, typer.Option("--plans", help="Every plan in a memo gives the same rows.")
    ] = False,
    engines: Annotated[str | None, typer.Option(metavar="A,B", help="Only these engines.")] = None,
    rounds: Annotated[
        int, typer.Option(min=1, metavar="N", help="Runs of each case under each condition.")
    ] = 2,
    max_plans: Annotated[
        int, typer.Option(min=2, metavar="N", help="The most plans to run for one query.")
    ] = 64,
) -> None:
    """Test the tests. With no check named, run all three. Writes no snapshot."""
    from gqt_runner.verify import verify_paths

    flags = {"stable": stable, "indexes": indexes, "plans": plans}
    asked = [check for check, given in flags.items() if given]
    raise typer.Exit(verify_paths(paths or [Path()], asked, engines, rounds, max_plans))


@app.command(epilog=_examples("gqt init --engine sqlite", "gqt init --guard"))
def init(
    engine: Annotated[
        str, typer.Option(metavar="NAME", help="The first case's engine.")
    ] = _FIRST_ENGINE,
    guard: Annotated[
        bool, typer.Option("--guard", help="Guard the tests that there are, and write no case.")
    ] = False,
) -> None:
    """Write a first case, fixture, snapshot and workflow into this folder."""
    from gqt_runner.cli.init import init_guard, init_project

    if guard:
        init_guard(Path.cwd())
    else:
        init_project(Path.cwd(), engine)


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"
    HTML = "html"


Base = Annotated[str, typer.Option(metavar="REF", help="The branch that this one will merge into.")]


@app.command(
    epilog=_examples("gqt diff --base main", "gqt diff --base main --format html > changes.html")
)
def diff(
    base: Base,
    form: Annotated[Format, typer.Option("--format", help="How to print it.")] = Format.TEXT,
    whole: Annotated[bool, typer.Option("--all", help="Cut nothing from a long list.")] = False,
) -> None:
    """Show what changed in plans and claims since the merge base. Needs no engine."""
    from gqt_runner.review import diff_text

    print(diff_text(base, form, whole))
    # Nothing here needs finalizing, so spare the exit its search of the whole heap for cycles.
    gc.freeze()


@app.command(
    epilog=_examples(
        "gqt gate --base main --body body.md",
        "gqt gate --base origin/main --body - --receipt .gqt/receipt.json",
    )
)
def gate(
    base: Base,
    body: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The body, or - for standard input. Else GitHub's event."
        ),
    ] = None,
    receipt: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE ...", help="Also fail for what none of these runs checked."),
    ] = None,
    # An option takes one value, so the rest of a shell's glob arrives here.
    more_receipts: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="More receipts, after --receipt.")
    ] = None,
) -> None:
    """Fail unless the pull request's body gives a reason for each change."""
    from gqt_runner.review import run_gate

    if not receipt:
        if more_receipts:
            raise typer.BadParameter(f"{more_receipts[0]}: put --receipt before a receipt")
        raise typer.Exit(run_gate(base, body))
    from gqt_runner.receipts import audit

    raise typer.Exit(run_gate(base, body, partial(audit, [*receipt, *(more_receipts or ())])))


class FindingsFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


@app.command(epilog=_examples("gqt findings", "gqt findings --format json"))
def findings(
    form: Annotated[
        FindingsFormat, typer.Option("--format", help="How to print them.")
    ] = FindingsFormat.TEXT,
) -> None:
    """Show what the guard found in the last run, worst first."""
    from gqt_runner.guard import findings_text

    print(findings_text(as_json=form is FindingsFormat.JSON))


@app.command(epilog=_examples('gqt allow ID --reason "a nightly export"', "gqt allow --remove ID"))
def allow(
    finding: Annotated[str, typer.Argument(metavar="ID", help="As the guard printed it.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it is meant.")] = "",
    remove: Annotated[bool, typer.Option("--remove", help="Stop allowing it.")] = False,
) -> None:
    """Add a finding of the last run to the guard's golden file, or drop one from it."""
    from gqt_runner import guard

    if remove:
        guard.disallow(finding)
    else:
        guard.allow(finding, reason)


@app.command(epilog=_examples("gqt review"))
def review() -> None:
    """Step through the pending snapshots that a failing run left."""
    from gqt_runner.review import review_pending

    raise typer.Exit(review_pending())


@app.command(epilog=_examples("gqt accept --safe", "gqt accept gqt-snapshots.zip"))
def accept(
    artifact: Annotated[
        Path | None, typer.Argument(help="CI's artifact, as a zip file or a folder.")
    ] = None,
    safe: Annotated[bool, typer.Option("--safe", help="Only those that are no worse.")] = False,
) -> None:
    """Take all pending snapshots, from the last run here or from CI. Needs no engine."""
    from gqt_runner.review import accept_pending

    raise typer.Exit(accept_pending(artifact, safe=safe))


statistics = typer.Typer(
    help="Production's statistics, to plan from.",
    epilog=_examples("gqt statistics pull --out statistics.json"),
    no_args_is_help=True,
)
app.add_typer(statistics, name="statistics")


@statistics.command(
    epilog=_examples(
        "gqt statistics pull postgresql://HOST/shop --out fixtures/shop/statistics.json",
        "gqt statistics pull --out statistics.json --hide orders.total",
    )
)
def pull(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Such as a fixture's statistics.json.")],
    url: Annotated[str, typer.Argument(help="Without it, libpq's variables name the server.")] = "",
    keep: Annotated[
        list[str] | None, typer.Option(metavar="T.COL", help="Write this column's values.")
    ] = None,
    hide: Annotated[
        list[str] | None, typer.Option(metavar="T.COL", help="Write none of this column's values.")
    ] = None,
    keep_values: Annotated[bool, typer.Option("--keep-values", help="Mask nothing.")] = False,
) -> None:
    """Read a database's sizes, statistics and planner settings. It reads no row."""
    from gqt.statistics import Mask
    from gqt_runner.cli.statistics import pull_statistics

    pull_statistics(url, out, Mask(keep or (), hide or (), keep_values))


def main() -> None:
    # Trees are drawn with characters that a legacy console or a pipe in the C locale lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    stop_showing = show_stages()
    try:
        refuse_both()
        app(prog_name="gqt")
    except GqtError as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(2)
    finally:
        stop_showing()
