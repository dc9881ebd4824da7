"""One small shop, and the means to question a SQL engine about it through the engine protocol."""

import hashlib
from contextlib import closing, contextmanager
from pathlib import Path

from gqt import Fixture, Location, Record, Source, Statement, Workspace
from gqt.claims import Evidence, parse_claim
from gqt.engine import Building
from gqt.plan import conjuncts, probe_leaves, scans

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, email VARCHAR(50) UNIQUE, country TEXT);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, status TEXT, total INTEGER, day INTEGER
);
INSERT INTO customers SELECT i, 'u' || i, 'c' || i % 7 FROM generate_series(1, 5000) t(i);
INSERT INTO orders SELECT i, i % 5000, 's' || i % 50, i % 997, i % 365
FROM generate_series(1, 20000) t(i);
CREATE INDEX orders_customer ON orders (customer_id);
CREATE INDEX orders_status_day ON orders (status, day);
"""


def fixture_of(schema, rows=(), **parts):
    """`rows` are pairs of a table and its data."""
    key = hashlib.sha256(repr((schema, rows, parts)).encode()).hexdigest()
    seeds = [[records(rows)]] if rows else []
    return Fixture(key, [Source(schema, Location(Path("schema.sql"), 1))], seeds=seeds, **parts)


def records(rows):
    return [
        Record(table, data, Location(Path("seed.jsonl"), line))
        for line, (table, data) in enumerate(rows, 1)
    ]


@contextmanager
def opened(engine, fixture, folder, *, writes=False):
    built, scratch = folder / fixture.key, None
    if not built.exists():
        built.mkdir()
        if isinstance(engine, Building):
            engine.build(fixture, built)
    if writes:
        scratch = folder / f"scratch{len(list(folder.iterdir()))}"
        scratch.mkdir()
    with closing(engine.open(fixture, Workspace(folder, built, scratch))) as session:
        yield session


def plan_of(session, sql, **params):
    return session.run(Statement(sql, params, execute=False)).plan


def judged(plan, *claims, sql="", catalog=None):
    """For each claim `holds`, or how it falls short: `Refuted: shuffles = 2`."""
    evidence = Evidence(plan, sql, catalog)
    outcomes = [parse_claim(Source(c, Location(Path("a.gqt")))).judge(evidence) for c in claims]
    return [f"{type(one).__name__}: {one.found}" if one else "holds" for one in outcomes]


def rows_of(session, sql, **params):
    return [list(row) for row in session.run(Statement(sql, params, explain=False)).rows]


def write(session, sql, **params):
    return session.run(Statement(sql, params, writes=True))


def scan_of(session, sql, **params):
    [scan] = scans(plan_of(session, sql, **params).physical)
    return scan


def access_of(scan):
    """As a claim spells it."""
    return " ".join([scan["access"], *(leaf["column"] for leaf in probe_leaves(scan))])


def filters_of(scan):
    return [part["text"] for part in conjuncts(scan["filter"])]
