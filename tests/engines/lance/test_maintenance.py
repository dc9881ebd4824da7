"""The index statements, on real Lance tables."""

import locale
import shutil
import subprocess

import pyarrow as pa
import pytest

from gqt import StatementError
from gqt_engines.lance import facts
from gqt_engines.lance.maintenance import apply_index_statement, parse_index_statement
from gqt_engines.lance.tables import library, open_table

ROWS = pa.table(
    {"i": [1, 2], "s": ["one", "two"], "tags": [["a"], []], "at": ["POINT (1 2)", "POINT (3 4)"]}
)


class Table:
    def __init__(self, path):
        self.path = path
        library().write_dataset(ROWS, path)

    def __call__(self, text, may_write=True):
        statement = parse_index_statement(text)
        return apply_index_statement(statement, {"t": self.path}, may_write=may_write).rows

    def append(self):
        open_table(self.path).insert(ROWS)

    def segments(self):
        [index] = facts.user_indexes(open_table(self.path))
        return [(segment.uuid, set(segment.fragment_ids)) for segment in index.segments]

    def files(self):
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}


@pytest.fixture
def bare(tmp_path):
    return Table(tmp_path / "t.lance")


@pytest.fixture
def t(bare):
    bare("ALTER TABLE t CREATE INDEX idx_i USING btree (i)")
    bare.append()
    return bare


def test_merging_none_keeps_the_segments_that_create_index_replaces(t):
    [first], files = t.segments(), t.files()
    t("ALTER TABLE t OPTIMIZE INDEX idx_i WITH (num_indices_to_merge = 0)")
    kept, delta = t.segments()
    assert (kept, delta[1]) == (first, {1})
    built = {path: data for path, data in files.items() if first[0] in path.parts}
    assert built
    assert built.items() <= t.files().items()

    assert t("ALTER TABLE t CREATE INDEX idx_i USING btree (i)") == [
        ["idx_i", "replaced", 2, [2], "full"]
    ]
    [(uuid, fragments)] = t.segments()
    assert uuid not in (kept[0], delta[0])
    assert fragments == {0, 1}


def test_only_the_named_index_is_optimized(t):
    t("ALTER TABLE t CREATE INDEX later USING bitmap (s) WITH (train = false)")
    assert t("ALTER TABLE t OPTIMIZE INDEX idx_i") == [["idx_i", "extended", 1, [2], "full"]]
    assert t("ALTER TABLE t OPTIMIZE INDEX;") == [
        ["idx_i", "unchanged", 0, [2], "full"],
        ["later", "extended", 2, [2], "full"],
    ]


def test_idle_statements_say_so_and_write_nothing(bare):
    files = bare.files()
    assert bare("ALTER TABLE t OPTIMIZE INDEX") == [[None, "no indexes", None, None, None]]
    assert bare("OPTIMIZE t") == [[None, "unchanged", None, None, None]]
    assert bare.files() == files


def test_compaction_trains_nothing(t):
    t.append()
    t("ALTER TABLE t CREATE INDEX later USING zonemap (i) WITH (train = false)")
    assert t("OPTIMIZE t") == [
        [None, "compacted fragments: 2 into 1", None, None, None],
        ["idx_i", "unchanged", 0, [1], "partial"],
        ["later", "unchanged", 0, [0], "none"],
    ]


@pytest.mark.parametrize("kind", facts.SCALAR_KINDS.values())
def test_every_scalar_kind_is_built_and_extended(bare, kind):
    column = {"label_list": "tags", "rtree": "at"}.get(kind, "s")
    bare(f"ALTER TABLE t CREATE INDEX x USING {kind} ({column})")
    bare.append()
    assert bare("SHOW INDEXES FROM t", may_write=False) == [["x", [column], kind, [1], "partial"]]
    assert bare("ALTER TABLE t OPTIMIZE INDEX x WITH (num_indices_to_merge = 0)") == [
        ["x", "extended", 1, [1, 1], "full"]
    ]


@pytest.fixture(params=["C", "tr_TR.UTF-8"])
def in_locale(request, tmp_path, monkeypatch):
    before = locale.setlocale(locale.LC_ALL)
    if request.param != "C" and shutil.which("localedef"):
        build = ["localedef", "-i", "tr_TR", "-f", "UTF-8", tmp_path / request.param]
        if subprocess.run(build, capture_output=True).returncode == 0:
            monkeypatch.setenv("LOCPATH", str(tmp_path))
    try:
        locale.setlocale(locale.LC_ALL, request.param)
    except locale.Error:
        pytest.skip(f"the locale {request.param} is not installed, and cannot be built")
    monkeypatch.undo()
    yield
    locale.setlocale(locale.LC_ALL, before)


@pytest.mark.usefixtures("in_locale")
def test_names_ignore_letter_case(t):
    optimized = t("alter table T optimize index IDX_I with (NUM_INDICES_TO_MERGE = 0)")
    assert optimized == [["idx_i", "extended", 1, [1, 1], "full"]]
    created = t("ALTER TABLE t CREATE INDEX IDX_I USING BITMAP (I) WITH (TRAIN = FALSE)")
    assert created == [["idx_i", "replaced", 0, [0], "none"]]
    with pytest.raises(StatementError, match="has no index"):
        t("ALTER TABLE t DROP INDEX \N{LATIN SMALL LETTER DOTLESS I}dx_i")
    assert t("ALTER TABLE t DROP INDEX `IDX_I`") == [["idx_i", "dropped", 0, [], "none"]]
    assert t("SHOW INDEX IN t") == []


def test_names_that_differ_only_in_case_must_be_spelled_exactly(t):
    open_table(t.path).create_scalar_index("s", "BTREE", "Idx_i")
    with pytest.raises(StatementError, match="could be any of: Idx_i, idx_i"):
        t("ALTER TABLE t DROP INDEX IDX_I")
    t("ALTER TABLE t DROP INDEX Idx_i")
    assert [row[0] for row in t("SHOW INDEXES FROM t")] == ["idx_i"]


def test_a_real_system_index_is_hidden_and_kept(t):
    t("ALTER TABLE t OPTIMIZE INDEX")
    open_table(t.path).optimize.compact_files(defer_index_remap=True)
    for verb in ("DROP", "OPTIMIZE"):
        with pytest.raises(StatementError, match="is a system index"):
            t(f"ALTER TABLE t {verb} INDEX __LANCE_FRAG_REUSE")
    assert [row[0] for row in t("ALTER TABLE t OPTIMIZE INDEX")] == ["idx_i"]
    assert [row[0] for row in t("SHOW INDEXES FROM t")] == ["idx_i"]
    assert "__lance_frag_reuse" in [index.name for index in open_table(t.path).describe_indices()]


MERGE = "ALTER TABLE t OPTIMIZE INDEX idx_i WITH (num_indices_to_merge = {})".format
REFUSALS = {
    "ALTER TABLE t OPTIMIZE INDEX nope": "`t` has no index `nope` (it has: idx_i)",
    "ALTER TABLE t DROP INDEX nope": "`t` has no index `nope` (it has: idx_i)",
    "ALTER TABLE u DROP INDEX idx_i": "no table `u` (it has: t)",
    "ALTER TABLE t CREATE INDEX __lance_mem_wal USING btree (i)": "is a system index",
    "ALTER TABLE t CREATE INDEX `` USING btree (i)": "expected the name of an index",
    "ALTER TABLE t CREATE INDEX x USING btre (i)": "did you mean `btree`?",
    "ALTER TABLE t CREATE INDEX x USING btree (j)": "`t` has no column `j`",
    "ALTER TABLE t CREATE INDEX x USING btree (i, s)": "has one column",
    "ALTER TABLE t CREATE INDEX x USING ngram (i)": "NGRAM index column i must be a string",
    "ALTER TABLE t CREATE INDEX x USING btree (tags)": "must be int, float, bool",
    "ALTER TABLE t CREATE INDEX IDX_I USING btree (s)": "`idx_i` exists, on `i`",
    "ALTER TABLE t CREATE INDEX x USING btree (i) WITH (train = 0)": "true or false, not 0",
    "ALTER TABLE t OPTIMIZE INDEX WITH (train = true)": "unknown option `train`",
    "ALTER TABLE t OPTIMIZE INDEX WITH (RETRAIN = false)": "does nothing for scalar indexes",
    MERGE("1, NUM_INDICES_TO_MERGE = 1"): "is given twice",
    MERGE(""): "expected a value, found `)`",
    **{
        MERGE(value): f"from 0 to 2147483647, not {value}"
        for value in ("-1", "2147483648", "4294967296", "1.0", "'2'", "true", "1 2")
    },
    "ALTER TABLE t OPTIMIZE INDEX idx_i WITH (num_indices_to_merge = 1": "found nothing",
    "ALTER TABLE t DROP INDEX idx_i; OPTIMIZE t": "expected the end of the statement",
    "ALTER TABLE t ADD COLUMN c INT": "found `ADD`",
    "SHOW TABLES": "found `TABLES`",
}


def test_a_refusal_leaves_the_table_as_it_was(t):
    files = t.files()
    for text, message in REFUSALS.items():
        with pytest.raises(StatementError) as raised:
            t(text)
        assert message in str(raised.value)
    for text in ("OPTIMIZE t", "ALTER TABLE t OPTIMIZE INDEX", "ALTER TABLE t DROP INDEX idx_i"):
        with pytest.raises(StatementError, match="writes, and a query must not"):
            t(text, may_write=False)
    assert t.files() == files
    assert t(MERGE(2147483647)) == [["idx_i", "extended", 1, [2], "full"]]


def test_a_refusal_knows_its_line():
    with pytest.raises(StatementError) as raised:
        parse_index_statement("-- why\nALTER TABLE t\nOPTIMIZE INDEX WITH (\nmerge = 1\n)")
    assert raised.value.line == 4


def test_other_statements_are_left_to_the_engine():
    assert parse_index_statement("query optimize() { match { $p: Person } }") is None
    assert parse_index_statement("") is None


def test_unknown_coverage_is_listed_as_such(t, monkeypatch):
    monkeypatch.setattr(facts, "segment_fragments", lambda _: None)
    assert t("SHOW INDEXES FROM t") == [["idx_i", ["i"], "btree", None, "unknown"]]
