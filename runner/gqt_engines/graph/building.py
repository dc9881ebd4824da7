"""A fixture as a graph on disk, and a case's session on it."""

from pathlib import Path

from gqt import Fixture, GqtError, Statement, StatementError, Workspace
from gqt_engines.graph.language.query_parser import prepare_parser
from gqt_engines.graph.language.schema_parser import read_schema
from gqt_engines.graph.session import GraphSession
from gqt_engines.graph.statements import split_statements
from gqt_engines.graph.storage.indexes import build_indexes
from gqt_engines.graph.storage.loading import load_batches, load_files
from gqt_engines.graph.storage.store import Store
from gqt_engines.lance import private_copy


def build(fixture: Fixture, folder: Path, *, legacy: bool) -> None:
    """Indexes come after the data and before the setup, which can so leave them partial."""
    if fixture.migrate:
        cause = "a graph has no URL for a migration `command` to work on"
        raise GqtError(cause, hint="give the fixture a schema.pg")
    store = Store.create(folder, read_schema(fixture.schema), legacy=legacy)
    load_files(store, fixture.files)
    load_batches(store, fixture.batches(), "insert", fixture=True)
    if fixture.indexes:
        build_indexes(store)
    session = GraphSession(store)
    for script in fixture.setup:
        for source in split_statements(script):
            try:
                session.run(Statement(source.text, writes=True, explain=False))
            except StatementError as error:
                raise error.placed(source.at) from None


def open_session(fixture: Fixture, workspace: Workspace) -> GraphSession:
    assert workspace.built is not None
    # Else the first case's deadline would pay for it.
    prepare_parser()
    if workspace.scratch:
        private_copy(workspace.built, workspace.scratch)
    store = Store(workspace.scratch or workspace.built, read_schema(fixture.schema))
    return GraphSession(store, workspace.traversal, indexed=fixture.indexes)
