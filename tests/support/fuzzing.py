"""Each of our parsers with valid texts to start from, and a way to spoil a text."""

import re
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from gqt import Location, Source
from gqt.case import parse_case
from gqt.claims import parse_claim
from gqt.claims._forms import FORMS
from gqt_engines.graph.language.schema_parser import read_schema as read_graph_schema
from gqt_engines.graph.statements import parse_statement
from gqt_engines.lance.facts import IndexFact
from gqt_engines.lance.plan_text import read_probe
from gqt_engines.sqlite.foreign_keys import ForeignKeys
from gqt_engines.sqlite.plans import read_plan
from gqt_engines.sqlite.schema import read_schema

REPO = Path(__file__).resolve().parents[2]
AT = Location(Path("fuzz"), 1)
MARK = "\U000f0000"
ODD = [*"\0\r\n\t\"'\\([{}])<>@$*#:,.-²٣İ\u2028\ufeff😀", "9" * 400, "1e999", "-1", "0", "null"]

LANCE_INDEXES = [IndexFact(name, name[0], "btree", 1, 1, True) for name in ("a_idx", "s_idx")]
LANCE_PLANS = [
    "LanceRead: uri=t, full_filter=a = Int64(1), refine_filter=--\n"
    "  ScalarIndexQuery: query=[a = 1]@a_idx(BTree)\n",
    'LanceRead: uri=t, refine_filter=(b > Int64(1) OR c IS NULL) AND s != Utf8("x")\n'
    f"  ScalarIndexQuery: query=AND(OR([a = 1]@a_idx(BTree),[s = x]{MARK}@{MARK}y]@s_idx(BTree)),"
    "NOT([a IS NULL]@a_idx(BTree)))\n",
    'ProjectionExec: expr=[a@0 as a]\n  FilterExec: b@2 > 1 AND f@1 = 1 FieldMetadata { inner: {"'
    'lance:x": "1"} }\n    Take: columns="a"\n      MaterializeIndex: query=[a < 3]@a_idx(BTree)\n',
]
SQLITE_SCHEMA = """
    CREATE TABLE t (id INTEGER PRIMARY KEY, a, b); CREATE INDEX t_a ON t (a, b);
    CREATE INDEX "t (b)" ON t (b); CREATE TABLE u (k PRIMARY KEY, v) WITHOUT ROWID;
    CREATE TABLE heap (x, y); CREATE VIEW w AS SELECT a FROM t GROUP BY a;
"""
SQLITE_QUERIES = [
    "SELECT * FROM t x LEFT JOIN u ON k = x.a WHERE id = 1 ORDER BY v DESC, lower(k)",
    "SELECT * FROM t WHERE a = 1 OR b > 2",
    "SELECT * FROM heap h, heap g WHERE h.x = g.y AND h.y IN (SELECT id FROM t)",
    "SELECT * FROM heap WHERE x IN (SELECT b FROM t) AND EXISTS (SELECT 1 FROM u WHERE k = y)",
    "WITH c AS MATERIALIZED (SELECT DISTINCT b FROM t) SELECT * FROM c, w, json_each('[]')",
    "SELECT a FROM t x WHERE (a, b) > (1, 2) UNION SELECT v FROM u x UNION VALUES (1), (2)",
    "SELECT 1 FROM (heap) x UNION SELECT 1 FROM ((SELECT v FROM u x)) q, (VALUES (1)) v",
    "UPDATE t SET a = (SELECT max(v) FROM u) WHERE b = 1",
]


@dataclass(frozen=True)
class Parser:
    parse: Callable[[str], object]
    seeds: Callable[[], list[str]]


def _texts(pattern):
    return [path.read_text(encoding="utf-8") for path in sorted(REPO.glob(pattern))]


def _case(text):
    case = parse_case(text, AT.path)
    # Params and seeds are read late, so take the first. A recipe may ask for a million at once.
    for step_run in islice(case.step_runs(), 5):
        step_run.params()
    if case.seed and not re.search(r"\d{4}|\de", text):
        next(iter(case.seed), None)


def _gq_seeds():
    section = re.compile(r"^--- (?:query|mutate|schema).*\n((?:(?!--- ).*\n)+)", re.MULTILINE)
    bodies = [body for text in _texts("cases/graph/*.gqt") for body in section.findall(text)]
    return bodies + _texts("fixtures/*/schema.pg")


def _gq(text):
    if re.search(r"(?m)^(node|edge|interface) ", text):
        read_graph_schema([Source(text, AT)])
    else:
        parse_statement(text, writes="return" not in text)


@cache
def _sqlite():
    connection = sqlite3.connect(":memory:")
    connection.executescript(SQLITE_SCHEMA)
    return connection, read_schema(connection)


def _sqlite_seeds():
    """A statement, then a line for each row of its plan: id, parent and detail."""
    explain = _sqlite()[0].execute
    return [
        "\n".join([sql, *(f"{n} {p} {d}" for n, p, _, d in explain(f"EXPLAIN QUERY PLAN {sql}"))])
        for sql in SQLITE_QUERIES
    ]


def _sqlite_plan(text):
    sql, _, lines = text.partition("\n")
    found = re.findall(r"(?m)^([0-9]{1,4}) ([0-9]{1,4}) (.*)$", lines)
    rows = [(int(number), int(parent), 0, detail) for number, parent, detail in found]
    keys = ForeignKeys(*_sqlite())
    read_plan(sql, rows, _sqlite()[1], lambda verb, _: [] if verb == "EXPLAIN" else rows, keys)


PARSERS = {
    "case": Parser(_case, lambda: _texts("cases/**/*.gqt")),
    "claim": Parser(
        lambda text: parse_claim(Source(text, AT)), lambda: [form.example for form in FORMS]
    ),
    "gq": Parser(_gq, _gq_seeds),
    "lance": Parser(lambda text: read_probe(text, LANCE_INDEXES, MARK), lambda: LANCE_PLANS),
    "sqlite": Parser(_sqlite_plan, _sqlite_seeds),
}


def spoil(text, seeds, random):
    """The text with a few of its words dropped, repeated, or replaced by odd or borrowed ones."""
    words = _words(text)
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(words))
        end = start + random.choice([0, 1, 1, 2, 5])
        other = _words(random.choice(seeds))
        borrowed = other[random.randrange(len(other)) :][: random.choice([1, 1, 3, 20])]
        repeated = words[start:end] * random.choice([2] * 8 + [30, 400])
        words[start:end] = random.choice([[], [random.choice(ODD)], borrowed, borrowed, repeated])
    return "".join(words)


def _words(text):
    return re.findall(r"\w+|.", text, re.DOTALL)
