"""The table in docs/engines/README.md, checked by judging claims of each kind on each engine."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from gqt import Fact, Location, Source, Statement
from gqt.case import parse_case
from gqt.claims import CannotJudge, Evidence, Misnamed, parse_claim
from gqt.engine import Indexing
from gqt_runner.execution import Runner, load_engine
from gqt_runner.project import engine_names
from support import REPO, require

PAGE = REPO / "docs" / "engines" / "README.md"
HEADER, _, *ROWS = (
    [cell.strip() for cell in line.strip("|").split("|")]
    for line in PAGE.read_text().partition("\n## ")[2].splitlines()
    if line.startswith("|")
)
ENGINES = HEADER[1:]

SEED = """
--- seed generate: v1 seed: 1
tables:
  - name: {item}
    rows: 5000
    columns: {{n: {{kind: ordinal}}, shelf: {{kind: modulo, modulus: 2500}}}}
  - name: {box}
    rows: 10
    columns: {{n: {{kind: ordinal}}}}
"""
LANGUAGES = {
    "sql": {
        "names": {"item": "item", "box": "box"},
        "schema": "CREATE TABLE item (n BIGINT, shelf BIGINT); CREATE TABLE box (n BIGINT);",
        "queries": [
            "SELECT n FROM item i WHERE shelf = 7",
            "SELECT n FROM item i ORDER BY n",
            "SELECT shelf FROM item i WHERE shelf = 7",
            "SELECT i.shelf FROM item i JOIN box b ON b.n = i.n",
            "SELECT i.shelf FROM item i JOIN box b ON b.n = i.n GROUP BY i.shelf",
            "SELECT shelf FROM item i WHERE n = 7",
            "SELECT i.shelf FROM item i CROSS JOIN box b",
        ],
    },
    "gq": {
        "names": {"item": "Item", "box": "Box"},
        "schema": "node Item { n: I64  shelf: I64 @index }\nnode Box { n: I64 }\n"
        "edge Holds: Box -> Item",
        "queries": [
            "query q() { match { $i: Item { shelf: 7 } } return { $i.n as n } }",
            "query q() { match { $i: Item } return { $i.n as n } order { $i.n } }",
            "query q() { match { $b: Box  $b holds $i } return { $i.n as n } }",
            "query q() { match { $i: Item { n: 7 } } return { $i.n as n } }",
            "query q() { match { $i: Item { shelf: 7 }  $b: Box } return { $i.n as n } }",
        ],
    },
}
# For the engines that have partitions: what makes the table `part`, and a query of some and of all.
_BY_FOLDER = (
    "CREATE TABLE part (n INT) PARTITIONED BY (k INT); INSERT INTO part VALUES (1, 1), (2, 2)"
)
PARTITIONED = {
    "datafusion": _BY_FOLDER,
    "spark": _BY_FOLDER,
    "postgres": "CREATE TABLE part (n INT, k INT) PARTITION BY LIST (k);"
    "CREATE TABLE one PARTITION OF part FOR VALUES IN (1);"
    "CREATE TABLE two PARTITION OF part DEFAULT",
    **dict.fromkeys(
        ["mysql", "mariadb"], "CREATE TABLE part (n INT, k INT) PARTITION BY HASH (k) PARTITIONS 2"
    ),
    "duckdb": "COPY (VALUES (1, 1), (2, 2)) TO '{folder}/part' (FORMAT parquet, PARTITION_BY col1);"
    "CREATE VIEW part (n, k) AS FROM read_parquet('{folder}/part/*/*')",
}
READ = ("part", "read_parquet")
ON_PARTITIONS = ["SELECT n FROM part WHERE k = 1", "SELECT n FROM part WHERE n + k = 1"]
SCAN = "scan {item} as i: "
# For each row of the table, claims of which at least one holds, and one fails, on some query.
CLAIMS = {
    "`no full scan`": ["no full scan except {box}", "no full scan except {item}, {box}"],
    "`access index_probe COLUMN`": [SCAN + "access index_probe shelf"],
    "`access index_probe COLUMN using INDEX`": [SCAN + "access index_probe shelf using {index}"],
    "`no unindexed filter`": ["no unindexed filter"],
    "`no repeated scan`": ["no repeated scan"],
    "`no cross join`": ["no cross join"],
    "`covering`": [SCAN + "covering"],
    "`no scan TABLE`": ["no scan {item}", "no scan {box}"],
    "`columns [...]`": [SCAN + "not columns [shelf]", SCAN + "not columns [n]"],
    "`filter reads [...]`": [SCAN + "filter reads [i.shelf]"],
    "`join a b: METHOD`": ["join order [i, b]", "join order [b, i]"],
    "`no sort`": ["no sort"],
    "`partitions <= N`": [f"scan {name}: partitions <= {n}" for name in READ for n in (0, 1)],
    "`join a b: broadcast`": ["shuffles <= 0"],
    "`index NAME on TABLE: coverage`": [
        "index {index} on {item}: coverage full",
        "index {index} on {item}: coverage none",
    ],
    "`work <= N`": ["work <= 1", "work <= 1000000000"],
    "`rows scanned <= N`": ["rows scanned <= 1", "rows scanned <= 1000000"],
    "`io bytes <= N`": ["io bytes <= 1", "io bytes <= 100000000"],
    "`io requests <= N`": ["io requests <= 0", "io requests <= 1000000"],
    "`planning io ...`": ["planning io bytes <= 0", "planning io bytes <= 100000000"],
    "`pass NAME`": ["pass predicate_pushdown", "not pass predicate_pushdown"],
    "`expand`": ["expand $b Holds $i: mode csr", "expand $b Holds $i: mode indexed_scan"],
    "`result columns`": ["result columns [n: I64]", "result columns [n: String]"],
    "`memo ...`": [f"memo groups {count}" for count in range(1, 20)],
    "`hydrate`": [
        "hydrate $i: columns [n]",
        "pipeline 0: Scan => Sort",
        "validation scope exact_subset",
    ],
    "`at JSONPATH ...`": ["at $.physical_plan exists", "at $.physical_plan absent"],
}


def claim(text, **names):
    return parse_claim(Source(text.format(**names), Location(Path("table.gqt"), 1)))


def evidence_and_names(name, folder):
    """What the engine says about each query, and the names that claims must use there."""
    engine = load_engine(name, {}).engine
    language = LANGUAGES[engine.language]
    names = language["names"]
    queries = language["queries"] + (ON_PARTITIONS if name in PARTITIONED else [])
    text = "--- runner\nsettings: {partitions: 2}\n" if name == "datafusion" else ""
    partitioned = PARTITIONED.get(name, "").format(folder=folder)
    text += f"--- schema\n{language['schema']}\n{partitioned}\n{SEED.format(**names)}"
    if isinstance(engine, Indexing):
        text += f"--- setup\n{engine.index_statement('by_shelf', 'item', 'shelf')}\n"
    elif engine.language == "sql":
        text += "--- setup\nCREATE INDEX by_shelf ON item (shelf)\n"
    text += f"--- query\n{language['queries'][0]}"
    (folder / "pyproject.toml").touch()
    with closing(Runner()) as runner, runner.open(parse_case(text, folder / "t.gqt"), name) as run:
        catalog = run.session.catalog()
        indexes = [i.name for t in catalog.values() for i in t.indexes if "shelf" in i.columns]
        found = []
        for query in queries:
            if name != "lance" or " JOIN " not in query:
                result = run.session.run(
                    Statement(query, measure=True, count_work=not run.why_uncounted)
                )
                found.append(Evidence(result.plan, query, lambda: catalog, lambda r=result: r.work))
    return found, names | {"index": indexes[0] if indexes else "by_shelf"}


def verdict(claims, evidence):
    """`yes` if the claims can both hold and fail, and `no` if none can be judged."""
    outcomes = [one.judge(each) for one in claims for each in evidence]
    judged = [outcome for outcome in outcomes if not isinstance(outcome, CannotJudge)]
    refuted = [outcome for outcome in judged if outcome and not isinstance(outcome, Misnamed)]
    if not judged:
        return "no"
    return "yes" if refuted and None in judged else f"one-sided: {list(map(str, outcomes))}"


@pytest.mark.parametrize("engine", ENGINES)
def test_the_table_says_what_the_engine_can_judge(engine, tmp_path):
    require(engine)
    evidence, names = evidence_and_names(engine, tmp_path)
    said = {row[0].split(", ")[0]: row[HEADER.index(engine)] for row in ROWS}
    found = {
        kind: verdict([claim(text, **names) for text in texts], evidence)
        for kind, texts in CLAIMS.items()
    }
    assert said == found


def test_the_table_has_every_engine_and_every_fact_that_a_claim_can_need():
    # These two plan whatever the user's program does, so no table can speak for them.
    assert set(ENGINES) == set(engine_names()) - {"adapter", "command"}
    claims = [claim(text, item="a", box="b", index="c") for row in CLAIMS.values() for text in row]
    # Only the `using` part of a claim needs the names of indexes, so no form lists them.
    assert {fact for one in claims for fact in one.form.needs} == set(Fact) - {Fact.INDEX_NAMES}


def test_every_page_is_listed_and_every_link_leads_to_one():
    linked = set(re.findall(r"\]\((\w+\.md)\)", PAGE.read_text()))
    pages = {path.name for path in PAGE.parent.glob("*.md")} - {PAGE.name}
    assert linked == pages, "link each engine's page from docs/engines/README.md"
