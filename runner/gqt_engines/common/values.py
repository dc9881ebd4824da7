"""A column's values as its type, without Arrow. What is accepted is what Arrow accepts."""

import base64
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

Values = Sequence[Any]
"""The cells of one column."""

_ZONED = "timestamp[us, tz=UTC]"
_DAY = r"\d{4}-\d\d-\d\d"
_HOUR = r"[ T](?!24)\d\d(:\d\d(:\d\d(\.\d{1,6})?)?)?"
# Python's own parsers take more than these, such as `1_000` and `2024-W01-1`.
_SPELLINGS = {
    "int": r"-?\d+|0[xX][\da-fA-F]+",
    "double": r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)",
    "bool": r"(?i)true|false|0|1",
    "date32[day]": _DAY,
    "timestamp[us]": rf"{_DAY}({_HOUR})?",
    _ZONED: rf"{_DAY}{_HOUR}(Z|[+-]\d\d(:?[0-5]\d)?)",
}
_TIME_START = re.compile(rf"{_DAY}|\d\d:\d\d|-?\d+(\.\d+)?$", re.ASCII)


@dataclass(frozen=True)
class Field:
    """A column to be loaded. Its methods raise ValueError, TypeError or OverflowError."""

    name: str
    type: str = "null"
    """As Arrow spells it: int16, int32, int64, double, bool, string, binary, date32[day],
    timestamp[us] or timestamp[us, tz=UTC]. A column of type null takes any value as it is."""
    required: bool = False
    time_as_written: bool = False
    """Whether it holds times that are checked, and then passed on as the text or number given."""

    def from_text(self, values: Values) -> Values:
        if self.type in ("string", "null", "binary"):
            return self.from_json(_trimmed(values) if self.type == "binary" else values)
        return self._parsed(_trimmed(values))

    def from_json(self, values: Values) -> Values:
        given = set(map(type, values)) - {type(None)}
        if self.type == "null":
            return (
                checked_times(_of_one_type(values))
                if self.time_as_written
                else _of_one_type(values)
            )
        if self.type == "string" and (given & {dict, list} or given <= {str}):
            return _each(
                lambda value: value if isinstance(value, str) else json.dumps(value), values
            )
        if self.type == "binary":
            return _each(decoded_bytes, values)
        if self.type == "bool" and set(values) <= {0, 1, None}:
            return _each(bool, values)
        if self.type == "double" and given <= {int, float}:
            return _each(_exact_float, values)
        if self.type.startswith("int"):
            return _each(lambda value: _within(whole_number(value), int(self.type[3:])), values)
        if self.type.startswith(("date", "timestamp")):
            return _each(self._since_1970, values) if given == {int} else self._parsed(values)
        raise TypeError(self.type)

    def from_arrow(self, values: "pa.ChunkedArray") -> Values:
        import pyarrow as pa

        if self.type == "null":
            return checked_times(values.to_pylist()) if self.time_as_written else values.to_pylist()
        kind = pa.timestamp("us", "UTC") if self.type == _ZONED else pa.type_for_alias(self.type)
        return list(values.cast(kind).to_pylist())

    def first_null(self, values: Values) -> int | None:
        return values.index(None) if None in values else None

    def _parsed(self, texts: Values) -> Values:
        kind = "int" if self.type.startswith("int") else self.type
        if not all(map(re.compile(_SPELLINGS[kind], re.ASCII).fullmatch, set(texts) - {None})):
            raise ValueError(kind)
        parsers: dict[str, Callable[[str], object]] = {
            "int": self._integer,
            "double": float,
            "bool": lambda text: text.lower() in ("true", "1"),
            "date32[day]": date.fromisoformat,
            "timestamp[us]": datetime.fromisoformat,
            _ZONED: lambda text: datetime.fromisoformat(text).astimezone(UTC),
        }
        return _each(parsers[kind], texts)

    def _integer(self, text: str) -> int:
        bits = int(self.type[3:])
        if text[:2].lower() == "0x":
            return int.from_bytes(int(text, 16).to_bytes(bits // 8), signed=True)
        return _within(int(text), bits)

    def _since_1970(self, number: int) -> date:
        """Days, or milliseconds: what the generators can make."""
        if self.type.startswith("date"):
            return date(1970, 1, 1) + timedelta(days=number)
        zone = UTC if self.type == _ZONED else None
        return datetime(1970, 1, 1, tzinfo=zone) + timedelta(milliseconds=number)


def checked_times(values: Values) -> Values:
    """Any other spelling would be stored, and then sort and compare as no time does."""
    if not any(isinstance(value, str) for value in values):
        return values
    texts = _trimmed(values)
    if not all(map(_TIME_START.match, filter(None, texts))):
        raise ValueError("not a time")
    return texts


def whole_number(value: float) -> int:
    if isinstance(value, bool) or value != int(value):
        raise ValueError(value)
    return int(value)


def decoded_bytes(value: object) -> bytes:
    if not isinstance(value, str) or not value.startswith("base64:"):
        raise ValueError(value)
    return base64.b64decode(value.removeprefix("base64:"), validate=True)


def _each(convert: Callable[..., object], values: Values) -> Values:
    return [None if value is None else convert(value) for value in values]


def _trimmed(texts: Values) -> Values:
    return [(text and text.strip()) or None for text in texts]


def _within(number: int, bits: int) -> int:
    if not -(1 << bits - 1) <= number < 1 << bits - 1:
        raise OverflowError(number)
    return number


def _exact_float(number: float) -> float:
    if isinstance(number, int) and abs(number) > 2**53:
        raise OverflowError(number)
    return float(number)


def _of_one_type(values: Values) -> Values:
    """Whole numbers among fractions become fractions, and objects get each other's keys."""
    given = set(map(type, values)) - {type(None)}
    if given == {int, float}:
        return _each(_exact_float, values)
    if len(given) > 1:
        raise TypeError(given)
    if given == {list}:
        items = iter(_of_one_type([item for value in values for item in value or ()]))
        return _each(lambda value: list(islice(items, len(value))), values)
    if given == {dict}:
        objects = [value for value in values if value is not None]
        keys = dict.fromkeys(key for value in objects for key in value)
        members = {key: iter(_of_one_type([one.get(key) for one in objects])) for key in keys}
        return _each(lambda _: {key: next(members[key]) for key in keys}, values)
    return _each(lambda value: _within(value, 64), values) if given == {int} else values
