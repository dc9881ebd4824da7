import tempfile

import pytest

from gqt_engines.common import files_at


@pytest.mark.parametrize(
    ("paths", "table", "within"),
    [
        (["file:/lake/events/"], "events", ""),
        (["s3://bucket/users.snappy.parquet"], "users", ""),
        (["/lake/events/day=2/*.parquet"], "events", "/day=2/*.parquet"),
        (["/lake/events/day=1", "/lake/events/day=2"], "events", "/day=1,/day=2"),
        (["/lake/events/a.csv", "/lake/events/b.csv"], "events", "/a.csv,/b.csv"),
        (["/lake/events/0123456789abcdef0123-0.parquet"], "events", "/<id>-0.parquet"),
        (["/lake/sales2024"], "sales2024", ""),
    ],
)
def test_files_are_named_by_their_table(paths, table, within):
    assert files_at(paths) == (table, within)


@pytest.mark.parametrize("prefix", [None, "mine"])
def test_a_temporary_folder_gives_no_name(prefix):
    with tempfile.TemporaryDirectory(prefix=prefix) as folder:
        assert files_at([folder]).table == "files"


def test_the_number_of_a_folder_of_pytest_is_dropped(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("sales24") for _ in range(2)]
    assert [files_at([str(folder)]).table for folder in folders] == ["sales24", "sales24"]
