"""The `lance` engine as a user meets it: cases, fixtures and snapshots."""

import os
import shutil
import sys

import pyarrow as pa
import pytest

from gqt_engines.lance.tables import library
from support import REPO

CASE = """
    --- runner
    engine: lance

    --- fixture ready

    --- mutate
    INSERT INTO words VALUES (3, 'three')
    --- expect affected: rows=1

    --- mutate
    ALTER TABLE words OPTIMIZE INDEX
    --- expect ok

    --- query name: lookup
    SELECT word FROM words w WHERE n = 3
    --- expect unordered
    {"word": "three"}
    --- expect plan
    scan words as w: access index_probe n
    index n_idx on words: coverage 2 of 2
"""


def test_a_ready_dataset_is_left_alone_and_losing_its_index_fails(project):
    folder = project.root / "fixtures/ready/words.lance"
    dataset = library().write_dataset(pa.table({"n": [1, 2], "word": ["one", "two"]}), folder)
    dataset.create_scalar_index("n", "BTREE")
    project.write("cases/lookup.gqt", CASE)

    def files():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = files()
    project.update("cases").passed("lance: 1 checked, 1 written")
    assert files() == before

    recorded = project.snapshots()
    dataset.drop_index("n_idx")
    project.update("cases").failed("claim failed on lance", "words as w: access sequential")
    assert project.snapshots() == recorded


@pytest.mark.skipif(not shutil.which("taskset"), reason="taskset is not installed")
def test_our_snapshots_hold_on_one_core_in_another_folder(project):
    for part in ("cases/lance", "snapshots/lance", "fixtures/sensor_readings"):
        shutil.copytree(REPO / part, project.root / part)
    core = min(os.sched_getaffinity(0))
    command = ["taskset", "-c", core, sys.executable, "-m", "pytest", "cases"]
    project.run(*command, env={"TZ": "Asia/Kathmandu"}).passed("0 written, 0 skipped")
