"""Listing a file's cases in order to run them. A fixture's command may write a corpus's queries."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from gqt import GqtError, Source
from gqt.case import Case
from gqt.text import read_text
from gqt_runner.execution.runner import Runner
from gqt_runner.project import Listing, cases_in, is_corpus, read_migrations


def cases_to_run(runner: Runner, path: Path, engines: Collection[str] | None = None) -> Listing:
    """`engines` are the only ones that may be started, if any are given."""
    if is_corpus(path) and (case := _case_with_command(runner, path)):
        for engine in runner.project(path.parent).engines(case.options):
            # Each query that opens the fixture meets the same error, and reports it.
            with suppress(GqtError):
                if engines is None or engine in engines:
                    runner.run_fixture_command(case, engine)
    return cases_in(path)


def _case_with_command(runner: Runner, path: Path) -> Case | None:
    """A case with no query, if the corpus has queries in files and its fixture has a command."""
    from gqt.corpus import parse_manifest

    manifest = parse_manifest(read_text(path), path)
    top = manifest.top
    in_files = "query_files" in top.fields or any("file" in q.fields for q in top.parts("queries"))
    if in_files and (name := top.fields.get("fixture")):
        folder = runner.project(path.parent).suite(path.parent).fixtures / name
        with suppress(GqtError):
            if read_migrations(folder / "fixture.toml").run:
                return Case(path, manifest.options, fixture=Source(name, top.place("fixture")))
    return None
