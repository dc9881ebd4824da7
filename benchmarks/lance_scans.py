"""The Lance scans of a pytest run. As a plugin this records them, and as a script repeats them."""

import copyreg
import pickle
import shutil
from functools import partial
from pathlib import Path

import lance
import pytest

# Hidden, or pytest would search these thousands of folders for tests on the side that is timed.
KEPT = Path(".scans")


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop():
    scans, copies = [], {}
    match = lance.query.MatchQuery.__init__
    scanner, to_table = lance.LanceDataset.scanner, lance.LanceScanner.to_table

    def noting_scanner(dataset, **options):
        made = scanner(dataset, **options)
        made.origin = dataset, options
        return made

    def noting_match(made, *words, **options):
        match(made, *words, **options)
        copyreg.pickle(type(made), lambda query: query.recipe)
        made.recipe = partial(type(made), **options), words

    def noting_to_table(made):
        rows, (dataset, options) = to_table(made), made.origin
        # The index that a text search builds in memory is gone with its process.
        if not dataset.uri.startswith("memory:"):
            table = dataset.uri, dataset.version
            if table not in copies:
                # A case that writes has tables of its own, which are deleted when it ends.
                copies[table] = shutil.copytree(dataset.uri, KEPT / str(len(copies)))
            scans.append((copies[table], dataset.version, options, len(rows)))
        return rows

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lance.LanceDataset, "scanner", noting_scanner)
        patch.setattr(lance.LanceScanner, "to_table", noting_to_table)
        patch.setattr(lance.query.MatchQuery, "__init__", noting_match)
        outcome = yield
    (KEPT / "list").write_bytes(pickle.dumps(scans))
    return outcome


def repeat():
    scans, opened, total = pickle.loads((KEPT / "list").read_bytes()), {}, 0
    for path, version, options, rows in scans:
        if path not in opened:
            opened[path] = lance.dataset(path, version=version)
        assert len(opened[path].scanner(**options).to_table()) == rows
        total += rows
    assert total
    print(f"{len(scans):,} scans of {len(opened):,} tables")


if __name__ == "__main__":
    repeat()
