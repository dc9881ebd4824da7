"""Sessions of the graph engine on graphs that a test describes."""

import json
from pathlib import Path

from gqt import Fixture, Location, Record, Source, Statement, Workspace
from gqt.plan import walk
from gqt_engines.graph import GraphEngine

AT = Location(Path("test.gqt"), 1)


def node(type_name, /, **data):
    return Record(type_name, data, AT)


def edge(type_name, source, target, /, **data):
    return Record(type_name, data, AT, ends=(source, target))


class Graph:
    """A built fixture and a session on a private copy of it."""

    def __init__(self, folder, schema, records=(), *, traversal="auto", settings=None, **fixture):
        self.engine = GraphEngine(settings or {})
        self.fixture = Fixture("0", [Source(schema, AT)], seeds=[[list(records)]], **fixture)
        self.built, self.scratch = folder / "built", folder / "scratch"
        for made in (self.built, self.scratch):
            made.mkdir(parents=True)
        self.engine.build(self.fixture, self.built)
        workspace = Workspace(folder, self.built, self.scratch, traversal)
        self.session = self.engine.open(self.fixture, workspace)

    def run(self, body, declared="", /, **params):
        return self.session.run(read(body, declared, params))

    def rows(self, body, declared="", /, **params):
        return self.run(body, declared, **params).rows

    def column(self, body, declared="", /, **params):
        """The one column's values, sorted."""
        return sorted(cell for (cell,) in self.rows(body, declared, **params))

    def write(self, body, declared="", /, **params):
        """How many nodes and edges were affected."""
        statement = Statement(f"query q({declared}) {{ {body} }}", params, writes=True)
        affected = self.session.run(statement).affected
        return affected["nodes"], affected["edges"]

    def maintain(self, text):
        return self.session.run(Statement(text, writes=True))

    def saved(self, body, declared="", /, **params):
        return json.loads(self.session.save_plan(read(body, declared, params)))

    def replay(self, document, **how):
        return self.session.run_saved(Statement(json.dumps(document), **how))


def read(body, declared="", params=None, **how):
    return Statement(f"query q({declared}) {{ {body} }}", params or {}, **how)


def nodes_of(tree, kind):
    return [found for found in walk(tree) if found["node"] == kind]


def only(result, kind):
    (found,) = nodes_of(result.plan.physical, kind)
    return found


def scan_of(result, binding):
    (found,) = [s for s in nodes_of(result.plan.physical, "Scan") if s["binding"] == binding]
    return found


def side_that_ran(result, kind):
    return result.plan.ran[only(result, kind)["id"]]
