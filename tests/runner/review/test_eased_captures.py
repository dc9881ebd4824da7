"""Which edits to a capture's options ease the test that has it."""

import pytest

from gqt.changes import Edit
from gqt_runner.review.python_tests import module_edits
from gqt_runner.review.trees import FileTree

MODULE = "CACHED = ['a', 'b']\ndef test_b(plans):\n with plans.capture(db, {}) as seen: f()\n {}"
CHECK = "seen.check('no sort')"
OF_T = "seen.matching(table='t').check('no sort')"


@pytest.mark.parametrize(
    ("before", "after", "eased"),
    [
        (("", CHECK), ("stable=True", CHECK), ["stable"]),
        (("stable=True", CHECK), ("stable=False", CHECK), ["stable"]),
        (("ignore=['a']", CHECK), ("ignore=CACHED", CHECK), ["ignore='b'"]),
        (("ignore=CACHED", CHECK), ("ignore=['b']", CHECK), []),
        (("", CHECK), ("", OF_T), ["matching table='t'"]),
        (("", CHECK), ("", f"seen = seen.matching(sql='x'); {CHECK}"), ["matching sql='x'"]),
        (("", OF_T), ("", OF_T.replace("'t'", "'u'")), ["matching table='u'"]),
        (("", OF_T), ("", CHECK), []),
        (("", CHECK), ("", f"{CHECK}; {OF_T}; {OF_T.replace('sort', 'repeats')}"), []),
        (("", CHECK), ("", f"{CHECK}; copytree(a, b, ignore=c)"), []),
    ],
)
def test_judging_less_of_a_capture_or_other_plans_eases_a_test(tmp_path, before, after, eased):
    (tmp_path / "old.py").write_text(MODULE.format(*before))
    (tmp_path / "new.py").write_text(MODULE.format(*after))
    tree = FileTree(tmp_path)
    edits = list(module_edits(tree, "old.py", tree, "new.py"))
    assert edits == [Edit("test", "eased", word, "test_b", 2) for word in eased]
