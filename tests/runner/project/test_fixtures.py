import sys

import pyarrow as pa
import pytest
from pyarrow import parquet

SCHEMA = "CREATE TABLE t (zip TEXT, n INT NOT NULL DEFAULT 5, day DATE);"
CASE = (
    "--- fixture f\n--- query\nSELECT * FROM t\n--- expect unordered\n"
    '{"zip": "007", "n": 1, "day": "2024-02-01"}\n{"zip": "", "n": 2}\n'
)
CSV = 'zip,n,day\n007,1,2024-02-01\n"",2,\n'


@pytest.fixture
def fixture(project, judge):
    def message(files, case=CASE):
        for name, content in ({"schema.sql": SCHEMA} | files).items():
            if content is not None:
                project.write(f"fixtures/f/{name}", content)
        return judge(case).message()

    return message


@pytest.mark.parametrize(
    "files",
    [
        {"t.csv": CSV},
        {"t.csv": b"\xef\xbb\xbf" + CSV.replace("\n", "\r\n").encode()},
        {"t.csv": b'\nZip, N ,DAY\n\n007, 1 ,2024-02-01\n,,\n"",2,'},
        {"t.jsonl": '{"zip": "007", "n": 1, "day": "2024-02-01"}\n\n{"n": 2.0, "zip": ""}'},
        {"t.csv": CSV, "schema.sql": "nonsense", "schema.sqlite.sql": SCHEMA},
        {"t.csv": CSV, "setup.sql": "nonsense", "setup.sqlite.sql": "ANALYZE", "README.md": "x"},
        {
            "t.csv": 'zip,n\n"",2',
            "seed.jsonl": '{"type": "t", "data": {"zip": "007", "n": 1, "day": 19754}}',
        },
    ],
)
def test_the_same_rows_however_they_are_saved(fixture, files):
    assert fixture(files) == ""


def test_a_long_quoted_cell(fixture):
    case = "--- fixture f\n--- query\nSELECT length(zip) AS n FROM t\n--- expect unordered\n"
    assert fixture({"t.csv": f'n,zip\n1,"{"x" * 200_000}"'}, case + '{"n": 200000}') == ""


def test_migrations_may_lie_in_the_fixtures_own_folder(fixture):
    files = {"schema.sql": None, "1.sql": SCHEMA, "fixture.toml": "schema = ['*.sql']"}
    assert fixture(files | {"t.csv": CSV}) == ""


def test_parquet(fixture):
    sink = pa.BufferOutputStream()
    parquet.write_table(
        pa.table({"zip": ["007", ""], "n": [1, 2], "day": ["2024-02-01", None]}), sink
    )
    assert fixture({"t.parquet": sink.getvalue().to_pybytes()}) == ""


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"t.csv": CSV.replace(",", ";")}, "t.csv:1: columns are separated by ';'"),
        (
            {"t.csv": CSV + "\n1,3,01/02/2024\n"},
            't.csv:5: "01/02/2024" does not fit the column `day`',
        ),
        ({"t.csv": CSV + "1,,\n"}, "t.csv:4: `n` is NOT NULL"),
        ({"t.csv": CSV + "1,2\n"}, "t.csv:4: "),
        ({"t.csv": 'n,zip\n1,"007\n2,008\n'}, "t.csv:2: not valid CSV"),
        ({"t.csv": 'n,zip\n1,"007\n2,"008"\n'}, "t.csv:2: not valid CSV"),
        ({"t.csv": 'n,zip\n1,"00" 7\n'}, "t.csv:2: not valid CSV"),
        ({"t.csv": "Export,,\n" + CSV}, "t.csv:1: a column has no name\n  the first row must"),
        ({"t.jsonl": '[\n{"n": 1}\n]'}, "t.jsonl:1: a row must be one JSON object"),
        ({"indexes.sql": "x"}, "indexes.sql: fixtures do not run a file of this name"),
        ({"t.csv": CSV.replace("zip", "zipp")}, "did you mean `zip`?"),
        ({"t.jsonl": '{"n": 1}\n{"n": 1.5}'}, "t.jsonl:2: 1.5 does not fit"),
        ({"t.jsonl": '{"zip": 7}'}, "t.jsonl:1: 7 does not fit"),
        ({"t.jsonl": '{"n": 1, "n": 2}'}, "given twice"),
        ({"tt.csv": CSV}, "the schema has no table `tt`"),
        ({"t.csv": CSV, "t.jsonl": "{}"}, "also holds the rows of t"),
        ({"t.tsv": CSV}, "do not read .tsv"),
        ({"t.csv.gz": CSV}, "do not read .gz"),
        ({"t.csv.zst": CSV}, "t.csv.zst: fixtures do not read .zst"),
        ({"t.avro": CSV}, "do not read .avro"),
        ({"t.txt": "007 1"}, "t.txt: fixtures do not read rows from a file of this name"),
        ({"T": "007 1"}, "do not read rows from"),
        ({"export.dat": CSV}, "do not read rows from"),
        ({"u.csv.txt": "x"}, "do not read rows from"),
        ({"indexes.SQL": "x"}, "indexes.SQL: fixtures do not run"),
        ({"indexes.sql.txt": "x"}, "do not run"),
        ({"indexes.ddl": "x"}, "do not run"),
        ({"setup.graph.gq": "x"}, "setup.graph.gq: fixtures do not"),
        (
            {"schema.sql": None, "1.sql": SCHEMA, "fixture.toml": "schema = ['1.*']", "i.sql": "x"},
            "i.sql: fixtures do not run",
        ),
        ({"t/day=1/part.PARQUET": "x"}, "rows in a subfolder"),
        ({"data/t.csv": CSV}, "rows in a subfolder"),
        ({"sql/1.sql": "CREATE INDEX by_n ON t (n)"}, "1.sql: fixtures do not run this file"),
        ({"rows/t.sql": "-- Rows\nINSERT INTO t (n) VALUES (1)"}, "the rows of `t` would be"),
        (
            {
                "fixture.toml": "command = ['x']\nwatch = ['fixture.toml']",
                "schema.sql": None,
                "more.sql": "CREATE INDEX by_n ON t (n)",
            },
            "the index `by_n` would be missing",
        ),
        ({"t.parquet": "no"}, "not a readable Parquet file"),
        ({"set_up.sql": "x"}, "did you mean `setup.sql`?"),
        ({"setup.sqlit.sql": "x"}, "did you mean `sqlite`?"),
        (
            {"setup.sql": "ANALYZE;\n\nCREATE INDEX i ON u (a);"},
            "setup.sql:3: setup failed on sqlite",
        ),
        ({"seed.jsonl": '#\n{"typ": "t"}'}, "seed.jsonl:2: unknown key `typ`"),
        ({"schema.sql": None, "t.csv": CSV}, "add schema.sql"),
        ({"fixture.toml": "#\nshema = []"}, "fixture.toml:2: unknown key `shema`"),
        ({"fixture.toml": "schema = ['none/*.sql']"}, "matches no file"),
        ({"fixture.toml": "command = ['x']"}, "`command` needs `watch`"),
    ],
)
def test_a_mistake_in_a_fixture_names_file_line_and_cause(fixture, files, says):
    assert says in fixture(files)


def test_files_that_hold_neither_rows_nor_statements_are_left_alone(fixture):
    names = """README README.txt notes.txt LICENSE t.md t.py generate.py setup.sh Makefile t.csv~
        t.csv.bak schema.sql.orig #schema.sql# .t.csv.swp t.csv.sha256 requirements.txt
        tools/make.py small/schema.sql small/t.csv"""
    assert fixture(dict.fromkeys(names.split(), "Made by hand, in May.\n") | {"t.csv": CSV}) == ""


def test_scripts_that_add_nothing_to_the_fixture_are_left_alone(fixture):
    index = "CREATE INDEX by_n ON t (n);"
    files = {
        "queries/one.sql": "SELECT * FROM t; -- CREATE INDEX later ON t (n)",
        "queries/add.sql": "INSERT INTO t (n) VALUES (1)",
        "old/first.sql": f"{SCHEMA} CREATE INDEX gone ON t (n)",
        "parts/index.sql": index,
    }
    assert fixture(files | {"setup.sql": index, "t.csv": CSV}) == ""


def test_a_setup_that_links_to_nothing_is_an_error(project, fixture):
    project.write("fixtures/f/t.csv", CSV).with_name("setup.sql").symlink_to("gone.sql")
    assert "setup.sql" in fixture({})


def test_a_misspelt_fixture(fixture):
    assert "a.gqt:1: there is no fixture `ff`" in fixture({}, CASE.replace(" f\n", " ff\n"))


PROBE = "--- fixture f\n--- query\nSELECT * FROM t WHERE n = 1\n--- expect plan\nno full scan\n"


def test_a_new_migration_is_seen_and_runs_in_number_order(project, fixture):
    project.write("migrations/V1.sql", SCHEMA)
    project.write("migrations/V2.sql", "CREATE INDEX i ON t (n)")
    files = {"schema.sql": None, "fixture.toml": "schema = ['../../migrations/*.sql']"}
    assert fixture(files, PROBE) == ""
    undo = "CREATE INDEX i ON t (n);"
    project.write("migrations/V10.sql", f"-- +goose Up\nDROP INDEX i;\n-- +goose Down\n{undo}")
    project.write("migrations/V11.down.sql", undo)
    assert "claim failed" in fixture(files, PROBE)


def test_a_fixture_is_built_once_for_each_content_and_again_if_damaged(project, fixture):
    script = f"""
        import os, sqlite3
        open("../../builds", "a").write("x")
        path = os.environ["GQT_DATABASE_URL"].removeprefix("sqlite:///")
        sqlite3.connect(path).executescript("{SCHEMA} CREATE INDEX i ON t (n)")
    """
    project.write("migrate.py", script)
    toml = f"command = ['{sys.executable}', '../../migrate.py']\nwatch = ['fixture.toml']"
    files = {"schema.sql": None, "fixture.toml": toml}
    assert fixture(files, PROBE) == fixture(files, "# another case\n" + PROBE) == ""
    assert project.read("builds") == "x"
    next(project.root.glob(".gqt/fixtures/*/fixture.db")).write_bytes(b"junk")
    assert fixture(files, PROBE) == ""
    assert project.read("builds") == "xx"
    project.write("migrate.py", "raise SystemExit('no revision')")
    assert "exited with 1\n  no revision" in fixture(files, PROBE)
