import datetime
from decimal import Decimal
from pathlib import Path

import pytest

from gqt import Column, GqtError, Location, Result, Source
from gqt.case import row_differences, shape_differences, shape_lines


def body(text):
    return Source(text, Location(Path("a.gqt"), 1))


def differences(expected, *cells, ordered=False):
    result = Result(columns=[Column("a")], rows=[[cell] for cell in cells])
    return row_differences(body(expected), result, ordered=ordered)


@pytest.mark.parametrize(
    ("written", "cell", "equal"),
    [
        ("7", 7.0, True),
        ("0.3", 0.1 + 0.2, True),
        ("0", -0.0, True),
        ("0", 1e-13, True),
        ("0", 1e-11, False),
        ("9007199254740993", 9007199254740992, False),
        ("1", True, False),
        ("1", "1", False),
        ("1.5", Decimal("1.50"), True),
        ("null", None, True),
        ("null", 0, False),
        ("null", float("inf"), False),
        ('"-Infinity"', float("-inf"), True),
        ("[1, null]", [1, None], True),
        ("[1, 2]", [2, 1], False),
        ('"2021-06-01T08:30:00.250"', datetime.datetime(2021, 6, 1, 8, 30, 0, 250000), True),
        ('"1980-02-29"', datetime.date(1980, 2, 29), True),
        ('{"@id": "x"}', {"@id": "x", "age": None}, True),
        ('{"id": "x"}', {"@id": "x"}, True),
        ('{"id": "x"}', {"@id": "x", "id": None}, False),
    ],
)
def test_cells(written, cell, equal):
    assert (differences(f'{{"a": {written}}}', cell) == []) == equal


def test_duplicates_count_and_order_counts_when_asked():
    assert differences('{"a": 1}', 1, 1) == ['unexpected {"a": 1}']
    assert differences('{"a": 2}\n{"a": 1}', 1, 2) == []
    assert "the order differs" in differences('{"a": 2}\n{"a": 1}', 1, 2, ordered=True)[0]


def test_a_null_under_a_misspelt_name_does_not_pass():
    with pytest.raises(GqtError, match="no column `b`"):
        differences('{"b": null}', None)
    with pytest.raises(GqtError, match="no member `agee`"):
        differences('{"a": {"@id": "x", "agee": null}}', {"@id": "x", "age": None})


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(GqtError, match="two columns are named `a`"):
        row_differences(body('{"a": 2}'), Result(None, [Column("a")] * 2, [[1, 2]]), ordered=False)


@pytest.mark.parametrize(
    ("shape", "kind", "cell", "says"),
    [
        ("a: I32?", "I32", 1, None),
        ("a: I32", "I64", 1, "expected `a: I32`, found `a: I64`"),
        ("a: I32", "I32", None, "has nulls"),
        ("a: I32", None, 1, "cannot judge"),
        ("", "I32", 1, "expected 0 columns"),
    ],
)
def test_shapes(shape, kind, cell, says):
    result = Result(columns=[Column("a", kind)], rows=[[cell]])
    found = list(shape_differences(shape_lines(body(shape)), result))
    assert says in found[0] if says else found == []
