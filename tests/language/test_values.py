import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from gqt import GqtError
from gqt.changes import field_sentences
from gqt.text import same
from gqt_runner.project import Toml


@pytest.mark.parametrize(
    ("one", "other", "strictly", "by_value"),
    [
        ([1], [1.0], False, True),
        ([1], [True], False, False),
        ({"a": 1, "b": (2,)}, {"b": [2], "a": 1}, True, True),
        (2**53 + 1, 2.0**53, False, False),
    ],
)
def test_json_equality(one, other, strictly, by_value):
    assert same(one, other) == strictly
    assert same(one, other, numbers_by_value=True) == by_value


def test_a_nested_value_is_described_member_by_member():
    old = {"a": {"__b": 1, "c": [1, 2], "d": None, "e": 1}}
    new = {"a": {"__b": True, "c": [1, 3], "e": 1}}
    assert list(field_sentences("x", old, new)) == [
        "x.a.__b 1 -> true",
        "x.a.c [1, 2] -> [1, 3]",
        "x.a.d null -> none",
    ]


def test_a_large_nested_value_is_described_by_its_outer_members():
    old, new = ({"a": {"pad": "p" * 10_000, "n": n}} for n in (1, 2))
    [sentence] = field_sentences("x", old, new)
    assert sentence.startswith("x.a ...")


def test_a_flat_value_needs_no_slow_import():
    program = (
        "import sys, gqt.changes; list(gqt.changes.field_sentences('x', {'a': 1}, {'a': 2}));"
        "print(*{'deepdiff', 'gqt.corpus', 'jsonschema', 'jsonpath_rfc9535'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b""


@dataclass
class Inner:
    repeats: int = 3


@dataclass
class Outer:
    inner: Inner | None = None


def test_a_nested_table_is_read_and_checked():
    assert Toml("[inner]\nrepeats = 4", Path("a.toml")).read(Outer) == Outer(Inner(4))
    with pytest.raises(GqtError, match="`repeats` must be a whole number") as refused:
        Toml("[inner]\nrepeats = true", Path("a.toml")).read(Outer)
    assert refused.value.at.line == 2
