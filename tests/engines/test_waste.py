"""The claims against needless work, and the causes that they name, on real plans."""

from contextlib import closing

import pytest

from gqt import Location, Source, Statement
from gqt.case import parse_case
from gqt.claims import CannotJudge, Evidence, Misnamed, parse_claim
from gqt.reads import table_reads
from gqt_runner.execution import Runner
from support import require

CASE = """--- schema
CREATE TABLE shelf (id INTEGER PRIMARY KEY, room INTEGER, label TEXT);
CREATE TABLE book (
  id INTEGER PRIMARY KEY, shelf_id INTEGER, isbn TEXT, year INTEGER, pages INTEGER,
  lang TEXT, lost INTEGER, tag TEXT
);
--- setup
INSERT INTO shelf WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
  SELECT i, i % 1000, 's' || i FROM n;
INSERT INTO book SELECT s.id * 3 + t.id, s.id, 'i' || s.id || t.id, s.id, s.id % 700,
  'l' || s.id % 900, NULL, 't' || s.id FROM shelf s, shelf t WHERE t.id < 4;
CREATE INDEX book_shelf ON book (shelf_id);
CREATE INDEX book_isbn ON book (isbn);
CREATE INDEX book_year_lang ON book (year, lang);
CREATE INDEX book_tag ON book (tag) WHERE pages > 600;
CREATE INDEX shelf_room ON shelf (room);
CREATE INDEX shelf_label ON shelf (lower(label));
CREATE VIEW slim (number, size) AS SELECT id, pages FROM book;
CREATE VIEW long_books AS SELECT * FROM book WHERE pages = 650;
ANALYZE;
--- query
SELECT 1
"""


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def evidence(request, tmp_path_factory):
    require(request.param)
    folder = tmp_path_factory.mktemp("waste")
    (folder / "pyproject.toml").touch()
    case = parse_case(CASE, folder / "a.gqt")
    with closing(Runner()) as runner, runner.open(case, request.param) as run:
        catalog = run.session.catalog()

        def of(sql, **params):
            plan = run.session.run(Statement(sql, params, execute=False)).plan
            return Evidence(plan, sql, lambda: catalog)

        of.engine = request.param
        yield of


def judge(claim, evidence):
    return parse_claim(Source(claim, Location("a.gqt", 1))).judge(evidence)


def holds(claim, evidence):
    not_held = judge(claim, evidence)
    assert not isinstance(not_held, CannotJudge | Misnamed), not_held
    return not_held is None


@pytest.mark.parametrize(
    ("sql", "discarded"),
    [
        ("SELECT * FROM book WHERE isbn = :v", []),
        ("SELECT * FROM book WHERE pages = 3", ["pages ="]),
        ("SELECT * FROM book WHERE isbn = 'a' AND 3 < pages", ["pages range"]),
        ("SELECT * FROM book WHERE isbn = 'a' AND lost IS NULL", ["lost is null"]),
        ("SELECT * FROM book WHERE isbn = 'a' AND lost IS NOT NULL", ["lost is not null"]),
        ("SELECT * FROM book WHERE isbn = 'a' AND tag LIKE '%x'", ["tag like"]),
        ("SELECT * FROM book WHERE isbn = 'a' AND tag NOT IN ('a', 'b')", ["tag <>"]),
        ("SELECT * FROM book WHERE pages IN (1, 2)", ["pages ="]),
        ("SELECT * FROM book WHERE year BETWEEN 1 AND 2", []),
        ("SELECT * FROM book WHERE year > 2990 AND year + 0 < 2995", ["year range"]),
        ("SELECT * FROM book WHERE year = 1 AND lang = 'a'", []),
        ("SELECT * FROM book WHERE isbn = 'a' OR shelf_id = 3", []),
        ("SELECT * FROM book WHERE isbn = 'a' OR pages = 3", ["isbn =", "pages ="]),
        ("SELECT * FROM book WHERE tag = 't1' AND pages > 600", []),
        ("SELECT * FROM shelf s WHERE lower(s.label) = 'a'", []),
        ("SELECT * FROM shelf s WHERE upper(s.label) = 'A'", ["label ="]),
        ("SELECT * FROM slim WHERE size = 3", ["pages ="]),
        ("SELECT * FROM slim WHERE number = 3", []),
        ("SELECT * FROM long_books", ["pages ="]),
        ("WITH x AS (SELECT pages AS p FROM book) SELECT * FROM x WHERE p = 3", ["pages ="]),
        ("SELECT * FROM (SELECT * FROM book B) x WHERE x.PAGES = 3", ["pages ="]),
        (
            "SELECT id FROM book WHERE pages = 1 UNION ALL SELECT id FROM book WHERE id = 9",
            ["pages ="],
        ),
        ("SELECT id FROM book UNION ALL SELECT id FROM book WHERE id = 9", []),
        (
            "SELECT * FROM (SELECT id FROM book UNION ALL SELECT lost FROM book) x WHERE id = 9",
            ["lost ="],
        ),
        ("SELECT * FROM shelf s JOIN book b ON b.shelf_id = s.id WHERE s.room = 3", []),
        ("SELECT * FROM shelf s JOIN book b ON b.pages = s.id WHERE s.id = 3", ["pages ="]),
        ("SELECT * FROM book b LEFT JOIN shelf s ON s.id = b.shelf_id WHERE b.id = 9", []),
        ("SELECT (SELECT max(lost) FROM book WHERE pages = s.id) FROM shelf s", ["pages ="]),
        ("UPDATE book SET lost = 1 WHERE pages = 3", ["pages ="]),
        ("DELETE FROM book WHERE id = 3", []),
        ("DELETE FROM book WHERE id IN (SELECT id FROM book WHERE isbn = 'a')", []),
    ],
)
def test_the_tests_that_no_index_served(evidence, sql, discarded):
    seen = evidence(sql, **({"v": "a"} if ":v" in sql else {}))
    reads = table_reads(seen.plan, seen.catalog())
    found = {f"{test.column} {test.operator}" for read in reads for test in read.discards}
    assert sorted(found) == discarded
    wasteful = any(test.endswith((" =", " range")) for test in discarded)
    assert holds("no unindexed filter", seen) != wasteful


def test_an_unindexed_filter_is_excepted_by_table_alias_or_column(evidence):
    seen = evidence("SELECT * FROM book b WHERE isbn = 'a' AND pages = 3")
    for name in ("book", "b", "book.pages", "b.pages"):
        assert holds(f"no unindexed filter except {name}", seen)
    assert not holds("no unindexed filter except shelf, book.year", seen)
    assert isinstance(judge("no unindexed filter except book.page", seen), Misnamed)
    assert judge("no unindexed filter", seen).notes == ["book has no index on pages"]


@pytest.mark.parametrize(
    ("sql", "repeated"),
    [
        ("SELECT (SELECT max(lost) FROM book WHERE pages + 0 = s.id) FROM shelf s", True),
        ("SELECT (SELECT max(lost) FROM book WHERE shelf_id = s.id) FROM shelf s", False),
        ("SELECT * FROM shelf WHERE id > (SELECT max(lost) FROM book)", False),
        ("SELECT * FROM shelf WHERE id NOT IN (SELECT pages FROM book)", False),
        ("SELECT * FROM shelf s JOIN book b ON b.pages + s.id = 7", True),
        ("SELECT * FROM shelf s JOIN book b ON b.shelf_id = s.id", False),
        ("SELECT * FROM shelf s JOIN (SELECT lost FROM book GROUP BY 1) t ON t.lost = s.id", False),
        ("SELECT * FROM (SELECT avg(id) AS a FROM shelf) t, book b WHERE b.pages > t.a", False),
    ],
)
def test_a_repeated_scan(evidence, sql, repeated):
    assert holds("no repeated scan", evidence(sql)) != repeated


@pytest.mark.parametrize(
    ("sql", "cross"),
    [
        ("SELECT * FROM shelf s, book b WHERE s.room = 3 AND b.year < 9", True),
        ("SELECT * FROM shelf s, book b WHERE s.room = 3 AND b.year = 3", True),
        ("SELECT * FROM shelf s JOIN book b ON 1 = 1", True),
        ("SELECT * FROM shelf s, book b, shelf t WHERE b.shelf_id = s.id AND t.room = 1", True),
        ("SELECT * FROM shelf s, book b WHERE b.shelf_id = s.id AND s.id = 3", False),
        ("SELECT * FROM shelf s CROSS JOIN book b WHERE shelf_id = s.id AND room = 3", False),
        ("SELECT * FROM book WHERE id IN (SELECT id FROM book WHERE isbn = 'a')", False),
        ("SELECT * FROM shelf JOIN book USING (id) WHERE room = 3", False),
        ("SELECT * FROM shelf s JOIN slim v ON v.number = s.id WHERE s.id = 9", False),
        ("SELECT * FROM shelf s JOIN book b ON b.pages < s.id", False),
        ("SELECT * FROM book b, (SELECT avg(id) FROM shelf) t", False),
    ],
)
def test_a_cross_join(evidence, sql, cross):
    assert holds("no cross join", evidence(sql)) != cross


def test_a_function_of_a_row_is_joined_to_that_row(evidence):
    function = "json_each" if evidence.engine == "sqlite" else "json_array_elements"
    argument = "{}" if evidence.engine == "sqlite" else "CAST({} AS json)"
    sql = f"SELECT * FROM book b, {function}({argument}) e"
    assert holds("no cross join", evidence(sql.format("b.tag")))
    assert not holds("no cross join", evidence(sql.format("'[1, 2]'")))


@pytest.mark.parametrize(
    ("sql", "stops"),
    [
        ("SELECT * FROM book ORDER BY id DESC LIMIT 20", True),
        ("SELECT * FROM book ORDER BY isbn LIMIT 1000", True),
        ("SELECT * FROM book ORDER BY id LIMIT :small OFFSET :none", True),
        ("SELECT * FROM book WHERE pages > 600 ORDER BY tag LIMIT 5", True),
        (
            "SELECT * FROM (SELECT * FROM book LIMIT 5) b JOIN shelf s ON s.id = b.year",
            True,
        ),
        ("SELECT * FROM slim ORDER BY number LIMIT 5", True),
        ("SELECT * FROM (SELECT * FROM book LIMIT 5000) b LIMIT 5000", False),
        ("SELECT * FROM (SELECT * FROM book LIMIT 5 OFFSET 5000) b LIMIT 5", False),
        ("SELECT * FROM book ORDER BY id LIMIT 1001", False),
        ("SELECT * FROM book ORDER BY id LIMIT :large", False),
        ("SELECT * FROM book ORDER BY id LIMIT 5 OFFSET :small", False),
        ("SELECT * FROM book ORDER BY id LIMIT (SELECT 5)", False),
        ("SELECT * FROM book ORDER BY pages LIMIT 5", False),
        ("SELECT * FROM book WHERE lost IS NULL ORDER BY id LIMIT 5", False),
        ("SELECT * FROM book WHERE abs(random()) < 0 ORDER BY id LIMIT 5", False),
        ("SELECT * FROM long_books ORDER BY id LIMIT 5", False),
        ("SELECT count(*) FROM book LIMIT 5", False),
        ("SELECT year FROM book GROUP BY year LIMIT 5", False),
        ("SELECT DISTINCT year FROM book LIMIT 5", False),
        ("SELECT sum(pages) OVER () FROM book ORDER BY id LIMIT 5", False),
        ("SELECT * FROM book b JOIN shelf s ON s.id = b.shelf_id ORDER BY b.id LIMIT 5", False),
        ("SELECT * FROM book WHERE year + 0 IN (SELECT id FROM shelf LIMIT 5)", False),
        ("WITH x AS MATERIALIZED (SELECT * FROM book) SELECT * FROM x LIMIT 5", False),
    ],
)
def test_a_walk_that_feeds_a_small_limit_is_no_full_scan(evidence, sql, stops):
    values = {"small": 20, "none": 0, "large": 5000}
    seen = evidence(sql, **{name: n for name, n in values.items() if f":{name}" in sql})
    assert holds("no full scan", seen) == stops


@pytest.mark.parametrize(
    ("where", "column", "cause"),
    [
        ("lower(isbn) = 'a'", "isbn", "tests a function of isbn, and book_isbn can serve only"),
        ("CAST(shelf_id AS TEXT) = '4'", "shelf_id", "tests a cast of shelf_id"),
        ("shelf_id + 0 = 4", "shelf_id", "tests an expression over shelf_id"),
        ("isbn = 'a' OR lost = 1", "isbn", "has an OR, and no index serves its test of lost"),
        ("lang = 'a'", "lang", "no equality on year, the first column of book_year_lang"),
        ("tag = 'a'", "tag", "book_tag is a partial index of only the rows where `pages > 600`"),
    ],
)
def test_a_lost_probe_has_its_cause_named(evidence, where, column, cause):
    seen = evidence(f"SELECT * FROM book WHERE {where}")
    for claim in (f"scan book: access index_probe {column}", "no full scan"):
        assert cause in "\n".join(judge(claim, seen).notes)


def test_a_foreign_key_with_no_index_is_a_repeated_scan_and_an_unindexed_filter(project):
    project.write(
        "cases/a.gqt",
        "--- runner\nengine: sqlite\nsettings: {foreign_keys: true}\n--- schema\n"
        "CREATE TABLE a (id INTEGER PRIMARY KEY);\n"
        "CREATE TABLE b (a_id REFERENCES a ON DELETE CASCADE);\n"
        "--- query\nDELETE FROM a WHERE id > 1\n--- expect plan\n"
        "no repeated scan\nno unindexed filter\n",
    )
    project.pytest().failed("once for each row of something else", "b has no index on a_id")


def test_a_search_for_the_nearest_stops_at_its_limit(project):
    require("postgres")
    query = "SELECT * FROM p ORDER BY at <-> point(1, 1) {}\n--- expect plan\nno full scan\n"
    project.write(
        "cases/a.gqt",
        "--- runner\nengine: postgres\nsettings: {enable_seqscan: false}\n--- schema\n"
        "CREATE TABLE p (at point); CREATE INDEX ON p USING gist (at);\n"
        "--- setup\nINSERT INTO p SELECT point(i, i) FROM generate_series(1, 5000) i\n"
        f"--- query\n{query.format('LIMIT 3')}--- query\n{query.format('OFFSET 9 LIMIT 3')}",
    )
    assert "a.gqt:11:" not in project.pytest().failed("a.gqt:15: claim failed").out


def test_a_graphs_key_serves_its_equality(project):
    project.write(
        "cases/a.gqt",
        "--- runner\nengine: graph\nsnapshot: false\n--- schema\nnode P { name: String @key }\n"
        '--- seed\n{"type": "P", "data": {"name": "a"}}\n'
        '--- query\nquery q() { match { $p: P { name: "a" } } return { $p.name } }\n'
        "--- expect plan\nno unindexed filter\n",
    )
    project.pytest().passed()
