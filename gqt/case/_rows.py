"""Rows in one canonical spelling, and how expected rows differ from those returned."""

import base64
import datetime
import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from gqt.case._sections import content_lines
from gqt.engine import Result
from gqt.errors import GqtError, Location, shorten, suggest
from gqt.text import Source, parse_json

_MOST_SHOWN = 10

Row = dict[str, Any]


def expected_rows(body: Source) -> list[tuple[Row, Location]]:
    rows = [(parse_json(line.text, line.at), line.at) for line in content_lines(body)]
    for row, at in rows:
        if not isinstance(row, dict):
            raise GqtError("a row must be a JSON object", at, 'write it as {"column": value}')
    return rows


def result_rows(result: Result, *, ordered: bool) -> list[Row]:
    """The rows as canonical JSON values; sorted, unless their order is to be kept."""
    rows = [canonical(row) for row in _objects(result)]
    return rows if ordered else sorted(rows, key=spell)


def _objects(result: Result) -> list[Row]:
    names = [column.name for column in result.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        hint = "give each an alias, so that both can be compared"
        raise GqtError(f"two columns are named `{repeated[0]}`", hint=hint)
    return [dict(zip(names, row, strict=True)) for row in result.rows or ()]


def canonical(value: object) -> Any:
    """A cell as JSON, with floats at 12 decimals and null members left out."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, (float, Decimal)):
        if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        if isinstance(value, Decimal) and value == int(value):
            return int(value)
        number = round(float(value), 12)
        return int(number) if number.is_integer() else number
    if isinstance(value, Mapping):
        members = ((str(key), canonical(member)) for key, member in value.items())
        return {key: member for key, member in members if member is not None}
    if isinstance(value, (list, tuple)):
        return [canonical(item) for item in value]
    if isinstance(value, (bytes, bytearray, memoryview)):
        return "base64:" + base64.b64encode(value).decode()
    if isinstance(value, datetime.datetime):
        if value.tzinfo:
            value = value.astimezone(datetime.UTC).replace(tzinfo=None)
        whole_millis = value.microsecond and not value.microsecond % 1000
        return value.isoformat(timespec="milliseconds" if whole_millis else "auto")
    return str(value)


def spell(value: object) -> str:
    """Equal for equal canonical values, and for no others: in Python, `True == 1`."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def row_differences(body: Source, result: Result, *, ordered: bool) -> list[str]:
    """What is wrong with the result's rows, in lines. Empty if they are the expected ones."""
    returned = _objects(result)
    members: dict[str, set[str]] = {column.name: set() for column in result.columns}
    for row in returned:
        for name, cell in row.items():
            members[name].update(cell if isinstance(cell, Mapping) else ())
    expected = [spell(canonical(_checked(row, at, members))) for row, at in expected_rows(body)]
    return list(list_differences(expected, [spell(canonical(row)) for row in returned], ordered))


def _checked(row: Row, at: Location, members: Mapping[str, set[str]]) -> Row:
    """A null equals an absent key, so its name must exist, or a misspelling would pass."""
    for name, cell in row.items():
        if name not in members:
            raise GqtError(f"the result has no column `{name}`", at, suggest(name, members))
        known = members[name]
        if isinstance(cell, dict) and "@id" in known:
            # Older case files spell a node's identity `id`.
            if "id" in cell and "id" not in known and "@id" not in cell:
                cell["@id"] = cell.pop("id")
            for member in sorted(cell.keys() - known):
                raise GqtError(f"`{name}` has no member `{member}`", at, suggest(member, known))
    return row


def list_differences(expected: Sequence[str], found: Sequence[str], ordered: bool) -> Iterator[str]:
    """How two lists of spelled rows differ."""
    missing, extra = Counter(expected) - Counter(found), Counter(found) - Counter(expected)
    for label, rows in (("missing   ", missing), ("unexpected", extra)):
        every = list(rows.elements())
        yield from (f"{label} {shorten(row, 500)}" for row in every[:_MOST_SHOWN])
        if len(every) > _MOST_SHOWN:
            yield f"{label} ... and {len(every) - _MOST_SHOWN} more"
    if ordered and not missing and not extra:
        for number, (wanted, actual) in enumerate(zip(expected, found, strict=True), 1):
            if wanted != actual:
                yield f"row {number} is {shorten(actual)}, not {shorten(wanted)}: the order differs"
                return
