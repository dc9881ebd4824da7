"""Values load alike with Arrow and without it."""

import itertools
import json

import pyarrow as pa
import pytest

from gqt import GqtError
from gqt_engines.common import Field, file_rows
from gqt_engines.common.arrow import fields_of

TYPES = [
    *(pa.int16(), pa.int32(), pa.int64(), pa.float64(), pa.bool_(), pa.string(), pa.binary()),
    *(pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.null()),
]
TEXTS = (
    """
    | |0|1|-1|+1|007| 7 |1_0|٣|0x1F|0xFFFF|0x10000|-0x1|32767|32768|-32768|9223372036854775808|1.0
    |.5|5.|1e3|1E-3|1e999|1,5|inf|-Infinity|NaN|TRUE|False|t|yes|base64:AAE=|base64:!|2024-02-29
    |2023-02-29|20240229|2024-W01-1|2024-1-1|2024-01-01T10|2024-01-01 10:30|2024-01-01T24:00:00
    |2024-01-01T10:30:60|2024-01-01t10:30|2024-01-01T10:30:15.25|2024-01-01T10:30:15.1234567
    |2024-01-01Z|2024-01-01T10Z|2024-01-01T10:30+02|2024-01-01T10:30:15-0230|2024-01-01T10:30+02:30
    |2024-01-01T10:30+02:60|2024-01-01T10:30+24:00|2024-01-01 10:30 +02:00
""".replace("\n    ", "")
    .strip("\n")
    .split("|")
)
JSON = [None, True, 0, 1, 40_000, 2**53 + 1, 2**64, 1.0, 1.5, "1", "2024-01-01"]
JSON += [[], [1], [1.5, None], {"a": 1}, {"b": "x"}]


def loaded(path, field):
    try:
        [rows] = file_rows("t", path, [field])
    except GqtError as error:
        return str(error)
    values = rows.columns["c"]
    plain = values.to_pylist() if isinstance(values, pa.Array) else values
    return [(type(value), str(value)) for value in plain]


@pytest.mark.parametrize("kind", TYPES, ids=str)
def test_the_same_values_and_errors_as_arrow_gives(kind, tmp_path):
    [arrow] = fields_of(pa.schema([("c", kind)]))
    # Arrow holds years that Python cannot.
    values = [v for v in JSON if v != 2**53 + 1 or not pa.types.is_timestamp(kind)]
    columns = [*([text] for text in TEXTS), *itertools.combinations_with_replacement(values, 2)]
    files = [("t.csv", f'c\n"{text}"\n') for text in TEXTS]
    files += [("t.jsonl", "\n".join(json.dumps({"c": v}) for v in column)) for column in columns]
    differences = []
    for name, text in files:
        (tmp_path / name).write_text(text, encoding="utf-8")
        ours, theirs = (loaded(tmp_path / name, f) for f in (Field("c", str(kind)), arrow))
        if ours != theirs:
            differences.append((text, ours, theirs))
    assert differences == []


def test_empty_quotes_are_text_and_nothing_is_null(tmp_path):
    (tmp_path / "t.csv").write_bytes(b'a,b\r\n"",\r\n,\r\n"x,"",y",""\r\n"\n""\n",z""\r\n')
    [rows] = file_rows("t", tmp_path / "t.csv", [Field("a", "string"), Field("b", "string")])
    assert list(rows.tuples()) == [("", None), ('x,",y', ""), ('\n"\n', 'z""')]
    assert [rows.locate(row).line for row in range(3)] == [2, 4, 5]


@pytest.mark.parametrize(("row", "cause"), [('""x,', "not valid CSV"), (",,", "2 columns, got 3")])
def test_a_malformed_row_is_refused_even_if_it_looks_empty(tmp_path, row, cause):
    (tmp_path / "t.csv").write_text(f"a,b\n{row}\n")
    with pytest.raises(GqtError, match=f"t.csv:2: .*{cause}"):
        file_rows("t", tmp_path / "t.csv", [Field("a", "string"), Field("b", "string")])


def test_a_stray_carriage_return_ends_a_row(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"a\r\nx\ry\n")
    [rows] = file_rows("t", tmp_path / "t.csv", [Field("a", "string")])
    assert rows.columns == {"a": ["x", "y"]}
