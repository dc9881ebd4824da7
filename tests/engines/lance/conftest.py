from itertools import count
from pathlib import Path

import pytest

from gqt import Fixture, Location, Source, Statement, Workspace
from gqt_engines.lance import LanceEngine


class Database:
    """A session of the `lance` engine on a private copy of a built fixture."""

    def __init__(self, folder, schema, setup="", **parts):
        self.built, self.scratch = folder / "built", folder / "scratch"
        self.built.mkdir(parents=True)
        self.scratch.mkdir()
        self.fixture = Fixture(
            "0",
            [Source(schema, Location(Path("schema.sql"), 1))],
            setup=[Source(setup, Location(Path("setup.sql"), 1))],
            **parts,
        )
        self.engine = LanceEngine({})
        self.engine.build(self.fixture, self.built)
        self.session = self.engine.open(self.fixture, Workspace(folder, self.built, self.scratch))

    def read(self, text, **params):
        return self.session.run(Statement(text, params))

    def rows(self, text, **params):
        return self.read(text, **params).rows

    def write(self, text, **params):
        return self.session.run(Statement(text, params, writes=True))


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """Builds a `Database` from a schema, setup statements and other parts of a fixture."""
    root, numbers = tmp_path_factory.mktemp("lance"), count()
    return lambda *scripts, **parts: Database(root / str(next(numbers)), *scripts, **parts)
